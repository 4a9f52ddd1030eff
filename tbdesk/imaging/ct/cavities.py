"""Pockets of air in a lung that are walled in on every side. They are candidates: a person decides."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

_WALL_HU, _HOLLOW_HU = -450, -750
_WIDTH_MM = (6, 100)
_LONGEST_SHAPE = 3  # Length over width. A longer pocket is a bronchus.
_CLOSED_SHARE, _IN_LUNG_SHARE = 0.85, 0.5
_LINK = np.ones((3, 3), np.uint8)
_WALL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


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
