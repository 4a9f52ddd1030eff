"""What a clinic can set."""

from tbdesk.domain.thresholds import Setting
from tbdesk.workspace.database import Database

# Placeholders until a clinic enters its own.
DEFAULT = Setting(prevalence=0.01, test_cost=10.0, film_cost=1.5)


def clinic_setting(database: Database) -> Setting:
    return Setting(*(float(database.setting(name) or default) for name, default in DEFAULT._asdict().items()))


def change_setting(database: Database, **values: float) -> None:
    for name, value in values.items():
        database.set_setting(name, repr(value))
