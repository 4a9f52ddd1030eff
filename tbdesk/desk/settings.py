"""What a clinic can set."""

from tbdesk.workspace.database import Database

DEFAULT_PREVALENCE = 0.01


def prevalence(database: Database) -> float:
    """The share of those screened who have TB."""
    return float(database.setting("prevalence") or DEFAULT_PREVALENCE)


def set_prevalence(database: Database, share: float) -> None:
    database.set_setting("prevalence", repr(share))
