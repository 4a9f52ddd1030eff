"""Finds the studies in folders, from names and headers alone."""

import functools
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import xxhash

from tbdesk.domain.errors import TransientError, UnusableImage
from tbdesk.domain.files import fingerprint
from tbdesk.domain.language import Message
from tbdesk.domain.study import Header, Source
from tbdesk.imaging.formats.gathering import Gatherer, counting_order, is_system_file, is_system_folder
from tbdesk.imaging.formats.recognising import DOCUMENT_SUFFIXES, is_named_image, may_hold_a_film, recognise, unreadable
from tbdesk.imaging.formats.zips import Listing, list_zip, opener, parts

STILL_WRITTEN = Message("The file was still being written")


class Finder:
    """Walks folders, once. Sources in `known` whose files have not changed are given back without being opened."""

    def __init__(self, known: Iterable[Source] = (), leave_out: Collection[Path] = ()) -> None:
        self.skipped = 0
        self._leave_out = {os.path.realpath(folder) for folder in leave_out}
        self._known: Mapping[str, Source] = {
            file: source
            for source in known
            if source.kind != "unreadable" and not source.members
            for file in source.files
        }
        self._is_current: dict[tuple[str, str], bool] = {}
        self._gatherer = Gatherer()

    def find(self, paths: Sequence[Path], stopped: Callable[[], bool] = lambda: False) -> Iterator[Source]:
        seen: set[str] = set()
        loose: defaultdict[str, list[str]] = defaultdict(list)
        folders = {os.path.abspath(path) for path in paths if path.is_dir()}
        for folder in sorted(folders, key=counting_order):
            yield from self._walk(folder, seen, stopped)
        for file in sorted({os.path.abspath(path) for path in paths} - folders):
            if os.path.realpath(os.path.dirname(file)) not in seen:
                loose[os.path.dirname(file)].append(file)
        for files in loose.values():
            yield from self._in_folder(files, stopped)
        if not stopped():
            yield from self._gatherer.finish()

    def _walk(self, top: str, seen: set[str], stopped: Callable[[], bool]) -> Iterator[Source]:
        waiting = [top]
        while waiting and not stopped():
            folder = waiting.pop()
            if (real := os.path.realpath(folder)) in seen or (real in self._leave_out and folder != top):
                continue
            seen.add(real)
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                yield unreadable(folder, Message("The folder cannot be opened ({cause})", cause=error.strerror))
                continue
            inner = {entry.path: entry.name for entry in entries if _is_folder(entry)}
            yield from self._in_folder([entry.path for entry in entries if entry.path not in inner], stopped)
            wanted = [path for path, name in inner.items() if not is_system_folder(name)]
            waiting += sorted(wanted, key=counting_order, reverse=True)

    def _in_folder(self, files: list[str], stopped: Callable[[], bool]) -> Iterator[Source]:
        series: defaultdict[str, list[Source]] = defaultdict(list)
        is_current = self._is_current
        for file in files:
            if stopped():
                return
            known = self._known.get(file)
            if known and known.key not in is_current:
                is_current[known.key] = known.fingerprint == fingerprint(known.files)
            if known and is_current[known.key] and known.series:
                series[known.series].append(known._replace(path=file, files=(file,)))
            elif known and is_current[known.key] and known.kind != "slices" and known.path == file:
                yield known
            elif listing := _zip_listing(file):
                self.skipped += listing.skipped
                yield from listing.sources
            elif (source := describe(file)) is None:
                self.skipped += 1
            elif source.series:
                series[source.series].append(source)
            else:
                yield source
        yield from self._gatherer.add(series)


def describe(path: str) -> Source | None:
    """Returns None for a file that cannot hold a film, and is not named as one."""
    if is_system_file([os.path.basename(path)]):
        return None
    mark = fingerprint([path])
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            cause = Message("Named as an image, but not an ordinary file")
            return unreadable(path, cause, mark) if is_named_image(path) else None
        is_document = path.lower().endswith(DOCUMENT_SUFFIXES)
        source = (_recognise_document if is_document else _recognise)(path, status.st_size, mark)
    except OSError as error:
        return unreadable(path, cannot_open(error).message, mark) if may_hold_a_film(path) else None
    if source is None or len(source.files) == 1:
        return source and source._replace(fingerprint=mark)
    files = tuple(filter(os.path.isfile, source.files))
    return source._replace(files=files, fingerprint=fingerprint(files))


