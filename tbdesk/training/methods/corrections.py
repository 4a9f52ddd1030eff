"""Fits a linear correction to a network's cells, on features that are computed once."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tbdesk.imaging.geometry import resized
from tbdesk.models.classifiers import Network, top_cells
from tbdesk.models.graph import sigmoid
from tbdesk.training.data.example import Example

_HIGHEST_CELLS, _OTHER_CELLS = 40, 16
# How strongly the correction is held to zero, the stiffest first. It weighs less as the films grow in number.
_PENALTIES = (1.0, 0.1, 0.02)
_CELL_WEIGHT = 0.5


class Cells(NamedTuple):
    """Some of each film's cells. Every array has a row for each film."""

    logits: np.ndarray
    features: np.ndarray
    lesions: np.ndarray
    """NaN where it is not known whether a cell is lesion."""
    classes: np.ndarray
    """NaN for a film that teaches only through its boxes."""
    top: np.ndarray
    """How many of the highest cells make the film's logit."""

    @classmethod
    def joined(cls, films: Sequence["Cells"]) -> "Cells":
        return cls(*map(np.stack, zip(*films, strict=True)))

    def of(self, rows: np.ndarray) -> "Cells":
        return Cells(*(column[rows] for column in self))

    def plain_logits(self) -> np.ndarray:
        return _pooled(self.logits, self.top[0])[0]


class Outcome(NamedTuple):
    arrays: list[dict[str, np.ndarray]]
    """Each network's correction: the mean of those of the folds."""
    logits: list[np.ndarray]
    """Each network's logit for each film, from the fold that left the film out."""


def film_cells(network: Network, film: Example) -> Cells:
    """Takes the cells that the network finds most suspect, and a spread of the others with those in boxes first."""
    grid = network.cells(film.values, film.crop)
    cells = grid.reshape(-1, grid.shape[-1])
    inside = resized(film.lesion_mask[film.crop.slices(film.stored.shape)], len(grid)).ravel()
    order = np.argsort(-cells[:, 0])
    others = np.random.default_rng(0).permutation(order[_HIGHEST_CELLS:])
    boxed = others[inside[others] > 0.5][: _OTHER_CELLS // 2]
    kept = np.concatenate([order[:_HIGHEST_CELLS], boxed, others[~np.isin(others, boxed)]])
    kept = kept[: _HIGHEST_CELLS + _OTHER_CELLS]
    is_known = len(cells) > 1 and (bool(film.lesions) or not film.is_abnormal)
    truth = np.array(film.is_abnormal if film.has_class else np.nan, float)
    return Cells(
        cells[kept, 0],
        cells[kept, 1:],
        np.where(is_known, inside[kept], np.nan),
        truth,
        np.array(top_cells(len(cells))),
    )


def cross_validate(networks: Sequence[Cells], folds: np.ndarray, report: Callable[[float], None]) -> Iterator[Outcome]:
    for penalty in _PENALTIES:
        outcome = Outcome([], [])
        for cells in networks:
            logits, fits = np.empty(len(folds)), []
            for number in np.unique(folds):
                fits.append(fitted := _fit(cells.of(folds != number), penalty, report))
                held = cells.of(folds == number)
                logits[folds == number] = _pooled(
                    held.logits + held.features @ fitted["weights"] + fitted["bias"], cells.top[0]
                )[0]
            outcome.arrays.append({name: np.mean([fit[name] for fit in fits], axis=0) for name in fits[0]})
            outcome.logits.append(logits)
        yield outcome


def _fit(cells: Cells, penalty: float, report: Callable[[float], None]) -> dict[str, np.ndarray]:
    flat, top = cells.features.reshape(cells.logits.size, -1), cells.top[0]
    mean, scale = flat.mean(axis=0), (flat.std(axis=0) + 1e-3) * np.sqrt(flat.shape[1], dtype=np.float32)
    flat = (flat - mean) / scale
    has_class, is_known = np.isfinite(cells.classes), np.isfinite(cells.lesions)
    classes, lesions = np.nan_to_num(cells.classes), np.nan_to_num(cells.lesions)
    positive_share = classes[has_class].mean()
    film_weights = has_class / (2 * np.where(classes > 0, positive_share, 1 - positive_share) + 1e-9)
    cell_weights = is_known * _CELL_WEIGHT / cells.logits.shape[1]

    def objective(solution: np.ndarray) -> tuple[float, np.ndarray]:
        logits = cells.logits + (flat @ solution[:-1].astype(np.float32)).reshape(cells.logits.shape) + solution[-1]
        pooled, is_top = _pooled(logits, top)
        loss = film_weights @ (np.logaddexp(0, pooled) - classes * pooled)
        loss += (cell_weights * (np.logaddexp(0, logits) - lesions * logits)).sum()
        slopes = (film_weights * (sigmoid(pooled) - classes))[:, None] * is_top / top
        slopes += cell_weights * (sigmoid(logits) - lesions)
        held = penalty * solution * np.append(np.ones(len(solution) - 1), 0.1)
        gradient = np.append(slopes.astype(np.float32).ravel() @ flat, slopes.sum())
        return float(loss + held @ solution / 2), gradient + held

    fitted = minimize(objective, np.zeros(len(mean) + 1), jac=True, method="L-BFGS-B", options={"maxfun": 40})
    report(float(fitted.fun) / len(classes))
    weights = (fitted.x[:-1] / scale).astype(np.float32)
    return {"weights": weights, "bias": np.array([fitted.x[-1] - mean @ weights], np.float32)}


def _pooled(logits: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    is_top = logits.argsort(axis=1).argsort(axis=1) >= logits.shape[1] - top
    return (logits * is_top).sum(axis=1) / top, is_top
