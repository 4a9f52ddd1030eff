"""Turns what people type into the values that tbdesk stores. Each reader raises ValueError with the cause."""

import contextlib
import functools
import math
import re
import unicodedata
from collections.abc import Iterable

from tbdesk.domain.annotations import OLDEST_YEARS
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task
from tbdesk.sheets.tabs import DateCell
from tbdesk.sheets.words import answers, split_words, vocabulary

SYMPTOMS = ("cough", "fever", "night_sweats", "weight_loss")
UNITS_A_YEAR = {"years": 1, "months": 12, "weeks": 365.25 / 7, "days": 365.25}
_YES_OR_NO = {"yes": "yes", "positive": "yes", "no": "no", "negative": "no", "unknown": ""}
_SEXES = {"female": "F", "male": "M", "other_sex": "O", "unknown": ""}
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?)(\D*)")
_WARD_AGE = re.compile(r"(\d+)\s*/\s*(12|52|7|365)")
_WARD_UNITS = {"12": "months", "52": "weeks", "7": "days", "365": "days"}
_POINT_ZERO = re.compile(r"(\d+)[.,]0+")
# 1,234 alone may be a decimal, so a comma or a point marks thousands only beside the other.
_THOUSANDS = re.compile(r"-?\d{1,3}(?:(?:( )\d{3})+(?:[.,]\d+)?|(?:([.,])\d{3})+(?!\2)[.,]\d+)")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"([.,])\d+$")
_EXPONENT = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_PHONE = re.compile(r"[+(]?\d[\d ()./-]{5,}\d")


def is_unknown(text: str) -> bool:
    return not text.strip() or text.upper() == "#N/A" or answers("unknown").meaning(text) is not None


def is_several_words(text: str) -> bool:
    return sum(any(map(str.isalpha, word)) for word in text.split()) > 1


def is_subheading(text: str) -> bool:
    """Is true of "Week 2" and "March 2026", and not of the ID "TB 12" or the name "April"."""
    meanings = vocabulary("subheadings", "months").meanings(words := split_words(text))
    is_dated = " " in text and any(map(str.isdecimal, words)) and any(map(vocabulary("months").meaning, words))
    return None not in meanings and ("part" in meanings or is_dated)


def is_phone_number(text: str) -> bool:
    return bool(_PHONE.fullmatch(text))


@functools.lru_cache(maxsize=4096)
def yes_or_no(text: str, column: str = "") -> str:
    """`column` adds the answers that only it takes, such as "reactive" for HIV."""
    meaning = answers(*_YES_OR_NO, column=column).meaning(_without_point_zero(text))
    if meaning is None and column and _is_yes_with_details(text):
        return "yes"
    if meaning is None and not is_unknown(text):
        raise _not_one_of(text, "yes, no")
    return _YES_OR_NO[meaning or "unknown"]


def positive_or_negative(text: str, column: str) -> str:
    """Reads positive or negative as yes or no, where a plain yes may only mean that a test was done."""
    if _is_yes_with_details(text) or (answers("yes", "no").meaning(_without_point_zero(text)) and text != "+"):
        raise _not_one_of(text, "positive, negative")
    return yes_or_no(text, column)


def symptom(text: str) -> str:
    """Reads yes or no, or how long the symptom has lasted."""
    try:
        return yes_or_no(text, "symptoms")
    except ValueError:
        if ward := _WARD_AGE.fullmatch(text):  # Nurses write three weeks as 3/52.
            return "yes" if int(ward[1]) else "no"
        words = split_words(text)
        lengths = [word for word in words if word.isdecimal()]
        rest = vocabulary("headers").meanings([word for word in words if not word.isdecimal() and word not in "<>≥≤="])
        units = set(rest) & set(UNITS_A_YEAR)
        if lengths and units and set(rest) <= {*UNITS_A_YEAR, "duration"}:
            return "yes" if any(map(int, lengths)) else "no"
        raise


def symptoms_named(text: str) -> list[str]:
    """Returns the symptoms in a list such as "cough, fever", or none if it holds any other word."""
    meanings = vocabulary("headers").meanings([word for word in split_words(text) if not word.isdecimal()])
    named = [symptom for symptom in (*SYMPTOMS, "symptoms") if symptom in meanings]
    return named if set(meanings) <= {*named, *UNITS_A_YEAR, "duration", "positive"} else []


