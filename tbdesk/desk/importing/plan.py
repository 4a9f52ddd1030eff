"""What an import would change, worked out before anything is changed, and the columns that a user has assigned."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.domain.language import tr
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.layout import Layout
from tbdesk.workspace.database import Database

_ASSIGNED_COLUMNS = "sheet_columns"


class PlannedChange(NamedTuple):
    """One change in words. None of them names HIV."""

    subject: str
    """The person or the file."""
    kind: str
    """What the summary counts it as."""
    detail: str
    replaces: bool


@dataclass
class Plan:
    layout: Layout = field(default_factory=Layout)
    changes: list[PlannedChange] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The rows that cannot be used, each with its cause."""
    notes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    masks: dict[str, bytes] = field(default_factory=dict)
    moves: int = 0
    """The number of rows that would move a study to another person."""
    apply: Callable[[], object] = lambda: None
    """Makes the changes, as one step to undo."""

    def summary(self) -> list[str]:
        counts = Counter((change.kind, change.replaces) for change in self.changes)
        lines = [
            tr("{what}: {count:,} changed", what=kind, count=count)
            if replaces
            else tr("{what}: {count:,} new", what=kind, count=count)
            for (kind, replaces), count in sorted(counts.items())
        ]
        return lines or [tr("Nothing changes")]

    def details(self) -> list[str]:
        """Lists what is replaced first, since that is what could be lost."""
        ordered = sorted(self.changes, key=lambda change: not change.replaces)
        return [f"{change.subject}: {change.detail}" for change in ordered]

    def remarks(self) -> list[str]:
        """Says which tabs and columns were used, and all that was left out."""
        return [str(line) for line in (*self.layout.describe(), *self.notes)]


def remembered_choices(database: Database, day_first: bool | None = None, allow_moves: bool = False) -> Choices:
    return Choices(json.loads(database.setting(_ASSIGNED_COLUMNS) or "{}"), day_first, allow_moves)


def choices_of(desk: Desk, day_first: bool | None = None, allow_moves: bool = False) -> Choices:
    return remembered_choices(desk.database, day_first, allow_moves)


def remember_columns(desk: Desk, columns: Mapping[str, str]) -> None:
    with desk.database.transaction():
        desk.database.set_setting(_ASSIGNED_COLUMNS, json.dumps(columns))
