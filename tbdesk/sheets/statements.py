"""Turns each row of a sheet into what it states of a study or a person."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tbdesk.domain.annotations import AGE, Lesion, label_field
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task
from tbdesk.sheets import cells
from tbdesk.sheets.columns import AGE_UNITS, ANSWER_FIELDS, TEST_FIELDS, Reader, settle_columns
from tbdesk.sheets.headers import Choices, Column
from tbdesk.sheets.laboratory import TEST_NAMES, is_other_test, reports_tb
from tbdesk.sheets.layout import Layout, Table, find_tables
from tbdesk.sheets.row_tests import StatedTest, TestColumns
from tbdesk.sheets.tabs import Row
from tbdesk.sheets.words import answers, mentions_hiv

_NAME_FIELDS = ("name", "given_name", "family_name")


@dataclass
class Statement:
    """What one row says of one study, or of one person."""

    place: str
    path: Path | None = None
    study_id: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    tests: list[StatedTest] = field(default_factory=list)
    mask: Path | None = None
    lesions: list[Lesion] = field(default_factory=list)
    drawn_size: tuple[float, float] | None = None
    """The width and height of the picture on which the lesions were drawn, if the file says."""
    left_out: tuple[str, ...] = ()
    """The row's cells in the columns that were left out."""


@dataclass
class Statements:
    rows: list[Statement] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    layout: Layout = field(default_factory=Layout)

    def unread_positives(self) -> Iterator[tuple[str, Collection[str]]]:
        """Yields the place and cells of each row that says yes or positive on a tab that was left out."""
        for table in self.layout.tables:
            for row in () if table.is_used else table.rows:
                words = [text for text in row.cells.values() if not text.isdecimal()]
                if any(reports_tb(text) or answers("yes", "positive").meaning(text) for text in words):
                    yield table.place_of(row), row.cells.values()


def read_statements(
    sheet: Path, keys: Collection[str], others: Collection[str], task: Task | None, choices: Choices
) -> Statements:
    layout = find_tables(sheet, keys, others, choices)
    found = Statements(notes=list(layout.notes), layout=layout)
    for table, readers in zip(layout.used, settle_columns(layout, task, choices), strict=True):
        _TableReader(sheet, table, readers, task, found).read()
    return found


def beside(sheet: Path, text: str) -> Path | None:
    """Returns the file that a sheet names, by an absolute path or from the sheet's own folder."""
    if not text:
        return None
    # A sheet typed on Windows parts folders with backslashes, which elsewhere may be part of a name.
    typed = sheet.parent / text
    return Path(
        os.path.abspath(typed if "\\" not in text or os.path.lexists(typed) else sheet.parent / text.replace("\\", "/"))
    )


