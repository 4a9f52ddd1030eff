"""The next step: a pure function of a person's records.

Each fact has a key. A decision or an ending stores the keys that were known when it was made, and answers only a
concern that rests on those alone. So no clock is needed to tell what came later.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tbdesk.domain.findings import KINDS, Effect
from tbdesk.domain.people.chart_facts import age_at, facts_at
from tbdesk.domain.people.records import (
    SYMPTOMS,
    Chart,
    Decision,
    Ending,
    FiledStudy,
    LabTest,
    Visit,
    days_between,
    today,
)
from tbdesk.domain.people.steps import Due, NextStep
from tbdesk.domain.triage import ADULT_YEARS, Outcome, outcome_with

EPISODE_DAYS = 7
"""A specimen from up to this long before a visit still counts as that visit's test."""
_TREATMENT_DAYS = 180
_LEAVING = ("transferred", "refused", "lost", "died")
# A reader's "no referral" is about the film and the person before them. It cannot overrule the laboratory.
_BEYOND_A_READER = ("resistant", "positive", "positive_on_treatment", "diagnosed", "awaited", "trace", "spot_check")


class _Concern(NamedTuple):
    step: NextStep
    cause: str
    since: str
    keys: Sequence[str]


def next_step(chart: Chart, reading: str = "all", may_be: Sequence[Chart] = ()) -> Due:
    """`reading` says which studies wait for a reader, and `may_be` are the charts of the person's unsure pairs."""
    if not chart.is_in_programme:
        return Due()
    clearings = [set(decision.known) for decision in _readings(chart).values() if decision.verdict == "clear"]
    endings = [ending for ending in chart.endings if not _has_come_back(chart, ending)]
    open_concerns = [each for each in _concerns(chart, reading, may_be) if not _is_answered(each, clearings, endings)]
    if not open_concerns:
        return Due()
    step = min(concern.step for concern in open_concerns)
    due = [concern for concern in open_concerns if concern.step is step]
    return Due(step, min(concern.since for concern in due), tuple(dict.fromkeys(concern.cause for concern in due)))


def is_presumptive(chart: Chart, visit: Visit, reading: str = "all") -> bool:
    """Whether TB was presumed at the visit, at any age, whatever was done about it since."""
    untested = _VisitRules(chart, visit, chart.studies_of(visit.id), _readings(chart), tests=[])
    return any(
        each.cause in ("symptoms", "suggests_tb", "referred", "review") for each in untested.concerns(reading, ())
    )


def known_now(chart: Chart, decision: Decision | None = None) -> tuple[str, ...]:
    """Returns the keys of all that is known, for an ending; or of all that `decision` is about.

    A decision is about its own study, or else its visit's studies, and about the person up to that visit.
    """
    visits, studies = list(chart.visits), list(chart.studies)
    if decision and (own := chart.visit(decision.visit_id)):
        visits = [visit for visit in visits if visit.date <= own.date]
        studies = [study for study in chart.studies_of(own.id) if decision.study_id in ("", study.id)]
    study_ids = {"", *(study.id for study in studies)}
    keys = [*_risk_keys(chart), *map(_test_key, chart.tests)]
    keys += [_decision_key(each) for each in chart.decisions if not decision or each.study_id in study_ids]
    for visit in visits:
        keys += [f"visit:{visit.id}", *_symptom_keys(visit)]
        if visit.contact:
            keys.append(f"contact:{visit.id}")
        if _is_child(age_at(chart, visit, chart.studies_of(visit.id))):
            keys.append(f"child:{visit.id}")
    for study in studies:
        keys += [*_film_keys(study), *(f"{kind}:{study.id}" for kind in study.findings)]
    return tuple(keys)


def _has_come_back(chart: Chart, ending: Ending) -> bool:
    """Someone who left was never treated here, so any news of them brings back all that was due."""
    return ending.kind in _LEAVING and not set(ending.known).issuperset(known_now(replace(chart, decisions=())))


def _is_answered(concern: _Concern, clearings: Iterable[set[str]], endings: Iterable[Ending]) -> bool:
    if concern.cause == "unsure":  # Only merging or parting settles it.
        return False
    endings = [ending for ending in endings if concern.cause != "resistant" or _answers_resistance(ending)]
    if any(set(ending.known).issuperset(concern.keys) for ending in endings):
        return True
    return concern.cause not in _BEYOND_A_READER and any(known.issuperset(concern.keys) for known in clearings)


