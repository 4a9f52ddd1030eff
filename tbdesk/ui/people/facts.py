"""Correcting who someone is, and their answers at a visit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QWidget

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import Chart, Identifier, Visit, today
from tbdesk.ui import widgets
from tbdesk.ui.people.details import Details, Questions
from tbdesk.ui.people.fields import DateField, Text, titled
from tbdesk.ui.people.form import PersonDialog, chart_of
from tbdesk.ui.people.wording import identity_line, name_of
from tbdesk.ui.session import Session


def edit_facts(parent: QWidget, session: Session, person_id: str, visit_id: str = "") -> None:
    """Opens the person's details, with the answers of one visit: the latest, unless another is named."""
    with session.attempt():
        FactsDialog(parent, session, chart_of(session, person_id), visit_id).open()


class FactsDialog(PersonDialog):
    def __init__(self, parent: QWidget, session: Session, chart: Chart, visit_id: str) -> None:
        super().__init__(parent, session, chart.person, tr("Details and symptoms"), width=700)
        person = chart.person
        latest = chart.visits[-1] if chart.visits else Visit(person_id=person.id, date=today())
        self._visit = chart.visit(visit_id) or latest
        self.details = Details()
        self.details.show_person(person)
        self.issuer = Text(person.identifiers[0].issuer if person.identifiers else "")
        self.other_ids = [(Text(value), Text(issuer)) for value, issuer in (*person.identifiers[1:], ("", ""))]
        self.questions, self.site = Questions(person, self._visit), Text(self._visit.site)
        self.date = DateField(self._visit.date)
        left = widgets.column(
            self.details,
            titled(tr("Who gave out the patient ID"), self.issuer),
            *(
                widgets.row(titled(tr("Another ID"), value), titled(tr("Who gave it out"), issuer), spacing=8)
                for value, issuer in self.other_ids
            ),
            None,
        )
        right = widgets.column(
            widgets.label(tr("Visit of {date}", date=self._visit.date), "strong"),
            self.questions,
            widgets.row(titled(tr("Date"), self.date), titled(tr("Site"), self.site), spacing=8),
            None,
        )
        self.form.addRow(widgets.row(left, right, spacing=28))
        if len(chart.visits) > 1 and not chart.studies_of(self._visit.id):
            self.add_button(tr("Remove this visit…"), self._remove_visit)
        self.add_button(tr("Save"), lambda: self.submit(self._write, self._shared_id_question()), is_default=True)
        # Answers that are typed at once must not replace the name.
        (self.questions.answers["cough"] if person.name else self.details.name).setFocus()

    def _identifiers(self) -> tuple[Identifier, ...]:
        fields = [(self.details.patient_id, self.issuer), *self.other_ids]
        return tuple(dict.fromkeys(Identifier(value.value, issuer.value) for value, issuer in fields if value.value))

    def _shared_id_question(self) -> str:
        return "\n\n".join(
            tr(
                "The ID {patient_id} already belongs to {name} ({details}).",
                patient_id=identifier.value,
                name=name_of(other),
                details=identity_line(other),
            )
            for identifier in self._identifiers()
            if identifier not in self.person.identifiers
            for other in self.people.with_id(*identifier)
            if other.id != self.person.id
        )

    def _remove_visit(self) -> None:
        def write(edit: Edit) -> str:
            edit.remove(self._visit)
            return tr("Removed a visit of {name}", name=self.name)

        self.submit(write, tr("Remove the visit of {name} on {date}?", name=self.name, date=self._visit.date))

    def _write(self, edit: Edit) -> str:
        chart = chart_of(self.session, self.person.id)
        typed = self.details.values() | self.questions.of_person() | {"identifiers": self._identifiers()}
        person = replace(chart.person, **_altered(self.person, typed))
        if person != chart.person:
            edit.update(person)
        if answers := _altered(
            self._visit,
            self.questions.of_visit() | {"site": self.site.value, "date": self.date.value or self._visit.date},
        ):
            if visit := chart.visit(self._visit.id):
                edit.update(replace(visit, **answers))
            else:
                edit.add_visit(replace(self._visit, **answers))
        return tr("Saved the details of {name}", name=name_of(person))


def _altered(record: object, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Keeps only what the user changed, since a film or a sheet may have added more while the dialog was open."""
    return {name: value for name, value in typed.items() if value != getattr(record, name)}
