"""The line list: a row for each visit, with the columns that a register is imported by."""

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.lists import name_of, years, yes_or_no
from tbdesk.desk.reports.reporting import screened_studies
from tbdesk.domain.people.records import SYMPTOMS, Chart, Visit, any_yes
from tbdesk.domain.people.steps import Case
from tbdesk.reports.cascade import Selection, endings_of, tests_of
from tbdesk.reports.person import PersonState, most_telling
from tbdesk.reports.tables import Table

_RISKS = ("hiv", "previous_tb", "contact")
_COLUMNS = (
    *("patient_id", "issuer", "name", "birth_date", "age", "sex", "phone", "village", "site", "date", *SYMPTOMS),
    *("risk_factor", "studies", "triage", "tb_score", "reading", "referred_to", "tests", "specimen", "lab_test"),
    *("specimen_date", "lab_date", "lab_result", "grade", "resistance", "ending", "ending_date", "register_number"),
    *("for_resistant_tb", "next_step"),
)


def line_list(desk: Desk, selection: Selection, with_hiv: bool = False) -> Table:
    """Without `with_hiv` the three risks share one column, since the other two would give HIV away."""
    columns = (*_COLUMNS, *_RISKS) if with_hiv else _COLUMNS
    charts = desk.people.charts(selection.start, selection.end)
    lines = [
        _line(desk, chart, case, visit)
        for chart in charts
        if (case := desk.people.case(chart.person.id))
        for visit in selection.visits(chart)
    ]
    lines.sort(key=lambda line: (line["date"], line["patient_id"], line["name"]))
    return Table(columns, [[line.get(column, "") for column in columns] for line in lines], None)


def _line(desk: Desk, chart: Chart, case: Case, visit: Visit) -> dict[str, object]:
    person, tests, state = chart.person, tests_of(chart, visit), PersonState(chart, case.due, visit)
    risks = (person.hiv, person.previous_tb, visit.contact)
    has_risk = any_yes((*risks, person.other_risk))
    if not has_risk and None in risks:  # One "no" does not answer for the others.
        has_risk = person.other_risk
    line: dict[str, object] = {
        "patient_id": person.patient_id,
        "issuer": person.identifiers[0].issuer if person.identifiers else "",
        "name": name_of(case),
        "birth_date": person.birth_date,
        "age": years(state.age),
        "sex": person.sex,
        "phone": person.phone,
        "village": person.village,
        "site": visit.site,
        "date": visit.date,
        **{name: yes_or_no(getattr(visit, name)) for name in SYMPTOMS},
        "symptoms": yes_or_no(visit.has_symptoms),
        **dict(zip(_RISKS, map(yes_or_no, risks), strict=True)),
        "risk_factor": yes_or_no(has_risk),
        "studies": len(chart.studies_of(visit.id)),
        "tests": len(tests),
        "next_step": state.due.step.code,
    }
    for study in screened_studies(desk, chart, visit)[:1]:
        line["triage"] = "" if study.outcome is None else study.outcome.code
        line["tb_score"] = "" if study.row.score is None else round(study.row.score, 6)
    if (decision := state.decision) and decision.visit_id in (visit.id, ""):
        line |= {"reading": decision.verdict, "referred_to": decision.destination}
    if test := most_telling(tests):
        line |= {
            "specimen": test.specimen,
            "lab_test": test.kind,
            "specimen_date": test.taken,
            "lab_date": test.reported,
        }
        line |= {"lab_result": test.result, "grade": test.grade, "resistance": test.rifampicin}
    for ending in endings_of(chart, visit)[-1:]:
        line |= {"ending": ending.kind, "ending_date": ending.date, "register_number": ending.register_number}
        if ending.kind == "treatment":
            line["for_resistant_tb"] = yes_or_no(ending.for_resistant_tb)
    return line
