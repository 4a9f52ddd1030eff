"""Accuracy of CT lung masks: `python -m benchmarks.scans`."""

import dataclasses
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder
from tbdesk.imaging.ct.lungs import DENSE_HU, LEFT, RIGHT, mask_lungs
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.masks import import_mask
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume import Volume

SITES = ("apex", "lateral", "posterior", "anterior", "medial")
_FAULTY_SLICES = {"lung1-001": [43]}


def scans(data: Path) -> dict[str, Volume]:
    return {Path(source.path).name.removesuffix(".nii.gz"): read(source) for source in Finder().find([data / "ct"])}


def aerated_dice(data: Path, name: str, volume: Volume) -> list[float]:
    """Of both lungs, the right and the left, over voxels under -300 HU: the contours leave dense lesions out."""
    drawn, found = import_mask(volume, data / "ct-masks" / f"{name}.nii.gz"), mask_lungs(volume)
    counted = volume.voxels < DENSE_HU
    counted[_FAULTY_SLICES.get(name, [])] = False
    pairs = [
        (np.isin(drawn[counted], sides), np.isin(found[counted], sides)) for sides in ((RIGHT, LEFT), (RIGHT,), (LEFT,))
    ]
    return [2 * (first & second).sum() / (first.sum() + second.sum()) for first, second in pairs]


def planted_share(volume: Volume, mask: np.ndarray, side: int, site: str, depth_mm: float) -> float:
    """Makes the lung dense within 15 mm of a point `depth_mm` inside the pleura; gives the share that stays masked."""
    lung = (mask == side) & (volume.voxels < DENSE_HU)
    places = np.argwhere(lung[:, ::2, ::2]) * (1, 2, 2)
    top, level = (
        places[places[:, 0] == places[:, 0].max()],
        places[places[:, 0] == int(np.percentile(places[:, 0], 60))],
    )
    across, outwards = level[np.abs(level[:, 1] - np.median(level[:, 1])) < 3], -1 if side == RIGHT else 1
    surface, inwards = {
        "apex": (top[len(top) // 2], (-1, 0, 0)),
        "lateral": (level[(level[:, 2] * outwards).argmax()], (0, 0, -outwards)),
        "posterior": (level[level[:, 1].argmax()], (0, -1, 0)),
        "anterior": (level[level[:, 1].argmin()], (0, 1, 0)),
        "medial": (across[(across[:, 2] * outwards).argmin()], (0, 0, outwards)),
    }[site]
    spacing = np.array(volume.grid.spacing_mm)
    centre = surface * spacing + np.multiply(inwards, depth_mm)
    axes = np.ogrid[tuple(map(slice, lung.shape))]
    lesion = lung & (
        sum(np.float32((axis * step - middle) ** 2) for axis, step, middle in zip(axes, spacing, centre, strict=True))
        <= 15**2
    )
    voxels = volume.voxels.copy()
    voxels[lesion] = np.random.default_rng(0).normal(35, 15, lesion.sum())
    return float((mask_lungs(dataclasses.replace(volume, voxels=voxels))[lesion] > 0).mean())


def main() -> None:
    data, shares = data_folder(), {site: [] for site in SITES}
    for name, volume in scans(data).items():
        if (data / "ct-masks" / f"{name}.nii.gz").exists():
            print(name, "Dice of both lungs, right, left:", np.round(aerated_dice(data, name, volume), 4))
        mask = mask_lungs(volume)
        for site in SITES:
            shares[site] += [
                planted_share(volume, mask, side, site, depth) for side in (RIGHT, LEFT) for depth in (0, 10)
            ]
    for site, kept in shares.items():
        print(
            f"{site}: median {np.median(kept):.1%} kept, lowest {min(kept):.1%}; "
            f"{np.sum(np.array(kept) >= 0.9)} of {len(kept)} keep 90%"
        )


if __name__ == "__main__":
    main()
