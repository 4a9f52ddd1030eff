"""What a lesion-map model learns from.

A set that holds one class would teach the model to recognise the set. So a film with boxes teaches only through
them: inside a box is lesion, and the rest of the same film is not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops
from numpy.random import Generator

from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import network_input
from tbdesk.models.lungs import LungFinder
from tbdesk.models.tb import top_cells
from tbdesk.training import augmentation
from tbdesk.training.examples import Example
from tbdesk.training.fitting import Draw
from tbdesk.training.recipes import Recipe

_LESION_WEIGHT = 3.0
_CELL_LOSS_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class _Film:
    picture: np.ndarray
    lesions: np.ndarray
    crop: Box
    has_boxes: bool
    is_tb: bool


def teaches(example: Example) -> bool:
    return bool(example.boxes) or example.label in ("normal", "tb")


def drawer(examples: Sequence[Example], weights: Sequence[float], lungs: LungFinder, recipe: Recipe, grid: int) -> Draw:
    films = [_load(example, lungs) for example in examples]
    chances = np.array(weights) / sum(weights)

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        film = films[rng.choice(len(films), p=chances)]
        picture = film.picture.astype(np.float32)
        if rng.random() < 0.3:
            picture = augmentation.lettered(rng, picture)
        region = np.zeros_like(picture)
        region[film.crop.slices(region.shape)] = 1
        planes = [picture, film.lesions.astype(np.float32), region]
        picture, lesions, region = augmentation.moved(rng, planes, degrees=11)
        # A tilted box has a larger box around it, which `grown` takes back on average.
        crop = Box() if rng.random() < 0.05 else augmentation.jittered(rng, Box.around(region > 0.5).grown(-0.03), 0.07)
        picture = augmentation.retoned(rng, picture)
        target = np.empty((grid, grid, 4), np.float32)
        target[..., 0] = resized(lesions[crop.slices(lesions.shape)], grid)
        target[..., 1:] = film.has_boxes or not film.is_tb, not film.has_boxes, film.is_tb
        return network_input(picture, crop, recipe.input_px, recipe.tone), target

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


def _load(example: Example, lungs: LungFinder) -> _Film:
    prepared = example.prepared()
    lesions = prepared.from_film_grid(example.lesions()) > 0.5
    crop = lungs.find(prepared.picture).crop
    return _Film(prepared.picture.astype(np.float16), lesions, crop, bool(example.boxes), example.label == "tb")
