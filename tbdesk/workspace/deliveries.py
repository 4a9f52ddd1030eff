"""Which results are owed to the PACS, and what it was last told."""

from collections.abc import Iterable

from tbdesk.domain.triage import Outcome
from tbdesk.workspace.database import Database


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def request(self, study_ids: Iterable[str]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("REPLACE INTO deliveries VALUES (?, NULL)", [(each,) for each in study_ids])

    def request_new(self, study_ids: Iterable[str], since: str) -> None:
        """Those that were first screened since then, and were never requested."""
        sql = "INSERT OR IGNORE INTO deliveries SELECT study_id, NULL FROM first_screened "
        with self._database.transaction(durable=False) as connection:
            connection.executemany(f"{sql} WHERE study_id = ? AND made >= ?", [(each, since) for each in study_ids])

    def told(self) -> dict[str, int | None]:
        """The outcome that the PACS has of each study; None while it waits."""
        return dict(self._database.query("SELECT study_id, outcome FROM deliveries"))

    def record(self, study_id: str, outcome: Outcome) -> None:
        with self._database.transaction(durable=False) as connection:
            connection.execute("UPDATE deliveries SET outcome = ? WHERE study_id = ?", (outcome, study_id))
