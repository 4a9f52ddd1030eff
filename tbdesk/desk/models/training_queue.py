"""Training jobs, one at a time. A thread supervises each one's child process."""

import asyncio
import contextlib
import itertools
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import TB, Task
from tbdesk.evaluation.records import TrainingReport
from tbdesk.jobs.progress import Progress, Stopped
from tbdesk.jobs.worker import Worker
from tbdesk.training import building, job
from tbdesk.training.context import NeedsFreshProcess, TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.splitting import check_enough
from tbdesk.training.job_file import JOB_FILE, Job
from tbdesk.training.named_recipes import named
from tbdesk.training.recipe_settings import sweep
from tbdesk.workspace.database import CACHE

JOBS = "jobs"
MOST_FOLDS = 20
_CHECKPOINT_GRACE_S = 15
_CAN_GO_ON = Message("It can go on")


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
    report: TrainingReport | None = None
    _stage_began: tuple[float, int] = (0, 0)

    def take(self, progress: Progress) -> None:
        if progress.note:
            if progress.note not in self.notes:
                self.notes.append(progress.note)
            return
        if progress.stage != self.progress.stage or progress.done < self.progress.done:
            self._stage_began = time.monotonic(), progress.done
        began, first = self._stage_began
        steps = progress.done - first
        self.seconds_left = (time.monotonic() - began) / steps * (progress.total - progress.done) if steps > 0 else None
        self.progress = progress
        if progress.loss is not None:
            self.losses.append(progress.loss)
        if progress.auc is not None:
            self.aucs.append((len(self.losses), progress.auc))


class TrainingQueue:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._folder = desk.database.folder / JOBS
        self._worker: Worker | None = None
        self._task: asyncio.Task[None] | None = None
        self.on_progress: Callable[[Progress], None] = lambda progress: None
        """Called on the supervising thread."""
        self.jobs = [
            Queued(path.parent.name, "stopped", _CAN_GO_ON) for path in sorted(self._folder.glob(f"*/{JOB_FILE}"))
        ]

    def plan(
        self,
        name: str,
        task: Task,
        recipe: str,
        settings: Mapping[str, Sequence[str]],
        examples: Sequence[Example],
        folds: int = 0,
        weights_folder: str = "",
    ) -> list[Job]:
        """Returns one job, or one for each run of a sweep. Raises for whatever can be known to fail."""
        variants, context = sweep(named(task, recipe), settings), training_context(self._desk, task)
        if folds and not 2 <= folds <= MOST_FOLDS:
            raise UserError(Message("Cross-validation takes from 2 to {most} folds", most=MOST_FOLDS))
        check_enough(task, examples, folds)
        jobs = []
        for number, (variant, made) in enumerate(variants, start=1):
            own_name = f"{name}-{number}" if variant else name
            context.catalogue.place_for(own_name)
            building.check(made, context)
            jobs.append(Job(own_name, task.name, asdict(made), tuple(examples), folds, weights_folder, variant))
        return jobs

    def free_name(self, stem: str) -> str:
        """Returns `stem`, with a number after it if a model or a job has that name."""
        taken = {
            name.casefold() for name in (*self._desk.choices.catalogue.names(), *(each.name for each in self.jobs))
        }
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in names if name.casefold() not in taken)

    def write(self, jobs: Sequence[Job]) -> None:
        """Each takes the place of a stopped job of its name."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for each in jobs:
            self._remove_folder(each.name)
            each.save(self._folder / each.name)

    def start(self, name: str) -> Queued:
        """Queues a job that was written, or that stopped."""
        queued = Queued(name)
        self.jobs = [*(other for other in self.jobs if other.name != name), queued]
        if self._task is None or self._task.done():
            self._task = asyncio.ensure_future(self._work())
        return queued

    def is_busy_with(self, name: str) -> bool:
        return any(queued.name == name and queued.state in ("waiting", "running", "stopping") for queued in self.jobs)

    def stop(self, queued: Queued) -> None:
        """Stops the job after its present step, or at once if it is asked a second time."""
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
                queued.state, queued.message = ("stopped", _CAN_GO_ON) if was_asked else ("failed", error.message)
            self._worker = None

    def _supervise(self, queued: Queued, worker: Worker) -> TrainingReport:
        def take(progress: Progress) -> None:
            queued.take(progress)
            self.on_progress(progress)

        folder, context = self._folder / queued.name, training_context(self._desk, TB)
        context.catalogue.place_for(queued.name)
        if not folder.is_dir():
            raise UserError(Message("There is no stopped job of this name"))
        with _locked(folder):
            report = None
            while report is None:
                try:
                    report = worker.supervise(take, job.train, folder, context)
                except NeedsFreshProcess:
                    if queued.state == "stopping":
                        raise Stopped(Message("Stopped")) from None
                finally:
                    worker.stop()
            shutil.rmtree(folder, ignore_errors=True)
        return report

    def _remove_folder(self, name: str) -> None:
        if self.is_busy_with(name):
            raise UserError(Message("The job {name} is in the queue already", name=name))
        with _locked(self._folder / name):
            shutil.rmtree(self._folder / name, ignore_errors=True)


def training_context(desk: Desk, task: Task) -> TrainingContext:
    return TrainingContext(task, desk.choices.catalogue, models=desk.models, cache=desk.database.folder / CACHE)


def erase_jobs_with(workspace: Path, study_ids: Collection[str]) -> None:
    for path in (workspace / JOBS).glob(f"*/{JOB_FILE}"):
        text = path.read_text("utf-8", "replace")  # A job that can no longer be loaded may still name the patient.
        if any(study_id in text for study_id in study_ids):
            with _locked(path.parent):
                shutil.rmtree(path.parent)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with FileLock(folder.with_name(f"{folder.name}.lock"), timeout=0, mode=0o600):
            yield
    except Timeout as error:
        raise UserError(Message("The job {name} is running; stop it first", name=folder.name)) from error
