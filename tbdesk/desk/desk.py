"""What the window and the commands share: a workspace, the folders that are open, and their screening."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from tbdesk.desk.editor import Editor
from tbdesk.desk.records import Records, Row, Study
from tbdesk.desk.screening import Screening, worker_count
from tbdesk.domain.errors import UserError
from tbdesk.domain.study import Source
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.discovery import Finder
from tbdesk.models.catalogue import DEFAULTS, ModelSet
from tbdesk.workspace import backups
from tbdesk.workspace.choices import Choices
from tbdesk.workspace.database import Database

T = TypeVar("T")
_BATCH_S = 0.05
_QUIET_S = 2.0
_LONGEST_COPY_S = 120.0


class Desk:
    """Its state changes only on the event loop's thread."""

    def __init__(self, workspace: Path, tb_model: str = "") -> None:
        """`tb_model` takes the active one's place, for this desk alone."""
        self.database = Database(workspace)
        self.choices = Choices(self.database)
        self._tb_model = tb_model
        self.notice = ""
        """What the user should hear about the models in use."""
        self.records = Records(self.database, self._choose_models)
        self.editor = Editor(self.records, self.catch_up)
        self._threads = ThreadPoolExecutor(worker_count() + 5)
        self.screening = Screening(self.records, self._threads, self.catch_up, lambda: self.on_change(()))
        self.on_change: Callable[[Collection[Study]], None] = lambda studies: None
        """Called with the studies that changed; with none when only the rows or the progress did."""
        self.paths: list[Path] = []
        self.leave_out: list[Path] = []
        self.skipped = 0
        self._keys: dict[tuple[str, str], None] = {}
        self._admitted: dict[Row, tuple[Source, float]] = {}
        """How and when each new row was listed."""
        self._erased: set[Source] = set()
        self._stop_listing = threading.Event()

    @property
    def models(self) -> ModelSet:
        return self.records.models

    @property
    def rows(self) -> list[Row]:
        """Of the open folders."""
        return list(filter(None, map(self.records.rows.get, self._keys)))

    @property
    def row_count(self) -> int:
        return len(self._keys)

    def open(self, paths: Sequence[Path]) -> None:
        """Shows what the workspace remembers of `paths` at once. `scan` then looks at the disk."""
        if missing := [path for path in paths if not os.path.lexists(path)]:
            raise UserError(f"There is no file or folder {missing[0]}")
        self._stop_listing.set()
        self._stop_listing = threading.Event()
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        names = set(map(str, self.paths))
        folders = tuple(os.path.join(path, "") for path in self.paths if path.is_dir())
        self._keys = {key: None for key in self.records.rows if key[0].startswith(folders) or key[0] in names}
        self.skipped = 0
        self._admitted.clear()
        self.screening.restart()
        self.on_change(())

    async def scan(self) -> bool:
        """Lists the open folders, and queues what needs screening. True if any file was new or had changed."""
        stopped, before = self._stop_listing, self.rows
        finder = await self.run(Finder, [row.source for row in before], [self.database.folder, *self.leave_out])
        listing, is_changed = finder.find(self.paths, stopped.is_set), False
        found: set[tuple[str, str]] = set()
        while batch := await self.run(_next_batch, listing):
            if stopped.is_set():
                return False
            news = [source for source in batch if source not in self._erased and self._admit(source)]
            rows = [self.records.rows[source.key] for source in batch if source not in self._erased]
            found.update(row.source.key for row in rows)
            self.screening.add(rows)
            if news:
                is_changed = True
                self.on_change(())
        if not stopped.is_set():
            gone = [row for row in self.rows if row.source.key not in found]
            if sum(map(self._let_go, gone)) or self.skipped != finder.skipped:
                self.skipped = finder.skipped
                self.on_change(())
        return is_changed

    async def screen_all(self) -> None:
        """Returns when every file has a result. A file that is still being copied is waited for."""
        deadline = None
        while await self.scan() or deadline is None:
            await self.screening.finish()
            deadline = deadline or time.monotonic() + _LONGEST_COPY_S
            if time.monotonic() > deadline:
                return
            failed = [row.source for row in self.rows if row.outcome is Outcome.NOT_SCREENED]
            await asyncio.sleep(await self.run(_time_until_quiet, failed))
        await self.screening.finish()

    def catch_up(self) -> None:
        """Takes in what was stored, by this process or another."""
        if self.records.is_outdated:
            self.records.load()
            self.editor.forget_steps()
            self.screening.restart()
            self.screening.add(self.rows)
            self.on_change(self.records.studies.values())
        elif touched := self.records.catch_up():
            self.screening.add(
                study.row
                for study in touched
                if study.summary and study.summary.inputs != self.records.inputs_key(study)
            )
            self.on_change(touched)

    def study_of(self, row: Row) -> Study:
        """For an edit to a row that screening has not reached yet."""
        if row.study is None:
            self.screening.identify(row)
            self.catch_up()
        if row.study is None:
            raise UserError("Not saved: the file has just changed. Look at it again")
        return row.study

    def erase_patient(self, study: Study) -> None:
        """Everything that tbdesk holds of the patient. The image files are not tbdesk's, and stay."""
        studies = set(self.records.same_patient(study))
        self._erased |= {row.source for row in self.records.rows.values() if row.study in studies}
        try:
            backups.erase(self.database, [study.id for study in studies])
        finally:
            self.catch_up()

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def close(self) -> None:
        self._stop_listing.set()
        self.screening.close()
        self._threads.shutdown(cancel_futures=True)
        self.database.close()

    def _choose_models(self) -> ModelSet:
        names, self.notice = {task: self.choices.active(task) for task in DEFAULTS}, ""
        for task, name in names.items():
            # A backup holds no models, so one restored on another computer may name one that is not there.
            try:
                list(self.choices.catalogue.open(name, task).parts())
            except UserError:
                names[task] = DEFAULTS[task]
                self.notice += f"The model {name} is missing or damaged, so {DEFAULTS[task]} is used. "
        return self.choices.catalogue.model_set(**names | ({"tb": self._tb_model} if self._tb_model else {}))

    def _admit(self, source: Source) -> bool:
        """True unless the source's row was there already, and as it is."""
        row = self.records.rows.get(source.key)
        # Reading a file through can turn its row unreadable. That is no news for as long as it is listed the same.
        listed = self._admitted[row][0] if row in self._admitted else row.source if row else None
        is_same = listed and (listed.fingerprint, listed.kind) == (source.fingerprint, source.kind)
        if row and is_same:
            is_news = row.is_missing or source.key not in self._keys
            row.is_missing = False
            if row.study and row.study.row.is_missing:
                row.study.row = row
        else:
            if row:
                self._let_go(row)
            is_news, self.records.rows[source.key] = True, Row(source)
            self._admitted[self.records.rows[source.key]] = source, time.monotonic()
        self._keys[source.key] = None
        return is_news

    def _let_go(self, row: Row) -> bool:
        """A row whose file is gone stays, marked, unless nothing is lost with it. True if that changed anything."""
        was_missing, row.is_missing = row.is_missing, True
        study = row.study
        has_moved = study and study.row is not row and not study.row.is_missing and study.row.source.key in self._keys
        was_a_part = study and not study.fields and self._was_being_copied(row, study)
        if study and not (has_moved or was_a_part):
            return not was_missing
        if study:
            self.records.store.forget(study.id, row.source)
            if study.row is row:
                self.records.drop(study)
        del self.records.rows[row.source.key]
        self._keys.pop(row.source.key, None)
        self._admitted.pop(row, None)
        return True

    def _was_being_copied(self, row: Row, study: Study) -> bool:
        is_new = row in self._admitted and time.monotonic() - self._admitted[row][1] < _LONGEST_COPY_S
        is_incomplete = bool(row.source.series) or study.outcome in (None, Outcome.NOT_SCREENED)
        return is_new and is_incomplete and all(map(os.path.exists, row.source.files))


def _next_batch(listing: Iterator[Source]) -> list[Source]:
    batch, until = [], time.monotonic() + _BATCH_S
    for source in listing:
        batch.append(source)
        if time.monotonic() > until:
            break
    return batch


def _time_until_quiet(sources: Sequence[Source]) -> float:
    ages = [_QUIET_S]
    for source in sources:
        with contextlib.suppress(OSError):
            ages.append(abs(time.time() - os.path.getmtime(source.path)))
    return _QUIET_S - min(ages)
