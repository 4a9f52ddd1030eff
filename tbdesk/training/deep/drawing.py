"""Draws augmented inputs and their targets, for each kind of network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

import cv2
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.ct.inputs import volume_input
from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import network_input
from tbdesk.models.graph import recipe_input
from tbdesk.training import augmentation
from tbdesk.training.data.example import Example
from tbdesk.training.deep.fitting import Draw
from tbdesk.training.recipes import NetworkRecipe, VolumeRecipe

_RANDOM_CROP = 198 / 224


def lung_masks(films: Sequence[Example], recipe: NetworkRecipe) -> Draw:
    size = recipe.input_px

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        film = films[int(rng.integers(len(films)))]
        picture, lungs = resized(film.values, size), resized(film.lung_mask, size)
        for _ in range(rng.choice([0, 0, 1, 2])):
            picture = augmentation.with_opacity(rng, picture, lungs)
        if rng.random() < 0.3:
            picture = augmentation.lettered(rng, picture)
        picture, lungs = _bent(rng, picture, lungs)
        picture, lungs = augmentation.moved(rng, [picture, lungs], degrees=12, zoom=(0.62, 1.3), shift=0.1)
        picture = augmentation.retoned(rng, picture)
        return network_input(picture, Box(), size), resized(lungs, size // 2)[..., None]

    return draw


def lesion_maps(films: Sequence[Example], recipe: NetworkRecipe, grid: int) -> Draw:
    """Draws normal films and the others equally often.

    A set that holds one class would teach the model to recognise the set. So a film with boxes teaches only through
    them: inside a box is lesion, and the rest of the same film is not.
    """
    counts = Counter(film.is_abnormal for film in films)
    chances = np.array([1 / counts[film.is_abnormal] for film in films]) / len(counts)

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        film = films[rng.choice(len(films), p=chances)]
        (picture, lesions), crop = augmentation.rich(rng, [film.values, film.lesion_mask], film.crop)
        target = np.empty((grid, grid, 4), np.float32)
        target[..., 0] = resized(lesions[crop.slices(lesions.shape)], grid)
        target[..., 1:] = bool(film.lesions) or not film.is_abnormal, not film.lesions, film.is_abnormal
        return network_input(picture, crop, recipe.input_px, recipe.tone, recipe.smoothing), target

    return draw


def whole_films(films: Sequence[Example], recipe: NetworkRecipe) -> Draw:
    """Draws the two classes equally often, so the smaller is made up with augmented copies."""
    classes = [[film for film in films if film.has_class and film.is_abnormal == side] for side in (False, True)]

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        side = int(rng.integers(2))
        film = classes[side][rng.integers(len(classes[side]))]
        return varied_input(rng, film, recipe), np.full((1, 1, 1), side, np.float32)

    return draw


def varied_input(rng: Generator, film: Example, recipe: NetworkRecipe) -> np.ndarray:
    picture, crop = film.values, film.crop if recipe.crop == "lungs" else Box()
    if recipe.augmentation == "rich":
        (picture,), crop = augmentation.rich(rng, [picture], crop)
    elif recipe.augmentation == "report":
        picture = np.clip(augmentation.moved(rng, [picture], degrees=15)[0] * rng.uniform(0.7, 1.3), 0, 1)
    elif recipe.augmentation == "thesis":
        picture = np.clip(augmentation.noisy(rng, picture, recipe.noise_share, 0.04), 0, 1)
        if rng.random() < 0.5:
            left, top = rng.uniform(0, 1 - _RANDOM_CROP, 2)
            crop = Box(left, top, left + _RANDOM_CROP, top + _RANDOM_CROP).within(crop)
    given = recipe_input(asdict(recipe) | {"crop": "lungs"}, picture, crop)
    return given[:, ::-1] if recipe.augmentation == "thesis" and rng.random() < 0.5 else given


def volumes(scans: Sequence[Example], classes: Sequence[str], recipe: VolumeRecipe, input_count: int) -> Draw:
    """Draws the classes equally often, and reads each volume from disk as it is drawn."""
    by_class = [found for name in classes if (found := [scan for scan in scans if scan.label == name])]

    def draw(rng: Generator) -> tuple[list[np.ndarray], np.ndarray]:
        chosen = by_class[rng.integers(len(by_class))]
        scan = chosen[rng.integers(len(chosen))]
        given = volume_input(scan.values if recipe.augmentation == "none" else _moved_volume(rng, scan.values))
        return [given, scan.person][:input_count], np.array(classes.index(scan.label))

    return draw


def _bent(rng: Generator, *planes: np.ndarray) -> list[np.ndarray]:
    size = planes[0].shape[0]
    reach = size * rng.uniform(0, 0.022)
    rows, columns = (
        axis + reach * augmentation.smooth_noise(rng, 5, size) for axis in np.indices((size, size), np.float32)
    )
    return [cv2.remap(plane, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in planes]


def _moved_volume(rng: Generator, levels: np.ndarray) -> np.ndarray:
    """Mirrors, turns and shifts it. Size and density are left alone, since in a CT they are true measures."""
    depth, rows, columns = levels.shape
    move = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), rng.uniform(-12, 12), 1)
    move[:, 2] = move[:, 2] + rng.uniform(-0.05, 0.05, 2) * (columns, rows)
    shift, moved = round(rng.uniform(-0.06, 0.06) * depth), np.zeros(levels.shape, np.float32)
    for z in range(max(0, shift), depth + min(0, shift)):
        moved[z] = cv2.warpAffine(levels[z - shift], move, (columns, rows))
    return moved[..., :: rng.choice([-1, 1])]
