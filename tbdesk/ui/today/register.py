"""The form that registers someone, before any film exists."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPushButton, QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.identity import real_identifiers, with_blanks_filled
from tbdesk.domain.people.records import Chart, Identifier, Person, Visit, today
from tbdesk.domain.people.steps import NextStep
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.people import wording
from tbdesk.ui.people.details import Details, Questions
from tbdesk.ui.people.fields import ENTER_KEYS
from tbdesk.ui.people.form import chart_of, closing_question, save
from tbdesk.ui.people.wording import identity_line, name_of
from tbdesk.ui.session import Session
from tbdesk.ui.today.known import Known, KnownDialog, look_up, several_text

_LOOK_UP_MS = 250
_MOST_ANNOUNCED = 2


class RegisterForm(QWidget):
    registered = Signal(str)
    """With the person's own ID."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._people = session, session.desk.people
        self.details, self.questions = Details(), Questions()
        self.details.patient_id.setPlaceholderText(tr("Automatic"))
        self.details.patient_id.setToolTip(tr("Leave empty, and tbdesk gives one"))
        self.notice, self.problem = widgets.label(), widgets.label(role="danger")
        self.notice_card = widgets.card(self.notice, role="alert", margin=10)
        """The screen places it, since the form has no room to spare."""
        self.button = widgets.button(tr("Register"), self.register, "account-plus-outline", "primary")
        self.button.setToolTip(tr("Enter moves on, and Ctrl+Enter registers at once"))
        buttons = widgets.row(self.button, widgets.button(tr("Start again"), self.clear))
        buttons.setStretch(0, 1)
        fields = widgets.holder(widgets.column(self.details, self.questions, None, spacing=8))
        self._area = widgets.scrolling(fields)
        self.setLayout(widgets.column(self._area, self.problem, buttons))
        self._looking = QTimer(self, singleShot=True, interval=_LOOK_UP_MS)
        self._looking.timeout.connect(self._announce)
        self.details.on_change(self._looking.start)
        self.notice_card.hide()
        self.problem.hide()

    def start(self) -> None:
        self.details.name.setFocus()

    def clear(self) -> None:
        self.details.show_person(Person())
        self.questions.clear()
        self._looking.stop()
        self.notice_card.hide()
        self.problem.hide()
        self._area.verticalScrollBar().setValue(0)
        self.start()

    def fill_from(self, person: Person) -> None:
        """Starts a new visit of someone who is known. Their symptoms are asked again."""
        self.clear()
        self.details.show_person(person)
        self._announce()
        next(iter(self.questions.answers.values())).setFocus()

    def register(self) -> None:
        try:
            typed = replace(self.details.new_person(), **self.questions.of_person())
            if not (typed.name or real_identifiers(typed)):
                raise UserError(Message("Type a name or a patient ID"))
        except UserError as error:
            widgets.show_text(self.problem, str(error))
            return
        known = look_up(self._people, typed)
        if known.same or not known.maybe:
            self._save(typed, known.same, None)
        else:
            KnownDialog(self, self._session, typed, known.maybe, partial(self._save, typed)).open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter moves on, since a barcode scanner ends each ID with it."""
        focused = self.focusWidget()
        if event.key() not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif event.isAutoRepeat():
            return
        elif event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.register()
        elif isinstance(focused, QPushButton):
            focused.click()
        else:
            self.focusNextChild()

    def _announce(self) -> None:
        try:
            typed = self.details.new_person()
        except UserError:  # An age that is half typed.
            return
        text = self._notice_text(look_up(self._people, typed))
        self.notice.setText(text)
        self.notice_card.setVisible(bool(text))

    def _notice_text(self, known: Known) -> str:
        people = [known.same] if known.same else known.maybe
        texts = [self._describe(person, known) for person in people[:_MOST_ANNOUNCED]]
        return "\n\n".join([several_text(len(people)), *texts] if len(people) > 1 else texts)

    def _describe(self, person: Person, known: Known) -> str:
        chart = self._people.chart(person.id) or Chart(person)
        if known.same:
            lines = [tr("Known: {name}", name=name_of(person))]
        elif known.is_id_taken:
            lines = [tr("This ID belongs to {name}", name=name_of(person))]
        else:
            lines = [tr("May be known: {name}", name=name_of(person))]
        lines.append(identity_line(person))
        if any(visit.date == today() for visit in chart.visits):
            lines.append(tr("Already in today's queue"))
        else:
            lines.append(wording.earlier_visit_text(chart, today()))
        if (case := self._people.case(person.id)) and case.due.step is not NextStep.NONE:
            lines.append(tr("Still due: {step}", step=case.due.step.title))
        return "\n".join(filter(None, lines))

    def _save(self, typed: Person, known: Person | None, someone_else: Person | None) -> None:
        person = typed

        def write(edit: Edit) -> str:
            nonlocal person
            visit = Visit(person_id="", date=today(), is_registered=True, **self.questions.of_visit())
            if known:
                person = edit.update(_brought_up_to_date(chart_of(self._session, known.id), typed))
                edit.add_visit(replace(visit, person_id=known.id))
            else:
                identifiers = tuple(real_identifiers(typed)) or (Identifier(self._people.next_patient_id()),)
                person = edit.register(replace(typed, identifiers=identifiers), visit)
                if someone_else and someone_else in self._people.may_be(person.id):
                    edit.part(person.id, someone_else.id)
            return tr("Registered {name}, ID {patient_id}", name=name_of(person), patient_id=person.patient_id)

        def finish() -> None:
            with self._session.attempt():
                save(self._session, write)
                self.clear()
                self.registered.emit(person.id)

        try:
            question = closing_question(self._session, known.id if known else "", write)
        except UserError as error:
            widgets.show_text(self.problem, str(error))
            return
        if question:
            dialogs.confirm(self, question, tr("Yes, save"), finish)
        else:
            finish()


def _brought_up_to_date(chart: Chart, typed: Person) -> Person:
    """A new phone or village replaces the old. Nothing else that is known is overwritten at the queue."""
    person = with_blanks_filled(chart.person, typed)
    phone, village = typed.phone or person.phone, typed.village or person.village
    return replace(person, phone=phone, village=village, is_registered=True)
