"""A clinician's decision, and the ending of a case."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.records import ENDINGS, URGENCIES, VERDICTS, Chart, Decision, Ending, today
from tbdesk.ui import widgets
from tbdesk.ui.people import pages
from tbdesk.ui.people.fields import Answer, DateField, Text, yes_or_no
from tbdesk.ui.people.form import PersonDialog, chart_of
from tbdesk.ui.people.wording import ending_text
from tbdesk.ui.session import Session
from tbdesk.ui.wording import titles

_NEEDS_A_REASON = {
    "not_tb": Message("Write in the note why this is not TB"),
    "other_diagnosis": Message("Write the diagnosis in the note"),
    "transferred": Message("Write in the note where they went"),
}


def assess(parent: QWidget, session: Session, person_id: str, decision_id: str = "") -> None:
    """Opens a new decision, or the one that is named."""
    with session.attempt():
        DecisionDialog(parent, session, chart_of(session, person_id), decision_id).open()


def refer_urgently(parent: QWidget, session: Session, person_id: str) -> None:
    with session.attempt():
        dialog = DecisionDialog(parent, session, chart_of(session, person_id), "")
        dialog.verdict.show_value("refer")
        dialog.urgency.show_value("urgent")
        dialog.destination.setFocus()
        dialog.printing.setDefault(True)
        dialog.open()


def end_case(parent: QWidget, session: Session, person_id: str, ending_id: str = "", kind: str = "") -> None:
    """Opens a new ending, with `kind` chosen if there is one, or the ending that is named."""
    with session.attempt():
        EndingDialog(parent, session, chart_of(session, person_id), ending_id, kind).open()


class _ClosingDialog(PersonDialog):
    repeats_entry = True

    def show_due(self) -> None:
        if (case := self.people.case(self.person.id)) and case.due.causes:
            self.form.addRow(widgets.label("\n".join(case.due.why), "warning"))

    def offer_removal(self, record: Decision | Ending, title: str) -> None:
        def write(edit: Edit) -> str:
            self.check_unchanged(record)
            edit.remove(record)
            return tr("Removed “{title}” from the record of {name}", title=title, name=name)

        name = self.name
        question = tr("Remove “{title}” from the record of {name}?", title=title, name=name)
        self.add_button(tr("Remove…"), lambda: self.submit(write, question))


class DecisionDialog(_ClosingDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart, decision_id: str) -> None:
        super().__init__(parent, session, chart.person, tr("Clinician's decision"), width=600)
        self._stored = next((each for each in chart.decisions if each.id == decision_id), None)
        visit_id = chart.visits[-1].id if chart.visits else ""
        self._decision = shown = self._stored or Decision(person_id=self.person.id, visit_id=visit_id, verdict="")
        self.verdict = Answer({code: tr(VERDICTS[code]) for code in ("diagnose", "refer", "clear")}, shown.verdict, "")
        self.findings, self.note, self.destination = Text(shown.findings), Text(shown.note), Text(shown.destination)
        self.urgency = Answer(titles(URGENCIES), shown.urgency, "")
        self.show_due()
        self.add_row(tr("Decision"), self.verdict)
        self.add_row(tr("Findings"), self.findings)
        self.add_row(tr("Note"), self.note)
        self.add_row(tr("Where to"), self.destination)
        self.add_row(tr("How urgent"), self.urgency)
        if self._stored:
            self.offer_removal(shown, tr(VERDICTS[shown.verdict]))
        self.add_button(tr("Save"), lambda: self.submit(self._write), is_default=True)
        print_slip = partial(pages.print_referral, parent, session, self.person.id)
        self.printing = self.add_button(
            tr("Save and print the slip"), lambda: self.submit(self._write, then=print_slip)
        )
        self.verdict.setFocus()

    def _write(self, edit: Edit) -> str:
        if not self.verdict.value:
            raise UserError(Message("Choose a decision"))
        if self.verdict.value == "clear" and not self.note.value:
            raise UserError(Message("Write in the note why no referral is needed"))
        typed = ("verdict", "findings", "note", "destination", "urgency")
        decision = replace(self._decision, **{name: getattr(self, name).value for name in typed})
        if self._stored:
            self.check_unchanged(self._stored)
            edit.update(decision)
        else:
            edit.decide(decision)
        return tr("{name}: {decision}", name=self.name, decision=tr(VERDICTS[decision.verdict]))


class EndingDialog(_ClosingDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart, ending_id: str, kind: str) -> None:
        super().__init__(parent, session, chart.person, tr("Treatment, or another ending"), width=560)
        self._stored = next((each for each in chart.endings if each.id == ending_id), None)
        self._ending = shown = self._stored or Ending(person_id=self.person.id, kind=kind, date=today())
        self._is_resistant = any(test.rifampicin == "resistant" for test in chart.tests)
        self.kind = widgets.Choice({"": tr("Choose…")} | titles(ENDINGS))
        self.kind.show_value(shown.kind)
        self.date, self.register_number, self.note = (
            DateField(shown.date),
            Text(shown.register_number),
            Text(shown.note),
        )
        # Where a test shows resistance, neither answer is safe to assume.
        self.resistant = yes_or_no(None if self._is_resistant and not self._stored else shown.for_resistant_tb)
        self.show_due()
        self.add_row(tr("What happened"), self.kind)
        self.add_row(tr("Date"), self.date)
        self.add_row(tr("TB register number"), self.register_number)
        self.add_row(tr("Treatment for resistant TB"), self.resistant)
        self.add_row(tr("Note"), self.note)
        if self._stored:
            self.offer_removal(shown, ending_text(shown))
        self.add_button(tr("Save"), lambda: self.submit(self._write), is_default=True)
        self.kind.currentIndexChanged.connect(self._offer_fields)
        self._offer_fields()
        (self.register_number if kind else self.kind).setFocus()

    def _offer_fields(self) -> None:
        for field in (self.register_number, self.resistant):
            self.form.setRowVisible(field, self.kind.value == "treatment")

    def _write(self, edit: Edit) -> str:
        kind = self.kind.value
        is_treatment = kind == "treatment"
        if not kind:
            raise UserError(Message("Choose what happened"))
        if kind in _NEEDS_A_REASON and not self.note.value:
            raise UserError(_NEEDS_A_REASON[kind])
        if is_treatment and self._is_resistant and self.resistant.value is None:
            raise UserError(Message("A test shows resistance. Say whether this treatment is for resistant TB"))
        ending = replace(
            self._ending,
            kind=kind,
            date=self.date.value,
            register_number=self.register_number.value if is_treatment else "",
            for_resistant_tb=is_treatment and bool(self.resistant.value),
            note=self.note.value,
        )
        if self._stored:
            self.check_unchanged(self._stored)
            edit.update(ending)
        else:
            edit.end(ending)
        return tr("{name}: {decision}", name=self.name, decision=ending_text(ending))
