"""How good a model's answers are, for any number of classes. Every interval is a 95% one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv

from tbdesk.domain.language import Message, to_translate
from tbdesk.evaluation.agreement import kappa
from tbdesk.evaluation.predictions import Predictions
from tbdesk.evaluation.records import Comparison, Confusion, Curve, Evaluation, Figures

RATES = ("auc", "accuracy", "sensitivity", "specificity", "precision", "f1", "kappa")
FEWEST_TO_COMPARE = 10
"""Resampling fewer patients of a class than this understates the doubt."""
_SEXES = {to_translate("sex F"): "F", to_translate("sex M"): "M", to_translate("sex O"): "O"}
_AGES = {
    to_translate("age under 15"): (0, 15),
    to_translate("age 15 to 34"): (15, 35),
    to_translate("age 35 to 54"): (35, 55),
    to_translate("age 55 or more"): (55, np.inf),
}
_RESAMPLES, _BLOCK = 1000, 50
_CURVE_POINTS = 200


def auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    return float(_weighted_auc(is_positive, scores, np.ones((1, len(scores))))[0])


def figures(predictions: Predictions, threshold: float | None = None) -> Figures:
    """With a `threshold`, a score at or above it counts as positive. Otherwise the likeliest class is the verdict."""
    cells = _confusions(predictions, threshold, np.ones((1, len(predictions))))[0].astype(int).tolist()
    found: dict[str, Any] = {"confusion": cells}
    counts = {}
    if threshold is not None:
        (tn, fp), (fn, tp) = cells
        found["confusion"] = Confusion(tp, fn, fp, tn)
        counts = {"accuracy": (tp + tn, fn + fp), "sensitivity": (tp, fn), "specificity": (tn, fp)}
        counts["precision"] = (tp, fp)
    for name, (value, *resampled) in resampled_rates(predictions, threshold).items():
        if np.isfinite(value):
            low, high = np.nanpercentile(resampled, (2.5, 97.5))
            # Resampling patients sees no doubt in 20 of 20, and the exact interval none in repeat films.
            if name in counts:
                exact = exact_interval(*counts[name])
                low, high = min(low, exact[0]), max(high, exact[1])
            found |= {name: float(value), f"{name}_ci": (float(low), float(high))}
    return Figures(n=len(predictions), labels=list(predictions.classes), threshold=threshold, **found)


def evaluate(
    predictions: Predictions, threshold: float | None, model: str, model_hash: str, notes: Sequence[Message] = ()
) -> Evaluation:
    """Adds to the figures those for each sex and age, and with a threshold the curves."""
    ages = predictions.ages
    groups = {title: predictions.sexes == sex for title, sex in _SEXES.items()}
    groups |= {title: (youngest <= ages) & (ages < beyond) for title, (youngest, beyond) in _AGES.items()}
    return Evaluation(
        model=model,
        model_hash=model_hash,
        groups={title: figures(predictions.where(rows), threshold) for title, rows in groups.items() if rows.any()},
        notes=list(notes),
        **figures(predictions, threshold).values(),
        **({} if threshold is None else _curves(predictions)),
    )


def exact_interval(hits: int, misses: int) -> tuple[float, float]:
    """Returns Clopper and Pearson's interval for a share."""
    low = float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0
    return low, high


def threshold_at(predictions: Predictions, fixed: str, share: float) -> float:
    """Returns the best threshold whose `fixed` rate, "sensitivity" or "specificity", is at least `share`."""
    scores, hits, alarms = _operating_points(predictions)
    if fixed == "sensitivity":
        return float(scores[hits >= share * hits[-1] - 1e-9][0])
    return float(scores[alarms <= (1 - share) * alarms[-1] + 1e-9].min(initial=np.inf))


def specificity_at(predictions: Predictions, sensitivity: float) -> float:
    return float(np.mean(predictions.negative_scores < threshold_at(predictions, "sensitivity", sensitivity)))


def compare(new: Predictions, current: Predictions) -> Comparison:
    """Compares AUC, on the same studies in the same order."""
    gains = resampled_rates(new)["auc"] - resampled_rates(current)["auc"]
    return comparison(gains, min(new.patient_counts()))


def compare_means(gains: np.ndarray) -> Comparison:
    resampled = np.random.default_rng(0).choice(gains, (_RESAMPLES, len(gains))).mean(axis=1)
    return comparison(np.append(gains.mean(), resampled), len(gains))


