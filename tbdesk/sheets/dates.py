"""Reads dates as people type them. One that can be read in two ways is named, and never guessed."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from tbdesk.domain.language import Message
from tbdesk.sheets.cells import is_unknown
from tbdesk.sheets.tabs import EXCEL_EPOCH
from tbdesk.sheets.words import Vocabulary, section, split_words, vocabulary

_TIME = re.compile(r"[T\s,]+\d{1,2}[:h]\d\d[\d:.,]*\s*([ap]\.?\s?m\.?)?\s*(Z|UTC|GMT|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
# Russian puts a letter for "year" after the date.
_THREE_NUMBERS = re.compile(r"(\d{1,4})\s?([./\- ])\s?(\d{1,2})\s?[./\- ]\s?(\d{1,4})\s*[^\W\d]?\.?")
_SERIAL = re.compile(r"(\d{5})([.,]\d+)?")
_EARLIEST_YEAR = 1900
_RECENT_YEARS = 10


class DateStyle(NamedTuple):
    """What is known of how a column writes its dates."""

    day_first: bool | None = None
    has_serials: bool = False
    """Whether five digits count days, as a spreadsheet does."""
    epoch: date = EXCEL_EPOCH
    is_birth: bool = False


def day_comes_first(texts: Iterable[str]) -> set[bool]:
    """Returns the orders that some date shows, as 25/03/2024 shows that the day is first."""
    matches = (_THREE_NUMBERS.fullmatch(_without_time(text)) for text in texts)
    pairs = [(int(match[1]), int(match[3])) for match in matches if match and len(match[1]) <= 2]
    return {first > 12 for first, second in pairs if min(first, second) <= 12 < max(first, second) <= 31}


def order_in_header(title: str) -> bool | None:
    """Returns whether the day is first, by a hint such as dd/mm/yyyy or by the header's language."""
    found = Vocabulary(section("date_orders")).meanings(split_words(title))
    return False if "month_first" in found else True if "day_first" in found else None


def has_serials(texts: Iterable[str]) -> bool:
    return any((match := _SERIAL.fullmatch(text)) and not _may_be_typed_date(match[1]) for text in texts)


def iso_date(text: str, style: DateStyle | None = None) -> str:
    """Returns the date in ISO form, or nothing if it is not known. A birth date may be a year alone."""
    if is_unknown(text):
        return ""
    style = style or DateStyle()
    plain = _without_time(text)
    if style.is_birth and (year := re.fullmatch(r"(19\d\d|20\d\d)([.,]0)?", plain)):
        return year[1]
    if re.fullmatch(r"\d{6}", plain):
        raise ValueError(Message("“{text}” could start with the year or the day; write it as 2024-03-25", text=text))
    readings = {day for day in _readings(plain, style) if _EARLIEST_YEAR <= day.year <= 2200}
    if len(readings) > 1:
        first, second = sorted(readings)[:2]
        raise ValueError(
            Message(
                "“{text}” could be {first} or {second}; write it so, or give the order of the dates",
                text=text,
                first=first,
                second=second,
            )
        )
    if not readings:
        raise ValueError(Message("“{text}” is not a whole date; write it as 2024-03-25", text=text))
    return readings.pop().isoformat()


def _without_time(text: str) -> str:
    return _TIME.sub("", unicodedata.normalize("NFKC", text[:80]).strip())


def _readings(text: str, style: DateStyle) -> list[date]:
    if serial := _SERIAL.fullmatch(text):
        digits = serial[1].zfill(6)
        typed = [] if style.has_serials else _by_order(digits[:2], digits[2:4], digits[4:], style)
        return [style.epoch + timedelta(int(serial[1])), *typed]
    if re.fullmatch(r"\d{8}", text):
        year_first = _valid(text[:4], text[4:6], text[6:], style) if text[:2] in ("19", "20") else []
        return year_first or _by_order(text[:2], text[2:4], text[4:], style)
    if match := _THREE_NUMBERS.fullmatch(text):
        first, separator, second, third = match.groups()
        if len(first) == 4:
            return _valid(first, second, third, style)
        if separator == "." and style.day_first is None:  # No country writes the month first with dots.
            style = style._replace(day_first=True)
        days = _by_order(first, second, third, style)
        # 26-03-04 may be a day of 2004, but in this year's register it is more likely year first.
        if len(third) == 2 and not style.is_birth and not any(map(_is_recent, days)):
            return days and days + list(filter(_is_recent, _valid(first, second, third, style)))
        return days
    return _with_month_name(text, style)


def _with_month_name(text: str, style: DateStyle) -> list[date]:
    words = split_words(text.replace("º", ""))
    numbers = [word for word in words if word.isdecimal()]
    months = vocabulary("months").meanings([word for word in words if not word.isdecimal()])
    if len(numbers) != 2 or len(months) != 1 or months[0] is None:
        return []
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return _valid(year, months[0], day, style)


def _by_order(first: str, second: str, year: str, style: DateStyle) -> list[date]:
    day_first, month_first = _valid(year, second, first, style), _valid(year, first, second, style)
    if style.day_first is None or not (day_first and month_first):
        return day_first + month_first
    return day_first if style.day_first else month_first


def _valid(year: str, month: str, day: str, style: DateStyle) -> list[date]:
    """Returns the date, if there is such a day."""
    with contextlib.suppress(ValueError, OverflowError):
        if len(year) == 4:
            return [date(int(year), int(month), int(day))]
        if len(year) == 2:
            found = date(2000 + int(year), int(month), int(day))
            latest = date.today() + timedelta(0 if style.is_birth else 366 * _RECENT_YEARS)
            return [found if found <= latest else found.replace(year=found.year - 100)]
    return []


def _is_recent(day: date) -> bool:
    return timedelta(0) <= date.today() - day <= timedelta(366 * _RECENT_YEARS)


def _may_be_typed_date(digits: str) -> bool:
    """Returns whether a number such as 40326 could be 04/03/26, after Excel has dropped its zero."""
    return bool(_by_order(digits[:1], digits[1:3], digits[3:], DateStyle()))
