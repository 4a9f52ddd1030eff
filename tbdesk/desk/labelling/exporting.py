"""Labels, lesions and corrected masks, out of the workspace."""

import contextlib
import json
import os
import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tbdesk.desk.importing.annotations import ANSWER_TEXTS, RISKS, joint_risk
from tbdesk.desk.labelling.opinions import other_labels, pack_opinions
from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import (
    LABS,
    LESION_KINDS,
    LESIONS,
    MASK,
    NOTE,
    label_field,
    unpack_labs,
    unpack_lesions,
)
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.domain.facts import Lab
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import Task, task_named
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.pictures import encode_png
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls
from tbdesk.sheets.cells import age_text
from tbdesk.sheets.label_sheets import OTHER_LABELS
from tbdesk.sheets.outlines import BOXES_FILE, CORNERS
from tbdesk.sheets.tables import write_sheet

_FACTS = ("patient_id", "age", "sex", "symptoms", "clinical_risk_factor", "previous_tb", "contact")
_LAB_COLUMNS = ("lab_test", "lab_date", "lab_result", "resistance")
_COLUMNS = ("path", "label", *_FACTS, *_LAB_COLUMNS, NOTE, "mask", "study_id", "grade", "specimen", OTHER_LABELS)
_SHARED_COLUMNS = ("study_id", "label", "patient", "age_band", "sex", "mask")
_BOX_COLUMNS = ("path", "finding", *CORNERS, "polygon", "slice", "study_id")


def export_labels(
    records: Records, target: Path, task: str, de_identified: bool = False, with_hiv: bool = False
) -> int:
    """Writes the sheet, with its lesions and masks beside it, and returns the number of studies."""
    studies = [study for study in list(records.studies.values()) if _belongs(study, task_named(task))]
    studies.sort(key=lambda study: study.id if de_identified else study.row.source.path)
    _export_boxes(records, target, de_identified)
    masks = _export_masks(records, studies, target)
    if de_identified:
        write_sheet(target, _SHARED_COLUMNS, _shared_rows(records, studies, task, masks))
    else:
        columns = (*_COLUMNS, "hiv") if with_hiv else _COLUMNS
        rows = _full_rows(studies, task, masks, with_hiv)
        write_sheet(target, columns, ([row[column] for column in columns] for row in rows))
    return len(studies)


def exported_facts(study: Study) -> dict[str, str]:
    """Returns what is known of the study's patient, as a sheet has it."""
    header, facts = study.header, study.facts
    answers = {name: ANSWER_TEXTS[getattr(facts, name)] for name in ("symptoms", *RISKS)}
    age = "" if header.age is None else age_text(header.age)
    identity = {"patient_id": header.patient_id, "age": age, "sex": header.sex}
    return identity | answers | {"clinical_risk_factor": joint_risk(answers)}


