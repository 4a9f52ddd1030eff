"""Counts people through WHO's screening cascade, from registration to treatment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tbdesk.domain.language import to_translate
from tbdesk.domain.people.chart_facts import age_at
from tbdesk.domain.people.next_step import is_presumptive
from tbdesk.domain.people.records import Chart, Ending, LabTest, Visit, days_between
from tbdesk.domain.triage import Outcome

AGE_GROUPS = {
    5: to_translate("0 to 4"),
    15: to_translate("5 to 14"),
    25: to_translate("15 to 24"),
    35: to_translate("25 to 34"),
    45: to_translate("35 to 44"),
    55: to_translate("45 to 54"),
    65: to_translate("55 to 64"),
    1000: to_translate("65 and over"),
}
"""WHO's groups, by the age at which each ends. A spreadsheet would take "5-14" for a date."""
NOT_RECORDED = to_translate("Not recorded")
SEXES = {"F": to_translate("Female"), "M": to_translate("Male"), "O": to_translate("Other")}
_TREATMENT_DAYS = 365
"""Treatment that starts this long after a visit that found TB still counts for that visit."""

Counts = Counter[str]


class Selection(NamedTuple):
    """Which visits a report covers. The dates are ISO text and are included; what is empty sets no limit."""

    start: str = ""
    end: str = ""
    site: str = ""

    def visits(self, chart: Chart) -> list[Visit]:
        return [
            visit
            for visit in chart.visits
            if self.start <= visit.date <= (self.end or visit.date)
            and (not self.site or site_key(visit.site) == site_key(self.site))
        ]


class Group(NamedTuple):
    period: str
    sex: str
    age_group: str


class Cascade(NamedTuple):
    by_period: dict[Group, Counts]
    """A person counts once in each period in which they came."""
    overall: dict[Group, Counts]
    """A person counts once. The period is empty."""


def count_cascade(charts: Iterable[Chart], selection: Selection, by_day: bool, reading: str) -> Cascade:
    """A result or a treatment counts on the date of the visit that led to it, however much later it came.

    `reading` is the setting that says which studies wait for a reader.
    """
    by_period: defaultdict[Group, Counts] = defaultdict(Counter)
    overall: defaultdict[Group, Counts] = defaultdict(Counter)
    for chart in charts:
        if not (visits := selection.visits(chart)):
            continue
        periods = defaultdict(list)
        for visit in visits:
            periods[visit.date if by_day else visit.date[:7]].append(visit)
        marks = list(_marks(chart, visits, reading))
        overall[_group(chart, visits, "")].update(marks)
        for period, own in periods.items():
            by_period[_group(chart, own, period)].update(marks if len(periods) == 1 else _marks(chart, own, reading))
    return Cascade(_ordered(by_period), _ordered(overall))


def screened_per_case(counts: Counts) -> float | None:
    """Returns the number needed to screen. A case is confirmed by the laboratory or diagnosed by a clinician."""
    cases = counts["confirmed"] + counts["diagnosed"]
    return counts["screened"] / cases if cases else None


def site_key(site: str) -> str:
    return " ".join(site.casefold().split())


def tests_of(chart: Chart, visit: Visit) -> list[LabTest]:
    return [test for test in chart.tests if _visit_of(chart, test.visit_id, test.lab.date) == visit]


def endings_of(chart: Chart, visit: Visit) -> list[Ending]:
    return [ending for ending in chart.endings if _visit_ended_by(chart, ending) == visit]


def _visit_of(chart: Chart, visit_id: str, day: str) -> Visit:
    """Returns the visit that is named, or else the last one up to that day, or else the first."""
    earlier = [visit for visit in chart.visits if not day or visit.date <= day]
    return chart.visit(visit_id) or (earlier[-1] if earlier else chart.visits[0])


