"""A public film with all that its publishers say of it, and what it can teach each map.

A set that holds one class would teach a network to recognise the set. So TBX11K, which is all TB, teaches only
through its boxes: inside a box is lesion, and the rest of the same film is not.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from tbdesk.domain.resources import RESOURCES
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import resized
from tbdesk.imaging.preparation import Prepared, prepare

FINDINGS = ("shadowing", "effusion", "nodule", "cavity", "pneumothorax")
ORGANS = ("right_lung", "left_lung", "heart")
MAPS = (*FINDINGS, *ORGANS)
PLANE_PX = 128

_NODULES = ("Clustered_Nodule_(2mm-5mm_apart)", "Single_Nodule_(non-calcified)", "Calcified_Nodule", "Nodule", "Mass")
# By the publishers' own names. Any other outline is shadowing.
_MAPS_OF = {
    **dict.fromkeys(_NODULES, ("shadowing", "nodule")),
    **dict.fromkeys(("Pleural_Effusion", "Effusion"), ("effusion",)),
    "Cavity": ("shadowing", "cavity"),
    "Pneumothorax": ("pneumothorax",),
    **dict.fromkeys(("Cardiomegaly", "Hernia", "Emphysema", "No Finding"), ()),
}


def maps_of(name: str) -> tuple[str, ...]:
    return _MAPS_OF.get(name, ("shadowing",))


class Outline(msgspec.Struct, frozen=True):
    name: str
    points: list[tuple[float, float]]
    """Two corners of a box, or the three or more of a polygon."""

    def drawn(self, shape: tuple[int, ...]) -> np.ndarray:
        """A lesion seldom reaches its box's corners, so a box is drawn as the ellipse inside it."""
        mask, points = np.zeros(shape, np.uint8), np.array(self.points)
        if len(points) > 2:
            return cv2.fillPoly(mask, [np.rint(points - 0.5).astype(np.int32)], (1,))
        ellipse = (points.mean(axis=0).tolist(), np.ptp(points, axis=0).tolist(), 0.0)
        return cv2.ellipse(mask, ellipse, (1,), cv2.FILLED)


class Lesson(NamedTuple):
    """What is known of a film, apart from its planes."""

    outside: np.ndarray
    """For each of MAPS, how sure it is that there is nothing outside what is drawn."""
    truth: np.ndarray
    """For each of FINDINGS, whether the film has it."""
    weight: np.ndarray
    """For each of FINDINGS, how much that counts. Zero where it is not known."""


class DescribedFilm(msgspec.Struct, frozen=True):
    path: str
    source: str
    part: str
    label: str = ""
    outlines: list[Outline] = []
    reported: list[str] = []
    """What its radiologist's report names. Only some of these have a box."""
    mask: str = ""
    heart_ratio: float | None = None

    def prepared(self, data: Path) -> Prepared:
        return prepare(Film(_grey(data / self.path)))

    def has(self, plane: str) -> bool:
        return any(plane in maps_of(name) for name in [*self.reported, *(each.name for each in self.outlines)])

    def planes(self, data: Path, prepared: Prepared) -> np.ndarray:
        """Rows by columns by MAPS, from 0 to 255, over the prepared picture."""
        shape, masks = _grey(data / self.path).shape, {}
        for outline in self.outlines:
            for plane in maps_of(outline.name):
                masks[plane] = np.maximum(masks.get(plane, 0), outline.drawn(shape))
        if self.mask:
            masks |= _organs(_grey(data / self.mask))
        planes = np.zeros((PLANE_PX, PLANE_PX, len(MAPS)), np.uint8)
        for plane, mask in masks.items():
            planes[..., MAPS.index(plane)] = np.rint(255 * resized(prepared.from_film_grid(mask), PLANE_PX))
        return planes

    def lesson(self) -> Lesson:
        outside, truth, weight = dict.fromkeys(MAPS, 0.0), dict.fromkeys(FINDINGS, 0.0), dict.fromkeys(FINDINGS, 0.0)
        drawn = {plane for outline in self.outlines for plane in maps_of(outline.name)}
        if self.label == "normal":
            outside |= dict.fromkeys(FINDINGS, 1.0)
            weight |= dict.fromkeys(FINDINGS, 1.0)
        elif self.source == "shenzhen":
            truth |= {plane: float(plane in drawn) for plane in FINDINGS}
            weight |= dict.fromkeys(FINDINGS, float(bool(drawn)))
            outside |= dict.fromkeys(FINDINGS, float(bool(drawn)))
        elif self.source == "nih":
            # Reports are mined by a program, and err both ways.
            for plane in FINDINGS:
                truth[plane], weight[plane] = float(self.has(plane)), 1.0 if plane in drawn else 0.5
                outside[plane] = 0.25 if plane in drawn else 0.0 if self.has(plane) else 0.5
        elif drawn:
            outside |= {"shadowing": 0.5, "pneumothorax": 0.5}
        if self.mask:
            outside |= {"right_lung": 1.0, "left_lung": 1.0, "heart": float(self.source == "wingspan")}
        return Lesson(*(np.array(list(values.values()), np.float32) for values in (outside, truth, weight)))


def _grey(path: Path) -> np.ndarray:
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise FileNotFoundError(path)
    return pixels


def _organs(mask: np.ndarray) -> dict[str, np.ndarray]:
    """Wingspan numbers its organs. The other sets' lungs are told apart by where each piece lies."""
    if mask.max() <= len(ORGANS):
        return {organ: mask == number for number, organ in enumerate(ORGANS, start=1)}
    lungs = mask > 127
    _, pieces, _, centres = cv2.connectedComponentsWithStats(lungs.view(np.uint8))
    is_right = (centres[:, 0] < np.nonzero(lungs)[1].mean())[pieces]
    return {"right_lung": lungs & is_right, "left_lung": lungs & ~is_right}


def described_films(data: Path, source: str) -> Iterator[DescribedFilm]:
    folder, parts = data / "xray" / source, _parts(source)
    outlines = defaultdict(list)
    for row in _rows(folder / "outlines.csv") + _rows(folder / "boxes.csv"):
        numbers = row.get("polygon", "").split() or [row[edge] for edge in ("x0", "y0", "x1", "y1")]
        outlines[row["path"]].append(Outline(row["finding"], np.array(numbers, float).reshape(-1, 2).tolist()))
    for row in _rows(folder / "labels.csv") + _rows(folder / "anatomy.csv"):
        yield DescribedFilm(
            path=f"xray/{source}/{row['path']}",
            source=source,
            part=parts[Path(row["path"]).name],
            label=row.get("label", ""),
            outlines=outlines[row["path"]],
            reported=row["findings"].split("|") if source == "nih" else [],
            mask=f"xray/{source}/{row['mask']}" if row.get("mask") else "",
            heart_ratio=float(row["heart_ratio"]) if row.get("heart_ratio") else None,
        )


def _parts(source: str) -> dict[str, str]:
    return {row["name"]: row["part"] for row in _rows(RESOURCES / "splits" / f"{source}.csv")}


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []
