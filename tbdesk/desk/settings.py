"""What a clinic can set. Each value is stored as text, and is checked on its way in."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.peers import checked_title, parse_pacs, parse_senders
from tbdesk.domain.resistance import MdrRates
from tbdesk.domain.thresholds import Setting
from tbdesk.sheets import cells
from tbdesk.workspace.database import Database
from tbdesk.workspace.studies import now

SENDING_SINCE = "sending_since"
_RATES = MdrRates()
_LONGEST_TEXT = 2000


class Settings(NamedTuple):
    clinic: str = ""
    reader: str = ""
    # These three are placeholders until a clinic enters its own.
    prevalence: float = 0.01
    test_cost: float = 10.0
    film_cost: float = 1.5
    mdr_if_new: float = _RATES.mdr_if_new
    mdr_if_treated: float = _RATES.mdr_if_treated
    treated_share: float = _RATES.treated_share
    watched_folder: str = ""
    receive: bool = False
    ae_title: str = "TBDESK"
    port: int = 11112
    senders: str = ""
    pacs: str = ""
    send_results: bool = False

    @property
    def economy(self) -> Setting:
        return Setting(self.prevalence, self.test_cost, self.film_cost)

    @property
    def mdr_rates(self) -> MdrRates:
        return MdrRates(self.mdr_if_new, self.mdr_if_treated, self.treated_share)

    @property
    def has_feed(self) -> bool:
        return self.receive or bool(self.watched_folder)


SHARES = ("prevalence", "mdr_if_new", "mdr_if_treated", "treated_share")
_KINDS: dict[str, Any] = Settings.__annotations__


def read_settings(database: Database) -> Settings:
    sql = f"SELECT name, value FROM settings WHERE value != '' AND name IN ({', '.join('?' * len(_KINDS))})"
    stored: dict[str, Any] = {
        name: text == "yes" if _KINDS[name] is bool else _KINDS[name](text)
        for name, text in database.query(sql, Settings._fields)
    }
    return Settings(**stored)


def change_settings(database: Database, texts: Mapping[str, str]) -> None:
    """All or nothing. An empty text brings back the default."""
    with database.transaction():
        before = read_settings(database)
        for name, text in texts.items():
            if name not in _KINDS:
                raise UserError(f"There is no setting {name}. There are: {', '.join(_KINDS)}")
            if text != setting_text(getattr(before, name)):
                database.set_setting(name, _checked(name, text.strip()) if text.strip() else "")
        after = read_settings(database)
        if after.receive and not parse_senders(after.senders):
            raise UserError("List at least one sender before turning the receiver on")
        if after.send_results and not after.pacs:
            raise UserError("Enter the PACS before results are sent to it")
        if after.send_results and not before.send_results:
            database.set_setting(SENDING_SINCE, now())


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _checked(name: str, text: str) -> str:
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        raise UserError(f"The setting {name} must be one line of at most {_LONGEST_TEXT:,} characters")
    try:
        if _KINDS[name] is bool:
            return cells.yes_or_no(text)
        if _KINDS[name] is not str:
            return _checked_number(name, text)
    except ValueError as error:
        raise UserError(f"{name}: {error}") from error
    if name == "watched_folder":
        if not os.path.isdir(text):
            raise UserError(f"There is no folder {text}")
        return os.path.abspath(text)
    if check := {"ae_title": checked_title, "senders": parse_senders, "pacs": parse_pacs}.get(name):
        check(text)
    return text


def _checked_number(name: str, text: str) -> str:
    number = cells.number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if name in SHARES and not 0 < number < 1:
        raise ValueError(f"“{text}” is not a share above 0 and under 1; write such as 0.03 or 3%")
    if name == "port" and not (number.is_integer() and 0 < number < 2**16):
        raise ValueError(f"“{text}” is not a port from 1 to 65535")
    if number < 0:
        raise ValueError(f"“{text}” is under zero")
    return setting_text(number)
