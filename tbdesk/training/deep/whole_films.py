"""What a network with one score a film learns from."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from keras import ops
from numpy.random import Generator

from tbdesk.imaging.geometry import Box
from tbdesk.models.graph import recipe_input
from tbdesk.training import augmentation
from tbdesk.training.films import TrainingFilm
from tbdesk.training.fitting import Draw
from tbdesk.training.recipes import Recipe

_THESIS_CROP = 198 / 224


def drawer(films: Sequence[TrainingFilm], recipe: Recipe) -> Draw:
    """Draws the two classes equally often, so the smaller is made up with augmented copies."""
    classes = [[film for film in films if film.has_class and film.is_positive == side] for side in (False, True)]

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        side = int(rng.integers(2))
        return varied_input(rng, classes[side][rng.integers(len(classes[side]))], recipe), np.full(
            (1, 1, 1), side, np.float32
        )

    return draw


def varied_input(rng: Generator, film: TrainingFilm, recipe: Recipe) -> np.ndarray:
    picture, crop = film.picture, film.crop if recipe.crop == "lungs" else Box()
    if recipe.augmentation == "rich":
        (picture,), crop = augmentation.rich(rng, [picture], crop)
    elif recipe.augmentation == "report":
        picture = np.clip(augmentation.moved(rng, [picture], degrees=15)[0] * rng.uniform(0.7, 1.3), 0, 1)
    elif recipe.augmentation == "thesis":
        picture = np.clip(augmentation.noisy(rng, picture, recipe.noise_share, 0.04), 0, 1)
        if rng.random() < 0.5:
            left, top = rng.uniform(0, 1 - _THESIS_CROP, 2)
            crop = Box(left, top, left + _THESIS_CROP, top + _THESIS_CROP).within(crop)
    given = recipe_input(asdict(recipe) | {"crop": "lungs"}, picture, crop)
    return given[:, ::-1] if recipe.augmentation == "thesis" and rng.random() < 0.5 else given


def loss_for(recipe: Recipe) -> Callable[[Any, Any], Any]:
    def from_logits(target: Any, logits: Any) -> Any:
        return ops.mean(ops.binary_crossentropy(target, logits, from_logits=True), axis=(1, 2, 3))

    def from_linear(target: Any, logits: Any) -> Any:
        # The clip passes no gradient, so an output far on the wrong side is drawn back apart from it.
        output = 0.5 + logits / 4
        astray = ops.relu((0.5 - output) * (2 * target - 1) - 0.48)
        return ops.mean(ops.binary_crossentropy(target, ops.clip(output, 0.02, 0.98)) + 4 * astray, axis=(1, 2, 3))

    return from_linear if recipe.activation == "linear" else from_logits
