"""Training jobs, one at a time. A thread supervises each one's child process."""

import asyncio
import contextlib
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.domain.samples import Sample
from tbdesk.jobs.progress import Progress, Reporter, Stopped
from tbdesk.jobs.worker import Worker
from tbdesk.training import building, job, recipes
from tbdesk.training.bench import Bench
from tbdesk.training.job_file import JOB_FILE, Job
from tbdesk.training.splitting import check_enough
from tbdesk.workspace.database import CACHE

JOBS = "jobs"
MOST_FOLDS = 20
_CHECKPOINT_GRACE_S = 15


@dataclass(eq=False)
class Queued:
    name: str
    state: Literal["waiting", "running", "stopping", "stopped", "failed", "done"] = "waiting"
    message: str = ""
    progress: Progress = field(default_factory=Progress)
    seconds_left: float | None = None
    """Of the present stage."""
    notes: list[str] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    aucs: list[tuple[int, float]] = field(default_factory=list)
    """Each with the number of losses before it."""
    report: dict[str, Any] | None = None
    _stage_began: tuple[float, int] = (0, 0)

    def take(self, progress: Progress) -> None:
        if progress.note:
            self.notes.append(progress.note)
            return
        if progress.stage != self.progress.stage or progress.done < self.progress.done:
            self._stage_began = time.monotonic(), progress.done
        began, first = self._stage_began
        steps = progress.done - first
        self.seconds_left = (time.monotonic() - began) / steps * (progress.total - progress.done) if steps > 0 else None
        self.progress = progress
        self.losses += [progress.loss] if progress.loss is not None else []
        self.aucs += [(len(self.losses), progress.auc)] if progress.auc is not None else []


class TrainingQueue:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._folder = desk.database.folder / JOBS
        self._worker: Worker | None = None
        self._task: asyncio.Task[None] | None = None
        self.on_progress: Callable[[Progress], None] = lambda progress: None
        """Called on the supervising thread."""
        self.jobs = [
            Queued(path.parent.name, "stopped", "It can go on") for path in sorted(self._folder.glob(f"*/{JOB_FILE}"))
        ]

    def plan(
        self,
        name: str,
        task: str,
        recipe: str,
        settings: Sequence[str],
        samples: Sequence[Sample],
        folds: int = 0,
        weights_folder: str = "",
    ) -> list[Job]:
        """One job, or one for each run of a sweep. Raises for whatever can be known to fail."""
        variants = recipes.sweep(recipes.named(task, recipe), settings)
        if folds and not 2 <= folds <= MOST_FOLDS:
            raise UserError(f"Cross-validation takes from 2 to {MOST_FOLDS} folds")
        check_enough(task, [(sample.patient, sample.label) for sample in samples], folds)
        jobs = []
        for number, (variant, made) in enumerate(variants, start=1):
            jobs.append(
                Job(f"{name}-{number}" if variant else name, task, made, tuple(samples), folds, weights_folder, variant)
            )
            self._desk.choices.catalogue.place_for(jobs[-1].name)
            building.check(made, Bench(task, self._desk.choices.catalogue, Reporter()))
        return jobs

    def write(self, jobs: Sequence[Job]) -> None:
        """Each takes the place of a stopped job of its name."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for each in jobs:
            self._remove_folder(each.name)
            each.save(self._folder / each.name)

    def start(self, name: str) -> Queued:
        """A job that was written, or that stopped."""
        queued = Queued(name)
        self.jobs = [*(other for other in self.jobs if other.name != name), queued]
        if self._task is None or self._task.done():
            self._task = asyncio.ensure_future(self._work())
        return queued

    def is_busy_with(self, name: str) -> bool:
        return any(queued.name == name and queued.state in ("waiting", "running", "stopping") for queued in self.jobs)

    def stop(self, queued: Queued) -> None:
        """After its present step. Asked twice, at once."""
        if queued.state == "waiting":
            queued.state = "stopped"
        elif self._worker and queued.state in ("running", "stopping"):
            (self._worker.ask_to_stop if queued.state == "running" else self._worker.close)()
            queued.state = "stopping"

    def discard(self, queued: Queued) -> None:
        self._remove_folder(queued.name)
        self.jobs.remove(queued)

    async def finish(self) -> None:
        if self._task:
            await asyncio.shield(self._task)

    def close(self) -> None:
        """The running job gets a little time for its checkpoint."""
        if self._task:
            self._task.cancel()
        if self._worker:
            self._worker.ask_to_stop()
            timer = threading.Timer(_CHECKPOINT_GRACE_S, self._worker.close)
            timer.daemon = True
            timer.start()

    async def _work(self) -> None:
        while queued := next((queued for queued in self.jobs if queued.state == "waiting"), None):
            queued.state, self._worker = "running", Worker()
            try:
                queued.report = await self._desk.run(self._supervise, queued, self._worker)
                queued.state = "done"
            except UserError as error:
                was_asked = isinstance(error, Stopped) or self._worker.is_closed
                queued.state, queued.message = ("stopped", "It can go on") if was_asked else ("failed", str(error))
            self._worker = None

    def _supervise(self, queued: Queued, worker: Worker) -> dict[str, Any]:
        def take(progress: Progress) -> None:
            queued.take(progress)
            self.on_progress(progress)

        folder, catalogue = self._folder / queued.name, self._desk.choices.catalogue
        catalogue.place_for(queued.name)
        if not folder.is_dir():
            raise UserError("There is no stopped job of this name")
        with _locked(folder):
            try:
                report = worker.supervise(
                    take, job.train, folder, self._desk.database.folder / CACHE, self._desk.models, catalogue
                )
            finally:
                worker.stop()
            shutil.rmtree(folder, ignore_errors=True)
        return report

    def _remove_folder(self, name: str) -> None:
        if self.is_busy_with(name):
            raise UserError(f"The job {name} is in the queue already")
        with _locked(self._folder / name):
            shutil.rmtree(self._folder / name, ignore_errors=True)


def erase_jobs_with(workspace: Path, study_ids: Collection[str]) -> None:
    for path in (workspace / JOBS).glob(f"*/{JOB_FILE}"):
        if any(sample.study_id in study_ids for sample in Job.load(path.parent).samples):
            with _locked(path.parent):
                shutil.rmtree(path.parent)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with FileLock(folder.with_name(f"{folder.name}.lock"), timeout=0, mode=0o600):
            yield
    except Timeout as error:
        raise UserError(f"The job {folder.name} is running; stop it first") from error
