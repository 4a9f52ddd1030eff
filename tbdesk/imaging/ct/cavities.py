"""Pockets of air in a lung that are walled in on every side. They are candidates: a person decides."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.domain.results import Cavity
from tbdesk.imaging.volume import Volume

_WALL_HU, _HOLLOW_HU = -450, -750
_WIDTH_MM = (6, 100)
_LONGEST_SHAPE = 3  # Length over width. A longer pocket is a bronchus.
_CLOSED_SHARE, _IN_LUNG_SHARE = 0.85, 0.5
_LINK = np.ones((3, 3), np.uint8)
_WALL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_WALL_MM = 3
_WALLED_SHARE = 0.2
_RAYS = np.array([step for step in itertools.product(range(-2, 3), repeat=3) if 2 in np.abs(step)], float)
_RAYS /= np.linalg.norm(_RAYS, axis=1, keepdims=True)


class Hollow(NamedTuple):
    place: tuple[int, int, int]
    """In its widest slice."""
    diameter_mm: float
    voxels: int


def find_hollows(hu: np.ndarray, sides: np.ndarray, slice_mm: float, pixel_mm: float) -> Iterator[Hollow]:
    # The opening cuts the thin bronchus that drains a cavity. The tip of a lung stays joined to the rest of it.
    air = np.stack([cv2.morphologyEx((plane < _WALL_HU).view(np.uint8), cv2.MORPH_OPEN, _LINK) for plane in hu])
    labels, _ = ndimage.label(air)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        length_mm = max(
            (axis.stop - axis.start) * mm for axis, mm in zip(box, (slice_mm, pixel_mm, pixel_mm), strict=True)
        )
        if not _WIDTH_MM[0] <= length_mm <= _WIDTH_MM[1]:
            continue
        pocket = labels[box] == label
        areas = pocket.sum(axis=(1, 2))
        z, diameter_mm = box[0].start + int(areas.argmax()), 2 * pixel_mm * float(np.sqrt(areas.max() / np.pi))
        if (
            diameter_mm < max(_WIDTH_MM[0], length_mm / _LONGEST_SHAPE)
            or (sides[box][pocket] > 0).mean() < _IN_LUNG_SHARE
        ):
            continue
        section = labels[z] == label
        wall = cv2.dilate(section.view(np.uint8), _WALL).view(bool) & ~section
        if np.percentile(hu[z][section], 25) < _HOLLOW_HU and (hu[z][wall] >= _WALL_HU).mean() >= _CLOSED_SHARE:
            row, column = np.argwhere(section).mean(axis=0).round().astype(int).tolist()
            yield Hollow((z, row, column), diameter_mm, int(areas.sum()))


def has_wall(volume: Volume, mask: np.ndarray, cavity: Cavity) -> bool:
    """Whether lung tissue, and not the chest wall or the mediastinum, lies on opposite sides of the pocket.

    A part of a lung that disease cuts off from the rest, such as its apex, is a pocket too, but has tissue on one side.
    """
    spacing = np.array(volume.grid.spacing_mm)
    distances_mm = np.arange(0, cavity.diameter_mm * 1.5 + _WALL_MM, 1.0)
    # Rays run out from the pocket's middle, until they meet what is dense.
    points = np.array(cavity.place) + _RAYS[:, None] * distances_mm[:, None] / spacing
    indices = tuple(np.clip(np.rint(points), 0, np.subtract(mask.shape, 1)).astype(int).transpose(2, 0, 1))
    is_dense, is_lung = volume.voxels[indices] >= _WALL_HU, mask[indices] > 0
    past_the_air = np.logical_or.accumulate(~is_dense, axis=1)  # A fungus ball may lie in the middle.
    meets = is_dense & past_the_air
    behind = np.minimum(meets.argmax(axis=1) + _WALL_MM, len(distances_mm) - 1)
    is_walled = meets.any(axis=1) & is_lung[np.arange(len(behind)), behind]
    return bool(np.mean(is_walled & is_walled[::-1]) >= _WALLED_SHARE)  # Reversed, each ray meets its opposite.