def _answers_resistance(ending: Ending) -> bool:
    return ending.kind in _LEAVING or (ending.kind == "treatment" and ending.for_resistant_tb)


def _concerns(chart: Chart, reading: str, may_be: Sequence[Chart]) -> Iterator[_Concern]:
    yield from _test_concerns(chart)
    for decision in chart.decisions:
        if decision.verdict == "diagnose":
            yield _Concern(NextStep.TREAT, "diagnosed", decision.date, [_decision_key(decision)])
    for pair in chart.unsure:
        yield _Concern(NextStep.ASSESS, "unsure", pair.date, [])
    studies, readings = defaultdict(list), _readings(chart)
    for study in chart.studies:
        studies[study.visit_id].append(study)
    visits = chart.programme_visits
    last_usable = max(
        (visit.date for visit in visits if any(_is_usable(study, readings) for study in studies[visit.id])), default=""
    )
    for visit in visits:
        tests = [test for test in chart.tests if test.is_valid and _is_test_of(chart, test, visit)]
        rules = _VisitRules(chart, visit, studies[visit.id], readings, tests)
        yield from rules.concerns(reading, may_be)
        if visit.date > last_usable:
            yield from rules.spoiled_films()
    # A risk is weighed anew at each visit.
    since, latest = (visits[-1].date, [f"visit:{visits[-1].id}"]) if visits else (today(), [])
    for key in _risk_keys(chart):
        yield _Concern(NextStep.ASSESS, "risk", since, [key, *latest])
    if not any(studies[visit.id] for visit in visits if visit.date == since):
        yield _Concern(NextStep.FILM, "no_film", since, latest)


def _test_concerns(chart: Chart) -> Iterator[_Concern]:
    for test in chart.tests:
        day, keys = chart.day_of(test), [_test_key(test)]
        since = test.reported or day
        treatments = [ending for ending in chart.endings if ending.kind == "treatment"]
        if test.rifampicin == "resistant":
            if any(ending.for_resistant_tb and ending.date >= day for ending in treatments):
                yield _Concern(NextStep.ASSESS, "positive_on_treatment", since, keys)
            else:
                yield _Concern(NextStep.REFER_RESISTANT, "resistant", since, keys)
        elif test.confirms_tb:
            if any(days_between(ending.date, day) <= _TREATMENT_DAYS for ending in treatments):
                yield _Concern(NextStep.ASSESS, "positive_on_treatment", since, keys)
            else:
                yield _Concern(NextStep.TREAT, "positive", since, keys)
        elif test.is_awaited:
            yield _Concern(NextStep.AWAIT_RESULT, "awaited", day, keys)
        elif test.result == "trace":
            yield _Concern(NextStep.ASSESS, "trace", since, keys)
        elif test.result == "invalid" and not any(each.is_valid and chart.day_of(each) >= day for each in chart.tests):
            yield _Concern(NextStep.TEST, "invalid", since, keys)


