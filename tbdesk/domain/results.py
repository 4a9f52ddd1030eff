"""What screening found. A failure is its own type, so that it can never pass for a low score."""

from dataclasses import dataclass
from typing import NamedTuple

from tbdesk.domain.study import Modality
from tbdesk.domain.thresholds import Thresholds


class MemberScore(NamedTuple):
    name: str
    score: float
    upper: float


class Pneumonia(NamedTuple):
    """A second opinion on a young child's film. It has no part in TB triage."""

    model: str
    score: float
    threshold: float

    @property
    def is_likely(self) -> bool:
        return self.score >= self.threshold


def is_pneumonia_age(years: float | None) -> bool:
    """The ages of the children whose films trained the model."""
    return years is not None and 1 <= years < 6


class LungMeasures(NamedTuple):
    volume_ml: float
    dense_share: float
    low_density_share: float


@dataclass(frozen=True, slots=True)
class Screened:
    score: float
    model: str
    model_hash: str
    thresholds: Thresholds
    members: tuple[MemberScore, ...] = ()
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons to distrust a low score."""
    pneumonia: Pneumonia | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.score <= 1:
            raise ValueError(f"{self.score} is not a score")


@dataclass(frozen=True, slots=True)
class Measured:
    """A chest CT."""

    right: LungMeasures
    left: LungMeasures
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class NotScreened:
    cause: str
    modality: Modality = ""
    may_pass: bool = False
    """The fault may not lie in the file, so it is tried again."""


Result = Screened | Measured | NotScreened
