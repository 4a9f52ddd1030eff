"""What a clinic can set. Each value is stored as text, and is checked on its way in."""

import os
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, available_languages
from tbdesk.domain.peers import checked_title, parse_pacs, parse_senders
from tbdesk.domain.people.steps import READING_POLICIES, NextStep
from tbdesk.domain.resistance import MdrRates
from tbdesk.domain.thresholds import Setting
from tbdesk.sheets import cells
from tbdesk.workspace.database import Database
from tbdesk.workspace.deliveries import Deliveries

_RATES = MdrRates()
_LONGEST_TEXT = 2000


class Settings(NamedTuple):
    clinic: str = ""
    reader: str = ""
    site: str = ""
    """Where the van stands today. New visits take it."""
    language: str = ""
    reading: str = "all"
    test_share: float = 0.0
    """The share of people with a normal film who are drawn at random for a test."""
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
    modality_worklist: bool = False
    # The days after which each step is overdue.
    days_to_refer_resistant: int = 1
    days_to_treat: int = 3
    days_to_await_result: int = 3
    days_to_test: int = 2
    days_to_assess: int = 7
    days_to_retake: int = 1
    days_to_read: int = 2
    days_to_film: int = 1

    def days_allowed(self, step: NextStep) -> int:
        return getattr(self, f"days_to_{step.code}", 0)

    @property
    def economy(self) -> Setting:
        return Setting(self.prevalence, self.test_cost, self.film_cost)

    @property
    def mdr_rates(self) -> MdrRates:
        return MdrRates(self.mdr_if_new, self.mdr_if_treated, self.treated_share)

    @property
    def has_feed(self) -> bool:
        return self.receive or self.modality_worklist or bool(self.watched_folder)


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
                raise UserError(
                    Message("There is no setting {name}. There are: {names}", name=name, names=", ".join(_KINDS))
                )
            if text != setting_text(getattr(before, name)):
                database.set_setting(name, _checked(name, text.strip()) if text.strip() else "")
        after = read_settings(database)
        if (after.receive or after.modality_worklist) and not parse_senders(after.senders):
            raise UserError(Message("List at least one sender before turning the receiver or the worklist on"))
        if after.send_results and not after.pacs:
            raise UserError(Message("Enter the PACS before results are sent to it"))
        if after.send_results and not before.send_results:
            Deliveries(database).leave_out_screened()


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _checked(name: str, text: str) -> str:
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        raise UserError(
            Message("The setting {name} must be one line of at most {most:,} characters", name=name, most=_LONGEST_TEXT)
        )
    try:
        if _KINDS[name] is bool:
            return cells.yes_or_no(text)
        if _KINDS[name] is not str:
            return _checked_number(name, text)
    except ValueError as error:
        raise UserError(Message("{name}: {problem}", name=name, problem=error.args[0])) from error
    if name == "reading":
        return _chosen(name, text, READING_POLICIES)
    if name == "language":
        return _chosen(name, text, available_languages())
    if name == "watched_folder":
        if not os.path.isdir(text):
            raise UserError(Message("There is no folder {folder}", folder=text))
        return os.path.abspath(text)
    if check := {"ae_title": checked_title, "senders": parse_senders, "pacs": parse_pacs}.get(name):
        check(text)
    return text


def _chosen(name: str, text: str, choices: Collection[str]) -> str:
    for choice in choices:
        if choice.casefold() == text.casefold():
            return choice
    raise UserError(Message("The setting {name} must be one of: {choices}", name=name, choices=", ".join(choices)))


def _checked_number(name: str, text: str) -> str:
    number = cells.number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if name in SHARES and not 0 < number < 1:
        raise ValueError(Message("“{text}” is not a share above 0 and under 1; write such as 0.03 or 3%", text=text))
    if name == "port" and not (number.is_integer() and 0 < number < 2**16):
        raise ValueError(Message("“{text}” is not a port from 1 to 65535", text=text))
    if name == "test_share" and number > 1:
        raise ValueError(Message("“{text}” is more than everyone; write such as 0.05 or 5%", text=text))
    if _KINDS[name] is int and not (number.is_integer() and number < 2**16):
        raise ValueError(Message("“{text}” is not a whole number of days", text=text))
    if number < 0:
        raise ValueError(Message("“{text}” is under zero", text=text))
    return setting_text(number)
