"""The options of the commands that run a clinic."""

from pathlib import Path
from typing import Any


def add_clinic_commands(commands: Any, people_actions: Any) -> None:
    reports = commands.add_parser("report", help="a referral list, or the programme's summary")
    kinds = reports.add_subparsers(dest="action", required=True)
    referrals = kinds.add_parser("referrals", help="everyone to follow up")
    referrals.add_argument("paths", metavar="PATH", nargs="*", type=Path, help="only what was screened here")
    summary = kinds.add_parser("summary", help="screened, referred and confirmed, with agreement and drift")
    summary.add_argument("--by", choices=["day", "month"], default="month")
    for kind in (referrals, summary):
        kind.add_argument("--out", metavar="FILE", type=Path, help="a .pdf or a .csv; otherwise it is printed")
    settings = commands.add_parser("settings", help="show or change the clinic's settings")
    settings.add_argument("changes", metavar="NAME=VALUE", nargs="*", help="an empty value brings back the default")
    commands.add_parser("serve", help="screen what the X-ray machine sends, without the window")
    pacs = commands.add_parser("pacs", help="check the link to the PACS")
    pacs.add_subparsers(dest="action", required=True).add_parser("test", help="call it, and say what it takes")
    commands.add_parser("selftest", help="check this installation, with no data and no network")
    for name in ("report", "settings", "serve", "pacs", "selftest"):
        commands.choices[name].set_defaults(run=f"tbdesk.cli.clinic:{name}")