def _visit_ended_by(chart: Chart, ending: Ending) -> Visit:
    """Returns the visit that found the TB, though the person may have come again before their treatment started."""
    latest = _visit_of(chart, "", ending.date)
    found = [
        visit
        for visit in chart.visits
        if 0 <= days_between(visit.date, latest.date) <= _TREATMENT_DAYS
        and (any(test.confirms_tb for test in tests_of(chart, visit)) or _was_diagnosed(chart, visit))
    ]
    return found[-1] if found else latest


def _was_diagnosed(chart: Chart, visit: Visit) -> bool:
    diagnoses = (decision for decision in chart.decisions if decision.verdict == "diagnose")
    return any(_visit_of(chart, decision.visit_id, decision.date) == visit for decision in diagnoses)


def _marks(chart: Chart, visits: Sequence[Visit], policy: str) -> Iterator[str]:
    """Yields what one person counts towards. Each step of the cascade includes those after it."""
    studies = [study for visit in visits for study in chart.studies_of(visit.id)]
    tests = [test for visit in visits for test in tests_of(chart, visit)]
    readings = {study.id: reading.verdict for study in studies if (reading := chart.reading_of(study.id))}
    visit_ids = {visit.id for visit in visits}
    of_visits = [each.verdict for each in chart.decisions if each.visit_id in visit_ids and not each.study_id]
    is_referred = "refer" in (*readings.values(), *of_visits[-1:])
    treatments = [ending for visit in visits for ending in endings_of(chart, visit) if ending.kind == "treatment"]
    is_treated, is_resistant = bool(treatments), any(test.rifampicin == "resistant" for test in tests)
    is_confirmed = any(test.confirms_tb for test in tests)
    is_diagnosed = not is_confirmed and (is_treated or any(_was_diagnosed(chart, visit) for visit in visits))
    is_tested = any(test.is_valid for test in tests)
    is_presumed = bool(tests) or is_diagnosed or any(is_presumptive(chart, visit, policy) for visit in visits)
    is_screened = is_presumed or any(study.outcome not in (None, Outcome.NOT_SCREENED) for study in studies)
    scored = [study for study in studies if study.score is not None]
    is_flagged = any(study.outcome is not Outcome.NORMAL for study in scored)
    is_normal = bool(scored) and not is_flagged
    applies = {
        "registered": True,
        "screened": is_screened,
        "not screened": not is_screened,
        "presumptive": is_presumed,
        "tested": is_tested,
        "confirmed": is_confirmed,
        "resistant": is_resistant,
        "resistant treated": is_resistant and any(ending.for_resistant_tb for ending in treatments),
        "diagnosed": is_diagnosed,
        "treated": is_treated,
        "flagged": is_flagged,
        "referred": is_referred or bool(tests),
        "normal": is_normal,
        "normal tested": is_normal and is_tested,
        "missed": is_normal and is_confirmed,
    }
    yield from (mark for mark, is_so in applies.items() if is_so)
    if verdicts := {readings.get(study.id) for study in scored} & {"refer", "clear"}:
        yield agreement_mark("refer" if "refer" in verdicts else "clear", "refer" if is_flagged else "clear")


def agreement_mark(reader: str, model: str) -> str:
    return f"reader {reader}, model {model}"


def _group(chart: Chart, visits: Sequence[Visit], period: str) -> Group:
    age = age_at(chart, visits[0], chart.studies_of(visits[0].id))
    age_group = NOT_RECORDED if age is None else next(title for end, title in AGE_GROUPS.items() if age < end)
    return Group(period, SEXES.get(chart.person.sex, NOT_RECORDED), age_group)


def _ordered(counts: dict[Group, Counts]) -> dict[Group, Counts]:
    sexes, ages = [*SEXES.values(), NOT_RECORDED], [*AGE_GROUPS.values(), NOT_RECORDED]
    groups = sorted(counts, key=lambda group: (group.period, sexes.index(group.sex), ages.index(group.age_group)))
    return {group: counts[group] for group in groups}
