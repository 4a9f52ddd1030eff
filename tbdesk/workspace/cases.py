"""What follows from people's records: each one's next step, and each study's facts.

It is stored so that a long list opens at once. Whatever changes a record or a result marks the person in
`stale_cases`, in the same transaction, so that nothing here can be left out of date by a crash.
"""

import functools
import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from tbdesk.domain.facts import Facts
from tbdesk.domain.people.identity import plain_words
from tbdesk.domain.people.records import Person
from tbdesk.domain.people.steps import Due, NextStep
from tbdesk.workspace.database import Database
from tbdesk.workspace.people import AMONG, ASSESSED_MODELS, decode

_ASSESSED_READING = "assessed_reading"
_STEPS: dict[int | None, NextStep | None] = {None: None, **{step.value: step for step in NextStep}}
_CASES = "SELECT data, step, since, causes, file_name FROM cases JOIN people ON people.id = cases.person_id"
# Most studies share their facts with many others, so a long list decodes few of them.
_decode_facts = functools.lru_cache(4096)(msgspec.json.Decoder(Facts).decode)


class StoredCase(NamedTuple):
    person: Person
    due: Due
    file_name: str


class StudyState(NamedTuple):
    """What a study's person gives it. A study with no person has the default state."""

    person_id: str = ""
    visit_id: str = ""
    step: NextStep | None = None
    reading: str = ""
    has_wrong_id: bool = False
    is_spot_check: bool = False
    is_unsure: bool = False
    corrections: tuple[tuple[str, str | float | None], ...] = ()
    """The fields of its header for which the person's record has another value."""
    facts: Facts | None = None


class CaseStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def reading_policy(self) -> str:
        return self._database.setting(_ASSESSED_READING) or "all"

    def assess_with(self, models_key: str, reading_policy: str) -> None:
        """Marks as stale the cases that other models or another policy would change."""
        database = self._database
        if database.setting(ASSESSED_MODELS) != models_key:
            with database.transaction(durable=False):
                database.set_setting(ASSESSED_MODELS, models_key)
                database.query(
                    "INSERT OR IGNORE INTO stale_cases SELECT person_id FROM filings "
                    "WHERE id IN (SELECT study_id FROM results GROUP BY study_id HAVING count(*) > 1)"
                )
        if self.reading_policy != reading_policy:
            with database.transaction(durable=False):
                database.set_setting(_ASSESSED_READING, reading_policy)
                database.query("INSERT OR IGNORE INTO stale_cases SELECT id FROM people")

    def has_work(self) -> bool:
        sql = "SELECT EXISTS (SELECT 1 FROM stale_cases) OR EXISTS (SELECT 1 FROM arrivals)"
        return bool(self._database.query(sql)[0][0])

    def take_stale(self) -> list[str]:
        return [person_id for (person_id,) in self._database.query("DELETE FROM stale_cases RETURNING person_id")]

    @property
    def revision(self) -> int:
        """Changes whenever anyone's records or next step do."""
        return self._database.query("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'cases'")[0][0]

    def put(self, person_id: str, due: Due, file_name: str) -> None:
        row = (person_id, int(due.step), due.since, " ".join(due.causes), file_name)
        rank = "coalesce((SELECT number FROM people WHERE id = ?1), 0)"  # Who came first, within a day.
        self._database.query(f"REPLACE INTO cases VALUES (NULL, ?1, ?2, ?3, ?4, ?5, {rank})", row)

    def drop(self, person_id: str) -> None:
        self.put(person_id, Due(), "")  # So that the revision changes.
        self._database.query("DELETE FROM cases WHERE person_id = ?", [person_id])

    def put_states(self, states: Iterable[tuple[str, StudyState]]) -> None:
        """Leaves alone those that have not changed, so that no window redraws them."""
        for study_id, state in states:
            facts = msgspec.json.encode(state.facts).decode() if state.facts else ""
            row = (study_id, *state[:7], json.dumps(state.corrections) if state.corrections else "", facts)
            held = self._database.query("SELECT * FROM study_states WHERE study_id = ?", [study_id])
            if not held or held[0][1:] != row:
                self._database.query(f"REPLACE INTO study_states VALUES (NULL{', ?' * len(row)})", row)

    def states(self, after: int) -> tuple[list[tuple[str, StudyState]], int]:
        """Returns those written since the mark `after`, with the mark to ask from next time."""
        rows = self._database.query("SELECT * FROM study_states WHERE id > ? ORDER BY id", [after])
        found = []
        for _, study_id, person_id, visit_id, step, reading, is_wrong, is_spot, is_unsure, corrected, facts in rows:
            corrections = tuple(map(tuple, json.loads(corrected))) if corrected else ()
            known = _decode_facts(facts) if facts else None
            state = (person_id, visit_id, _STEPS[step], reading, is_wrong, is_spot, is_unsure, corrections, known)
            # This runs for every study at each start, so it goes around the named tuple's slow constructor.
            found.append((study_id, tuple.__new__(StudyState, state)))
        return found, rows[-1][0] if rows else after

    def of(self, person_ids: Collection[str]) -> list[StoredCase]:
        return self._cases(f"WHERE cases.person_id {AMONG}", [json.dumps(list(person_ids))])

    def open(self, due_before: Mapping[NextStep, str], limit: int | None) -> list[StoredCase]:
        """Returns the cases at these steps that have been due since before each step's date."""
        found: list[StoredCase] = []
        for step, day in sorted(due_before.items()):
            room = -1 if limit is None else limit - len(found)
            found += self._cases("WHERE step = ? AND since < ? ORDER BY since, rank LIMIT ?", (int(step), day, room))
        return found

    def count(self, due_before: Mapping[NextStep, str]) -> Counter[NextStep]:
        sql = "SELECT count(*) FROM cases WHERE step = ? AND since < ?"
        return +Counter({step: self._database.query(sql, (int(step), day))[0][0] for step, day in due_before.items()})

    def search(self, text: str, limit: int) -> list[StoredCase]:
        """Returns the people whose name, IDs, phone or village hold every word, newest first."""
        if not (words := plain_words(text)[:20]):
            return []
        found = " AND ".join(["instr(text, ?)"] * len(words))
        sql = (
            f"SELECT person_id FROM search_texts WHERE {found} "
            "AND EXISTS (SELECT 1 FROM cases WHERE cases.person_id = search_texts.person_id) "
            "ORDER BY rowid DESC LIMIT ?"
        )
        order = {person_id: place for place, (person_id,) in enumerate(self._database.query(sql, [*words, limit]))}
        return sorted(self.of(order), key=lambda case: order[case.person.id])

    def people_seen(self, start: str, end: str, site: str) -> list[str]:
        """Returns everyone in the programme who has a visit in the range, at the site. An empty bound is none."""
        sql = """SELECT DISTINCT visits.person_id FROM visits JOIN cases USING (person_id)
            WHERE data ->> 'date' BETWEEN ?1 AND ?2 AND (?3 = '' OR lower(data ->> 'site') = lower(?3))"""
        return [person_id for (person_id,) in self._database.query(sql, (start, end or "9999", site))]

    def _cases(self, ending: str, parameters: Sequence[Any]) -> list[StoredCase]:
        return [
            StoredCase(decode(Person, person), Due(NextStep(step), since, tuple(causes.split())), file_name)
            for person, step, since, causes, file_name in self._database.query(f"{_CASES} {ending}", parameters)
        ]
