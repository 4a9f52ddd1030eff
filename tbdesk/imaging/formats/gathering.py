"""Gathers slices into series, also across folders: a disc puts only so many files in each."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from tbdesk.domain.files import fingerprint
from tbdesk.domain.study import Source

_OPEN_SERIES = 16
_REMEMBERED_SLICES = 20_000
_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information", ".trashes", ".spotlight-v100", "lost+found")
Marks = Callable[[str], tuple[str, ...]]
"""Gives the `slice_marks` of a path."""


def is_system_file(names: Sequence[str]) -> bool:
    """Tells from the parts of a path."""
    return names[-1].startswith("._") or any(map(is_system_folder, names[:-1]))


def is_system_folder(name: str) -> bool:
    return name.lower() in _SYSTEM_FOLDERS


def counting_order(path: str) -> str:
    """Folder 10 follows folder 9, as a series does that runs on from one into the next."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def slice_marks(file: str | BinaryIO) -> tuple[str, ...]:
    """Returns a slice's number and place."""
    # pydicom is slow to load.
    from tbdesk.imaging.dicom.parsing import open_image
    from tbdesk.imaging.dicom.tags import numbers

    try:
        dataset = open_image(file, with_pixels=False)
    except Exception:  # It has gone or is damaged, which reading the series will report.
        return ()
    return tuple(f"{tag} {numbers(dataset, tag)}" for tag in ("InstanceNumber", "ImagePositionPatient"))


def marks_on_disk(path: str) -> tuple[str, ...]:
    return _remembered_marks(path, fingerprint([path]))


@dataclass
class _Series:
    slices: list[Source]
    marks: set[str] = field(default_factory=set)

    def takes(self, more: Sequence[Source], marks_of: Marks) -> bool:
        """A copy, another phase, or another patient under reused UIDs repeats a slice's number or its place."""
        self.marks = self.marks or _all_marks(self.slices, marks_of)
        if not self.marks.isdisjoint(marks := _all_marks(more, marks_of)):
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

    def __init__(self, marks_of: Marks = marks_on_disk) -> None:
        self._marks_of = marks_of
        self._open: dict[str, _Series] = {}

    def add(self, folder: Mapping[str, list[Source]]) -> Iterator[Source]:
        """Takes the next folder's slices, by series, and gives the series that are now whole."""
        for key, slices in folder.items():
            series = self._open.pop(key, None)
            if series and not series.takes(slices, self._marks_of):
                yield series.source()
                series = None
            self._open[key] = series or _Series(slices)
        for key in list(self._open)[: -_OPEN_SERIES - len(folder)] if folder else ():
            yield self._open.pop(key).source()

    def finish(self) -> Iterator[Source]:
        return (series.source() for series in self._open.values())


def _all_marks(slices: Iterable[Source], marks_of: Marks) -> set[str]:
    return {mark for each in slices for mark in marks_of(each.path)}


@functools.lru_cache(_REMEMBERED_SLICES)  # The window looks at its folders every few seconds.
def _remembered_marks(path: str, _fingerprint: str) -> tuple[str, ...]:
    return slice_marks(path)
