"""What the lung segmenter learns from."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from keras import ops
from numpy.random import Generator

from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import network_input
from tbdesk.training import augmentation
from tbdesk.training.films import TrainingFilm
from tbdesk.training.fitting import Draw
from tbdesk.training.recipes import Recipe


def drawer(films: Sequence[TrainingFilm], recipe: Recipe) -> Draw:
    size = recipe.input_px

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        film = films[int(rng.integers(len(films)))]
        picture, lungs = resized(film.picture, size), resized(film.lungs, size)
        for _ in range(rng.choice([0, 0, 1, 2])):
            picture = augmentation.with_opacity(rng, picture, lungs)
        if rng.random() < 0.3:
            picture = augmentation.lettered(rng, picture)
        picture, lungs = _bent(rng, picture, lungs)
        picture, lungs = augmentation.moved(rng, [picture, lungs], degrees=12, zoom=(0.62, 1.3), shift=0.1)
        picture = augmentation.retoned(rng, picture)
        return network_input(picture, Box(), size), resized(lungs, size // 2)[..., None]

    return draw


def loss(target: Any, logits: Any) -> Any:
    share = ops.sigmoid(logits)
    axes = (1, 2, 3)
    dice = (2 * ops.sum(share * target, axes) + 1) / (ops.sum(share + target, axes) + 1)
    return ops.mean(ops.binary_crossentropy(target, logits, from_logits=True), axes) + 1 - dice


def _bent(rng: Generator, *planes: np.ndarray) -> list[np.ndarray]:
    size = planes[0].shape[0]
    reach = size * rng.uniform(0, 0.022)
    rows, columns = (
        axis + reach * augmentation.smooth_noise(rng, 5, size) for axis in np.indices((size, size), np.float32)
    )
    return [cv2.remap(plane, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in planes]
