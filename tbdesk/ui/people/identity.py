"""Who is who: two records side by side, to merge or part them, or to move a study from one to the other."""

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLabel, QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr, tr_n
from tbdesk.domain.people.identity import name_key, person_in, real_identifiers
from tbdesk.domain.people.records import Chart, today
from tbdesk.domain.people.steps import NextStep
from tbdesk.ui import widgets
from tbdesk.ui.people import table, wording
from tbdesk.ui.people.details import Details
from tbdesk.ui.people.fields import Text
from tbdesk.ui.people.form import PersonDialog, chart_of
from tbdesk.ui.people.wording import identity_line, name_of
from tbdesk.ui.session import Session
from tbdesk.ui.theme import QUIET, SURFACE, TEXT, WARNING
from tbdesk.ui.wording import SEXES, age_text

_MOST_FOUND = 50
_LATEST = 2
"""How many visits and tests of each person are shown."""


def settle_identity(parent: QWidget, session: Session, person_id: str, other_id: str = "") -> None:
    """Shows the person beside a record that may be theirs. If none is known, one can be searched for."""
    with session.attempt():
        MergeDialog(parent, session, chart_of(session, person_id), other_id).open()


def identify_study(parent: QWidget, session: Session, study_id: str) -> None:
    with session.attempt():
        chart = session.desk.people.chart_of(study_id)
        if chart is None:
            raise UserError(Message("This study is in a collection for training, so it belongs to no person"))
        MoveDialog(parent, session, chart, study_id).open()


