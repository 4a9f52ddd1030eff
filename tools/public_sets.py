"""The public sets, by their fixed splits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tbdesk.domain.annotations import Lesion, label_field
from tbdesk.domain.errors import UserError
from tbdesk.domain.resources import RESOURCES
from tbdesk.domain.samples import Sample
from tbdesk.imaging.discovery import describe_image, identify
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.masks import import_mask, pack_mask
from tbdesk.imaging.preparation import Prepared, prepare
from tbdesk.imaging.reading import read_film
from tbdesk.models.lungs import LungFinder
from tbdesk.sheets.label_sheets import read_labels
from tbdesk.sheets.tables import read_sheet
from tbdesk.training.films import TrainingFilm

NOT_CHEST_KINDS = ("lateral", "hand", "ct-slice", "brain-mr")


@dataclass(frozen=True)
class Example:
    path: Path
    source: str
    label: str
    mask: Path | None = None
    boxes: tuple[Lesion, ...] = ()

    def film(self) -> Film:
        return read_film(describe_image(self.path))

    def prepared(self) -> Prepared:
        return prepare(self.film())

    def lungs(self) -> np.ndarray:
        assert self.mask is not None
        return import_mask(self.film(), self.mask) > 0

    def ready(self, finder: LungFinder | None, is_exact: bool = False) -> TrainingFilm:
        """Cropped by `finder`, or else with the published lung mask. An exact one scores as it does in screening."""
        source, film = describe_image(self.path), self.film()
        prepared = prepare(film)
        sample = Sample(identify(source), source, self.label, self.boxes, None if finder else pack_mask(self.lungs()))
        crop = finder.find(prepared.picture).crop if finder else Box()
        return TrainingFilm.of(sample, film, prepared, crop, prepared.picture if is_exact else None)


def public_set(data: Path, source: str, *parts: str) -> list[Example]:
    """The films of one set under `data` that are in these parts of its split."""
    folder = data / "xray" / source
    split = read_sheet(RESOURCES / "splits" / f"{source}.csv", ("name",), ("part",))
    wanted = {row.cells["name"] for row in split if row.cells["part"] in parts}
    if source == "kermany":  # Its folders are its labels.
        return [Example(folder / name, source, Path(name).parent.name.lower()) for name in sorted(wanted)]
    sheet = read_labels(folder / "labels.csv", "tb")
    if sheet.problems:
        raise UserError("\n".join(sheet.problems))
    return [
        Example(row.path, source, row.fields[label_field("tb")], row.mask, tuple(row.lesions))
        for row in sheet.rows
        if row.path and row.path.name in wanted
    ]


def not_chest(data: Path, kind: str) -> list[Example]:
    return [Example(path, "not-chest", kind) for path in sorted((data / "not-chest" / kind).iterdir())]
