"""Tables in CSV and xlsx files, as people save them."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole

MAX_SHEET_BYTES = 200 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_SYNONYMS = {
    **dict.fromkeys(("file", "filename", "file_name", "image", "file_path", "image_path"), "path"),
    "patientid": "patient_id",
    "gender": "sex",
    "notes": "note",
    "class": "label",
    "tb_contact": "contact",
    "previous_tb_treatment": "previous_tb",
    **dict.fromkeys(("clinical_risk_factor", "hiv_status"), "hiv"),
    **dict.fromkeys(("symptom", "tb_symptoms"), "symptoms"),
    "age_years": "age",
}


class SheetRow(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]
    """By column, without the empty ones."""


def read_sheet(path: Path, keys: Collection[str], columns: Collection[str]) -> list[SheetRow]:
    """The rows under the first row that names one of `keys` and another of `columns`."""
    for table in _tables(path):
        rows = enumerate(table, start=1)
        for _, cells in itertools.islice(rows, _HEADER_WITHIN_ROWS):
            names = _column_names(cells)
            known = [name for name in names if name in columns or name in keys]
            if len(known) > 1 and any(name in keys for name in known):
                if twice := sorted({name for name in known if known.count(name) > 1}):
                    raise UserError(f"{path.name} has two columns for {twice[0]}")
                return _body(path, names, known, rows)
    raise UserError(
        f"{path.name} has no header row. It needs a column named {' or '.join(keys)}, "
        f"and one or more of: {', '.join(columns)}"
    )


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], line_end: str = "\r\n") -> None:
    """Writes plain UTF-8, for programs. With no columns there is no header."""
    write_whole(path, _csv_text(columns, rows, line_end).encode("utf-8", "backslashreplace"))


def write_for_excel(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes CSV for people. Without the byte-order mark, Excel garbles every name that is not ASCII."""
    write_whole(path, _csv_text(columns, rows, "\r\n").encode("utf-8-sig", "backslashreplace"))


def _csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]], line_end: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=line_end)
    if columns:
        writer.writerow(columns)
    # A spreadsheet would run text that starts like a formula. The apostrophe is dropped again on import.
    writer.writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _column_names(cells: Sequence[str]) -> list[str]:
    names = [re.sub(r"[\W_]+", "_", re.sub(r"\(.*\)", "", cell).casefold()).strip("_") for cell in cells]
    # A sheet that has both "path" and "image" means the first.
    return [name if _SYNONYMS.get(name) in names else _SYNONYMS.get(name, name) for name in names]


def _body(path: Path, names: list[str], known: list[str], rows: Iterator[tuple[int, Sequence[str]]]) -> list[SheetRow]:
    body = []
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise UserError(
                f"{path.name}, row {number}: it has more cells than the header; a separator in a cell needs quotes"
            )
        values = {
            name: _unescaped(cell.strip())
            for name, cell in zip(names, cells, strict=False)
            if name in known and cell.strip()
        }
        is_header_again = len(values) == len(known) and _column_names(cells) == names
        if values and not is_header_again:
            body.append(SheetRow(number, values))
    return body


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _tables(path: Path) -> Iterator[Iterable[Sequence[str]]]:
    """Each way to read the file: a workbook's sheets, or the text with each separator."""
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise UserError(f"{path.name} is over the limit of {MAX_SHEET_BYTES // 2**20} MiB")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror})") from error
    if data.startswith(b"PK"):
        yield from _workbook(path, data)
        return
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path.name} is not UTF-8 text. Save it as “CSV UTF-8” or as xlsx") from error
    for separator in _SEPARATORS:
        yield _csv_rows(path, text, separator)


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            # A quote that is never closed swallows the rows after it.
            if row and "\n" in row[-1] and text.count('"') % 2 and text.endswith(row[-1][-20:]):
                raise UserError(f"{path.name}: a quotation mark is opened and never closed")
            yield row
    except csv.Error as error:
        raise UserError(f"{path.name}, line {reader.line_num}: not a CSV row ({error})") from error


def _workbook(path: Path, data: bytes) -> list[list[list[str]]]:
    import openpyxl  # Slow to load.

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_SHEET_BYTES:
            raise UserError(f"{path.name} unpacks to more than the limit of {MAX_SHEET_BYTES // 2**20} MiB")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
            return [[[_cell_text(value) for value in row] for row in sheet.values] for sheet in book.worksheets]
    except UserError:
        raise
    except Exception as error:  # openpyxl raises every kind of error for a damaged file.
        raise UserError(f"{path.name} is not an xlsx workbook, or is damaged") from error


def _cell_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    return "" if value is None else str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
