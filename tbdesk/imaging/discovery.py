"""Finds the studies in folders, from names and headers alone."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import xxhash

from tbdesk.domain.errors import PassingFault, UnusableImage
from tbdesk.domain.files import fingerprint
from tbdesk.domain.study import Header, Source, SourceKind
from tbdesk.imaging import pictures
from tbdesk.imaging.gathering import Gatherer
from tbdesk.imaging.limits import MAX_FILE_BYTES

STILL_WRITTEN = "The file was still being written"
_DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_UNREAD_SUFFIXES = (".gif", ".webp", ".heic", ".heif", ".avif", ".jp2", ".j2k", ".jxl", ".pgm", ".ppm")
_IMAGE_SUFFIXES = (*pictures.SUFFIXES, *_DICOM_SUFFIXES, *_VOLUME_SUFFIXES, *_UNREAD_SUFFIXES)
_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information", ".trashes", ".spotlight-v100", "lost+found")
_FIRST_DICOM_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", re.MULTILINE | re.IGNORECASE)


class Finder:
    """Walks folders, once. Sources in `known` whose files have not changed are given back without being opened."""

    def __init__(self, known: Iterable[Source] = (), leave_out: Collection[Path] = ()) -> None:
        self.skipped = 0
        self._leave_out = {os.path.realpath(folder) for folder in leave_out}
        self._known: Mapping[str, Source] = {
            file: source for source in known if source.kind != "unreadable" for file in source.files
        }
        self._is_current: dict[tuple[str, str], bool] = {}
        self._gatherer = Gatherer()

    def find(self, paths: Sequence[Path], stopped: Callable[[], bool] = lambda: False) -> Iterator[Source]:
        seen: set[str] = set()
        loose: defaultdict[str, list[str]] = defaultdict(list)
        folders = {os.path.abspath(path) for path in paths if path.is_dir()}
        for folder in sorted(folders, key=_counting_order):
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
                yield _unreadable(folder, "", f"The folder cannot be opened ({error.strerror})")
                continue
            inner = {entry.path: entry.name for entry in entries if _is_folder(entry)}
            yield from self._in_folder([entry.path for entry in entries if entry.path not in inner], stopped)
            wanted = [path for path, name in inner.items() if name.lower() not in _SYSTEM_FOLDERS]
            waiting += sorted(wanted, key=_counting_order, reverse=True)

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
            elif (source := describe(file)) is None:
                self.skipped += 1
            elif source.series:
                series[source.series].append(source)
            else:
                yield source
        yield from self._gatherer.add(series)


def describe(path: str) -> Source | None:
    """None for a file that neither is an image nor is named as one."""
    name = os.path.basename(path).lower()
    if name.startswith("._"):
        return None
    is_named_image = name.endswith(_IMAGE_SUFFIXES)
    mark = fingerprint([path])
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return _unreadable(path, mark, "Named as an image, but not an ordinary file") if is_named_image else None
        with open(path, "rb") as file:
            start = file.read(4096 if name.endswith((".mhd", ".nhdr")) else 132)
    except OSError as error:
        # DICOM files often have no suffix, or a number for one.
        may_be_image = is_named_image or not os.path.splitext(name)[1][1:].isalpha()
        return _unreadable(path, mark, str(cannot_open(error))) if may_be_image else None
    kind = _kind(name, start)
    if kind is None and not is_named_image:
        return None
    if not start:
        return _unreadable(path, mark, "The file is empty")
    if status.st_size > MAX_FILE_BYTES:
        return _unreadable(path, mark, f"The file is over the limit of {MAX_FILE_BYTES // 2**30} GiB")
    if kind == "dicom":
        return _describe_dicom(path, mark, is_certain=is_named_image or start[128:132] == b"DICM")
    if kind is None:
        if name.endswith(_UNREAD_SUFFIXES):
            return _unreadable(
                path, mark, "tbdesk does not read this format; save the film as DICOM, PNG, JPEG, TIFF or BMP"
            )
        return _unreadable(path, mark, "The file is named as an image, but is not one")
    files = (path, *_data_files(path, start)) if kind == "volume" else (path,)
    return Source(path, "", kind, files, mark if len(files) == 1 else fingerprint(files))


def describe_image(path: Path) -> Source:
    source = describe(os.path.abspath(path))
    if source is None:
        raise UnusableImage(f"{path} is not an image")
    return source._replace(series="")


def identify(source: Source) -> str:
    """The study's ID. It comes from the content, so it survives a rename or a move."""
    if source.kind == "unreadable":  # Two empty files are not one study.
        return xxhash.xxh3_128_hexdigest(os.fsencode(source.path + source.series))[:20]
    digests = set()
    for path in source.files:
        digest = xxhash.xxh3_128()
        try:
            with open(path, "rb", buffering=0) as file:
                while block := file.read(2**20):
                    digest.update(block)
        except OSError as error:
            raise cannot_open(error) from error
        digests.add(digest.digest())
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
        problem = str(error)
    source = source._replace(kind="unreadable", header=Header(), problem=problem, image_key="")
    return identify(source), source


