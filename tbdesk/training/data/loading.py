"""Films made ready for training, exactly as screening makes them ready."""

import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from tbdesk.domain.errors import PassingFault, UnusableImage, UserError
from tbdesk.domain.samples import NEGATIVE, Sample
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.preparation import WORKING_PX, Prepared
from tbdesk.imaging.reading import read_film
from tbdesk.jobs.cores import core_count
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.models.classifiers import Opinion, load_classifier
from tbdesk.screening.screener import Locator

Tool = TypeVar("Tool")
Item = TypeVar("Item")
Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class TrainingFilm:
    sample: Sample
    stored: np.ndarray
    """The prepared picture in half precision, perhaps on disk."""
    crop: Box
    packed_lesions: np.ndarray | None
    packed_lungs: np.ndarray | None
    guide: np.ndarray | None = None
    """A teacher's lesion map over the picture, from 0 to 1, for a film that has no boxes."""

    @classmethod
    def of(
        cls, sample: Sample, film: Film, prepared: Prepared, crop: Box, place: np.ndarray | None = None
    ) -> "TrainingFilm":
        stored = np.empty(prepared.picture.shape, np.float16) if place is None else place
        stored[:] = prepared.picture
        lesions = np.zeros(film.pixels.shape, np.uint8) if sample.lesions else None
        for lesion in sample.lesions:
            assert lesions is not None
            cv2.fillPoly(lesions, [np.rint(np.array(lesion.outline) - 0.5).astype(np.int32)], (1,))
        masks = (lesions, unpack_mask(sample.mask) if sample.mask else None)
        return cls(
            sample,
            stored,
            crop,
            *(None if mask is None else np.packbits(prepared.from_film_grid(mask) > 0.5) for mask in masks),
        )

    @property
    def picture(self) -> np.ndarray:
        return self.stored.astype(np.float32)

    @property
    def lesions(self) -> np.ndarray:
        return _unpacked(self.packed_lesions) if self.guide is None else resized(self.guide, WORKING_PX)

    @property
    def lungs(self) -> np.ndarray:
        return _unpacked(self.packed_lungs)

    @property
    def is_positive(self) -> bool:
        return self.sample.label != NEGATIVE

    @property
    def has_class(self) -> bool:
        """False of a film, such as one with healed TB, that teaches only through its boxes."""
        return self.sample.label in (NEGATIVE, "tb", "pneumonia")


def load_films(samples: Sequence[Sample], models: ModelSet, scratch: Path, reporter: Reporter) -> list[TrainingFilm]:
    """Those that screening would score. They lie in a file, so memory does not grow with their number."""
    shape = (max(1, len(samples)), WORKING_PX, WORKING_PX)
    if shutil.disk_usage(scratch).free < (needed := 2 * math.prod(shape)):
        raise UserError(f"These films need {needed / 2**30:.1f} GiB of free space in {scratch}")
    with tempfile.TemporaryFile(dir=scratch) as file:  # It has no name, so no pixels stay behind after a crash.
        places = np.memmap(file, np.float16, "w+", shape=shape)

    def load(locator: Locator, index: int) -> TrainingFilm | None:
        sample = samples[index]
        try:
            film = read_film(check_is_study(sample.source, sample.study_id))
            prepared, lungs = locator.locate(film, unpack_mask(sample.mask) if sample.mask else None)
        except PassingFault as error:
            raise UserError(f"{sample.source.path}: {error}") from error
        except UnusableImage:
            return None
        return None if sample.source.problem else TrainingFilm.of(sample, film, prepared, lungs.crop, places[index])

    films = list(
        filter(None, in_parallel(lambda: Locator(models), load, range(len(samples)), reporter, "Reading films"))
    )
    if len(films) < len(samples):
        reporter.note(f"Left out: {len(samples) - len(films)} of {len(samples)} studies that screening would not score")
    return films


def opinions(bundle: Bundle, films: Sequence[TrainingFilm], reporter: Reporter) -> Iterator[Opinion]:
    return in_parallel(
        lambda: load_classifier(bundle),
        lambda model, film: model.assess(film.picture, film.crop),
        films,
        reporter,
        f"Scoring with {bundle.name}",
    )


def in_parallel(
    make_tool: Callable[[], Tool],
    work: Callable[[Tool, Item], Made],
    items: Sequence[Item],
    reporter: Reporter,
    stage: str,
    most_threads: int = 4,
) -> Iterator[Made]:
    """In order. Each thread has a tool of its own, since a LiteRT graph serves one caller."""
    own = threading.local()

    def run(item: Item) -> Made:
        if not hasattr(own, "tool"):
            own.tool = make_tool()
        return work(own.tool, item)

    threads = ThreadPoolExecutor(min(core_count(), most_threads))
    try:
        for done, made in enumerate(threads.map(run, items), start=1):
            reporter.step(stage, done, len(items))
            yield made
    finally:
        threads.shutdown(cancel_futures=True)


def _unpacked(bits: np.ndarray | None) -> np.ndarray:
    shape = (WORKING_PX, WORKING_PX)
    return np.zeros(shape, np.float32) if bits is None else np.unpackbits(bits).reshape(shape).astype(np.float32)
