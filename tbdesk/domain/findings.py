"""What a film can show besides its TB score, and what each kind of finding means for triage."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

from tbdesk.domain.language import to_translate, tr

Point = tuple[float, float]
"""Across and down, as shares of the width and height of the film as its file shows it."""
Line = tuple[Point, Point]
Side = Literal["right", "left"]
"""The patient's."""
Zone = Literal["upper", "middle", "lower", "several"]


class Effect(Enum):
    REVIEW = "Lifts a normal outcome to review"
    ASSESS = "Leaves the TB outcome alone, but a clinician must assess the person"
    NONE = "Is only shown"


class Kind(NamedTuple):
    title: str
    """In English; `tr` translates it."""
    effect: Effect
    is_pleural: bool = False
    """It lies around a lung, so its words name a side and no zone."""
    years: tuple[float, float] = (0, math.inf)
    """The ages at which it is judged: from the first, and under the second."""

    def is_judged_at(self, age: float | None) -> bool:
        """A person of unknown age is taken for an adult."""
        youngest, oldest = self.years
        return oldest == math.inf if age is None else youngest <= age < oldest


KINDS = {
    "shadowing": Kind(to_translate("Shadowing"), Effect.REVIEW),
    "cavity": Kind(to_translate("Cavity"), Effect.REVIEW),
    "nodule": Kind(to_translate("Nodule or mass"), Effect.REVIEW),
    "effusion": Kind(to_translate("Fluid"), Effect.REVIEW, is_pleural=True),
    "pneumothorax": Kind(to_translate("Air"), Effect.REVIEW, is_pleural=True),
    # A child's heart is wider for its chest.
    "large_heart": Kind(to_translate("Large heart"), Effect.ASSESS, years=(15, math.inf)),
    # The ages of the children whose films trained the model.
    "pneumonia": Kind(to_translate("Pneumonia"), Effect.NONE, years=(1, 6)),
}
"""By the name that is stored and exported, in the order in which findings are listed."""

_IN_ZONE: dict[tuple[Side, Zone], str] = {
    ("right", "upper"): to_translate("{finding} in the right upper zone"),
    ("right", "middle"): to_translate("{finding} in the right middle zone"),
    ("right", "lower"): to_translate("{finding} in the right lower zone"),
    ("right", "several"): to_translate("{finding} in several zones of the right lung"),
    ("left", "upper"): to_translate("{finding} in the left upper zone"),
    ("left", "middle"): to_translate("{finding} in the left middle zone"),
    ("left", "lower"): to_translate("{finding} in the left lower zone"),
    ("left", "several"): to_translate("{finding} in several zones of the left lung"),
}
_AROUND: dict[Side, str] = {
    "right": to_translate("{finding} around the right lung"),
    "left": to_translate("{finding} around the left lung"),
}
_AROUND_A_LUNG = to_translate("{finding} around a lung")


@dataclass(frozen=True, slots=True)
class Region:
    side: Side
    zone: Zone
    outline: tuple[Point, ...]
    """A closed polygon."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One kind that was looked for, whether or not it is present."""

    kind: str
    score: float
    threshold: float
    regions: tuple[Region, ...] = ()
    """Strongest first. There are none unless it is present, or where the whole film is judged."""
    model: str = ""

    @property
    def is_present(self) -> bool:
        return self.score >= self.threshold

    @property
    def effect(self) -> Effect:
        return KINDS[self.kind].effect

    @property
    def title(self) -> str:
        """Names the finding without its place, as beside an outline."""
        kind = KINDS[self.kind]
        return tr(_AROUND_A_LUNG, finding=tr(kind.title)) if kind.is_pleural else tr(kind.title)

    def describe_region(self, region: Region) -> str:
        kind = KINDS[self.kind]
        place = _AROUND[region.side] if kind.is_pleural else _IN_ZONE[region.side, region.zone]
        return tr(place, finding=tr(kind.title))

    def describe(self) -> list[str]:
        """Returns a phrase for each place, such as "Shadowing in the right upper zone"."""
        return list(dict.fromkeys(map(self.describe_region, self.regions))) or [self.title]


@dataclass(frozen=True, slots=True)
class HeartRatio:
    """The heart's width over the chest's. The verdict, where there is one, is the finding `large_heart`."""

    ratio: float
    heart: Line
    chest: Line
    is_ap: bool = False
    """The film was taken from the front, which magnifies the heart."""
