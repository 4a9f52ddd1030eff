"""Fits corrections to a network, on its outputs for a clinic's films, which are computed once."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from tbdesk.models.classifiers import adjusted_logits, pooled, top_cells
from tbdesk.models.graph import sigmoid

Arrays = dict[str, np.ndarray]
_HIGHEST_CELLS, _OTHER_CELLS = 40, 16
_CELL_WEIGHT = 0.5
_USUAL_SPREAD = 1.5  # Of a cell's logit among healthy films.
_HALF_TRUST_FILMS = 15


class Strength(NamedTuple):
    """How far a correction may go."""

    cell_penalty: float | None
    """Holds the correction of each cell's logit near zero. With None, the cells stay as they are."""
    usual_share: float
    """This much of what healthy films give at each place is taken off."""
    spread_floor: float
    """The lower it is, the less a place counts where healthy films vary much."""
    top_share: float
    film_penalty: float
    film_share: float
    """The weight of the whole film's features beside its highest cells, given many films."""


MILD = Strength(None, 1.0, 1.0, 0.1, 1.0, 0.5)
STRONG = Strength(0.05, 0.5, 100.0, 0.025, 0.1, 0.65)


class Outputs(NamedTuple):
    """What one network made of the films. Every array has a row for each film."""

    logits: np.ndarray
    """Has a logit for each cell."""
    features: np.ndarray
    """Has each cell's features in half precision, and may lie on disk."""
    means: np.ndarray
    """Has the mean of the film's features."""
    lesions: np.ndarray
    """Says how much of each cell is lesion, and is NaN where that is not known."""
    classes: np.ndarray
    """Is NaN for a film that teaches only through its boxes."""

    def plain_logits(self) -> np.ndarray:
        return pooled(self.logits)

    def corrected_logits(self, arrays: Arrays) -> np.ndarray:
        """Returns what a model with this correction would give each film."""
        cells = self.logits + arrays["bias"]
        if arrays["weights"].any():
            cells += np.stack([features.astype(np.float32) @ arrays["weights"] for features in self.features])
        return adjusted_logits(cells, self.means, arrays)


class Outcome(NamedTuple):
    arrays: Arrays
    """The mean of the folds' corrections, whose scores are then on the scale of theirs."""
    logits: np.ndarray
    """Each film's logit from the fold that left it out."""


def cross_validate(outputs: Outputs, folds: np.ndarray, strength: Strength, report: Callable[[float], None]) -> Outcome:
    """Fits a correction without each fold."""
    taught = [np.flatnonzero(folds != number) for number in np.unique(folds)]
    weights, bias = np.zeros((len(taught), outputs.means.shape[1]), np.float32), np.zeros(len(taught), np.float32)
    cell_logits = np.broadcast_to(outputs.logits, (len(taught), *outputs.logits.shape))
    if strength.cell_penalty:
        chosen_logits, features, lesions = _telling_cells(outputs)
        for place, rows in enumerate(taught):
            weights[place], bias[place] = _fit_cells(
                chosen_logits[rows],
                features[rows],
                lesions[rows],
                outputs.classes[rows],
                outputs,
                strength.cell_penalty,
                report,
            )
        changes = np.stack([weights @ film.T.astype(np.float32) for film in outputs.features], axis=1)
        cell_logits = cell_logits + changes + bias[:, None, None]
    logits, fits = np.empty(len(folds)), []
    for place, rows in enumerate(taught):
        arrays, found = _fit_films(outputs, cell_logits[place], rows, strength)
        held = np.setdiff1d(np.arange(len(folds)), rows)
        logits[held] = found[held]
        fits.append(arrays | {"weights": weights[place], "bias": bias[place, None]})
    return Outcome({name: np.array([fit[name] for fit in fits], np.float32).mean(axis=0) for name in fits[0]}, logits)