class Comparison(QLabel):
    """Two records in two columns. Where both have a value and the two differ, the line is marked."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True, alignment=Qt.AlignmentFlag.AlignTop)
        self.setStyleSheet(f"QLabel {{ background: {SURFACE}; border-radius: 8px; padding: 6px; }}")
        self.setMinimumWidth(500)

    def show_pair(self, titles: tuple[str, str], first: Chart, second: Chart | None) -> None:
        rows = [_row("", *titles, QUIET)]
        for describe, is_compared in ((_identity_of, True), (_history_of, False)):
            left, right = describe(first), describe(second) if second else {}
            for title, one in left.items():
                other = right.get(title, "")
                differs = is_compared and one and other and name_key(one) != name_key(other)
                if one or other:
                    rows.append(_row(f"{title} ≠" if differs else title, one, other, WARNING if differs else TEXT))
        self.setText(f'<table width="100%" cellspacing="0" cellpadding="3">{"".join(rows)}</table>')


def _row(title: str, one: str, other: str, colour: str) -> str:
    cells = ((title, 22, WARNING if colour == WARNING else QUIET), (one, 39, colour), (other, 39, colour))
    return "<tr>{}</tr>".format(
        "".join(
            f'<td width="{share}%" style="color: {shade}; white-space: pre-wrap">{html.escape(text)}</td>'
            for text, share, shade in cells
        )
    )


def _identity_of(chart: Chart) -> dict[str, str]:
    person = chart.person
    return {
        tr("Name"): person.name,
        tr("Patient ID"): wording.ids_text(person),
        tr("Birth date"): person.birth_date,
        tr("Age"): age_text(person.age_on(today())),
        tr("Sex"): SEXES.get(person.sex, ""),
        tr("Phone"): person.phone,
        tr("Village"): person.village,
    }


def _history_of(chart: Chart) -> dict[str, str]:
    visits, tests = chart.visits[-_LATEST:], chart.tests[-_LATEST:]
    return {
        tr("Visits"): "\n".join(wording.joined(visit.date, visit.site) for visit in visits),
        tr("Studies"): "\n".join(wording.study_text(chart, study) for study in chart.studies[-_LATEST:]),
        tr("Tests"): "\n".join(wording.joined(test.taken, wording.result_text(test)) for test in tests),
        tr("Risk factors"): wording.risks_text(chart.person, visits[-1] if visits else None),
    }


class PersonPicker(QWidget):
    """Finds anyone. Until something is typed, it lists the people who are suggested."""

    changed = Signal()

    def __init__(self, session: Session, leave_out: str, suggested: Sequence[str]) -> None:
        super().__init__()
        self._people, self._leave_out, self._suggested = session.desk.people, leave_out, suggested
        self.person_id = ""
        self.search = Text(hint=tr("Search by name, ID or phone"))
        self.table = table.PeopleTable()
        self.table.horizontalHeader().hide()
        self.setLayout(widgets.column(self.search, self.table))
        self.setMinimumSize(270, 250)
        self.search.textChanged.connect(self._find)
        self.table.chosen.connect(lambda line: self.choose(line.case.person.id))
        self._find()

    def choose(self, person_id: str) -> None:
        self.person_id = person_id
        self._find()
        self.changed.emit()

    def _find(self) -> None:
        text = self.search.value
        cases = self._people.search(text, _MOST_FOUND) if text else map(self._people.case, self._suggested)
        lines = [table.Line(case) for case in cases if case and case.person.id != self._leave_out]
        empty = tr("Nobody was found") if text else tr("Type to search everyone")
        self.table.fill([table.PERSON], lines, empty, self.person_id)


class MergeDialog(PersonDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart, other_id: str) -> None:
        super().__init__(parent, session, chart.person, tr("One person, or two?"), width=700)
        self._chart = chart
        sharing = [other.id for other in self.people.sharing_an_id(chart.person)]
        self.picker = PersonPicker(session, chart.person.id, list(dict.fromkeys([*chart.unsure_ids, *sharing])))
        self.picker.setVisible(len(chart.unsure) != 1)
        self.comparison = Comparison()
        advice = tr(
            "Merging joins their visits, films and tests. Where the two differ, the record that you keep stands. "
            "If you are not sure, cancel, and ask the person."
        )
        self.form.addRow(widgets.row(self.picker, self.comparison, spacing=12))
        self.form.addRow(widgets.label(advice, "quiet"))
        self.keep_first = self.add_button(tr("One person: keep A"), lambda: self._merge(keeps_first=True))
        self.keep_second = self.add_button(tr("One person: keep B"), lambda: self._merge(keeps_first=False))
        self.part = self.add_button(tr("Two people"), lambda: self.submit(self._part))
        self.picker.changed.connect(self._show)
        self.picker.choose(other_id or next(iter(chart.unsure_ids), ""))
        (self.cancel if self.picker.isHidden() else self.picker.search).setFocus()

    def _show(self) -> None:
        other = self.people.chart(self.picker.person_id)
        self.comparison.show_pair((tr("Record A"), tr("Record B")), self._chart, other)
        self.keep_first.setEnabled(other is not None)
        self.keep_second.setEnabled(other is not None)
        self.part.setVisible(self.picker.person_id in self._chart.unsure_ids)

    def _merge(self, keeps_first: bool) -> None:
        def write(edit: Edit) -> str:
            edit.merge(kept.id, other.id)
            return tr("Merged {other} into {name}", other=name_of(other), name=name_of(kept))

        chosen = chart_of(self.session, self.picker.person_id).person
        kept, other = (self.person, chosen) if keeps_first else (chosen, self.person)
        self.submit(write)

    def _part(self, edit: Edit) -> str:
        other = chart_of(self.session, self.picker.person_id).person
        edit.part(self.person.id, other.id)
        return tr("{name} and {other} are two people", name=self.name, other=name_of(other))


class MoveDialog(PersonDialog):
    """Gives a study to someone who is known, or to someone new."""

    def __init__(self, parent: QWidget, session: Session, chart: Chart, study_id: str) -> None:
        super().__init__(parent, session, chart.person, tr("Whose study is this?"), width=860)
        self._chart, self._study_id = chart, study_id
        [study] = [each for each in chart.studies if each.id == study_id]
        queue = [(case.due.step is not NextStep.FILM, case.person.id) for _, case in self.people.visits_on(today())]
        waiting_first = [person_id for _, person_id in sorted(queue, key=lambda entry: entry[0])]
        self.source = widgets.Segments({"known": tr("Someone known"), "new": tr("Someone new")})
        self.picker = PersonPicker(session, chart.person.id, waiting_first[:_MOST_FOUND])
        self.details, self.comparison = Details(), Comparison()
        self._typed = widgets.holder(widgets.column(self.details, None))
        filed = person_in(study.header)
        said = wording.joined(filed.name, filed.patient_id, study.header.date)
        about = tr("The file says: {details}", details=said) if said else tr("The file names nobody.")
        if (others := len(chart.studies) - 1) > 0:
            about += "\n" + tr_n("Their {count} other study stays.", "Their {count} other studies stay.", others)
        left = widgets.holder(widgets.column(self.source, self.picker, self._typed))
        left.setFixedWidth(310)
        self.form.addRow(widgets.row(left, self.comparison, spacing=12))
        self.form.addRow(widgets.label(about, "quiet"))
        self.move_button = self.add_button(tr("Move the study"), self._move)
        self.source.chosen.connect(self._switch)
        self.picker.changed.connect(self._show)
        self.details.on_change(self._show)
        self._switch("known")

    def _switch(self, source: str) -> None:
        self._is_new = source == "new"
        self.source.show_value("new" if self._is_new else "known")
        self.picker.setVisible(not self._is_new)
        self._typed.setVisible(self._is_new)
        (self.details.name if self._is_new else self.picker.search).setFocus()
        self._show()

    def _wanted(self) -> Chart | None:
        if not self._is_new:
            return self.people.chart(self.picker.person_id)
        person = self.details.new_person()
        if not (person.name or person.identifiers):
            return None
        same = self.people.match(person).same
        return self.people.chart(same.id) if same else Chart(person)

    def _show(self) -> None:
        try:
            wanted = self._wanted()
        except UserError:  # An age that is half typed. It is refused if it stays so.
            return
        self.comparison.show_pair((tr("Now filed under"), tr("Move it to")), self._chart, wanted)
        self.move_button.setEnabled(wanted is not None)

    def _move(self) -> None:
        def write(edit: Edit) -> str:
            is_known = self.people.chart(person.id) is not None
            if self.person.name or real_identifiers(self.person):
                edit.move_study(self._study_id, person.id if is_known else edit.register(person).id)
            elif is_known:  # The film stood for a person of its own, so all that is recorded of it goes with it.
                edit.merge(person.id, self.person.id)
            else:
                edit.identify(self._study_id, person, confirmed=True)
            return tr("The study is now filed under {name} ({details})", name=name_of(person), details=details)

        if wanted := self._wanted():
            person, details = wanted.person, identity_line(wanted.person)
            self.submit(write)
