"""How good a model's scores are. Every interval is a 95% one."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from tbdesk.domain.samples import Case

RATES = ("auc", "accuracy", "sensitivity", "specificity", "precision", "f1", "kappa")
AGE_BANDS = {"under 15": (0, 15), "15 to 34": (15, 35), "35 to 54": (35, 55), "55 or more": (55, np.inf)}
_RESAMPLES = 1000
FEWEST_TO_COMPARE = 10
_CURVE_POINTS = 200
Figures = dict[str, Any]


class Comparison(NamedTuple):
    difference: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no better"


def auc(cases: Sequence[Case]) -> float:
    return float(weighted_auc(*_columns(cases), np.ones((1, len(cases))))[0])


def figures(cases: Sequence[Case], cut: float) -> Figures:
    """A score at or above `cut` counts as positive. What the cases cannot define is None."""
    truth, scores = _columns(cases)
    flagged = scores >= cut
    cells = np.stack([truth & flagged, truth & ~flagged, ~truth & flagged, ~truth & ~flagged], axis=1)

    def measure(weights: np.ndarray) -> np.ndarray:
        hit, missed, alarmed, cleared = (weights @ cells).T
        total = hit + missed + alarmed + cleared
        chance = ((hit + alarmed) * (hit + missed) + (cleared + missed) * (cleared + alarmed)) / total**2
        accuracy = (hit + cleared) / total
        rates = (
            accuracy,
            hit / (hit + missed),
            cleared / (cleared + alarmed),
            hit / (hit + alarmed),
            2 * hit / (2 * hit + alarmed + missed),
        )
        return np.stack([weighted_auc(truth, scores, weights), *rates, (accuracy - chance) / (1 - chance)], axis=1)

    with np.errstate(all="ignore"):
        [values], resampled = (
            measure(np.ones((1, len(cases)))),
            np.concatenate([measure(weights) for weights in _resamples(cases)]),
        )
    hit, missed, alarmed, cleared = cells.sum(axis=0).tolist()
    counts = {
        "accuracy": (hit + cleared, missed + alarmed),
        "sensitivity": (hit, missed),
        "specificity": (cleared, alarmed),
        "precision": (hit, alarmed),
    }
    found: Figures = {
        "n": len(cases),
        "threshold": cut,
        "confusion": {"tp": hit, "fn": missed, "fp": alarmed, "tn": cleared},
    }
    for name, value, others in zip(RATES, values, resampled.T, strict=True):
        found[name] = found[f"{name}_ci"] = None
        if np.isfinite(value):
            low, high = np.nanpercentile(others, (2.5, 97.5))
            if (
                name in counts
            ):  # Resampling patients sees no doubt in 20 of 20, and the exact interval none in repeat films.
                exact = exact_interval(*counts[name])
                low, high = min(low, exact[0]), max(high, exact[1])
            found[name], found[f"{name}_ci"] = float(value), [float(low), float(high)]
    return found


def exact_interval(hits: int, misses: int) -> tuple[float, float]:
    """Clopper and Pearson's."""
    return float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0, float(
        betaincinv(hits + 1, misses, 0.975)
    ) if misses else 1.0


def full_report(cases: Sequence[Case], cut: float) -> Figures:
    groups = {f"sex {sex}": [case for case in cases if case.sex == sex] for sex in "FMO"}
    for title, (youngest, beyond) in AGE_BANDS.items():
        groups[f"age {title}"] = [case for case in cases if case.age is not None and youngest <= case.age < beyond]
    return (
        figures(cases, cut)
        | {"groups": {title: figures(group, cut) for title, group in groups.items() if group}}
        | curves(cases)
    )


def operating_points(cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each score as a threshold, highest first, with the positives and the negatives at or above it."""
    truth, scores = _columns(cases)
    order = np.argsort(-scores)
    last_of_tie = np.append(np.diff(scores[order]) != 0, True)
    return scores[order][last_of_tie], np.cumsum(truth[order])[last_of_tie], np.cumsum(~truth[order])[last_of_tie]


def threshold_at(cases: Sequence[Case], fixed: str, share: float) -> float:
    """The best threshold whose `fixed` rate, "sensitivity" or "specificity", is at least `share`."""
    scores, hits, alarms = operating_points(cases)
    if fixed == "sensitivity":
        return float(scores[hits >= share * hits[-1] - 1e-9][0])
    return float(scores[alarms <= (1 - share) * alarms[-1] + 1e-9].min(initial=np.inf))


def specificity_at(cases: Sequence[Case], sensitivity: float) -> float:
    cut = threshold_at(cases, "sensitivity", sensitivity)
    return float(np.mean([case.score < cut for case in cases if not case.is_positive]))


def curves(cases: Sequence[Case]) -> Figures:
    """Each as its x and its y."""
    _, hits, alarms = operating_points(cases)
    kept = np.unique(np.linspace(0, len(hits) - 1, _CURVE_POINTS).round().astype(int))
    hits, alarms = hits[kept], alarms[kept]
    truth, scores = _columns(cases)
    tenths = [members for tenth in range(10) if (members := np.minimum(scores * 10 // 1, 9) == tenth).any()]
    return {
        "roc": [[0.0, *(alarms / alarms[-1]).tolist()], [0.0, *(hits / hits[-1]).tolist()]],
        "precision_recall": [(hits / hits[-1]).tolist(), (hits / (hits + alarms)).tolist()],
        "reliability": [
            [float(scores[members].mean()) for members in tenths],
            [float(truth[members].mean()) for members in tenths],
        ],
    }


def compare(new: Sequence[Case], current: Sequence[Case]) -> Comparison:
    """Of AUC, on the same cases in the same order."""

    def gain(weights: np.ndarray) -> np.ndarray:
        return weighted_auc(*_columns(new), weights) - weighted_auc(*_columns(current), weights)

    patients = min(len({case.patient for case in new if case.is_positive == side}) for side in (False, True))
    return _comparison(
        auc(new) - auc(current), np.concatenate([gain(weights) for weights in _resamples(new)]), patients
    )


def compare_means(gains: np.ndarray) -> Comparison:
    return _comparison(
        float(gains.mean()), np.random.default_rng(0).choice(gains, (_RESAMPLES, len(gains))).mean(axis=1), len(gains)
    )


def _comparison(gain: float, resampled: np.ndarray, patients: int) -> Comparison:
    # Resampling a handful of patients understates the doubt.
    low, high = np.nanpercentile(resampled, (2.5, 97.5)) if patients >= FEWEST_TO_COMPARE else (-1, 1)
    return Comparison(gain, float(low), float(high))


def _columns(cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([case.is_positive for case in cases], bool), np.array([case.score for case in cases], float)


def _resamples(cases: Sequence[Case]) -> Iterator[np.ndarray]:
    return patient_resamples([case.patient for case in cases])


def patient_resamples(names: Sequence[str]) -> Iterator[np.ndarray]:
    """Weights for each study from drawing patients with replacement, a block of draws at a time."""
    _, patients = np.unique(names, return_inverse=True)
    count, rng = patients.max() + 1, np.random.default_rng(0)
    for _ in range(_RESAMPLES // 50):
        yield rng.multinomial(count, np.full(count, 1 / count), 50)[:, patients].astype(float)


def weighted_auc(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    positives, negatives = (np.add.reduceat((weights * side)[:, order], starts, axis=1) for side in (truth, ~truth))
    with np.errstate(all="ignore"):
        return (positives * (np.cumsum(negatives, axis=1) - negatives / 2)).sum(axis=1) / (
            positives.sum(axis=1) * negatives.sum(axis=1)
        )
