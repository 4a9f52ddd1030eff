"""Reads the cells of a CSV file or a workbook, before anything is known of its columns."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.sheets.tabs import MAX_CELLS, MAX_SHEET_BYTES, Row, Tab, cell_of, too_large

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 50
# What Excel writes in the languages of the vocabulary. With more to choose from, short sheets are misread.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
_OLE_FILE = b"\xd0\xcf\x11\xe0"
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise too_large(path)
        return path.read_bytes()
    except OSError as error:
        raise UserError(Message("Cannot read {path} ({cause})", path=path, cause=error.strerror)) from error


def read_tabs(path: Path, count_headers: Callable[[Row], int]) -> list[Tab]:
    """Returns a workbook's tabs, or a CSV file as one. The separator that gives the best header is taken."""
    data = read_file(path)
    if data.startswith(b"PK"):
        from tbdesk.sheets.workbooks import read_workbook  # Slow to load.

        return read_workbook(path, data)
    if data.startswith(_OLE_FILE):
        raise UserError(
            Message(
                "{name} is an old xls workbook, or has a password. Save it as xlsx, with no password", name=path.name
            )
        )
    text, encoding = _decoded(path, data)
    separator = max(_SEPARATORS, key=lambda separator: _fit(text, separator, count_headers))
    rows, cells = [], 0
    for row in _csv_rows(path, text, separator):
        rows.append(row)
        if (cells := cells + len(row.cells)) > MAX_CELLS:
            raise too_large(path)
    return [Tab("", rows, encoding=encoding)]


def _decoded(path: Path, data: bytes) -> tuple[str, str]:
    from charset_normalizer import from_bytes  # Slow to load.

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
    if not matches:
        raise UserError(
            Message("{name} is not text that tbdesk can read. Save it as “CSV UTF-8” or as xlsx", name=path.name)
        )
    # The library ranks by how much the text looks like prose, which a table does not.
    match = max(matches, key=lambda match: match.encoding == "utf_8")
    return str(match), match.encoding


def _fit(text: str, separator: str, count_headers: Callable[[Row], int]) -> tuple[int, int]:
    try:
        rows = [_row(0, cells) for cells in itertools.islice(_reader(text[: 2**16], separator), _SAMPLE_ROWS)]
    except csv.Error:
        return 0, 0
    split = [row for row in rows if len(row.cells) > 1]
    return max(map(count_headers, split), default=0), len(split)


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    # A quote that is never closed swallows all the rows after it, and this last line with them.
    end, number, last = "\x1fend", 0, [""]
    try:
        for number, last in enumerate(_reader(f"{text}\n{end}", separator), start=1):
            if last != [end] and (row := _row(number, last)).cells:
                yield row
    except csv.Error:  # The only one that a lenient reader raises is for a cell without end.
        number, last = number + 1, []
    if last != [end]:
        raise UserError(
            Message("{name}, row {row}: a quotation mark is opened and never closed", name=path.name, row=number)
        )


def _row(number: int, cells: list[str]) -> Row:
    # Programs write ="007" to make Excel keep the zeros.
    texts = (cell_of(kept[1] if (kept := _TEXT_FORMULA.fullmatch(cell)) else cell) for cell in cells)
    return Row(number, {index: text for index, text in enumerate(texts) if text}, len(cells))
