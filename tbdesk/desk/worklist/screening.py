"""Works through the rows that lack a result, a child process to each core."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path

from tbdesk.desk.people.assessing import settle
from tbdesk.desk.worklist.records import Records, Row, Study
from tbdesk.domain.errors import TransientError, UnusableImage
from tbdesk.domain.files import fingerprint
from tbdesk.domain.results import NotScreened
from tbdesk.domain.study import Source
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.discovery import STILL_WRITTEN, identified
from tbdesk.imaging.findings import failure
from tbdesk.jobs.cores import core_count
from tbdesk.jobs.worker import Worker
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening import calls

_MOST_WORKERS = 4
_LINGER_S = 20  # How long idle children keep their memory, in case more work comes.


def worker_count() -> int:
    return min(core_count(), _MOST_WORKERS)


class Screening:
    def __init__(
        self,
        records: Records,
        threads: Executor,
        after_storing: Callable[[], None],
        after_resting: Callable[[], None],
    ) -> None:
        self._records = records
        self._threads = threads
        self._after_storing = after_storing
        self._after_resting = after_resting
        self._waiting: OrderedDict[Row, None] = OrderedDict()
        self._running: set[Row] = set()
        self._tried: set[str] = set()
        self._kept: set[str] = set()
        """The studies whose older result stands, since their files could not be read."""
        self._workers = [Worker() for _ in range(worker_count())]
        self._idle = list(self._workers)
        self._tasks: set[asyncio.Task[None]] = set()
        self._one_volume = asyncio.Lock()
        self.is_paused = False
        self.fault: Exception | None = None
        """What paused the screening, when no one study is to blame."""
        self.ct_masks: Path | None = None

    @property
    def left(self) -> int:
        return len(self._waiting) + len(self._running)

    def restart(self) -> None:
        self._waiting.clear()
        self._tried.clear()
        self._kept.clear()

    def add(self, rows: Iterable[Row]) -> None:
        self._waiting.update((row, None) for row in rows if self._lacks_result(row) and row not in self._running)
        self._start()

    async def wait_for(self, row: Row) -> None:
        while row in self._running:
            await asyncio.sleep(0.02)

    def hurry(self, row: Row) -> None:
        if row in self._waiting:
            self._waiting.move_to_end(row, last=False)

    def pause(self, paused: bool) -> None:
        self.is_paused, self.fault = paused, None
        self._start()

    async def finish(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)
        if self.fault:
            raise self.fault

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for worker in self._workers:
            worker.close()

    def _lacks_result(self, row: Row) -> bool:
        if row.is_missing or row.study is None:
            return not row.is_missing
        study, summary = row.study, row.study.summary
        if study.id in self._kept:
            return False
        if summary is None or summary.models != self._records.models.key or self._records.has_stale_result(study):
            return True
        return (summary.may_pass or bool(self.ct_masks and calls.is_volume(row.source))) and study.id not in self._tried

    def _start(self) -> None:
        try:
            asyncio.get_running_loop()
        except RuntimeError:  # A command that only imports labels screens nothing.
            return
        while self._idle and not self.is_paused and len(self._workers) - len(self._idle) < self.left:
            task = asyncio.ensure_future(self._work(self._idle.pop()))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _work(self, worker: Worker) -> None:
        while self._waiting and not self.is_paused:
            row, _ = self._waiting.popitem(last=False)
            self._running.add(row)
            try:
                await self._screen(worker, row)
            except Exception as error:
                self._waiting[row] = None
                self.is_paused, self.fault = True, error
            finally:
                self._running.discard(row)
        self._idle.append(worker)
        asyncio.get_running_loop().call_later(_LINGER_S, self._rest)
        self._after_resting()

    def _rest(self) -> None:
        if len(self._idle) == len(self._workers):
            for worker in self._workers:
                worker.stop()

    async def _screen(self, worker: Worker, row: Row) -> None:
        loop = asyncio.get_running_loop()
        if row.study is None and not row.is_missing:
            await loop.run_in_executor(self._threads, self.identify, row)
            self._after_storing()
        # It goes round again if the mask was corrected meanwhile.
        while row.study and self._lacks_result(row) and self._records.studies.get(row.study.id) is row.study:
            study = row.study
            async with self._one_volume if calls.is_volume(row.source) else contextlib.nullcontext():
                await loop.run_in_executor(
                    self._threads,
                    self._store_result,
                    worker,
                    row.source._replace(header=study.header),
                    study,
                    study.mask_values,
                    self._records.models,
                    self._records.inputs_key(study),
                )
            self._tried.add(study.id)
            self._after_storing()

    def identify(self, row: Row) -> None:
        sighting, database = identified(row.source), self._records.database
        with database.transaction(durable=False):
            self._records.store.remember([sighting], admit=not row.is_for_training)
            settle(database)

    def _store_result(
        self,
        worker: Worker,
        source: Source,
        study: Study,
        mask_values: dict[str, str],
        models: ModelSet,
        inputs_key: str,
    ) -> None:
        drawn = self._records.edits.masks(study.id, mask_values)
        mask_path = str(self.ct_masks / f"{study.id}.nii.gz") if self.ct_masks else ""
        try:
            if source.kind == "unreadable":
                raise TransientError(source.problem)
            findings = calls.screen(worker, source, models, drawn, mask_path)
            if fingerprint(source.files) != source.fingerprint:
                raise TransientError(STILL_WRITTEN)
        except UnusableImage as error:
            if worker.is_closed:
                return
            findings = failure(error, source.header.modality)
        is_mishap = isinstance(findings.result, NotScreened) and findings.result.may_pass
        if is_mishap and study.summary and study.summary.outcome in (Outcome.TB, Outcome.REVIEW):
            # A missing file says nothing about the film, so a flag that was raised before stands, marked as older.
            self._kept.add(study.id)
            return
        with self._records.database.transaction(durable=False):
            self._records.store.store(study.id, models.key, inputs_key, findings)
            settle(self._records.database)
