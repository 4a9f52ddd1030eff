"""Which results are owed to the PACS, and what it was last told."""

from collections.abc import Iterable
from typing import NamedTuple

from tbdesk.workspace.database import Database


class Told(NamedTuple):
    """What the PACS holds of a study."""

    outcome: int | None
    """None while the result waits."""
    state: str
    """A digest of the laboratory's answers and the reader's decision."""


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def request(self, study_ids: Iterable[str]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("REPLACE INTO deliveries (study_id) VALUES (?)", [(each,) for each in study_ids])

    def leave_out_screened(self) -> None:
        """Keeps all that has been screened so far from `request_new`. It is called when sending is turned on."""
        with self._database.transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO screened_before_sending SELECT study_id FROM first_screened")

    def request_new(self, study_ids: Iterable[str]) -> None:
        """Requests those that were first screened since sending was turned on, unless they were requested before."""
        sql = """INSERT OR IGNORE INTO deliveries (study_id) SELECT study_id FROM first_screened
            WHERE study_id = ? AND study_id NOT IN screened_before_sending"""
        with self._database.transaction(durable=False) as connection:
            connection.executemany(sql, [(each,) for each in study_ids])

    def told(self) -> dict[str, Told]:
        rows = self._database.query("SELECT study_id, outcome, state FROM deliveries")
        return {study_id: Told(outcome, state) for study_id, outcome, state in rows}

    def record(self, study_id: str, told: Told) -> None:
        with self._database.transaction(durable=False) as connection:
            connection.execute("UPDATE deliveries SET outcome = ?, state = ? WHERE study_id = ?", (*told, study_id))
