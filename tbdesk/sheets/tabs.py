"""The cells of one tab, as a spreadsheet shows them."""

import re
from datetime import date
from pathlib import Path
from typing import NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message

MAX_SHEET_BYTES = 200 * 2**20
MAX_CELLS = 5_000_000
EXCEL_EPOCH = date(1899, 12, 30)
FORMULA_START = re.compile(r"'*\s*[=+\-@\t\r]")
_INVISIBLE = re.compile(r"[\0\u200b\ufeff]")


class ValuelessFormula(str):
    """Stands for a formula that was saved without its value."""


class DateCell(str):
    """A cell that the workbook itself holds as a date, in ISO form."""


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: dict[int, str]
    """By column from 0, without the empty ones."""
    width: int = 0
    """The number of cells in a CSV row, with the empty ones."""


class Tab(NamedTuple):
    name: str
    rows: list[Row]
    """Without the empty ones."""
    encoding: str = ""
    """A CSV file's; empty for a workbook."""
    epoch: date = EXCEL_EPOCH


def cell_of(text: str) -> str:
    """Returns a cell's text without the space around it, or the apostrophe that keeps it from being a formula."""
    text = _INVISIBLE.sub("", text).replace("\xa0", " ").strip()
    return text[1:].strip() if text.startswith("'") and FORMULA_START.match(text) else text


def column_letter(index: int) -> str:
    higher, last = divmod(index, 26)
    return (column_letter(higher - 1) if higher else "") + chr(ord("A") + last)


def too_large(path: Path) -> UserError:
    return UserError(
        Message(
            "{name} is over the limit of {size} MiB or {cells:,} cells",
            name=path.name,
            size=MAX_SHEET_BYTES // 2**20,
            cells=MAX_CELLS,
        )
    )
