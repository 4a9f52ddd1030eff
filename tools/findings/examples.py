"""Augmented training examples. This runs in worker processes, and needs only NumPy and OpenCV."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import WORKING_PX
from tbdesk.models.maps import MAP_PX
from tbdesk.training import augmentation
from tools.findings.films import PLANE_PX, PLANES, ROUGH_PX, SCORED, Lesson, PublicFilm, read_index

CROP_PX = 400
"""About the size of a lung crop in a prepared picture."""
_LUNGS = [PLANES.index("right_lung"), PLANES.index("left_lung")]
_FLIPPED = [*range(len(SCORED)), *_LUNGS[::-1], PLANES.index("heart")]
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
    ("kermany", False): 0.04,
}
_LARGEST_PASTED = 0.025  # Of the picture.


class Example(NamedTuple):
    picture: np.ndarray
    planes: np.ndarray
    lesson: Lesson


def cache_films(data: Path, runs: Path) -> None:
    """Prepares every film once, into files that all workers share."""
    films = read_index(runs)
    pictures = np.empty((len(films), WORKING_PX, WORKING_PX), np.uint8)
    planes = np.empty((len(films), PLANE_PX, PLANE_PX, len(PLANES)), np.uint8)
    for number, film in enumerate(films):
        prepared = film.prepared(data)
        pictures[number], planes[number] = np.rint(255 * prepared.picture), film.planes(data, prepared)
    np.save(runs / "pictures.npy", pictures)
    np.save(runs / "planes.npy", planes)


class Films:
    """The cached films, by their number in the index."""

    def __init__(self, runs: Path) -> None:
        self.index = read_index(runs)
        self._pictures = np.load(runs / "pictures.npy", mmap_mode="r")
        self.planes = np.load(runs / "planes.npy", mmap_mode="r")

    def picture(self, number: int) -> np.ndarray:
        return np.multiply(self._pictures[number], np.float32(1 / 255))


class Drawer:
    def __init__(self, films: Films, numbers: Sequence[int], paste_share: float) -> None:
        self._films, self._numbers, self._paste_share = films, numbers, paste_share
        groups = [(films.index[number].source, films.index[number].label == "normal") for number in numbers]
        sizes = Counter(groups)
        chances = np.array([_SHARES[group] / sizes[group] for group in groups])
        self._chances = np.cumsum(chances / chances.sum())
        self._healthy = [number for number in numbers if films.index[number].label == "normal"]
        self._donors = [number for number in numbers if _can_lend(films.index[number], films.planes[number])]

    def draw(self, rng: Generator) -> Example:
        number = self._numbers[min(int(np.searchsorted(self._chances, rng.random())), len(self._numbers) - 1)]
        film = self._films.index[number]
        example = Example(self._films.picture(number), np.array(self._films.planes[number]), film.lesson())
        if film.label == "normal" and rng.random() < self._paste_share:
            example = self._with_pasted_lesion(rng, example, film)
        if film.source == "wingspan" and rng.random() < 0.4:
            lungs = resized(example.planes[..., _LUNGS].max(axis=-1) / np.float32(255), WORKING_PX)
            example = example._replace(picture=augmentation.with_opacity(rng, example.picture, lungs))
        if rng.random() < 0.3:
            example = example._replace(picture=augmentation.lettered(rng, example.picture))
        example = _cropped(rng, example, film.crop)
        return example._replace(picture=_blurred(rng, augmentation.retoned(rng, example.picture)))

    def _with_pasted_lesion(self, rng: Generator, healthy: Example, film: PublicFilm) -> Example:
        """Adds another film's real lesion, perhaps fainter, at the same place in the chest.

        Sometimes the same patch of a healthy film is added instead, so that a seam is no sign of disease.
        """
        crop, is_sham = film.crop, rng.random() < 0.4
        donor = next((each for each in rng.choice(self._donors, 6).tolist() if self._lands_on_lung(each, film)), None)
        if donor is None:
            return healthy
        lender = self._films.index[donor]
        planes = _onto(self._films.planes[donor], lender.crop, crop)[..., : len(SCORED)]
        taken = int(rng.choice(self._healthy)) if is_sham else donor
        picture = _onto(self._films.picture(taken), self._films.index[taken].crop, crop)
        inside = cv2.dilate(planes[..., 0], np.ones((3, 3), np.uint8)) / np.float32(255)
        small, around = resized(picture, PLANE_PX), 1.001 - inside
        background = cv2.GaussianBlur(small * around, (0, 0), 4) / cv2.GaussianBlur(around, (0, 0), 4)
        feather = resized(cv2.GaussianBlur(inside, (0, 0), 1), WORKING_PX) * np.float32(rng.uniform(0.6, 1))
        # A shadow adds to the film below it, but two films' ribs in one place would give the trick away.
        own = resized(cv2.GaussianBlur(resized(healthy.picture, PLANE_PX), (0, 0), 4), WORKING_PX)
        blended = healthy.picture + feather * (picture - resized(background, WORKING_PX) + own - healthy.picture)
        if is_sham:
            return healthy._replace(picture=blended)
        healthy.planes[..., : len(SCORED)] = planes
        outside, truth, weight = healthy.lesson
        if lender.source == "tbx11k":  # Its boxes do not say what kind of shadow they hold.
            for kind in ("effusion", "nodule", "cavity"):
                outside[PLANES.index(kind)] = weight[SCORED.index(kind)] = 0
        truth[:] = planes.max(axis=(0, 1)) > 127
        return healthy._replace(picture=blended)

    def _lands_on_lung(self, donor: int, film: PublicFilm) -> bool:
        lesions = resized(_onto(self._films.planes[donor, ..., 0], self._films.index[donor].crop, film.crop), ROUGH_PX)
        return bool((lesions * film.lungs).sum() > 0.8 * lesions.sum())


def _can_lend(film: PublicFilm, planes: np.ndarray) -> bool:
    is_nodule = film.source == "nih" and {outline.name for outline in film.outlines} <= {"Nodule", "Mass"}
    is_usable = film.source in ("shenzhen", "tbx11k") or is_nodule
    return (
        is_usable
        and film.crop != Box()
        and not film.has("effusion")
        and 0 < planes[..., 0].mean() / 255 < _LARGEST_PASTED
    )


def _onto(array: np.ndarray, crop: Box, other: Box) -> np.ndarray:
    """Moves and scales an array so that its lung crop lies on another film's."""
    size, across, down = len(array), other.width / crop.width, other.height / crop.height
    matrix = [[across, 0, (other.left - across * crop.left) * size], [0, down, (other.top - down * crop.top) * size]]
    return cv2.warpAffine(np.ascontiguousarray(array), np.array(matrix), (size, size), borderMode=cv2.BORDER_REPLICATE)


def _cropped(rng: Generator, example: Example, crop: Box) -> Example:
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
        warped(example.picture, CROP_PX, border), planes[..., _FLIPPED] if is_flipped else planes, example.lesson
    )


def _blurred(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """Some clinics keep only a small copy of a film."""
    return resized(resized(picture, int(rng.integers(160, 320))), CROP_PX) if rng.random() < 0.3 else picture
