"""What a person's records say about one visit or study, for triage."""

from collections.abc import Iterable

from tbdesk.domain.facts import Facts, are_close
from tbdesk.domain.people.identity import person_in, real_identifiers, share_an_id
from tbdesk.domain.people.records import Chart, FiledStudy, LabTest, Visit, today
from tbdesk.domain.triage import ADULT_YEARS


def facts_at(chart: Chart, visit: Visit, may_be: Iterable[Chart] = ()) -> Facts:
    """`may_be` are the charts of those whom an unsure pair joins to this person.

    A "yes" carries over from another visit unless this one says "no". Symptoms lapse, and a contact does not.
    """
    person, day = chart.person, _known_date(visit)
    symptoms, contact = visit.has_symptoms, visit.contact
    if symptoms is None and any(each.has_symptoms and are_close(day, _known_date(each)) for each in chart.visits):
        symptoms = True
    if contact is None and any(each.contact for each in chart.visits):
        contact = True
    current = [test for test in chart.tests if any(are_close(day, other) for other in _dates(chart, test))]
    return Facts(
        age=age_at(chart, visit, chart.studies_of(visit.id)),
        symptoms=symptoms,
        hiv=person.hiv,
        previous_tb=person.previous_tb,
        contact=contact,
        other_risk=person.other_risk,
        labs=tuple(test.lab for test in current),
        positive_at_another_time=any(test.confirms_tb and test not in current for test in chart.tests),
        was_diagnosed=_was_diagnosed(chart),
        may_be_someone_at_risk=any(map(is_at_risk, may_be)),
    )


def age_at(chart: Chart, visit: Visit, studies: Iterable[FiledStudy]) -> float | None:
    """Returns the lowest age that the person or any of these studies gives, unless someone has corrected it."""
    person = chart.person
    own = [person.age_on(visit.date), None if visit.is_dated else person.age]
    ages: list[float | None] = []
    for study in studies:
        ages += [study.header.age, *own] if study.filing.age is None else [study.filing.age]
    return min((age for age in ages or own if age is not None), default=None)


def is_at_risk(chart: Chart) -> bool:
    """Whether anything in the records would lift a film of this person from `normal`, at any time."""
    person = chart.person
    ages = [person.age_on(today()), *(age_at(chart, visit, chart.studies_of(visit.id)) for visit in chart.visits)]
    return (
        bool(person.hiv or person.previous_tb or person.other_risk)
        or any(visit.has_symptoms or visit.contact for visit in chart.visits)
        or any(test.confirms_tb or test.result == "trace" for test in chart.tests)
        or any(age is not None and age < ADULT_YEARS for age in ages)
        or _was_diagnosed(chart)
    )


def has_wrong_id(chart: Chart) -> bool:
    """Whether a PACS would file any of the person's studies under an ID that is not theirs."""
    for study in chart.studies:
        stated = person_in(study.header)
        is_dicom = bool(study.header.instance_uid or study.header.patient_id)
        has_id = bool(real_identifiers(stated) or real_identifiers(chart.person))
        if is_dicom and has_id and not share_an_id(stated, chart.person):
            return True
    return False


def _was_diagnosed(chart: Chart) -> bool:
    is_treated = any(ending.kind == "treatment" for ending in chart.endings)
    return is_treated or any(decision.verdict == "diagnose" for decision in chart.decisions)


def _known_date(visit: Visit | None) -> str:
    return visit.date if visit and visit.is_dated else ""


def _dates(chart: Chart, test: LabTest) -> list[str]:
    return [day for day in (test.taken, test.reported) if day] or [_known_date(chart.visit(test.visit_id))]
