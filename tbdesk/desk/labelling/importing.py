"""Imports labels, lesions and masks from a sheet or a folder."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import xxhash

from tbdesk.desk.desk import Desk
from tbdesk.desk.importing.annotations import Annotator
from tbdesk.desk.importing.named_studies import studies_named
from tbdesk.desk.importing.plan import Plan, remembered_choices
from tbdesk.desk.importing.planner import Planner, refuse_impossible
from tbdesk.desk.importing.writer import PersonRow
from tbdesk.desk.labelling.exporting import exported_facts
from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import NOTE, PATIENT_ID
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import LUNGS, task_named
from tbdesk.imaging.discovery import Finder
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.label_sheets import FACT_FIELDS, labels_from_names, read_labels
from tbdesk.sheets.statements import Statement, Statements


def plan_labels(
    desk: Desk, path: Path, task: str, choices: Choices, second_annotator: bool = False, annotator: str = ""
) -> Plan:
    """A second annotator's sheet fills gaps and replaces nothing."""
    statements = refuse_impossible(_statements(path, task, choices))
    planner = Planner(desk, statements, task_named(task), choices)
    with contextlib.closing(planner.annotator):
        for statement in statements.rows:
            with planner.trying(statement):
                for study_id, source in studies_named(desk.records, statement):
                    study = desk.records.studies.get(study_id)
                    if study and study.person_id:
                        row = _with_new_facts(statement, study, second_annotator, planner.plan)
                        planner.annotations.append(planner.annotator.check(row, study_id, source, with_facts=False))
                        if row.tests or not row.fields.keys().isdisjoint((PATIENT_ID, *FACT_FIELDS)):
                            planner.rows.append(PersonRow(row, [(study_id, source)]))
                    else:
                        planner.annotations.append(
                            planner.annotator.check(statement, study_id, source, with_facts=True)
                        )
        return planner.finish(second=(annotator or _name_of(path, statements)) if second_annotator else "")


def plan_mask(desk: Desk, study: Study, mask: Path) -> Plan:
    statement = Statement(mask.name, study_id=study.id, mask=mask)
    planner = Planner(desk, Statements([statement]), LUNGS, Choices())
    with planner.trying(statement):
        planner.annotations.append(planner.annotator.check(statement, study.id, study.row.source, with_facts=False))
    return planner.finish()


def stated_fields(
    records: Records, sheet: Path, task: str, needs_labels: bool = True
) -> tuple[dict[str, tuple[Source, dict[str, str]]], Plan]:
    """Returns what a sheet, or a folder's names, say of each study, without importing it."""
    statements = refuse_impossible(_statements(sheet, task, remembered_choices(records.database), needs_labels))
    plan, annotations = Plan(statements.layout, problems=statements.problems, notes=statements.notes), []
    with contextlib.closing(Annotator(records, plan, task_named(task))) as annotator:
        for statement in statements.rows:
            row = statement if task_named(task).uses_masks else replace(statement, mask=None)
            try:
                annotations += [annotator.check(row, *study, with_facts=True) for study in studies_named(records, row)]
            except UnusableImage as error:
                plan.problems.append(Message("{place}: {cause}", place=row.place, cause=error))
        # Copies of one film are kept together whatever IDs they have.
        annotator.settle(annotations, may_differ=(PATIENT_ID, NOTE))
    return {key: (source, annotator.wanted[key]) for key, source in annotator.sources.items()}, plan


def _statements(path: Path, task: str, choices: Choices, needs_labels: bool = True) -> Statements:
    if not path.is_dir():
        return read_labels(path, task, needs_labels, choices)
    top = Path(os.path.abspath(path))
    paths = list(dict.fromkeys(source.path for source in Finder().find([top])))
    return labels_from_names(top, paths, task, needs_labels)


def _with_new_facts(statement: Statement, study: Study, only_gaps: bool, plan: Plan) -> Statement:
    """Leaves out what the study shows already, which may have come from the person's other visits."""
    held = {name: value for name, value in exported_facts(study).items() if value}
    fields = {name: value for name, value in statement.fields.items() if value != held.get(name)}
    if only_gaps and not held.keys().isdisjoint(fields):
        plan.notes.append(
            Message("{place}: its facts about the person were left out, and yours kept", place=statement.place)
        )
        fields = {name: value for name, value in fields.items() if name not in held}
    return replace(statement, fields=fields)


def _name_of(path: Path, statements: Statements) -> str:
    """Two annotators' sheets may have one name, so a few letters drawn from the labels follow it."""
    labels = sorted(repr((row.study_id, row.path and row.path.name, row.fields)) for row in statements.rows)
    return f"{path.stem} {xxhash.xxh3_64_hexdigest(repr(labels).encode())[:6]}"
