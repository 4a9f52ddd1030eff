"""What screening found. A failure is its own type, so that it can never pass for a low score."""

from dataclasses import dataclass
from typing import NamedTuple

from tbdesk.domain.findings import KINDS, Effect, Finding, HeartRatio
from tbdesk.domain.language import Message
from tbdesk.domain.scans import Lesion, ZoneMeasures
from tbdesk.domain.study import Modality
from tbdesk.domain.thresholds import Thresholds


class MemberScore(NamedTuple):
    name: str
    score: float
    upper: float


def is_pneumonia_age(years: float | None) -> bool:
    return KINDS["pneumonia"].is_judged_at(years)


class LungMeasures(NamedTuple):
    volume_ml: float
    dense_share: float
    low_density_share: float


class Cavity(NamedTuple):
    """A candidate, at its widest."""

    place: tuple[int, int, int]
    """Slice, row and column, on the standard axes."""
    diameter_mm: float
    is_right: bool


class MdrEvidence(NamedTuple):
    """The log of how much a scan, with age and sex, multiplies the odds of resistance, for each history."""

    model: str
    if_new: float
    if_treated: float
    if_unknown: float

    def given(self, previous_tb: bool | None) -> float:
        return self.if_unknown if previous_tb is None else self.if_treated if previous_tb else self.if_new


class TbType(NamedTuple):
    model: str
    chances: dict[str, float]
    """By label, for the types that the model learned."""

    @property
    def likeliest_first(self) -> list[tuple[str, float]]:
        return sorted(self.chances.items(), key=lambda pair: -pair[1])


@dataclass(frozen=True, slots=True)
class Screened:
    score: float
    model: str
    model_hash: str
    thresholds: Thresholds
    members: tuple[MemberScore, ...] = ()
    notes: tuple[Message, ...] = ()
    doubts: tuple[Message, ...] = ()
    """Reasons to distrust a low score."""
    findings: tuple[Finding, ...] = ()
    """Every kind that was looked for, present or not."""
    heart: HeartRatio | None = None
    affected_share: float | None = None
    """The share of the lungs' area that lies inside the findings' outlines."""
    retake: tuple[Message, ...] = ()
    """How the film is spoiled, and what to do better. Each is also a reason to distrust a low score."""

    def __post_init__(self) -> None:
        if not 0 <= self.score <= 1:
            raise ValueError(f"{self.score} is not a score")

    def finding(self, kind: str) -> Finding | None:
        return next((finding for finding in self.findings if finding.kind == kind), None)

    def present(self, age: float | None) -> list[Finding]:
        """Returns the findings to name for a person of this age."""
        return [finding for finding in self.findings if finding.is_present and KINDS[finding.kind].is_judged_at(age)]

    @property
    def lung_findings(self) -> list[Finding]:
        """The present findings that keep a film from being called normal, at any age."""
        return [finding for finding in self.findings if finding.is_present and finding.effect is Effect.REVIEW]


@dataclass(frozen=True, slots=True)
class Measured:
    """A chest CT."""

    right: LungMeasures
    left: LungMeasures
    notes: tuple[Message, ...] = ()
    cavities: tuple[Cavity, ...] = ()
    regions: tuple[float, ...] = ()
    """The measurements that an SVM reads. A scan of part of the lungs has none."""
    mdr: MdrEvidence | None = None
    tb_type: TbType | None = None
    zones: tuple[ZoneMeasures, ...] = ()
    """Empty in a result of release 0.2.1 or earlier."""
    lesions: tuple[Lesion, ...] = ()
    """Largest first."""


@dataclass(frozen=True, slots=True)
class NotScreened:
    cause: Message
    modality: Modality = ""
    may_pass: bool = False
    """The fault may not lie in the file, so it is tried again."""


Result = Screened | Measured | NotScreened
