"""Tells what one file is, from its name and its first bytes."""

import contextlib
import os
import re
import zipfile
from typing import BinaryIO

from tbdesk.domain.language import Message
from tbdesk.domain.study import Header, Source, SourceKind
from tbdesk.imaging import pictures
from tbdesk.imaging.limits import MAX_FILE_BYTES

_DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_CAMERA_RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw")
_UNREAD_SUFFIXES = (
    *(".gif", ".avif", ".jp2", ".j2k", ".jpf", ".jxl", ".jls", ".jxr", ".pgm", ".ppm", ".pnm", ".psd", ".pcx", ".tga"),
    *(".img", ".mnc", ".mgz", *_CAMERA_RAW_SUFFIXES),
)
_UNREAD_SIGNATURES = (b"GIF8", b"\x00\x00\x00\x0cjP  ", b"\xff\x4f\xff\x51", b"8BPS")
_IMAGE_SUFFIXES = (*pictures.SUFFIXES, *_DICOM_SUFFIXES, *_VOLUME_SUFFIXES, *_UNREAD_SUFFIXES)
_ARCHIVE_SUFFIXES = (".zip", ".zipx", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".iso", ".cab")
_ARCHIVE_SIGNATURES = (b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07")
_PACKED_TEXT_SUFFIXES = (".raw.gz", ".csv.gz", ".txt.gz", ".log.gz", ".json.gz")
_OFFICE_SUFFIXES = (".docx", ".pptx", ".odt", ".odp")
_OLD_DOCUMENT_SUFFIXES = (".doc", ".ppt", ".rtf", ".eml", ".msg")
DOCUMENT_SUFFIXES = (".pdf", *_OFFICE_SUFFIXES, *_OLD_DOCUMENT_SUFFIXES)
_FIRST_DICOM_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
_START_BYTES = 4096

_SEARCHED_BYTES = 32 * 2**20
_SMALLEST_FILM_PX = 128
_SMALLEST_FILM_BYTES = 8_000
_PDF_IMAGE = re.compile(rb"/Subtype\s*/Image")
_PDF_SIDE = re.compile(rb"/(?:Width|Height)\s+(\d{1,9})(\s+\d+\s+R)?")
_OWN_PDF = re.compile(rb"/Creator\s*\((tbdesk|\xfe\xff\0t\0b\0d\0e\0s\0k)\)")
# A JPEG or a PNG as it is, in RTF's hexadecimal, or as a part of a mail.
_EMBEDDED_PICTURE = re.compile(rb"\xff\xd8\xff[\xdb\xe0\xe1]|\x89PNG|DICM|\\(jpeg|png)blip|image/|application/dicom")

IN_A_DOCUMENT = Message(
    "This document holds a picture, and tbdesk does not read films out of documents; "
    "ask for the film as DICOM, PNG or JPEG"
)
_IN_AN_ARCHIVE = Message("tbdesk does not look inside this archive; unpack it, and open the folder")
_UNREAD = Message("tbdesk does not read this format; save the film as DICOM, PNG, JPEG, TIFF or BMP")


def recognise(path: str, file: BinaryIO, size: int) -> Source | None:
    """Returns a source without its fingerprint, or None for a file that cannot hold a film and is not named as one."""
    name, start = os.path.basename(path).lower(), file.read(_START_BYTES)
    kind, is_named = _kind(name, start), is_named_image(name)
    if kind is None and not is_named:
        cause = _why_not_opened(name, start, file)
        return unreadable(path, cause) if cause else None
    if not start:
        return unreadable(path, Message("The file is empty"))
    if size > MAX_FILE_BYTES:
        return unreadable(path, Message("The file is over the limit of {size} GiB", size=MAX_FILE_BYTES // 2**30))
    if kind == "dicom":
        return _recognise_dicom(path, file, is_certain=is_named or start[128:132] == b"DICM")
    if kind is None:
        cause = _why_not_opened(name, start, file)
        return unreadable(path, cause or Message("The file is named as an image, but is not one"))
    # A MetaImage or NRRD header may keep its voxels in another file, which is then part of the study.
    named = _DATA_FILE.findall(start) if name.endswith((".mhd", ".nhdr")) else []
    return Source(path, "", kind, (path, *(os.path.join(os.path.dirname(path), os.fsdecode(n)) for n in named)), "")


def is_named_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def may_hold_a_film(name: str) -> bool:
    """By its name alone. DICOM files often have no suffix, or a number for one."""
    return name.lower().endswith(_IMAGE_SUFFIXES + _ARCHIVE_SUFFIXES) or not os.path.splitext(name)[1][1:].isalpha()


def unreadable(path: str, problem: str, fingerprint: str = "") -> Source:
    return Source(path, "", "unreadable", (path,), fingerprint, Header(), problem)


def _kind(name: str, start: bytes) -> SourceKind | None:
    if name.endswith(_VOLUME_SUFFIXES):
        return "volume"
    if start[128:132] == b"DICM" or start.startswith(_FIRST_DICOM_GROUPS):
        return "dicom"
    # A camera's raw file begins as a TIFF does.
    return "picture" if pictures.is_picture(start) and not name.endswith(_CAMERA_RAW_SUFFIXES) else None


def _why_not_opened(name: str, start: bytes, file: BinaryIO) -> str:
    """The cause for a file that may hold a film, in a form that tbdesk does not read."""
    if name.endswith(_UNREAD_SUFFIXES) or start.startswith(_UNREAD_SIGNATURES):
        return _UNREAD
    if b"%PDF-" in start[:1024]:
        return IN_A_DOCUMENT if _pdf_holds_a_picture(start + file.read(_SEARCHED_BYTES)) else ""
    if name.endswith(_OFFICE_SUFFIXES):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as document:
            large = (part.filename for part in document.infolist() if part.file_size > _SMALLEST_FILM_BYTES)
            return IN_A_DOCUMENT if any(is_named_image(part) and "thumb" not in part.lower() for part in large) else ""
    if name.endswith(_OLD_DOCUMENT_SUFFIXES):
        return IN_A_DOCUMENT if _EMBEDDED_PICTURE.search(start + file.read(_SEARCHED_BYTES)) else ""
    is_archive = name.endswith(_ARCHIVE_SUFFIXES) or start.startswith(_ARCHIVE_SIGNATURES) or start[257:262] == b"ustar"
    return _IN_AN_ARCHIVE if is_archive and not name.endswith(_PACKED_TEXT_SUFFIXES) else ""


def _pdf_holds_a_picture(pdf: bytes) -> bool:
    """An image's size stands in its own dictionary, which a PDF never compresses or encrypts."""
    if _OWN_PDF.search(pdf):
        return False
    for image in _PDF_IMAGE.finditer(pdf):
        around = pdf[max(0, image.start() - 400) : image.start()].rpartition(b" obj")[2]
        around += pdf[image.start() : image.end() + 400].partition(b"stream")[0]
        if all(is_elsewhere or int(px) >= _SMALLEST_FILM_PX for px, is_elsewhere in _PDF_SIDE.findall(around)):
            return True
    return len(pdf) > _SEARCHED_BYTES


def _recognise_dicom(path: str, file: BinaryIO, is_certain: bool) -> Source | None:
    # pydicom is slow to load.
    from tbdesk.imaging.dicom import header as dicom
    from tbdesk.imaging.dicom.parsing import open_image
    from tbdesk.imaging.dicom.remarks import why_not_screened
    from tbdesk.imaging.dicom.tags import text, values

    try:
        dataset = open_image(file, with_pixels=False)
    except Exception:  # pydicom raises every kind of error for a damaged file.
        return unreadable(path, Message("The DICOM file is cut short or damaged")) if is_certain else None
    if text(dataset, "Manufacturer") == dicom.OWN_MAKE:  # A result, perhaps sent back by a PACS.
        return None
    if dicom.holds_no_image(dataset):
        documents = (each for each in values(dataset, "EncapsulatedDocument") if isinstance(each, bytes))
        return unreadable(path, IN_A_DOCUMENT) if any(map(_pdf_holds_a_picture, documents)) else None
    if not (is_certain or "Rows" in dataset or dicom.sop_class(dataset)):
        return None
    header = dicom.read_header(dataset)
    if header.modality in ("ct", "mr"):
        return Source(path, dicom.series_key(dataset), "slices", (path,), "", header)
    return Source(path, "", "dicom", (path,), "", header, why_not_screened(dataset, header))
