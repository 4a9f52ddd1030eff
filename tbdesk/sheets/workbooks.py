"""Reads an xlsx workbook's cells as Excel shows them."""

import bisect
import functools
import io
import re
import warnings
import zipfile
from datetime import date
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.sheets.tabs import MAX_CELLS, MAX_SHEET_BYTES, DateCell, Row, Tab, ValuelessFormula, cell_of, too_large

_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[[^\]]*\]|(General|.)', re.IGNORECASE)


def read_workbook(path: Path, data: bytes) -> list[Tab]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(part.file_size for part in archive.infolist()) > MAX_SHEET_BYTES:
            raise too_large(path)
        with warnings.catch_warnings(action="ignore"):
            return _Workbook(path, data, archive).tabs()
    except UserError:
        raise
    except Exception as error:  # openpyxl raises every kind of error for a damaged file.
        raise UserError(
            Message("{name} is not an xlsx workbook, or is damaged. Save it as xlsx or CSV", name=path.name)
        ) from error


def shown_number(value: float, number_format: str) -> str:
    """Returns a whole number with the zeros and text that its format adds. Any other keeps all its digits."""
    plain = f"{value:.15g}"
    if not float(value).is_integer() or value < 0:
        return plain
    sections = _format_sections(number_format)
    parts = sections[2] if value == 0 and len(sections) > 2 else sections[0]
    codes = [code for code, _ in parts if code]
    if not parts or any(code in ",%/Ee" or code == "." for code in codes):
        return plain
    digits, places = str(int(value)), sum(code in "0#?" for code in codes)
    shown = []
    for code, literal in reversed(parts):
        if code.casefold() in ("general", "@"):
            shown.append(digits)
        elif code and code in "0#?":
            places -= 1
            # The first place takes all the digits that are left.
            taken, digits = (digits[-1:], digits[:-1]) if places else (digits, "")
            shown.append(taken or ("0" if code == "0" else ""))
        else:
            shown.append(code or literal)
    return "".join(reversed(shown)).strip() or plain


@functools.lru_cache(maxsize=256)
def _format_sections(number_format: str) -> list[list[tuple[str, str]]]:
    """Returns the parts for positive numbers, negative ones, zero and text. A part is a code, or literal text."""
    sections: list[list[tuple[str, str]]] = [[]]
    for quoted, escaped, code in _FORMAT_PART.findall(number_format):
        if code == ";":
            sections.append([])
        elif code or quoted or escaped:
            sections[-1].append((code, quoted or escaped))
    return sections


class _Parser(WorkSheetParser):
    """Gives only the cells that a tab has. openpyxl's public readers fill each row, or each merged range, whole."""

    def parse_cell(self, element: Any) -> Any:
        cell: Any = super().parse_cell(element)
        cell["is_formula"] = element.find(FORMULA_TAG) is not None
        return cell


class _Workbook:
    def __init__(self, path: Path, data: bytes, archive: zipfile.ZipFile) -> None:
        self._path, self._cells = path, 0
        load: Any = openpyxl.load_workbook  # Its types hide the private parts that are needed here.
        self._book = load(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        self._formats = [
            BUILTIN_FORMATS.get(style.numFmtId, "General")
            if style.numFmtId < BUILTIN_FORMATS_MAX_SIZE
            else self._book._number_formats[style.numFmtId - BUILTIN_FORMATS_MAX_SIZE]
            for style in self._book._cell_styles
        ]
        # Some programs store 0 for every formula, and ask Excel to work them out when it opens the file.
        self._is_uncalculated = any(
            b'fullCalcOnLoad="1"' in archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml")
        )

    def tabs(self) -> list[Tab]:
        return [Tab(sheet.title, self._rows(sheet), epoch=self._book.epoch.date()) for sheet in self._book.worksheets]

    def _rows(self, sheet: Any) -> list[Row]:
        book, rows = self._book, []
        with sheet._get_source() as source:
            parser: Any = _Parser(
                source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
            )
            for number, cells in parser.parse():
                if texts := {cell["column"] - 1: text for cell in cells if (text := self._shown(cell))}:
                    self._count(len(texts))
                    rows.append(Row(number, texts))
        rows.sort(key=lambda row: row.number)
        if parser.merged_cells:
            self._fill_merged(rows, parser.merged_cells.mergeCell)
        return rows

    def _shown(self, cell: dict[str, Any]) -> str:
        value = cell["value"]
        if cell["is_formula"]:
            is_missing = value is None and cell["data_type"] != "str"
            if is_missing or (self._is_uncalculated and value == 0 and value is not False):
                return ValuelessFormula("=")
        if value is None:
            return ""
        if isinstance(value, date):
            return DateCell(value.isoformat()[:10])
        if isinstance(value, int | float) and not isinstance(value, bool):
            style = cell["style_id"] or 0
            return shown_number(value, self._formats[style] if style < len(self._formats) else "General")
        return cell_of(str(value))

    def _fill_merged(self, rows: list[Row], ranges: list[Any]) -> None:
        """Gives each cell of a merged range its value, in the rows and columns that hold anything."""
        numbers = [row.number for row in rows]
        columns = sorted({index for row in rows for index in row.cells})
        for merged in ranges:
            inside = rows[bisect.bisect_left(numbers, merged.min_row) : bisect.bisect(numbers, merged.max_row)]
            if inside and inside[0].number == merged.min_row and (text := inside[0].cells.get(merged.min_col - 1)):
                indices = columns[
                    bisect.bisect_left(columns, merged.min_col - 1) : bisect.bisect_left(columns, merged.max_col)
                ]
                self._count(len(inside) * len(indices))
                for row in inside:
                    row.cells.update(dict.fromkeys(indices, text))

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            raise too_large(self._path)
