"""What the panels share: the desk, the list on show, and the selected rows."""

import asyncio
import contextlib
import dataclasses
import itertools
import time
from collections import Counter
from collections.abc import Collection, Coroutine, Iterator, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.incoming import Feed
from tbdesk.desk.worklist.lists import Query, Scope, arrange, count_outcomes, display_name, in_scope
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.annotations import (
    READING,
    READINGS,
    TASKS,
    Change,
    field_title,
    label_field,
    second_label_field,
    value_title,
)
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.domain.triage import Outcome
from tbdesk.workspace import backups

RESCAN_S = 3.0
_ARRANGE_MS = 250
_CATCH_UP_MS = 1000
_BACKUP_CHECK_S = 600


class Session(QObject):
    rows_changed = Signal()
    leaving = Signal()
    """The last chance to save what is being typed about the current study."""
    current_changed = Signal()
    content_changed = Signal()
    """Something about a study changed, perhaps the current one."""
    said = Signal(str)
    failed = Signal(str)
    ticked = Signal()
    opened = Signal()
    """The user has opened files or folders."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk
        self.query = Query()
        self.rows: list[Row] = []
        self.counts: Counter[Outcome | None] = Counter()
        self.current: Row | None = None
        self.position = -1
        self.selected: list[Row] = []
        self.is_listing = False
        self._jumped_ahead: set[Row] = set()
        self._working_on = READING
        self._wants_first = False
        self._is_editing = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._watching: asyncio.Task[None] | None = None
        self._reported_fault: Exception | None = None
        self._arranging = QTimer(self, singleShot=True)
        self._arranging.timeout.connect(self.arrange)
        self._catching_up = QTimer(self, interval=_CATCH_UP_MS)
        self._catching_up.timeout.connect(self._catch_up)
        self._catching_up.start()
        self._arrange_ms = _ARRANGE_MS
        desk.on_change = self._on_change
        self.feed = Feed(desk)
        self.feed.on_result = self._announce
        self.spawn(self._back_up())
        self.spawn(self.feed.run())

    @property
    def study(self) -> Study | None:
        return self.current.study if self.current else None

    @property
    def has_list(self) -> bool:
        return bool(self.desk.paths) or self.query.scope is not Scope.FOLDER

    def toggle_pause(self) -> None:
        self.desk.screening.pause(not self.desk.screening.is_paused)
        self.rows_changed.emit()

    def open(self, paths: Sequence[Path]) -> None:
        with self.attempt():
            self.desk.open(paths)
            self.select(None)
            self.is_listing = self._wants_first = True
            self.change_query(scope=Scope.FOLDER, outcome=None, text="")
            if self._watching:
                self._watching.cancel()
            self._watching = self.spawn(self._watch())
            self.opened.emit()

    def change_query(self, **changes: Any) -> None:
        self.query = dataclasses.replace(self.query, **changes)
        is_new_list = "scope" in changes
        self._wants_first |= is_new_list
        if is_new_list:
            self.select(None)
        self.arrange(keep_current=not changes.keys() & {"outcome", "unread_only", "text"})
        self.content_changed.emit()

    def arrange(self, keep_current: bool = True) -> None:
        began = time.perf_counter()
        self._arranging.stop()
        self._follow_replaced_rows()
        scoped = in_scope(self.desk, self.query)
        self.counts = count_outcomes(scoped)
        self.rows = arrange(self.desk, scoped, self.query, self.current if keep_current else None)
        try:
            self.position = self.rows.index(self.current) if self.current else -1
        except ValueError:
            self.select(None)
        if len(self.selected) > 1:  # A row that is out of sight must not be labelled with the rest.
            listed = set(self.rows)
            self.selected = [row for row in self.selected if row in listed]
        self.rows_changed.emit()
        # The first row is chosen only once it is known to be the most urgent.
        if (
            self._wants_first
            and self.rows
            and not self.counts[None]
            and not (self.is_listing and self.desk.screening.left)
        ):
            self.select(0)
        self._arrange_ms = max(_ARRANGE_MS, round(20_000 * (time.perf_counter() - began)))

    def select(self, position: int | None, selected: Sequence[Row] = ()) -> None:
        row = None if position is None else self.rows[position]
        is_another = row is not self.current
        if is_another:
            self.leaving.emit()
        self.current, self.position = row, -1 if position is None else position
        self.selected = list(selected) or ([row] if row else [])
        if row:
            self._wants_first = False
            self._jumped_ahead.discard(row)
            self.desk.screening.hurry(row)
        if is_another:
            self.current_changed.emit()

    def step(self, by: int) -> None:
        if self.rows:
            self.select(min(max(self.position + by, 0), len(self.rows) - 1))

    def next_to_do(self) -> Row | None:
        position = self._next_position()
        return None if position is None else self.rows[position]

    def record_reading(self, reading: str) -> None:
        if self.current and self.set_field(READING, reading):
            self.said.emit(
                tr("{reading}: {name}. Ctrl+Z takes it back").format(
                    reading=tr(READINGS[reading]), name=display_name(self.current)
                )
            )
            self._advance(READING, tr("Saved. Every study in this list is read"))

    def record_label(self, value: str) -> None:
        task, rows = self.query.task, self.selected
        with self.attempt():
            studies = dict.fromkeys(self.desk.study_of(row) for row in rows)
            # Labelling a study again settles a second annotator's dissent.
            values = {label_field(task): value, second_label_field(task): ""}
            self.apply(
                [
                    Change(study.id, field, study.fields.get(field, ""), new)
                    for study in studies
                    for field, new in values.items()
                ]
            )
            if rows and value:
                who = display_name(rows[0]) if len(rows) == 1 else tr("{count} studies").format(count=len(rows))
                self.said.emit(tr("{value}: {who}. Ctrl+Z takes it back").format(value=tr(TASKS[task][value]), who=who))
                if self.query.scope is Scope.CHECK_THESE:
                    self.step(1)
                else:
                    self._advance(label_field(task), tr("Saved. Every study in this list is labelled"))

    def set_field(self, field: str, value: str, row: Row | None = None) -> bool:
        """True once it is saved."""
        with self.attempt():
            if row := row or self.current:
                study = self.desk.study_of(row)
                self.apply([Change(study.id, field, study.fields.get(field, ""), value)])
                return True
        return False

    def apply(self, changes: Sequence[Change]) -> None:
        # A reading or a label moves no row, and sorting a long list again would delay the next case.
        self._is_editing = all(change.field == READING or ":" in change.field for change in changes)
        try:
            self.desk.editor.apply(changes)
        finally:
            self._is_editing = False

    def undo(self, redo: bool = False) -> None:
        self.leaving.emit()
        with self.attempt():
            changes = self.desk.editor.redo() if redo else self.desk.editor.undo()
            if not changes:
                self.said.emit(tr("Nothing to redo") if redo else tr("Nothing to undo"))
                return
            study_id, field, _, value = changes[-1]
            what = (
                tr("{field} is now {value}").format(field=field_title(field), value=value_title(field, value))
                if len(changes) == 1
                else tr("{count} changes").format(count=len(changes))
            )
            self.said.emit(tr("Redone: {what}").format(what=what) if redo else tr("Undone: {what}").format(what=what))
            study = self.desk.records.studies.get(study_id)
            if study and study is not self.study and len({change.study_id for change in changes}) == 1:
                self.leaving.emit()
                self.current = next((row for row in self.rows if row.study is study), study.row)
                self.selected = [self.current]
                self.arrange()
                self.current_changed.emit()

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Shows a failure, and puts back on screen what is really stored."""
        try:
            yield
        except UserError as error:
            self.failed.emit(str(error))
            self.content_changed.emit()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled():
                with self.attempt():
                    task.result()

        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(finish)
        return task

    def close(self) -> None:
        self.leaving.emit()
        self._catching_up.stop()
        self._arranging.stop()
        self.desk.on_change = lambda studies: None
        for task in self._tasks:
            task.cancel()
        self.feed.close()
        self.desk.close()

    def _advance(self, field: str, done: str) -> None:
        self._working_on = field
        position = self._next_position()
        if position is None:
            self.said.emit(done)
        else:
            self.select(position)

    def _next_position(self) -> int | None:
        """The next row that lacks what is being recorded. A TB film that screening has put above it comes first."""
        field, rows = self._working_on, self.rows
        if field == READING and not self.query.is_blind and self.query.column == "outcome":
            for position, row in enumerate(itertools.islice(rows, max(self.position, 0))):
                if row.outcome is not Outcome.TB:
                    break
                if row in self._jumped_ahead and not row.field(field):
                    return position
        around = itertools.chain(range(self.position + 1, len(rows)), range(self.position))
        return next((position for position in around if not rows[position].field(field)), None)

    def _on_change(self, studies: Collection[Study]) -> None:
        if (
            self.current
            and self.current.study
            and self.desk.records.studies.get(self.current.study.id) is not self.current.study
        ):
            self.arrange()
        elif not (self._is_editing or self._arranging.isActive()):
            self._arranging.start(self._arrange_ms if self.rows else 0)
        if self.current and self.desk.screening.left:
            self._jumped_ahead.update(
                study.row for study in studies if study.outcome is Outcome.TB and study.row is not self.current
            )
        if not studies or self._is_editing or self.study in studies:
            self.content_changed.emit()
        if (fault := self.desk.screening.fault) and fault is not self._reported_fault:
            self._reported_fault = fault
            self.failed.emit(tr("Screening is paused. {fault}").format(fault=fault))

    def _follow_replaced_rows(self) -> None:
        """After a reload the current row is a new object, and after an erasure it is gone."""
        row, records = self.current, self.desk.records
        if row is None or (
            records.studies.get(row.study.id) is row.study if row.study else records.rows.get(row.source.key) is row
        ):
            return
        successor = records.rows.get(row.source.key)
        self.current = successor if successor and successor.source == row.source else None
        self.selected, self.position = [self.current] if self.current else [], -1
        self.current_changed.emit()

    def _catch_up(self) -> None:
        try:
            self.desk.catch_up()
        except UserError as error:
            self.said.emit(str(error))
        self.ticked.emit()

    def _announce(self, study: Study) -> None:
        outcome = "" if self.query.is_blind or study.outcome is None else f", {study.outcome.title}"
        self.said.emit(
            tr("From the X-ray machine: {name}{outcome}").format(name=display_name(study.row), outcome=outcome)
        )

    async def _watch(self) -> None:
        """Looks again now and then, for files that were added, finished copying or went missing."""
        while True:
            began = time.monotonic()
            await self.desk.opened.scan()
            if self.is_listing:
                self.is_listing = False
                self.arrange()
            await asyncio.sleep(
                max(RESCAN_S, 30 * (time.monotonic() - began)) if self.desk.opened.count > 1000 else RESCAN_S
            )

    async def _back_up(self) -> None:
        while True:
            await asyncio.sleep(RESCAN_S)
            with self.attempt():
                await self.desk.run(backups.back_up_if_due, self.desk.database)
            await asyncio.sleep(_BACKUP_CHECK_S)
