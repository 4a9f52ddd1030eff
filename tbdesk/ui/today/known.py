"""Tells whether someone who is being registered is already known."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtWidgets import QWidget
from rapidfuzz import fuzz

from tbdesk.desk.people.people import People
from tbdesk.domain.language import tr
from tbdesk.domain.people.identity import ages_disagree, name_key
from tbdesk.domain.people.records import Chart, Person
from tbdesk.ui import widgets
from tbdesk.ui.people.form import PersonDialog
from tbdesk.ui.people.identity import Comparison
from tbdesk.ui.people.wording import identity_line, joined, name_of
from tbdesk.ui.session import Session

_MOST_NAMESAKES = 50


class Known(NamedTuple):
    same: Person | None
    maybe: list[Person]
    """Those with the same ID but other details, or else with the same name. The nearest name is first."""
    is_id_taken: bool


def look_up(people: People, typed: Person) -> Known:
    matches = people.match(typed)
    key = name_key(typed.name)
    if sharing := [*matches.unsure, *matches.different]:
        sharing.sort(key=lambda person: fuzz.ratio(key, name_key(person.name)), reverse=True)
        return Known(matches.same, sharing, True)
    found = [case.person for case in people.search(typed.name, _MOST_NAMESAKES)] if key else []
    namesakes = [
        person
        for person in found
        if key in map(name_key, (person.name, *person.other_names))
        and not ages_disagree(person, typed)
        and len({person.sex, typed.sex} - {""}) < 2
    ]
    return Known(matches.same, namesakes, False)


def several_text(count: int) -> str:
    return tr("Records that may be theirs: {count}. Check each one.", count=count)


class KnownDialog(PersonDialog):
    """Shows what was typed beside the record that it may belong to.

    `then` gets that record as its first argument if it is the same person, and otherwise as its second.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        typed: Person,
        candidates: Sequence[Person],
        then: Callable[[Person | None, Person | None], None],
    ) -> None:
        super().__init__(parent, session, typed, tr("Is this person already known?"), width=680)
        self._then = then
        self.which = widgets.Choice({each: joined(name_of(each), identity_line(each)) for each in candidates})
        self.which.setVisible(len(candidates) > 1)
        self.comparison = Comparison()
        if len(candidates) > 1:
            self.form.addRow(widgets.label(several_text(len(candidates)), "warning"))
        self.form.addRow(self.which)
        self.form.addRow(self.comparison)
        advice = tr("For the same person, the visit joins the known record, which keeps its name and age.")
        self.form.addRow(widgets.label(advice, "quiet"))
        self.add_button(tr("The same person"), lambda: self._answer(self.which.value, None))
        self.add_button(tr("Someone else"), lambda: self._answer(None, self.which.value))
        self.cancel.setText(tr("Back to the form"))
        self.cancel.setFocus()
        self.which.chosen.connect(self._show)
        self._show()

    def _show(self) -> None:
        known = self.people.chart(self.which.value.id)
        self.comparison.show_pair((tr("You typed"), tr("Already known")), Chart(self.person), known)

    def _answer(self, same: Person | None, other: Person | None) -> None:
        self.accept()
        self._then(same, other)
