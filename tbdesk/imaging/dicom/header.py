"""Opens DICOM files, and reads who and what they are about."""

import contextlib
import io
import warnings
from typing import Any, BinaryIO

import pydicom
import xxhash
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from tbdesk.domain.study import Header, Modality
from tbdesk.imaging.dicom.ages import Age, Period, age_at, parse_age, parse_date
from tbdesk.imaging.dicom.tags import items, number, text
from tbdesk.imaging.dicom.views import NamedView, named_view

# Real files break the standard's value rules all the time, and the warnings would quote patients' names.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
warnings.filterwarnings("ignore", module="pydicom")

_MODALITIES: dict[str, Modality] = {
    **dict.fromkeys(("CR", "DX", "DR", "RG", "XR"), "xray"),
    **dict.fromkeys(("OT", "SC", "XC", ""), ""),
    "CT": "ct",
    "MR": "mr",
}
_PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_BLOCK_BYTES = 2**20
OWN_MAKE = "tbdesk"
"""The manufacturer of the results that tbdesk writes."""


def open_dataset(file: str | BinaryIO, with_pixels: bool = True) -> Dataset:
    """The pixels stay on disk until they are asked for."""
    options: dict[str, Any] = {"force": True, "stop_before_pixels": not with_pixels}
    try:
        dataset = pydicom.dcmread(file, defer_size=16_384 if isinstance(file, str) else None, **options)
    except (TypeError, ValueError, LookupError, pydicom.errors.BytesLengthException):
        # The character set is the one optional tag that pydicom must understand at once. It is renamed to no tag.
        with open(file, "rb") if isinstance(file, str) else contextlib.nullcontext(file) as stream:
            stream.seek(0)
            renamed = stream.read().replace(b"\x08\x00\x05\x00", b"\x08\x00\x04\x00", 1)
        dataset = pydicom.dcmread(io.BytesIO(renamed), **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def image_digest(file: BinaryIO) -> bytes:
    """Returns a hash of a file's instance UID and stored pixels; nothing if it lacks either."""
    try:
        dataset = pydicom.dcmread(file, 1024, force=True, specific_tags=["SOPInstanceUID", "PixelData"])
        if not (instance := text(dataset, "SOPInstanceUID")):
            return b""
        digest = xxhash.xxh3_128(seed=xxhash.xxh3_64_intdigest(instance.encode()))
        pixels = dataset.get_item("PixelData", keep_deferred=True)
        if isinstance(pixels, RawDataElement) and dataset.file_meta.get("TransferSyntaxUID") in _PLAIN:
            file.seek(pixels.value_tell)
            for done in range(0, pixels.length, _BLOCK_BYTES):  # In blocks, so that a large film is not held.
                digest.update(file.read(min(_BLOCK_BYTES, pixels.length - done)))
        else:
            digest.update(dataset.PixelData)
        return digest.digest()
    except Exception:  # It is damaged, which reading it will report.
        return b""


def sop_class(dataset: Dataset) -> uid.UID:
    return uid.UID(text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID"))


def holds_no_image(dataset: Dataset) -> bool:
    """True of reports, plans, contours and DICOMDIR, and false of an image that has lost its pixels."""
    kind = sop_class(dataset)
    if kind.type == "SOP Class":
        return "Image Storage" not in kind.name
    return kind.is_valid and not kind.startswith("1.2.840.10008") and "Rows" not in dataset


def read_header(dataset: Dataset) -> Header:
    modality = _MODALITIES.get(text(dataset, "Modality").upper(), "other")
    is_scan = modality in ("ct", "mr")
    sex = text(dataset, "PatientSex").upper()[:1]
    return Header(
        modality=modality,
        patient_id=text(dataset, "PatientID"),
        name=_name(text(dataset, "PatientName")),
        birth_date=_iso_day(parse_date(text(dataset, "PatientBirthDate"))),
        sex=sex if sex in ("F", "M", "O") else "",
        age=read_age(dataset).years,
        date=_iso_day(taken_on(dataset)),
        description=text(dataset, "SeriesDescription") or text(dataset, "StudyDescription"),
        issuer=_issuer(dataset),
        study_uid=text(dataset, "StudyInstanceUID"),
        instance_uid=text(dataset, "SeriesInstanceUID" if is_scan else "SOPInstanceUID"),
        accession=text(dataset, "AccessionNumber"),
        view=(NamedView() if is_scan else named_view(dataset)).view,
        machine=_machine(dataset),
    )


def read_age(dataset: Dataset) -> Age:
    born, stated = parse_date(text(dataset, "PatientBirthDate")), parse_age(text(dataset, "PatientAge"))
    return age_at(taken_on(dataset), born, stated)


def series_key(dataset: Dataset) -> str:
    """Empty for a multi-frame file, which is a series by itself."""
    if number(dataset, "NumberOfFrames") > 1:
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


def _name(spellings: str) -> str:
    """Each of the name's scripts, with spaces for DICOM's carets."""
    return " = ".join(filter(None, (" ".join(part.replace("^", " ").split()) for part in spellings.split("="))))


def taken_on(dataset: Dataset) -> Period | None:
    keywords = ("StudyDate", "AcquisitionDate", "ContentDate", "SeriesDate", "AcquisitionDateTime")
    dates = [period for keyword in keywords if (period := parse_date(text(dataset, keyword)))]
    return min(dates, key=lambda period: period.last - period.first, default=None)


def _iso_day(period: Period | None) -> str:
    return period.day.isoformat() if period and period.day else ""


def _issuer(dataset: Dataset) -> str:
    universal = (text(item, "UniversalEntityID") for item in items(dataset, "IssuerOfPatientIDQualifiersSequence"))
    return text(dataset, "IssuerOfPatientID") or next(universal, "")


def _machine(dataset: Dataset) -> str:
    make = " ".join(f"{text(dataset, 'Manufacturer')} {text(dataset, 'ManufacturerModelName')}".split())
    unit = text(dataset, "DeviceSerialNumber") or text(dataset, "StationName")
    return f"{make} ({unit})" if make and unit else make or unit
