"""Which studies a model learns from or is measured on, and what is true of each."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tbdesk.desk.labelling.importing import stated_fields
from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import FOLDED_TASKS, LESIONS, LUNGS_TASK, MASK, SCAN_TASKS, label_field, unpack_lesions
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.domain.facts import Facts
from tbdesk.domain.language import to_translate
from tbdesk.domain.patients import Visit, corrected, facts_of
from tbdesk.domain.results import Measured
from tbdesk.domain.samples import NEGATIVE, Sample, laboratory_truth, training_label
from tbdesk.domain.study import Source
from tbdesk.imaging.discovery import check_is_study
from tbdesk.screening.calls import is_volume

TRUTHS = {
    "labels": to_translate("Labels"),
    "laboratory": to_translate("Laboratory results"),
    "best": to_translate("Results, else labels"),
}


class Gathered(NamedTuple):
    samples: list[Sample]
    notes: list[str]


class _Candidate(NamedTuple):
    study_id: str
    source: Source
    fields: Mapping[str, str]
    facts: Facts


def gather(records: Records, task: str, purpose: str, sheets: Sequence[Path] = ()) -> Gathered:
    """From `sheets`, which are not imported, or else from the workspace.

    `purpose` is "train", one of TRUTHS, or "answer" for scans that need no label.
    """
    candidates, masks = _from_sheets(records, task, sheets, purpose) if sheets else (_from_workspace(records), {})
    samples, missing = [], []
    for study_id, source, fields, facts in candidates:
        study = records.studies.get(study_id)
        is_scored = bool(study and study.summary and study.summary.score is not None)
        # A film that neither a person nor the model has looked at may be abnormal, whatever its test said.
        is_flagged = study.is_flagged if study and is_scored else label_field(task) not in fields
        label = _label(task, purpose, fields.get(label_field(task), ""), facts, is_flagged)
        lesions = tuple(unpack_lesions(fields.get(LESIONS, ""))) if task == "tb" and purpose == "train" else ()
        if task in FOLDED_TASKS:
            is_wanted = bool(label or purpose == "answer") and (task == "modality" or is_volume(source))
        else:
            is_wanted = bool(MASK in fields if task == LUNGS_TASK else label in (NEGATIVE, task) or lesions)
            is_wanted &= not is_volume(source)
        if not is_wanted:
            continue
        try:
            check_is_study(source, study_id)
        except UnusableImage:
            missing.append(source.path)
            continue
        drawn = dict(records.edits.masks(study_id, study.mask_values)) if study else {}
        if stated := masks.get(fields.get(MASK, "")):
            drawn = {MASK: stated}
        header = corrected(study.header if study and task in SCAN_TASKS else source.header, fields)
        sample = Sample(study_id, source._replace(header=header), label or "unsure", lesions, drawn.pop(MASK, None))
        if task in SCAN_TASKS:
            history = study.facts.previous_tb if study and facts.previous_tb is None else facts.previous_tb
            sample = sample._replace(
                slice_masks=tuple(drawn.items()),
                previous_tb=history if task == "mdr" else None,
                regions=_regions(records, study) if study and not stated else (),
            )
        samples.append(sample)
    return Gathered(
        samples, [f"Left out: {len(missing)} studies whose files are missing, such as {missing[0]}"] if missing else []
    )


def _regions(records: Records, study: Study) -> tuple[float, ...]:
    is_current = study.summary and study.summary.models == records.models.key
    return result.regions if is_current and isinstance(result := records.result(study), Measured) else ()


def _label(task: str, purpose: str, label: str, facts: Facts, is_flagged: bool) -> str:
    if task == "mdr" and (tested := {"resistant": "mdr", "sensitive": "ds"}.get(facts.resistance)):
        return tested
    if task != "tb" or purpose == "labels":
        return label
    if purpose == "train":
        return training_label(label, facts, is_flagged)
    return laboratory_truth(facts) or (label if purpose == "best" else "")


def _from_workspace(records: Records) -> Iterable[_Candidate]:
    studies = [study for study in list(records.studies.values()) if study.fields or study.facts.labs]
    return [_Candidate(study.id, study.row.source, dict(study.fields), study.facts) for study in studies]


def _from_sheets(
    records: Records, task: str, sheets: Sequence[Path], purpose: str
) -> tuple[Iterable[_Candidate], dict[str, bytes]]:
    found: dict[str, _Candidate] = {}
    masks: dict[str, bytes] = {}
    for sheet in sheets:
        stated, plan = stated_fields(records, sheet, task, needs_labels=purpose != "answer")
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
