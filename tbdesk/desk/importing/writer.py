"""Writes the rows of a sheet into people's records."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import xxhash

from tbdesk.desk.desk import Desk
from tbdesk.desk.importing.annotations import ANSWER_TEXTS, RISKS
from tbdesk.desk.importing.identities import Matcher, UnsettledRow, described, latest_day, stated_person
from tbdesk.desk.importing.results import enter_test, in_order, lab_test
from tbdesk.desk.people.edit import Edit, WouldMove
from tbdesk.domain.annotations import AGE, PATIENT_ID
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.people.identity import Likeness, ages_disagree, compare_names
from tbdesk.domain.people.records import SYMPTOMS, Chart, LabTest, Person, Visit, any_yes, today
from tbdesk.domain.study import Source
from tbdesk.sheets.statements import Statement
from tbdesk.sheets.words import split_words

_PERSON_ANSWERS = ("hiv", "previous_tb", "other_risk")
_ALIKE = (Likeness.SAME, Likeness.UNSURE)
_VISIT_ANSWERS = (*SYMPTOMS, "contact")


class PersonRow(NamedTuple):
    statement: Statement
    studies: Sequence[tuple[str, Source]] = ()
    """Those that it names by path or study ID."""


class Refusal(NamedTuple):
    statement: Statement
    problem: Message
    people: Sequence[Person] = ()
    """Those whom the row may be about."""
    would_move: bool = False


class _Wanted:
    """What all the rows of a sheet say of one person. It is written once, so that their order does not matter."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.person: dict[str, Any] = {}
        self.visits: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self.joint_risks: list[tuple[str, str]] = []
        self.tests: list[tuple[Statement, LabTest]] = []
        self.may_correct: set[str] = set()


