"""Trains a member for each fold, calibrates their mean, and works out whether a model of a scan may be used."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from tbdesk.domain.language import Message
from tbdesk.domain.thresholds import Thresholds
from tbdesk.evaluation import figures
from tbdesk.evaluation.predictions import Predictions
from tbdesk.evaluation.records import TrainingReport
from tbdesk.evaluation.trees import drawn_trees
from tbdesk.models.bundle import MEMBERS, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.cross_validated import CROSS_VALIDATED, FACT_COUNT, FOLD_PREFIX, HISTORIES, fact_values
from tbdesk.models.graph import softmax
from tbdesk.models.kinds import load_model
from tbdesk.training import building
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example, predictions_of, truth_of
from tbdesk.training.data.splitting import folds, without_patients_of
from tbdesk.training.methods.small_models import by_class, new_tree
from tbdesk.training.recipes import Recipe

FOLDS = 5
_Fit = Callable[[np.ndarray, np.ndarray, int, np.ndarray], np.ndarray]
"""Learns from rows, their truth and the number of classes, and returns its outputs for other rows."""


def train(
    recipe: Recipe,
    examples: Sequence[Example],
    fold_count: int,
    folder: Path,
    context: TrainingContext,
    base: Bundle | None = None,
) -> tuple[Bundle, TrainingReport]:
    task, present = context.task, {example.label for example in examples}
    classes = [name for name in task.classes if name in present] + sorted(present - set(task.classes))
    parts = folds(examples, fold_count or FOLDS)
    examples = [example for part in parts for example in part]
    numbers, truth = np.repeat(np.arange(len(parts)), list(map(len, parts))), truth_of(examples, classes)
    members, found = [], []
    for number, part in enumerate(parts, start=1):
        context.reporter.step(Message("Fold {number} of {count}", number=number, count=len(parts)))
        taught, place = without_patients_of(examples, part), folder / MEMBERS / f"{FOLD_PREFIX}{number}"
        members.append(building.build(recipe, taught, place, replace(context, classes=classes, watched=part)))
        member = load_model(members[-1])
        found += [member.margins(example.inputs) for example in part]

    def out_of_fold(fit: _Fit, rows: np.ndarray) -> Predictions:
        held = [numbers == number for number in range(len(parts))]
        outputs = [fit(rows[~part], truth[~part], len(classes), rows[part]) for part in held]
        return predictions_of(examples, classes, np.concatenate(outputs))

    context.reporter.step(Message("Calibrating"))
    margins, facts = np.array(found), np.stack([fact_values(each.person, each.previous_tb) for each in examples])
    rows = np.column_stack([margins, facts])
    combined, patients = out_of_fold(_logistic, rows), len({example.patient for example in examples})
    report, bounds = TrainingReport(combined=figures.figures(combined), folds=len(parts), patients=patients), {}
    if task.reads_scans:
        # Three kinds of rival, so that no recipe gains by merely reading age and sex in another way.
        rivals = [out_of_fold(fit, facts) for fit in (_logistic, _tree, _machine)]
        report.figure = "auc" if task.is_binary else "kappa"
        bounds = _validate(report, predictions_of(examples, classes, margins), combined, rivals)

    weights, bias = _calibration(rows, truth, len(classes))
    arrays = {"weights": weights, "bias": bias, "usual": _usual_chances(examples, margins, weights, bias)}
    bases, stored = [base] if base else [], asdict(recipe) | {"labels": classes}
    shared = [each for each in bases if each.folder.parent == folder.parent]
    bundle = write_bundle(
        folder, task.name, CROSS_VALIDATED, stored, {WEIGHTS: packed(arrays)}, members + bases, shared
    )
    share = float(np.mean(truth == 1))
    bundle = bundle.saved(settings=bounds, thresholds=Thresholds(share, share) if task.is_binary else None)
    bundle.save_trained_on(example.study_id for example in examples if example.study_id)
    report.trees = drawn_trees(bundle)
    return bundle, report


def _validate(
    report: TrainingReport, scan: Predictions, combined: Predictions, rivals: Sequence[Predictions]
) -> dict[str, float]:
    """Fills in what the scan tells, alone and beyond the facts. Returns the bounds that must lie above zero."""
    rivals_rates = (figures.resampled_rates(rival)[report.figure] for rival in rivals)
    best = max(rivals_rates, key=lambda rates: rates[0])
    report.alone, report.without_scan = figures.figures(scan), float(best[0])
    patients = sorted(scan.patient_counts())[-2]
    report.gain = figures.comparison(figures.resampled_rates(combined)[report.figure] - best, patients)
    _, lowest, _ = report.alone.rate(report.figure) or (0, 0, 0)
    return {
        "above_chance": lowest - (0.5 if report.figure == "auc" else 0),
        "above_facts": report.gain.low,
        "spare_patients": patients - figures.FEWEST_TO_COMPARE + 1,
    }


def _calibration(rows: np.ndarray, truth: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Fits a logistic regression, and returns weights and a bias for rows that are not standardised."""
    mean, scale = rows.mean(axis=0), np.maximum(rows.std(axis=0), 1e-6)
    scale[-FACT_COUNT:] = 1  # The facts are on a fixed scale, so that one that is seldom recorded gains no weight.
    fitted = LogisticRegression(max_iter=1000).fit((rows - mean) / scale, truth)
    weights, bias = by_class(fitted.coef_.T, fitted.intercept_, fitted.classes_, count)
    return weights / scale[:, None], bias - (mean / scale) @ weights


def _usual_chances(
    examples: Sequence[Example], margins: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """The model's mean answer for each history. A clinic's own rate takes its place, so history never counts twice."""
    usual = []
    for history in HISTORIES:
        rows = np.column_stack([margins, [fact_values(example.person, history) for example in examples]])
        # Where few had this history, the others stand in for them.
        votes = [(example.previous_tb is history) + 5 / len(examples) for example in examples]
        usual.append(np.average(softmax(rows @ weights + bias), axis=0, weights=votes))
    return np.array(usual)


def _logistic(rows: np.ndarray, truth: np.ndarray, count: int, others: np.ndarray) -> np.ndarray:
    weights, bias = _calibration(rows, truth, count)
    return softmax(others @ weights + bias)


def _tree(rows: np.ndarray, truth: np.ndarray, count: int, others: np.ndarray) -> np.ndarray:
    fitted = new_tree().fit(rows, truth)
    return fitted.predict_proba(others) @ np.eye(count)[fitted.classes_]


def _machine(rows: np.ndarray, truth: np.ndarray, count: int, others: np.ndarray) -> np.ndarray:
    fitted = SVC(gamma=1).fit(rows, truth)
    margins = fitted.decision_function(others).reshape(len(others), -1)
    return np.add(*by_class(margins, np.zeros(1), fitted.classes_, count))
