"""A public film, and what it can teach each map.

A set that holds one class would teach a network to recognise the set. So TBX11K, which is all TB, teaches only
through its boxes: inside a box is lesion, and the rest of the same film is not.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import Prepared, prepare

INDEX = "films.json"
FINDINGS = ("shadowing", "effusion", "nodule", "cavity", "pneumothorax")
ORGANS = ("right_lung", "left_lung", "heart")
MAPS = (*FINDINGS, *ORGANS)
PLANES = ("tb", *MAPS)
"""The cells that give the TB score, and then the fine maps."""
SCORED = PLANES[: 1 + len(FINDINGS)]
PLANE_PX = 128
ROUGH_PX = 32

_NEITHER_CLASS = 0.3  # The score that sends a film to a person without calling it TB.
_NODULES = ("Clustered_Nodule_(2mm-5mm_apart)", "Single_Nodule_(non-calcified)", "Calcified_Nodule", "Nodule", "Mass")
# By the publishers' own names. Any other outline is shadowing.
_PLANES_OF = {
    **dict.fromkeys(_NODULES, ("tb", "shadowing", "nodule")),
    **dict.fromkeys(("Pleural_Effusion", "Effusion"), ("tb", "effusion")),
    "Cavity": ("tb", "shadowing", "cavity"),
    "Pneumothorax": ("pneumothorax",),
    **dict.fromkeys(("Cardiomegaly", "Hernia", "Emphysema", "No Finding"), ()),
}
_LIKE_TB = {"Infiltration", "Infiltrate", "Consolidation", "Pneumonia", "Mass", "Nodule"}


def planes_of(name: str) -> tuple[str, ...]:
    return _PLANES_OF.get(name, ("tb", "shadowing"))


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
    """For each of PLANES, how sure it is that there is nothing outside what is drawn."""
    truth: np.ndarray
    """For each of SCORED, whether the film has it."""
    weight: np.ndarray
    """For each of SCORED, how much that counts. Zero where it is not known."""


class PublicFilm(msgspec.Struct, frozen=True):
    path: str
    source: str
    part: str
    label: str = ""
    outlines: list[Outline] = []
    reported: list[str] = []
    """What its radiologist's report names. Only some of these have a box."""
    mask: str = ""
    heart_ratio: float | None = None
    crop: Box = Box()
    packed_lungs: bytes = b""
    """Where screening finds the lungs, as ROUGH_PX by ROUGH_PX bits."""

    def prepared(self, data: Path) -> Prepared:
        return prepare(Film(_grey(data / self.path)))

    @property
    def lungs(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.packed_lungs, np.uint8)).reshape(ROUGH_PX, ROUGH_PX)

    def has(self, plane: str) -> bool:
        return any(plane in planes_of(name) for name in [*self.reported, *(each.name for each in self.outlines)])

    def planes(self, data: Path, prepared: Prepared) -> np.ndarray:
        """Rows by columns by PLANES, from 0 to 255, over the prepared picture."""
        shape, masks = _grey(data / self.path).shape, {}
        for outline in self.outlines:
            for plane in planes_of(outline.name):
                masks[plane] = np.maximum(masks.get(plane, 0), outline.drawn(shape))
        if self.mask:
            masks |= _organs(_grey(data / self.mask))
        planes = np.zeros((PLANE_PX, PLANE_PX, len(PLANES)), np.uint8)
        for plane, mask in masks.items():
            planes[..., PLANES.index(plane)] = np.rint(255 * resized(prepared.from_film_grid(mask), PLANE_PX))
        return planes

    def lesson(self) -> Lesson:
        outside, truth, weight = dict.fromkeys(PLANES, 0.0), dict.fromkeys(SCORED, 0.0), dict.fromkeys(SCORED, 0.0)
        drawn = {plane for outline in self.outlines for plane in planes_of(outline.name)}
        if self.label == "normal":
            outside |= dict.fromkeys(SCORED, 1.0)
            weight |= dict.fromkeys(SCORED, 1.0)
        elif self.source == "shenzhen":
            truth |= {plane: float(plane in drawn) for plane in SCORED} | {"tb": 1.0}
            weight |= dict.fromkeys(SCORED, float(bool(drawn))) | {"tb": 1.0}
            outside |= dict.fromkeys(SCORED, float(bool(drawn)))
        elif self.source == "nih":
            # Reports are mined by a program, and err both ways.
            for plane in SCORED:
                truth[plane], weight[plane] = float(self.has(plane)), 1.0 if plane in drawn else 0.5
                outside[plane] = 0.25 if plane in drawn else 0.0 if self.has(plane) else 0.5
            is_like_tb = _LIKE_TB & {outline.name for outline in self.outlines}
            truth["tb"] = 0.85 if is_like_tb else _NEITHER_CLASS + 0.3 * truth["tb"]
            weight["tb"] = 0.5 * (self.has("tb") or self.has("pneumothorax"))
        elif drawn:
            outside |= {"tb": 1.0, "shadowing": 0.5, "pneumothorax": 0.5}
        elif self.label == "other_abnormal":
            truth["tb"], weight["tb"] = _NEITHER_CLASS + 0.1, 0.5
        if self.mask:
            outside |= {"right_lung": 1.0, "left_lung": 1.0, "heart": float(self.source == "wingspan")}
        return Lesson(*(np.array(list(values.values()), np.float32) for values in (outside, truth, weight)))


def read_index(runs: Path) -> list[PublicFilm]:
    return msgspec.json.decode((runs / INDEX).read_bytes(), type=list[PublicFilm])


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
