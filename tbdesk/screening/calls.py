"""Everything that decodes a user's file, run in a worker's child process."""

import contextlib
import os
from pathlib import Path

from tbdesk.domain.errors import DamagedModel, UnusableImage
from tbdesk.domain.study import Source
from tbdesk.imaging import reading
from tbdesk.imaging.findings import Findings
from tbdesk.imaging.masks import DrawnMasks, ct_mask, import_mask, pack_mask
from tbdesk.imaging.reading import Image
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.worker import Worker
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening import screener

FILM_TIMEOUT_S = 60.0
_SLOWEST_BYTES_A_SECOND = 1_000_000


def is_volume(source: Source) -> bool:
    return source.kind in ("slices", "volume")


def screen(worker: Worker, source: Source, models: ModelSet, drawn: DrawnMasks, ct_mask_path: str) -> Findings:
    return worker.call(_timeout_s(source), screener.screen, source, models, drawn, ct_mask_path)


def read(worker: Worker, source: Source) -> Image:
    return worker.call(_timeout_s(source), reading.read, source)


def shape_of(worker: Worker, source: Source) -> tuple[int, int, int]:
    """Slices, rows and columns."""
    return worker.call(_timeout_s(source), _shape_of, source)


def packed_mask(worker: Worker, source: Source, mask: Path) -> bytes:
    return worker.call(_timeout_s(source), _packed_mask, source, mask)


def write_ct_mask(worker: Worker, source: Source, drawn: DrawnMasks, path: Path) -> None:
    worker.call(_timeout_s(source), _write_ct_mask, source, drawn, path)


def try_out(bundle: Bundle) -> None:
    with contextlib.closing(Worker()) as worker:
        try:
            worker.call(FILM_TIMEOUT_S, screener.try_out, bundle)
        except UnusableImage as error:
            raise DamagedModel(f"The model {bundle.name} does not run") from error


def _shape_of(source: Source) -> tuple[int, int, int]:
    return reading.shape_of(reading.read(source))


def _packed_mask(source: Source, mask: Path) -> bytes:
    return pack_mask(import_mask(reading.read(source), mask))


def _write_ct_mask(source: Source, drawn: DrawnMasks, path: Path) -> None:
    from tbdesk.imaging.volume_files import write_labels  # SimpleITK is slow to load.

    volume = reading.read(source)
    assert isinstance(volume, Volume)
    write_labels(ct_mask(volume, drawn), volume.grid, str(path))


def _timeout_s(source: Source) -> float:
    size = 0
    with contextlib.suppress(OSError):
        size = sum(map(os.path.getsize, source.files))
    return FILM_TIMEOUT_S + size / _SLOWEST_BYTES_A_SECOND
