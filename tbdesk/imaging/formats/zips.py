"""Studies inside a zip file. They are read into memory, and nothing is unpacked to a disk."""

import contextlib
import functools
import io
import os
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, cast

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.imaging.formats.gathering import Gatherer, counting_order, is_system_file, slice_marks
from tbdesk.imaging.formats.recognising import may_hold_a_film, recognise, unreadable
from tbdesk.imaging.limits import MAX_ZIP_BYTES, MAX_ZIP_FILES, MAX_ZIPPED_STUDY_BYTES

Opener = Callable[[str], BinaryIO]
_REMEMBERED_ZIPS = 256
_ENCRYPTED = 0x1
_DAMAGED = Message("The zip file is cut short or damaged")


class Listing(NamedTuple):
    sources: tuple[Source, ...]
    skipped: int = 0


def parts(source: Source) -> tuple[str, ...]:
    """Returns the names to give to the source's `opener`."""
    return source.members or source.files


@contextlib.contextmanager
def opener(source: Source) -> Iterator[Opener]:
    """Gives a function that opens each of a study's parts, wherever they lie."""
    if not source.members:
        yield lambda path: open(path, "rb")  # noqa: SIM115
        return
    with _zip_faults(), zipfile.ZipFile(source.files[0]) as archive:
        _check_study_size(sum(archive.getinfo(name).file_size for name in source.members))

        def unpacked(name: str) -> BinaryIO:
            with _zip_faults():
                return io.BytesIO(archive.read(name))

        yield unpacked


@functools.lru_cache(_REMEMBERED_ZIPS)  # The window looks at its folders every few seconds.
def list_zip(path: str, fingerprint: str) -> Listing:
    """Finds the studies in a zip file, as in a folder."""
    try:
        with _zip_faults(), zipfile.ZipFile(path) as archive:
            found, skipped = _list(archive, path)
    except UnusableImage as error:
        return Listing((unreadable(path, error.message, fingerprint),))
    return Listing(
        tuple(each._replace(files=(path,), fingerprint=fingerprint) for each in found),
        skipped if found else max(skipped, 1),
    )


def _list(archive: zipfile.ZipFile, path: str) -> tuple[list[Source], int]:
    infos = [info for info in archive.infolist() if not info.is_dir()]
    if len(infos) > MAX_ZIP_FILES or sum(info.file_size for info in infos) > MAX_ZIP_BYTES:
        raise UnusableImage(
            Message(
                "The zip file holds over {files:,} files or {size} GiB; unpack it, and open the folder",
                files=MAX_ZIP_FILES,
                size=MAX_ZIP_BYTES // 2**30,
            )
        )
    if any(info.flag_bits & _ENCRYPTED for info in infos):
        raise UnusableImage(Message("The zip file has a password; unpack it, and open the folder"))
    members = {_place(path, info.filename): info for info in infos}
    if len(members) < len(infos):
        name = os.path.basename(Counter(_place(path, info.filename) for info in infos).most_common(1)[0][0])
        raise UnusableImage(Message("The zip file holds two files named {name}; unpack it first", name=name))
    found: list[Source] = []
    skipped = 0
    folders: defaultdict[str, defaultdict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for place in sorted(members):
        if (source := _recognise(archive, members[place], place)) is None:
            skipped += 1
        elif source.series:
            folders[os.path.dirname(place)][source.series].append(source)
        else:
            found.append(source)

    def marks(place: str) -> tuple[str, ...]:
        with archive.open(members[place]) as file:
            return slice_marks(cast(BinaryIO, file))

    gatherer = Gatherer(marks)
    for folder in sorted(folders, key=counting_order):
        found += gatherer.add(folders[folder])
    found += gatherer.finish()
    names = {place: info.filename for place, info in members.items()}
    return [each._replace(members=tuple(names[f] for f in each.files if f in names)) for each in found], skipped


def _recognise(archive: zipfile.ZipFile, info: zipfile.ZipInfo, place: str) -> Source | None:
    if is_system_file(info.filename.replace("\\", "/").split("/")):
        return None
    try:
        with _zip_faults(), archive.open(info) as file:
            _check_study_size(info.file_size)
            return recognise(place, cast(BinaryIO, file), info.file_size)
    except UnusableImage as error:
        return unreadable(place, error.message) if may_hold_a_film(place) else None


def _place(path: str, member: str) -> str:
    """The member's path as a file manager shows it. It is only a name, and is never opened."""
    return os.path.join(path, *(part for part in member.replace("\\", "/").split("/") if part not in ("", ".", "..")))


def _check_study_size(size: int) -> None:
    if size > MAX_ZIPPED_STUDY_BYTES:
        raise UnusableImage(
            Message(
                "The study is over {size} GiB, which is too large to read inside a zip file; unpack it first",
                size=MAX_ZIPPED_STUDY_BYTES // 2**30,
            )
        )


@contextlib.contextmanager
def _zip_faults() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise UnusableImage(
            Message("tbdesk does not know this zip file's compression; unpack it, and open the folder")
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, UnicodeError) as error:
        raise UnusableImage(_DAMAGED) from error