def describe_image(path: Path) -> Source:
    """Returns the one study at a path, which may lead into a zip file, or name a zip file that holds only one."""
    place = Path(os.path.abspath(path))
    for outer in (place, *place.parents):
        if listing := _zip_listing(str(outer)):
            inside = [source for source in listing.sources if Path(source.path).is_relative_to(place)]
            if len(inside) != 1:
                raise UnusableImage(Message("{path} holds {count} studies, not one", path=path, count=len(inside)))
            return inside[0]
    if (source := describe(str(place))) is None:
        raise UnusableImage(Message("{path} is not an image", path=path))
    return source._replace(series="")


def identify(source: Source) -> str:
    """Returns the study's ID. It comes from the content, so it survives a rename, a move or being zipped."""
    if source.kind == "unreadable":  # Two empty files are not one study.
        return xxhash.xxh3_128_hexdigest(os.fsencode(source.path + source.series))[:20]
    digests = set()
    try:
        with opener(source) as open_part:
            for name in parts(source):
                digest = xxhash.xxh3_128()
                with open_part(name) as file:
                    while block := file.read(2**20):
                        digest.update(block)
                digests.add(digest.digest())
    except OSError as error:
        raise cannot_open(error) from error
    return xxhash.xxh3_128_hexdigest(b"".join(sorted(digests)))[:20]


def identified(source: Source) -> tuple[str, Source]:
    """The ID with its source, which is unreadable if the files cannot be read or have changed since listing."""
    try:
        study_id = identify(source)
        source = source._replace(image_key=image_key(source))
        if source.kind == "unreadable" or fingerprint(source.files) == source.fingerprint:
            return study_id, source
        problem = STILL_WRITTEN
    except UnusableImage as error:
        problem = error.message
    source = source._replace(kind="unreadable", header=Header(), problem=problem, image_key="")
    return identify(source), source


def check_is_study(source: Source, study_id: str) -> Source:
    """X-ray machines reuse file names, so another patient may lie where this one did."""
    if fingerprint(source.files) == source.fingerprint or identify(source) == study_id:
        return source
    if source.image_key and image_key(source) == source.image_key:
        return source
    raise TransientError(Message("The file is missing: another has taken its place"))


def image_key(source: Source) -> str:
    """See `Source.image_key`. It is empty if the files give no instance UID or no pixels."""
    if source.kind not in ("dicom", "slices"):
        return ""
    from tbdesk.imaging.dicom.header import image_digest  # pydicom is slow to load.

    digests = set()
    try:
        with opener(source) as open_part:
            for name in parts(source):
                with open_part(name) as file:
                    digests.add(image_digest(file))
    except OSError as error:
        raise cannot_open(error) from error
    return xxhash.xxh3_128_hexdigest(b"".join(sorted(digests))) if all(digests) else ""


def cannot_open(error: OSError) -> TransientError:
    if isinstance(error, FileNotFoundError):
        return TransientError(Message("The file is missing"))
    return TransientError(Message("The file cannot be read ({cause})", cause=error.strerror))


def _recognise(path: str, size: int, _fingerprint: str) -> Source | None:
    with open(path, "rb") as file:
        return recognise(path, file, size)


# A document has to be read through, and the window looks at its folders every few seconds.
_recognise_document = functools.lru_cache(20_000)(_recognise)


def _zip_listing(path: str) -> Listing | None:
    if not path.lower().endswith(".zip") or is_system_file([os.path.basename(path)]) or not os.path.isfile(path):
        return None
    mark = fingerprint([path])
    try:
        return list_zip(path, mark)
    except OSError as error:
        return Listing((unreadable(path, cannot_open(error).message, mark),))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
