"""The parts of a form that registering and correcting share: who someone is, and the screening questions."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, to_translate, tr
from tbdesk.domain.people.records import SYMPTOMS, Identifier, Person, Visit, today
from tbdesk.sheets import cells, dates
from tbdesk.ui import widgets
from tbdesk.ui.layouts import two_columns
from tbdesk.ui.people.fields import Answer, Text, titled, yes_or_no
from tbdesk.ui.people.wording import RISKS
from tbdesk.ui.wording import SEXES

_VISIT_QUESTIONS = (*SYMPTOMS, "contact")
_HIV_QUESTION = {"hiv": to_translate("Living with HIV")}  # A yes to plain "HIV" might mean only "tested".
_UNNAMED = ("symptoms", "other_risk")
"""Only a sheet gives these answers, so they are asked only where it has."""


def age_or_birth(text: str) -> dict[str, Any]:
    """Reads an age, a year of birth or a date of birth, as fields of a person."""
    is_date = sum(character.isdecimal() for character in text) >= 4
    try:
        read = dates.iso_date(text, dates.DateStyle(is_birth=True)) if is_date else cells.age(text)
    except ValueError as error:
        raise UserError(error.args[0]) from error
    if is_date and read > today():
        raise UserError(Message("The date of birth, {date}, is in the future", date=read))
    if is_date and len(read) > len("1990"):
        return {"birth_date": read, "age": None, "age_date": ""}
    if is_date and read:
        # The birthday may be still to come, and a child must not be taken for an adult.
        read = str(max(int(today()[:4]) - int(read) - 1, 0))
    return {"birth_date": "", "age": float(read) if read else None, "age_date": today() if read else ""}


class Details(QWidget):
    """Name, ID, age, sex, phone and village."""

    def __init__(self) -> None:
        super().__init__()
        self.name, self.patient_id, self.phone, self.village = Text(), Text(), Text(), Text()
        self.age = Text(hint=tr("34, or 1990-03-25"))
        self.age.setToolTip(tr("Years, such as 34; months, such as 8 months; or the date of birth"))
        self.sex = Answer(SEXES, empty="")
        self.sex.setAccessibleName(tr("Sex"))
        self.setLayout(
            widgets.column(
                titled(tr("Name"), self.name),
                two_columns([titled(tr("Patient ID"), self.patient_id), titled(tr("Age or birth date"), self.age)], 8),
                self.sex,
                two_columns([titled(tr("Phone"), self.phone), titled(tr("Village"), self.village)], 8),
                spacing=5,
            )
        )
        self.show_person(Person())

    def on_change(self, run: Callable[[], object]) -> None:
        for field in (self.name, self.patient_id, self.age):
            field.textChanged.connect(lambda: run())
        self.sex.changed.connect(run)

    def show_person(self, person: Person) -> None:
        age = person.age_on(today())
        self._shown_age = person.birth_date or ("" if age is None else f"{age:g}")
        self.name.setText(person.name)
        self.patient_id.setText(person.patient_id)
        self.age.setText(self._shown_age)
        self.sex.show_value(person.sex)
        self.phone.setText(person.phone)
        self.village.setText(person.village)

    def values(self) -> dict[str, Any]:
        """Returns the person's fields as typed, but for the ID. An age that was not touched is left out."""
        values = {name: getattr(self, name).value for name in ("name", "sex", "phone", "village")}
        return values | (age_or_birth(self.age.value) if self.age.value != self._shown_age else {})

    def new_person(self) -> Person:
        identifiers = (Identifier(self.patient_id.value),) if self.patient_id.value else ()
        return Person(identifiers=identifiers, **self.values() | age_or_birth(self.age.value))


class Questions(QWidget):
    """Symptoms and risk factors, each yes, no or not recorded."""

    def __init__(self, person: Person | None = None, visit: Visit | None = None) -> None:
        super().__init__()
        self.answers: dict[str, Answer] = {}
        parts: list[QWidget] = []
        for name, title in (SYMPTOMS | RISKS | _HIV_QUESTION).items():
            value = getattr(visit if name in _VISIT_QUESTIONS else person, name, None)
            if name not in _UNNAMED or value is not None:
                self.answers[name] = answer = yes_or_no(value)
                answer.setAccessibleName(tr(title))
                parts += [widgets.label(tr(title)), answer]
        self.setLayout(two_columns(parts, spacing=0, shares=(1, 0)))

    def of_visit(self) -> dict[str, Any]:
        return {name: answer.value for name, answer in self.answers.items() if name in _VISIT_QUESTIONS}

    def of_person(self) -> dict[str, Any]:
        return {name: answer.value for name, answer in self.answers.items() if name not in _VISIT_QUESTIONS}

    def clear(self) -> None:
        for answer in self.answers.values():
            answer.show_value(None)
