"""Everything that decodes a user's file, run in a worker's child process."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tbdesk.domain.errors import DamagedModel, UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.imaging import reading
from tbdesk.imaging.findings import Findings
from tbdesk.imaging.masks import DrawnMasks, ct_mask, import_mask, pack_mask
from tbdesk.imaging.reading import Image
from tbdesk.imaging.volume import Volume
from tbdesk.imaging.volume_files import write_labels
from tbdesk.jobs.worker import Worker
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening import screener

T = TypeVar("T")
_LONG_SCAN_FILES = 250
_LONG_SCAN_BYTES = 80 * 2**20
FILM_TIMEOUT_S = 60.0
_SLOWEST_BYTES_A_SECOND = 1_000_000


def is_volume(source: Source) -> bool:
    return source.kind in ("slices", "volume")


def is_long_scan(source: Source) -> bool:
    return is_volume(source) and (len(source.files) > _LONG_SCAN_FILES or _size_bytes(source) > _LONG_SCAN_BYTES)


def screen(worker: Worker, source: Source, models: ModelSet, drawn: DrawnMasks, ct_mask_path: str) -> Findings:
    return _call(worker, screener.screen, source, models, drawn, ct_mask_path)


def read(worker: Worker, source: Source) -> Image:
    return _call(worker, reading.read, source)


def shape_of(worker: Worker, source: Source) -> tuple[int, int, int]:
    """Slices, rows and columns."""
    return _call(worker, _shape_of, source)


def packed_mask(worker: Worker, source: Source, mask: Path) -> bytes:
    return _call(worker, _packed_mask, source, mask)


def write_ct_mask(worker: Worker, source: Source, drawn: DrawnMasks, path: Path) -> None:
    _call(worker, _write_ct_mask, source, drawn, path)


def try_out(bundle: Bundle) -> None:
    with contextlib.closing(Worker()) as worker:
        try:
            worker.call(FILM_TIMEOUT_S, screener.try_out, bundle)
        except UnusableImage as error:
            raise DamagedModel(Message("The model {name} does not run", name=bundle.name)) from error


def _shape_of(source: Source) -> tuple[int, int, int]:
    return reading.shape_of(reading.read(source))


def _packed_mask(source: Source, mask: Path) -> bytes:
    return pack_mask(import_mask(reading.read(source), mask))


def _write_ct_mask(source: Source, drawn: DrawnMasks, path: Path) -> None:
    volume = reading.read(source)
    assert isinstance(volume, Volume)
    write_labels(ct_mask(volume, drawn), volume.grid, str(path))


def _call(worker: Worker, function: Callable[..., T], source: Source, *more: object) -> T:
    return about(worker, source, function, source, *more)


def about(worker: Worker, source: Source, function: Callable[..., T], *arguments: object) -> T:
    """Calls a function that reads `source`."""
    try:
        return worker.call(_timeout_s(source), function, *arguments)
    finally:
        if is_long_scan(source):  # The child would keep much of that memory.
            worker.stop()


def _timeout_s(source: Source) -> float:
    return FILM_TIMEOUT_S + _size_bytes(source) / _SLOWEST_BYTES_A_SECOND


def _size_bytes(source: Source) -> int:
    with contextlib.suppress(OSError):
        return sum(map(os.path.getsize, source.files))
    return 0
