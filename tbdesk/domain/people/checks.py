"""Refuses entries that cannot be true."""

from collections.abc import Collection
from datetime import date

from tbdesk.domain.annotations import OLDEST_YEARS
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import (
    ENDINGS,
    GRADES,
    RIFAMPICIN,
    TEST_RESULTS,
    URGENCIES,
    VERDICTS,
    Decision,
    Ending,
    LabTest,
    Person,
    Record,
    Visit,
    today,
)

_EARLIEST_DATE = "1890-01-01"


def check_record(record: Record) -> None:
    match record:
        case Person():
            check_person(record)
        case Visit():
            check_date(record.date, may_be_ahead=True)  # Tomorrow's queue is imported today.
        case LabTest():
            check_test(record)
        case Decision():
            _check_choice(record.verdict, VERDICTS)
            _check_choice(record.urgency, ("", *URGENCIES))
        case Ending():
            _check_choice(record.kind, ENDINGS)
            check_date(record.date)


def check_person(person: Person) -> None:
    check_date(person.birth_date)
    check_date(person.age_date, may_be_ahead=True)
    _check_choice(person.sex, ("", "F", "M", "O"))
    if person.age is not None and not 0 <= person.age <= OLDEST_YEARS:
        raise UserError(Message("{age:g} is not an age from 0 to {oldest}", age=person.age, oldest=OLDEST_YEARS))


def check_test(test: LabTest) -> None:
    _check_choice(test.result, ("", *TEST_RESULTS))
    _check_choice(test.grade, ("", *GRADES))
    _check_choice(test.rifampicin, ("", *RIFAMPICIN))
    check_date(test.taken)
    check_date(test.reported)
    if test.reported and test.reported < test.taken:
        raise UserError(
            Message(
                "The result's date, {reported}, is before the specimen was taken on {taken}",
                reported=test.reported,
                taken=test.taken,
            )
        )
    if test.result in ("negative", "invalid") and test.rifampicin == "resistant":
        raise UserError(Message("A negative or invalid test cannot show resistance"))
    if test.grade and test.result != "positive":
        raise UserError(Message("Only a positive result has a grade"))


def check_date(day: str, may_be_ahead: bool = False) -> None:
    """An empty date passes."""
    try:
        is_date = not day or (date.fromisoformat(day).isoformat() == day and day >= _EARLIEST_DATE)
    except ValueError:
        is_date = False
    if not is_date:
        raise UserError(Message("“{text}” is not a date such as 2026-03-31", text=day))
    if day > today() and not may_be_ahead:
        raise UserError(Message("{day} is in the future. Check it, and this computer's clock", day=day))


def _check_choice(value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(
            Message("“{text}” is not one of: {choices}", text=value, choices=", ".join(filter(None, choices)))
        )
