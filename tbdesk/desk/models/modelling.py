"""Listing, measuring, activating and moving models."""

import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tbdesk.desk.desk import Desk
from tbdesk.desk.models.sampling import Gathered, Purpose, gather, with_files
from tbdesk.desk.models.training_queue import erase_jobs_with, training_context
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import DamagedModel, UserError
from tbdesk.domain.language import Message, as_message, tr
from tbdesk.domain.tasks import TASKS, Task
from tbdesk.domain.thresholds import Setting
from tbdesk.evaluation import calibration, descriptions, figures
from tbdesk.evaluation.descriptions import Description, Table
from tbdesk.evaluation.predictions import Predictions
from tbdesk.evaluation.records import Evaluation, TrainingReport
from tbdesk.jobs.progress import Progress
from tbdesk.jobs.worker import Worker
from tbdesk.models import transfer
from tbdesk.models.bundle import CARD, Bundle
from tbdesk.screening import calls
from tbdesk.sheets import imageclef
from tbdesk.training import job
from tbdesk.training.data.example import Example
from tbdesk.training.data.splitting import with_notes
from tbdesk.training.job_file import Job

T = TypeVar("T")
OnProgress = Callable[[Progress], None]


class Measurement(NamedTuple):
    bundle: Bundle
    predictions: Predictions
    threshold: float | None
    """Where a model of two classes has its figures taken: its rule-out threshold, or 0.5 if it has none."""
    notes: list[Message]

    def evaluation(self) -> Evaluation:
        return figures.evaluate(self.predictions, self.threshold, self.bundle.name, self.bundle.hash, self.notes)


class Listed(NamedTuple):
    name: str
    task: Task | None = None
    """A damaged model has none."""
    is_active: bool = False
    rule_out: str = ""
    kind: str = ""


