"""The public sets, by their fixed splits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tbdesk.domain.annotations import MASK, Lesion, label_field
from tbdesk.domain.errors import UserError
from tbdesk.domain.resources import RESOURCES
from tbdesk.imaging.discovery import describe_image, identify
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.masks import import_mask, pack_mask
from tbdesk.imaging.preparation import Prepared, prepare
from tbdesk.imaging.reading import read_film
from tbdesk.models.lungs import LungFinder
from tbdesk.sheets.label_sheets import read_labels
from tbdesk.sheets.tables import read_sheet
from tbdesk.training.data.example import Example
from tbdesk.training.data.loading import with_film

NOT_CHEST_KINDS = ("lateral", "hand", "ct-slice", "brain-mr")


@dataclass(frozen=True)
class PublicFilm:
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

    def ready(self, finder: LungFinder | None) -> Example:
        """Crops by `finder`, or else takes the published lung mask."""
        source, film = describe_image(self.path), self.film()
        prepared, study_id = prepare(film), identify(source)
        masks = {} if finder else {MASK: pack_mask(self.lungs())}
        example = Example(study_id, study_id, self.label, source, lesions=self.boxes, masks=masks)
        crop = finder.find(prepared.picture).crop if finder else Box()
        return with_film(example, film, prepared, crop)


def public_set(data: Path, source: str, *parts: str) -> list[PublicFilm]:
    """The films of one set under `data` that are in these parts of its split."""
    folder = data / "xray" / source
    split = read_sheet(RESOURCES / "splits" / f"{source}.csv", ("name",), ("part",))
    wanted = {row.cells["name"] for row in split if row.cells["part"] in parts}
    if source == "kermany":  # Its folders are its labels.
        return [PublicFilm(folder / name, source, Path(name).parent.name.lower()) for name in sorted(wanted)]
    sheet = read_labels(folder / "labels.csv", "tb")
    if sheet.problems:
        raise UserError("\n".join(sheet.problems))
    return [
        PublicFilm(row.path, source, row.fields[label_field("tb")], row.mask, tuple(row.lesions))
        for row in sheet.rows
        if row.path and row.path.name in wanted
    ]


def not_chest(data: Path, kind: str) -> list[PublicFilm]:
    return [PublicFilm(path, "not-chest", kind) for path in sorted((data / "not-chest" / kind).iterdir())]
