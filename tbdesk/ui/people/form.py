"""What every dialog about a person shares: their name on top, refusals shown in place, and a guard against slips."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLayout, QPushButton, QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.records import Chart, Decision, Ending, LabTest, Person
from tbdesk.domain.people.steps import NextStep
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.people.fields import ENTER_KEYS
from tbdesk.ui.people.wording import case_name, identity_line, joined, name_of
from tbdesk.ui.session import Session

Write = Callable[[Edit], str]
"""Makes an edit, and returns the sentence that says what was done."""


def chart_of(session: Session, person_id: str) -> Chart:
    if chart := session.desk.people.chart(person_id):
        return chart
    raise UserError(Message("This person's record is gone: it was merged or deleted"))


def save(session: Session, write: Write) -> None:
    with session.desk.people.edit() as edit:
        done = write(edit)
    session.said.emit(tr("{done}. Ctrl+Z takes it back", done=done) if edit.changes else tr("Nothing was changed"))
    session.content_changed.emit()


def closing_question(session: Session, person_id: str, write: Write, repeats_entry: bool = False) -> str:
    """Tries the edit, and returns a question if it would end someone's care or their call to treatment."""
    people = session.desk.people
    before = people.case(person_id)
    with people.edit(dry_run=True) as edit:
        entry = write(edit)
        after = people.case(person_id)
    if before is None or after is None or after.due.step <= before.due.step:
        return ""
    old, new, name = before.due.step, after.due.step, case_name(before)
    lead = f"{entry}\n\n" if repeats_entry else ""
    if new is NextStep.NONE:
        return lead + tr(
            "{name} is due for: {step}.\n\nAfter this, nothing is due, and they leave the follow-up list.",
            name=name,
            step=old.title,
        )
    if old <= NextStep.TREAT or old <= NextStep.ASSESS < new:
        return lead + tr(
            "{name} is due for: {step}.\n\nAfter this, the next step is only: {new_step}.",
            name=name,
            step=old.title,
            new_step=new.title,
        )
    return ""


class PersonDialog(QDialog):
    repeats_entry = False
    """Whether the question before a case is closed starts with what is being saved."""

    def __init__(self, parent: QWidget, session: Session, person: Person, title: str, width: int = 520) -> None:
        super().__init__(parent)
        self.session, self.people, self.person = session, session.desk.people, person
        self._has_stray_keys = False
        case = self.people.case(person.id)
        self.name = case_name(case) if case else name_of(person)
        self.setWindowTitle(tr("{title} – {name}", title=title, name=self.name))
        self.form = QFormLayout(horizontalSpacing=14, verticalSpacing=8)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.form.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.problem = widgets.label(role="danger")
        self.problem.hide()
        self.buttons = QDialogButtonBox()
        self.cancel = self.buttons.addButton(tr("Cancel"), QDialogButtonBox.ButtonRole.RejectRole)
        self.buttons.rejected.connect(self.reject)
        self.finished.connect(self.deleteLater)
        banner = widgets.card(
            widgets.label(self.name, "title"),
            widgets.label(joined(identity_line(person), person.village), "quiet"),
            margin=10,
        )
        self.body = widgets.column(widgets.heading(title), banner, self.form, spacing=8)
        self.setLayout(widgets.column(self.body, self.problem, self.buttons, margin=16, spacing=12))
        self.setMinimumWidth(width)

    def add_row(self, title: str, field: QWidget | QLayout) -> None:
        if isinstance(field, QWidget):
            field.setAccessibleName(title)
        self.form.addRow(title, field)

    def add_button(self, verb: str, run: Callable[[], object], is_default: bool = False) -> QPushButton:
        """Enter presses the default button. Anything that cannot be a slip has none."""
        role = QDialogButtonBox.ButtonRole
        button = self.buttons.addButton(verb, role.YesRole if is_default else role.ActionRole)
        button.setAutoDefault(False)
        button.setDefault(is_default)
        self.cancel.setAutoDefault(False)
        button.clicked.connect(lambda: self.attempt(run))
        return button

    def attempt(self, run: Callable[[], object]) -> None:
        """Shows a refusal in the dialog, where what was typed can be mended."""
        try:
            run()
        except UserError as error:
            widgets.show_text(self.problem, str(error))

    def check_unchanged(self, record: LabTest | Decision | Ending) -> None:
        """Refuses to write over what another window or an import has stored since the dialog opened."""
        chart = chart_of(self.session, self.person.id)
        if record not in (*chart.tests, *chart.decisions, *chart.endings):
            raise UserError(Message("Not saved: this was changed in another window. Cancel, and look at it again"))

    def submit(self, write: Write, question: str = "", then: Callable[[], object] = lambda: None) -> None:
        """Saves and closes. It asks first if there is a `question`, or if saving would close the person's case."""

        def finish() -> None:
            save(self.session, write)
            self.accept()
            then()

        self.problem.hide()
        closing = closing_question(self.session, self.person.id, write, self.repeats_entry and not question)
        if asked := "\n\n".join(filter(None, (question, closing))):
            dialogs.confirm(self, asked, tr("Yes, save"), lambda: self.attempt(finish))
        else:
            finish()

    def event(self, event: QEvent) -> bool:
        # Qt leaves wrapped text out of a window's least height, and would cut it off.
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show) and self.hasHeightForWidth():
            self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().strip() and event.text().isprintable():
            # No field took it. It may be a barcode, whose letters have chosen answers and which ends with Enter.
            self._has_stray_keys = True
            widgets.show_text(self.problem, tr("Not saved: some keys were not answers. Check each line, then save."))
        elif event.key() not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif self._has_stray_keys:
            self._has_stray_keys = False
        elif not event.isAutoRepeat():
            focused = self.focusWidget()
            if isinstance(focused, QPushButton):
                focused.click()
            else:
                super().keyPressEvent(event)
