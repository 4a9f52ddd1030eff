"""The quick fine-tune: a linear correction to a network's cells, fitted on features that are computed once."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tbdesk.domain.samples import case_of
from tbdesk.evaluation.figures import auc
from tbdesk.imaging.geometry import resized
from tbdesk.models.bundle import WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.classifiers import Network, top_cells
from tbdesk.models.graph import sigmoid
from tbdesk.training.bench import Bench
from tbdesk.training.films import TrainingFilm, in_parallel
from tbdesk.training.recipes import Recipe
from tbdesk.training.splitting import folds

_HIGHEST_CELLS, _OTHER_CELLS = 40, 16
# How strongly the correction is held to zero, the stiffest first. It weighs less as the films grow in number.
_STIFFNESSES = (1.0, 0.1, 0.02)
# Over the number of films. One film that moves far in the ranking can bring this much AUC, by luck.
_LEAST_GAIN = 2.0
_CELL_WEIGHT = 0.5


class _Cells(NamedTuple):
    """Films by cells."""

    logits: np.ndarray
    features: np.ndarray
    lesions: np.ndarray
    """NaN where it is not known whether a cell is lesion."""
    classes: np.ndarray
    """One a film; NaN for a film that teaches only through its boxes."""

    def of(self, rows: np.ndarray) -> "_Cells":
        return _Cells(*(column[rows] for column in self))


def adjust(network: Bundle, recipe: Recipe, films: Sequence[TrainingFilm], folder: Path, bench: Bench) -> Bundle:
    rows = list(
        in_parallel(lambda: Network(network), _telling_cells, films, bench.reporter, f"Features of {network.name}")
    )
    top = rows[0][3]
    logits, features, lesions = (np.stack([row[column] for row in rows]) for column in range(3))
    del rows
    mean = features.mean(axis=(0, 1))
    features -= mean
    scale = (np.sqrt(np.einsum("fck,fck->k", features, features) / logits.size) + 1e-3) * np.sqrt(features.shape[-1])
    features /= scale
    cells = _Cells(
        logits, features, lesions, np.array([film.is_positive if film.has_class else np.nan for film in films])
    )

    stiffness = _chosen_stiffness(cells, top, films, bench)
    if stiffness is None:
        bench.reporter.note(f"No correction to {network.name} helped on the training films, so it is unchanged")
    solution = np.zeros(len(mean) + 1, np.float32) if stiffness is None else _fit(cells, top, stiffness, bench)
    weights = (solution[:-1] / scale).astype(np.float32)
    arrays = {"weights": weights, "bias": np.array([solution[-1] - mean @ weights], np.float32)}
    return write_bundle(folder, bench.task, "adjusted", asdict(recipe), {WEIGHTS: packed(arrays)}, [network])


def _telling_cells(network: Network, film: TrainingFilm) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The cells that the network finds most suspect, and a spread of the others with those in boxes first."""
    grid = network.cells(film.picture, film.crop)
    cells = grid.reshape(-1, grid.shape[-1])
    inside = resized(film.lesions[film.crop.slices(film.stored.shape)], len(grid)).ravel()
    order = np.argsort(-cells[:, 0])
    others = np.random.default_rng(0).permutation(order[_HIGHEST_CELLS:])
    boxed = others[inside[others] > 0.5][: _OTHER_CELLS // 2]
    kept = np.concatenate([order[:_HIGHEST_CELLS], boxed, others[~np.isin(others, boxed)]])[
        : _HIGHEST_CELLS + _OTHER_CELLS
    ]
    is_known = len(cells) > 1 and (bool(film.sample.lesions) or not film.is_positive)
    return cells[kept, 0], cells[kept, 1:], np.where(is_known, inside[kept], np.nan), top_cells(len(cells))


def _chosen_stiffness(cells: _Cells, top: int, films: Sequence[TrainingFilm], bench: Bench) -> float | None:
    """By cross-validation among the training films. None unless a correction clearly beats the network as it is."""
    parts = [
        np.isin(np.arange(len(films)), [index for index, film in enumerate(films) if film in held])
        for held in map(set, folds(films, bench.groups, 4))
    ]

    def quality(logits: np.ndarray) -> float:
        # Within each fold, since each has a bias of its own.
        found = [
            auc(
                [
                    case_of(films[index].sample, logits[index])
                    for index in np.flatnonzero(part).tolist()
                    if films[index].has_class
                ]
            )
            for part in parts
        ]
        return float(np.nanmean(found))

    chosen, best = None, quality(_pooled(cells.logits, top)[0]) + _LEAST_GAIN / len(films)
    for stiffness in _STIFFNESSES:
        logits = np.empty(len(films))
        for part in parts:
            logits[part] = _pooled(_corrected(cells.of(part), _fit(cells.of(~part), top, stiffness, bench)), top)[0]
        if (found := quality(logits)) > best:
            chosen, best = stiffness, found
    return chosen


def _fit(cells: _Cells, top: int, stiffness: float, bench: Bench) -> np.ndarray:
    has_class, is_known = np.isfinite(cells.classes), np.isfinite(cells.lesions)
    classes, lesions = np.nan_to_num(cells.classes), np.nan_to_num(cells.lesions)
    positive_share = classes[has_class].mean()
    film_weights = has_class / (2 * np.where(classes > 0, positive_share, 1 - positive_share) + 1e-9)
    cell_weights = is_known * _CELL_WEIGHT / cells.logits.shape[1]

    def objective(solution: np.ndarray) -> tuple[float, np.ndarray]:
        logits = _corrected(cells, solution)
        pooled, is_top = _pooled(logits, top)
        loss = (
            film_weights @ (np.logaddexp(0, pooled) - classes * pooled)
            + (cell_weights * (np.logaddexp(0, logits) - lesions * logits)).sum()
        )
        slopes = (film_weights * (sigmoid(pooled) - classes))[:, None] * is_top / top + cell_weights * (
            sigmoid(logits) - lesions
        )
        held = stiffness * solution * np.append(np.ones(len(solution) - 1), 0.1)
        gradient = np.append(slopes.astype(np.float32).ravel() @ cells.features.reshape(slopes.size, -1), slopes.sum())
        return float(loss + held @ solution / 2), gradient + held

    fitted = minimize(
        objective, np.zeros(cells.features.shape[-1] + 1), jac=True, method="L-BFGS-B", options={"maxfun": 40}
    )
    bench.reporter.step("Fitting", loss=float(fitted.fun) / len(classes))
    return fitted.x


def _corrected(cells: _Cells, solution: np.ndarray) -> np.ndarray:
    return (
        cells.logits
        + (cells.features.reshape(cells.logits.size, -1) @ solution[:-1].astype(np.float32)).reshape(cells.logits.shape)
        + solution[-1]
    )


def _pooled(logits: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    is_top = logits.argsort(axis=1).argsort(axis=1) >= logits.shape[1] - top
    return (logits * is_top).sum(axis=1) / top, is_top