class Modelling:
    """The methods that take `on_progress` are slow, and belong in a thread."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self._choices = desk, desk.choices
        self._catalogue = desk.choices.catalogue
        self._workers: set[Worker] = set()

    def open(self, name: str, task: Task | None = None) -> Bundle:
        return self._catalogue.open(name, task.name if task else "")

    def names(self, task: Task) -> list[str]:
        return [bundle.name for bundle in self._catalogue.bundles() if bundle.task == task.name]

    def active_name(self, task: Task) -> str:
        return bundle.name if (bundle := self.desk.models.for_task(task.name)) else ""

    def gather(self, task: Task, purpose: Purpose, sheets: Sequence[Path] = ()) -> Gathered:
        return gather(self.desk.records, task, purpose, sheets)

    def measure(self, bundles: Sequence[Bundle], gathered: Gathered, on_progress: OnProgress) -> list[Measurement]:
        """Measures all on the same studies."""
        if not bundles:
            raise UserError(Message("There is no model to measure. Train one first"))
        task = TASKS[bundles[0].task]
        if task.learns_masks:
            raise UserError(Message("A lung segmenter is measured when it is trained; its page shows the figures"))
        lack = Message(
            "Measuring needs studies of at least two of these labels: {labels}", labels=", ".join(task.classes)
        )
        if len({example.label for example in gathered.examples}) < 2:
            raise with_notes(lack, gathered.notes)
        predicted, notes = self.score(bundles, gathered.examples, on_progress)
        if len(set(predicted[0].truth)) < 2:
            raise with_notes(lack, notes)
        return [
            Measurement(
                bundle,
                predictions,
                (self.rule_out(bundle) or 0.5) if task.is_binary else None,
                [*gathered.notes, *notes, *self._caveats(bundle, predictions)],
            )
            for bundle, predictions in zip(bundles, predicted, strict=True)
        ]

    def score(
        self, bundles: Sequence[Bundle], examples: Sequence[Example], on_progress: OnProgress
    ) -> tuple[list[Predictions], list[Message]]:
        context = training_context(self.desk, TASKS[bundles[0].task])
        predicted, notes = self.in_child(on_progress, job.score, examples, bundles, context)
        return predicted, list(map(as_message, notes))

    def train_now(self, planned: Job, on_progress: OnProgress) -> TrainingReport:
        """Runs a short job outside the queue. It cannot be resumed, and leaves only its model."""
        context = training_context(self.desk, TASKS[planned.task])
        folder = context.cache / planned.name
        try:
            shutil.rmtree(folder, ignore_errors=True)
            planned.save(folder)
            return self.in_child(on_progress, job.train, folder, context)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def write_run(self, bundle: Bundle, scans: Path, target: Path, on_progress: OnProgress) -> int:
        """Writes an ImageCLEF run file for a sheet or a folder of scans, and returns how many there were."""
        if not (task := TASKS[bundle.task]).reads_scans:
            raise UserError(Message("A run file needs a model of CT scans, and {name} is not one", name=bundle.name))
        examples, notes = with_files(self.gather(task, Purpose.ANSWERS, [scans]).examples)
        if notes or not examples:
            raise with_notes(
                Message("A run file needs every CT scan of {name}, and at least one", name=scans.name), notes
            )
        ids = imageclef.run_ids(example.source.path for example in examples if example.source)
        answers = self.in_child(on_progress, job.answer, examples, bundle, training_context(self.desk, task))
        imageclef.write_run(target, task.name, ids, answers.outputs)
        return len(ids)

    def rule_out(self, bundle: Bundle) -> float | None:
        thresholds = self._choices.thresholds(bundle)
        return thresholds.rule_out if thresholds else None

    def activate(self, bundle: Bundle) -> None:
        self._choices.activate(bundle)
        self.desk.catch_up()

    def go_back(self, task: Task) -> None:
        self._choices.go_back(task.name)
        self.desk.catch_up()

    def listing(self, scale: int = 1) -> list[Listed]:
        """The window shows scores on a `scale` of 100."""
        rows = {name: Listed(name, kind=tr("Damaged")) for name in self._catalogue.names()}
        for bundle in self._catalogue.bundles():
            if bundle.task not in TASKS:  # A shipped part that nobody chooses.
                del rows[bundle.name]
                continue
            task, kind = TASKS[bundle.task], descriptions.describe_kind(bundle)
            rule_out = self._describe_rule_out(bundle, scale) if task.classifies_films else ""
            rows[bundle.name] = Listed(bundle.name, task, self.active_name(task) == bundle.name, rule_out, kind)
        return list(rows.values())

    def describe(self, name: str) -> Description:
        """Says how it compared when it was trained here. A shipped or an imported model has its `card` instead."""
        try:
            bundle = self.open(name)
        except DamagedModel as error:
            return [str(error)]
        parts: Description = []
        if (report := bundle.folder / job.REPORT).exists():
            parts = descriptions.describe_training(TrainingReport.unpacked(report.read_bytes()), bundle.refusal)
        elif not self.card(name):
            parts = [tr("It was trained elsewhere. Evaluate it on your own labels before you use it.")]
        return [*parts, caution] if (caution := self.caution(bundle)) else parts

    def card(self, name: str) -> str:
        """Returns the model's card in Markdown, if it has one and was not trained here."""
        try:
            folder = self.open(name).folder
            return "" if (folder / job.REPORT).exists() else (folder / CARD).read_text("utf-8", "replace")
        except (OSError, DamagedModel):
            return ""

    def caution(self, bundle: Bundle) -> str:
        task = TASKS[bundle.task]
        if bundle.refusal and task.uses_history:
            return tr("Until a model passes, MDR is estimated from treatment history.")
        if task.is_triage and self.rule_out(bundle) is None and not self._choices.standing(bundle.hash):
            return tr("It has no rule-out threshold, so it calls nobody normal until it is calibrated.")
        return ""

    def export_model(self, name: str, target: Path) -> None:
        transfer.export_model(self.open(name), target)

    def import_model(self, path: Path, name: str | None = None) -> Bundle:
        return transfer.import_model(self._catalogue, path, name, calls.try_out)

    def is_stored(self, name: str) -> bool:
        return name in self._catalogue.names() and self._catalogue.is_stored(name)

    def delete(self, name: str) -> None:
        if not self.is_stored(name):
            raise UserError(Message("{name} is not one of this clinic's stored models", name=name))
        if name in map(self._choices.active, TASKS):
            raise UserError(Message("{name} is active; activate another model first", name=name))
        assert self._catalogue.stored
        shutil.rmtree(self._catalogue.stored / name)

    def holding_pixels_of(self, study_ids: Collection[str]) -> list[Bundle]:
        ids = set(study_ids)
        return [bundle for bundle in self._catalogue.bundles() if bundle.holds_pixels and bundle.trained_on() & ids]

    def forget(self, study_ids: Collection[str]) -> None:
        """Takes the studies out of stopped jobs and out-of-fold scores, and deletes any SVM that holds their films."""
        ids = set(study_ids)
        erase_jobs_with(self.desk.database.folder, ids)
        for bundle in self.holding_pixels_of(ids):
            if self._choices.active(bundle.task) == bundle.name:
                self._choices.activate(self.open(TASKS[bundle.task].default_model))
            self.delete(bundle.name)
        for part in (part for bundle in self._catalogue.bundles() for part in bundle.parts()):
            if (logits := part.out_of_fold()).keys() & ids:
                part.save_out_of_fold({study_id: logits[study_id] for study_id in logits.keys() - ids})

    def erase_patient(self, study: Study) -> None:
        """Erases the study's person, or the study alone if it has none."""
        if chart := self.desk.people.chart_of(study.id, also_in_collection=True):
            self.erase_person(chart.person.id)
        else:
            self.forget([study.id])
            self.desk.erase_patient(study)

    def erase_person(self, person_id: str) -> None:
        if chart := self.desk.people.chart(person_id):
            self.forget([study.id for study in (*chart.studies, *chart.set_aside)])
            self.desk.erase_person(person_id)

    def in_child(self, on_progress: OnProgress, function: Callable[..., T], *arguments: Any) -> T:
        worker = Worker()
        self._workers.add(worker)
        try:
            return worker.supervise(on_progress, function, *arguments)
        finally:
            worker.stop()
            self._workers.discard(worker)

    def close(self) -> None:
        """Ends the work that is in progress."""
        for worker in list(self._workers):
            worker.close()

    def _describe_rule_out(self, bundle: Bundle, scale: int) -> str:
        standing = [each for each in self._choices.standing(bundle.hash) if each.model_hash == bundle.hash]
        if any(each.machine for each in standing):
            return tr("by machine (calibrated)")
        if (rule_out := self.rule_out(bundle)) is None:
            return tr("none")
        rule_out *= scale
        return tr("{threshold:.4g} (calibrated)", threshold=rule_out) if standing else f"{rule_out:.4g}"

    def _caveats(self, bundle: Bundle, predictions: Predictions) -> list[Message]:
        caveats = []
        if count := len(bundle.out_of_fold().keys() & set(predictions.study_ids)):
            caveats.append(
                Message(
                    "{name} trained on {count} of these films, "
                    "so each of those has the score of a fit that did not see it",
                    name=bundle.name,
                    count=count,
                )
            )
        if self._choices.calibration(bundle.hash):
            caveats.append(
                Message(
                    "Its threshold was calibrated here. "
                    "On the films that it was calibrated on, its rates are fitted ones"
                )
            )
        return caveats


