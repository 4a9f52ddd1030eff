"""What the screens share: the desk, the list on show and the background service, joined to Qt's signals."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Collection, Coroutine, Iterator, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.service import BackgroundService
from tbdesk.desk.worklist.controller import Listeners, Worklist
from tbdesk.desk.worklist.lists import Query, Scope, display_name
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.annotations import Change, field_title, value_title
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import Decision, RecordChange, owner_of
from tbdesk.domain.people.wording import describe_change
from tbdesk.domain.triage import Outcome, outcome_title

_ARRANGE_MS = 250
_ARRANGE_SHARE = 1 / 20  # Of the window's time, while results pour into a long list.
_CATCH_UP_MS = 1000
_MOST_DESCRIBED = 3


class Session(QObject):
    rows_changed = Signal()
    leaving = Signal()
    """The last chance to save what is being typed about the current study."""
    current_changed = Signal()
    content_changed = Signal()
    """Something about a study or a person changed, perhaps the current one."""
    said = Signal(str)
    """A line for the top bar."""
    noted = Signal(str)
    """Something that the user must not miss, though nothing went wrong."""
    failed = Signal(str)
    ticked = Signal()
    opened = Signal()
    """The user has opened files or folders."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk
        self.worklist = Worklist(desk, Listeners(self.rows_changed.emit, self.leaving.emit, self.current_changed.emit))
        self.select, self.step = self.worklist.select, self.worklist.step
        self._is_editing = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._watching: asyncio.Task[None] | None = None
        self._reported_fault: Exception | None = None
        self._arranging = QTimer(self, singleShot=True)
        self._arranging.timeout.connect(self.arrange)
        self._arrange_ms = _ARRANGE_MS
        self._catching_up = QTimer(self, interval=_CATCH_UP_MS)
        self._catching_up.timeout.connect(self._catch_up)
        self._catching_up.start()
        desk.on_change = self._on_change
        self.feed = BackgroundService(desk)
        self.feed.on_result = self._announce
        self.spawn(self.feed.run())

    @property
    def query(self) -> Query:
        return self.worklist.query

    @property
    def rows(self) -> list[Row]:
        return self.worklist.rows

    @property
    def counts(self) -> Counter[Outcome | None]:
        return self.worklist.counts

    @property
    def current(self) -> Row | None:
        return self.worklist.current

    @property
    def study(self) -> Study | None:
        return self.current.study if self.current else None

    @property
    def position(self) -> int:
        return self.worklist.position

    @property
    def selected(self) -> list[Row]:
        return self.worklist.selected

    @property
    def is_listing(self) -> bool:
        return self.worklist.is_listing

    @property
    def has_list(self) -> bool:
        return bool(self.desk.paths or self.rows) or self.query.scope is not Scope.FOLDER

    def open(self, paths: Sequence[Path], as_collection: bool = False) -> None:
        with self.attempt():
            self.worklist.open(paths, as_collection)
            if self._watching:
                self._watching.cancel()
            self._watching = self.spawn(self.worklist.watch())
            self.opened.emit()

    def change_query(self, **changes: Any) -> None:
        self.worklist.change_query(**changes)
        self.content_changed.emit()

    def show_study(self, study_id: str) -> None:
        """Makes a study the current one, wherever it is filed."""
        if study := self.desk.records.studies.get(study_id):
            if not self.has_list:
                self.change_query(scope=Scope.EVERYONE)
            self.worklist.show_study(study)

    def arrange(self) -> None:
        began = time.perf_counter()
        self._arranging.stop()
        self.worklist.arrange()
        self._arrange_ms = max(_ARRANGE_MS, round(1000 * (time.perf_counter() - began) / _ARRANGE_SHARE))

    def toggle_pause(self) -> None:
        self.desk.screening.pause(not self.desk.screening.is_paused)
        self.rows_changed.emit()

    def advance(self, is_done: Callable[[Row], object], all_done: str) -> None:
        """Moves to the next row that is not done. `all_done` is said only if it is true of the whole list."""
        if self.worklist.advance(is_done) or self.is_listing:
            return
        if hidden := self.worklist.count_left_out(is_done):
            self.said.emit(
                tr_n(
                    "These are done. {count:,} more study is still to do, hidden by the filter or the search",
                    "These are done. {count:,} more studies are still to do, hidden by the filter or the search",
                    hidden,
                )
            )
        else:
            self.said.emit(all_done)

    def set_field(self, field: str, value: str, row: Row | None = None) -> bool:
        """Returns whether it was saved."""
        with self.attempt():
            if row := row or self.current:
                study = self.desk.study_of(row)
                self.apply([Change(study.id, field, study.fields.get(field, ""), value)])
                return True
        return False

    def apply(self, changes: Sequence[Change]) -> None:
        are_labels = all(":" in change.field for change in changes)
        with self.keeping_order() if are_labels else contextlib.nullcontext():
            self.desk.editor.apply(changes)

    @contextlib.contextmanager
    def keeping_order(self) -> Iterator[None]:
        """For an edit that moves no row: sorting a long list again would delay the next study."""
        self._is_editing = True
        try:
            yield
        finally:
            self._is_editing = False

    def undo(self, redo: bool = False) -> None:
        self.leaving.emit()
        with self.attempt():
            changes = self.desk.editor.redo() if redo else self.desk.editor.undo()
            if not changes:
                self.said.emit(tr("Nothing to redo") if redo else tr("Nothing to undo"))
                return
            what = self._describe(changes)
            first, is_one = changes[0], len(changes) == 1
            if (
                is_one
                and not isinstance(first, Change)
                and first.new is None
                and (study := self.desk.records.studies.get(_study_id_of(first)))
            ):
                self.said.emit(tr("The decision on {name} is undone", name=display_name(study.row)))
            else:
                self.said.emit(tr("Redone: {what}", what=what) if redo else tr("Undone: {what}", what=what))
            if len(study_ids := set(filter(None, map(_study_id_of, changes)))) == 1:
                self.show_study(study_ids.pop())
            self.content_changed.emit()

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

    def _describe(self, changes: Sequence[Change | RecordChange]) -> str:
        lines = []
        for change in changes[:_MOST_DESCRIBED]:
            if isinstance(change, Change):
                value = value_title(change.field, change.new)
                lines.append(tr("{field} is now {value}", field=field_title(change.field), value=value))
            elif words := describe_change(change, name_hiv=True):
                chart = self.desk.people.chart(owner_of(change.record))
                lines.append(f"{chart.person.name} · {words}" if chart and chart.person.name else words)
        if len(lines) == 1 and len(changes) <= _MOST_DESCRIBED:
            return lines[0]
        return tr_n("{count:,} change", "{count:,} changes", len(changes))

    def _on_change(self, studies: Collection[Study]) -> None:
        if self.study and self.worklist.is_current_replaced:
            self.arrange()
        elif not (self._is_editing or self._arranging.isActive()):
            self._arranging.start(self._arrange_ms if self.rows else 0)
        self.worklist.note_changes(studies)
        if not studies or self._is_editing or self.study in studies:
            self.content_changed.emit()
        if (fault := self.desk.screening.fault) and fault is not self._reported_fault:
            self._reported_fault = fault
            self.failed.emit(tr("Screening is paused. {fault}", fault=fault))

    def _catch_up(self) -> None:
        try:
            self.desk.catch_up()
        except UserError as error:
            self.said.emit(str(error))
        self.ticked.emit()

    def _announce(self, study: Study) -> None:
        name = display_name(study.row)
        if self.query.is_blind or study.outcome is None:
            self.said.emit(tr("From the X-ray machine: {name}", name=name))
        else:
            self.said.emit(
                tr(
                    "From the X-ray machine: {name}. {outcome}",
                    name=name,
                    outcome=outcome_title(study.outcome, study.facts),
                )
            )


def _study_id_of(change: Change | RecordChange) -> str:
    if isinstance(change, Change):
        return change.study_id
    return change.record.study_id if isinstance(change.record, Decision) else ""
