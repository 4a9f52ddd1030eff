"""What a reader should know around one study: the person, their visit, and what came before."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.annotations import CAVITY_VERDICTS
from tbdesk.domain.findings import KINDS, Effect
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import Chart, Decision, Person, Visit
from tbdesk.domain.people.steps import CAUSES
from tbdesk.domain.results import Cavity, Measured
from tbdesk.domain.triage import ADULT_YEARS, Outcome

ACCEPTED, DISMISSED = "accepted", "dismissed"


class Context(NamedTuple):
    chart: Chart | None = None
    """A film in a collection has none."""
    visit: Visit | None = None
    decision: Decision | None = None
    may_be: tuple[Person, ...] = ()
    """Those who may be the same person."""
    same_visit: tuple[Study, ...] = ()
    """The visit's other studies, such as its lateral and its retake."""
    earlier: tuple[Study, ...] = ()
    """The studies of earlier visits. The best to compare with is first."""
    other_may_have_tb: bool = False
    """Whether a film or a test of anyone in `may_be` points to TB."""


def context_of(desk: Desk, study: Study | None) -> Context:
    chart = desk.people.chart_of(study.id) if study else None
    if study is None or chart is None:
        return Context()
    visit = chart.visit(study.visit_id)
    others = [other for filed in chart.studies if (other := desk.records.studies.get(filed.id)) and other is not study]
    days = {each.id: each.date for each in chart.visits}
    earlier = [other for other in others if visit and days.get(other.visit_id, visit.date) < visit.date]
    earlier.sort(
        key=lambda other: (
            other.outcome is not Outcome.NOT_SCREENED,
            other.header.modality == study.header.modality,
            days[other.visit_id],
        ),
        reverse=True,
    )
    return Context(
        chart,
        visit,
        chart.reading_of(study.id),
        tuple(desk.people.may_be(chart.person.id)) if chart.unsure else (),
        tuple(other for other in others if other.visit_id == study.visit_id),
        tuple(earlier),
        any(_points_to_tb(other) for other in map(desk.people.chart, chart.unsure_ids) if other),
    )


def reasons_to_keep(desk: Desk, study: Study) -> Iterator[str]:
    """Yields each reason why this person should not be sent home by one key or one click."""
    if study.facts.is_confirmed:
        yield tr("A laboratory test is positive.")
    if study.summary is None:
        yield tr("This study has not been screened yet.")
    elif study.summary.outcome is Outcome.TB:
        yield tr("The film suggests TB.")
    elif study.summary.outcome is Outcome.NOT_SCREENED:
        yield tr("This study could not be screened.")
    if any(other.summary and other.summary.outcome is Outcome.TB for other in context_of(desk, study).same_visit):
        yield tr("Another film of this visit suggests TB.")
    if any(verdict == ACCEPTED for _, verdict in cavities_of(desk, study)):
        yield tr("You accepted a cavity on this scan.")
    if study.facts.symptoms:
        yield tr("The person has symptoms.")
    facts = study.facts
    for cause, holds in {
        "finding": has_finding(study),
        "child": facts.age is not None and facts.age < ADULT_YEARS,
        "risk": facts.hiv or facts.previous_tb or facts.contact or facts.other_risk,
        "trace": facts.has_result("trace"),
        "unsure": study.is_unsure,
    }.items():
        if holds:
            yield f"{tr(CAUSES[cause])}."


def has_finding(study: Study) -> bool:
    """Whether the film shows something besides its score that calls for a clinician."""
    kinds = (KINDS[name] for name in (study.summary.findings if study.summary else ()) if name in KINDS)
    return any(kind.effect is not Effect.NONE and kind.is_judged_at(study.facts.age) for kind in kinds)


def cavities_of(desk: Desk, study: Study) -> list[tuple[Cavity, str]]:
    """Returns a scan's possible cavities, each with the reader's verdict on it, or with nothing."""
    result, verdicts = desk.records.result(study), _verdicts(study)
    cavities = result.cavities if isinstance(result, Measured) else ()
    return [(cavity, verdicts.get(_key(cavity), "")) for cavity in cavities]


def judge_cavity(desk: Desk, study: Study, cavity: Cavity, verdict: str) -> None:
    verdicts = {key: value for key, value in (_verdicts(study) | {_key(cavity): verdict}).items() if value}
    desk.editor.set([study], CAVITY_VERDICTS, json.dumps(verdicts, sort_keys=True) if verdicts else "")


def _points_to_tb(chart: Chart) -> bool:
    return any(study.outcome is Outcome.TB for study in chart.studies) or any(test.confirms_tb for test in chart.tests)


def _verdicts(study: Study) -> dict[str, str]:
    return json.loads(study.fields.get(CAVITY_VERDICTS, "{}"))


def _key(cavity: Cavity) -> str:
    return ",".join(map(str, cavity.place))
