"""A result as DICOM: a secondary capture of the marked film, and a structured report. Both are in English."""

import io
import re
import uuid
import warnings
from datetime import datetime

import cv2
import highdicom
import numpy as np
from highdicom import sr
from pydicom import Dataset, uid

from tbdesk import __version__
from tbdesk.domain.language import in_english
from tbdesk.domain.peers import text_value
from tbdesk.imaging.dicom.header import OWN_MAKE
from tbdesk.imaging.dicom.tags import text
from tbdesk.imaging.reading import header_dataset
from tbdesk.reports.patient import PatientReport
from tbdesk.reports.person import software_headline
from tbdesk.reports.structured_report import content_of
from tbdesk.workspace.revisions import Revision

_CAPTURE_SERIES, _REPORT_SERIES = 9001, 9002
_LINE_PX, _CAPTION_PX = 24, 640
_UID = re.compile(r"(?=.{3,64}$)\d+(\.\d+)+")
# Each with the form that it must have. A source's faults are not passed on, unless they say who the patient is.
_COPIED = {
    "PatientID": r".*",
    "PatientName": r".*",
    "PatientBirthDate": r"\d{8}",
    "PatientSex": r"[FMO]",
    "AccessionNumber": r".{0,16}",
    "StudyID": r".{0,16}",
    "StudyDate": r"\d{8}",
    "StudyTime": r"\d\d(\d\d(\d\d(\.\d{1,6})?)?)?",
    "ReferringPhysicianName": r".{0,194}",
    "IssuerOfPatientID": r".{1,64}",
    "StudyDescription": r".{1,64}",
}
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")


def result_objects(report: PatientReport, picture: np.ndarray) -> list[bytes]:
    """Returns the capture and the report. The same revision gets the same UIDs, so a PACS keeps a repeat once."""
    source = _source(report)
    revision, *replaced = report.revisions or [Revision.after(None)]
    # highdicom's warnings would quote a name that is not in two parts.
    with in_english(), warnings.catch_warnings(action="ignore"):
        capture = highdicom.sc.SCImage.from_ref_dataset(
            source,
            _captioned(picture, report, revision),
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            series_instance_uid=revision.uid_of("capture series"),
            series_number=_CAPTURE_SERIES,
            sop_instance_uid=revision.uid_of("capture"),
            instance_number=1,
            manufacturer=OWN_MAKE,
        )
        # The film may lie turned, or be a slice, so no direction is claimed.
        capture.PatientOrientation, capture.Laterality, capture.BurnedInAnnotation = [], "", "YES"
        if replaced:
            capture.DerivationDescription = f"Replaces {replaced[0].uid_of('capture')}"
        original = source if "SOPInstanceUID" in source else None
        structured = sr.ComprehensiveSR(
            [capture] if original is None else [original, capture],
            content_of(report, original, capture, picture.shape),
            series_instance_uid=revision.uid_of("report series"),
            series_number=_REPORT_SERIES,
            sop_instance_uid=revision.uid_of("report"),
            instance_number=1,
            manufacturer=OWN_MAKE,
            is_complete=True,
            # Every earlier one is named, since the one just before may have gone to a folder and not to this PACS.
            previous_versions=[_reference(earlier, source) for earlier in replaced] or None,
        )
        return [_encoded(made, source, report.clinic, revision) for made in (capture, structured)]


def _reference(revision: Revision, source: Dataset) -> Dataset:
    made = Dataset()
    made.StudyInstanceUID, made.SeriesInstanceUID = source.StudyInstanceUID, revision.uid_of("report series")
    made.SOPClassUID, made.SOPInstanceUID = uid.ComprehensiveSRStorage, revision.uid_of("report")
    return made


def _source(report: PatientReport) -> Dataset:
    """Returns the source's patient and study.

    A picture file has neither, and a header with the wrong ID has someone else's. Both get a study of their own.
    """
    header, made = report.source.header, Dataset()
    if report.source.kind in ("dicom", "slices") and not report.has_wrong_id:
        original = header_dataset(report.source)
    else:
        original = Dataset()
        original.PatientID, original.IssuerOfPatientID = text_value(header.patient_id), text_value(header.issuer)
        original.PatientName, original.PatientSex = text_value(header.name), header.sex
        original.PatientBirthDate, original.StudyDate = header.birth_date.replace("-", ""), header.date.replace("-", "")
    for keyword, form in _COPIED.items():
        is_sound = re.fullmatch(form, value := text(original, keyword))
        if is_sound or keyword not in _OPTIONAL:
            setattr(made, keyword, value if is_sound else "")
    uids = {key: text(original, key) for key in ("SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")}
    study = text(original, "StudyInstanceUID")
    made.StudyInstanceUID = study or _study_uid(report.study_id)
    if study and all(map(_UID.fullmatch, uids.values())):
        for keyword, value in uids.items():
            setattr(made, keyword, value)
    return made


def _captioned(picture: np.ndarray, report: PatientReport, revision: Revision) -> np.ndarray:
    """The caption says what matters by itself, for a PACS that takes no structured reports."""
    lines = [report.headline.words]
    if report.state:
        lines.append(f"Next step: {report.state.due.step.title}")
        if report.state.unsure:
            lines.append("Check who this is: another record may be the same person")
        if report.headline.code != report.opinion.code:
            lines.append(software_headline(report.opinion).words)
    if report.child_warning():
        lines.append("The TB score is not validated under 15 years")
    if film := report.screened:
        lines += [f"{number}. {finding.title}" for number, finding in enumerate(film.lung_findings, start=1)]
    lines.append(f"Made by tbdesk. Not for diagnosis. Revision {revision.number}")
    rows, columns = picture.shape[:2]
    below, beside = _LINE_PX * len(lines) + 8, max(0, _CAPTION_PX - columns)
    framed = cv2.copyMakeBorder(picture, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(0, 0, 0))
    for number, words in enumerate(lines, start=1):
        place = (10, rows + _LINE_PX * number)
        cv2.putText(framed, words, place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return framed


def _encoded(made: Dataset, source: Dataset, clinic: str, revision: Revision) -> bytes:
    made.update(source.group_dataset(0x0010))  # highdicom leaves out the issuer of the ID.
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SeriesDescription = f"tbdesk TB screening, revision {revision.number}"
    made.SoftwareVersions, made.InstanceNumber = __version__, revision.number
    moment = datetime.fromisoformat(revision.made).astimezone()
    made.ContentDate = made.SeriesDate = made.InstanceCreationDate = f"{moment:%Y%m%d}"
    made.ContentTime = made.SeriesTime = made.InstanceCreationTime = f"{moment:%H%M%S}"
    made.InstitutionName = text_value(clinic).encode()[:64].decode(errors="ignore")
    buffer = io.BytesIO()
    made.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def _study_uid(study_id: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, ascii(('study', study_id))).int}"