def _fit_films(
    outputs: Outputs, cell_logits: np.ndarray, rows: np.ndarray, strength: Strength
) -> tuple[Arrays, np.ndarray]:
    """Judges each place against the clinic's healthy films there, and adds what the whole film's features tell."""
    rows = rows[np.isfinite(outputs.classes[rows])]
    classes, side = outputs.classes[rows], round(np.sqrt(cell_logits.shape[1]))
    counts = np.bincount(classes.astype(int), minlength=2)
    healthy = cell_logits[rows[classes == 0]] if counts[0] else cell_logits[rows]
    usual, spread = (
        cv2.GaussianBlur(each.reshape(side, side), (0, 0), 1).ravel() for each in (healthy.mean(0), healthy.std(0))
    )
    usual, gains = (
        strength.usual_share * usual,
        (_USUAL_SPREAD + strength.spread_floor) / (spread + strength.spread_floor),
    )
    arrays = {"usual": usual, "gains": gains, "top_share": np.array([strength.top_share], np.float32)}
    local = pooled((cell_logits - usual) * gains, float(arrays["top_share"][0]))

    balance = len(rows) / 2 / counts[classes.astype(int)]
    scale = (outputs.means[rows].std(axis=0) + 1e-3) * np.sqrt(outputs.means.shape[1])
    weights = Ridge(strength.film_penalty).fit(outputs.means[rows] / scale, classes, balance).coef_ / scale
    trust = strength.film_share * counts.min() / (counts.min() + _HALF_TRUST_FILMS)
    weights *= trust * local[rows].std() / ((outputs.means[rows] @ weights).std() + 1e-9)
    logits = local + outputs.means @ weights
    # The scores keep their level, so that those of different folds can be compared.
    shift = np.average(outputs.plain_logits()[rows] - logits[rows], weights=balance)
    return arrays | {"film_weights": weights, "film_bias": np.array([shift])}, logits + shift


def _telling_cells(outputs: Outputs) -> tuple[np.ndarray, ...]:
    """Takes the cells that the network finds most suspect, and a spread of the others with those in boxes first."""
    films, rng = [], np.random.default_rng(0)
    for logits, features, lesions in zip(outputs.logits, outputs.features, outputs.lesions, strict=True):
        order = np.argsort(-logits)
        others = rng.permutation(order[_HIGHEST_CELLS:])
        boxed = others[lesions[others] > 0.5][: _OTHER_CELLS // 2]
        kept = np.concatenate([order[:_HIGHEST_CELLS], boxed, others[~np.isin(others, boxed)]])
        kept = kept[: _HIGHEST_CELLS + _OTHER_CELLS]
        films.append((logits[kept], features[kept].astype(np.float32), lesions[kept]))
    return tuple(map(np.stack, zip(*films, strict=True)))


def _fit_cells(
    logits: np.ndarray,
    features: np.ndarray,
    lesions: np.ndarray,
    classes: np.ndarray,
    outputs: Outputs,
    penalty: float,
    report: Callable[[float], None],
) -> tuple[np.ndarray, float]:
    """Returns the weights and the bias of a linear correction to each cell's logit. It overwrites `features`."""
    flat, top = features.reshape(logits.size, -1), top_cells(outputs.logits.shape[1])
    mean = flat.mean(axis=0)
    flat -= mean
    scale = (np.sqrt(np.einsum("ck,ck->k", flat, flat) / len(flat)) + 1e-3) * np.float32(np.sqrt(len(mean)))
    flat /= scale
    has_class, is_known = np.isfinite(classes), np.isfinite(lesions)
    classes, lesions = np.nan_to_num(classes), np.nan_to_num(lesions)
    positive_share = classes[has_class].mean()
    film_weights = has_class / (2 * np.where(classes > 0, positive_share, 1 - positive_share) + 1e-9)
    cell_weights = is_known * _CELL_WEIGHT / logits.shape[1]
    penalties = penalty * np.append(np.ones(len(mean)), 0.1)

    def objective(solution: np.ndarray) -> tuple[float, np.ndarray]:
        cells = logits + (flat @ solution[:-1].astype(np.float32)).reshape(logits.shape) + solution[-1]
        is_top = cells.argsort(axis=1).argsort(axis=1) >= cells.shape[1] - top
        films = (cells * is_top).sum(axis=1) / top
        loss = film_weights @ (np.logaddexp(0, films) - classes * films)
        loss += (cell_weights * (np.logaddexp(0, cells) - lesions * cells)).sum()
        slopes = (film_weights * (sigmoid(films) - classes))[:, None] * is_top / top
        slopes += cell_weights * (sigmoid(cells) - lesions)
        gradient = np.append(slopes.astype(np.float32).ravel() @ flat, slopes.sum())
        return float(loss + penalties @ solution**2 / 2), gradient + penalties * solution

    fitted = minimize(objective, np.zeros(len(mean) + 1), jac=True, method="L-BFGS-B", options={"maxfun": 40})
    report(float(fitted.fun) / len(classes))
    weights = fitted.x[:-1] / scale
    return weights, float(fitted.x[-1] - mean @ weights)
