"""Measuring, calibrating, activating and moving models."""

import contextlib
import json
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tbdesk.desk.desk import Desk
from tbdesk.desk.models.sampling import Gathered, gather
from tbdesk.desk.models.training_queue import erase_jobs_with
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.annotations import FOLDED_TASKS, LUNGS_TASK, MODEL_TASKS, SCAN_TASKS
from tbdesk.domain.errors import DamagedModel, UserError
from tbdesk.domain.samples import Case, case_of
from tbdesk.domain.thresholds import Bands, Setting, Thresholds
from tbdesk.domain.triage import Outcome
from tbdesk.evaluation import calibration
from tbdesk.evaluation import figures as evaluation
from tbdesk.evaluation.classes import class_figures
from tbdesk.jobs.progress import Progress
from tbdesk.jobs.worker import Worker
from tbdesk.models import transfer
from tbdesk.models.bundle import CARD, Bundle
from tbdesk.models.catalogue import DEFAULTS
from tbdesk.reports import folded_text, model_text
from tbdesk.screening import calls
from tbdesk.sheets import imageclef
from tbdesk.training import job
from tbdesk.workspace.choices import Calibration
from tbdesk.workspace.database import CACHE
from tbdesk.workspace.studies import now

T = TypeVar("T")
_FITTED = "Its threshold was calibrated here. On the films that it was calibrated on, its rates are fitted ones"


class Measurement(NamedTuple):
    bundle: Bundle
    cases: list[Case]
    cut: float
    """Where the model's own figures are taken: its rule-out threshold, or 0.5 if it has none."""
    notes: list[str]

    def report(self) -> dict[str, Any]:
        return {
            "model": self.bundle.name,
            "model_hash": self.bundle.hash,
            **evaluation.full_report(self.cases, self.cut),
            "notes": self.notes,
        }


class Calibrating(NamedTuple):
    measured: Measurement
    thresholds: Thresholds
    coverage: calibration.Coverage

    def findings(self) -> list[str]:
        cases, coverage = self.measured.cases, self.coverage
        return [
            f"{sum(case.is_positive for case in cases)} of these {len(cases)} films are of TB.",
            f"Tested: {coverage.normal_tested} of {coverage.normal_screened} whom the model called normal, "
            f"and {coverage.flagged_tested} of {coverage.flagged_screened} whom it flagged.",
            *self.measured.notes,
        ]

    def propose(self, sensitivity: float) -> calibration.Proposal:
        return calibration.propose(
            self.measured.cases, sensitivity, self.thresholds.rule_out, self.thresholds.upper, self.coverage
        )


