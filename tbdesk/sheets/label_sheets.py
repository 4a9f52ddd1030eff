"""Labels, patient facts and lesions, as they come in sheets and in the names of folders and files."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tbdesk.domain.annotations import AGE, LESION_KINDS, NOTE, PATIENT_ID, SCAN_TASKS, SEX, TASKS, Lesion, label_field
from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import RISK_FACTORS, Lab
from tbdesk.sheets import cells
from tbdesk.sheets.imageclef import Release
from tbdesk.sheets.tables import SheetRow, read_sheet

BOXES_FILE = "boxes.csv"
CORNERS = ("x0", "y0", "x1", "y1")
LAB_COLUMNS = ("lab_test", "lab_date", "lab_result", "resistance")
_FACT_COLUMNS = (PATIENT_ID, AGE, SEX, *RISK_FACTORS, *LAB_COLUMNS, "mask")
_NLM_NAME = re.compile(r"(?:MCU|CHN)CXR_\d+_([01])\.", re.IGNORECASE)


@dataclass
class Statement:
    """What one row says of one study, or of one patient."""

    place: str
    path: Path | None = None
    study_id: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    lab: Lab | None = None
    mask: Path | None = None
    lesions: list[Lesion] = field(default_factory=list)


@dataclass
class Statements:
    rows: list[Statement] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_labels(sheet: Path, task: str, needs_labels: bool = True) -> Statements:
    rows = read_sheet(sheet, ("path", "study_id"), ("label", NOTE, *_FACT_COLUMNS))
    if (
        needs_labels
        and task in TASKS
        and not any(row.cells.keys() & {"label", NOTE, "study_id", *["resistance"] * (task == "mdr")} for row in rows)
    ):
        raise UserError(f"{sheet.name} has no labels: it needs a column named label")
    found = _statements(sheet, rows, task)
    if (boxes := sheet.with_name(BOXES_FILE)).is_file() and task in ("tb", "pneumonia"):
        _add_lesions(found, boxes)
    if task in SCAN_TASKS:
        top = Path(os.path.abspath(sheet.parent))
        _find_scans(
            found,
            top,
            [row for row in found.rows if row.path and row.path.parent == top and not os.path.lexists(row.path)],
        )
    return found


def _find_scans(found: Statements, top: Path, rows: list[Statement]) -> None:
    """ImageCLEF's sheets give only names, and its scans and masks lie in folders of their own."""
    if not rows:
        return
    release = Release(top)
    for row in rows:
        assert row.path
        try:
            mask = release.find(row.path.name, is_mask=True)
            if mask or not row.path.exists():  # Either way, the name must stand for one scan.
                row.path, row.mask = release.find(row.path.name) or row.path, row.mask or mask
        except ValueError as error:
            found.problems.append(f"{row.place}: {error}")


def read_patients(sheet: Path) -> Statements:
    return _statements(sheet, read_sheet(sheet, ("path", PATIENT_ID), _FACT_COLUMNS), task="")


def labels_from_names(top: Path, paths: Iterable[str], task: str, needs_labels: bool = True) -> Statements:
    """From the nearest folder that is named after a class, or the NLM sets' _0 and _1."""
    found, unnamed = Statements(), 0
    for path in map(Path, paths):
        relative = path.relative_to(top.parent)
        nlm = _NLM_NAME.match(path.name) if task == "tb" else None
        by_name = ("normal", "tb")[int(nlm[1])] if nlm else ""
        by_folder = next(
            filter(
                None,
                (_class_named(folder, task) for folder in reversed(relative.parts[: None if path.is_dir() else -1])),
            ),
            "",
        )
        if any("mask" in folder.casefold() for folder in relative.parts[1:-1]) or (
            needs_labels and not (by_name or by_folder)
        ):
            unnamed += 1
        elif by_name and by_folder and by_name != by_folder:
            found.problems.append(f"{relative}: its name says {by_name}, but its folder says {by_folder}")
        else:
            found.rows.append(Statement(str(relative), path, fields={label_field(task): by_name or by_folder}))
    if task in SCAN_TASKS:
        _find_scans(found, top, found.rows)
    if not (found.rows or found.problems):
        raise UserError(f"No image under {top} lies in a folder named after a label ({', '.join(TASKS.get(task, ()))})")
    if unnamed:
        found.notes.append(f"Left out: {unnamed} masks, or images whose names give no label")
    return found


