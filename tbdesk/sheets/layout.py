"""Finds the tables in a sheet: their headers, their columns and their rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.sheets.cells import is_unknown
from tbdesk.sheets.grids import read_tabs
from tbdesk.sheets.headers import FIELD_TITLES, Choices, Column, column_for, grouped_column, header_key, is_header_word
from tbdesk.sheets.tabs import Row, Tab
from tbdesk.sheets.words import answers, mentions_hiv

_HEADER_WITHIN_ROWS = 50
_MOST_NAMED = 30
_SURE_KEYS = ("patient_id", "path", "study_id")


@dataclass
class Table:
    """The rows under one header. A tab that is left out is a table that is not used."""

    tab: Tab
    place: str
    columns: list[Column]
    rows: list[Row]
    header_row: int = 0
    is_used: bool = True

    def place_of(self, row: Row) -> Message:
        return Message("{place}, row {row}", place=self.place, row=row.number)

    def having(self, *fields: str) -> list[Column]:
        return [column for column in self.columns if column.field in fields]

    def texts(self, column: Column) -> list[str]:
        return [text for row in self.rows if (text := row.cells.get(column.position))]

    def by_field(self, row: Row) -> dict[str, str]:
        return {
            column.field: row.cells[column.position]
            for column in self.columns
            if column.field and column.position in row.cells
        }

    def replace(self, column: Column) -> None:
        self.columns = [column if old.position == column.position else old for old in self.columns]


@dataclass
class Layout:
    fields: Collection[str] = ()
    """What a column of this kind of sheet can hold."""
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_assignable(self) -> bool:
        return all(name in FIELD_TITLES for name in self.fields)

    @property
    def used(self) -> list[Table]:
        return [table for table in self.tables if table.is_used]

    def describe(self) -> Iterator[str]:
        """Says which tabs and columns were used and which were left out, without naming HIV."""
        alike: dict[tuple[Column, ...], list[Table]] = {}
        for table in self.used:
            alike.setdefault(tuple(table.columns), []).append(table)
        for columns, tables in alike.items():
            place = _listed(list(dict.fromkeys(table.place for table in tables)), "; ")
            used = _listed([_with_meaning(column) for column in columns if column.field])
            yield Message("Used from {place}: {columns}", place=place, columns=used)
            if left_out := _listed([column.public_name for column in columns if not column.field]):
                yield Message("Left out of {place}: {columns}", place=place, columns=left_out)
        for table in self.tables:
            if not table.is_used:
                yield Message("Left out, since no header was found there: {place}", place=table.place)


class UnusableSheet(UserError):
    """No row can be used as the columns stand. The window shows `layout`, so that the user can assign them."""

    def __init__(self, message: Message, layout: Layout) -> None:
        super().__init__(message)
        self.layout = layout


def find_tables(path: Path, keys: Collection[str], others: Collection[str], choices: Choices) -> Layout:
    """A header is a row that names one of `keys` and one more field."""
    finder = _Finder(keys, dict.fromkeys([*keys, *others]), choices)
    layout = Layout(tuple(finder.fields))
    tabs = read_tabs(path, finder.count_headers)
    for number, tab in enumerate(tabs, start=1):
        place: str = path.name
        if len(tabs) > 1:
            shown = str(number) if mentions_hiv(tab.name) else f"“{tab.name}”"
            place = Message("{name}, tab {tab}", name=path.name, tab=shown)
        if tab.rows:
            layout.tables += finder.tables(tab, place, layout.notes)
        if tab.encoding.startswith("cp"):
            layout.notes.append(
                Message(
                    "{name} was read as Windows-{page} text. If names look wrong, save it as “CSV UTF-8”",
                    name=path.name,
                    page=tab.encoding.removeprefix("cp"),
                )
            )
    if not layout.used:
        found = [column.public_name for table in layout.tables[:1] for column in table.columns]
        message = Message(
            "{name} has no header row. It needs a column named {key}, and another that tbdesk knows, such as {other}. "
            "It has: {found}",
            name=path.name,
            key=next(iter(keys)),
            other=next(iter(others)),
            found=_listed(found) or "-",
        )
        raise UnusableSheet(message, layout)
    if not any(table.rows for table in layout.used):
        layout.notes.append(Message("{name} has no rows under its header", name=path.name))
    return layout


class _Finder:
    def __init__(self, keys: Collection[str], fields: Collection[str], choices: Choices) -> None:
        self._keys, self.fields, self._choices = keys, fields, choices

    def count_headers(self, row: Row) -> int:
        return sum(bool(self._column(position, title).field) for position, title in row.cells.items())

    def tables(self, tab: Tab, place: str, notes: list[str]) -> list[Table]:
        rows, top = tab.rows, range(min(len(tab.rows), _HEADER_WITHIN_ROWS))
        # A name may also stand in a title, as in "Name: ... Date: ...", so a row with an ID is looked for first.
        headers = (
            (index, header)
            for keys in ([key for key in self._keys if key in _SURE_KEYS], self._keys)
            for index in top
            if (header := self._header(rows, index, keys))
        )
        if (first := next(headers, None)) is None:
            likely = max(rows[: top.stop], key=lambda row: (self.count_headers(row), len(set(row.cells.values()))))
            columns = [self._column(position, title) for position, title in sorted(likely.cells.items())]
            return [Table(tab, place, columns, rows, likely.number, is_used=False)]
        tables: list[Table] = []
        index, header = first
        if any(len(set(row.cells.values())) > 1 for row in rows[: index - header[2]]):
            notes.append(Message("Left out: the rows above the header of {place}", place=place))
        while index < len(rows):
            if header:
                table = Table(tab, place, header[0], [], rows[index].number)
                key = next(column.position for column in table.columns if column.field in self._keys)
                tables.append(table)
                width, index = max(row.width for row in rows[index : index + header[1]]), index + header[1]
            else:
                self._take(table, rows[index], width, notes)
                index += 1
            # Another table, or the same header again, may follow.
            may_be_header = index < len(rows) and self._is_key(rows[index].cells.get(key, ""), self.fields)
            header = self._header(rows, index, self._keys) if may_be_header else None
        # A row of groups, such as "Patient" and "Symptoms", may pass for a header with nothing under it.
        tables = [table for table in tables if table.rows] or tables[-1:]
        for table in tables:
            titled = {column.position for column in table.columns}
            untitled = {position for row in table.rows for position in row.cells} - titled
            table.columns = sorted([*table.columns, *(Column(position, "") for position in untitled)])
        return tables

    def _column(self, position: int, title: str) -> Column:
        return column_for(position, title, self.fields, self._choices)

    def _is_key(self, title: str, keys: Collection[str]) -> bool:
        """An ID such as MRN001 is no header, though its letters could be."""
        may_be_title = not any(map(str.isdigit, title)) or header_key(title) in self._choices.columns
        return bool(title) and may_be_title and self._column(0, title).field in keys

    def _header(self, rows: list[Row], index: int, keys: Collection[str]) -> tuple[list[Column], int, int] | None:
        """Returns the columns of a header that starts at this row, its height, and how many rows above belong to it."""
        row = rows[index]
        positions = [position for position, title in row.cells.items() if self._is_key(title, keys)]
        if not positions:
            return None
        groups, titles, height, above = {}, row.cells, 1, 0
        if index + 1 < len(rows) and _continues_header(row, rows[index + 1], positions):
            groups, titles, height = row.cells, rows[index + 1].cells, 2
        elif index and self._holds_groups(rows[index - 1], row):
            groups, above = rows[index - 1].cells, 1
        columns, group = [], ""
        for position in sorted({*titles, *(groups if height == 2 else ())}):
            title = "" if is_unknown(titles.get(position, "")) and height == 2 else titles.get(position, "")
            # A CSV file keeps a merged header in its first cell only.
            group = groups.get(position, group if title and rows[index].width else "")
            columns.append(grouped_column(position, group, title, self.fields, self._choices))
        if any(column.field in _SURE_KEYS and column.form != "only_key" for column in columns):
            columns = [column.left_out() if column.form == "only_key" else column for column in columns]
        found = {column.field for column in columns} - {""}
        return (columns, height, above) if len(found) > 1 and not found.isdisjoint(keys) else None

    def _holds_groups(self, upper: Row, header: Row) -> bool:
        """A title has one text, which starts at the left."""
        is_title = len(set(upper.cells.values())) == 1 and min(upper.cells) <= min(header.cells)
        is_form = any(text.endswith(":") or text.startswith("#") for text in upper.cells.values())
        is_data = any(text[0].isdigit() for text in upper.cells.values())
        return upper.number == header.number - 1 and not (is_title or is_form or is_data)

    def _take(self, table: Table, row: Row, width: int, notes: list[str]) -> None:
        if width and max(row.cells) >= width:
            raise UserError(
                Message(
                    "{place}: it has more cells than the header; a separator in a cell needs quotes",
                    place=table.place_of(row),
                )
            )
        texts = list(row.cells.values())
        keys = [row.cells.get(column.position, "") for column in table.having(*self._keys)]
        is_total = any(answers("total").meaning(text) for text in (keys if any(keys) else texts))
        is_heading = len(texts) > 2 and len(set(texts)) == 1 and any(keys) and len(texts[0]) > 1
        if is_total or is_heading or (len(texts) == 1 and texts[0].startswith(("```", "# "))):
            notes.append(Message("Left out, as a heading or a total: {place}", place=table.place_of(row)))
        elif not all(map(is_unknown, texts)):
            table.rows.append(row)


def _continues_header(header: Row, below: Row, keys: list[int]) -> bool:
    has_key = any(below.cells.get(key, header.cells[key]) != header.cells[key] for key in keys)
    if has_key or below.number != header.number + 1:
        return False
    own = [
        text for position, text in below.cells.items() if text != header.cells.get(position) and not is_unknown(text)
    ]
    return 2 * sum(map(is_header_word, own)) > len(own) and not any(text[0].isdigit() for text in own)


def _with_meaning(column: Column) -> str:
    meaning = "clinical_risk_factor" if column.is_private else column.field
    if column.rank == -1 and not column.is_private:
        return column.public_name
    return Message("{column} as “{meaning}”", column=column.public_name, meaning=tr(FIELD_TITLES.get(meaning, meaning)))


def _listed(names: list[str], separator: str = ", ") -> str:
    shown = separator.join(map(str, names[:_MOST_NAMED]))
    if len(names) > _MOST_NAMED:
        return Message("{names} and {count:,} more", names=shown, count=len(names) - _MOST_NAMED)
    return shown
