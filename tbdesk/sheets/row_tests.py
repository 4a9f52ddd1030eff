"""Gathers the laboratory tests of one row, which may have columns for Xpert, smears and culture side by side."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tbdesk.domain.language import Message
from tbdesk.sheets.columns import TEST_FIELDS
from tbdesk.sheets.headers import Column
from tbdesk.sheets.laboratory import TEST_NAMES, Report, is_tb_test
from tbdesk.sheets.words import split_words


class StatedTest(NamedTuple):
    kind: str = ""
    specimen: str = ""
    taken: str = ""
    result: str = ""
    grade: str = ""
    date: str = ""
    rifampicin: str = ""


class TestColumns:
    """Knows which of a table's columns belong to which test."""

    __test__ = False  # Its name would make pytest collect it.

    def __init__(self, columns: Collection[Column]) -> None:
        # tbdesk's own export must import back, whatever its stored tests are called.
        self._is_export = any(column.field == "study_id" for column in columns)
        about_tests = [column for column in columns if column.field in TEST_FIELDS]
        results = [column for column in about_tests if column.field == "lab_result"]
        self._groups = [[column] for column in results] or [[]]
        self._shared: list[Column] = []
        self._kinds = {column: column.test[0] for column in about_tests}
        for column in about_tests:
            if column in results:
                continue
            if len(self._groups) == 1 and column.field not in {other.field for other in self._groups[0]}:
                self._groups[0].append(column)
            elif column.test == ("", ""):
                self._shared.append(column)
            elif own := self._groups_of(column):
                for group in own:
                    group.append(column)
            else:
                self._groups.append([column])

    def tests(self, values: Mapping[Column, Any]) -> list[StatedTest]:
        """Raises ValueError if the row's columns disagree, or if a test may not be for TB."""
        shared = {column.field: values[column] for column in self._shared if column in values}
        resistance = shared.pop("resistance", None)
        grade = shared.pop("grade", None)
        stated = []
        for group in self._groups:
            if own := {column.field: values[column] for column in group if column in values}:
                stated.append((next(filter(None, map(self._kinds.get, group)), ""), shared | own))
        stated = [(kind, fields) for kind, fields in stated if _test(kind, fields)] or [("", shared)]
        # Columns that name no test belong to the one that found TB, which for rifampicin is no smear.
        found = [
            fields for kind, fields in stated if (test := _test(kind, fields)) and test.result in ("positive", "trace")
        ]
        if grade:
            (found or [stated[0][1]])[0].setdefault("grade", grade)
        if resistance:
            able = [fields for kind, fields in stated if kind != "smear"]
            if not able:
                stated.append(("", shared))
            ([fields for fields in able if fields in found] or able or [shared])[0].setdefault("resistance", resistance)
        for kind, fields in stated:
            if not (kind or self._is_export) and _test(kind, fields):
                _check_is_for_tb(fields)
        return [test for kind, fields in stated if (test := _test(kind, fields))]

    def _groups_of(self, column: Column) -> list[list[Column]]:
        kind, number = column.test
        return [
            group
            for group in self._groups
            if group and kind in ("", group[0].test[0]) and number in ("", group[0].test[1])
        ]


def _check_is_for_tb(fields: Mapping[str, Any]) -> None:
    name, in_name = fields.get("lab_test", ("", Report()))
    if not name or in_name.result or is_tb_test(name):
        return
    if not ("lab_result" in fields and fields["lab_result"]("").names_tb):
        raise ValueError(
            Message(
                "tbdesk does not know the test “{name}”. If it is a test for active TB, add “TB” to its name; "
                "if not, take it out of the sheet",
                name=name,
            )
        )


def _test(kind: str, fields: Mapping[str, Any]) -> StatedTest | None:
    name, in_name = fields.get("lab_test", ("", Report()))
    kind = kind or in_name.test
    in_result = fields["lab_result"](kind) if "lab_result" in fields else Report()
    in_resistance = fields.get("resistance", Report())
    reports = [in_result, in_name, fields.get("grade", Report()), in_resistance]
    results = {report.result for report in reports} - {""}
    if "trace" in results:
        results.discard("positive")
    rifampicins = {report.rifampicin for report in reports} - {""}
    for words in (results, rifampicins):
        if len(words) > 1:
            raise ValueError(Message("its columns say both {first} and {second}", first=min(words), second=max(words)))
    result, rifampicin = next(iter(results), ""), next(iter(rifampicins), "")
    if rifampicin != "resistant" and result not in ("positive", "trace") and (result or not in_resistance.names_tb):
        rifampicin = ""  # Where no bacteria were found, "resistance not detected" adds nothing.
    specimen, taken, day = (fields.get(field, "") for field in ("specimen", "specimen_date", "lab_date"))
    if not (result or rifampicin):
        if not (specimen or taken or day) or "lab_result" in fields:
            return None
        result = "pending"
    if result == "pending" and not rifampicin:
        taken, day = taken or day, ""
    kind = kind or next(filter(None, (report.test for report in reports)), "")
    is_own_name = name and not in_name.result and split_words(name) != (kind,)
    title = name if is_own_name else TEST_NAMES.get(kind, "")
    grade = next(filter(None, (report.grade for report in reports)), "") if result == "positive" else ""
    return StatedTest(title, specimen, taken, result, grade, day, rifampicin)
