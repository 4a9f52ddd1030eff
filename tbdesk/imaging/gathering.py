"""Gathers slices into series, also across folders: a disc puts only so many files in each."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tbdesk.domain.files import fingerprint
from tbdesk.domain.study import Source

_OPEN_SERIES = 16
_REMEMBERED_SLICES = 20_000


@dataclass
class _Series:
    slices: list[Source]
    marks: set[str] = field(default_factory=set)

    def takes(self, more: Sequence[Source]) -> bool:
        """A copy, another phase, or another patient under reused UIDs repeats a slice's number or its place."""
        self.marks = self.marks or _marks_of(self.slices)
        if not self.marks.isdisjoint(marks := _marks_of(more)):
            return False
        self.slices += more
        self.marks |= marks
        return True

    def source(self) -> Source:
        first, files = self.slices[0], tuple(each.path for each in self.slices)
        whole = first._replace(files=files, fingerprint=fingerprint(files))
        return whole._replace(path=os.path.commonpath(files)) if len(files) > 1 else whole._replace(series="")


class Gatherer:
    """Holds only the latest series open, so that a long listing shows as it goes."""

    def __init__(self) -> None:
        self._open: dict[str, _Series] = {}

    def add(self, folder: Mapping[str, list[Source]]) -> Iterator[Source]:
        """Takes the next folder's slices, by series, and gives the series that are now whole."""
        for key, slices in folder.items():
            series = self._open.pop(key, None)
            if series and not series.takes(slices):
                yield series.source()
                series = None
            self._open[key] = series or _Series(slices)
        for key in list(self._open)[: -_OPEN_SERIES - len(folder)] if folder else ():
            yield self._open.pop(key).source()

    def finish(self) -> Iterator[Source]:
        return (series.source() for series in self._open.values())


def _marks_of(slices: Iterable[Source]) -> set[str]:
    return {mark for each in slices for mark in _marks(each.path, fingerprint([each.path]))}


@functools.lru_cache(_REMEMBERED_SLICES)  # The window looks at its folders every few seconds.
def _marks(path: str, _fingerprint: str) -> tuple[str, ...]:
    from tbdesk.imaging.dicom import header as dicom  # pydicom is slow to load.
    from tbdesk.imaging.dicom.tags import numbers

    try:
        dataset = dicom.open_dataset(path, with_pixels=False)
        return tuple(f"{tag} {numbers(dataset, tag)}" for tag in ("InstanceNumber", "ImagePositionPatient"))
    except Exception:  # It has gone or is damaged, which reading the series will report.
        return ()