class Modelling:
    """The methods that take `on_progress` are slow, and belong in a thread."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._choices = desk, desk.choices
        self.catalogue = desk.choices.catalogue
        self._cache = desk.database.folder / CACHE
        self._workers: set[Worker] = set()

    def measure(
        self, bundles: Sequence[Bundle], gathered: Gathered, on_progress: Callable[[Progress], None]
    ) -> list[Measurement]:
        """All on the same films."""
        if any(bundle.task == LUNGS_TASK for bundle in bundles):
            raise UserError("A lung segmenter is measured when it is trained; `tbdesk models show` has its figures")
        if bundles[0].task == "mdr":
            return self._measure_resistance(bundles, gathered, on_progress)
        if bundles[0].task in FOLDED_TASKS:
            raise UserError(f"Only models with two labels can be ranked; evaluate each {bundles[0].task} model")
        if len({sample.label for sample in gathered.samples}) < 2:
            raise UserError(
                ". ".join([f"Measuring needs films of both classes, normal and {bundles[0].task}", *gathered.notes])
            )
        scored, notes = self._in_child(
            on_progress, job.score, gathered.samples, bundles, self._desk.models, self._desk.database.folder
        )
        if len({case.is_positive for case in scored[0]}) < 2:
            raise UserError(". ".join(["No films of one class are left to measure on", *notes]))
        return [
            Measurement(
                bundle,
                cases,
                self.rule_out(bundle) or 0.5,
                [*gathered.notes, *notes, *[_FITTED] * bool(self._choices.calibration(bundle.hash))],
            )
            for bundle, cases in zip(bundles, scored, strict=True)
        ]

    def measure_classes(
        self, bundle: Bundle, gathered: Gathered, on_progress: Callable[[Progress], None]
    ) -> dict[str, Any]:
        """For a model of TB type or of modality."""
        [judged], _, notes = self._in_child(on_progress, job.judge, gathered.samples, [bundle], self._cache)
        named = {"model": bundle.name, "model_hash": bundle.hash}
        return named | class_figures(judged) | {"notes": [*gathered.notes, *notes]}

    def write_run(self, bundle: Bundle, scans: Path, target: Path, on_progress: Callable[[Progress], None]) -> int:
        """An ImageCLEF run file for a sheet or a folder of scans. Returns how many there were."""
        if bundle.task not in SCAN_TASKS:
            raise UserError(
                f"A run file needs a model for {' or '.join(SCAN_TASKS)}, and {bundle.name} is for {bundle.task}"
            )
        samples, notes = gather(self._desk.records, bundle.task, "answer", [scans])
        if notes or not samples:
            raise UserError(". ".join([f"A run file needs every CT scan of {scans.name}, and at least one", *notes]))
        ids = imageclef.run_ids(sample.source.path for sample in samples)
        imageclef.write_run(
            target, bundle.task, ids, self._in_child(on_progress, job.answer, samples, bundle, self._cache).scores
        )
        return len(ids)

    def rule_out(self, bundle: Bundle) -> float | None:
        thresholds = self._choices.thresholds(bundle)
        return thresholds.rule_out if thresholds else None

    def prepare_calibration(
        self, bundle: Bundle, gathered: Gathered, on_progress: Callable[[Progress], None]
    ) -> Calibrating:
        thresholds = self._choices.thresholds(bundle)
        if bundle.task != "tb" or thresholds is None:
            raise UserError("Only a TB model can be calibrated")
        # Who was tested depended on the model that could call people normal at the time.
        flagger = next(
            other
            for other in (bundle, self._desk.models.tb, self.catalogue.open(DEFAULTS["tb"]))
            if self.rule_out(other) is not None
        )
        measured, *others = self.measure([bundle] if flagger is bundle else [bundle, flagger], gathered, on_progress)
        flagged = others[0] if others else measured
        normal_tested = sum(case.score < flagged.cut for case in flagged.cases)
        flagged_tested, tested = len(flagged.cases) - normal_tested, {sample.study_id for sample in gathered.samples}
        summaries = (study.summary for study in list(self._desk.records.studies.values()) if study.id not in tested)
        untested = [summary.outcome is Outcome.NORMAL for summary in summaries if summary and summary.score is not None]
        coverage = calibration.Coverage(
            normal_tested, normal_tested + sum(untested), flagged_tested, flagged_tested + untested.count(False)
        )
        return Calibrating(measured, thresholds, coverage)

    def apply(self, calibrating: Calibrating, rule_out: float) -> None:
        bundle, cases = calibrating.measured[:2]
        thresholds = Thresholds(rule_out, calibrating.thresholds.upper)
        bands = Bands.counted(
            thresholds, *([case.score for case in cases if case.is_positive == side] for side in (True, False))
        )
        with self._changing_thresholds(bundle):
            if self._choices.thresholds(bundle) != calibrating.thresholds:
                raise UserError("The thresholds have changed since this was worked out. Calibrate again")
            self._choices.calibrate(bundle, Calibration(thresholds, bands, self._desk.editor.reader, now()))

    def undo_calibration(self, bundle: Bundle) -> None:
        with self._changing_thresholds(bundle):
            self._choices.undo_calibration(bundle)

    def activate(self, bundle: Bundle) -> None:
        self._choices.activate(bundle)
        self._desk.catch_up()

    def go_back(self, task: str) -> None:
        self._choices.go_back(task)
        self._desk.catch_up()

    def active_name(self, task: str) -> str:
        return bundle.name if (bundle := self._desk.models.for_task(task)) else ""

    def of_task(self, task: str) -> list[Bundle]:
        return [bundle for bundle in self.catalogue.bundles() if bundle.task == task]

    def listing(self) -> model_text.Table:
        """A mark if it is active, then each model's name, task, rule-out threshold and kind."""
        rows: dict[str, Sequence[str]] = {name: ("", name, "", "", "Damaged") for name in self.catalogue.names()}
        for bundle in self.catalogue.bundles():
            rule_out, is_active = self.rule_out(bundle), self.active_name(bundle.task) == bundle.name
            threshold = (
                "" if bundle.task not in ("tb", "pneumonia") else "none" if rule_out is None else f"{rule_out:.4g}"
            )
            threshold += " (calibrated)" * bool(self._choices.calibration(bundle.hash))
            rows[bundle.name] = (
                "*" * is_active,
                bundle.name,
                bundle.task,
                threshold,
                model_text.describe_model(bundle),
            )
        return list(rows.values())

    def describe(self, name: str) -> str:
        """How it compared when it was trained here, or else its card."""
        try:
            bundle = self.catalogue.open(name)
        except DamagedModel as error:
            return str(error)
        report, card = bundle.folder / job.REPORT, bundle.folder / CARD
        if report.exists():
            return f"{folded_text.describe_training(json.loads(report.read_bytes()))}\n{self.caution(bundle)}"
        return (
            card.read_text("utf-8", "replace")
            if card.exists()
            else f"It was trained elsewhere. Evaluate it on your own labels before you use it. {self.caution(bundle)}"
        )

    def caution(self, bundle: Bundle) -> str:
        if bundle.refusal:
            return "Until a model passes, MDR is estimated from treatment history." * (bundle.task == "mdr")
        lacks_rule_out = bundle.task == "tb" and self.rule_out(bundle) is None
        return "It has no rule-out threshold, so it calls nobody normal until it is calibrated." * lacks_rule_out

    def import_model(self, path: Path, name: str | None = None) -> Bundle:
        return transfer.import_model(self.catalogue, path, name, calls.try_out)

    def delete(self, name: str) -> None:
        if name not in self.catalogue.names() or not self.catalogue.is_stored(name):
            raise UserError(f"{name} is not one of this clinic's stored models")
        if name in map(self._choices.active, MODEL_TASKS):
            raise UserError(f"{name} is active; activate another model first")
        assert self.catalogue.stored
        before = {bundle.hash for bundle in self.catalogue.bundles()}
        shutil.rmtree(self.catalogue.stored / name)
        for model_hash in before - {bundle.hash for bundle in self.catalogue.bundles()}:
            self._choices.forget_calibrations(model_hash)

    def holding_pixels_of(self, studies: Collection[Study]) -> list[Bundle]:
        stored = self.catalogue.bundles()
        return [
            bundle
            for bundle in stored
            if bundle.holds_pixels and not bundle.trained_on().isdisjoint(study.id for study in studies)
        ]

    def erase_patient(self, study: Study) -> None:
        """Also from stopped jobs, and with any SVM that holds the patient's film."""
        studies = self._desk.records.same_patient(study)
        erase_jobs_with(self._desk.database.folder, {each.id for each in studies})
        for bundle in self.holding_pixels_of(studies):
            if self._choices.active(bundle.task) == bundle.name:
                self._choices.activate(self.catalogue.open(DEFAULTS[bundle.task]))
            self.delete(bundle.name)
        self._desk.erase_patient(study)

    def close(self) -> None:
        for worker in list(self._workers):
            worker.close()

    def _measure_resistance(
        self, bundles: Sequence[Bundle], gathered: Gathered, on_progress: Callable[[Progress], None]
    ) -> list[Measurement]:
        judged, study_ids, notes = self._in_child(on_progress, job.judge, gathered.samples, bundles, self._cache)
        samples = {sample.study_id: sample for sample in gathered.samples}
        return [
            Measurement(
                bundle,
                [
                    case_of(samples[study_id], chance)
                    for study_id, chance in zip(study_ids, each.scores[:, 1].tolist(), strict=True)
                ],
                self.rule_out(bundle) or 0.5,
                [*gathered.notes, *notes],
            )
            for bundle, each in zip(bundles, judged, strict=True)
        ]

    def _in_child(self, on_progress: Callable[[Progress], None], function: Callable[..., T], *arguments: Any) -> T:
        worker = Worker()
        self._workers.add(worker)
        try:
            return worker.supervise(on_progress, function, *arguments)
        finally:
            worker.stop()
            self._workers.discard(worker)

    @contextlib.contextmanager
    def _changing_thresholds(self, bundle: Bundle) -> Iterator[None]:
        with self._desk.database.transaction():
            yield
            if thresholds := self._choices.thresholds(bundle):
                self._desk.records.store.apply_thresholds(bundle.hash, thresholds)
        self._desk.catch_up()


def ranked(
    measured: Sequence[Measurement], fixed: str, share: float, setting: Setting
) -> tuple[model_text.Table, list[Measurement]]:
    """A table by specificity at a `fixed` sensitivity of `share`, or the reverse, and the models in its order."""
    if not 0 < share <= 1:
        raise UserError(f"The {fixed} must be above 0 and at most 1")
    other = "specificity" if fixed == "sensitivity" else "sensitivity"
    found = [
        (calibration.consequences(each.cases, evaluation.threshold_at(each.cases, fixed, share), setting), each)
        for each in measured
    ]
    found.sort(key=lambda pair: -getattr(pair[0], other))
    titles = (
        "Model",
        "Films",
        "AUC",
        f"{other.capitalize()} at {share:.0%} {fixed}",
        f"Tests saved in 1,000, at {setting.prevalence:.2%}",
    )
    rows = [
        (
            each.bundle.name,
            str(len(each.cases)),
            f"{evaluation.auc(each.cases):.3f}",
            f"{getattr(point, other):.1%}",
            f"{point.tests_saved:.0f}",
        )
        for point, each in found
    ]
    return [titles, *rows], [each for _, each in found]
