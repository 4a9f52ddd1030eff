"""Which studies a model learns from or is measured on, and what is true of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Literal, NamedTuple

from tbdesk.desk.labelling.importing import stated_fields
from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import LESIONS, MASK, corrected, facts_in, label_field, unpack_lesions
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.domain.facts import Facts
from tbdesk.domain.language import Message, as_message, to_translate
from tbdesk.domain.people.identity import is_placeholder
from tbdesk.domain.results import Measured
from tbdesk.domain.study import Header, Source
from tbdesk.domain.tasks import NORMAL, Input, Task
from tbdesk.imaging.discovery import check_is_study
from tbdesk.screening.calls import is_volume
from tbdesk.training.data.example import Example

MOST_CLEARED_FILMS = 300
"""Training takes the latest of the films that are healthy only by a reader's word, since a clinic has thousands."""


class Purpose(Enum):
    """Decides what counts as a study's truth."""

    TRAINING = auto()
    LABELS = auto()
    TESTS = auto()
    TESTS_ELSE_LABELS = auto()
    CALIBRATION = auto()
    """Takes tests, else labels, else a reader's clearing."""
    ANSWERS = auto()
    """Takes every scan, and needs no truth."""


TRUTHS = {
    Purpose.LABELS: to_translate("Labels"),
    Purpose.TESTS: to_translate("Laboratory results"),
    Purpose.TESTS_ELSE_LABELS: to_translate("Results, else labels"),
}


class Gathered(NamedTuple):
    examples: list[Example]
    notes: list[Message]


class _Stated(NamedTuple):
    """What a sheet or the workspace says of one study."""

    source: Source
    header: Header
    fields: Mapping[str, str]
    facts: Facts
    mask: bytes | None = None


def gather(records: Records, task: Task, purpose: Purpose, sheets: Sequence[Path] = ()) -> Gathered:
    """Takes the studies of `sheets`, which are not imported, or else those of the workspace."""
    stated, notes = _from_sheets(records, task, sheets, purpose) if sheets else (_from_workspace(records), [])
    made = (_example(records, task, purpose, study_id, each) for study_id, each in stated.items())
    examples = [example for example in made if example]
    cleared = [example for example in examples if example.origin == "reader"]
    if purpose is Purpose.TRAINING and (older := set(cleared[:-MOST_CLEARED_FILMS])):
        examples = [example for example in examples if example not in older]
        notes.append(
            Message("Of the films that readers cleared, the latest {count} are used", count=MOST_CLEARED_FILMS)
        )
    # Calibration can use a stored score, and a run file may lack no scan, so those look for files themselves.
    return (
        Gathered(examples, notes) if purpose in (Purpose.CALIBRATION, Purpose.ANSWERS) else with_files(examples, notes)
    )


def with_files(examples: Iterable[Example], notes: Sequence[Message] = ()) -> Gathered:
    """Leaves out the examples whose files are missing, and says so."""
    present, missing = [], []
    for example in examples:
        assert example.source
        try:
            check_is_study(example.source, example.study_id)
            present.append(example)
        except UnusableImage:
            missing.append(example.source.path)
    if not missing:
        return Gathered(present, list(notes))
    note = Message(
        "Left out: {count} studies whose files are missing, such as {path}", count=len(missing), path=missing[0]
    )
    return Gathered(present, [*notes, note])


def example_of(records: Records, study: Study, label: str) -> Example:
    masks = dict(records.edits.masks(study.id, study.mask_values)) if study.mask_values else {}
    header = study.header
    return Example(
        study.id, _patient(study.id, header, study), label, study.row.source, header.age, header.sex, masks=masks
    )


def training_label(label: str, tested: str, is_flagged: bool) -> str:
    """A negative test on an abnormal film does not make the film an example of normal."""
    if tested != NORMAL:
        return tested or label
    if label == "tb" or (is_flagged and label in ("", NORMAL)):
        return ""
    return label or NORMAL


