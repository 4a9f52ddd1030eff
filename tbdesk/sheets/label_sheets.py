"""Reads labels sheets and patients sheets, and the labels in the names of folders and files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from tbdesk.domain.annotations import NOTE, label_field
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task, task_named
from tbdesk.sheets import cells
from tbdesk.sheets.columns import AGE_UNITS, ANSWER_FIELDS, TEST_FIELDS
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.imageclef import Release
from tbdesk.sheets.layout import UnusableSheet
from tbdesk.sheets.outlines import BOXES_FILE, OUTLINE_SUFFIXES, outline_files, read_boxes, read_outlines
from tbdesk.sheets.statements import Statement, Statements, read_statements

OTHER_LABELS = "other_labels"
FACT_FIELDS = (*AGE_UNITS, "birth_date", "sex", *ANSWER_FIELDS, *TEST_FIELDS)
_LABEL_FIELDS = ("label", NOTE, "annotator", OTHER_LABELS, "patient_id", *FACT_FIELDS, "mask")
_PERSON_KEYS = ("patient_id", "path", "study_id", "specimen", "name", "family_name")
_PERSON_FIELDS = (*FACT_FIELDS, "mask", "issuer", "given_name", "phone", "village", "site", "date")
_NLM_NAME = re.compile(r"(?:MCU|CHN)CXR_\d+_([01])\.", re.IGNORECASE)


def read_patients(sheet: Path, choices: Choices | None = None) -> Statements:
    return read_statements(sheet, _PERSON_KEYS, _PERSON_FIELDS, None, choices or Choices())


def read_labels(sheet: Path, task_name: str, needs_labels: bool = True, choices: Choices | None = None) -> Statements:
    """Reads a labels sheet with the boxes.csv beside it, or a file of lesions alone."""
    task = task_named(task_name)
    if sheet.suffix.lower() in OUTLINE_SUFFIXES:
        return read_outlines([sheet])
    if sheet.name.casefold() == BOXES_FILE:
        return read_boxes(sheet)
    found = read_statements(sheet, ("path", "study_id"), _LABEL_FIELDS, task, choices or Choices())
    wanted = ("label", NOTE, "study_id", task.truth_column or "label")
    if needs_labels and task.labels and not any(table.having(*wanted) for table in found.layout.used):
        message = Message("{name} has no labels: it needs a column named label", name=sheet.name)
        raise UnusableSheet(message, found.layout)
    if task.classifies_films and (boxes := sheet.with_name(BOXES_FILE)).is_file():
        _add_boxes(found, read_boxes(boxes))
    if task.reads_scans:
        top = Path(os.path.abspath(sheet.parent))
        named = [row for row in found.rows if row.path and row.path.parent == top and not os.path.lexists(row.path)]
        _find_scans(found, top, named)
    return found


def labels_from_names(top: Path, paths: Iterable[str], task_name: str, needs_labels: bool = True) -> Statements:
    """Reads labels from the nearest folder named after one or the NLM sets' _0 and _1, and any files of lesions."""
    task, unnamed = task_named(task_name), 0
    found = read_outlines(outline_files(top), skip_others=True) if task.classifies_films else Statements()
    outlined = {row.path for row in found.rows}
    for path in map(Path, paths):
        relative = path.relative_to(top.parent)
        nlm = _NLM_NAME.match(path.name) if task.is_triage else None
        by_name = task.classes[int(nlm[1])] if nlm else ""
        folders = reversed(relative.parts if path.is_dir() else relative.parts[:-1])
        by_folder = next(filter(None, (_class_named(folder, task) for folder in folders)), "")
        is_mask = any("mask" in folder.casefold() for folder in relative.parts[1:-1])
        if is_mask or (needs_labels and not (by_name or by_folder)):
            unnamed += path not in outlined
        elif by_name and by_folder and by_name != by_folder:
            found.problems.append(
                Message(
                    "{path}: its name says {first}, but its folder says {second}",
                    path=relative,
                    first=by_name,
                    second=by_folder,
                )
            )
        else:
            found.rows.append(Statement(str(relative), path, fields={label_field(task.name): by_name or by_folder}))
    if task.reads_scans:
        _find_scans(found, top, found.rows)
    if not (found.rows or found.problems):
        raise UserError(
            Message(
                "No image under {top} lies in a folder named after a label ({labels})",
                top=top,
                labels=", ".join(task.labels),
            )
        )
    if unnamed:
        found.notes.append(Message("Left out: masks, or images whose names give no label ({count})", count=unnamed))
    return found


def _class_named(folder: str, task: Task) -> str:
    try:
        # A series' folder is often a bare number, which is no label.
        return cells.label(folder, task) if any(map(str.isalpha, folder)) else ""
    except ValueError:
        return ""


def _add_boxes(found: Statements, boxes: Statements) -> None:
    by_id = {row.study_id: row for row in found.rows if row.study_id}
    by_path = {row.path: row for row in found.rows if row.path}
    others = 0
    for image in boxes.rows:
        row = by_id.get(image.study_id) or (by_path.get(image.path) if image.path else None)
        # Another film may lie at that path by now.
        if row and not (image.study_id and row.study_id not in ("", image.study_id)):
            row.lesions += image.lesions
        else:
            others += 1
    found.problems += boxes.problems
    found.notes += [*boxes.layout.describe(), *boxes.notes]
    if others:
        found.notes.append(
            Message("Left out: the boxes of images that only {name} names ({count})", name=BOXES_FILE, count=others)
        )


def _find_scans(found: Statements, top: Path, rows: list[Statement]) -> None:
    """ImageCLEF's sheets give only names, and its scans and masks lie in folders of their own."""
    if not rows:
        return
    release = Release(top)
    for row in rows:
        assert row.path
        try:
            mask = release.find(row.path.name, is_mask=True)
            if mask or not os.path.exists(row.path):  # Either way, the name must stand for one scan.
                row.path, row.mask = release.find(row.path.name) or row.path, row.mask or mask
        except ValueError as error:
            found.problems.append(Message("{place}: {cause}", place=row.place, cause=error.args[0]))
