"""The two dialogs of a decision: the reader's own words, and the second step before someone at risk goes home."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtWidgets import (
    QButtonGroup,
    QCompleter,
    QDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QRadioButton,
    QWidget,
)

from tbdesk.desk.worklist.lists import display_name
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import URGENCIES, VERDICTS, Decision
from tbdesk.domain.triage import Outcome
from tbdesk.ui import widgets
from tbdesk.ui.wording import patient_line, titles

READINGS = ("refer", "clear", "retake")


def _heading(row: Row) -> widgets.Part:
    return widgets.column(
        widgets.label(display_name(row), "title"), widgets.label(patient_line(row), "quiet"), spacing=0
    )


class DecisionForm(QDialog):
    def __init__(
        self,
        parent: QWidget,
        row: Row,
        decision: Decision,
        places: Sequence[str],
        save: Callable[[Decision, bool], bool],
    ) -> None:
        """`save` takes the decision and whether to print its slip, and returns whether it took them."""
        super().__init__(parent)
        self.setWindowTitle(tr("Your decision on {name}", name=display_name(row)))
        self._decision, self._save = decision, save
        self.verdict = widgets.Choice({verdict: tr(VERDICTS[verdict]) for verdict in READINGS})
        self.verdict.show_value(decision.verdict)
        self.verdict.chosen.connect(self._show_referral)
        self.findings = QPlainTextEdit(
            decision.findings, tabChangesFocus=True, placeholderText=tr("What you see, and where")
        )
        self.findings.setFixedHeight(78)
        self.note, self.destination = QLineEdit(decision.note), QLineEdit(decision.destination)
        self.destination.setCompleter(QCompleter(list(places), self))
        self.urgency = widgets.Choice({"": tr("Not stated"), **titles(URGENCIES)})
        self.urgency.show_value(decision.urgency)
        form = QFormLayout(verticalSpacing=8, horizontalSpacing=12)
        for title, field in (
            (tr("Decision"), self.verdict),
            (tr("Your findings"), self.findings),
            (tr("Note"), self.note),
            (tr("Where to"), self.destination),
            (tr("How urgent"), self.urgency),
        ):
            form.addRow(title, field)
        self._print = widgets.button(tr("Save and print the slip"), lambda: self._finish(True), "printer-outline")
        keep = widgets.button(tr("Save"), lambda: self._finish(False), role="primary")
        keep.setDefault(True)
        buttons = widgets.row(None, widgets.button(tr("Cancel"), self.reject), self._print, keep)
        self.setLayout(widgets.column(_heading(row), form, buttons, margin=16, spacing=14))
        self.setMinimumWidth(520)
        self.finished.connect(self.deleteLater)
        self._show_referral()
        self.findings.setFocus()

    def _show_referral(self) -> None:
        for part in (self.destination, self.urgency, self._print):
            part.setEnabled(self.verdict.value == "refer")

    def _finish(self, prints: bool) -> None:
        refers = self.verdict.value == "refer"
        decision = replace(
            self._decision,
            verdict=self.verdict.value,
            findings=self.findings.toPlainText().strip(),
            note=self.note.text().strip(),
            destination=self.destination.text().strip() if refers else "",
            urgency=self.urgency.value if refers else "",
        )
        if self._save(decision, prints):
            self.accept()


class ReasonForm(QDialog):
    """Neither Enter nor the key that opened it confirms: the reader must choose a reason, and then a button."""

    def __init__(self, parent: QWidget, row: Row, warnings: Sequence[str], save: Callable[[str], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("No referral for {name}?", name=display_name(row)))
        self._save = save
        texts = [
            tr("A clinician has seen the person"),
            tr("Another illness explains it"),
            tr("Already tested, or on treatment"),
        ]
        if row.study and row.study.facts.symptoms:
            texts.insert(0, tr("The symptoms have passed"))
        if not (row.study and row.study.summary and row.study.summary.outcome is Outcome.NORMAL):
            texts[:0] = [
                tr("I read the film as normal"),
                tr("The shadow is an old scar"),
                tr("The shadow is not in the lung: clothing, hair or bone"),
            ]
        self.reasons = [QRadioButton(text) for text in (*texts, tr("Another reason:"))]
        self._group = QButtonGroup(self)
        for reason in self.reasons:
            self._group.addButton(reason)
        self.other = QLineEdit()
        self.other.setAccessibleName(self.reasons[-1].text())
        self.other.textEdited.connect(lambda: self.reasons[-1].setChecked(True))
        self.confirm = widgets.button(tr("Record no referral"), self._finish)
        back = widgets.button(tr("Go back"), self.reject, role="primary")
        back.setDefault(True)
        for signal in (self._group.buttonToggled, self.other.textChanged):
            signal.connect(lambda *_: self.confirm.setEnabled(bool(self._reason())))
        self.confirm.setEnabled(False)
        question = widgets.label(tr("Why is no referral needed? Your reason is recorded."))
        choices = widgets.column(question, *self.reasons[:-1], widgets.row(self.reasons[-1], self.other), spacing=8)
        alert = widgets.card(widgets.label("\n".join(warnings), "warning"), role="alert", margin=10)
        self.setLayout(
            widgets.column(_heading(row), alert, choices, widgets.row(None, self.confirm, back), margin=16, spacing=14)
        )
        self.setMinimumWidth(500)
        self.finished.connect(self.deleteLater)
        back.setFocus()

    def _reason(self) -> str:
        chosen = self._group.checkedButton()
        if chosen is self.reasons[-1]:
            return self.other.text().strip()
        return chosen.text() if chosen else ""

    def _finish(self) -> None:
        self.accept()
        self._save(self._reason())