def comparison(gains: np.ndarray, patients: int) -> Comparison:
    """Takes the gain as it is, followed by that in each resampling."""
    low, high = np.nanpercentile(gains[1:], (2.5, 97.5)) if patients >= FEWEST_TO_COMPARE else (-1, 1)
    return Comparison(float(gains[0]), float(low), float(high))


def resampled_rates(predictions: Predictions, threshold: float | None = None) -> dict[str, np.ndarray]:
    """Returns each rate on the studies as they are, and then on each resampling of their patients."""
    blocks = [_rates(predictions, threshold, weights) for weights in _weights(predictions.patients)]
    return dict(zip(RATES, np.concatenate(blocks, axis=1), strict=True))


def _weights(names: np.ndarray) -> Iterator[np.ndarray]:
    """Gives each study a weight of one, and then its weights from drawing patients with replacement."""
    yield np.ones((1, len(names)))
    _, patients = np.unique(names, return_inverse=True)
    count, rng = patients.max() + 1, np.random.default_rng(0)
    for _ in range(_RESAMPLES // _BLOCK):
        yield rng.multinomial(count, np.full(count, 1 / count), _BLOCK)[:, patients].astype(float)


def _rates(predictions: Predictions, threshold: float | None, weights: np.ndarray) -> np.ndarray:
    truth, outputs = predictions.truth, predictions.outputs
    counted = [1] if len(predictions.classes) == 2 else np.unique(truth).tolist()
    leads = outputs - outputs.mean(axis=1, keepdims=True)
    confusions = _confusions(predictions, threshold, weights)
    total, hits = confusions.sum(axis=(1, 2)), np.einsum("rkk->rk", confusions)
    true, called = confusions.sum(axis=2), confusions.sum(axis=1)
    with np.errstate(all="ignore"):
        aucs = np.column_stack([_weighted_auc(truth == place, leads[:, place], weights) for place in counted])
        specificities = 1 - (called - hits) / (total[:, None] - true)
        by_class = (hits / true, specificities, hits / called, 2 * hits / (true + called))
        means = [_mean(rates[:, counted]) for rates in by_class]
        return np.stack([_mean(aucs), hits.sum(axis=1) / total, *means, kappa(confusions)])


def _mean(by_class: np.ndarray) -> np.ndarray:
    return np.nansum(by_class, axis=1) / np.isfinite(by_class).sum(axis=1)


def _confusions(predictions: Predictions, threshold: float | None, weights: np.ndarray) -> np.ndarray:
    """Returns, for each row of weights, the true classes by the verdicts."""
    count = len(predictions.classes)
    verdicts = predictions.outputs.argmax(axis=1) if threshold is None else predictions.scores >= threshold
    return (weights @ np.eye(count**2)[predictions.truth * count + verdicts]).reshape(-1, count, count)


def _weighted_auc(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    positives, negatives = (np.add.reduceat((weights * side)[:, order], starts, axis=1) for side in (truth, ~truth))
    pairs_in_order = (positives * (np.cumsum(negatives, axis=1) - negatives / 2)).sum(axis=1)
    with np.errstate(all="ignore"):
        return pairs_in_order / (positives.sum(axis=1) * negatives.sum(axis=1))


def _operating_points(predictions: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each score as a threshold, highest first, with the positives and the negatives at or above it."""
    order = np.argsort(-predictions.scores)
    truth, scores = predictions.is_positive[order], predictions.scores[order]
    last_of_tie = np.append(np.diff(scores) != 0, True)
    return scores[last_of_tie], np.cumsum(truth)[last_of_tie], np.cumsum(~truth)[last_of_tie]


def _curves(predictions: Predictions) -> dict[str, Any]:
    _, hits, alarms = _operating_points(predictions)
    kept = np.unique(np.linspace(0, len(hits) - 1, _CURVE_POINTS).round().astype(int))
    hits, alarms = hits[kept], alarms[kept]
    truth, scores = predictions.is_positive, predictions.scores
    tenths = [rows for tenth in range(10) if (rows := np.minimum(scores * 10 // 1, 9) == tenth).any()]
    curves: dict[str, Curve] = {
        "roc": ([0.0, *(alarms / alarms[-1]).tolist()], [0.0, *(hits / hits[-1]).tolist()]),
        "precision_recall": ((hits / hits[-1]).tolist(), (hits / (hits + alarms)).tolist()),
        "reliability": (
            [float(scores[rows].mean()) for rows in tenths],
            [float(truth[rows].mean()) for rows in tenths],
        ),
    }
    return curves
