"""Everything that a user can do to people's records. `Editor.edit` makes the transaction and the undo step."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TypeVar

from tbdesk.desk.people import admitting, entries, filing, undoing
from tbdesk.desk.people.writer import Writer, match, sharing_an_id
from tbdesk.domain.annotations import AGE, ANSWERS, LABS, PATIENT_ID, PERSON_FIELDS, READING, SEX, Change, unpack_labs
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.people.checks import check_record
from tbdesk.domain.people.identity import (
    Likeness,
    ages_disagree,
    compare_names,
    person_in,
    real_identifiers,
    share_an_id,
    with_blanks_filled,
)
from tbdesk.domain.people.records import (
    Decision,
    Ending,
    Filing,
    Identifier,
    LabTest,
    Person,
    RecordChange,
    Visit,
    new_id,
    today,
)
from tbdesk.domain.study import Header, Source

Editable = TypeVar("Editable", Person, Visit, LabTest, Decision, Ending)
Stated = TypeVar("Stated", Person, Visit)
_IDENTITY = ("identifiers", "name", "sex", "age", "birth_date")
_BOOK_KEEPING = ("id", "person_id", "identifiers", "is_registered", "is_dated", "other_names", "former_ids")


class WouldMove(UserError):
    """A row or a typed ID names someone other than the study's person."""

    def __init__(self, present: Person, wanted: Person) -> None:
        super().__init__(
            Message(
                "The study is of {present}, not of {wanted}. If that is wrong, move it in the window",
                present=_named(present),
                wanted=_named(wanted),
            )
        )
        self.present, self.wanted = present, wanted


