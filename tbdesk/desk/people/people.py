"""Looks people up, for the window and the commands. Any thread may read; every change goes through `edit`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, timedelta
from itertools import count

from tbdesk.desk.labelling.editor import Editor
from tbdesk.desk.people.assessing import CHARTS_AT_ONCE, settle
from tbdesk.desk.people.edit import Edit
from tbdesk.desk.people.writer import Matches, match, sharing_an_id
from tbdesk.desk.worklist.records import Records
from tbdesk.domain.people.records import Chart, Filing, Identifier, LabTest, Person, Visit, today
from tbdesk.domain.people.steps import Case, NextStep
from tbdesk.workspace.cases import CaseStore, StoredCase
from tbdesk.workspace.people import PeopleStore, RecordEdit


class People:
    def __init__(self, records: Records, editor: Editor) -> None:
        self._records, self._editor = records, editor
        self._store, self._cases = PeopleStore(records.database), CaseStore(records.database)

    def edit(self, dry_run: bool = False) -> AbstractContextManager[Edit]:
        """Opens one transaction, which is also one step to undo."""
        return self._editor.edit(dry_run)

    @property
    def revision(self) -> int:
        """Changes whenever anyone's records or next step do."""
        return hash((self._cases.revision, self._records.generation))

    def chart(self, person_id: str) -> Chart | None:
        return self._store.charts([person_id]).get(person_id)

    def chart_of(self, study_id: str, also_in_collection: bool = False) -> Chart | None:
        filing = self._store.get(Filing, study_id)
        return self.chart(filing.person_id) if filing and (also_in_collection or not filing.is_in_collection) else None

    def charts(self, start: str = "", end: str = "", site: str = "") -> Iterator[Chart]:
        """Yields everyone in the programme who has a visit in the range, without the visits of training films."""
        person_ids = self._cases.people_seen(start, end, site)
        for first in range(0, len(person_ids), CHARTS_AT_ONCE):
            for chart in self._store.charts(person_ids[first : first + CHARTS_AT_ONCE]).values():
                yield replace(chart, visits=tuple(chart.programme_visits)) if chart.set_aside else chart

    def case(self, person_id: str) -> Case | None:
        """Returns None for someone who is not in the programme. Inside an edit, it follows what that has done."""
        if self._records.database.connection.in_transaction:
            settle(self._records.database)
        return next(iter(self._listed(self._cases.of([person_id]))), None)

    def open_cases(
        self, step: NextStep | None = None, limit: int | None = None, overdue_only: bool = False
    ) -> list[Case]:
        """Returns those with a step due: the most urgent step first, and within it the longest waiting."""
        due_before = {each: day for each, day in self._due_before(overdue_only).items() if step in (None, each)}
        return self._listed(self._cases.open(due_before, limit))

    def count_open(self, overdue_only: bool = False) -> Counter[NextStep]:
        return self._cases.count(self._due_before(overdue_only))

    def search(self, text: str, limit: int = 200) -> list[Case]:
        """Finds people by name, ID, phone, village or specimen number. A whole ID or number comes first."""
        exact = [test.person_id for test in self._store.tests_of_specimen(text)]
        exact += [person.id for person in self._store.holders(text)]
        found = {case.person.id: case for case in (*self._cases.of(exact), *self._cases.search(text, limit))}
        return self._listed(list(found.values())[:limit])

    def visits_on(self, day: str) -> list[tuple[Visit, Case]]:
        """Returns the day's visits, in the order in which people came."""
        visits = self._store.visits_on(day)
        cases = {case.person.id: case for case in self._listed(self._cases.of({each.person_id for each in visits}))}
        return [(visit, cases[visit.person_id]) for visit in visits if visit.person_id in cases]

    def awaited(self) -> list[tuple[LabTest, Person]]:
        """Returns the specimens that have no result, oldest first."""
        tests = sorted((test for test in self._store.pending_tests() if test.is_awaited), key=lambda test: test.taken)
        people = {case.person.id: case.person for case in self._cases.of({test.person_id for test in tests})}
        return [(test, people[test.person_id]) for test in tests if test.person_id in people]

    def test_with_specimen(self, number: str) -> LabTest | None:
        """Of several tests on one specimen, returns one that is awaited."""
        return max(self._store.tests_of_specimen(number), key=lambda test: test.is_awaited, default=None)

    def unsure_pairs(self) -> list[tuple[Person, Person]]:
        found = [
            (self._store.get(Person, pair.person_id), self._store.get(Person, pair.other_id))
            for pair in self._store.unsure_pairs()
        ]
        is_followed = self._store.is_in_programme
        return [(one, other) for one, other in found if one and other and (is_followed(one) or is_followed(other))]

    def may_be(self, person_id: str) -> list[Person]:
        """Returns those whom an unsure pair joins to the person."""
        pairs = [pair for pair in self._store.pairs_of(person_id) if not pair.is_parted]
        return list(filter(None, (self._store.get(Person, pair.partner_of(person_id)) for pair in pairs)))

    def sharing_an_id(self, person: Person) -> list[Person]:
        return sharing_an_id(self._store, person)

    def with_id(self, value: str, issuer: str = "") -> list[Person]:
        return sharing_an_id(self._store, Person(identifiers=(Identifier(value, issuer),)))

    def match(self, person: Person) -> Matches:
        return match(self._store, person)

    def sites(self) -> list[str]:
        return self._store.sites()

    def next_patient_id(self) -> str:
        """Suggests an ID for someone who has none."""
        numbers = count(len(self._store.visits_on(today())) + 1)
        return next(each for number in numbers if not self._store.holders(each := f"T{date.today():%y%m%d}-{number}"))

    def history(self, person_id: str) -> list[RecordEdit]:
        """Returns the edits to the person's records, and to those merged into them, newest first."""
        person = self._store.get(Person, person_id)
        return self._store.history([person_id, *(person.former_ids if person else ())])

    def _due_before(self, overdue_only: bool) -> dict[NextStep, str]:
        allowed = {step: self._records.settings.days_allowed(step) for step in NextStep if step is not NextStep.NONE}
        if not overdue_only:
            return dict.fromkeys(allowed, date.max.isoformat())
        return {step: (date.today() - timedelta(days)).isoformat() for step, days in allowed.items()}

    def _listed(self, cases: Iterable[StoredCase]) -> list[Case]:
        settings, day = self._records.settings, today()
        allowed = {step: settings.days_allowed(step) for step in NextStep}
        return [Case(person, due, due.is_overdue(allowed[due.step], day), name) for person, due, name in cases]
