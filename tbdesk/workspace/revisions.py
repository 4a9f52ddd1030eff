"""The revisions of each study's result that have been written as DICOM."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tbdesk.workspace.database import Database


class Revision(NamedTuple):
    number: int
    """Counts from 1."""
    uid: str
    """Random, so that a restored workspace cannot give an old UID to a new result."""
    made: str

    @classmethod
    def after(cls, earlier: "Revision | None") -> "Revision":
        made = datetime.now(UTC)
        if earlier:  # A PACS sorts by time, and the clock may have been set back.
            made = max(made, datetime.fromisoformat(earlier.made) + timedelta(seconds=1))
        return cls(earlier.number + 1 if earlier else 1, uuid.uuid4().hex, made.isoformat(timespec="seconds"))

    def uid_of(self, part: str) -> str:
        """Returns the DICOM UID of one of the revision's instances or series."""
        return f"2.25.{uuid.uuid5(uuid.UUID(self.uid), part).int}"


class Revisions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of_study(self, study_id: str) -> list[Revision]:
        """Returns them newest first."""
        sql = "SELECT number, uid, made FROM revisions WHERE study_id = ? ORDER BY number DESC"
        return [Revision(*row) for row in self._database.query(sql, [study_id])]

    def revise(self, study_id: str, content: str) -> list[Revision]:
        """Adds a revision unless the newest has this `content`, a digest of what it says. Returns all, newest first."""
        sql = "SELECT content FROM revisions WHERE study_id = ? ORDER BY number DESC LIMIT 1"
        with self._database.transaction() as connection:
            revisions = self.of_study(study_id)
            if self._database.query(sql, [study_id]) != [(content,)]:
                new = Revision.after(revisions[0] if revisions else None)
                row = (study_id, new.number, content, new.uid, new.made)
                connection.execute("INSERT INTO revisions VALUES (?, ?, ?, ?, ?)", row)
                revisions.insert(0, new)
            return revisions
