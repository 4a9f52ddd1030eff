"""Ground glass and consolidation inside a lung mask, by lung and zone."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.domain.scans import LESION_LABELS, Lesion, LesionKind, Zone, ZoneMeasures
from tbdesk.imaging.ct.cells import BALL, CELL_MM, CROSS, Cells, box_around
from tbdesk.imaging.ct.lungs import DENSE_HU, LEFT, RIGHT
from tbdesk.imaging.volume import Volume

MOST_LESIONS = 30
_GROUND_GLASS_HU = -650
_SMALLEST_ML: dict[LesionKind, float] = {"ground_glass": 2.0, "consolidation": 0.5}
_ZONES: tuple[Zone, ...] = ("lower", "middle", "upper")


class Lesions(NamedTuple):
    labels: np.ndarray
    """`LESION_LABELS` on the scan's voxels."""
    zones: tuple[ZoneMeasures, ...]
    """From the top of the right lung to the bottom of the left."""
    largest: tuple[Lesion, ...]


def find_lesions(volume: Volume, mask: np.ndarray, cells: Cells) -> Lesions:
    sides = cells.labels(mask)
    found = {kind: np.zeros(cells.shape, bool) for kind in LESION_LABELS}
    zones, lesions = [], []
    for side in (RIGHT, LEFT):
        if not (lung := sides == side).any():
            continue
        box = box_around(lung, 2)
        lung, is_right = lung[box], side == RIGHT
        layers = np.flatnonzero(lung.any(axis=(1, 2)))
        zone_of = np.clip(3 * (np.arange(len(lung)) - layers[0]) // (layers[-1] - layers[0] + 1), 0, 2)
        patches = _patches(lung, cells.hu[box], volume.grid.spacing_mm[0])
        for kind, patch in patches.items():
            for cell, count in _keep_large(patch, _SMALLEST_ML[kind] / cells.cell_ml):
                place = cells.place(tuple(index + axis.start for index, axis in zip(cell, box, strict=True)))
                lesions.append(Lesion(kind, place, round(count * cells.cell_ml, 1), is_right, _ZONES[zone_of[cell[0]]]))
            found[kind][box] |= patch
        for number in (2, 1, 0):
            parts = (lung, patches["ground_glass"], patches["consolidation"])
            volumes_ml = (round(np.count_nonzero(part[zone_of == number]) * cells.cell_ml, 1) for part in parts)
            zones.append(ZoneMeasures(is_right, _ZONES[number], *volumes_ml))
    labels = np.zeros(mask.shape, np.uint8)
    for z, plane in enumerate(labels):
        for kind, label in LESION_LABELS.items():
            if (layer := found[kind][cells.layer(z)]).any():
                plane[cells.on_slice(layer) & (mask[z] > 0)] = label
    lesions.sort(key=lambda lesion: -lesion.volume_ml)
    return Lesions(labels, tuple(zones), tuple(lesions[:MOST_LESIONS]))


def _patches(lung: np.ndarray, hu: np.ndarray, slice_mm: float) -> dict[LesionKind, np.ndarray]:
    """Each is what remains of its densities when all that is as thin as a vessel or a fissure is taken away."""
    dense = lung & (hu > DENSE_HU)
    consolidation = ndimage.binary_dilation(ndimage.binary_opening(dense, BALL), CROSS, mask=lung & (hu > -400))
    # A cell that lies partly in something dense looks hazy, and a thick slice spreads that further up and down.
    blur = np.ones((2 * round(slice_mm / CELL_MM / 2 + 0.3) + 1, 1, 1), bool)
    aerated = lung & ~consolidation
    clear_of_edges = ndimage.binary_erosion(
        ndimage.binary_erosion(aerated, CROSS, border_value=1), blur, border_value=1
    )
    is_hazy = aerated & (np.stack([cv2.medianBlur(plane, 3) for plane in hu]) > _GROUND_GLASS_HU)
    core = ndimage.binary_opening(is_hazy & (hu > _GROUND_GLASS_HU) & ~dense & clear_of_edges, BALL)
    ground_glass = ndimage.binary_dilation(core, BALL, iterations=1 + len(blur) // 2, mask=is_hazy)
    return {"ground_glass": ground_glass, "consolidation": consolidation}


def _keep_large(patches: np.ndarray, fewest_cells: float) -> list[tuple[tuple[int, ...], int]]:
    """Clears the small patches, and returns each other one's thickest cell and its count of cells."""
    labels, _ = ndimage.label(patches)
    kept = []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        patch = labels[box] == label
        if (count := int(patch.sum())) < fewest_cells:
            patches[box] &= ~patch
            continue
        thickness = ndimage.distance_transform_edt(np.pad(patch, 1))[1:-1, 1:-1, 1:-1]
        inside = np.unravel_index(thickness.argmax(), patch.shape)
        kept.append((tuple(int(index) + axis.start for index, axis in zip(inside, box, strict=True)), count))
    return kept
