"""The Follow-up screen: open cases, awaited specimens and unsure identities."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabBar

from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import LabTest, days_between, today
from tbdesk.domain.people.steps import NextStep
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.people import identity, pages, specimens, table, wording
from tbdesk.ui.people.screen import Listing, PeopleScreen
from tbdesk.ui.people.table import CONTACT, PERSON, SINCE, STEP, Cell, Column, Line
from tbdesk.ui.screen import Shell

CASES, SPECIMENS, UNSURE = range(3)
_MOST_LISTED = 1000
_OPEN_STEPS = [step for step in NextStep if step is not NextStep.NONE]


class FollowUpScreen(PeopleScreen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.action.add(
            Menu.FILE,
            Action(
                "print_list",
                tr("Print this list…"),
                self._print,
                "Ctrl+P",
                "printer-outline",
                button=tr("Print…"),
                is_enabled=lambda: self.table.lines and not self.search.value and self.tabs.currentIndex() != UNSURE,
            ),
            Action(
                "import_results",
                tr("Import results from a sheet…"),
                self._import,
                icon="table-arrow-left",
                button=tr("Import results…"),
            ),
        )
        self.action.add(Menu.GO, Action("next_list", tr("Next list"), self._next_list, "Ctrl+Tab"))
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for _ in (CASES, SPECIMENS, UNSURE):
            self.tabs.addTab("")
        self.step = widgets.Choice(dict.fromkeys([None, *_OPEN_STEPS], ""))
        self.step.setAccessibleName(tr("Next step"))
        self.step.setMinimumWidth(240)
        self.only_overdue = widgets.button(tr("Only overdue"), self.refresh, "clock-alert-outline")
        self.only_overdue.setCheckable(True)
        self.step.chosen.connect(self.refresh)
        self.tabs.currentChanged.connect(self.refresh)
        self.tabs.tabBarClicked.connect(self.search.clear)
        buttons = [widgets.action_button(self.action[name]) for name in ("import_results", "print_list")]
        top = widgets.row(widgets.label(tr("Follow-up"), "title", wrap=False), self.search, *buttons, spacing=8)
        filters = widgets.row(self.count, self.step, self.only_overdue)
        filters.setStretch(0, 1)
        left = widgets.column(top, self.tabs, filters, self.table, spacing=8)
        layout = widgets.row(left, self.record_side(), margin=16, spacing=16)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def enter(self) -> None:
        super().enter()
        self.table.setFocus()

    def refresh(self) -> None:
        self._awaited, self._pairs = self.people.awaited(), self.people.unsure_pairs()
        self._open, self._overdue = self.people.count_open(), self.people.count_open(overdue_only=True)
        self.tabs.setTabText(CASES, tr("Open cases ({count:,})", count=self._open.total()))
        self.tabs.setTabText(SPECIMENS, tr("Awaited specimens ({count:,})", count=len(self._awaited)))
        self.tabs.setTabText(UNSURE, tr("Unsure identities ({count:,})", count=len(self._pairs)))
        counts = self._overdue if self.only_overdue.isChecked() else self._open
        self.step.setItemText(0, tr("Every step ({count:,})", count=counts.total()))
        for number, step in enumerate(_OPEN_STEPS, 1):
            self.step.setItemText(number, tr("{step} ({count:,})", step=step.title, count=counts[step]))
        for part in (self.step, self.only_overdue):
            part.setVisible(self.tabs.currentIndex() == CASES and not self.search.value)
        super().refresh()

    def found_columns(self) -> list[Column]:
        return [PERSON, STEP, SINCE, CONTACT]

    def listing(self) -> Listing:
        return (self._cases, self._specimens, self._unsure)[self.tabs.currentIndex()]()

    def take_step(self) -> None:
        line = self.table.line
        if line and line.test:
            specimens.enter_result(self, self.session, line.case.person.id, line.test.id)
        elif line and line.other:
            identity.settle_identity(self, self.session, line.case.person.id, line.other.id)
        else:
            super().take_step()

    def _cases(self) -> Listing:
        step, only_overdue = self.step.value, self.only_overdue.isChecked()
        cases = self.people.open_cases(step, _MOST_LISTED, overdue_only=only_overdue)
        overdue = self._overdue.total() if step is None else self._overdue[step]
        total = overdue if only_overdue else self._open.total() if step is None else self._open[step]
        if len(cases) < total:
            count = tr("The {shown:,} most urgent of {count:,} people", shown=len(cases), count=total)
        else:
            count = tr_n(
                "{count:,} person, {overdue:,} overdue", "{count:,} people, {overdue:,} overdue", total, overdue=overdue
            )
        if hidden := self._open.total():
            empty = tr_n(
                "Nobody fits this filter. It hides {count:,} open case.",
                "Nobody fits this filter. It hides {count:,} open cases.",
                hidden,
            )
        elif self.session.desk.screening.left:
            empty = tr("No case is open so far. Films are still being screened.")
        else:
            empty = tr("All done: nothing is due for anyone.")
        return Listing(self.found_columns(), [Line(case) for case in cases], count, empty)

    def _specimens(self) -> Listing:
        listed = self._awaited[:_MOST_LISTED]
        lines = [Line(case, test=test) for test, person in listed if (case := self.people.case(person.id))]
        total, overdue = len(self._awaited), sum(self._is_late(test) for test, _ in self._awaited)
        if len(listed) < total:
            count = tr("The {shown:,} oldest of {count:,} specimens", shown=len(lines), count=total)
        else:
            count = tr_n(
                "{count:,} specimen, {overdue:,} overdue",
                "{count:,} specimens, {overdue:,} overdue",
                total,
                overdue=overdue,
            )
        columns = [PERSON, Column(tr("Specimen"), 26, _specimen_cell), Column(tr("Taken"), 22, self._taken), CONTACT]
        return Listing(columns, lines, count, tr("No result is awaited."))

    def _unsure(self) -> Listing:
        listed, total = self._pairs[:_MOST_LISTED], len(self._pairs)
        lines = [Line(case, other=other) for person, other in listed if (case := self.people.case(person.id))]
        if len(listed) < total:
            count = tr("The first {shown:,} of {count:,} pairs", shown=len(lines), count=total)
        else:
            count = tr_n("{count:,} pair to merge or part", "{count:,} pairs to merge or part", total)
        other = Column(tr("May be the same as"), 30, lambda line: table.person_cell(line.other or line.case.person))
        return Listing([PERSON, other, STEP], lines, count, tr("No identity is in doubt."))

    def _is_late(self, test: LabTest) -> bool:
        allowed = self.session.desk.settings.days_allowed(NextStep.AWAIT_RESULT)
        return bool(test.taken) and days_between(test.taken, today()) > allowed

    def _taken(self, line: Line) -> Cell:
        assert line.test
        return table.since_cell(line.test.taken, self._is_late(line.test))

    def _next_list(self) -> None:
        self.search.clear()
        self.tabs.setCurrentIndex((self.tabs.currentIndex() + 1) % self.tabs.count())

    def _print(self) -> None:
        if self.tabs.currentIndex() == SPECIMENS:
            pages.print_awaited(self, self.session)
        else:
            pages.print_open_cases(self, self.session, self.step.value, self.only_overdue.isChecked())

    def _import(self) -> None:
        from tbdesk.ui.importing.commands import import_people  # Slow to load.

        import_people(self, self.session)


def _specimen_cell(line: Line) -> Cell:
    assert line.test
    return Cell(line.test.specimen or tr("No number"), wording.kind_text(line.test.kind))
