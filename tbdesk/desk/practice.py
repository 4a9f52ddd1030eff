"""Practice: drawn films in a workspace of their own, which is thrown away, so that no count can include them."""

import contextlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.jobs.worker import Worker
from tbdesk.models.catalogue import ModelSet

_DRAWINGS = 4
_TIMEOUT_S = 300.0
_NOT_IN_PRACTICE = Message("This is practice, with drawn films only. End the practice first")


class PracticeDesk(Desk):
    """Its models are fitted to drawings, so it opens no other film, and talks to no other machine."""

    def __init__(self, folder: Path, models: ModelSet) -> None:
        self._folder, self._drawn_models = folder, models
        self.films = folder / "practice"
        super().__init__(folder / "workspace")

    def open(self, paths: Sequence[Path], *arguments: Any, **options: Any) -> None:
        if list(paths) != [self.films]:
            raise UserError(_NOT_IN_PRACTICE)
        super().open(paths, *arguments, **options)

    def change_settings(self, texts: Mapping[str, str]) -> None:
        if texts.keys() - {"clinic", "reader", "site", "reading"}:
            raise UserError(_NOT_IN_PRACTICE)
        super().change_settings(texts)

    def close(self) -> None:
        super().close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _choose_models(self) -> ModelSet:
        return self._drawn_models


def prepare_practice() -> tuple[Path, ModelSet]:
    """Returns what a PracticeDesk is made from. It takes some seconds, and belongs in a thread."""
    folder = Path(tempfile.mkdtemp(prefix="tbdesk-practice-"))
    try:
        with contextlib.closing(Worker()) as worker:
            return folder, worker.call(_TIMEOUT_S, _draw_and_fit, folder / "practice")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def draw_films(folder: Path) -> None:
    """Draws a morning's films: the sick, the well, a child, someone who came before, and a blank film."""
    from tbdesk.imaging.drawn_files import dicom  # These are slow to load.
    from tbdesk.imaging.phantoms import chest

    films = [  # Person, age, days ago and pixels.
        (1, 34, 0, chest(0, sick=True)),
        (1, 33, 365, chest(0)),
        (2, 52, 0, chest(1, sick=True)),
        (3, 9, 0, chest(1)),
        (4, 27, 0, chest(2)),
        (5, 61, 0, chest(3)),
        (6, 45, 0, np.full_like(chest(0), 235)),
    ]
    for number, (person, age, days_ago, pixels) in enumerate(films, 1):
        dicom(
            folder / f"{number}.dcm",
            pixels,
            PatientName=tr("Drawing {number}", number=person),
            PatientID=f"D{person:03}",
            PatientAge=f"{age:03}Y",
            PatientSex="MF"[person % 2],
            StudyDate=f"{date.today() - timedelta(days_ago):%Y%m%d}",
        )


def _draw_and_fit(folder: Path) -> ModelSet:
    from tbdesk.selftest.drawn_models import fitted_to_drawings

    draw_films(folder)
    return fitted_to_drawings(_DRAWINGS, rescale=True)
