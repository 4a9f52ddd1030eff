"""Accuracy of CT lung masks and lesions: `python -m benchmarks.scans`."""

import dataclasses
import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder
from tbdesk.domain.scans import LESION_LABELS, LesionKind, lung_totals
from tbdesk.imaging.ct.cells import Cells
from tbdesk.imaging.ct.lesions import Lesions, find_lesions
from tbdesk.imaging.ct.lungs import DENSE_HU, LEFT, RIGHT, find_masks
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.masks import import_mask
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume import Volume

PLANTED_HU: dict[LesionKind, int] = {"consolidation": 35, "ground_glass": -520}
_CLEAR_LUNGS = {"lung1-002": LEFT, "lidc-0001": RIGHT, "B40f": LEFT, "B70f": LEFT}
_FAULTY_SLICES = {"lung1-001": [43]}


def scans(data: Path) -> dict[str, Volume]:
    return {Path(source.path).name.removesuffix(".nii.gz"): read(source) for source in Finder().find([data / "ct"])}


def aerated_dice(data: Path, name: str, volume: Volume, found: np.ndarray) -> list[float]:
    """Of both lungs, the right and the left, over voxels under -300 HU: the contours leave dense lesions out."""
    drawn = import_mask(volume, data / "ct-masks" / f"{name}.nii.gz")
    counted = volume.voxels < DENSE_HU
    counted[_FAULTY_SLICES.get(name, [])] = False
    pairs = [
        (np.isin(drawn[counted], sides), np.isin(found[counted], sides)) for sides in ((RIGHT, LEFT), (RIGHT,), (LEFT,))
    ]
    return [2 * (first & second).sum() / (first.sum() + second.sum()) for first, second in pairs]


def read_lesions(volume: Volume) -> tuple[np.ndarray, Lesions]:
    cells = Cells(volume)
    mask = find_masks(volume, cells).lungs
    return mask, find_lesions(volume, mask, cells)


def site_centres(volume: Volume, lung: np.ndarray, side: int, depth_mm: float) -> dict[str, np.ndarray]:
    """Points that lie `depth_mm` inside the pleura, in mm."""
    places = np.argwhere((lung & (volume.voxels < DENSE_HU))[:, ::2, ::2]) * (1, 2, 2)
    top = places[places[:, 0] == places[:, 0].max()]
    level = places[places[:, 0] == int(np.percentile(places[:, 0], 60))]
    across, outwards = level[np.abs(level[:, 1] - np.median(level[:, 1])) < 3], -1 if side == RIGHT else 1
    surfaces = {
        "apex": (top[len(top) // 2], (-1, 0, 0)),
        "lateral": (level[(level[:, 2] * outwards).argmax()], (0, 0, -outwards)),
        "posterior": (level[level[:, 1].argmax()], (0, -1, 0)),
        "anterior": (level[level[:, 1].argmin()], (0, 1, 0)),
        "medial": (across[(across[:, 2] * outwards).argmin()], (0, 0, outwards)),
    }
    spacing = np.array(volume.grid.spacing_mm)
    return {site: place * spacing + np.multiply(inwards, depth_mm) for site, (place, inwards) in surfaces.items()}


def ball(volume: Volume, centre_mm: np.ndarray, radius_mm: float) -> np.ndarray:
    axes, spacing = np.ogrid[tuple(map(slice, volume.voxels.shape))], volume.grid.spacing_mm
    z, y, x = (np.float32((axis * mm - middle) ** 2) for axis, mm, middle in zip(axes, spacing, centre_mm, strict=True))
    return z + (y + x) <= radius_mm**2


def planted(
    volume: Volume, mask: np.ndarray, before: Lesions, side: int, kind: LesionKind, depth_mm: float
) -> dict[str, tuple[float, float]]:
    """Plants a lesion of 30 mm at each site. Gives the share of each that stays masked, and its measured share."""
    centres, voxels = site_centres(volume, mask == side, side, depth_mm), volume.voxels.copy()
    lesions = {site: ball(volume, centre, 15) & (mask == side) for site, centre in centres.items()}
    for lesion in lesions.values():
        voxels[lesion] = np.maximum(voxels[lesion], np.random.default_rng(0).normal(PLANTED_HU[kind], 15, lesion.sum()))
    new_mask, after = read_lesions(dataclasses.replace(volume, voxels=voxels))
    # Each site is credited with what is new around it, but for another site's own lesion.
    others = {site: np.any([ball(volume, centres[o], 17) for o in centres if o != site], axis=0) for site in centres}
    is_new = (after.labels == LESION_LABELS[kind]) & (before.labels != LESION_LABELS[kind])
    return {
        site: (
            np.mean(new_mask[lesion] > 0),
            (is_new & ball(volume, centres[site], 27) & (lesion | ~others[site])).sum() / lesion.sum(),
        )
        for site, lesion in lesions.items()
    }


def main() -> None:
    data, results = data_folder(), defaultdict(list)
    for name, volume in scans(data).items():
        mask, lesions = read_lesions(volume)
        if (data / "ct-masks" / f"{name}.nii.gz").exists():
            print(name, "Dice of both lungs, right, left:", np.round(aerated_dice(data, name, volume, mask), 4))
        for side in (RIGHT, LEFT):
            lung_ml, ground_glass_ml, consolidation_ml = lung_totals(lesions.zones, side == RIGHT)
            is_clear = any(part in name and side == clear for part, clear in _CLEAR_LUNGS.items())
            print(
                f"{name[:12]}, {'right' if side == RIGHT else 'left'} lung{', no lesion' if is_clear else ''}: "
                f"{consolidation_ml / lung_ml:.1%} consolidation, {ground_glass_ml / lung_ml:.1%} ground glass"
            )
            for kind, depth_mm in itertools.product(PLANTED_HU, (0, 10, 25)) if is_clear else ():
                for site, shares in planted(volume, mask, lesions, side, kind, depth_mm).items():
                    results[kind, site].append(shares)
    for (kind, site), shares in results.items():
        kept, measured = np.transpose(shares)
        print(
            f"{kind}, {site}: {np.sum(kept >= 0.9)} of {len(kept)} keep 90% in the mask; measured as "
            f"{np.median(measured):.0%} (median; {measured.min():.0%} to {measured.max():.0%}), "
            f"{np.sum(np.abs(measured - 1) <= 0.2)} within 20%"
        )


if __name__ == "__main__":
    main()