class _TableReader:
    def __init__(
        self, sheet: Path, table: Table, readers: Mapping[Column, Reader], task: Task | None, found: Statements
    ) -> None:
        self._sheet, self._table, self._readers, self._task, self._found = sheet, table, readers, task, found
        self._by_position = {column.position: column for column in table.columns}
        self._test_columns = TestColumns(readers)

    def read(self) -> None:
        for row in self._table.rows:
            place = self._table.place_of(row)
            row, has_hiv = self._without_other_test(row, place)
            values, problems = self._values(row, place)
            try:
                statement = self._statement(place, values)
                if has_hiv:
                    statement.fields["hiv"] = "yes"
                if not problems:
                    self._check_unread_results(row, statement)
            except ValueError as error:
                problems.append(Message("{place}: {cause}", place=place, cause=error.args[0]))
            self._found.problems += problems
            if problems:
                continue
            if _is_remark(row, values):
                self._found.notes.append(Message("Left out, as a heading or a total: {place}", place=place))
            elif values:
                statement.left_out = tuple(text for at, text in row.cells.items() if not self._by_position[at].field)
                self._found.rows.append(statement)
                if not statement.tests and any(column.field == "lab_test" and values[column][0] for column in values):
                    self._found.notes.append(
                        Message("{place}: the test was left out, since it has no result, date or specimen", place=place)
                    )

    def _without_other_test(self, row: Row, place: str) -> tuple[Row, bool]:
        """Takes a test of another disease out of the row, and also returns whether it shows HIV."""
        # A column that names its own TB test, such as "Smear", is not about the row's.
        unnamed = [column for column in self._table.having(*TEST_FIELDS) if not column.test[0]]
        texts = {column.field: row.cells.get(column.position, "") for column in unnamed}
        if not is_other_test(name := texts.get("lab_test", "")):
            return row, False
        self._found.notes.append(Message("{place}: its test was left out, since it is not a test for TB", place=place))
        result = texts.get("lab_result", "")
        is_positive = answers("positive", column="hiv").meaning(result) in ("yes", "positive") or reports_tb(result)
        dropped = {column.position for column in unnamed}
        kept = {position: text for position, text in row.cells.items() if position not in dropped}
        return row._replace(cells=kept), mentions_hiv(name) and bool(is_positive)

    def _values(self, row: Row, place: str) -> tuple[dict[Column, Any], list[str]]:
        values: dict[Column, Any] = {}
        problems: list[str] = []
        for position, text in sorted(row.cells.items()):
            column = self._by_position[position]
            try:
                if column.field:
                    values[column] = self._readers[column](text)
            except ValueError as error:
                cause = error.args[0]
                if (column.is_private or mentions_hiv(text)) and text in cause.values.values():
                    cause = Message("its value cannot be read; write yes or no, or leave it empty")
                problems.append(
                    Message("{place}, {column}: {cause}", place=place, column=column.public_name, cause=cause)
                )
        return values, problems

    def _statement(self, place: str, values: Mapping[Column, Any]) -> Statement:
        fields: dict[str, str] = {}
        ages: dict[str, float] = {}
        names: list[str] = []
        for column, value in values.items():
            if column.field in ANSWER_FIELDS:
                fields |= {name: said for name, said in value.items() if said and fields.get(name) != "yes"}
            elif not value or column.field in TEST_FIELDS:
                continue
            elif column.field in AGE_UNITS:
                ages[column.field] = float(value)
            elif column.field in _NAME_FIELDS:
                names += [word for word in value.split() if word not in names]
            else:
                fields[label_field(self._task.name) if column.field == "label" and self._task else column.field] = value
        if ages:
            fields[AGE] = cells.age_text(_one_age(ages))
        if names:
            fields["name"] = " ".join(names)
        path, mask = (beside(self._sheet, fields.pop(name, "")) for name in ("path", "mask"))
        return Statement(place, path, fields.pop("study_id", ""), fields, self._test_columns.tests(values), mask)

    def _check_unread_results(self, row: Row, statement: Statement) -> None:
        """A column whose header is unknown must not hide "MTB detected"."""
        if any(test.result in ("positive", "trace") for test in statement.tests):
            return
        for position, text in row.cells.items():
            column = self._by_position[position]
            is_unread = column.field in ("", "note") and not column.is_assigned
            if is_unread and (report := reports_tb(text)) and not column.is_about("previous", "contact"):
                is_result = report.names_tb or (not column.field and column.is_about(*TEST_NAMES))
                if is_result and any(map(str.isalpha, text)) and not column.is_about("other", "negative"):
                    raise ValueError(
                        Message(
                            "“{text}” is a laboratory's result, but it stands in {column}; put it under lab_result",
                            text=text,
                            column=column.public_name,
                        )
                    )


def _one_age(ages: Mapping[str, float]) -> float:
    """Columns for 2 years and 6 months add up. Those for 2 years and 30 months say one thing twice."""
    years = ages.get("age")
    rest = sum(value for name, value in ages.items() if name != "age")
    if years is None or rest < 1:
        return (years or 0) + rest
    return min(years, rest)


def _is_remark(row: Row, values: Mapping[Column, Any]) -> bool:
    """Is true of a line such as "Prepared by the nurse" or "Week 2", which would otherwise be taken for a person."""
    texts = set(row.cells.values())  # A merged cell repeats its text.
    fields = {column.field for column in values}
    if len(texts) > 1 or not fields or not fields <= {"patient_id", *_NAME_FIELDS}:
        return False
    [text] = texts
    return cells.is_subheading(text) or (fields == {"patient_id"} and cells.is_several_words(text))