def ranked(
    measured: Sequence[Measurement], fixed: str, share: float, setting: Setting
) -> tuple[Table, list[Measurement]]:
    """Orders models by specificity at a `fixed` sensitivity of `share`, or the reverse. Returns a table as well."""
    if any(each.threshold is None for each in measured):
        raise UserError(Message("Only models with two labels can be ranked; evaluate each of these"))
    if fixed == "sensitivity":
        other, title = "specificity", tr("Specificity at {share:.0%} sensitivity", share=share)
    else:
        other, title = "sensitivity", tr("Sensitivity at {share:.0%} specificity", share=share)

    def point(predictions: Predictions) -> calibration.Consequences:
        is_flagged = predictions.scores >= figures.threshold_at(predictions, fixed, share)
        return calibration.consequences(predictions.is_positive, is_flagged, setting)

    found = sorted(((point(each.predictions), each) for each in measured), key=lambda pair: -getattr(pair[0], other))
    saved = tr("Tests saved in 1,000, at {prevalence:.2%}", prevalence=setting.prevalence)
    table: Table = [(tr("Model"), tr("Studies"), tr("AUC"), title, saved)]
    for rates, (bundle, predictions, *_) in found:
        area = figures.auc(predictions.is_positive, predictions.scores)
        cells = (f"{area:.3f}", f"{getattr(rates, other):.1%}", f"{rates.tests_saved:.0f}")
        table.append((bundle.name, str(len(predictions)), *cells))
    return table, [each for _, each in found]