class Edit:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._store = writer, writer.store

    @property
    def changes(self) -> list[Change | RecordChange]:
        return self._writer.changes

    @contextlib.contextmanager
    def part_of(self) -> Iterator[None]:
        """Takes back what was done inside it if that fails, and leaves the rest of the edit."""
        count = len(self.changes)
        try:
            with self._writer.database.savepoint():
                yield
        except BaseException:
            del self.changes[count:]
            raise

    def register(self, person: Person, visit: Visit | None = None) -> Person:
        """Adds what is stated to the same person if there is one, and otherwise makes a new one."""
        check_record(person)
        if visit and visit.date and person.age is not None:
            person = replace(person, age_date=person.age_date or visit.date)
        held = self._store.get(Person, person.id) or match(self._store, person).same
        if person.age is not None and not person.age_date:
            days = [each.date for each in self._store.owned_by(Visit, held.id)] if held and not visit else []
            person = replace(person, age_date=max(days, default=today()))
        if held:
            # Nothing disagrees, so the name stays as it was first spelled.
            person = _with_stated(with_blanks_filled(held, person), replace(person, name=""))
        person = self._writer.put(replace(person, is_registered=True))
        if visit or not self._store.owned_by(Visit, person.id):
            self.add_visit(replace(visit or Visit(person_id="", date=""), person_id=person.id))
        return person

    def add_visit(self, visit: Visit) -> Visit:
        """Adds what is stated to that day's visit if there is one. An empty date is today."""
        visits = self._store.owned_by(Visit, self._registered(visit.person_id).id)
        # A first visit with no date takes that of its film, however old.
        visit = replace(visit, date=visit.date or today(), is_dated=bool(visit.date or visits))
        check_record(visit)
        held = next((each for each in visits if each.date == visit.date), None)
        if held is None and len(visits) == 1 and not visits[0].is_dated and visit.date < visits[0].date:
            held = visits[0]  # The film had no date, and may well be of that day.
        if held:
            visit = replace(_with_stated(held, visit), is_dated=held.is_dated)
        return self._writer.put(replace(visit, site=visit.site or self._writer.site, is_registered=True))

    def update(self, record: Editable) -> Editable:
        """Corrects a record. A decision or an ending still answers only what was known when it was made."""
        held = self._writer.need(type(record), record.id)
        check_record(record)
        if isinstance(record, Person):
            return self._update_person(held, record)
        if record.person_id != held.person_id:
            raise UserError(Message("A record cannot be given to another person. Remove it, and enter it again"))
        if isinstance(record, LabTest):
            record = replace(record, result=record.result or "pending")
            entries.check_specimen_is_theirs(self._writer, record)
        if isinstance(record, Visit) and record.date != held.date:
            record = replace(record, is_dated=True)
        return self._writer.put(record)

    def remove(self, record: Visit | LabTest | Decision | Ending) -> None:
        if isinstance(record, Visit) and filing.is_visit_in_use(self._writer, record):
            raise UserError(Message("This visit has a study, a test or a decision, so it cannot be removed"))
        self._writer.delete(record)

    def take_back(self, changes: Sequence[RecordChange]) -> None:
        """Reverses these entries of a person's history, which come newest first."""
        undoing.reverse(self._writer, changes[::-1])

    def take_specimen(self, person_id: str, kind: str = "Xpert", specimen: str = "", taken: str = "") -> LabTest:
        number = specimen.strip() or entries.next_specimen_number(self._writer)
        test = self.add_result(LabTest(person_id=person_id, kind=kind, specimen=number, taken=taken or today()))
        if not test.is_awaited:
            raise UserError(
                Message("The specimen {number} has a result already. Give the new one another number", number=number)
            )
        return test

    def add_result(self, test: LabTest) -> LabTest:
        check_record(test)
        self._registered(test.person_id)
        return entries.add_test(self._writer, test)

    def decide(self, decision: Decision) -> Decision:
        """A decision on a film of a collection brings that film into the programme."""
        check_record(decision)
        if decision.study_id:
            place = self._bring_in(decision.study_id)
            decision = replace(decision, person_id=place.person_id, visit_id=place.visit_id)
        if decision.verdict in ("refer", "diagnose"):  # Their case stays open, wherever their films are moved.
            self._registered(decision.person_id)
        return entries.add_decision(self._writer, decision)

    def end(self, ending: Ending) -> Ending:
        check_record(ending)
        self._registered(ending.person_id)
        return entries.add_ending(self._writer, ending)

    def merge(self, keep_id: str, other_id: str) -> Person:
        kept, other = self._writer.need(Person, keep_id), self._writer.need(Person, other_id)
        return kept if keep_id == other_id else filing.merge(self._writer, kept, other)

    def part(self, first_id: str, second_id: str) -> None:
        """Says that two people are not one."""
        first, second = self._writer.need(Person, first_id), self._writer.need(Person, second_id)
        self._writer.pair(first.id, second.id, is_parted=True)

    def move_study(self, study_id: str, person_id: str | None) -> Person:
        """Gives a study to another person, or with None to a new one, as its header describes them."""
        place = self._bring_in(study_id)
        if person_id is None:
            person_id = self._writer.put(person_in(self._header(study_id))).id
            self._writer.pair(place.person_id, person_id, is_parted=True)
        if person_id != place.person_id:
            filing.move_study(self._writer, place, self._writer.need(Person, person_id).id)
        return self._writer.need(Person, person_id)

    def set_collection(self, study_ids: Iterable[str], is_in_collection: bool) -> None:
        """Moves studies out of the programme, or into it."""
        unfiled = []
        for study_id in dict.fromkeys(study_ids):
            if (place := self._store.get(Filing, study_id)) is None:
                unfiled.append(study_id)
            elif place.is_in_collection != is_in_collection:
                self._writer.put(replace(place, is_in_collection=is_in_collection))
                if not is_in_collection:
                    self._writer.find_pairs(self._writer.need(Person, place.person_id))
        if unfiled and not is_in_collection:
            known = [each for each in unfiled if self._writer.studies.header(each)]
            admitting.admit(self._writer, admitting.standing_for_people(self._writer, known))

    def admit(self, sightings: Sequence[tuple[str, Source]]) -> list[str]:
        """Files these studies as patients' films, and returns their IDs in the workspace."""
        study_ids = self._writer.studies.remember(sightings)
        self.set_collection(study_ids, False)
        return study_ids

    def identify(self, study_id: str, stated: Person, confirmed: bool = False) -> Person:
        """Says whose a study is. Unless `confirmed`, it raises WouldMove where that is someone else."""
        check_record(stated)
        place = self._store.get(Filing, study_id) or self._bring_in(study_id)
        person = self._writer.need(Person, place.person_id)
        if stated.age is not None and not stated.age_date:
            stated = replace(stated, age_date=self._writer.need(Visit, place.visit_id).date)
        if not self._store.is_in_programme(person):  # A training film's ID joins it to no patient.
            person = replace(person, identifiers=stated.identifiers or person.identifiers)
        elif real_identifiers(stated) and not share_an_id(person, stated):
            person = self._give_id(place, person, stated, confirmed)
        elif compare_names(person, stated) is Likeness.DIFFERENT:
            wanted = match(self._store, stated).same
            if not confirmed:
                raise WouldMove(person, wanted or stated)
            # Whoever has more than this study keeps their name and their facts.
            if wanted or person.is_registered or len(self._store.owned_by(Filing, person.id)) > 1:
                person = self.move_study(study_id, (wanted or self._writer.put(replace(stated, id=new_id()))).id)
        if compare_names(person, stated) is Likeness.SAME:
            stated = replace(stated, name="")
        person = self._correct_person(person, _with_stated(with_blanks_filled(person, stated), stated))
        if stated.age is not None or stated.birth_date:
            self._overrule_header_age(study_id, person, always=stated.age is not None)
        return person

    def annotate(
        self,
        changes: Iterable[Change],
        masks: Mapping[str, bytes] | None = None,
        sightings: Sequence[tuple[str, Source]] = (),
    ) -> None:
        """Changes fields of studies. For a study that has a person, a fact goes into that person's records."""
        known_as = dict(zip((each for each, _ in sightings), self._writer.studies.remember(sightings), strict=True))
        labels = []
        for change in changes:
            change = change._replace(study_id=known_as.get(change.study_id, change.study_id))
            if change.old == change.new:
                continue
            if change.field == READING or (change.field in PERSON_FIELDS and self._store.get(Filing, change.study_id)):
                self._state_fact(change)
            else:
                labels.append(change)
        self._writer.edits.save(labels, self._writer.reader, masks or {})
        self.changes.extend(labels)

    def _bring_in(self, study_id: str) -> Filing:
        """Puts a study in the programme, even one that is only an unreadable file."""
        if self._store.get(Filing, study_id) is None and self._writer.studies.header(study_id):
            admitting.admit(self._writer, [study_id])
        self.set_collection([study_id], False)
        return self._writer.need(Filing, study_id)

    def _state_fact(self, change: Change) -> None:
        study_id, name, _, value = change
        if name == READING:
            if value:
                self.decide(Decision(person_id="", study_id=study_id, verdict=value))
            return
        place = self._writer.need(Filing, study_id)
        if name == LABS:
            for lab in unpack_labs(value):
                check_record(test := admitting.test_of(lab, place))
                entries.add_test(self._writer, test)
        elif name == PATIENT_ID:
            self.identify(study_id, Person(identifiers=(Identifier(value),) if value else ()))
        elif name == AGE:
            self.identify(study_id, Person(age=float(value) if value else None))
        elif name == SEX:
            self.identify(study_id, Person(sex=value))
        elif name in admitting.VISIT_FIELDS:
            visit = self._writer.need(Visit, place.visit_id)
            self._writer.put(replace(visit, **{name: ANSWERS.get(value)}))  # type: ignore[arg-type]
        elif hasattr(person := self._writer.need(Person, place.person_id), name):
            self._writer.put(replace(person, **{name: ANSWERS.get(value)}))  # type: ignore[arg-type]

    def _give_id(self, place: Filing, person: Person, stated: Person, confirmed: bool) -> Person:
        """Returns the study's person once it bears the stated ID, which its present person does not have."""
        names = compare_names(person, stated)
        if not real_identifiers(person) and names is not Likeness.DIFFERENT:
            # The film stood for a person of its own, so all that is recorded of it goes with it.
            described = _with_stated(with_blanks_filled(person, stated), stated)
            same = match(self._store, described).same
            holders = sharing_an_id(self._store, described)
            if same is None and holders and not confirmed:
                raise WouldMove(person, holders[0])
            if same is None and len(holders) == 1:
                same = holders[0]
            return filing.merge(self._writer, same, person) if same else person
        holders = sharing_an_id(self._store, stated)
        wanted = match(self._store, stated).same or (holders[0] if len(holders) == 1 else None)
        is_only_study = len(self._store.owned_by(Filing, person.id)) == 1
        is_typo = not holders and is_only_study and names is not Likeness.DIFFERENT
        is_plain = not (person.name or person.is_registered) or names is Likeness.SAME
        if not (confirmed or (is_typo and is_plain)):
            raise WouldMove(person, wanted or stated)
        if is_typo:
            self._writer.put(replace(place, is_confirmed=True))
            return self._writer.put(replace(person, identifiers=stated.identifiers))
        return self.move_study(place.id, (wanted or self._writer.put(replace(stated, id=new_id()))).id)

    def _correct_person(self, held: Person, person: Person) -> Person:
        is_new_age, is_new_birth = person.age != held.age, person.birth_date != held.birth_date
        if is_new_age != is_new_birth and ages_disagree(replace(person, age=None), replace(person, birth_date="")):
            person = replace(person, birth_date="") if is_new_age else replace(person, age=None, age_date="")
        if any(getattr(person, name) != getattr(held, name) for name in _IDENTITY):
            for place in self._store.owned_by(Filing, person.id):  # So that no header brings the old values back.
                self._writer.put(replace(place, is_confirmed=True))
        return self._writer.put(person)

    def _update_person(self, held: Person, person: Person) -> Person:
        if person.age not in (held.age, None) and person.age_date in ("", held.age_date):
            person = replace(person, age_date=today())
        person = self._correct_person(held, person)
        if (person.age, person.birth_date) != (held.age, held.birth_date):
            places = self._store.owned_by(Filing, person.id)
            for place in places:
                self._overrule_header_age(place.id, person, always=len(places) == 1)
        return person

    def _overrule_header_age(self, study_id: str, person: Person, always: bool) -> None:
        """Gives the study the person's corrected age: `always`, or only where its header disagrees."""
        place, header = self._writer.need(Filing, study_id), self._header(study_id)
        day = self._writer.need(Visit, place.visit_id).date
        is_overruled = always or ages_disagree(person, Person(age=header.age, age_date=day))
        age = person.age_on(day) if is_overruled and header.age is not None else None
        self._writer.put(replace(place, age=None if age == header.age else age))

    def _registered(self, person_id: str) -> Person:
        return self._writer.put(replace(self._writer.need(Person, person_id), is_registered=True))

    def _header(self, study_id: str) -> Header:
        return self._writer.studies.header(study_id) or Header()


def _with_stated(held: Stated, stated: Stated) -> Stated:
    """Returns `held` with every value that `stated` gives. An empty value changes nothing."""
    given = {each.name: getattr(stated, each.name) for each in fields(stated) if each.name not in _BOOK_KEEPING}
    if given.get("age") is None:
        given.pop("age_date", None)
    return replace(held, **{name: value for name, value in given.items() if value not in (None, "")})


def _named(person: Person) -> str:
    age = "" if person.age is None else f"{person.age:g}"
    details = ", ".join(filter(None, (person.patient_id, person.sex, person.birth_date or age)))
    return f"{person.name} ({details})" if person.name and details else person.name or details or "?"
