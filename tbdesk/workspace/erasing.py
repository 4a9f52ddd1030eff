"""Deletes every row about some people and studies, from the workspace or from a backup of it."""

import json
from collections.abc import Collection

from tbdesk.workspace.database import Connection, new_generation
from tbdesk.workspace.people import AMONG
from tbdesk.workspace.schema import PERSON_TABLES, STUDY_TABLES


def erase_rows(connection: Connection, study_ids: Collection[str], person_ids: Collection[str]) -> None:
    def column(sql: str, *sets: Collection[str]) -> set[str]:
        return {value for (value,) in connection.execute(sql, [json.dumps(list(each)) for each in sets])}

    # In a backup the person may have another ID, so those who have no other study go too. Someone who was
    # registered in their own right stays, since the study may have lain with them by mistake.
    owners = column(f"SELECT person_id FROM filings WHERE id {AMONG}", study_ids)
    others = column(f"SELECT person_id FROM filings WHERE person_id {AMONG} AND id NOT {AMONG}", owners, study_ids)
    others |= column(f"SELECT id FROM people WHERE id {AMONG} AND data ->> 'is_registered'", owners)
    people = {*person_ids, *(owners - others)}
    partners = column(f"SELECT person_id FROM pairs WHERE data ->> 'other_id' {AMONG}", people)
    partners |= column(f"SELECT data ->> 'other_id' FROM pairs WHERE person_id {AMONG}", people)

    for table in STUDY_TABLES:
        column(f"DELETE FROM {table} WHERE study_id {AMONG}", study_ids)
    column(f"DELETE FROM filings WHERE id {AMONG}", study_ids)
    column(f"DELETE FROM decisions WHERE data ->> 'study_id' {AMONG}", study_ids)
    # A study that lay with them by mistake, in a backup, is filed again.
    column(f"INSERT OR IGNORE INTO arrivals (study_id) SELECT id FROM filings WHERE person_id {AMONG}", people)
    column(f"DELETE FROM study_states WHERE person_id {AMONG}", people)
    for table in PERSON_TABLES:
        column(f"DELETE FROM {table} WHERE person_id {AMONG}", people)
    # After a merge or a move that was taken back, someone else's history tells of them.
    for key in (*people, *study_ids):
        connection.execute("DELETE FROM record_edits WHERE instr(old, ?1) OR instr(new, ?1)", [json.dumps(key)])
    column(f"DELETE FROM pairs WHERE data ->> 'other_id' {AMONG}", people)
    column("INSERT OR IGNORE INTO stale_cases SELECT value FROM json_each(?)", (owners | partners) - people)
    new_generation(connection)
