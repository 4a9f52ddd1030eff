"""The air-filled part of each lung, on a coarse grid of cubes."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.ct.cells import CELL_MM

_CELL_ML = CELL_MM**3 / 1000
_AIR_HU = -300
_CORE_HU = -600
_SMALLEST_LUNGS_ML = 100
_SMALLEST_BODY_SHARE = 0.1
_AIRWAY_MM2 = (30, 900)
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Aerated:
    right: np.ndarray
    left: np.ndarray
    airway: np.ndarray
    midline: int


def find_aerated(hu: np.ndarray) -> Aerated:
    body = np.stack([_body(plane) for plane in hu])
    air = body & (hu < _AIR_HU)
    if not air.any():
        raise UnusableImage(Message("Not a chest CT: no lungs were found in it"))
    midline = _midline(hu, body, air)
    airway = _airway(hu, air, midline)
    lungs = _lung_air(hu, air & ~airway, midline)
    widest = int(lungs.sum(axis=(1, 2)).argmax())
    if lungs.sum() * _CELL_ML < _SMALLEST_LUNGS_ML or lungs[widest].sum() < _SMALLEST_BODY_SHARE * body[widest].sum():
        raise UnusableImage(Message("Not a chest CT: no lungs were found in it"))
    on_right = np.arange(hu.shape[2]) < _dividing_columns(hu, lungs, midline)[..., None]
    return Aerated(lungs & on_right, lungs & ~on_right, airway, midline)


def _body(plane: np.ndarray) -> np.ndarray:
    """What the skin encloses. The table's shells are thin, so an opening parts them from it."""
    tissue = (plane >= _CORE_HU).astype(np.uint8)
    solid, _ = cv2.findContours(
        cv2.morphologyEx(tissue, cv2.MORPH_OPEN, _SQUARE), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    hull, enclosed = np.zeros_like(tissue), np.zeros_like(tissue)
    if solid:
        # The opening may cut a thin chest wall in two, so every large piece counts.
        areas = [cv2.contourArea(contour) for contour in solid]
        pieces = [contour for contour, area in zip(solid, areas, strict=True) if area >= max(areas) / 3]
        cv2.fillConvexPoly(hull, cv2.convexHull(np.vstack(pieces)), (1,))
        outlines, _ = cv2.findContours(tissue & hull, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(enclosed, outlines, -1, (1,), cv2.FILLED)
    return enclosed.astype(bool)


def _midline(hu: np.ndarray, body: np.ndarray, air: np.ndarray) -> int:
    """The column that halves the chest. Bone weighs most, since disease shifts the rest."""
    per_slice = air.sum(axis=(1, 2))
    chest = per_slice > per_slice.max() / 3
    weight = np.cumsum(body[chest].sum(axis=(0, 1)) + 10 * (body[chest] & (hu[chest] > 200)).sum(axis=(0, 1)))
    return int(np.searchsorted(weight, weight[-1] / 2))


def _airway(hu: np.ndarray, air: np.ndarray, midline: int) -> np.ndarray:
    """The trachea and main bronchi: the longest run of small, dark holes down the middle of the upper chest."""
    smallest, largest = (area / CELL_MM**2 for area in _AIRWAY_MM2)
    holes = np.zeros_like(air)
    for index, plane in enumerate(hu):
        _, labels, stats, centres = cv2.connectedComponentsWithStats(
            (air[index] & (plane < -750)).astype(np.uint8), connectivity=4
        )
        areas = stats[:, cv2.CC_STAT_AREA]
        is_hole = (areas >= smallest) & (areas <= largest) & (np.abs(centres[:, 0] - midline) < 45 / CELL_MM)
        is_dark = np.bincount(labels[plane < -900], minlength=len(areas)) > areas / 4
        holes[index] = (is_hole & is_dark)[labels]
    # Where the trachea touches a lung for a slice or two, its run is bridged.
    bridged = holes.copy()
    for gap in (1, 2, 3):
        bridged[:-gap] |= holes[gap:]
    labels, count = ndimage.label(bridged & air)
    if not count:
        return holes
    widest = int(air.sum(axis=(1, 2)).argmax())
    runs = ndimage.find_objects(labels)
    sizes = np.bincount(labels[widest:].ravel(), minlength=count + 1)[1:]
    best = int(np.argmax([size * (run[0].stop - run[0].start) for size, run in zip(sizes, runs, strict=True)]))
    if not sizes[best] or (runs[best][0].stop - runs[best][0].start) * CELL_MM < 30:
        return np.zeros_like(air)
    return _widened(labels == best + 1)


def _lung_air(hu: np.ndarray, air: np.ndarray, midline: int) -> np.ndarray:
    """Leaves out gas in the gut, which lies low; in the gullet, in the middle; and in the table, behind."""
    core = air & (hu < _CORE_HU)
    labels, count = ndimage.label(core)
    if not count:
        return core
    sizes = np.bincount(labels[core], minlength=count + 1)
    regions = ndimage.find_objects(labels)
    large = np.flatnonzero(sizes >= sizes.max() / 3)
    main = max(large, key=lambda label: regions[label - 1][0].stop)
    bottom, top = regions[main - 1][0].start, regions[main - 1][0].stop
    front, back = (
        min(regions[label - 1][1].start for label in large),
        max(regions[label - 1][1].stop for label in large),
    )
    is_lung = np.zeros(count + 1, bool)
    for label in np.flatnonzero(sizes * _CELL_ML >= 0.5):
        heights, rows, columns = regions[label - 1]
        is_high = heights.stop > bottom + 0.55 * (top - bottom) and heights.start < top + 20 / CELL_MM
        offset_mm = abs((columns.start + columns.stop) / 2 - midline) * CELL_MM
        is_in_chest = 20 < offset_mm < 110 and front <= (rows.start + rows.stop) / 2 <= back
        is_lung[label] = is_high and (label in large or is_in_chest)
    lungs = is_lung[labels]
    # Hazy lung joins the clear lung that it touches. A pocket as dark as open air is gas, and never does.
    is_gas = ~is_lung & (np.bincount(labels[core & (hu < -850)], minlength=count + 1) > sizes / 5)
    is_gas[0] = False
    hazy, count = ndimage.label(lungs | (air & ~_widened(is_gas[labels])))
    return np.asarray((np.bincount(hazy[lungs], minlength=count + 1) > 0)[hazy])


def _dividing_columns(hu: np.ndarray, lungs: np.ndarray, midline: int) -> np.ndarray:
    """In each slice, the path from front to back that crosses least air and stays near the midline."""
    reach = round(70 / CELL_MM)
    first, last = max(0, midline - reach), min(hu.shape[2], midline + reach)
    straying = np.abs(np.arange(first, last, dtype=np.float32) - midline) / reach
    cost = lungs[..., first:last] * (hu[..., first:last] / np.float32(-450)) ** 3 + straying
    for row in range(1, cost.shape[1]):
        cost[:, row] += ndimage.minimum_filter1d(cost[:, row - 1], 3, axis=1)
    slices = np.arange(len(cost))
    path = np.empty(cost.shape[:2], np.intp)
    path[:, -1] = cost[:, -1].argmin(axis=1)
    for row in range(cost.shape[1] - 2, -1, -1):
        options = np.clip(path[:, row + 1, None] + (0, -1, 1), 0, last - first - 1)
        path[:, row] = options[slices, cost[slices[:, None], row, options].argmin(axis=1)]
    return path + first


def _widened(mask: np.ndarray) -> np.ndarray:
    return np.stack([cv2.dilate(plane, _SQUARE) for plane in mask.view(np.uint8)]).view(bool)
