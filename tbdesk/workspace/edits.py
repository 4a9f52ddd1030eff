"""What people recorded, and the history of every change to it."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import xxhash

from tbdesk.domain.annotations import Change, field_title, is_mask_field
from tbdesk.domain.errors import WorkspaceError
from tbdesk.domain.language import Message
from tbdesk.workspace.database import Database
from tbdesk.workspace.studies import now


class EditConflict(WorkspaceError):
    pass


class HeldField(NamedTuple):
    """A field's value, with who last set it and when."""

    study_id: str
    field: str
    value: str
    reader: str
    made: str


class FieldEdit(NamedTuple):
    change: Change
    reader: str
    made: str


def mask_value(data: bytes) -> str:
    """A mask's field holds this, and the mask lies in a table of its own."""
    return xxhash.xxh3_128_hexdigest(data)


class EditStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def current(self) -> tuple[list[tuple[str, str, str]], int]:
        """Every study, field and value, with the mark from which to ask for later changes."""
        # The mark is read first: a change that is seen twice does no harm, and one that is missed would.
        [(mark,)] = self._database.query("SELECT coalesce(max(id), 0) FROM edits")
        return self._database.query("SELECT study_id, field, value FROM annotations"), mark

    def changes(self, after: int) -> tuple[list[tuple[str, str, str]], int]:
        rows = self._database.query("SELECT id, study_id, field, new FROM edits WHERE id > ? ORDER BY id", [after])
        return [row[1:] for row in rows], rows[-1][0] if rows else after

    def save(self, changes: Sequence[Change], reader: str, masks: Mapping[str, bytes]) -> None:
        """On disk when this returns. Refused whole if any value is no longer the one that the reader saw."""
        made = now()
        with self._database.transaction() as connection:
            for study_id, field, old, new in changes:
                held = connection.execute(
                    "SELECT value FROM annotations WHERE study_id = ? AND field = ?", (study_id, field)
                ).fetchone()
                if (held[0] if held else "") != old:
                    raise EditConflict(
                        Message(
                            "Not saved: “{field}” was changed in another window. Look at it again",
                            field=field_title(field),
                        )
                    )
                if new:
                    connection.execute("REPLACE INTO annotations VALUES (?, ?, ?)", (study_id, field, new))
                else:
                    connection.execute("DELETE FROM annotations WHERE study_id = ? AND field = ?", (study_id, field))
                if is_mask_field(field) and new in masks:
                    connection.execute("INSERT OR IGNORE INTO masks VALUES (?, ?, ?)", (study_id, new, masks[new]))
                connection.execute(
                    "INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?)", (study_id, field, old, new, reader, made)
                )

    def held_fields(self, study_ids: Collection[str], fields: Collection[str]) -> list[HeldField]:
        """Returns the values of these fields, in the order in which they were set."""
        sql = """SELECT held.study_id, held.field, held.value, coalesce(reader, ''), coalesce(made, ?)
            FROM annotations AS held LEFT JOIN edits ON edits.id =
                (SELECT max(id) FROM edits WHERE study_id = held.study_id AND field = held.field)
            WHERE held.study_id IN (SELECT value FROM json_each(?)) AND held.field IN (SELECT value FROM json_each(?))
            ORDER BY edits.id"""
        rows = self._database.query(sql, (now(), json.dumps(list(study_ids)), json.dumps(list(fields))))
        return [HeldField(*row) for row in rows]

    def drop_fields(self, held: Iterable[HeldField]) -> None:
        """Removes values that are now kept elsewhere. Their history stays."""
        for each in held:
            self._database.query(
                "DELETE FROM annotations WHERE study_id = ? AND field = ?", (each.study_id, each.field)
            )

    def history(self, study_id: str) -> list[FieldEdit]:
        """Newest first."""
        rows = self._database.query(
            "SELECT field, old, new, reader, made FROM edits WHERE study_id = ? ORDER BY id DESC", [study_id]
        )
        return [FieldEdit(Change(study_id, *row[:3]), *row[3:]) for row in rows]

    def masks(self, study_id: str, values: Mapping[str, str]) -> dict[str, bytes]:
        """The masks behind these fields' values."""
        sql = "SELECT data FROM masks WHERE study_id = ? AND hash = ?"
        return {
            field: data for field, value in values.items() for (data,) in self._database.query(sql, (study_id, value))
        }
