"""A study with the truth about it, for training or for measuring a model."""

from typing import NamedTuple

from tbdesk.domain.annotations import MASK, Lesion
from tbdesk.domain.facts import Facts
from tbdesk.domain.study import Source

NEGATIVE = "normal"
"""Each two-class task's other class has the task's own name."""


class Sample(NamedTuple):
    study_id: str
    source: Source
    """Its header has the corrections."""
    label: str
    lesions: tuple[Lesion, ...] = ()
    mask: bytes | None = None
    slice_masks: tuple[tuple[str, bytes], ...] = ()
    """A scan's corrected slices, by annotation field."""
    previous_tb: bool | None = None
    regions: tuple[float, ...] = ()
    """A scan's measurements, if screening has made them with these masks."""

    @property
    def drawn(self) -> dict[str, bytes]:
        return dict(self.slice_masks) | ({MASK: self.mask} if self.mask else {})

    @property
    def patient(self) -> str:
        """For keeping a patient's films together. Two people who share an ID are safer together too."""
        return self.source.header.patient_id.casefold() or self.study_id


class Case(NamedTuple):
    """A scored sample of one of the two classes."""

    study_id: str
    patient: str
    is_positive: bool
    score: float
    age: float | None = None
    sex: str = ""


def case_of(sample: Sample, score: float, patient: str = "") -> Case:
    header = sample.source.header
    is_positive = sample.label not in (NEGATIVE, "ds")
    return Case(sample.study_id, patient or sample.patient, is_positive, score, header.age, header.sex)


def laboratory_truth(facts: Facts) -> str:
    return (
        "tb"
        if facts.is_confirmed
        else NEGATIVE
        if facts.has_result("negative") and not facts.has_result("trace")
        else ""
    )


def training_label(label: str, facts: Facts, is_flagged: bool) -> str:
    """For the tb task. A negative test on an abnormal film does not make the film an example of normal."""
    truth = laboratory_truth(facts)
    if truth == NEGATIVE:
        return "" if label == "tb" or (is_flagged and label in ("", NEGATIVE)) else label or NEGATIVE
    return truth or label