class _VisitRules(NamedTuple):
    chart: Chart
    visit: Visit
    studies: Sequence[FiledStudy]
    readings: dict[str, Decision]
    tests: Sequence[LabTest]
    """The valid results that answer this visit."""

    def concerns(self, reading: str, may_be: Sequence[Chart]) -> Iterator[_Concern]:
        visit, age = self.visit, age_at(self.chart, self.visit, self.studies)
        negatives = [_test_key(test) for test in self.tests if test.result == "negative"]
        step = NextStep.ASSESS if self.tests or _is_child(age) else NextStep.TEST
        if _is_child(age):
            yield self._concern(NextStep.ASSESS, "child", f"child:{visit.id}")
        if visit.contact:
            yield self._concern(NextStep.ASSESS, "risk", f"contact:{visit.id}")
        if not self.tests or self._was_closed():
            for key in _symptom_keys(visit):
                yield self._concern(step, "symptoms", key)
        for decision in self.readings.values():
            if decision.visit_id == visit.id and decision.verdict == "refer":
                cause = "negative_after_referral" if negatives else "referred"
                keys = [_decision_key(decision), *negatives]
                yield _Concern(NextStep.ASSESS if self.tests else NextStep.TEST, cause, decision.date, keys)
        # Only these two policies look at the outcome, which is slow to work out for someone with many visits.
        facts = facts_at(self.chart, visit, may_be) if reading != "all" else None
        for study in self.studies:
            if study.outcome is Outcome.TB:
                cause = "negative_after_film" if negatives else "suggests_tb"
                yield self._concern(step, cause, *_film_keys(study), *negatives)
            for kind in study.findings:
                if kind in KINDS and KINDS[kind].effect is not Effect.NONE and KINDS[kind].is_judged_at(age):
                    yield self._concern(NextStep.ASSESS, "finding", f"{kind}:{study.id}")
            if study.is_spot_check and study.outcome is Outcome.NORMAL and not self.tests:
                yield self._concern(NextStep.TEST, "spot_check", *_film_keys(study))
            outcome = outcome_with(study.outcome, facts) if facts and study.outcome is not None else study.outcome
            yield from self._reading_concerns(study, outcome, reading)

    def spoiled_films(self) -> Iterator[_Concern]:
        for study in self.studies:
            decision = self.readings.get(study.id)
            if decision and decision.verdict == "retake":
                yield _Concern(NextStep.RETAKE, "spoiled", decision.date, [_decision_key(decision)])
            elif not decision and (study.outcome is Outcome.NOT_SCREENED or study.is_spoiled):
                yield self._concern(NextStep.RETAKE, "spoiled", *_film_keys(study))

    def _reading_concerns(self, study: FiledStudy, outcome: Outcome | None, reading: str) -> Iterator[_Concern]:
        decision = self.readings.get(study.id)
        if study.outcome is Outcome.NOT_SCREENED or (decision and decision.verdict != "clear"):
            return
        if outcome is None or reading == "all" or (reading == "flagged" and outcome is not Outcome.NORMAL):
            yield self._concern(NextStep.READ, "unread", *_film_keys(study))
        elif reading == "none" and outcome is Outcome.REVIEW and not self.tests:
            yield self._concern(NextStep.TEST, "review", *_film_keys(study))

    def _was_closed(self) -> bool:
        clearings = [each for each in self.readings.values() if each.verdict == "clear"]
        answers: list[Decision | Ending] = [*clearings, *self.chart.endings]
        return any(f"visit:{self.visit.id}" in answer.known for answer in answers)

    def _concern(self, step: NextStep, cause: str, *keys: str) -> _Concern:
        return _Concern(step, cause, self.visit.date, keys)


def _readings(chart: Chart) -> dict[str, Decision]:
    """Returns the latest decision on each study, and on each visit as a whole."""
    in_collection = {study.id for study in chart.set_aside}
    return {
        decision.study_id or decision.visit_id: decision
        for decision in chart.decisions
        if decision.verdict != "diagnose" and decision.study_id not in in_collection
    }


def _is_test_of(chart: Chart, test: LabTest, visit: Visit) -> bool:
    if not visit.is_dated:
        return test.visit_id == visit.id or chart.day_of(test) >= visit.date
    if not (test.taken or test.reported):
        return test.visit_id == visit.id or chart.day_of(test) > visit.date
    # A result that belongs to an earlier visit says nothing of what is new at this one.
    return days_between(chart.day_of(test), visit.date) <= (EPISODE_DAYS if test.visit_id == visit.id else 0)


def _is_usable(study: FiledStudy, readings: dict[str, Decision]) -> bool:
    if decision := readings.get(study.id):
        return decision.verdict != "retake" and study.outcome is not Outcome.NOT_SCREENED
    return study.outcome not in (None, Outcome.NOT_SCREENED) and not study.is_spoiled


def _is_child(age: float | None) -> bool:
    return age is not None and age < ADULT_YEARS


def _risk_keys(chart: Chart) -> list[str]:
    person = chart.person
    return [f"{name}:{person.id}" for name in ("hiv", "previous_tb", "other_risk") if getattr(person, name)]


def _symptom_keys(visit: Visit) -> list[str]:
    return [f"{name}:{visit.id}" for name in SYMPTOMS if getattr(visit, name)]


def _film_keys(study: FiledStudy) -> list[str]:
    """A film that a newer model flags is a new fact, and one that it no longer flags is not."""
    keys = [f"study:{study.id}"]
    if study.outcome in (Outcome.TB, Outcome.REVIEW):
        keys.append(f"flagged:{study.id}")
    if study.outcome is Outcome.TB:
        keys.append(f"tb:{study.id}")
    return keys


def _test_key(test: LabTest) -> str:
    return f"test:{test.id}:{test.result}:{test.rifampicin}"


def _decision_key(decision: Decision) -> str:
    return f"{decision.verdict}:{decision.id}"
