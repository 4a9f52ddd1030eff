"""How the window spells values."""

from tbdesk.desk.records import Row
from tbdesk.domain.triage import Outcome

DISCLAIMER = "tbdesk supports a clinician and is not a certified medical device."
SEXES = {"F": "Female", "M": "Male", "O": "Other"}


def outcome_text(outcome: Outcome | None) -> str:
    return "Waiting" if outcome is None else outcome.title


def score_text(score: float | None) -> str:
    return "" if score is None else f"{score:.3f}"


def age_text(years: float | None, short: bool = False) -> str:
    if years is None:
        return ""
    if years < 2:
        return f"{round(years * 12)}{'m' if short else ' months'}"
    return f"{int(years)}{'' if short else ' years'}"


def patient_line(row: Row) -> str:
    header = row.header
    parts = (
        f"ID {header.patient_id}" if header.patient_id else "No patient ID",
        age_text(header.age),
        SEXES.get(header.sex),
        header.date,
        header.description,
    )
    return " · ".join(filter(None, parts))


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{100 * share:.0f}%"
