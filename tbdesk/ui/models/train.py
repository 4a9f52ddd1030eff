"""Starts training jobs, and follows them."""

from collections.abc import Callable
from datetime import date
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QListWidget, QProgressBar, QWidget

from tbdesk.desk.models.sampling import gather
from tbdesk.desk.models.training_queue import Queued, TrainingQueue
from tbdesk.domain.language import tr
from tbdesk.reports.folded_text import describe_training
from tbdesk.training.job_file import Job
from tbdesk.training.recipes import RECIPES
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.models import parts
from tbdesk.ui.session import Session
from tbdesk.ui.theme import ACCENT

_PLOTTED_LOSSES = 400


class TrainPage(QWidget):
    finished = Signal(str)

    def __init__(self, session: Session, queue: TrainingQueue) -> None:
        super().__init__()
        self._session, self._queue = session, queue
        self._announced: set[Queued] = set()
        self._shown: object = None
        self._weights = ""
        self.task, self.recipe, self.about = (
            widgets.Choice(parts.TASK_TITLES),
            widgets.Choice(),
            widgets.label(role="quiet"),
        )
        self.name = QLineEdit(f"clinic-{date.today()}")
        self.settings = QLineEdit(placeholderText="epochs=10 rate=0.001,0.0001")
        self.settings.setToolTip(tr("Optional. Several values with commas make a sweep, with a model for each"))
        self.folds = widgets.Choice(
            {0: tr("Usual")} | {count: tr("{count} folds").format(count=count) for count in (3, 5, 10)}
        )
        self.weights = widgets.button(tr("From the internet, if needed"), self._choose_weights)
        self.start = parts.Runner(session, tr("Start training"), self._start)
        self.task.chosen.connect(self._offer_recipes)
        self.recipe.chosen.connect(lambda name: self.about.setText(tr(RECIPES[self.task.value][name][1])))
        self._offer_recipes("tb")
        form = QFormLayout()
        for title, widget in (
            (tr("Task"), self.task),
            (tr("Recipe"), self.recipe),
            ("", self.about),
            (tr("Name"), self.name),
            (tr("Settings"), self.settings),
            (tr("Cross-validation"), self.folds),
            (tr("Backbone weights"), self.weights),
        ):
            form.addRow(title, widget)

        self.jobs = QListWidget()
        self.jobs.currentRowChanged.connect(self._show)
        self.stop, self.resume, self.discard = (
            widgets.button(title, partial(self._with_chosen, act))
            for title, act in (
                (tr("Stop"), queue.stop),
                (tr("Resume"), lambda job: queue.start(job.name)),
                (tr("Discard"), queue.discard),
            )
        )
        advice = widgets.label(
            tr(
                "It learns from the labels, test results, lesions and masks in this workspace, "
                "and is measured on patients whom it did not learn from. You can go on working meanwhile."
            ),
            "quiet",
        )
        left = widgets.holder(
            widgets.column(
                form,
                advice,
                self.start,
                widgets.heading(tr("Jobs")),
                self.jobs,
                widgets.row(self.stop, self.resume, self.discard),
            )
        )
        left.setFixedWidth(380)
        self.status, self.bar, self.report = (
            widgets.label(role="strong"),
            QProgressBar(textVisible=False),
            parts.text_box(),
        )
        (losses, self.loss_curve), (aucs, self.auc_curve) = (
            parts.plot(tr("Step"), tr("Loss")),
            parts.plot(tr("Step"), tr("AUC, held out")),
        )
        aucs.setYRange(0.4, 1)
        aucs.setXLink(losses)
        self.auc_curve.setSymbol("o")
        self.auc_curve.setSymbolSize(6)
        self.auc_curve.setSymbolBrush(ACCENT)
        right = widgets.column(self.status, self.bar, widgets.row(losses, aucs), self.report)
        right.setStretch(2, 1)
        right.setStretch(3, 1)
        self.setLayout(widgets.row(left, right, margin=10))
        self._ticking = QTimer(self, interval=400)
        self._ticking.timeout.connect(self._tick)
        self._ticking.start()
        self._tick()

    @property
    def chosen(self) -> Queued | None:
        return self._queue.jobs[self.jobs.currentRow()] if 0 <= self.jobs.currentRow() < len(self._queue.jobs) else None

    def _offer_recipes(self, task: str) -> None:
        self.recipe.offer({name: name for name in RECIPES[task]})
        self.recipe.chosen.emit(self.recipe.value)

    def _choose_weights(self) -> None:
        self._weights = QFileDialog.getExistingDirectory(self, tr("A folder from: tbdesk models pack"))
        self.weights.setText(self._weights[-28:].replace("&", "&&") or tr("From the internet, if needed"))

    def _start(self) -> None:
        task, queue = self.task.value, self._queue
        name, recipe, settings, folds = (
            self.name.text().strip(),
            self.recipe.value,
            self.settings.text().split(),
            self.folds.value,
        )

        def plan(_: object) -> tuple[list[Job], list[str]]:
            samples, notes = gather(self._session.desk.records, task, "train")
            return queue.plan(name, task, recipe, settings, samples, folds, self._weights), notes

        def begin(jobs: list[Job]) -> None:
            self.start.run(lambda _: queue.write(jobs), lambda _: self._enqueue(jobs))

        def ask(planned: tuple[list[Job], list[str]]) -> None:
            jobs, notes = planned
            if notes:
                dialogs.confirm(self, "\n".join(notes), tr("Train without them"), lambda: begin(jobs))
            else:
                begin(jobs)

        self.start.run(plan, ask)

    def _enqueue(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._queue.start(job.name)
        self._tick()
        self.jobs.setCurrentRow(len(self._queue.jobs) - len(jobs))

    def _with_chosen(self, act: Callable[[Queued], object]) -> None:
        if job := self.chosen:
            with self._session.attempt():
                act(job)
            self._tick()
            self.jobs.setCurrentRow(
                next((row for row, other in enumerate(self._queue.jobs) if other.name == job.name), 0)
            )

    def _tick(self) -> None:
        jobs = self._queue.jobs
        lines = [f"{job.name}: {job.state}" for job in jobs]
        if lines != [self.jobs.item(row).text() for row in range(self.jobs.count())]:
            row = max(0, self.jobs.currentRow())
            self.jobs.clear()
            self.jobs.addItems(lines)
            self.jobs.setCurrentRow(min(row, len(lines) - 1))
        for job in jobs:
            if job.state in ("done", "failed") and job not in self._announced:
                self._announced.add(job)
                self._session.said.emit(
                    tr("Training {name} is done").format(name=job.name)
                    if job.report
                    else tr("Training {name} failed: {message}").format(name=job.name, message=job.message)
                )
                self.finished.emit(job.name)
        self._show()

    def _show(self) -> None:
        job = self.chosen
        state = (job, job.state, job.progress, len(job.notes)) if job else "none"
        if state == self._shown:
            return
        self._shown = state
        self.stop.setEnabled(bool(job and self._queue.is_busy_with(job.name)))
        self.stop.setText(tr("Stop now") if job and job.state == "stopping" else tr("Stop"))
        self.resume.setEnabled(bool(job and job.state in ("stopped", "failed")))
        self.discard.setEnabled(bool(job and not self.stop.isEnabled()))
        job = job or Queued("", "stopped")
        self.status.setText(_status(job) if job.name else tr("No job yet"))
        self.bar.setRange(0, max(1, job.progress.total))
        self.bar.setValue(job.progress.done if job.state == "running" else 0)
        stride = 1 + len(job.losses) // _PLOTTED_LOSSES
        losses = job.losses[::stride]
        self.loss_curve.setData(list(range(1, len(losses) * stride + 1, stride)), losses)
        aucs = list(job.aucs)
        self.auc_curve.setData([step for step, _ in aucs], [auc for _, auc in aucs])
        text = describe_training(job.report) if job.report else "\n".join(job.notes)
        if text != self.report.toPlainText():
            self.report.setPlainText(text)


def _status(job: Queued) -> str:
    if job.state == "running":
        left = job.seconds_left
        remaining = (
            ""
            if left is None
            else tr(", about {left:.0f} min left").format(left=left / 60)
            if left >= 90
            else tr(", about {left:.0f} s left").format(left=left)
        )
        return parts.progress_text(job.progress) + remaining if job.progress.stage else tr("Starting…")
    return (
        tr("Done. It is stored, and not active: see the Models page")
        if job.report
        else f"{job.state.capitalize()}. {job.message}"
    )
