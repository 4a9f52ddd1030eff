"""The list on show and the place in it, without Qt."""

import asyncio
import dataclasses
import itertools
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.lists import Query, Scope, arrange, awaits_reader, count_outcomes, in_scope
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.triage import Outcome

RESCAN_S = 3.0
_LARGE_FOLDER = 1000
_FILTERS = {"outcome", "unread_only", "text"}


class Listeners(NamedTuple):
    rows_changed: Callable[[], None]
    leaving: Callable[[], None]
    """Is called while the study that is being left is still the current one."""
    current_changed: Callable[[], None]


class Worklist:
    def __init__(self, desk: Desk, listeners: Listeners) -> None:
        self._desk, self._tell = desk, listeners
        self.query = Query()
        self.rows: list[Row] = []
        self.counts: Counter[Outcome | None] = Counter()
        """Of the whole list, before its filters."""
        self.current: Row | None = None
        self.position = -1
        self.selected: list[Row] = []
        self.is_listing = False
        self._jumped_ahead: set[Row] = set()
        self._is_done: Callable[[Row], object] = self.is_read
        self._wants_first = False

    def open(self, paths: Sequence[Path], as_collection: bool = False) -> None:
        self._desk.open(paths, as_collection)
        self.is_listing = True
        self.change_query(scope=Scope.FOLDER, outcome=None, text="")

    async def watch(self) -> None:
        """Looks again now and then, for files that were added, finished copying or went missing."""
        while True:
            began = time.monotonic()
            await self._desk.opened.scan()
            if self.is_listing:
                self.is_listing = False
                self.arrange()
            pause = 30 * (time.monotonic() - began) if self._desk.opened.count > _LARGE_FOLDER else 0
            await asyncio.sleep(max(RESCAN_S, pause))

    def change_query(self, **changes: Any) -> None:
        self.query = dataclasses.replace(self.query, **changes)
        if "scope" in changes:
            self._wants_first = True
            self.select(None)
        self.arrange(keep_current=not changes.keys() & _FILTERS)

    def arrange(self, keep_current: bool = True) -> None:
        self._follow_replaced_row()
        scoped = in_scope(self._desk, self.query)
        self.counts = count_outcomes(scoped)
        self.rows = arrange(self._desk, scoped, self.query, self.current if keep_current else None)
        try:
            self.position = self.rows.index(self.current) if self.current else -1
        except ValueError:
            self.select(None)
        if len(self.selected) > 1:  # A row that is out of sight must not be labelled with the rest.
            listed = set(self.rows)
            self.selected = [row for row in self.selected if row in listed]
        self._tell.rows_changed()
        # The first row is chosen only once it is known to be the most urgent.
        is_settled = not self.counts[None] and not (self.is_listing and self._desk.screening.left)
        if self._wants_first and self.rows and is_settled:
            self.select(0)

    def select(self, position: int | None, selected: Sequence[Row] = ()) -> None:
        row = None if position is None else self.rows[position]
        is_another = row is not self.current
        if is_another:
            self._tell.leaving()
        self.current, self.position = row, -1 if position is None else position
        self.selected = list(selected) or ([row] if row else [])
        if row:
            self._wants_first = False
            self._jumped_ahead.discard(row)
            self._desk.screening.hurry(row)
        if is_another:
            self._tell.current_changed()

    def step(self, by: int) -> None:
        if self.rows:
            self.select(min(max(self.position + by, 0), len(self.rows) - 1))

    def show_study(self, study: Study) -> None:
        """Makes a study the current one. If the list lacks it, it is listed until the user moves on."""
        if self.current and self.current.study is study:
            return
        self._tell.leaving()
        self.current = next((row for row in self.rows if row.study is study), study.row)
        self.selected, self._wants_first = [self.current], False
        self.arrange()
        self._tell.current_changed()

    def is_read(self, row: Row) -> bool:
        return not awaits_reader(self._desk, row)

    def advance(self, is_done: Callable[[Row], object]) -> bool:
        """Moves to the next row that is not done, and returns whether there was one."""
        self._is_done = is_done
        position = self._next_position()
        if position is not None:
            self.select(position)
        return position is not None

    def next_to_do(self) -> Row | None:
        position = self._next_position()
        return None if position is None else self.rows[position]

    def count_left_out(self, is_done: Callable[[Row], object]) -> int:
        """Counts the rows that are not done, and that a filter or a search keeps out of sight."""
        listed = set(self.rows)
        return sum(row not in listed and not is_done(row) for row in in_scope(self._desk, self.query))

    def note_changes(self, studies: Collection[Study]) -> None:
        """Remembers the films that screening puts above the reader's place, which must not be passed over."""
        if self.current and self._desk.screening.left:
            self._jumped_ahead.update(
                study.row for study in studies if study.outcome is Outcome.TB and study.row is not self.current
            )

    @property
    def is_current_replaced(self) -> bool:
        """After a reload the current row is a new object, and after an erasure it is gone."""
        row, records = self.current, self._desk.records
        if row is None:
            return False
        if row.study:
            return records.studies.get(row.study.id) is not row.study
        return records.rows.get(row.source.key) is not row

    def _next_position(self) -> int | None:
        rows, is_done = self.rows, self._is_done
        if is_done == self.is_read and not self.query.is_blind and self.query.column == "outcome":
            for position, row in enumerate(itertools.islice(rows, max(self.position, 0))):
                if row.outcome is not Outcome.TB:
                    break
                if row in self._jumped_ahead and not is_done(row):
                    return position
        around = itertools.chain(range(self.position + 1, len(rows)), range(self.position))
        return next((position for position in around if not is_done(rows[position])), None)

    def _follow_replaced_row(self) -> None:
        if self.current and self.is_current_replaced:
            successor = self._desk.records.rows.get(self.current.source.key)
            self.current = successor if successor and successor.source == self.current.source else None
            self.selected, self.position = [self.current] if self.current else [], -1
            self._tell.current_changed()
