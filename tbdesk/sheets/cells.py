"""From what people type to the values that tbdesk stores. Each parser raises ValueError with the cause."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime

from tbdesk.domain.annotations import OLDEST_YEARS, SCAN_TASKS, TASKS
from tbdesk.domain.facts import LAB_RESULTS, RESISTANCES

_UNKNOWN = frozenset({"", "na", "unknown", "notrecorded", "notknown", "nan", "null", "u", "?", "-", "–", "#na"})
_YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "positive", "pos"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0", "negative", "neg"), "no"),
}
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M", "o": "O", "other": "O"}
_LAB_RESULTS = {**{result: result for result in LAB_RESULTS}, "pos": "positive", "neg": "negative"}
_RESISTANCES = {**{word: word for word in RESISTANCES}, "susceptible": "sensitive"}
_UNITS_A_YEAR = {"y": 1, "m": 12, "w": 365.25 / 7, "d": 365.25}
_AGE = re.compile(r"(\d+(?:[.,]\d+)?)\s*(y|yrs?|years?|m|mos?|months?|w|wks?|weeks?|d|days?)?", re.IGNORECASE)
_THREE_NUMBERS = re.compile(r"(\d{1,2})[./\- ](\d{1,2})[./\- ](\d{4}|\d{2})(?!\d)")


def is_unknown(text: str) -> bool:
    return _letters(text) in _UNKNOWN


def yes_or_no(text: str) -> str:
    return _choice(text, _YES_NO, ("yes", "no"))


def sex(text: str) -> str:
    return _choice(text, _SEXES, ("F", "M", "O"))


def lab_result(text: str) -> str:
    return _choice(text, _LAB_RESULTS, LAB_RESULTS)


def resistance(text: str) -> str:
    return _choice(text, _RESISTANCES, RESISTANCES)


def label(text: str, task: str) -> str:
    spellings = {_letters(spelling): code for code, title in TASKS[task].items() for spelling in (code, title)}
    if task in SCAN_TASKS:  # ImageCLEF numbers them.
        for number, code in enumerate(TASKS[task], start=task == "tb-type"):
            spellings |= {f"{prefix}{number:d}": code for prefix in ("", "type")}
    return _choice(text, spellings | ({"tuberculosis": "tb"} if task == "tb" else {}), TASKS[task])


def age(text: str) -> str:
    if is_unknown(text):
        return ""
    match = _AGE.fullmatch(unicodedata.normalize("NFKC", text).strip())
    years = float(match[1].replace(",", ".")) / _UNITS_A_YEAR[(match[2] or "y")[0].lower()] if match else math.inf
    if years > OLDEST_YEARS:
        raise ValueError(f"“{text}” is not an age; write years from 0 to {OLDEST_YEARS}, or such as “8 months”")
    return f"{round(years, 2):g}"


def number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(unicodedata.normalize("NFKC", text).replace(",", "."))):
            return value
    raise ValueError(f"“{text}” is not a number")


def day_comes_first(column: Iterable[str]) -> bool | None:
    """None unless the column's own dates settle it, as 25/03/2024 does."""
    pairs = [(int(match[1]), int(match[2])) for text in column if (match := _THREE_NUMBERS.match(text))]
    verdicts = {first > 12 for first, second in pairs if max(first, second) > 12}
    return verdicts.pop() if len(verdicts) == 1 else None


def iso_date(text: str, day_first: bool | None = None) -> str:
    from dateutil import parser  # Slow to load.

    if is_unknown(text):
        return ""
    with contextlib.suppress(ValueError):
        return _plausible(date.fromisoformat(text), text)
    orders = [False] if not _THREE_NUMBERS.match(text) else [True, False] if day_first is None else [day_first]
    try:
        # A part that the text lacks is taken from the default, so two defaults show it up.
        readings = [
            {
                parser.parse(
                    text, default=datetime(year, year - 2000, year - 2000), dayfirst=order, ignoretz=True
                ).date()
                for year in (2001, 2003)
            }
            for order in orders
        ]
    except (ValueError, OverflowError):
        readings = [set()]
    if len(readings[0]) != 1:
        raise ValueError(f"“{text}” is not a whole date; write it as 2024-03-25")
    if readings[0] != readings[-1]:
        raise ValueError(f"“{text}” could be day or month first; write it as 2024-03-25")
    return _plausible(readings[0].pop(), text)


def _plausible(day: date, text: str) -> str:
    if not 1900 <= day.year <= 2200:
        raise ValueError(f"“{text}” is not a date; write it as 2024-03-25")
    return day.isoformat()


def _choice(text: str, spellings: Mapping[str, str], offered: Collection[str]) -> str:
    if _letters(text) in spellings:
        return spellings[_letters(text)]
    if is_unknown(text):
        return ""
    raise ValueError(f"“{text}” is not one of: {', '.join(offered)}")


def _letters(text: str) -> str:
    """Without what parts words. A mark at either end stays: "TB-" and "no?" are not "TB" and "no"."""
    return re.sub(r"(?<=\w)[-\s_/]+(?=\w)|_", "", re.sub(r"(?<=\d)[.,]0+$", "", text.strip().casefold()))