def export_coco(records: Records, target: Path, de_identified: bool = False) -> int:
    """Writes the lesions of films, with each CT slice that has any as an image of its own."""
    kinds = {kind: number for number, kind in enumerate(LESION_KINDS, start=1)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    studies = _with_lesions(records)
    with contextlib.closing(Worker()) as worker:
        for study in studies:
            overlays = records.overlays(study)
            with _naming(study) as source:
                slices, rows, columns = (
                    (1, *overlays.shape) if overlays else calls.shape_of(worker, check_is_study(source, study.id))
                )
            lesions = unpack_lesions(study.fields[LESIONS])
            for index in sorted({lesion.slice for lesion in lesions}):
                name = study.id if de_identified else source.path
                images.append(
                    {"id": len(images) + 1, "file_name": name, "width": columns, "height": rows, "study_id": study.id}
                    | ({"slice": index} if slices > 1 else {})
                )
                for lesion in (lesion for lesion in lesions if lesion.slice == index):
                    left, top, right, bottom = lesion.bounds
                    annotations.append(
                        {
                            "id": len(annotations) + 1,
                            "image_id": len(images),
                            "category_id": kinds.setdefault(lesion.kind, len(kinds) + 1),
                            "bbox": [left, top, right - left, bottom - top],
                            "segmentation": [[value for point in lesion.outline for value in point]],
                            "area": lesion.area,
                            "iscrowd": 0,
                        }
                    )
    categories = [{"id": number, "name": kind} for kind, number in kinds.items()]
    write_whole(
        target,
        json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": categories}).encode(),
    )
    return len(studies)


def _belongs(study: Study, task: Task) -> bool:
    if task.learns_masks:
        return bool(study.mask_values)
    return label_field(task.name) in study.fields or (
        task.is_triage and (LESIONS in study.fields or NOTE in study.fields)
    )


def _full_rows(studies: list[Study], task: str, masks: dict[str, str], with_hiv: bool) -> Iterator[dict[str, str]]:
    for study in studies:
        row = exported_facts(study) | {
            "path": study.row.source.path,
            "label": study.fields.get(label_field(task), ""),
            NOTE: study.fields.get(NOTE, ""),
            "mask": masks.get(study.id, ""),
            "study_id": study.id,
            OTHER_LABELS: pack_opinions(other_labels(study.fields, task)),
        }
        if not with_hiv:  # Beside these two, the shared column would give HIV away.
            row |= {"previous_tb": "", "contact": ""}
        # A study with several laboratory results has a row for each.
        for lab in unpack_labs(study.fields.get(LABS, "")) or study.facts.labs or [Lab()]:
            yield row | dict(zip((*_LAB_COLUMNS, "grade", "specimen"), lab, strict=True))


def _shared_rows(records: Records, studies: list[Study], task: str, masks: dict[str, str]) -> Iterator[list[object]]:
    # Random, so that nobody can work back from one to an ID.
    pseudonyms: defaultdict[str, str] = defaultdict(lambda: f"patient-{secrets.token_hex(6)}")
    for study in studies:
        decade = None if study.header.age is None else int(min(study.header.age, 80) // 10 * 10)
        band = "" if decade is None else "80 or more" if decade == 80 else f"{decade} to {decade + 9}"
        patient = pseudonyms[records.same_patient(study)[0].id]
        yield [
            study.id,
            study.fields.get(label_field(task), ""),
            patient,
            band,
            study.header.sex,
            masks.get(study.id, ""),
        ]


def _export_boxes(records: Records, target: Path, de_identified: bool) -> None:
    boxes = target.with_name(BOXES_FILE)
    if target.name.casefold() == BOXES_FILE:
        raise UserError(Message("{name} is the name for the lesions; give the sheet another", name=BOXES_FILE))
    rows = [
        [
            "" if de_identified else study.row.source.path,
            lesion.kind,
            *lesion.bounds,
            " ".join(str(value) for point in lesion.points for value in point) if len(lesion.points) > 2 else "",
            lesion.slice,
            study.id,
        ]
        for study in _with_lesions(records)
        for lesion in unpack_lesions(study.fields[LESIONS])
    ]
    is_ours = boxes.is_file() and boxes.read_bytes().startswith(",".join(_BOX_COLUMNS).encode())
    if rows and boxes.exists() and not is_ours:
        raise UserError(
            Message("{path} was not written by tbdesk and would be replaced; export to another folder", path=boxes)
        )
    if rows or is_ours:
        write_sheet(boxes, _BOX_COLUMNS, rows)


def _export_masks(records: Records, studies: list[Study], target: Path) -> dict[str, str]:
    """Returns each mask's path, from the sheet's folder."""
    written = {}
    with contextlib.closing(Worker()) as worker:
        for study in studies:
            if drawn := records.edits.masks(study.id, study.mask_values):
                with _naming(study) as source:
                    is_ct = calls.is_volume(source)
                    written[study.id] = f"{target.stem}-masks/{study.id}.{'nii.gz' if is_ct else 'png'}"
                    if is_ct:
                        calls.write_ct_mask(
                            worker, check_is_study(source, study.id), drawn, target.parent / written[study.id]
                        )
                    else:
                        write_whole(target.parent / written[study.id], encode_png(unpack_mask(drawn[MASK]) * 255))
    return written


def _with_lesions(records: Records) -> list[Study]:
    return sorted((study for study in records.studies.values() if LESIONS in study.fields), key=lambda study: study.id)


@contextlib.contextmanager
def _naming(study: Study) -> Iterator[Source]:
    try:
        yield study.row.source
    except UnusableImage as error:
        name = os.path.basename(study.row.source.path)
        raise UserError(Message("Cannot export without {name}: {cause}", name=name, cause=error)) from error
