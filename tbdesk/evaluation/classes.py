"""How good a model with several labels is, and whether a scan's model may be used. Intervals are 95% ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tbdesk.evaluation.figures import FEWEST_TO_COMPARE, Figures, patient_resamples, weighted_auc


class Judged(NamedTuple):
    labels: Sequence[str]
    truth: np.ndarray
    """Each study's place in `labels`."""
    patients: Sequence[str]
    scores: np.ndarray
    """Studies by labels. The highest of a row is the model's verdict."""


def class_figures(judged: Judged) -> Figures:
    """AUC, sensitivity and specificity are of the second label if there are two, and else the mean over labels."""
    found: Figures = {"n": len(judged.truth), "labels": list(judged.labels)}
    found["confusion"] = _confusions(judged, np.ones((1, len(judged.truth))))[0].astype(int).tolist()
    for name, (value, *resampled) in _measures(judged).items():
        is_defined = np.isfinite(value)
        found[name] = float(value) if is_defined else None
        found[f"{name}_ci"] = np.nanpercentile(resampled, (2.5, 97.5)).tolist() if is_defined else None
    return found


def validation(scan: Judged, combined: Judged, without_scan: Sequence[Judged], figure: str) -> Figures:
    """Whether the scan beats chance, and adds to the best that age, sex and history give. All are cross-validated."""
    own, rivals = _measures(combined)[figure], [_measures(rival)[figure] for rival in without_scan]
    best = max(rivals, key=lambda values: values[0])
    low, high = np.nanpercentile((own - best)[1:], (2.5, 97.5))
    counts = sorted(len(set(np.array(scan.patients)[scan.truth == label])) for label in range(len(scan.labels)))
    alone = class_figures(scan)
    least = alone[f"{figure}_ci"][0] - (0.5 if figure == "auc" else 0)
    return {
        "figure": figure,
        "alone": alone,
        "combined": class_figures(combined),
        "without_scan": float(best[0]),
        "gain": [float(own[0] - best[0]), float(low), float(high)],
        "bounds": {
            "above_chance": least,
            "above_facts": float(low),
            # Resampling a handful of patients understates the doubt.
            "spare_patients": counts[-2] - FEWEST_TO_COMPARE + 1,
        },
    }


def _measures(judged: Judged) -> dict[str, np.ndarray]:
    """Each figure on the studies as they are, and then on each resampling of their patients."""
    weights = np.concatenate([np.ones((1, len(judged.truth))), *patient_resamples(judged.patients)])
    counted = [1] if len(judged.labels) == 2 else np.unique(judged.truth).tolist()
    leads = judged.scores - judged.scores.mean(axis=1, keepdims=True)
    confusions = _confusions(judged, weights)
    total, hits = confusions.sum(axis=(1, 2)), np.einsum("rkk->rk", confusions)
    true, called = confusions.sum(axis=2), confusions.sum(axis=1)
    with np.errstate(all="ignore"):
        accuracy, chance = hits.sum(axis=1) / total, (true * called).sum(axis=1) / total**2
        aucs = np.column_stack([weighted_auc(judged.truth == label, leads[:, label], weights) for label in counted])
        return {
            "auc": _mean(aucs),
            "accuracy": accuracy,
            "sensitivity": _mean((hits / true)[:, counted]),
            "specificity": _mean((1 - (called - hits) / (total[:, None] - true))[:, counted]),
            "kappa": (accuracy - chance) / (1 - chance),
        }


def _mean(by_label: np.ndarray) -> np.ndarray:
    return np.nansum(by_label, axis=1) / np.isfinite(by_label).sum(axis=1)


def _confusions(judged: Judged, weights: np.ndarray) -> np.ndarray:
    """For each row of weights, the true labels by the verdicts."""
    count = len(judged.labels)
    cells = np.eye(count**2)[judged.truth * count + judged.scores.argmax(axis=1)]
    return (weights @ cells).reshape(-1, count, count)
