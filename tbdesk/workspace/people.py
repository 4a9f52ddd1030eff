"""People and their records, with the history of every change. Each record is stored whole, as JSON."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from tbdesk.domain.errors import WorkspaceError
from tbdesk.domain.language import Message
from tbdesk.domain.people.identity import id_key, name_key, plain_words, real_identifiers
from tbdesk.domain.people.records import (
    Chart,
    Decision,
    Ending,
    FiledStudy,
    Filing,
    LabTest,
    Pair,
    Person,
    Record,
    RecordChange,
    Visit,
    owner_of,
)
from tbdesk.domain.study import Header
from tbdesk.domain.triage import Outcome
from tbdesk.workspace.database import Database

R = TypeVar("R", bound=Record)
MOST_HOLDERS = 20
"""Bounds the comparisons for an ID that is used again and again, as a number in each day's queue is."""
ASSESSED_MODELS = "assessed_models"
"""The setting that names the models whose results the follow-up goes by."""
AMONG = "IN (SELECT value FROM json_each(?))"

_TABLES: dict[type, str] = {
    Person: "people",
    Visit: "visits",
    Filing: "filings",
    LabTest: "tests",
    Decision: "decisions",
    Ending: "endings",
    Pair: "pairs",
}
_KINDS: dict[str, type[Record]] = {table: kind for kind, table in _TABLES.items()}
_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {kind: msgspec.json.Decoder(kind) for kind in _TABLES}
_FILED_STUDIES = f"""
    SELECT filings.data, sources.path, results.outcome, results.score, results.findings, results.is_spoiled,
        first_screened.spot_check, {", ".join(f"sources.{column}" for column in Header._fields)}
    FROM filings
    JOIN sources ON sources.id = (SELECT max(id) FROM sources WHERE study_id = filings.id)
    LEFT JOIN results ON results.id = coalesce(
        (SELECT id FROM results WHERE study_id = filings.id AND models = ?),
        (SELECT max(id) FROM results WHERE study_id = filings.id))
    LEFT JOIN first_screened ON first_screened.study_id = filings.id
    WHERE filings.person_id {AMONG} ORDER BY filings.number"""


class RecordEdit(NamedTuple):
    change: RecordChange
    reader: str
    made: str


def decode(kind: type[R], text: str) -> R:
    try:
        record = _DECODERS[kind].decode(text)
    except msgspec.DecodeError as error:
        raise WorkspaceError(Message("A stored record is damaged. Restore a backup with: tbdesk restore")) from error
    assert isinstance(record, kind)
    return record


def _encode(record: Record | None) -> str:
    if record is None:
        return ""
    given = {name: value for name, value in msgspec.to_builtins(record).items() if value not in (None, "", (), [])}
    return json.dumps(given, separators=(",", ":"))


class PeopleStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: type[R], record_id: str) -> R | None:
        return next(iter(self._select(kind, "id = ?", [record_id])), None)

    def owned_by(self, kind: type[R], person_id: str) -> list[R]:
        """Returns the person's records of one kind, in the order in which they were made."""
        return self._select(kind, "person_id = ?", [person_id])

    def pairs_of(self, person_id: str) -> list[Pair]:
        return self._select(Pair, "person_id = ?1 OR data ->> 'other_id' = ?1", [person_id])

    def unsure_pairs(self) -> list[Pair]:
        return self._select(Pair, "NOT data ->> 'is_parted'", [])

    def visits_on(self, day: str) -> list[Visit]:
        return self._select(Visit, "data ->> 'date' = ?", [day])

    def visit_offered_as(self, study_uid: str, day: str) -> Visit | None:
        """Returns the visit of that day for which the modality worklist gave out this UID."""
        if not study_uid.startswith("2.25."):
            return None
        visits = self._select(Visit, "data ->> 'date' = ? AND data ->> 'is_registered'", [day])
        return next((visit for visit in visits if visit.study_uid == study_uid), None)

    def pending_tests(self) -> list[LabTest]:
        return self._select(LabTest, "data ->> 'result' = 'pending'", [])

    def tests_of_specimen(self, number: str) -> list[LabTest]:
        return self._select(LabTest, "lower(data ->> 'specimen') = lower(?)", [number.strip()])

    def sites(self) -> list[str]:
        sql = "SELECT DISTINCT data ->> 'site' FROM visits WHERE data ->> 'site' IS NOT NULL ORDER BY 1"
        return [site for (site,) in self._database.query(sql)]

    def holders(self, value: str, name: str = "") -> list[Person]:
        """Returns those who have this ID from any issuer. Of a crowd, it returns the latest and those of this name."""
        sql = "SELECT data FROM people WHERE number IN (SELECT rank FROM identifiers WHERE key = ?1 {} LIMIT ?2)"
        rows = self._database.query(sql.format("ORDER BY rank DESC"), (id_key(value), MOST_HOLDERS))
        if len(rows) == MOST_HOLDERS and (key := name_key(name)):
            rows += self._database.query(sql.format("AND name = ?3"), (id_key(value), MOST_HOLDERS, key))
        return [decode(Person, text) for (text,) in dict.fromkeys(rows)]

    def is_in_programme(self, person: Person) -> bool:
        sql = "SELECT 1 FROM filings WHERE person_id = ? AND NOT data ->> 'is_in_collection' LIMIT 1"
        return person.is_registered or bool(self._database.query(sql, [person.id]))

    def charts(self, person_ids: Collection[str]) -> dict[str, Chart]:
        among = json.dumps(list(person_ids))
        visits, tests = self._by_person(Visit, among), self._by_person(LabTest, among)
        decisions, endings = self._by_person(Decision, among), self._by_person(Ending, among)
        studies, pairs = defaultdict(list), defaultdict(list)
        for study in self._filed_studies(among):
            studies[study.filing.person_id].append(study)
        for pair in self._select(Pair, f"person_id {AMONG} OR data ->> 'other_id' {AMONG}", [among, among]):
            if not pair.is_parted:
                pairs[pair.person_id].append(pair)
                pairs[pair.other_id].append(pair)
        return {
            person.id: Chart(
                person,
                tuple(sorted(visits[person.id], key=lambda visit: visit.date)),
                tuple(study for study in studies[person.id] if not study.filing.is_in_collection),
                tuple(tests[person.id]),
                tuple(sorted(decisions[person.id], key=lambda decision: decision.order)),
                tuple(endings[person.id]),
                tuple(pairs[person.id]),
                tuple(study for study in studies[person.id] if study.filing.is_in_collection),
            )
            for person in self._select(Person, f"id {AMONG}", [among])
        }

    def write(self, change: RecordChange) -> None:
        """Stores the new record, or deletes the old one, and marks its people's cases as out of date."""
        record, query = change.record, self._database.query
        table = _TABLES[type(record)]
        if change.new is None:
            query(f"DELETE FROM {table} WHERE id = ?", [record.id])
        else:
            query(
                f"INSERT INTO {table} (id, person_id, data) VALUES (?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET person_id = excluded.person_id, data = excluded.data",
                (record.id, owner_of(record), _encode(record)),
            )
        if isinstance(record, Person):
            self._index(record, is_deleted=change.new is None)
        for person_id in _people_in(change):
            query("INSERT OR IGNORE INTO stale_cases VALUES (?)", [person_id])

    def log(self, change: RecordChange, reader: str, made: str) -> None:
        for person_id in _people_in(change):
            self._database.query(
                "INSERT INTO record_edits VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (person_id, _TABLES[type(change.record)], _encode(change.old), _encode(change.new), reader, made),
            )

    def history(self, person_ids: Collection[str]) -> list[RecordEdit]:
        """Returns the edits to these people's records, newest first."""
        sql = f"SELECT kind, old, new, reader, made FROM record_edits WHERE person_id {AMONG} ORDER BY id DESC"
        edits = []
        for table, old, new, reader, made in self._database.query(sql, [json.dumps(list(person_ids))]):
            before, after = (decode(_KINDS[table], text) if text else None for text in (old, new))
            edits.append(RecordEdit(RecordChange(before, after), reader, made))
        return list(dict.fromkeys(edits))  # A record that moved is in the history of both its people.

    def _index(self, person: Person, is_deleted: bool) -> None:
        query = self._database.query
        query("DELETE FROM identifiers WHERE person_id = ?", [person.id])
        query("DELETE FROM search_texts WHERE person_id = ?", [person.id])
        if not is_deleted:
            for key in {id_key(each.value) for each in real_identifiers(person)}:
                sql = "INSERT INTO identifiers SELECT ?, number, ?, id FROM people WHERE id = ?"
                query(sql, (key, name_key(person.name), person.id))
            words = plain_words(" ".join((person.name, *person.other_names, person.village)))
            # A number is found however it was spaced.
            words += ["".join(plain_words(text)) for text in (person.phone, *(each[0] for each in person.identifiers))]
            query("INSERT INTO search_texts VALUES (?, ?)", (person.id, " ".join(words)))

    def _select(self, kind: type[R], condition: str, parameters: Sequence[Any]) -> list[R]:
        # The plus keeps SQLite from walking the whole table in order, where an index would find a few rows.
        sql = f"SELECT data FROM {_TABLES[kind]} WHERE {condition} ORDER BY +number"
        return [decode(kind, text) for (text,) in self._database.query(sql, parameters)]

    def _by_person(self, kind: type[R], among: str) -> defaultdict[str, list[R]]:
        found = defaultdict(list)
        for record in self._select(kind, f"person_id {AMONG}", [among]):
            found[owner_of(record)].append(record)
        return found

    def _filed_studies(self, among: str) -> Iterable[FiledStudy]:
        rows = self._database.query(_FILED_STUDIES, (self._database.setting(ASSESSED_MODELS), among))
        for filing, path, outcome, score, findings, is_spoiled, is_spot_check, *header in rows:
            yield FiledStudy(
                decode(Filing, filing),
                Header(*header),
                os.path.basename(path).decode(errors="replace"),
                None if outcome is None else Outcome(outcome),
                score,
                tuple((findings or "").split()),
                bool(is_spoiled),
                bool(is_spot_check),
            )


def _people_in(change: RecordChange) -> set[str]:
    records = [record for record in change if record]
    return {owner_of(each) for each in records} | {each.other_id for each in records if isinstance(each, Pair)}
