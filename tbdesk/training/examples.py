"""Labelled films, and the fixed splits of the public sets."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tbdesk.domain.resources import RESOURCES
from tbdesk.imaging.discovery import describe_image
from tbdesk.imaging.film import Film
from tbdesk.imaging.preparation import Prepared, prepare
from tbdesk.imaging.reading import read_film

NOT_CHEST_KINDS = ("lateral", "hand", "ct-slice", "brain-mr")

PixelBox = tuple[float, float, float, float]


@dataclass(frozen=True)
class Example:
    path: Path
    source: str
    label: str
    mask: Path | None = None
    boxes: tuple[PixelBox, ...] = ()

    def film(self) -> Film:
        return read_film(describe_image(self.path))

    def prepared(self) -> Prepared:
        return prepare(self.film())

    def lungs(self) -> np.ndarray:
        assert self.mask is not None
        return read_film(describe_image(self.mask)).pixels > 0

    def lesions(self) -> np.ndarray:
        inside = np.zeros(self.film().pixels.shape, bool)
        for x0, y0, x1, y1 in self.boxes:
            inside[round(y0) : round(y1), round(x0) : round(x1)] = True
        return inside


def public_set(data: Path, source: str, *parts: str) -> list[Example]:
    """The films of one set under `data` that are in these parts of its split."""
    folder = data / "xray" / source
    wanted = {row["name"] for row in _rows(RESOURCES / "splits" / f"{source}.csv") if row["part"] in parts}
    if source == "kermany":  # Its folders are its labels.
        return [Example(folder / name, source, Path(name).parent.name.lower()) for name in sorted(wanted)]
    boxes: dict[str, list[PixelBox]] = {}
    if (folder / "boxes.csv").exists():
        for row in _rows(folder / "boxes.csv"):
            boxes.setdefault(row["path"], []).append(tuple(float(row[k]) for k in ("x0", "y0", "x1", "y1")))
    return [
        Example(
            folder / row["path"],
            source,
            row["label"],
            folder / row["mask"] if row.get("mask") else None,
            tuple(boxes.get(row["path"], ())),
        )
        for row in _rows(folder / "labels.csv")
        if Path(row["path"]).name in wanted
    ]


def not_chest(data: Path, kind: str) -> list[Example]:
    return [Example(path, "not-chest", kind) for path in sorted((data / "not-chest" / kind).iterdir())]


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
