"""Works out again the next step of everyone whose records have changed, and the facts of their studies."""

from collections.abc import Iterator, Sequence

from tbdesk.desk.people.admitting import take_arrivals
from tbdesk.desk.people.writer import Writer
from tbdesk.domain.facts import Facts
from tbdesk.domain.people.chart_facts import age_at, facts_at, has_wrong_id
from tbdesk.domain.people.next_step import next_step
from tbdesk.domain.people.records import Chart, FiledStudy, Person
from tbdesk.domain.people.steps import NextStep
from tbdesk.workspace.cases import CaseStore, StudyState
from tbdesk.workspace.database import Database
from tbdesk.workspace.people import PeopleStore

CHARTS_AT_ONCE = 1000


def settle(database: Database) -> None:
    """Files the studies that have arrived, and brings every case up to date. Any thread may call it."""
    cases = CaseStore(database)
    if cases.has_work():
        with database.transaction(durable=False):
            take_arrivals(Writer(database, "", database.setting("site")))
            _reassess(PeopleStore(database), cases)


def _reassess(store: PeopleStore, cases: CaseStore) -> None:
    stale, reading = cases.take_stale(), cases.reading_policy
    for start in range(0, len(stale), CHARTS_AT_ONCE):
        person_ids = stale[start : start + CHARTS_AT_ONCE]
        charts = store.charts(person_ids)
        for person_id in person_ids:
            if person_id not in charts:
                cases.drop(person_id)
        # What lifts one of an unsure pair lifts the other, so the partners change too.
        charts |= _partners(store, charts)
        known = charts | _partners(store, charts)
        for chart in charts.values():
            may_be = [known[each] for each in chart.unsure_ids if each in known]
            due = next_step(chart, reading, may_be)
            if chart.is_in_programme:
                cases.put(chart.person.id, due, chart.studies[-1].file_name if chart.studies else "")
            else:
                cases.drop(chart.person.id)
            cases.put_states(_states(chart, may_be, due.step))


def _partners(store: PeopleStore, charts: dict[str, Chart]) -> dict[str, Chart]:
    missing = {each for chart in charts.values() for each in chart.unsure_ids} - charts.keys()
    return store.charts(missing) if missing else {}


def _states(chart: Chart, may_be: Sequence[Chart], step: NextStep) -> Iterator[tuple[str, StudyState]]:
    person, is_wrong = chart.person, has_wrong_id(chart)
    visits = {visit.id: visit for visit in chart.visits}
    readings = {each.study_id: each.verdict for each in chart.decisions if each.verdict != "diagnose"}
    facts: dict[str, Facts] = {}
    for study in (*chart.studies, *chart.set_aside):
        visit = visits[study.visit_id]
        if visit.id not in facts:
            facts[visit.id] = facts_at(chart, visit, may_be)
        age = age_at(chart, visit, [study])
        state = StudyState(
            reading=readings.get(study.id, ""),
            has_wrong_id=is_wrong,
            corrections=_corrections(study, person, age),
            facts=facts[visit.id]._replace(age=age),
        )
        if not study.filing.is_in_collection:
            state = state._replace(
                person_id=person.id,
                visit_id=visit.id,
                step=step,
                is_spot_check=study.is_spot_check,
                is_unsure=bool(chart.unsure),
            )
        yield study.id, state


def _corrections(study: FiledStudy, person: Person, age: float | None) -> tuple[tuple[str, str | float | None], ...]:
    header = study.header
    # Someone with several IDs keeps, on each study, the one that it bears.
    is_theirs = any(each.value == header.patient_id for each in person.identifiers)
    own: dict[str, str | float | None] = {
        "patient_id": "" if is_theirs else person.patient_id,
        "name": person.name,
        "birth_date": person.birth_date,
        "sex": person.sex,
        "age": age,
    }
    return tuple((name, value) for name, value in own.items() if value not in ("", None, getattr(header, name)))
