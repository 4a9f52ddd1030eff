"""What is known about a study before its pixels are read."""

from typing import Literal, NamedTuple

Modality = Literal["xray", "ct", "mr", "other", ""]
SourceKind = Literal["picture", "dicom", "slices", "volume", "unreadable"]
View = Literal["pa", "ap", "lateral", "other", ""]


class Header(NamedTuple):
    """Who and what a file is about. Dates are ISO text, and what the file does not say is empty."""

    modality: Modality = ""
    patient_id: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""
    age: float | None = None
    """In years on the day of the study. A newborn's is 0."""
    date: str = ""
    description: str = ""
    issuer: str = ""
    """Who gave out the patient ID."""
    study_uid: str = ""
    instance_uid: str = ""
    """A film's SOP Instance UID, or a scan's Series Instance UID."""
    accession: str = ""
    view: View = ""
    machine: str = ""
    """The maker, the model, and the serial number or else the station's name."""


class Source(NamedTuple):
    """The files behind one worklist row."""

    path: str
    """The file, or the nearest folder that holds all of a series. It goes on inside a zip file: `day.zip/IM1`."""
    series: str
    """Tells apart the series of one folder; empty for a single file."""
    kind: SourceKind
    files: tuple[str, ...]
    """The files on disk."""
    fingerprint: str
    """Changes when any of the files is written to."""
    header: Header = Header()
    problem: str = ""
    """Why the files alone rule out screening."""
    members: tuple[str, ...] = ()
    """The study's names inside a zip file, which is then the only one of `files`."""
    image_key: str = ""
    """A hash of a DICOM study's instance UID and pixels, which a corrected header leaves as it was.

    It is empty until the study has been identified.
    """

    @property
    def key(self) -> tuple[str, str]:
        return self.path, self.series
