"""Imports a queue, a register or a laboratory's list."""

from collections.abc import Collection
from pathlib import Path

from tbdesk.desk.desk import Desk
from tbdesk.desk.importing.identities import described, stated_person
from tbdesk.desk.importing.named_studies import studies_named
from tbdesk.desk.importing.plan import Plan
from tbdesk.desk.importing.planner import Planner, refuse_impossible
from tbdesk.desk.importing.results import lab_test
from tbdesk.desk.importing.writer import PersonRow, Refusal
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.annotations import PATIENT_ID
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import today
from tbdesk.domain.tasks import TB
from tbdesk.domain.triage import ADULT_YEARS
from tbdesk.sheets.columns import ANSWER_FIELDS
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.label_sheets import read_patients
from tbdesk.sheets.statements import Statement, Statements


def read_people(sheet: Path, choices: Choices) -> Statements:
    return refuse_impossible(read_patients(sheet, choices))


def plan_people(desk: Desk, sheet: Path, opened: Collection[Study], choices: Choices) -> Plan:
    """`opened` are the studies on show, which settle an ID that two people share."""
    return _planner(desk, read_people(sheet, choices), choices).finish(opened)


def plan_for_screening(
    desk: Desk, statements: Statements, opened: Collection[Study], choices: Choices
) -> tuple[Plan, bool]:
    """Registers nobody. Also returns whether a row that is not used could leave someone in `opened` wrongly normal."""
    planner = _planner(desk, statements, choices)
    plan = planner.finish(opened, registers=False)
    people = {study.person_id for study in opened}
    ids = {header.patient_id.casefold() for study in opened for header in (study.header, study.row.source.header)}
    # A picture has no ID, but a sheet may take its file's name for one.
    ids |= {_stem(study) for study in opened if not study.header.patient_id}
    ids.discard("")
    stems = set(map(_stem, opened))

    def concerns_someone_here(refusal: Refusal) -> bool:
        statement = refusal.statement
        stated_ids = [statement.fields[PATIENT_ID]] if PATIENT_ID in statement.fields else statement.left_out
        return (
            any(person.id in people for person in refusal.people)
            or any(value.casefold() in ids for value in stated_ids)
            or (statement.path is not None and statement.path.stem.casefold() in stems)
        )

    return plan, any(_raises_risk(each.statement) and concerns_someone_here(each) for each in planner.refusals)


def _planner(desk: Desk, statements: Statements, choices: Choices) -> Planner:
    planner = Planner(desk, statements, TB, choices)
    for statement in statements.rows:
        with planner.trying(statement):
            studies = studies_named(desk.records, statement) if statement.path or statement.study_id else []
            if statement.mask:
                planner.annotations += [planner.annotator.check(statement, *study, False) for study in studies]
            planner.rows.append(PersonRow(statement, studies))
    for place, texts in statements.unread_positives():
        if person := next((person for text in texts for person in desk.people.with_id(text)), None):
            with planner.trying(Statement(place, fields={PATIENT_ID: person.patient_id, "symptoms": "yes"})):
                raise UserError(
                    Message("it seems to be about {person}, but its tab has no header", person=described(person))
                )
    return planner


def _stem(study: Study) -> str:
    return Path(study.row.source.path).stem.casefold()


def _raises_risk(statement: Statement) -> bool:
    age = stated_person(statement, today()).age_on(today())
    return (
        any(statement.fields.get(name) == "yes" for name in ANSWER_FIELDS)
        or any(lab_test(test).confirms_tb or test.result == "trace" for test in statement.tests)
        or (age is not None and age < ADULT_YEARS)
    )
