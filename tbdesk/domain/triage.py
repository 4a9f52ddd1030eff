"""The triage rule: a pure function of a stored result and the facts."""

from enum import IntEnum
from typing import NamedTuple

from tbdesk.domain.facts import RISK_FACTORS, Facts
from tbdesk.domain.results import LungMeasures, Measured, NotScreened, Result, Screened

ADULT_YEARS = 15
# WHO, worldwide, 2019: the share of TB cases that were multidrug- or rifampicin-resistant.
MDR_IF_NEW = 0.033
MDR_IF_TREATED = 0.177
_UNNAMED_HIV = "clinical risk factor"


class Outcome(IntEnum):
    """In order of urgency."""

    TB = 0
    REVIEW = 1
    NOT_SCREENED = 2
    NORMAL = 3

    @property
    def code(self) -> str:
        return self.name.lower()

    @property
    def title(self) -> str:
        return ("TB likely", "Needs review", "Not screened", "Normal")[self]

    @property
    def next_step(self) -> str:
        return ("Sputum test", "A person reads it", "Retake or read it", "None")[self]


class Mdr(NamedTuple):
    probability: float
    basis: str


def image_outcome(result: Result) -> Outcome:
    """The outcome if nothing were known of the patient."""
    if isinstance(result, NotScreened):
        return Outcome.NOT_SCREENED
    if isinstance(result, Measured):
        return Outcome.REVIEW
    if result.score >= result.thresholds.upper:
        return Outcome.TB
    return Outcome.REVIEW if _bars_to_normal(result) else Outcome.NORMAL


def outcome_with(image: Outcome, facts: Facts) -> Outcome:
    if facts.labs and facts.is_confirmed:
        return Outcome.TB
    return Outcome.REVIEW if image is Outcome.NORMAL and _risks(facts, name_hiv=False) else image


def reason(result: Result, facts: Facts, name_hiv: bool = False) -> str:
    """In plain words. Only the window names HIV."""
    parts = ["Positive laboratory result"] if facts.is_confirmed else []
    if isinstance(result, NotScreened):
        return _sentence([*parts, result.cause])
    if isinstance(result, Measured):
        lungs = [describe_lung("right", result.right), describe_lung("left", result.left)]
        return _sentence([*parts, "A CT is always read by a person", *lungs, *result.notes])
    image, risks = image_outcome(result), _risks(facts, name_hiv)
    if image is Outcome.NORMAL:
        parts.append(f"No TB signs on the film, but at risk: {_listed(risks)}" if risks else "No TB signs")
    else:
        parts += ["Score above the upper threshold"] if image is Outcome.TB else _bars_to_normal(result)
        parts += [f"at risk: {_listed(risks)}"] if risks else []
    if outcome_with(image, facts) is Outcome.NORMAL and (unknown := _unrecorded(facts, name_hiv)):
        parts.append(f"{_listed(unknown)} not recorded")
    return _sentence([*parts, *result.notes])


def mdr_estimate(outcome: Outcome, facts: Facts) -> Mdr | None:
    """The chance of multidrug or rifampicin resistance, if TB is confirmed."""
    if outcome not in (Outcome.TB, Outcome.REVIEW):
        return None
    if found := {lab.resistance for lab in facts.labs if lab.resistance}:
        return Mdr(float("resistant" in found), "lab")
    if facts.previous_tb is None:
        return None
    return Mdr(MDR_IF_TREATED if facts.previous_tb else MDR_IF_NEW, "history")


def describe_lung(side: str, lung: LungMeasures) -> str:
    if not lung.volume_ml:
        return f"no {side} lung was found"
    return (
        f"{side} lung {lung.volume_ml:.0f} ml, {lung.dense_share:.0%} dense, {lung.low_density_share:.0%} low-density"
    )


def _bars_to_normal(result: Screened) -> list[str]:
    if result.thresholds.rule_out is None:
        return ["This model has no threshold that rules out TB", *result.doubts]
    if result.score >= result.thresholds.rule_out:
        return ["Score between the two thresholds", *result.doubts]
    alarmed = [
        f"The model {member.name} is above its own upper threshold"
        for member in result.members
        if member.score >= member.upper
    ]
    return [*alarmed, *result.doubts]


def _risks(facts: Facts, name_hiv: bool) -> list[str]:
    risks = [f"age under {ADULT_YEARS}"] if facts.age is not None and facts.age < ADULT_YEARS else []
    risks += [_factor(field, name_hiv) for field in RISK_FACTORS if getattr(facts, field)]
    if facts.labs and facts.has_result("trace"):
        risks.append("a trace laboratory result")
    if facts.positive_at_another_time:
        risks.append("a positive laboratory result at another time")
    return risks


def _unrecorded(facts: Facts, name_hiv: bool) -> list[str]:
    return ["age"] * (facts.age is None) + [
        _factor(field, name_hiv) for field in RISK_FACTORS if getattr(facts, field) is None
    ]


def _factor(field: str, name_hiv: bool) -> str:
    return _UNNAMED_HIV if field == "hiv" and not name_hiv else RISK_FACTORS[field]


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def _sentence(parts: list[str]) -> str:
    def running(part: str) -> str:
        return part if part[1:2].isupper() else part[:1].lower() + part[1:]

    return "; ".join([parts[0], *map(running, parts[1:])])
