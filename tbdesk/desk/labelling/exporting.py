"""Labels, lesions and corrected masks, out of the workspace."""

import contextlib
import json
import os
import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import (
    LABS,
    LESION_KINDS,
    LESIONS,
    LUNGS_TASK,
    MASK,
    NOTE,
    label_field,
    unpack_labs,
    unpack_lesions,
)
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.domain.facts import Lab
from tbdesk.domain.files import write_whole
from tbdesk.domain.study import Source
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.pictures import encode_png
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls
from tbdesk.sheets.outlines import BOXES_FILE, CORNERS
from tbdesk.sheets.tables import write_sheet

# Outside the window, HIV is never named.
_FACTS = {"symptoms": "symptoms", "clinical_risk_factor": "hiv", "previous_tb": "previous_tb", "contact": "contact"}
_COLUMNS = (
    "path",
    "label",
    "patient_id",
    "age",
    "sex",
    *_FACTS,
    "lab_test",
    "lab_date",
    "lab_result",
    "resistance",
    NOTE,
    "mask",
    "study_id",
)
_SHARED_COLUMNS = ("study_id", "label", "patient", "age_band", "sex", "mask")
_BOX_COLUMNS = ("path", "finding", *CORNERS, "polygon", "slice", "study_id")


def export_labels(records: Records, target: Path, task: str, de_identified: bool = False) -> int:
    """Writes the sheet, with its lesions and masks beside it, and returns the number of studies."""
    studies = [study for study in records.studies.values() if _belongs(study, task)]
    studies.sort(key=lambda study: study.id if de_identified else study.row.source.path)
    _export_boxes(records, target, de_identified)
    masks = _export_masks(records, studies, target)
    if de_identified:
        write_sheet(target, _SHARED_COLUMNS, _shared_rows(records, studies, task, masks))
    else:
        write_sheet(target, _COLUMNS, _full_rows(studies, task, masks))
    return len(studies)


def export_coco(records: Records, target: Path, de_identified: bool = False) -> int:
    """The lesions of films, with each CT slice that has any as an image of its own."""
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
                    {"id": len(images) + 1, "file_name": name, "width": columns, "height": rows}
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


def _belongs(study: Study, task: str) -> bool:
    if task == LUNGS_TASK:
        return bool(study.mask_values)
    return label_field(task) in study.fields or (task == "tb" and (LESIONS in study.fields or NOTE in study.fields))


def _full_rows(studies: list[Study], task: str, masks: dict[str, str]) -> Iterator[list[object]]:
    for study in studies:
        header, fields = study.header, study.fields
        age = "" if header.age is None else f"{header.age:g}"
        first = [study.row.source.path, fields.get(label_field(task), ""), header.patient_id, age, header.sex]
        first += [fields.get(field, "") for field in _FACTS.values()]
        # A study with several laboratory results has a row for each.
        for lab in unpack_labs(fields.get(LABS, "")) or [Lab()]:
            yield [*first, *lab[:4], fields.get(NOTE, ""), masks.get(study.id, ""), study.id]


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
        raise UserError(f"{BOXES_FILE} is the name for the lesions; give the sheet another")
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
        raise UserError(f"{boxes} was not written by tbdesk and would be replaced; export to another folder")
    if rows or is_ours:
        write_sheet(boxes, _BOX_COLUMNS, rows)


def _export_masks(records: Records, studies: list[Study], target: Path) -> dict[str, str]:
    """Each mask's path, from the sheet's folder."""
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
        raise UserError(f"Cannot export without {os.path.basename(study.row.source.path)}: {error}") from error
