"""Which studies a model learns from or is measured on, and what is true of each."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tbdesk.desk.importing import stated_fields
from tbdesk.desk.records import Records
from tbdesk.domain.annotations import LESIONS, LUNGS_TASK, MASK, label_field, unpack_lesions
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.domain.facts import Facts
from tbdesk.domain.patients import Visit, corrected, facts_of
from tbdesk.domain.samples import NEGATIVE, Sample, laboratory_truth, training_label
from tbdesk.domain.study import Source
from tbdesk.imaging.discovery import check_is_study
from tbdesk.screening.calls import is_volume

TRUTHS = {"labels": "Labels", "laboratory": "Laboratory results", "best": "Results, else labels"}


class Gathered(NamedTuple):
    samples: list[Sample]
    notes: list[str]


class _Candidate(NamedTuple):
    study_id: str
    source: Source
    fields: Mapping[str, str]
    facts: Facts


def gather(records: Records, task: str, purpose: str, sheets: Sequence[Path] = ()) -> Gathered:
    """From `sheets`, which are not imported, or else from the workspace. `purpose` is "train" or one of TRUTHS."""
    candidates, masks = _from_sheets(records, task, sheets) if sheets else (_from_workspace(records), {})
    samples, missing = [], []
    for study_id, source, fields, facts in candidates:
        study = records.studies.get(study_id)
        is_scored = bool(study and study.summary and study.summary.score is not None)
        # A film that neither a person nor the model has looked at may be abnormal, whatever its test said.
        is_flagged = study.is_flagged if study and is_scored else label_field(task) not in fields
        label = _label(task, purpose, fields.get(label_field(task), ""), facts, is_flagged)
        lesions = tuple(unpack_lesions(fields.get(LESIONS, ""))) if task == "tb" and purpose == "train" else ()
        is_wanted = MASK in fields if task == LUNGS_TASK else label in (NEGATIVE, task) or lesions
        if not is_wanted or is_volume(source):
            continue
        try:
            check_is_study(source, study_id)
        except UnusableImage:
            missing.append(source.path)
            continue
        mask = masks.get(fields.get(MASK, "")) or (
            records.edits.masks(study_id, study.mask_values).get(MASK) if study else None
        )
        samples.append(
            Sample(study_id, source._replace(header=corrected(source.header, fields)), label or "unsure", lesions, mask)
        )
    return Gathered(
        samples, [f"Left out: {len(missing)} studies whose files are missing, such as {missing[0]}"] if missing else []
    )


def _label(task: str, purpose: str, label: str, facts: Facts, is_flagged: bool) -> str:
    if task != "tb" or purpose == "labels":
        return label
    if purpose == "train":
        return training_label(label, facts, is_flagged)
    return laboratory_truth(facts) or (label if purpose == "best" else "")


def _from_workspace(records: Records) -> Iterable[_Candidate]:
    studies = [study for study in list(records.studies.values()) if study.fields or study.facts.labs]
    return [_Candidate(study.id, study.row.source, dict(study.fields), study.facts) for study in studies]


def _from_sheets(records: Records, task: str, sheets: Sequence[Path]) -> tuple[Iterable[_Candidate], dict[str, bytes]]:
    found: dict[str, _Candidate] = {}
    masks: dict[str, bytes] = {}
    for sheet in sheets:
        stated, plan = stated_fields(records, sheet, task)
        masks |= plan.masks
        for study_id, (source, fields) in stated.items():
            label = label_field(task)
            if study_id in found and found[study_id].fields.get(label) != fields.get(label):
                plan.problems.append(f"{source.path}: the sheets give it different labels")
            found[study_id] = _Candidate(study_id, source, fields, facts_of(Visit(source.header, fields), []))
        if plan.problems:
            raise UserError(
                "\n  ".join(
                    [f"Nothing was started, because {sheet.name} has rows that cannot be used:", *plan.problems]
                )
            )
    return found.values(), masks