def check_is_study(source: Source, study_id: str) -> Source:
    """X-ray machines reuse file names, so another patient may lie where this one did."""
    if fingerprint(source.files) == source.fingerprint or identify(source) == study_id:
        return source
    if source.image_key and image_key(source) == source.image_key:
        return source
    raise PassingFault("The file is missing: another has taken its place")


def image_key(source: Source) -> str:
    """See `Source.image_key`. It is empty if the files give no instance UID or no pixels."""
    if source.kind not in ("dicom", "slices"):
        return ""
    from tbdesk.imaging.dicom.pixels import image_digest  # pydicom is slow to load.

    digests = {image_digest(path) for path in source.files}
    return xxhash.xxh3_128_hexdigest(b"".join(sorted(digests))) if all(digests) else ""


def cannot_open(error: OSError) -> PassingFault:
    if isinstance(error, FileNotFoundError):
        return PassingFault("The file is missing")
    return PassingFault(f"The file cannot be read ({error.strerror})")


def _kind(name: str, start: bytes) -> SourceKind | None:
    if name.endswith(_VOLUME_SUFFIXES):
        return "volume"
    if start[128:132] == b"DICM" or start.startswith(_FIRST_DICOM_GROUPS):
        return "dicom"
    if start.startswith(pictures.SIGNATURES) or (start.startswith(b"BM") and start[6:10] == bytes(4)):
        return "picture"
    return None


def _describe_dicom(path: str, mark: str, is_certain: bool) -> Source | None:
    from tbdesk.imaging.dicom import header as dicom  # pydicom is slow to load.

    try:
        dataset = dicom.open_dataset(path, with_pixels=False)
        if dicom.holds_no_image(dataset) or not (is_certain or "Rows" in dataset or dicom.sop_class(dataset)):
            return None
        if dicom.text(dataset, "Manufacturer") == dicom.OWN_MAKE:  # A result, perhaps sent back by a PACS.
            return None
        header = dicom.read_header(dataset)
        if header.modality not in ("ct", "mr"):
            return Source(path, "", "dicom", (path,), mark, header, dicom.why_not_a_frontal_film(dataset, header))
        return Source(path, dicom.series_key(dataset), "slices", (path,), mark, header)
    except Exception:  # pydicom raises every kind of error for a damaged file.
        return _unreadable(path, mark, "The DICOM file is cut short or damaged") if is_certain else None


def _data_files(path: str, start: bytes) -> list[str]:
    """A MetaImage or NRRD header may keep its voxels in another file, which is then part of the study."""
    named = [os.path.join(os.path.dirname(path), os.fsdecode(name)) for name in _DATA_FILE.findall(start)]
    return [file for file in named if os.path.isfile(file)]


def _counting_order(path: str) -> str:
    """Folder 10 follows folder 9, as a series does that runs on from one into the next."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def _unreadable(path: str, mark: str, problem: str) -> Source:
    return Source(path, "", "unreadable", (path,), mark, Header(), problem)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
