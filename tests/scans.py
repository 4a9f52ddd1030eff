"""Drawn CT scans of different people, with lesions to tell them apart by."""

import numpy as np

from tbdesk.imaging.drawn_files import volume_file
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest_ct
from tbdesk.imaging.volume import Grid, Volume
from tests.files import sheet


def ball(centre_mm, radius_mm):
    axes = np.ogrid[tuple(map(slice, chest_ct()[0].shape))]
    return (
        sum((a * mm - middle) ** 2 for a, mm, middle in zip(axes, CT_SPACING_MM, centre_mm, strict=True))
        <= radius_mm**2
    )


def scan(seed=0, lesion=""):
    """`lesion` is a mass or a cavity, in the right lung."""
    rng, (hu, parts) = np.random.default_rng(seed), chest_ct()
    hu = (
        hu
        + (parts["right"] | parts["left"]) * np.int16(rng.integers(-40, 40))
        + rng.integers(-9, 9, hu.shape, np.int16)
    )
    centre = np.add((200, 140, 105), rng.uniform(-10, 10, 3))
    if lesion:
        hu[ball(centre, 22)] = 30
    if lesion == "cavity":
        hu[ball(centre, 13)] = -980
    return hu, centre


def volume(hu):
    return Volume(hu, Grid(np.zeros(3), np.diag(CT_SPACING_MM)[:, ::-1]), is_hu=True)


def clinic(folder, lesions, count):
    """`count` scans for each label and its lesion, and their labels sheet."""
    rows = ["path,label"]
    for number in range(count * len(lesions)):
        label = list(lesions)[number % len(lesions)]
        rows.append(f"{volume_file(folder / f'{number}.nii', scan(number, lesions[label])[0]).name},{label}")
    return sheet(folder / "labels.csv", "\n".join(rows))
