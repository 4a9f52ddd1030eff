"""Augmented training examples."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import WORKING_PX
from tbdesk.models.lungs import LungFinder
from tbdesk.models.maps import MAP_PX
from tbdesk.training import augmentation
from tools.findings.films import FINDINGS, MAPS, DescribedFilm, Lesson

CROP_PX = 400
"""About the size of a lung crop in a prepared picture."""
_LUNGS = [MAPS.index("right_lung"), MAPS.index("left_lung")]
_FLIPPED = [*range(len(FINDINGS)), *_LUNGS[::-1], MAPS.index("heart")]
# How often each source's films are drawn, by whether they are normal.
_SHARES = {
    ("shenzhen", True): 0.15,
    ("shenzhen", False): 0.19,
    ("tbx11k", False): 0.16,
    ("rsna", True): 0.08,
    ("rsna", False): 0.05,
    ("nih", True): 0.12,
    ("nih", False): 0.18,
    ("wingspan", False): 0.07,
}


class Example(NamedTuple):
    picture: np.ndarray
    planes: np.ndarray
    lesson: Lesson


class Drawer:
    def __init__(self, data: Path, films: Sequence[DescribedFilm], finder: LungFinder) -> None:
        self._films, self._examples, self._crops = [], [], []
        for film in films:
            prepared = film.prepared(data)
            crop = finder.find(prepared.picture).crop
            if not (film.label == "normal" and _is_negative(prepared.picture, crop)):
                self._films.append(film)
                self._examples.append(
                    Example(prepared.picture.astype(np.float16), film.planes(data, prepared), film.lesson())
                )
                self._crops.append(crop)
        groups = [(film.source, film.label == "normal") for film in self._films]
        sizes = Counter(groups)
        chances = np.array([_SHARES[group] / sizes[group] for group in groups])
        self._chances = chances / chances.sum()

    def draw(self, rng: Generator) -> Example:
        at = int(rng.choice(len(self._films), p=self._chances))
        example = self._examples[at]
        picture = example.picture.astype(np.float32)
        # Wingspan's films teach only the organs, which must be kept whole where disease whitens them.
        if self._films[at].source == "wingspan" and rng.random() < 0.4:
            lungs = resized(example.planes[..., _LUNGS].max(axis=-1) / np.float32(255), WORKING_PX)
            picture = augmentation.with_opacity(rng, picture, lungs)
        if rng.random() < 0.3:
            picture = augmentation.lettered(rng, picture)
        example = cropped(rng, example._replace(picture=picture), self._crops[at], CROP_PX)
        return example._replace(picture=_blurred(rng, augmentation.retoned(rng, example.picture)))


def _is_negative(picture: np.ndarray, crop: Box) -> bool:
    """One film was published with its lungs white and its mediastinum black."""
    chest = picture[crop.slices(picture.shape)]
    fifths = [float(fifth.mean()) for fifth in np.array_split(chest[len(chest) // 3 :], 5, axis=1)]
    return fifths[2] < min(fifths[1], fifths[3])


def cropped(rng: Generator, example: Example, crop: Box, size_px: int) -> Example:
    """One flip, tilt and jitter of the lung crop. Screening reads the whole film where it finds no two lungs."""
    box = Box() if rng.random() < 0.06 else augmentation.jittered(rng, crop, 0.07)
    is_flipped = rng.random() < 0.5
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-10, 10), 1)[:, :2]
    linear = turn @ np.diag([-box.width if is_flipped else box.width, box.height])
    corner = np.array([box.left + box.right, box.top + box.bottom]) / 2 - linear.sum(axis=1) / 2

    def warped(array: np.ndarray, size: int, border: int) -> np.ndarray:
        step = linear * len(array) / size
        matrix = np.column_stack([step, corner * len(array) + step.sum(axis=1) / 2 - 0.5])
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(array, matrix, (size, size), flags=how, borderMode=border)

    border = cv2.BORDER_REPLICATE if rng.random() < 0.5 else cv2.BORDER_CONSTANT
    planes = warped(example.planes, MAP_PX, cv2.BORDER_CONSTANT)
    return Example(
        warped(example.picture, size_px, border), planes[..., _FLIPPED] if is_flipped else planes, example.lesson
    )


def _blurred(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """Some clinics keep only a small copy of a film."""
    return resized(resized(picture, int(rng.integers(160, 320))), CROP_PX) if rng.random() < 0.3 else picture
