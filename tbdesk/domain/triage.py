"""The triage rule: a pure function of a stored result and the facts."""

from enum import IntEnum

from tbdesk.domain.facts import RISK_FACTORS, Facts
from tbdesk.domain.findings import Effect
from tbdesk.domain.language import tr
from tbdesk.domain.results import LungMeasures, Measured, NotScreened, Result, Screened
from tbdesk.domain.scans import describe_zones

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
        return (tr("Suggests TB"), tr("Needs review"), tr("Not screened"), tr("No TB signs"))[self]


def outcome_title(outcome: Outcome, facts: Facts) -> str:
    return tr("Confirmed TB") if facts.is_confirmed else outcome.title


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
    if facts.is_confirmed:
        return Outcome.TB
    is_lifted = facts.may_be_someone_at_risk or _risks(facts, name_hiv=False)
    return Outcome.REVIEW if image is Outcome.NORMAL and is_lifted else image


def reason(result: Result, facts: Facts, name_hiv: bool = False) -> str:
    """Says why, in plain words. Only the window tells HIV from previous TB or a contact."""
    parts = [tr("Positive laboratory result")] if facts.is_confirmed else []
    if isinstance(result, NotScreened):
        return _sentence([*parts, tr(result.cause)])
    if isinstance(result, Measured):
        parts.append(tr("A CT is always read by a person"))
        parts += [describe_lung(tr("right"), result.right), describe_lung(tr("left"), result.left)]
        parts += describe_zones(result.zones)
        if result.cavities:
            parts.append(tr("possible cavities: {count}", count=len(result.cavities)))
    else:
        parts += _film_reasons(result, facts, name_hiv)
    return _sentence([*parts, *map(tr, result.notes)])


def _film_reasons(result: Screened, facts: Facts, name_hiv: bool) -> list[str]:
    image, risks = image_outcome(result), _listed(_risks(facts, name_hiv))
    if image is Outcome.NORMAL and risks:
        parts = [tr("No TB signs on the film, but at risk: {risks}", risks=risks)]
    elif image is Outcome.NORMAL:
        parts = [tr("No TB signs") if outcome_with(image, facts) is image else tr("No TB signs on the film")]
    else:
        parts = _bars_to_normal(result)
        if image is Outcome.TB:
            parts = [tr("Score above the upper threshold"), *_lung_findings(result)]
        if risks:
            parts.append(tr("at risk: {risks}", risks=risks))
    if facts.may_be_someone_at_risk:
        parts.append(tr("may be the same person as someone who is at risk or has TB"))
    parts += [finding.title for finding in result.present(facts.age) if finding.effect is Effect.ASSESS]
    if outcome_with(image, facts) is Outcome.NORMAL and (unknown := _unrecorded(facts, name_hiv)):
        parts.append(tr("{facts} not recorded", facts=_listed(unknown)))
    return parts


def describe_lung(side: str, lung: LungMeasures) -> str:
    if not lung.volume_ml:
        return tr("no {side} lung was found").format(side=side)
    return tr("{side} lung {ml:.0f} ml, {dense:.0%} dense, {low:.0%} low-density").format(
        side=side, ml=lung.volume_ml, dense=lung.dense_share, low=lung.low_density_share
    )


def _bars_to_normal(result: Screened) -> list[str]:
    if result.thresholds.rule_out is None:
        bars = [tr("This model has no threshold that rules out TB")]
    elif result.score >= result.thresholds.rule_out:
        bars = [tr("Score between the two thresholds")]
    else:
        bars = [
            tr("The model {name} is above its own upper threshold", name=member.name)
            for member in result.members
            if member.score >= member.upper
        ]
    return [*bars, *_lung_findings(result), *map(tr, result.doubts), *map(tr, result.retake)]


def _lung_findings(result: Screened) -> list[str]:
    return [words for finding in result.lung_findings for words in finding.describe()]


def _risks(facts: Facts, name_hiv: bool) -> list[str]:
    risks = []
    if facts.age is not None and facts.age < ADULT_YEARS:
        risks.append(tr("age under {years}", years=ADULT_YEARS))
    risks += [_factor(field, name_hiv) for field in RISK_FACTORS if getattr(facts, field)]
    if facts.was_diagnosed and not facts.is_confirmed:
        risks.append(_factor("previous_tb", name_hiv))
    if facts.other_risk:
        risks.append(tr("clinical risk factor"))
    if facts.has_result("trace"):
        risks.append(tr("a trace laboratory result"))
    if facts.positive_at_another_time:
        risks.append(tr("a positive laboratory result at another time"))
    return list(dict.fromkeys(risks))


def _unrecorded(facts: Facts, name_hiv: bool) -> list[str]:
    unknown = [tr("age")] if facts.age is None else []
    unknown += [_factor(field, name_hiv) for field in RISK_FACTORS if getattr(facts, field) is None]
    return list(dict.fromkeys(unknown))


def _factor(field: str, name_hiv: bool) -> str:
    """Outside the window three factors share a phrase, so that it says nothing of HIV."""
    return tr(RISK_FACTORS[field]) if name_hiv or field == "symptoms" else tr("clinical risk factor")


def _listed(items: list[str]) -> str:
    if len(items) < 2:
        return "".join(items)
    return tr("{others} and {last}", others=", ".join(items[:-1]), last=items[-1])


def _sentence(parts: list[str]) -> str:
    def running(part: str) -> str:
        return part if part[1:2].isupper() else part[:1].lower() + part[1:]

    return "; ".join([parts[0], *map(running, parts[1:])])
