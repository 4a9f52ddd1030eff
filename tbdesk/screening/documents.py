"""Makes a study's reports, in the child process that may decode its file."""

import contextlib
from pathlib import Path

import numpy as np

from tbdesk.domain.errors import TransientError, UnusableImage
from tbdesk.domain.files import write_whole
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.geometry import Overlay
from tbdesk.imaging.illustration import illustrate
from tbdesk.imaging.reading import read
from tbdesk.reports.patient import PatientReport, patient_page


def picture_of(report: PatientReport, heatmap: Overlay | None) -> np.ndarray:
    image = read(check_is_study(report.source, report.study_id))
    return illustrate(image, heatmap, report.cavity, report.screened)


def dicom_objects(report: PatientReport, heatmap: Overlay | None, picture: np.ndarray | None = None) -> list[bytes]:
    from tbdesk.reports.dicom_objects import result_objects  # highdicom is slow to load.

    try:
        picture = picture_of(report, heatmap) if picture is None else picture
    except TransientError:
        raise
    except UnusableImage:  # The PACS is still told that this film was not screened.
        picture = np.zeros((1, 1, 3), np.uint8)
    return result_objects(report, picture)


def write_documents(
    report: PatientReport, heatmap: Overlay | None, pdfs: Path | None, dicoms: Path | None, may_read: bool
) -> dict[str, str]:
    """Returns the files written, by column. Without its image a study gets a page, but no DICOM."""
    picture, written = None, {}
    with contextlib.suppress(UnusableImage):
        picture = picture_of(report, heatmap) if may_read else None
    if pdfs:
        from tbdesk.reports.printing import write_pdf  # Qt is slow to load.

        write_pdf(patient_page(report, picture), path := pdfs / f"{report.file_name}.pdf")
        written["pdf"] = str(path)
    if dicoms and picture is not None:
        for kind, data in zip(("sc", "sr"), dicom_objects(report, heatmap, picture), strict=True):
            write_whole(path := dicoms / f"{report.study_id}-{kind}.dcm", data)
            written[f"dicom_{kind}"] = str(path)
    return written