def sex(text: str) -> str:
    meaning = answers(*_SEXES).meaning(text)
    if meaning is None and not is_unknown(text):
        raise _not_one_of(text, "F, M, O")
    return _SEXES[meaning or "unknown"]


def label(text: str, task: Task) -> str:
    code = _label_spellings(task).get("".join(split_words(_without_point_zero(text))))
    if code is None and not is_unknown(text):
        raise _not_one_of(text, ", ".join(task.labels))
    return code or ""


def age(text: str, unit: str = "years") -> str:
    """Returns years. A number that names no unit is in `unit`."""
    if is_unknown(text):
        return ""
    years = _years(unicodedata.normalize("NFKC", text).strip(), unit)
    if years > OLDEST_YEARS:
        raise ValueError(
            Message(
                "“{text}” is not an age; write years from 0 to {oldest}, or such as “8 months”",
                text=text,
                oldest=OLDEST_YEARS,
            )
        )
    return age_text(years)


def age_text(years: float) -> str:
    """Rounds down, so that a child never becomes an adult."""
    return f"{math.floor(years * 100 + 1e-6) / 100:g}"


def number(text: str) -> float:
    with contextlib.suppress(ValueError):
        plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
        if grouped := _THOUSANDS.fullmatch(plain):
            plain = plain.replace(grouped[1] or grouped[2], "")
        if math.isfinite(value := float(plain.replace(",", "."))):
            return value
    raise ValueError(Message("“{text}” is not a number", text=text))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """Returns the marks that some number shows to be decimal, as 12,5 does and 1,400 does not."""
    return {found[1] for text in texts if (found := _DECIMAL.search(text)) and not _MAY_BE_THOUSANDS.fullmatch(text)}


def without_thousands(text: str, marks: set[str]) -> str:
    """Reads a number such as 1,400 by the decimal marks of the rest of its sheet."""
    found = _MAY_BE_THOUSANDS.fullmatch(text)
    if not found or marks == {found[1]} or (found[1] == "." and "," not in marks):
        return text
    if len(marks) != 1:
        raise ValueError(Message("“{text}” could be thousands or a decimal; write it as 1400 or 1.4", text=text))
    return text.replace(found[1], "")


def identifier(text: str) -> str:
    """Reads an ID or a specimen's number, which Excel spoils if it takes it for a number or a date."""
    if isinstance(text, DateCell) or _EXPONENT.fullmatch(text):
        raise ValueError(
            Message(
                "Excel has turned this into “{text}”; set the column's format to Text, and type it again", text=text
            )
        )
    return "" if text in ("-", "?", "#N/A") else _without_point_zero(text)


def _is_yes_with_details(text: str) -> bool:
    """Is true of "Yes, since March" and "yes (husband)", and not of "yes/no" or "yes?"."""
    first, *rest = split_words(text) or ("",)
    is_doubted = any(word == "?" or answers("no", "negative").meaning(word) for word in rest if not word.isdecimal())
    return len(first) > 1 and bool(rest) and bool(answers("yes").meaning(first)) and not is_doubted


def _years(text: str, unit: str) -> float:
    if ward := _WARD_AGE.fullmatch(text):  # Nurses write 18 months as 18/12.
        return float(ward[1]) / UNITS_A_YEAR[_WARD_UNITS[ward[2]]]
    parts = _AMOUNT.findall(text)
    if not parts or "".join(map("".join, parts)) != text:
        return math.inf
    amounts: dict[str, float] = {}
    for amount, words in parts:
        units = vocabulary("units").meanings(split_words(words))
        named = units[0] if units else unit if len(parts) == 1 and not words.strip(" .") else None
        if named is None or named in amounts or units[1:] not in ([], ["years"]):  # "Y" is also Spanish for "and".
            return math.inf
        amounts[named] = float(amount.replace(",", "."))
    return sum(amount / UNITS_A_YEAR[named] for named, amount in amounts.items())


@functools.cache
def _label_spellings(task: Task) -> dict[str, str]:
    own = {spelling: code for code, title in task.labels.items() for spelling in (code, title)}
    return {
        "".join(split_words(spelling.replace("_", " "))): code for spelling, code in {**own, **task.spellings}.items()
    }


def _without_point_zero(text: str) -> str:
    """Some programs write every number with a point."""
    return whole[1] if (whole := _POINT_ZERO.fullmatch(text)) else text


def _not_one_of(text: str, offered: str) -> ValueError:
    return ValueError(Message("“{text}” is not one of: {offered}", text=text, offered=offered))