def _class_named(folder: str, task: str) -> str:
    try:
        # A series' folder is often a bare number, which is no label.
        return cells.label(folder, task) if task in TASKS and any(map(str.isalpha, folder)) else ""
    except ValueError:
        return ""


def _statements(sheet: Path, rows: list[SheetRow], task: str) -> Statements:
    day_first = cells.day_comes_first(row.cells.get("lab_date", "") for row in rows)
    parsers: dict[str, Callable[[str], str]] = {
        "label": lambda text: cells.label(text, task) if task in TASKS else "",
        AGE: cells.age,
        SEX: cells.sex,
        **dict.fromkeys(RISK_FACTORS, cells.yes_or_no),
        "lab_date": lambda text: cells.iso_date(text, day_first),
        "lab_result": cells.lab_result,
        "resistance": cells.resistance,
    }
    found = Statements()
    for row in rows:
        place, values, problems = f"{sheet.name}, row {row.number}", {}, []
        for column, text in row.cells.items():
            try:
                values[column] = parsers.get(column, str)(text)
            except ValueError as error:
                problems.append(f"{place}, {column}: {error}")
        found.problems += problems
        if not problems:
            lab = Lab(*(values.pop(column, "") for column in LAB_COLUMNS))
            path, mask = (_beside(sheet, values.pop(column, "")) for column in ("path", "mask"))
            study_id, values[label_field(task)] = values.pop("study_id", ""), values.pop("label", "")
            fields = {name: value for name, value in values.items() if value}
            found.rows.append(
                Statement(place, path, study_id, fields, lab if lab.result or lab.resistance else None, mask)
            )
    return found


def _add_lesions(found: Statements, sheet: Path) -> None:
    lesions: defaultdict[Path | str, list[Lesion]] = defaultdict(list)
    for row in read_sheet(sheet, ("path", "study_id"), ("finding", *CORNERS, "polygon", "slice")):
        try:
            lesions[row.cells.get("study_id") or _beside(sheet, row.cells.get("path", "")) or ""].append(
                _lesion(row.cells)
            )
        except ValueError as error:
            found.problems.append(f"{sheet.name}, row {row.number}: {error}")
    for statement in found.rows:
        statement.lesions = lesions.pop(statement.study_id or statement.path or "", [])
    if lesions:
        found.notes.append(
            f"Left out: the boxes of {len(lesions)} images that {BOXES_FILE} names and the sheet does not"
        )


def _lesion(row: dict[str, str]) -> Lesion:
    if lacking := [corner for corner in CORNERS if corner not in row]:
        raise ValueError(f"{lacking[0]} is empty")
    numbers = [cells.number(text) for text in row.get("polygon", "").split() or [row[corner] for corner in CORNERS]]
    if len(numbers) % 2 or len(numbers) < 4:
        raise ValueError("a polygon needs an x and a y for each corner")
    kind = row.get("finding", LESION_KINDS[-1]).casefold()
    lesion = Lesion(
        kind, tuple(zip(numbers[::2], numbers[1::2], strict=True)), int(cells.number(row.get("slice", "0")))
    )
    left, top, right, bottom = lesion.bounds
    if left == right or top == bottom:
        raise ValueError("the box has no area")
    return lesion.tidied()


def _beside(sheet: Path, text: str) -> Path | None:
    if not text:
        return None
    # A sheet typed on Windows parts folders with backslashes, which elsewhere may be part of a name.
    typed = sheet.parent / text
    return Path(
        os.path.abspath(typed if "\\" not in text or os.path.lexists(typed) else sheet.parent / text.replace("\\", "/"))
    )
