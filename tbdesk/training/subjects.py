"""Scans and pictures made ready for a folded model, exactly as screening makes them ready."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from tbdesk.domain.errors import PassingFault, UnusableImage, UserError
from tbdesk.domain.files import replacing
from tbdesk.domain.samples import Sample
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.reading import Image, read
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import PIPELINE
from tbdesk.models.folded import Subject, person_values
from tbdesk.screening.modality import NOBODY, PictureReader
from tbdesk.screening.scans import Scan
from tbdesk.training.films import in_parallel

_PICTURE_PREPARATIONS = ("texture", "cnn-features")
_SPARE_BYTES = 500 * 2**20


@dataclass(frozen=True, eq=False)
class Pupil:
    """A study that a folded model learns from, or is measured on."""

    study_id: str
    patient: str
    label: str
    stored: np.ndarray | Path
    """Measurements, or the file of a prepared volume."""
    person: np.ndarray
    previous_tb: bool | None = None
    likeness: bytes = b""
    """The same for copies of a study in another format."""

    @property
    def subject(self) -> Subject:
        return Subject(np.load(self.stored) if isinstance(self.stored, Path) else self.stored, self.person)


def load_pupils(
    samples: Sequence[Sample], recipe: Mapping[str, Any], base: Bundle | None, cache: Path, reporter: Reporter
) -> list[Pupil]:
    """Those that screening would give to the model. Volumes stay on disk, so memory does not grow with their number."""
    causes = []

    def load(reader: PictureReader, sample: Sample) -> Pupil | None:
        try:
            if recipe["preparation"] in _PICTURE_PREPARATIONS:
                return _pupil(sample, reader.values(_read(sample)), NOBODY)
            return _pupil(sample, _scan_values(sample, recipe, cache), person_values(sample.source.header))
        except PassingFault as error:
            raise UserError(f"{sample.source.path}: {error}") from error
        except UnusableImage as error:
            causes.append(f"{Path(sample.source.path).name} ({error})")
            return None

    def make_reader() -> PictureReader:
        return PictureReader(recipe, base)

    pupils = list(filter(None, in_parallel(make_reader, load, samples, reporter, "Reading studies", most_threads=2)))
    if causes:
        reporter.note(f"Left out: {len(causes)} of {len(samples)} studies that cannot be used, such as {causes[0]}")
    return pupils


def _pupil(sample: Sample, stored: np.ndarray | Path, person: np.ndarray) -> Pupil:
    values = np.load(stored) if isinstance(stored, Path) else stored
    likeness = xxhash.xxh3_64_digest(values.tobytes())
    kept = values if values.ndim == 1 else stored
    return Pupil(sample.study_id, sample.patient, sample.label, kept, person, sample.previous_tb, likeness)


def _scan_values(sample: Sample, recipe: Mapping[str, Any], cache: Path) -> np.ndarray | Path:
    preparation = recipe["preparation"]
    if preparation == "regions" and sample.regions:
        return np.array(sample.regions)
    size = () if preparation == "regions" else (recipe["input_px"], recipe["slices"])
    key = xxhash.xxh3_64(repr((PIPELINE, preparation, size)).encode())
    for field, data in sorted(sample.drawn.items()):
        key.update(field.encode() + data)
    if not (path := cache / sample.study_id / f"{key.hexdigest()}.npy").exists():
        if not isinstance(volume := _read(sample), Volume):
            raise UnusableImage("Not a CT scan")
        values = Scan(volume, sample.drawn).values(recipe)
        cache.mkdir(mode=0o700, exist_ok=True)
        if shutil.disk_usage(cache).free < _SPARE_BYTES:  # The workspace needs room too.
            raise UserError(f"The disk is nearly full of prepared scans. Free some space, or empty {cache}")
        with replacing(path) as partial:
            np.save(partial, values)
    return path


def _read(sample: Sample) -> Image:
    return read(check_is_study(sample.source, sample.study_id))
