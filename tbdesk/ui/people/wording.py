"""How the window puts a person's records into words."""

from collections.abc import Iterable

from tbdesk.domain.findings import KINDS, Finding
from tbdesk.domain.language import to_translate, tr, tr_n
from tbdesk.domain.people.records import (
    ENDINGS,
    GRADES,
    SYMPTOMS,
    TEST_RESULTS,
    VERDICTS,
    Chart,
    Ending,
    FiledStudy,
    LabTest,
    Person,
    Visit,
    days_between,
    today,
)
from tbdesk.domain.people.steps import Case, NextStep
from tbdesk.ui.theme import ACCENT, DANGER, GOOD, WARNING
from tbdesk.ui.wording import SEXES, age_text, score_text

STEP_LOOKS = {
    NextStep.REFER_RESISTANT: (DANGER, "alert-octagon"),
    NextStep.TREAT: (DANGER, "pill"),
    NextStep.AWAIT_RESULT: (WARNING, "timer-sand"),
    NextStep.TEST: (WARNING, "test-tube"),
    NextStep.ASSESS: (WARNING, "stethoscope"),
    NextStep.RETAKE: (ACCENT, "camera-retake-outline"),
    NextStep.READ: (ACCENT, "eye-outline"),
    NextStep.FILM: (ACCENT, "lungs"),
    NextStep.NONE: (GOOD, "check-circle-outline"),
}
"""Each step's colour and icon."""
RISKS = {
    "contact": to_translate("TB contact"),
    "previous_tb": to_translate("Previous TB"),
    "hiv": to_translate("HIV"),
    "other_risk": to_translate("Another risk factor"),
}
TEST_KINDS = {
    "Xpert": "Xpert",
    "Truenat": "Truenat",
    "Smear": to_translate("Smear"),
    "Culture": to_translate("Culture"),
}
TEST_KINDS |= {"LAM": "LAM", "Other": to_translate("Other")}
_RIFAMPICIN = {
    "resistant": to_translate("Resistant to rifampicin"),
    "sensitive": to_translate("Sensitive to rifampicin"),
    "indeterminate": to_translate("Rifampicin indeterminate"),
}


def joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def name_of(person: Person) -> str:
    if person.name:
        return person.name
    return tr("ID {patient_id}", patient_id=person.patient_id) if person.patient_id else tr("No name")


def case_name(case: Case) -> str:
    """Someone with no name and no ID goes by their film's file name."""
    return name_of(case.person) if case.person.name or case.person.patient_id else case.title or tr("No name")


def identity_line(person: Person) -> str:
    patient_id = tr("ID {patient_id}", patient_id=person.patient_id) if person.patient_id else tr("No patient ID")
    return joined(patient_id, age_text(person.age_on(today())), SEXES.get(person.sex))


def ids_text(person: Person) -> str:
    return ", ".join(f"{value} ({issuer})" if issuer else value for value, issuer in person.identifiers)


def days_ago(day: str) -> str:
    days = days_between(day, today()) if day else -1
    if days < 0:
        return ""
    return tr_n("{count:,} day ago", "{count:,} days ago", days) if days else tr("Today")


def waiting_text(case: Case) -> str:
    """Says how long the step has been due."""
    if case.due.step is NextStep.NONE or not case.due.since:
        return ""
    days = days_between(case.due.since, today())
    if case.is_overdue:
        return tr_n("Overdue: waiting {count:,} day", "Overdue: waiting {count:,} days", days)
    return tr_n("Waiting {count:,} day", "Waiting {count:,} days", days) if days > 0 else tr("Since today")


def kind_text(kind: str) -> str:
    return tr(TEST_KINDS[kind]) if kind in TEST_KINDS else kind or tr("Test")


def specimen_text(test: LabTest) -> str:
    return joined(kind_text(test.kind), test.specimen, test.taken)


def result_text(test: LabTest) -> str:
    result = "positive" if test.confirms_tb and test.result in ("", "pending") else test.result
    return joined(
        tr(TEST_RESULTS.get(result, result)),
        tr(GRADES.get(test.grade, test.grade)),
        tr(_RIFAMPICIN[test.rifampicin]) if test.rifampicin else "",
    )


def ending_text(ending: Ending) -> str:
    return tr("Treatment for resistant TB started") if ending.for_resistant_tb else tr(ENDINGS[ending.kind])


def study_text(chart: Chart, study: FiledStudy) -> str:
    """Gives a study's outcome, score and decision."""
    reading = chart.reading_of(study.id)
    return joined(
        tr("Waiting") if study.outcome is None else study.outcome.title,
        "" if study.score is None else tr("score {score}", score=score_text(study.score)).replace(" ", "\u00a0"),
        tr(VERDICTS[reading.verdict]) if reading else "",
    )


def findings_text(study: FiledStudy, age: float | None) -> str:
    kinds = [kind for kind in study.findings if kind in KINDS and KINDS[kind].is_judged_at(age)]
    return ", ".join(Finding(kind, score=1, threshold=0).title for kind in kinds)


def view_text(study: FiledStudy) -> str:
    return {"pa": "PA", "ap": "AP", "lateral": tr("Lateral")}.get(study.header.view, "")


def earlier_visit_text(chart: Chart, before: str) -> str:
    """Announces the latest visit before a day, or returns nothing if there was none."""
    earlier = [visit for visit in chart.visits if visit.date < before]
    if not earlier:
        return ""
    studies = chart.studies_of(earlier[-1].id)
    if not studies:
        return tr("Seen before, on {date}, with no film", date=earlier[-1].date)
    worst = max(studies, key=lambda study: -1 if study.score is None else study.score)
    return tr("Seen before, on {date}: {result}", date=earlier[-1].date, result=study_text(chart, worst))


def symptoms_text(visit: Visit | None) -> str:
    if visit is None or visit.has_symptoms is None:
        return tr("Symptoms not recorded")
    return _listed(title for name, title in SYMPTOMS.items() if getattr(visit, name)) or tr("No symptoms")


def risk_answers(person: Person, visit: Visit | None) -> dict[str, bool | None]:
    return {name: getattr(visit if name == "contact" else person, name, None) for name in RISKS}


def risks_text(person: Person, visit: Visit | None) -> str:
    """Names the risk factors that are present."""
    return _listed(RISKS[name] for name, answer in risk_answers(person, visit).items() if answer)


def unasked_text(person: Person, visit: Visit | None) -> str:
    answers = risk_answers(person, visit)
    titles = [RISKS[name] for name, answer in answers.items() if answer is None and name != "other_risk"]
    if visit and visit.has_symptoms is not None and visit.symptoms is None:  # Only some symptoms may have been asked.
        titles[:0] = [title for name, title in SYMPTOMS.items() if name != "symptoms" and getattr(visit, name) is None]
    unasked = _listed(titles)
    return tr("Not recorded: {names}", names=unasked) if unasked else ""


def _listed(titles: Iterable[str]) -> str:
    return ", ".join(map(tr, titles))
