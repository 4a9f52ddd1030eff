"""What a lesion-map model learns from.

A set that holds one class would teach the model to recognise the set. So a film with boxes teaches only through
them: inside a box is lesion, and the rest of the same film is not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.random import Generator

from tbdesk.imaging.geometry import resized
from tbdesk.imaging.preparation import network_input
from tbdesk.models.classifiers import top_cells
from tbdesk.training import augmentation
from tbdesk.training.films import TrainingFilm
from tbdesk.training.fitting import Draw
from tbdesk.training.recipes import Recipe

_LESION_WEIGHT = 3.0
_CELL_LOSS_WEIGHT = 2.0
_GUIDE_WEIGHT = 0.5
_NEITHER_CLASS = 0.3  # The score that sends a film to a person without calling it TB.


def drawer(films: Sequence[TrainingFilm], weights: Sequence[float] | None, recipe: Recipe, grid: int) -> Draw:
    """Without `weights`, normal films and the others are drawn equally often."""
    positive_count = sum(film.is_positive for film in films)
    given = weights or [1 / (positive_count if film.is_positive else len(films) - positive_count) for film in films]
    chances = np.array(given) / sum(given)

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        film = films[rng.choice(len(films), p=chances)]
        (picture, lesions), crop = augmentation.rich(rng, [film.picture, film.lesions], film.crop)
        has_boxes = bool(film.sample.lesions)
        target = np.empty((grid, grid, 4), np.float32)
        target[..., 0] = resized(lesions[crop.slices(lesions.shape)], grid)
        cells_known = (has_boxes or not film.is_positive) if film.guide is None else _GUIDE_WEIGHT
        target[..., 1:] = cells_known, not has_boxes, film.is_positive if film.has_class else _NEITHER_CLASS
        return network_input(picture, crop, recipe.input_px, recipe.tone, recipe.smoothing), target

    return draw


def loss(target: Any, logits: Any) -> Any:
    cell_count = logits.shape[1] * logits.shape[2]
    cells = ops.reshape(logits, (-1, cell_count))
    lesions = ops.reshape(target[..., 0], (-1, cell_count))
    cells_known, label_counts, is_tb = (target[:, 0, 0, plane] for plane in (1, 2, 3))
    cell_loss = ops.binary_crossentropy(lesions, cells, from_logits=True) * (1 + (_LESION_WEIGHT - 1) * lesions)
    film_logit = ops.mean(ops.top_k(cells, top_cells(cell_count))[0], axis=1)
    film_loss = ops.binary_crossentropy(is_tb, film_logit, from_logits=True)
    return _CELL_LOSS_WEIGHT * cells_known * ops.mean(cell_loss, axis=1) + label_counts * film_loss
