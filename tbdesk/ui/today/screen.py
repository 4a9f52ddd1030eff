"""The Today screen: registering, and the day's queue."""

from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import today
from tbdesk.domain.people.steps import NextStep
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.people import table
from tbdesk.ui.people.screen import Listing, PeopleScreen
from tbdesk.ui.people.wording import joined
from tbdesk.ui.screen import Shell
from tbdesk.ui.today.register import RegisterForm

_FORM_PX = 300


class TodayScreen(PeopleScreen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.form = RegisterForm(self.session)
        self.form.registered.connect(self._show_registered)
        self.action.add(
            Menu.PERSON,
            Action("register", tr("Register someone"), self.form.start, "F2", "account-plus-outline"),
            Action(
                "new_visit",
                tr("Register this person again"),
                self._register_again,
                "Shift+F2",
                "calendar-plus",
                button=tr("New visit"),
                is_enabled=self._is_absent,
            ),
            Action(
                "import_queue",
                tr("Import the queue from a sheet…"),
                self._import,
                icon="table-arrow-left",
                button=tr("Import…"),
            ),
        )
        self.action.add(None, Action("print", tr("Print a referral slip…"), self.action["slip"].trigger, "Ctrl+P"))
        self.place = widgets.label(role="quiet")
        self.only_waiting = widgets.button(tr("Only those waiting"), self.refresh)
        self.only_waiting.setCheckable(True)
        self._new_visit = widgets.action_button(self.action["new_visit"])
        title = widgets.column(widgets.label(tr("Register"), "title"), self.place, spacing=1)
        left = widgets.holder(widgets.column(title, self.form, spacing=8))
        left.setFixedWidth(_FORM_PX)
        counted = widgets.row(self.count, self.only_waiting, self._new_visit)
        counted.setStretch(0, 1)
        middle = widgets.column(
            widgets.row(self.search, widgets.action_button(self.action["import_queue"])),
            counted,
            self.table,
            self.form.notice_card,
            spacing=8,
        )
        layout = widgets.row(left, middle, self.record_side(), margin=16, spacing=16)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def enter(self) -> None:
        super().enter()
        self.form.start()

    def refresh(self) -> None:
        super().refresh()
        self.place.setText(joined(today(), self.session.desk.settings.site))
        self.only_waiting.setVisible(not self.search.value)
        self._new_visit.setVisible(bool(self.search.value))

    def found_columns(self) -> list[table.Column]:
        return [table.PERSON, table.STEP]

    def listing(self) -> Listing:
        cases = list({case.person.id: case for _, case in self.people.visits_on(today())}.values())
        waiting = [case for case in cases if case.due.step is not NextStep.NONE]
        shown = waiting if self.only_waiting.isChecked() else cases
        if not cases:
            empty = tr("Nobody has come today yet.\nRegister the first person, or import the queue from a sheet.")
            return Listing(self.found_columns(), [], tr("Today's queue"), empty)
        count = tr_n(
            "{count:,} person today, {waiting:,} waiting",
            "{count:,} people today, {waiting:,} waiting",
            len(cases),
            waiting=len(waiting),
        )
        empty = tr("Nothing is due for anyone who came today.")
        return Listing(self.found_columns(), [table.Line(case) for case in shown], count, empty)

    def _show_registered(self, person_id: str) -> None:
        self.search.clear()
        self.choose(person_id)
        self.refresh()

    def _is_absent(self) -> bool:
        chart = self.panel.chart
        return bool(chart and all(visit.date != today() for visit in chart.visits))

    def _register_again(self) -> None:
        if chart := self.panel.chart:
            self.form.fill_from(chart.person)

    def _import(self) -> None:
        from tbdesk.ui.importing.commands import import_people  # Slow to load.

        import_people(self, self.session)
