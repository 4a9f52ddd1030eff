"""Dates and ages in a header. Of two ages that it allows, the lower is taken, so that no child passes for an adult."""

import calendar
import re
from datetime import date
from typing import NamedTuple

OLDEST_YEARS = 120
_DAY_YEARS = 1 / 365.25
_UNIT_YEARS = {
    **dict.fromkeys(("", "Y", "A", "J", "Л", "Г"), 1.0),
    **dict.fromkeys(("M", "М"), 1 / 12),  # noqa: RUF001
    **dict.fromkeys(("W", "S", "Н"), 7 * _DAY_YEARS),  # noqa: RUF001
    **dict.fromkeys(("D", "JOUR", "JOURS", "Д"), _DAY_YEARS),
}
_AGE_PART = re.compile(r"(\d{1,5}(?:[.,]\d+)?)\s*([^\W\d_]*)[\s.,]*")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-./ ]?(\d\d?)(?:[-./ ]?(\d\d?))?)?")
_YEAR_LAST = re.compile(r"\d\d?[-./ ]?\d\d?[-./ ]?(\d{4})")


class Period(NamedTuple):
    """The days that a date may mean: one, or a whole month or year."""

    first: date
    last: date

    @property
    def day(self) -> date | None:
        return self.first if self.first == self.last else None


class StatedAge(NamedTuple):
    years: float
    unit_years: float
    """An age in whole units holds until the next one is full."""


class Age(NamedTuple):
    years: float | None
    other_years: float | None = None
    """The higher age, if the stated age and the birth date disagree."""


def parse_date(written: str) -> Period | None:
    """A day and month that are missing, impossible or in an unknown order leave the year."""
    year_first, year_last = _YEAR_FIRST.match(written), _YEAR_LAST.fullmatch(written)
    if year_last and _is_year(year := int(year_last[1])) and not (year_first and _day(*year_first.groups("0"))):
        return Period(date(year, 1, 1), date(year, 12, 31))
    if not year_first or not _is_year(year := int(year_first[1])):
        return None
    if day := _day(*year_first.groups("0")):
        return Period(day, day)
    if first := _day(year_first[1], year_first[2] or "0", "1"):
        return Period(first, first.replace(day=calendar.monthrange(year, first.month)[1]))
    return Period(date(year, 1, 1), date(year, 12, 31))


def parse_age(written: str) -> StatedAge | None:
    """Reads 045Y, and also 45, "6 Y", 1.5Y, "18 months" and 2Y6M."""
    written = written.strip().upper()
    parts = _AGE_PART.findall(written)
    units = [_UNIT_YEARS.get(word, _UNIT_YEARS.get(word[:1])) for _, word in parts]
    known = [unit for unit in units if unit]
    if not parts or _AGE_PART.sub("", written) or len(known) < len(units) or len(set(known)) < len(known):
        return None
    years = sum(float(count.replace(",", ".")) * unit for (count, _), unit in zip(parts, known, strict=True))
    # De-identified files give 000Y for an age that is not known, while 000D and 000M are a newborn's.
    if years > OLDEST_YEARS or (years == 0 and min(known) == 1):
        return None
    return StatedAge(years, min(known))


def age_at(taken: Period | None, born: Period | None, stated: StatedAge | None) -> Age:
    when = taken or Period(date.today(), date.today())
    if born is None or born.first > when.last or _years(born.last, when.first) > OLDEST_YEARS:
        return Age(round(stated.years, 2) if stated else None)
    youngest, oldest = max(0.0, _years(born.last, when.first)), _years(born.first, when.last)
    by_birth = float(int(youngest)) or min(round(youngest, 2), 0.99)
    if stated is None:
        return Age(by_birth)
    by_age = round(stated.years, 2)
    # A film without a date may be an old one, and then the patient was younger than today.
    is_too_low = taken is not None and stated.years + stated.unit_years + 3 * _DAY_YEARS <= youngest
    is_too_high = stated.years > oldest + (0 if stated.unit_years == 1 else 3 * _DAY_YEARS)
    if is_too_low or is_too_high:
        return Age(min(by_age, by_birth), max(by_age, by_birth))
    return Age(by_age)


def _years(born: date, day: date) -> float:
    """A whole number on each birthday."""
    whole = day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    birthday = date(born.year + whole, born.month, 1).toordinal() + born.day - 1
    return whole + min(max(day.toordinal() - birthday, 0), 365) * _DAY_YEARS


def _is_year(year: int) -> bool:
    return 1850 <= year <= 2200


def _day(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), int(month), int(day)) if _is_year(int(year)) else None
    except ValueError:
        return None
