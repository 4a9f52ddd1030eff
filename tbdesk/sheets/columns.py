"""Settles how each column is read, from its header and from all of its cells."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task
from tbdesk.sheets import cells, dates, laboratory
from tbdesk.sheets.headers import PRIVATE_FIELDS, Choices, Column
from tbdesk.sheets.layout import Layout, Table, UnusableSheet
from tbdesk.sheets.tabs import ValuelessFormula, column_letter
from tbdesk.sheets.words import answers, mentions_hiv, split_words

Reader = Callable[[str], Any]
"""Gives a cell's value, or raises ValueError with the cause."""

AGE_UNITS = {"age": "years", "age_months": "months", "age_weeks": "weeks", "age_days": "days"}
ANSWER_FIELDS = ("symptoms", *cells.SYMPTOMS, *PRIVATE_FIELDS)
DATE_FIELDS = ("date", "birth_date", "lab_date", "specimen_date")
TEST_FIELDS = ("specimen", "specimen_date", "lab_test", "lab_result", "grade", "lab_date", "resistance")
_MAY_REPEAT = (*ANSWER_FIELDS, "lab_result", "given_name", "family_name")
_FIRST_WILL_DO = ("phone", "village", "site", "note")
_LAST_RANK = 1000
_EARLIEST_VISIT = "1950-01-01"
_STUDY_ID = re.compile(r"[0-9a-f]{16,}")
_EXCEL_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_CODE = re.compile(r"(\d+)\s*[=:]\s*([^\W\d][^,;/()\[\]\d]*)")
_CODE_LAST = re.compile(r"([^\W\d][^,;/()\[\]\d=]*?)\s*=\s*(\d+)")


def settle_columns(layout: Layout, task: Task | None, choices: Choices) -> list[dict[Column, Reader]]:
    """Leaves out the columns that their cells belie, and returns each used table's readers."""
    orders = dates.day_comes_first(
        text for table in layout.used for column in table.having(*DATE_FIELDS) for text in table.texts(column)
    )
    day_first = orders.pop() if len(orders) == 1 else None
    settled = []
    for table in layout.used:
        readers: dict[Column, Reader] = {}
        for found in [column for column in table.columns if column.field]:
            texts = [text for text in table.texts(found) if not cells.is_unknown(text)]
            column = _as_cells_show(found, texts, table, layout)
            if column.field in DATE_FIELDS:
                reader = _date_reader(column, texts, table, choices.day_first, day_first)
            else:
                reader = _with_legend(_reader(column, texts, task), column.title)
            if column.is_unsure and 2 * sum(_can_read(reader, text) for text in texts) <= len(texts):
                column = column.left_out()
            table.replace(column)
            readers[column] = partial(_checked, reader)
        _keep_one_of_each(table, layout)
        settled.append({column: readers[column] for column in table.columns if column.field})
    return settled


def _as_cells_show(column: Column, texts: list[str], table: Table, layout: Layout) -> Column:
    if column.is_assigned or not texts:
        return column
    if column.field == "contact" and 2 * sum(map(cells.is_phone_number, texts)) > len(texts):
        return (
            Column(column.position, column.title, "phone", rank=_LAST_RANK)
            if "phone" in layout.fields
            else column.left_out()
        )
    if column.form == "only_key" and not column.is_about("id", "number") and all(map(cells.is_several_words, texts)):
        return column._replace(field="name", rank=_LAST_RANK)  # It is headed "Patient".
    if column.field == "study_id" and "name" in layout.fields and not table.having("patient_id", "path"):
        # In a research register, it is the participant's number.
        return column if all(map(_STUDY_ID.fullmatch, texts)) else column._replace(field="patient_id", rank=0)
    if column.field == "lab_result" and column.is_unsure and not column.test[0]:
        # A bare "Result" is about whatever its header or its tab names.
        if laboratory.is_other_test(column.title):
            return column.left_out()
        if not table.having("lab_test") and laboratory.names_another_disease(table.tab.name):
            is_hiv = mentions_hiv(table.tab.name) and "hiv" in layout.fields
            return column._replace(field="hiv", form="test_result") if is_hiv else column.left_out()
    if column.field == "lab_result" and not column.form and len(table.having("lab_result")) > 1:
        # Beside a column of results, a yes under "Xpert" says that the test was done.
        meanings = {answers("yes", "no").meaning(text) if text.isalpha() else None for text in texts}
        if "yes" in meanings and None not in meanings and not column.is_about("result"):
            return column.left_out()
    return column


def _reader(column: Column, texts: list[str], task: Task | None) -> Reader:
    name = column.field
    if name in ANSWER_FIELDS:
        return _answer_reader(column, texts)
    if name in AGE_UNITS:
        return partial(cells.age, unit=AGE_UNITS[name])
    if name == "lab_result" and column.form == "yes_or_no":
        return _with_crosses(_result_by_yes_or_no, texts)
    if name == "lab_result":
        return _result_reader(column)
    if name == "label":
        return partial(cells.label, task=task) if task and task.labels else lambda _: ""
    readers: dict[str, Reader] = {
        "sex": _sex_reader(column, texts),
        "resistance": laboratory.read_resistance,
        "grade": partial(laboratory.read_result, test=column.test[0]),
        "lab_test": lambda text: ("" if cells.is_unknown(text) else text, laboratory.read_test_name(text)),
        **dict.fromkeys(("patient_id", "specimen"), cells.identifier),
        **dict.fromkeys(("note", "path", "mask", "study_id"), str),
    }
    return readers.get(name, lambda text: "" if text in ("-", "?", "#N/A") else " ".join(text.split()))


