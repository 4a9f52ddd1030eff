"""How the window spells values."""

from collections.abc import Mapping
from typing import TypeVar

from tbdesk.desk.worklist.records import Row
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import Person, today
from tbdesk.reports.pages import disclaimer

DISCLAIMER = disclaimer()
SEXES = {"F": tr("Female"), "M": tr("Male"), "O": tr("Other")}
Key = TypeVar("Key")


def titles(table: Mapping[Key, str]) -> dict[Key, str]:
    return {key: tr(title) for key, title in table.items()}


def score_text(score: float | None) -> str:
    """Returns a score as a whole number from 0 to 100."""
    return "" if score is None else f"{100 * score:.0f}"


def age_text(years: float | None) -> str:
    if years is None:
        return ""
    if years < 2:
        return tr_n("{count} month", "{count} months", round(years * 12))
    return tr_n("{count} year", "{count} years", int(years))


def patient_line(row: Row) -> str:
    header = row.header
    parts = (
        tr("ID {patient_id}").format(patient_id=header.patient_id) if header.patient_id else tr("No patient ID"),
        age_text(header.age),
        SEXES.get(header.sex),
        header.date,
        header.description,
    )
    return " · ".join(filter(None, parts))


def person_text(person: Person) -> str:
    """Names someone well enough to tell them from a namesake."""
    details = (person.patient_id, age_text(person.age_on(today())), SEXES.get(person.sex), person.birth_date)
    return f"{person.name or tr('No name')} ({', '.join(filter(None, details))})"


def percent(share: float) -> str:
    if share < 0.001:
        return "<0.1%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{100 * share:.0f}%"
