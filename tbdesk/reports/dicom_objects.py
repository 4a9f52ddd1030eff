"""A result as DICOM: a secondary capture with the heatmap, and a structured report."""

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
from pydicom.sr.coding import Code

from tbdesk import __version__
from tbdesk.domain.results import Screened
from tbdesk.imaging.dicom.header import OWN_MAKE, open_dataset, text
from tbdesk.reports.pages import disclaimer
from tbdesk.reports.patient import PatientReport
from tbdesk.workspace.revisions import Revision

_SCHEME = "99TBDESK"
_CAPTURE_SERIES, _REPORT_SERIES = 9001, 9002
_BAND_PX = 56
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
    source, findings = _source(report), report.findings()
    revision, *replaced = report.revisions or [Revision.after(None)]
    with warnings.catch_warnings(action="ignore"):  # They would quote a name that is not in two parts.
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
        evidence: list[Dataset] = [source, capture] if "SOPInstanceUID" in source else [capture]
        structured = sr.ComprehensiveSR(
            evidence,
            _content(report, findings, evidence),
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
    """The source's patient and study. A picture file has neither, and gets a study of its own."""
    header, made = report.source.header, Dataset()
    if report.source.kind in ("dicom", "slices"):
        original = open_dataset(report.source.files[0], with_pixels=False)
    else:
        original = Dataset()
        original.PatientID, original.PatientSex = header.patient_id.replace("\\", "/"), header.sex
    for keyword, form in _COPIED.items():
        is_sound = re.fullmatch(form, value := text(original, keyword))
        if is_sound or keyword not in _OPTIONAL:
            setattr(made, keyword, value if is_sound else "")
    uids = {key: text(original, key) for key in ("SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")}
    study = text(original, "StudyInstanceUID")
    made.StudyInstanceUID = study or _uid("study", report.study_id)
    if study and all(map(_UID.fullmatch, uids.values())):
        for keyword, value in uids.items():
            setattr(made, keyword, value)
    return made


def _captioned(picture: np.ndarray, report: PatientReport, revision: Revision) -> np.ndarray:
    rows, columns = picture.shape[:2]
    framed = cv2.copyMakeBorder(picture, 0, _BAND_PX, 0, max(0, 640 - columns), cv2.BORDER_CONSTANT, value=(0, 0, 0))
    # In English whatever the window's language, since OpenCV draws few letters.
    outcome = "no TB signs" if report.outcome.code == "normal" else report.outcome.code.replace("_", " ").upper()
    for line, words in enumerate((f"tbdesk triage: {outcome}", f"Not for diagnosis. Revision {revision.number}.")):
        cv2.putText(
            framed, words, (10, rows + 22 + 24 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3, 1, cv2.LINE_AA
        )
    return framed


def _content(report: PatientReport, findings: list[tuple[str, str]], evidence: list[Dataset]) -> Dataset:
    has = sr.RelationshipTypeValues.CONTAINS
    triage = Code(report.outcome.code, _SCHEME, report.verdict[:64])
    items: list[sr.ContentItem] = [sr.CodeContentItem(Code("triage", _SCHEME, "TB triage"), triage, has)]
    if isinstance(report.result, Screened):
        name, unit = Code("tb_score", _SCHEME, "TB score"), Code("1", "UCUM", "no units")
        items.append(sr.NumContentItem(name, round(report.result.score, 6), unit, relationship_type=has))
    lines = [*(f"{title}: {words}" for title, words in findings), disclaimer()]
    items += [sr.TextContentItem(Code("121071", "DCM", "Finding"), line, has) for line in lines]
    roles = (Code("121112", "DCM", "Source of Measurement"), Code("121200", "DCM", "Illustration of ROI"))
    for role, image in zip(roles[-len(evidence) :], evidence, strict=True):
        items.append(sr.ImageContentItem(role, image.SOPClassUID, image.SOPInstanceUID, relationship_type=has))
    root = sr.ContainerContentItem(Code("18748-4", "LN", "Diagnostic Imaging Report"), is_content_continuous=False)
    root.ContentSequence = sr.ContentSequence(items)
    return root


def _encoded(made: Dataset, source: Dataset, clinic: str, revision: Revision) -> bytes:
    made.update(source.group_dataset(0x0010))  # highdicom leaves out the issuer of the ID.
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SeriesDescription = f"tbdesk TB screening, revision {revision.number}"
    made.SoftwareVersions, made.InstanceNumber = __version__, revision.number
    moment = datetime.fromisoformat(revision.made).astimezone()
    made.ContentDate = made.SeriesDate = made.InstanceCreationDate = f"{moment:%Y%m%d}"
    made.ContentTime = made.SeriesTime = made.InstanceCreationTime = f"{moment:%H%M%S}"
    made.InstitutionName = clinic.replace("\\", "/").encode()[:64].decode(errors="ignore")
    buffer = io.BytesIO()
    made.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def _uid(*parts: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, ascii(parts)).int}"
