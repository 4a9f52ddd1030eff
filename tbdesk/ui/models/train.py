"""Starts training jobs, and follows them."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QProgressBar, QWidget

from tbdesk.desk.models.modelling import Modelling
from tbdesk.desk.models.sampling import Purpose
from tbdesk.desk.models.training_queue import Queued, TrainingQueue
from tbdesk.domain.language import Message, to_translate, tr
from tbdesk.domain.tasks import TASKS, TB
from tbdesk.training.job_file import Job
from tbdesk.training.named_recipes import RECIPES
from tbdesk.training.recipe_settings import options
from tbdesk.training.recipes import NetworkRecipe, TrainedEnsembleRecipe
from tbdesk.ui import dialogs, files, widgets
from tbdesk.ui.models import parts
from tbdesk.ui.models.recipe_form import RecipeForm
from tbdesk.ui.session import Session
from tbdesk.ui.theme import LINE

_PLOTTED_LOSSES = 400
_STATES = {
    "waiting": to_translate("Waiting"),
    "running": to_translate("Running"),
    "stopping": to_translate("Stopping"),
    "stopped": to_translate("Stopped"),
    "failed": to_translate("Failed"),
    "done": to_translate("Done"),
}


class TrainPage(QWidget):
    finished = Signal(str)

    def __init__(self, session: Session, modelling: Modelling, queue: TrainingQueue) -> None:
        super().__init__()
        self._session, self._modelling, self._queue = session, modelling, queue
        self._announced: set[Queued] = set()
        self._shown: object = None
        self._weights = ""
        parts.page(self, widgets.row(self._new_job_panel(), self._jobs_panel()))
        self._offer_recipes()
        self._ticking = QTimer(self, interval=400)
        self._ticking.timeout.connect(self._tick)
        self._tick()

    @property
    def chosen(self) -> Queued | None:
        return self._queue.jobs[self.jobs.currentRow()] if 0 <= self.jobs.currentRow() < len(self._queue.jobs) else None

    def _new_job_panel(self) -> QWidget:
        self.task = widgets.Choice({task: tr(task.title) for task in TASKS.values()})
        self.recipe, self.about = widgets.Choice(), widgets.label(role="quiet")
        self.name = QLineEdit(self._queue.free_name(f"trained-{date.today()}"))
        counts = {count: tr("{count} folds", count=count) for count in (3, 5, 10)}
        self.folds = widgets.Choice({0: tr("As usual")} | counts)
        self.weights = widgets.button(tr("From the internet, if needed"), self._choose_weights)
        self.form = RecipeForm()
        more = widgets.holder(
            widgets.column(
                self.form, parts.form((tr("Cross-validation"), self.folds), (tr("Published weights"), self.weights))
            )
        )
        self.show_settings = QCheckBox(tr("Change its settings"))
        self.show_settings.toggled.connect(more.setVisible)
        more.hide()
        self.start = parts.Runner(self._session, tr("Start training"), self._start, "play", "primary")
        self.task.chosen.connect(self._offer_recipes)
        self.recipe.chosen.connect(self._show_recipe)
        advice = tr(
            "It learns from the labels, test results, lesions and masks in this workspace, "
            "and is measured on patients whom it did not learn from. You can go on working meanwhile."
        )
        main = parts.form((tr("Task"), self.task), (tr("Recipe"), self.recipe), (tr("Name"), self.name))
        panel = parts.side_panel(
            main, self.about, self.show_settings, more, widgets.label(advice, "quiet"), None, width=370
        )
        holder = widgets.holder(widgets.column(panel, self.start))
        holder.setFixedWidth(370)
        return holder

    def _jobs_panel(self) -> QWidget:
        self.jobs = widgets.Table()
        self.jobs.setFixedHeight(112)
        self.jobs.setTabKeyNavigation(False)
        self.jobs.itemSelectionChanged.connect(self._show)
        self.stop = widgets.button(tr("Stop"), partial(self._with_chosen, self._queue.stop), "stop")
        self.resume = widgets.button(
            tr("Resume"), partial(self._with_chosen, lambda job: self._queue.start(job.name)), "play"
        )
        self.discard = widgets.button(tr("Discard"), partial(self._with_chosen, self._queue.discard), "close")
        self.bar, self.report = QProgressBar(textVisible=False), parts.DescriptionView()
        losses, self.loss_curve = parts.plot(tr("Step"), tr("Loss"))
        self._raw_losses = losses.plot(pen=LINE)
        self._raw_losses.setZValue(-1)
        aucs, self.auc_curve = parts.plot(tr("Step"), tr("AUC, held out"))
        aucs.setYRange(0.4, 1)
        aucs.setXLink(losses)
        parts.dotted(self.auc_curve)
        self._plots = widgets.holder(widgets.row(losses, aucs))
        self._plots.setFixedHeight(180)
        top = widgets.row(self.jobs, widgets.column(self.stop, self.resume, self.discard, None))
        layout = widgets.column(top, self.bar, self._plots, widgets.scrolling(self.report))
        layout.setStretch(3, 1)
        return widgets.holder(layout)

    def _offer_recipes(self, *_: object) -> None:
        self.recipe.offer({name: name for name in RECIPES[self.task.value]})
        self._show_recipe()

    def _show_recipe(self, *_: object) -> None:
        task = self.task.value
        recipe, about = RECIPES[task][self.recipe.value]
        self.about.setText(tr(about))
        members = models = self._modelling.names(TB if task.is_cross_validated else task)
        if isinstance(recipe, TrainedEnsembleRecipe):
            members = [name for name, each in RECIPES[task].items() if type(each.recipe) is NetworkRecipe]
        self.form.show_options(own := options(recipe), models, members)
        if "members" in own:
            self.show_settings.setChecked(True)

    def _choose_weights(self) -> None:
        folder = files.choose_folder(self, tr("A folder from: tbdesk models pack"))
        self._weights = str(folder or "")
        self.weights.setText(widgets.literal(self._weights[-24:]) or tr("From the internet, if needed"))

    def _start(self) -> None:
        task, queue, name = self.task.value, self._queue, self.name.text().strip()
        recipe, settings, folds = self.recipe.value, self.form.settings(), self.folds.value

        def plan(_: object) -> tuple[list[Job], list[Message]]:
            examples, notes = self._modelling.gather(task, Purpose.TRAINING)
            return queue.plan(name, task, recipe, settings, examples, folds, self._weights), notes

        def begin(jobs: list[Job]) -> None:
            self.start.run(lambda _: queue.write(jobs), lambda _: self._enqueue(jobs))

        def ask(planned: tuple[list[Job], list[Message]]) -> None:
            jobs, notes = planned
            if notes:
                dialogs.confirm(self, "\n".join(map(tr, notes)), tr("Train without them"), lambda: begin(jobs))
            else:
                begin(jobs)

        self.start.run(plan, ask)

    def _enqueue(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._queue.start(job.name)
        self._tick()
        self.jobs.selectRow(len(self._queue.jobs) - len(jobs))
        self.name.setText(self._queue.free_name(f"trained-{date.today()}"))

    def _with_chosen(self, act: Callable[[Queued], object]) -> None:
        if job := self.chosen:
            with self._session.attempt():
                act(job)
            self._tick()
            self.jobs.selectRow(next((row for row, other in enumerate(self._queue.jobs) if other.name == job.name), 0))

    def _tick(self) -> None:
        jobs, row = self._queue.jobs, max(0, self.jobs.currentRow())
        (self._ticking.start if any(self._queue.is_busy_with(job.name) for job in jobs) else self._ticking.stop)()
        self.jobs.fill(
            [(tr("Job"), tr("State"), ""), *((job.name, tr(_STATES[job.state]), _status(job)) for job in jobs)]
        )
        self.jobs.selectRow(min(row, len(jobs) - 1))
        for job in jobs:
            if job.state in ("done", "failed") and job not in self._announced:
                self._announced.add(job)
                if job.report:
                    self._session.said.emit(tr("Training {name} is done", name=job.name))
                else:
                    self._session.said.emit(tr("Training {name} failed: {cause}", name=job.name, cause=tr(job.message)))
                self.finished.emit(job.name)
        self._show()

    def _show(self) -> None:
        job = self.chosen
        if (state := (job, job.state, job.progress, len(job.notes)) if job else "none") == self._shown:
            return
        self._shown = state
        self.stop.setEnabled(bool(job and self._queue.is_busy_with(job.name)))
        self.stop.setText(tr("Stop now") if job and job.state == "stopping" else tr("Stop"))
        self.resume.setEnabled(bool(job and job.state in ("stopped", "failed")))
        self.discard.setEnabled(bool(job and not self.stop.isEnabled()))
        job = job or Queued("", "stopped")
        self.bar.setVisible(job.state == "running")
        self.bar.setRange(0, max(1, job.progress.total))
        self.bar.setValue(job.progress.done if job.state == "running" else 0)
        losses, aucs = np.array(job.losses), list(job.aucs)
        stride, steps = 1 + len(losses) // _PLOTTED_LOSSES, np.arange(1, len(losses) + 1)
        self._plots.setVisible(len(losses) > 1)
        self._raw_losses.setData(steps[::stride], losses[::stride])
        self.loss_curve.setData(steps[::stride], smoothed(losses)[::stride])
        self.auc_curve.setData([step for step, _ in aucs], [auc for _, auc in aucs])
        if job.report:
            self.report.show_description(
                self._modelling.describe(job.name) if self._modelling.is_stored(job.name) else []
            )
        else:
            self.report.show_description([tr(text) for text in (job.message, *job.notes) if text])


def smoothed(losses: Sequence[float] | np.ndarray) -> np.ndarray:
    """Returns a moving mean over a tenth of the run, or over five steps if that is more."""
    sums, ends = np.append(0, np.cumsum(losses)), np.arange(1, len(losses) + 1)
    starts = np.maximum(0, ends - max(5, len(losses) // 10))
    return (sums[ends] - sums[starts]) / (ends - starts)


def _status(job: Queued) -> str:
    if job.state != "running":
        return tr("Stored, and not active") if job.report else tr(job.message)
    doing = parts.progress_text(job.progress) if job.progress.stage else tr("Starting…")
    if job.seconds_left is None:
        return doing
    if job.seconds_left >= 90:
        return tr("{doing}, about {left:.0f} min left", doing=doing, left=job.seconds_left / 60)
    return tr("{doing}, about {left:.0f} s left", doing=doing, left=job.seconds_left)
