"""Lung masks for chest CT, and what they measure."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.results import LungMeasures
from tbdesk.imaging.ct.aerated import find_aerated
from tbdesk.imaging.ct.cells import Cells
from tbdesk.imaging.ct.dense import with_dense_tissue
from tbdesk.imaging.ct.trimming import trimmed
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.cores import core_count

RIGHT, LEFT = 1, 2
DENSE_HU = -300
LOW_DENSITY_HU = -950
_LARGEST_FIELD_MM = (2500, 1000, 1000)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def check_is_ct(volume: Volume) -> None:
    if not volume.is_hu:
        raise UnusableImage(Message("Not a CT: the scan's values are not Hounsfield units"))
    if not volume.is_oriented:
        raise UnusableImage(
            Message("The scan's file does not say which way the patient lies, so right and left are not known")
        )
    size_mm = np.multiply(volume.voxels.shape, volume.grid.spacing_mm)
    if (size_mm > _LARGEST_FIELD_MM).any():
        raise UnusableImage(Message("The scan's voxel size is wrong: it would be larger than any person"))


class Masks(NamedTuple):
    """Each is 1 in the right lung and 2 in the left, on the volume's standard axes."""

    lungs: np.ndarray
    generous: np.ndarray
    """With the hila, and a rim of whatever lies next to a dent. Scan models read this one, so it must never change."""


def mask_lungs(volume: Volume) -> np.ndarray:
    """Returns 1 in the right lung and 2 in the left, on the volume's standard axes."""
    check_is_ct(volume)
    return find_masks(volume, Cells(volume)).lungs


def find_masks(volume: Volume, cells: Cells) -> Masks:
    voxels, coarse = volume.voxels, cells.hu
    aerated = find_aerated(coarse)
    _check_is_more_than_bases(aerated.right | aerated.left)
    with ThreadPoolExecutor(core_count()) as threads:
        right, left = threads.map(
            lambda lung: with_dense_tissue(lung, coarse, aerated.midline), (aerated.right, aerated.left)
        )
        sides = np.zeros(coarse.shape, np.uint8)
        for region, side in (
            (right, RIGHT),
            (left, LEFT),
            (aerated.airway, 0),
            (aerated.right, RIGHT),
            (aerated.left, LEFT),
        ):
            sides[region] = side
        dense = (sides > 0) & (coarse > DENSE_HU)
        kept = list(
            threads.map(lambda side: trimmed(sides == side, coarse, aerated.midline, side == RIGHT), (RIGHT, LEFT))
        )
        masks = Masks(np.zeros(voxels.shape, np.uint8), np.zeros(voxels.shape, np.uint8))

        def refine(z: int) -> None:
            if not sides[layer := cells.layer(z)].any():
                return
            masks.generous[z] = _refined(voxels[z], sides[layer], dense[layer], aerated.airway[layer])
            masks.lungs[z] = masks.generous[z] * (
                (voxels[z] < DENSE_HU) | cells.on_slice(kept[0][layer] | kept[1][layer])
            )
            for side, lung in zip((RIGHT, LEFT), kept, strict=True):
                if (holes := lung[layer] & (sides[layer] == 0)).any():
                    around = cv2.dilate(holes.view(np.uint8), _CROSS).view(bool) & lung[layer]
                    masks.lungs[z][cells.on_slice(around)] = side

        list(threads.map(refine, range(len(voxels))))
    return masks


def measure_lungs(volume: Volume, mask: np.ndarray) -> tuple[LungMeasures, LungMeasures]:
    counts = np.zeros((2, 3), np.int64)
    for plane, sides in zip(volume.voxels, mask, strict=True):
        for row, side in enumerate((RIGHT, LEFT)):
            inside = plane[sides == side]
            counts[row] += inside.size, np.count_nonzero(inside > DENSE_HU), np.count_nonzero(inside < LOW_DENSITY_HU)
    if not counts.any():
        raise UnusableImage(Message("The lung mask is empty"))
    voxel_ml = volume.grid.voxel_ml
    right, left = (
        LungMeasures(total * voxel_ml, dense / max(total, 1), low / max(total, 1))
        for total, dense, low in counts.tolist()
    )
    return right, left


def coverage_notes(mask: np.ndarray) -> tuple[Message, ...]:
    areas = np.array([np.count_nonzero(plane) for plane in mask])
    return (
        (Message("The scan does not cover the whole of the lungs"),)
        if max(areas[0], areas[-1]) > 0.15 * areas.max()
        else ()
    )


def by_side(labels: np.ndarray) -> np.ndarray:
    """Renumbers a user's mask by where its parts lie, since programs disagree on which lung is 1."""
    profiles = {
        value: np.count_nonzero(labels == value, axis=(0, 1)) for value in np.unique(labels[:, ::2, ::2]) if value
    }
    whole = np.count_nonzero(labels, axis=(0, 1))
    columns = np.flatnonzero(whole)
    first, last = columns[0], columns[-1]
    if len(profiles) < 2:  # Both lungs under one number are parted where the mask is thinnest.
        third = (last - first) // 3
        middle = first + third + int(np.argmin(whole[first + third : last - third + 1]))
        if whole[middle] > whole.max() / 2:  # No waist, so one lung.
            middle = labels.shape[2] if first + last < labels.shape[2] else 0
        return np.asarray((labels > 0) * np.where(np.arange(labels.shape[2]) < middle, RIGHT, LEFT).astype(np.uint8))
    sides = np.zeros(256, np.uint8)
    for value, profile in profiles.items():
        sides[value] = RIGHT if np.average(np.arange(len(profile)), weights=profile) < (first + last) / 2 else LEFT
    return np.asarray(sides[labels])


def _check_is_more_than_bases(lungs: np.ndarray) -> None:
    areas = lungs.sum(axis=(1, 2))
    if areas[-1] > 0.8 * areas.max() and np.count_nonzero(areas) < len(areas) / 2:
        raise UnusableImage(Message("Not a chest CT: it shows only the bases of the lungs"))


def _refined(plane: np.ndarray, sides: np.ndarray, dense: np.ndarray, airway: np.ndarray) -> np.ndarray:
    """Along the pleura the edge follows the full-size slice; inside and across lesions, the coarse mask."""
    size = plane.shape[::-1]
    reach = np.where(sides > 0, sides, cv2.dilate(sides, np.ones((3, 3), np.uint8)) * ~airway)
    solid = cv2.erode((sides > 0).view(np.uint8), _CROSS) | dense.view(np.uint8)
    inside = (cv2.resize(solid * np.uint8(255), size) > 127) | (plane < DENSE_HU)
    return np.asarray(cv2.resize(reach, size, interpolation=cv2.INTER_NEAREST_EXACT) * inside)