def _example(records: Records, task: Task, purpose: Purpose, study_id: str, stated: _Stated) -> Example | None:
    study, fields, facts = records.studies.get(study_id), stated.fields, stated.facts
    if task.input is not Input.PICTURE and is_volume(stated.source) != task.reads_scans:
        return None
    label, origin = _truth(task, purpose, stated, study)
    teaches_lesions = task.is_triage and purpose is Purpose.TRAINING
    lesions = tuple(unpack_lesions(fields.get(LESIONS, ""))) if teaches_lesions else ()
    if not (MASK in fields if task.learns_masks else label in task.classes or lesions or purpose is Purpose.ANSWERS):
        return None
    masks = {MASK: stated.mask} if stated.mask else example_of(records, study, "").masks if study else {}
    header = corrected(study.header, fields) if study and task.reads_scans else stated.header
    label = label or ("unsure" if lesions else "")
    example = Example(study_id, _patient(study_id, header, study), label, stated.source, header.age, header.sex)
    example = replace(example, lesions=lesions, masks=masks, origin=origin)
    if task.uses_history:
        history = study.facts.previous_tb if study and facts.previous_tb is None else facts.previous_tb
        example = replace(example, previous_tb=history)
    if task.reads_scans and study and not stated.mask:
        example = replace(example, regions=_regions(records, study))
    return example


def _truth(
    task: Task, purpose: Purpose, stated: _Stated, study: Study | None
) -> tuple[str, Literal["test", "label", "reader"]]:
    label = stated.fields.get(label_field(task.name), "")
    tested = task.test_truth(stated.facts) if task.test_truth else ""
    if not task.is_triage:
        return (tested, "test") if tested else (label, "label")
    if purpose is Purpose.LABELS:
        return label, "label"
    if purpose is Purpose.TESTS:
        return tested, "test"
    # The reader's word counts only where nothing casts doubt on it, as a trace or a pending result does.
    is_cleared = bool(study and _is_cleared(study) and not label and tested in ("", NORMAL))
    is_cleared = is_cleared and not stated.facts.has_result("trace", "pending")
    if purpose is Purpose.TRAINING:
        if is_cleared:
            return NORMAL, "test" if tested else "reader"
        # A film that neither a person nor the model has looked at may be abnormal, whatever its test said.
        is_scored = study and study.summary and study.summary.score is not None
        return training_label(label, tested, study.is_flagged if study and is_scored else not label), "label"
    if tested:
        return tested, "test"
    return (NORMAL, "reader") if is_cleared and purpose is Purpose.CALIBRATION else (label, "label")


def _is_cleared(study: Study) -> bool:
    return study.reading == "clear"


def _patient(study_id: str, header: Header, study: Study | None) -> str:
    """Two people who share an ID are safer on one side of a split too."""
    if header.patient_id and not is_placeholder(header.patient_id):
        return header.patient_id.casefold()
    return (study.person_id if study else "") or study_id


def _regions(records: Records, study: Study) -> tuple[float, ...]:
    return result.regions if records.is_current(study) and isinstance(result := records.result(study), Measured) else ()


def _from_workspace(records: Records) -> dict[str, _Stated]:
    studies = [
        study for study in list(records.studies.values()) if study.fields or study.facts.labs or _is_cleared(study)
    ]
    return {study.id: _Stated(study.row.source, study.header, dict(study.fields), study.facts) for study in studies}


def _from_sheets(
    records: Records, task: Task, sheets: Sequence[Path], purpose: Purpose
) -> tuple[dict[str, _Stated], list[Message]]:
    found: dict[str, _Stated] = {}
    notes: list[Message] = []
    label = label_field(task.name)
    for sheet in sheets:
        stated, plan = stated_fields(records, sheet, task.name, needs_labels=purpose is not Purpose.ANSWERS)
        problems = list(plan.problems)
        notes += map(as_message, plan.remarks())
        for study_id, (source, fields) in stated.items():
            if study_id in found and found[study_id].fields.get(label) != fields.get(label):
                problems.append(Message("{path}: the sheets give it different labels", path=source.path))
            header, mask = corrected(source.header, fields), plan.masks.get(fields.get(MASK, ""))
            found[study_id] = _Stated(source, header, fields, facts_in(header, fields), mask)
        if problems:
            raise UserError(
                Message(
                    "Nothing was started, because {sheet} has rows that cannot be used:\n  {problems}",
                    sheet=sheet.name,
                    problems="\n  ".join(map(str, problems)),
                )
            )
    return found, notes
