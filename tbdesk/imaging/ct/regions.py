"""What each zone of the lungs holds: density, lesions, their spread, and what may be cavities."""

import itertools
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.domain.results import Cavity
from tbdesk.imaging.ct.cavities import find_hollows
from tbdesk.imaging.ct.lungs import DENSE_HU, LEFT, LOW_DENSITY_HU, RIGHT
from tbdesk.imaging.volume import Volume, filled_slices

ZONES = 6
"""The lower, middle and upper third of the right lung, and then of the left."""
MOST_CAVITIES = 20
_PIXEL_MM = 1.25
_SLICE_MM = 2.0
_WALL_PX = 12
_HAZY_HU = -650
_SOLID = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # Wider than a vessel outside the hilum.
_SPOT_MM2 = 25
_LESION_ML = (0.5, 3)
_DISEASED_ZONE_ML = 2.0


class Regions(NamedTuple):
    measures: tuple[float, ...]
    """A change to these needs a new name for the preparation, since stored models read them."""
    cavities: tuple[Cavity, ...]


def measure_regions(volume: Volume, mask: np.ndarray) -> Regions:
    between_slices, *in_plane = volume.grid.spacing_mm
    heights = filled_slices(mask).tolist()
    step = max(1, round(_SLICE_MM / between_slices))
    kept = heights[::step]
    size = tuple(max(1, round(count * mm / _PIXEL_MM)) for count, mm in zip(mask.shape[1:], in_plane, strict=True))
    # Only the lungs and the wall around them, which takes a third of the memory.
    left, top, width, height = cv2.boundingRect(
        cv2.resize(mask.max(axis=0), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    )
    left, top, width, height = (
        max(0, left - _WALL_PX),
        max(0, top - _WALL_PX),
        width + 2 * _WALL_PX,
        height + 2 * _WALL_PX,
    )

    def cut(planes: np.ndarray, how: int) -> np.ndarray:
        resized = (cv2.resize(planes[z], size[::-1], interpolation=how) for z in kept)
        return np.stack([plane[top : top + height, left : left + width].copy() for plane in resized])

    hu, sides = cut(volume.voxels, cv2.INTER_AREA), cut(mask, cv2.INTER_NEAREST_EXACT)
    dense = ((sides > 0) & (hu > DENSE_HU)).view(np.uint8)
    solid = np.stack([cv2.morphologyEx(plane, cv2.MORPH_OPEN, _SOLID) for plane in dense])
    sums, cavities = np.zeros((ZONES, 8)), []

    def zone(index: int, side: int) -> int:
        return 3 * (side - RIGHT) + 3 * index // len(kept)

    for index, side in itertools.product(range(len(kept)), (RIGHT, LEFT)):
        sums[zone(index, side), :-1] += _pixel_counts(hu[index], sides[index] == side, solid[index])
    for (index, row, column), diameter_mm, voxels in find_hollows(hu, sides, step * between_slices, _PIXEL_MM):
        side = int(sides[index, row, column]) or (RIGHT if 2 * column < hu.shape[2] else LEFT)
        sums[zone(index, side), -1] += voxels
        place = (
            kept[index],
            round((top + row) * mask.shape[1] / size[0]),
            round((left + column) * mask.shape[2] / size[1]),
        )
        cavities.append(Cavity(place, round(diameter_mm, 1), side == RIGHT))
    widest_first = tuple(sorted(cavities, key=lambda cavity: -cavity.diameter_mm))
    voxel_ml = _PIXEL_MM**2 * step * between_slices / 1000
    measures = _measures(sums, voxel_ml, widest_first) + _lesion_counts(solid, sides > 0, voxel_ml)
    return Regions(measures, widest_first[:MOST_CAVITIES])


def _pixel_counts(plane: np.ndarray, lung: np.ndarray, solid: np.ndarray) -> tuple[Any, ...]:
    """All, their sum in HU, the dense, the hazy, the low-density and the solid; and then small dense spots."""
    inside, dense = plane[lung], (lung & (plane > DENSE_HU)).view(np.uint8)
    areas = cv2.connectedComponentsWithStats(dense)[2][1:, cv2.CC_STAT_AREA]
    return (
        inside.size,
        inside.sum(dtype=np.int64),
        np.count_nonzero(dense),
        np.count_nonzero((inside > _HAZY_HU) & (inside <= DENSE_HU)),
        np.count_nonzero(inside < LOW_DENSITY_HU),
        np.count_nonzero(solid[lung]),
        np.count_nonzero(areas * _PIXEL_MM**2 < _SPOT_MM2),
    )


def _lesion_counts(solid: np.ndarray, lungs: np.ndarray, voxel_ml: float) -> tuple[float, ...]:
    """How many separate solid lesions there are of each size, and how much of them lies clear of the pleura."""
    labels, count = ndimage.label(solid)
    sizes = np.bincount(labels[solid > 0], minlength=count + 1)[1:]
    inner = np.stack([cv2.erode(plane, _SOLID, iterations=2) for plane in lungs.view(np.uint8)])
    inside = np.bincount(labels[(solid & inner) > 0], minlength=count + 1)[1:]
    # Hilar vessels, and the chest wall where the mask takes some in, lie mostly at the lung's edge.
    is_clear = inside > sizes / 2
    found = [np.count_nonzero(is_clear & (sizes * voxel_ml > least_ml)) for least_ml in _LESION_ML]
    found += [np.count_nonzero(sizes * voxel_ml > least_ml) for least_ml in _LESION_ML]
    return tuple(np.log1p([*found, inside.sum() * voxel_ml, sizes[is_clear].sum() * voxel_ml]).round(5).tolist())


def _measures(sums: np.ndarray, pixel_ml: float, cavities: tuple[Cavity, ...]) -> tuple[float, ...]:
    """Each measure for the lower, middle and upper lungs, for the whole, and in its worst zone; then the spread."""
    by_height = sums[:3] + sums[3:]
    parts = np.concatenate([sums, by_height, [by_height.sum(axis=0)]])
    pixels = np.maximum(parts[:, :1], 1)
    table = np.column_stack(
        [
            parts[:, 1:2] / pixels / 1000,
            np.sqrt(parts[:, [2, 3, 4, 6]] / pixels),
            np.log1p(parts[:, [5, 7]] * pixel_ml),
        ]
    )
    solid_ml = sums[:, 5] * pixel_ml
    right_ml, left_ml = sums[:, 0].reshape(2, 3).sum(axis=1) * pixel_ml
    spread = (
        np.count_nonzero(solid_ml > _DISEASED_ZONE_ML),
        np.log1p(solid_ml.reshape(2, 3).sum(axis=1).min()),
        abs(right_ml - left_ml) / max(right_ml + left_ml, 1),
        (right_ml + left_ml) / 1000,
        np.log1p(len(cavities)),
        np.log1p(cavities[0].diameter_mm if cavities else 0),
    )
    worst = table[:ZONES][sums[:, 0] > 0].max(axis=0, initial=-1)
    return tuple(np.concatenate([table[ZONES:].ravel(), worst, spread]).round(5).tolist())
