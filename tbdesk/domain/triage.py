"""The triage rule: a pure function of a stored result and the facts."""

from enum import IntEnum

from tbdesk.domain.facts import RISK_FACTORS, Facts
from tbdesk.domain.language import tr
from tbdesk.domain.results import LungMeasures, Measured, NotScreened, Result, Screened

ADULT_YEARS = 15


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
        return (tr("TB likely"), tr("Needs review"), tr("Not screened"), tr("Normal"))[self]

    @property
    def next_step(self) -> str:
        return (tr("Sputum test"), tr("A person reads it"), tr("Retake or read it"), tr("None"))[self]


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
    parts = [tr("Positive laboratory result")] if facts.is_confirmed else []
    if isinstance(result, NotScreened):
        return _sentence([*parts, result.cause])
    if isinstance(result, Measured):
        lungs = [describe_lung(tr("right"), result.right), describe_lung(tr("left"), result.left)]
        count = len(result.cavities)
        cavities = [tr("possible cavities: {count}").format(count=count)] * bool(count)
        return _sentence([*parts, tr("A CT is always read by a person"), *lungs, *cavities, *result.notes])
    image, risks = image_outcome(result), _risks(facts, name_hiv)
    if image is Outcome.NORMAL:
        parts.append(
            tr("No TB signs on the film, but at risk: {risks}").format(risks=_listed(risks))
            if risks
            else tr("No TB signs")
        )
    else:
        parts += [tr("Score above the upper threshold")] if image is Outcome.TB else _bars_to_normal(result)
        parts += [tr("at risk: {risks}").format(risks=_listed(risks))] if risks else []
    if outcome_with(image, facts) is Outcome.NORMAL and (unknown := _unrecorded(facts, name_hiv)):
        parts.append(tr("{facts} not recorded").format(facts=_listed(unknown)))
    return _sentence([*parts, *result.notes])


def describe_lung(side: str, lung: LungMeasures) -> str:
    if not lung.volume_ml:
        return tr("no {side} lung was found").format(side=side)
    return tr("{side} lung {ml:.0f} ml, {dense:.0%} dense, {low:.0%} low-density").format(
        side=side, ml=lung.volume_ml, dense=lung.dense_share, low=lung.low_density_share
    )


def _bars_to_normal(result: Screened) -> list[str]:
    doubts = map(tr, result.doubts)
    if result.thresholds.rule_out is None:
        return [tr("This model has no threshold that rules out TB"), *doubts]
    if result.score >= result.thresholds.rule_out:
        return [tr("Score between the two thresholds"), *doubts]
    alarmed = [
        tr("The model {name} is above its own upper threshold").format(name=member.name)
        for member in result.members
        if member.score >= member.upper
    ]
    return [*alarmed, *doubts]


def _risks(facts: Facts, name_hiv: bool) -> list[str]:
    risks = (
        [tr("age under {years}").format(years=ADULT_YEARS)] if facts.age is not None and facts.age < ADULT_YEARS else []
    )
    risks += [_factor(field, name_hiv) for field in RISK_FACTORS if getattr(facts, field)]
    if facts.labs and facts.has_result("trace"):
        risks.append(tr("a trace laboratory result"))
    if facts.positive_at_another_time:
        risks.append(tr("a positive laboratory result at another time"))
    return risks


def _unrecorded(facts: Facts, name_hiv: bool) -> list[str]:
    return [tr("age")] * (facts.age is None) + [
        _factor(field, name_hiv) for field in RISK_FACTORS if getattr(facts, field) is None
    ]


def _factor(field: str, name_hiv: bool) -> str:
    return tr("clinical risk factor") if field == "hiv" and not name_hiv else tr(RISK_FACTORS[field])


def _listed(items: list[str]) -> str:
    return tr(" and ").join(filter(None, (", ".join(items[:-1]), items[-1])))


def _sentence(parts: list[str]) -> str:
    def running(part: str) -> str:
        return part if part[1:2].isupper() else part[:1].lower() + part[1:]

    return "; ".join([parts[0], *map(running, parts[1:])])