def _answer_reader(column: Column, texts: list[str]) -> Reader:
    """Each gives the answers by field, since one cell may list several symptoms."""
    name = column.field
    if column.form == "test_result":
        read: Reader = partial(cells.positive_or_negative, column=name)
    elif column.form == "only_yes":
        read = lambda text: cells.yes_or_no(text, name).replace("no", "")  # noqa: E731
    elif name in PRIVATE_FIELDS:
        read = partial(cells.yes_or_no, column=name)
    elif column.is_about(*cells.UNITS_A_YEAR, "duration") and not any(map(str.isdigit, column.title)):
        read = lambda text: cells.symptom(f"{text} days" if text.isdecimal() else text)  # noqa: E731
    else:
        read = cells.symptom
    read = _with_crosses(read, texts)

    def answers_of(text: str) -> dict[str, str]:
        if name == "symptoms" and (named := cells.symptoms_named(text)):
            return dict.fromkeys([name, *named], "yes")
        return {name: read(text)}

    return answers_of


def _with_crosses(read: Reader, texts: list[str]) -> Reader:
    """An x means yes where nothing else does, and no beside ticks."""
    crosses = {text for text in set(texts) if answers("cross").meaning(text)}
    others = set(texts) - crosses
    if not crosses or any(map(str.isalnum, others)):
        return read
    meaning = "no" if any(answers("yes").meaning(text) for text in others) else "yes"
    return lambda text: read(meaning if text in crosses else text)


def _result_reader(column: Column) -> Reader:
    """Gives a function of the row's kind of test, which a code such as T or 0 needs."""
    kind = column.test[0]

    def read(text: str) -> Callable[[str], laboratory.Report]:
        if "".join(split_words(text)) == "nd" and kind not in ("smear", "culture"):
            raise ValueError(Message("“{text}” could mean “not detected” or “not done”; write which", text=text))
        if kind or column.is_unsure:
            report = laboratory.read_result(text, kind)
            return lambda _: report
        return partial(laboratory.read_result, text)

    return read


def _result_by_yes_or_no(text: str) -> Callable[[str], laboratory.Report]:
    try:
        report = laboratory.Report({"yes": "positive", "no": "negative", "": ""}[cells.yes_or_no(text)])
    except ValueError:
        report = laboratory.read_result(text)
    return lambda _: report


def _sex_reader(column: Column, texts: list[str]) -> Reader:
    """In Spanish, M is "mujer" beside H, and "masculino" beside F."""
    letters = {text.casefold() for text in texts}
    is_mujer = "f" not in letters and ("h" in letters or {"h", "m"} <= set(split_words(column.title)))
    return lambda text: "F" if is_mujer and text.casefold() == "m" else cells.sex(text)


def _date_reader(column: Column, texts: list[str], table: Table, chosen: bool | None, in_sheet: bool | None) -> Reader:
    orders = dates.day_comes_first(texts)
    if chosen is not None:
        day_first: bool | None = chosen
    elif orders:
        day_first = orders.pop() if len(orders) == 1 else None
    elif in_sheet is not None:
        day_first = in_sheet
    else:
        day_first = dates.order_in_header(column.title)
    style = dates.DateStyle(day_first, dates.has_serials(texts), table.tab.epoch, column.field == "birth_date")
    known: dict[str, str] = {}  # A register has few dates, and many rows.

    def read(text: str) -> str:
        day = dates.iso_date(text, style)
        if column.field != "birth_date" and "" < day < _EARLIEST_VISIT:
            raise ValueError(Message("{day} is too long ago for a visit or a test; check the year", day=day))
        return day

    return lambda text: known.get(text) or known.setdefault(text, read(text))


def _with_legend(read: Reader, title: str) -> Reader:
    """Reads codes as the header explains them, as in "Sex (1 = male, 2 = female)"."""
    pairs = _CODE.findall(title) or [(code, word) for word, code in _CODE_LAST.findall(title)]
    legend = {code: word.strip() for code, word in pairs}
    return (lambda text: read(legend.get(text, text))) if legend else read


def _checked(read: Reader, text: str) -> Any:
    if isinstance(text, ValuelessFormula):
        raise ValueError(Message("it is a formula with no stored value; open the workbook in Excel, and save it again"))
    if _EXCEL_ERROR.fullmatch(text):
        raise ValueError(Message("it holds the error {text}", text=text))
    return read(text)


def _can_read(read: Reader, text: str) -> bool:
    try:
        read(text)
    except ValueError:
        return isinstance(text, ValuelessFormula)  # So that the formula is named.
    return True


def _keep_one_of_each(table: Table, layout: Layout) -> None:
    rivals: defaultdict[tuple[str, object], list[Column]] = defaultdict(list)
    for column in table.columns:
        if column.field and column.field not in _MAY_REPEAT:
            rivals[column.field, column.test if column.field in TEST_FIELDS else None].append(column)
    for (name, _), columns in rivals.items():
        best, *others = sorted(columns, key=lambda column: column.rank)
        if others and others[0].rank == best.rank and name not in _FIRST_WILL_DO:
            message = Message(
                "{place} has two columns for {field}: {first} and {second}. Rename one of them",
                place=table.place,
                field=name,
                first=column_letter(best.position),
                second=column_letter(others[0].position),
            )
            raise UnusableSheet(message, layout)
        for column in others:
            table.replace(column.left_out())
