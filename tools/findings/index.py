"""Lists the public films with all that their publishers say of them: `python -m tools.findings.index`.

Training reads only this list and the pictures, so that it needs neither LiteRT nor TensorFlow.
"""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from tbdesk.domain.resources import RESOURCES
from tbdesk.imaging.geometry import Box
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import SHIPPED
from tbdesk.models.lungs import LungFinder
from tools.findings.films import INDEX, ROUGH_PX, Outline, PublicFilm

SOURCES = ("shenzhen", "tbx11k", "rsna", "nih", "wingspan", "montgomery", "sakha")
_CHILDREN_STEP = 16


def public_films(data: Path, source: str) -> Iterator[PublicFilm]:
    """Each still has the whole picture as its crop."""
    folder, parts = data / "xray" / source, _parts(source)
    outlines = defaultdict(list)
    for row in _rows(folder / "outlines.csv") + _rows(folder / "boxes.csv"):
        numbers = row.get("polygon", "").split() or [row[edge] for edge in ("x0", "y0", "x1", "y1")]
        outlines[row["path"]].append(Outline(row["finding"], np.array(numbers, float).reshape(-1, 2).tolist()))
    for row in _rows(folder / "labels.csv") + _rows(folder / "anatomy.csv"):
        yield PublicFilm(
            path=f"xray/{source}/{row['path']}",
            source=source,
            part=parts[Path(row["path"]).name],
            label=row.get("label", ""),
            outlines=outlines[row["path"]],
            reported=row["findings"].split("|") if source == "nih" else [],
            mask=f"xray/{source}/{row['mask']}" if row.get("mask") else "",
            heart_ratio=float(row["heart_ratio"]) if row.get("heart_ratio") else None,
        )


def _children() -> list[PublicFilm]:
    """They have no label here: the teacher shows where their lungs and heart are."""
    names = sorted(name for name, part in _parts("kermany").items() if part == "train")
    return [PublicFilm(f"xray/kermany/{name}", "kermany", "train") for name in names[::_CHILDREN_STEP]]


def _parts(source: str) -> dict[str, str]:
    return {row["name"]: row["part"] for row in _rows(RESOURCES / "splits" / f"{source}.csv")}


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []


def _is_negative(picture: np.ndarray, crop: Box) -> bool:
    """A few films were published with the lungs white and the mediastinum black."""
    chest = picture[crop.slices(picture.shape)]
    fifths = [float(fifth.mean()) for fifth in np.array_split(chest[len(chest) // 3 :], 5, axis=1)]
    return fifths[2] < min(fifths[1], fifths[3])


def write_index(data: Path, runs: Path) -> None:
    finder, kept = LungFinder(Bundle.open(SHIPPED / "lungs")), []
    for film in [*(film for source in SOURCES for film in public_films(data, source)), *_children()]:
        picture = film.prepared(data).picture
        lungs = finder.find(picture)
        if film.part == "train" and film.label == "normal" and _is_negative(picture, lungs.crop):
            print(f"Left out, as a negative: {film.path}")
            continue
        packed = np.packbits(lungs.overlay().mask_on_grid((ROUGH_PX, ROUGH_PX))).tobytes()
        kept.append(msgspec.structs.replace(film, crop=lungs.crop, packed_lungs=packed))
    runs.mkdir(parents=True, exist_ok=True)
    (runs / INDEX).write_bytes(msgspec.json.encode(kept))


if __name__ == "__main__":
    write_index(Path(os.environ["TBDESK_DATA"]), Path("runs"))
