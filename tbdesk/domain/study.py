"""What is known about a study before its pixels are read."""

from typing import Literal, NamedTuple

Modality = Literal["xray", "ct", "mr", "other", ""]
SourceKind = Literal["picture", "dicom", "slices", "volume", "unreadable"]


class Header(NamedTuple):
    """Dates are ISO text. What the file does not say is empty."""

    modality: Modality = ""
    patient_id: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""
    age: float | None = None
    date: str = ""
    description: str = ""


class Source(NamedTuple):
    """The files behind one worklist row."""

    path: str
    """The file, or the nearest folder that holds all of a series."""
    series: str
    """Tells apart the series of one folder; empty for a single file."""
    kind: SourceKind
    files: tuple[str, ...]
    fingerprint: str
    """Changes when any of the files is written to."""
    header: Header = Header()
    problem: str = ""
    """Why the files alone rule out screening."""

    @property
    def key(self) -> tuple[str, str]:
        return self.path, self.series
