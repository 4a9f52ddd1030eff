"""Opens DICOM files, and reads who and what they are about."""

import contextlib
import re
import warnings
from datetime import date
from typing import Any

import pydicom
import xxhash
from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from tbdesk.domain.study import Header, Modality

# Real files break the standard's value rules all the time, and the warnings would quote patients' names.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
warnings.filterwarnings("ignore", module="pydicom")

_MODALITIES: dict[str, Modality] = {
    **dict.fromkeys(("CR", "DX", "DR", "RG", "XR"), "xray"),
    **dict.fromkeys(("OT", "SC", "XC", ""), ""),
    "CT": "ct",
    "MR": "mr",
}
_LATERAL_VIEWS = ("LL", "RL", "LAT", "LATERAL")
_YEARS_PER_UNIT = {"Y": 1, "": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
OWN_MAKE = "tbdesk"
"""The manufacturer of the results that tbdesk writes."""
PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def open_dataset(path: str, with_pixels: bool = True) -> Dataset:
    """The pixels stay on disk until they are asked for."""
    dataset = pydicom.dcmread(path, force=True, defer_size=16_384, stop_before_pixels=not with_pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def sop_class(dataset: Dataset) -> uid.UID:
    return uid.UID(text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID"))


def holds_no_image(dataset: Dataset) -> bool:
    """True of reports, plans, contours and DICOMDIR, and false of an image that has lost its pixels."""
    kind = sop_class(dataset)
    if kind.type == "SOP Class":
        return "Image Storage" not in kind.name
    return kind.is_valid and not kind.startswith("1.2.840.10008") and "Rows" not in dataset


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(str(value) for value in values(dataset, keyword)).strip()


def values(dataset: Dataset, keyword: str) -> list[Any]:
    value = dataset.get(keyword)
    return [] if value is None else list(value) if isinstance(value, MultiValue | list) else [value]


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Empty if the tag is absent or blank."""
    # Some machines write the decimal comma of their language.
    return [float(str(value).replace(",", ".")) for value in values(dataset, keyword) if str(value).strip()]


def read_header(dataset: Dataset) -> Header:
    born = _date(text(dataset, "PatientBirthDate"))
    taken = next(
        filter(None, (_date(text(dataset, f"{part}Date")) for part in ("Study", "Acquisition", "Content"))), None
    )
    sex = text(dataset, "PatientSex").upper()[:1]
    return Header(
        modality=_MODALITIES.get(text(dataset, "Modality").upper(), "other"),
        patient_id=text(dataset, "PatientID"),
        name=_name(text(dataset, "PatientName")),
        birth_date=born.isoformat() if born else "",
        sex=sex if sex in ("F", "M", "O") else "",
        age=_age(text(dataset, "PatientAge"), born, taken),
        date=taken.isoformat() if taken else "",
        description=text(dataset, "SeriesDescription") or text(dataset, "StudyDescription"),
    )


def series_key(dataset: Dataset) -> str:
    """Empty for a multi-frame file, which is a series by itself."""
    if max(numbers(dataset, "NumberOfFrames"), default=1) > 1:
        return ""
    # The patient is part of the key, since anonymisers reuse UIDs.
    keywords = (
        "PatientID",
        "PatientName",
        "PatientBirthDate",
        "Modality",
        "StudyInstanceUID",
        "SeriesInstanceUID",
        "SeriesNumber",
    )
    return xxhash.xxh3_64_hexdigest(repr([text(dataset, keyword) for keyword in keywords]).encode())


def why_not_a_frontal_film(dataset: Dataset, header: Header) -> str:
    if header.modality == "other":
        return f"Not a chest film: its header gives the modality as {text(dataset, 'Modality')}"
    if text(dataset, "ViewPosition").upper() in _LATERAL_VIEWS:
        return "Not a frontal film: its header says that it is a lateral view"
    return ""


def _name(spellings: str) -> str:
    """Each of the name's scripts, with spaces for DICOM's carets."""
    return " = ".join(filter(None, (" ".join(part.replace("^", " ").split()) for part in spellings.split("="))))


def _date(digits: str) -> date | None:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(digits.replace(".", ""))
    return None


def _age(stated: str, born: date | None, taken: date | None) -> float | None:
    match = re.fullmatch(r"(\d+)([YMWD]?)", stated.upper())
    # De-identified files give 000Y for an age that is not known.
    if match and int(match[1]):
        return round(int(match[1]) * _YEARS_PER_UNIT[match[2]], 2)
    if born and born <= (when := taken or date.today()):
        years = when.year - born.year - ((when.month, when.day) < (born.month, born.day))
        return float(years) or round((when - born).days / 365.25, 2)
    return None
