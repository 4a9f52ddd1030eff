"""Writes people's records inside a transaction, and keeps their history and their unsure pairs."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

from tbdesk.domain.annotations import Change
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.people.identity import Likeness, compare, compare_names, id_key, real_identifiers, share_an_id
from tbdesk.domain.people.records import Chart, Filing, Pair, Person, Record, RecordChange, today
from tbdesk.workspace.database import Database
from tbdesk.workspace.edits import EditStore
from tbdesk.workspace.people import PeopleStore
from tbdesk.workspace.studies import StudyStore, now

R = TypeVar("R", bound=Record)


class Matches(NamedTuple):
    """Those who share an ID with a header or a row."""

    same: Person | None
    unsure: list[Person]
    different: list[Person]


def sharing_an_id(store: PeopleStore, person: Person) -> list[Person]:
    """Returns the others in the programme who have one of the person's IDs, from the same issuer."""
    found = {other.id: other for each in real_identifiers(person) for other in store.holders(each.value, person.name)}
    return [
        other
        for other in found.values()
        if other.id != person.id and share_an_id(person, other) and store.is_in_programme(other)
    ]


def match(store: PeopleStore, person: Person) -> Matches:
    """Where nothing disagrees with several people, only a name or a birth date can choose among them."""
    judged = [(other, compare(person, other)) for other in sharing_an_id(store, person)]
    same = [other for other, likeness in judged if likeness is Likeness.SAME]
    if len(same) > 1:
        same = [other for other in same if _is_named_alike(person, other)]
    chosen = same[0] if len(same) == 1 else None
    return Matches(
        chosen,
        [other for other, likeness in judged if likeness is not Likeness.DIFFERENT and other is not chosen],
        [other for other, likeness in judged if likeness is Likeness.DIFFERENT],
    )


def _is_named_alike(first: Person, second: Person) -> bool:
    return compare_names(first, second) is Likeness.SAME or "" != first.birth_date == second.birth_date


class Writer:
    def __init__(self, database: Database, reader: str, site: str) -> None:
        """With no `reader`, the changes are tbdesk's own: they have no history, and nobody undoes them."""
        self.store, self.studies, self.edits = PeopleStore(database), StudyStore(database), EditStore(database)
        self.database = database
        self.reader, self.made, self.site = reader, now(), site
        self.changes: list[Change | RecordChange] = []

    def need(self, kind: type[R], record_id: str) -> R:
        if (record := self.store.get(kind, record_id)) is None:
            raise UserError(Message("Not saved: the record was merged or deleted meanwhile. Look at it again"))
        return record

    def chart(self, person_id: str) -> Chart:
        self.need(Person, person_id)
        return self.store.charts([person_id])[person_id]

    def put(self, record: R) -> R:
        held = self.store.get(type(record), record.id)
        if held != record:
            self.write(RecordChange(held, record))
            if isinstance(record, Person):
                self._update_pairs(held if isinstance(held, Person) else None, record)
        return record

    def delete(self, record: Record) -> None:
        if isinstance(record, Person):
            for pair in self.store.pairs_of(record.id):
                self.delete(pair)
        if held := self.store.get(type(record), record.id):
            self.write(RecordChange(held, None))

    def write(self, change: RecordChange) -> None:
        self.store.write(change)
        if self.reader:
            self.store.log(change, self.reader, self.made)
            self.changes.append(change)

    def pair(self, first_id: str, second_id: str, is_parted: bool = False) -> None:
        """Marks two people as unsure, unless someone has parted them; or parts them."""
        first_id, second_id = sorted((first_id, second_id))
        pair = Pair(id=f"{first_id}:{second_id}", person_id=first_id, other_id=second_id, date=today())
        held = self.store.get(Pair, pair.id)
        if first_id != second_id and (is_parted or not held):
            self.put(replace(held or pair, is_parted=is_parted))

    def find_pairs(self, person: Person) -> None:
        alike = [each for each in sharing_an_id(self.store, person) if compare(person, each) is not Likeness.DIFFERENT]
        # Someone who is new has no study yet, and someone with only training films is nobody's double.
        if alike and (self.store.is_in_programme(person) or not self.store.owned_by(Filing, person.id)):
            for other in alike:
                self.pair(person.id, other.id)

    def _update_pairs(self, before: Person | None, person: Person) -> None:
        """A pair outlives any new fact, so that a later film cannot lower an outcome. Only a corrected ID ends it."""
        self.find_pairs(person)
        if before and (dropped := _id_keys(before) - _id_keys(person)):
            for pair in self.store.pairs_of(person.id):
                other = self.store.get(Person, pair.partner_of(person.id))
                if other and _id_keys(other) & dropped and not _id_keys(other) & _id_keys(person):
                    self.delete(pair)


def _id_keys(person: Person) -> set[str]:
    return {id_key(each.value) for each in real_identifiers(person)}
