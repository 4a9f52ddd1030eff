"""Reads plain tables, and writes CSV files."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tbdesk.domain.files import write_whole
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.layout import find_tables
from tbdesk.sheets.tabs import FORMULA_START


class SheetRow(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]
    """By column, without the empty ones."""


def read_sheet(path: Path, keys: Collection[str], columns: Collection[str]) -> list[SheetRow]:
    """Returns the rows under a header that names one of `keys` and another of `columns`, as text."""
    tables = find_tables(path, keys, columns, Choices()).used
    return [SheetRow(row.number, table.by_field(row)) for table in tables for row in table.rows]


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
        [f"'{cell}" if isinstance(cell, str) and FORMULA_START.match(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()
