"""Trains a folded model: a member for each fold, a calibration on what each did not see, and the figures that
decide whether it may be used."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from tbdesk.domain.annotations import SCAN_TASKS, TASKS
from tbdesk.domain.errors import UserError
from tbdesk.domain.thresholds import Thresholds
from tbdesk.evaluation.classes import Judged, class_figures, validation
from tbdesk.models.bundle import MEMBERS, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.folded import FACT_COUNT, FOLD_PREFIX, FOLDED, HISTORIES, Folded, fact_values, load_member
from tbdesk.models.graph import softmax
from tbdesk.reports.folded_text import drawn_trees
from tbdesk.training.bench import Bench
from tbdesk.training.members import by_label, fit_member, papers_tree, truth_of
from tbdesk.training.recipes import Recipe
from tbdesk.training.splitting import pupil_folds
from tbdesk.training.subjects import Pupil

FOLDS = 5
MOST_STUDIES = 10_000
_Fitter = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]
"""From rows and their truth to a function that gives each label's chance."""


def train_folded(
    recipe: Recipe, pupils: Sequence[Pupil], fold_count: int, folder: Path, bench: Bench, base: Bundle | None = None
) -> tuple[Bundle, dict[str, Any]]:
    """The model and its report. No figure in that comes from a study that the part which judged it learned from."""
    if len(pupils) > MOST_STUDIES:
        raise UserError(f"This task takes at most {MOST_STUDIES:,} studies, since memory grows with their square")
    present = {pupil.label for pupil in pupils}
    labels = [label for label in TASKS[bench.task] if label in present] + sorted(present - TASKS[bench.task].keys())
    folds = pupil_folds(pupils, fold_count or FOLDS)
    pupils = [pupil for fold in folds for pupil in fold]
    numbers, truth = np.repeat(np.arange(len(folds)), list(map(len, folds))), truth_of(pupils, labels)
    members, margins = [], []
    for number, fold in enumerate(folds):
        bench.reporter.step(f"Fold {number + 1} of {len(folds)}")
        bench.watched_pupils = fold
        taught = [pupil for other in folds if other is not fold for pupil in other]
        members.append(fit_member(recipe, taught, labels, folder / MEMBERS / f"{FOLD_PREFIX}{number + 1}", bench))
        member = load_member(members[-1])
        margins += [member.margins(pupil.subject) for pupil in fold]

    def judged(scores: np.ndarray) -> Judged:
        return Judged(labels, truth, [pupil.patient for pupil in pupils], scores)

    def cross_validated(fitter: _Fitter, rows: np.ndarray) -> Judged:
        parts = [numbers == number for number in range(len(folds))]
        return judged(np.concatenate([fitter(rows[~part], truth[~part])(rows[part]) for part in parts]))

    bench.reporter.step("Calibrating")
    facts = np.stack([fact_values(pupil.person, pupil.previous_tb) for pupil in pupils])
    rows = np.column_stack([margins, facts])
    combined = cross_validated(_logistic(len(labels)), rows)
    report: dict[str, Any] = {"combined": class_figures(combined)}
    if bench.task in SCAN_TASKS:
        rivals = [cross_validated(fitter, facts) for fitter in _rivals(len(labels))]
        figure = "auc" if bench.task == "mdr" else "kappa"
        report = validation(judged(np.array(margins)), combined, rivals, figure)
    weights, bias = _calibration(rows, truth, len(labels))
    arrays = {"weights": weights, "bias": bias, "usual": _usual_chances(pupils, np.array(margins), weights, bias)}
    is_shared = bool(base and base.folder.parent == folder.parent)
    bundle = write_bundle(
        folder,
        bench.task,
        FOLDED,
        asdict(recipe) | {"labels": labels},
        {WEIGHTS: packed(arrays)},
        [*members, *filter(None, [base])],
        shared=[base] if base and is_shared else [],
    )
    share = float(np.mean(truth == 1))
    bundle = bundle.saved(
        settings=report.get("bounds", {}), thresholds=Thresholds(share, share) if bench.task == "mdr" else None
    )
    bundle.save_trained_on(pupil.study_id for pupil in pupils if pupil.study_id)
    return bundle, report | {
        "folds": len(folds),
        "patients": len({pupil.patient for pupil in pupils}),
        "trees": drawn_trees(bundle),
    }


def judge(bundle: Bundle, pupils: Sequence[Pupil], step: Callable[[int], None]) -> Judged:
    """With a column for each of the task's labels. One that the model never saw has no chance."""
    model, labels = Folded(bundle), list(dict.fromkeys([*TASKS[bundle.task], *bundle.recipe["labels"]]))
    scores = np.zeros((len(pupils), len(labels)))
    for row, pupil in enumerate(pupils):
        step(row)
        chances = model.chances(pupil.subject)[HISTORIES.index(pupil.previous_tb)]
        scores[row, [labels.index(label) for label in model.labels]] = chances
    return Judged(labels, truth_of(pupils, labels), [pupil.patient for pupil in pupils], scores)


def _calibration(rows: np.ndarray, truth: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression, on rows as they are."""
    mean, scale = rows.mean(axis=0), np.maximum(rows.std(axis=0), 1e-6)
    scale[-FACT_COUNT:] = 1  # The facts are on a fixed scale, so that one that is seldom recorded gains no weight.
    fitted = LogisticRegression(max_iter=1000).fit((rows - mean) / scale, truth)
    weights, bias = by_label(fitted.coef_.T, fitted.intercept_, fitted.classes_, count)
    return weights / scale[:, None], bias - (mean / scale) @ weights


def _usual_chances(pupils: Sequence[Pupil], margins: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The model's mean answer for each history. A clinic's own rate takes its place, so history never counts twice."""
    usual = []
    for history in HISTORIES:
        rows = np.column_stack([margins, [fact_values(pupil.person, history) for pupil in pupils]])
        # Where few had this history, the others stand in for them.
        votes = [(pupil.previous_tb is history) + 5 / len(pupils) for pupil in pupils]
        usual.append(np.average(softmax(rows @ weights + bias), axis=0, weights=votes))
    return np.array(usual)


def _logistic(count: int) -> _Fitter:
    def fit(rows: np.ndarray, truth: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        weights, bias = _calibration(rows, truth, count)
        return lambda others: softmax(others @ weights + bias)

    return fit


def _rivals(count: int) -> list[_Fitter]:
    """Three kinds, so that no recipe gains by merely reading age and sex in another way."""

    def tree(rows: np.ndarray, truth: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        fitted = papers_tree().fit(rows, truth)
        return lambda others: fitted.predict_proba(others) @ np.eye(count)[fitted.classes_]

    def machine(rows: np.ndarray, truth: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        fitted = SVC(gamma=1).fit(rows, truth)

        def margins(others: np.ndarray) -> np.ndarray:
            found = fitted.decision_function(others).reshape(len(others), -1)
            return np.add(*by_label(found, np.zeros(1), fitted.classes_, count))

        return margins

    return [_logistic(count), tree, machine]