class RowWriter:
    """`registers` says whether a row about nobody known adds a person."""

    def __init__(self, desk: Desk, edit: Edit, in_folders: Collection[str], registers: bool, allow_moves: bool) -> None:
        self._desk, self._people, self._edit = desk, desk.people, edit
        self._matcher = Matcher(desk.people, in_folders)
        self._registers, self._allow_moves = registers, allow_moves
        self._wanted: defaultdict[str, _Wanted] = defaultdict(_Wanted)
        self._keeps_zeros = False
        self._study_rows: dict[str, Statement] = {}
        self.refusals: list[Refusal] = []
        self.notes: list[str] = []
        self.has_half_rows = False
        """Whether a row was refused for its test after the rest of it was written."""
        self.people_of: dict[int, str] = {}
        """The person of each row that was used, by the row's position."""

    def write(self, rows: Sequence[PersonRow]) -> None:
        ids = (row.statement.fields.get(PATIENT_ID, "") for row in rows)
        self._keeps_zeros = any(value.startswith("0") and value.strip("0") for value in ids)
        # Paths come first, since they may join a film to a person, or give it the ID that another row goes by.
        filed = {}
        for index, row in enumerate(rows):
            if row.studies:
                with self._trying(row.statement):
                    filed[index] = self._file_studies(row)
        for index, study_id in filed.items():
            self._collect(index, rows[index].statement, *self._filing_of(study_id))
        for index in sorted(
            (index for index, row in enumerate(rows) if not row.studies), key=lambda at: _order(rows[at])
        ):
            with self._trying(statement := rows[index].statement):
                self._collect(index, statement, *self._place(statement))
        placed = len(self.refusals)
        for person_id, wanted in self._wanted.items():
            self._store_answers(person_id, wanted)
            self._store_tests(person_id, wanted)
        self.has_half_rows = len(self.refusals) > placed

    @contextlib.contextmanager
    def _trying(self, statement: Statement) -> Iterator[None]:
        try:
            with self._edit.part_of():
                yield
        except UserError as error:
            self._refuse(statement, error)

    def _refuse(self, statement: Statement, error: UserError) -> None:
        cause, people = error.message, error.people if isinstance(error, UnsettledRow) else []
        if isinstance(error, WouldMove):
            people = [error.present, error.wanted]
            cause = Message(
                "it would move the study from {present} to {wanted}",
                present=described(error.present),
                wanted=described(error.wanted),
            )
        problem = Message("{place}: {cause}", place=statement.place, cause=cause)
        self.refusals.append(Refusal(statement, problem, people, isinstance(error, WouldMove)))

    def _chart(self, person_id: str) -> Chart:
        chart = self._people.chart(person_id)
        assert chart
        return chart

    def _file_studies(self, row: PersonRow) -> str:
        """Gives the row's studies to the person whom it describes, and returns the first one's ID."""
        statement, known = row.statement, self._desk.records.studies
        study_ids = [study_id for study_id, _ in row.studies if study_id in known]
        self._edit.set_collection(study_ids, False)
        study_ids += self._edit.admit([pair for pair in row.studies if pair[0] not in known])
        for study_id in study_ids:
            _, visit = self._filing_of(study_id)
            self._check_against_earlier_row(study_id, statement)
            if not visit.is_dated and (day := statement.fields.get("date")):
                visit = self._edit.update(replace(visit, date=day, is_dated=True))
            said = stated_person(statement, statement.fields.get("date") or visit.date)
            if said.identifiers or said.name or said.birth_date or said.sex or said.age is not None:
                self._edit.identify(study_id, said, confirmed=self._allow_moves)
        self._matcher.in_folders.add(self._filing_of(study_ids[0])[0].person.id)
        return study_ids[0]

    def _check_against_earlier_row(self, study_id: str, statement: Statement) -> None:
        earlier = self._study_rows.setdefault(study_id, statement)
        for name in (PATIENT_ID, "name", "birth_date", "sex", AGE):
            values = {each.fields[name].casefold() for each in (earlier, statement) if name in each.fields}
            if len(values) > 1:
                cause = Message("the same study as {first}, with another {field}", first=earlier.place, field=name)
                raise UnsettledRow(cause, [self._filing_of(study_id)[0].person])

    def _filing_of(self, study_id: str) -> tuple[Chart, Visit]:
        chart = self._people.chart_of(study_id)
        assert chart
        visit = chart.visit(next(study.visit_id for study in chart.studies if study.id == study_id))
        assert visit
        return chart, visit

    def _place(self, statement: Statement) -> tuple[Chart, Visit]:
        chart = self._matcher.person_of(statement) or self._person_without_id(statement)
        if chart is None:
            return self._register(statement)
        visit = self._visit_for(statement, chart)
        said = stated_person(statement, statement.fields.get("date") or visit.date)
        self._edit.register(replace(said, id=chart.person.id))
        return self._chart(chart.person.id), visit

    def _person_without_id(self, statement: Statement) -> Chart | None:
        """Knows a person with no ID again only by a row that says exactly the same of them."""
        said = stated_person(statement, today())
        if said.identifiers:
            return None
        if not said.name:
            if specimen := next((test.specimen for test in statement.tests if test.specimen), ""):
                raise UserError(
                    Message("it has no patient ID, and no specimen has the number {number}", number=specimen)
                )
            if any(lab_test(test).confirms_tb for test in statement.tests):
                raise UserError(Message("it has a positive result, but no patient ID; write the ID in this row too"))
            raise UserError(Message("it has no path, and no patient ID that names one person"))
        if chart := self._people.chart(_key_without_id(statement)):
            return chart
        if statement.tests or not self._registers:
            found = (case.person for case in self._people.search(said.name))
            if namesakes := [person for person in found if compare_names(said, person) in _ALIKE]:
                cause = Message("it may be about {person}, but has no patient ID", person=described(namesakes[0]))
                raise UnsettledRow(cause, namesakes)
        return None

    def _register(self, statement: Statement) -> tuple[Chart, Visit]:
        day = statement.fields.get("date", "")
        said = stated_person(statement, day or today())
        holders = self._matcher.holders(said)
        unsure = [chart.person for chart in holders if self._matcher.likeness(statement, chart) is Likeness.UNSURE]
        others = [chart.person for chart in holders]
        padded = [] if holders or self._keeps_zeros else self._matcher.with_other_zeros(said.patient_id)
        if alike := [chart.person for chart in padded if self._matcher.likeness(statement, chart) in _ALIKE]:
            cause = Message(
                "nobody has the ID {id}, but it may be {person}, whose zeros Excel has dropped",
                id=said.patient_id,
                person=described(alike[0]),
            )
            raise UnsettledRow(cause, alike)
        if others and not unsure and not self._registers:
            cause = Message(
                "its ID is that of {holder}, but it describes {other}",
                holder=described(others[0]),
                other=described(said),
            )
            raise UnsettledRow(cause, others)
        if not (unsure or self._registers):
            raise UserError(
                Message(
                    "no study here is of {person}. For a film with no ID in it, give its file under path",
                    person=described(said),
                )
            )
        if not said.identifiers:
            said = replace(said, id=_key_without_id(statement))
        person = self._edit.register(said, Visit(person_id="", date=day, site=statement.fields.get("site", "")))
        if said.identifiers and not said.name and not self._people.with_id(*said.identifiers[0]):
            raise UserError(Message("so many people have the ID {id} that it names none of them", id=said.patient_id))
        if unsure:
            note = Message(
                "{place}: {person} may be {other}. Both are kept, for someone to merge or part",
                place=statement.place,
                person=described(person),
                other=described(unsure[0]),
            )
            self.notes.append(note)
        elif others:
            self.notes.append(
                Message(
                    "{place}: {person} has the same ID as {other}, who is someone else",
                    place=statement.place,
                    person=described(person),
                    other=described(others[0]),
                )
            )
        chart = self._chart(person.id)
        return chart, chart.visits[-1]

    def _visit_for(self, statement: Statement, chart: Chart) -> Visit:
        day, visits = statement.fields.get("date"), chart.visits
        if not day and visits:
            return next(visit for visit in reversed(visits) if visit.date == latest_day(chart))
        day = day or today()
        if visit := next((visit for visit in visits if visit.date == day), None):
            return visit
        # On a laboratory's list, the date is that of the test, and nobody came to be screened.
        if visits and statement.tests and statement.fields.keys().isdisjoint((*_VISIT_ANSWERS, "site")):
            return max(visits, key=lambda visit: (visit.date <= day, visit.date))
        return self._edit.add_visit(Visit(person_id=chart.person.id, date=day, site=statement.fields.get("site", "")))

    def _collect(self, index: int, statement: Statement, chart: Chart, visit: Visit) -> None:
        self.people_of[index] = chart.person.id
        wanted, fields = self._wanted[chart.person.id], statement.fields
        wanted.statements.append(statement)
        said = stated_person(statement, visit.date)
        if ages_disagree(replace(said, age=None), replace(said, birth_date="")):
            self.notes.append(
                Message("{place}: its age and birth date disagree, so the lower age counts", place=statement.place)
            )
        for target, texts, answers in (
            (wanted.person, ("phone", "village"), _PERSON_ANSWERS),
            (wanted.visits[visit.id], ("site",), _VISIT_ANSWERS),
        ):
            target |= {name: fields[name] for name in texts if name in fields}
            target |= {name: target.get(name) or fields[name] == "yes" for name in answers if name in fields}
        if "date" not in fields or len(chart.visits) == 1:
            wanted.may_correct |= fields.keys()
        if risk := fields.get("clinical_risk_factor"):
            wanted.joint_risks.append((visit.id, risk))
        for stated in statement.tests:
            test = lab_test(stated, chart.person.id, visit.id if "date" in fields or statement.path else "")
            if not (test.taken or test.reported) and (day := fields.get("date")):
                test = replace(test, taken=day) if test.is_awaited or day == visit.date else replace(test, reported=day)
            wanted.tests.append((statement, test))

    def _store_answers(self, person_id: str, wanted: _Wanted) -> None:
        chart, place = self._chart(person_id), wanted.statements[0].place
        for name in _PERSON_ANSWERS:
            # A no at another visit does not undo what was once true of them.
            if getattr(chart.person, name) and wanted.person.get(name) is False and name not in wanted.may_correct:
                del wanted.person[name]
                self.notes.append(Message("{place}: a clinical risk factor from another visit was kept", place=place))
        person = replace(chart.person, **wanted.person)
        visits = {visit.id: replace(visit, **wanted.visits.get(visit.id, {})) for visit in chart.visits}
        for visit_id, risk in sorted(wanted.joint_risks, key=lambda pair: pair[1]):
            answers = (getattr(visits[visit_id] if name == "contact" else person, name) for name in RISKS)
            if risk != ANSWER_TEXTS[any_yes(answers)]:
                person = replace(person, other_risk=risk == "yes")
        if person != chart.person:
            self._edit.update(person)
        for visit in chart.visits:
            new = visits[visit.id]
            if visit.symptoms is None and new.has_symptoms == replace(new, symptoms=None).has_symptoms:
                new = replace(new, symptoms=None)  # The symptoms by name say as much.
            if new != visit:
                self._edit.update(new)

    def _store_tests(self, person_id: str, wanted: _Wanted) -> None:
        in_sheet = [test for _, test in wanted.tests]
        for statement, test in sorted(wanted.tests, key=lambda pair: in_order(pair[1])):
            chart = self._chart(person_id)
            try:
                with self._edit.part_of():
                    if note := enter_test(self._edit, chart, test, in_sheet):
                        self.notes.append(Message("{place}: {cause}", place=statement.place, cause=note))
            except UserError as error:
                self._refuse(statement, UnsettledRow(error.message, [chart.person]))


def _order(row: PersonRow) -> tuple[bool, bool, str]:
    """A row with no date is about the latest visit, which a row with one may add."""
    fields = row.statement.fields
    return PATIENT_ID not in fields, "date" not in fields, fields.get("date", "")


def _key_without_id(statement: Statement) -> str:
    traits: Iterable[str] = (
        statement.fields.get(name, "") for name in ("name", "birth_date", AGE, "sex", "phone", "village")
    )
    return xxhash.xxh3_64_hexdigest(repr([split_words(trait) for trait in traits]).encode())
