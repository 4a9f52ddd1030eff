"""The options of the commands that run a clinic."""

from pathlib import Path
from typing import Any


def add_clinic_commands(commands: Any, people_actions: Any) -> None:
    reports = commands.add_parser("report", help="open cases, awaited specimens, referrals or the summary")
    kinds = reports.add_subparsers(dest="action", required=True)
    kinds.add_parser("open", help="everyone with a step due, the most urgent first")
    kinds.add_parser("specimens", help="the specimens that have no result yet")
    referrals = kinds.add_parser("referrals", help="the studies that were referred or suggest TB, while they are open")
    referrals.add_argument("paths", metavar="PATH", nargs="*", type=Path, help="only what was screened here")
    summary = kinds.add_parser("summary", help="the screening cascade by sex and age, with agreement and drift")
    summary.add_argument("--by", choices=["day", "month"], default="month")
    for kind in kinds.choices.values():
        kind.add_argument("--out", metavar="FILE", type=Path, help="a .pdf or a .csv; otherwise it is printed")
    export = people_actions.add_parser("export", help="write a line list, with a row for each visit")
    export.add_argument("file", metavar="FILE.csv", type=Path)
    export.add_argument("--with-hiv", action="store_true", help="add the columns hiv, previous_tb and contact")
    export.set_defaults(run="tbdesk.cli.clinic:export_people")
    for parser in (summary, export):
        parser.add_argument("--from", dest="start", metavar="DATE", default="", help="the first day, as 2026-03-01")
        parser.add_argument("--to", dest="end", metavar="DATE", default="", help="the last day")
        parser.add_argument("--site", default="", help="only the visits at this site")
    settings = commands.add_parser("settings", help="show or change the clinic's settings")
    settings.add_argument("changes", metavar="NAME=VALUE", nargs="*", help="an empty value brings back the default")
    commands.add_parser("serve", help="screen what the X-ray machine sends, without the window")
    pacs = commands.add_parser("pacs", help="check the link to the PACS")
    pacs.add_subparsers(dest="action", required=True).add_parser("test", help="call it, and say what it takes")
    commands.add_parser("selftest", help="check this installation, with no data and no network")
    for name in ("report", "settings", "serve", "pacs", "selftest"):
        commands.choices[name].set_defaults(run=f"tbdesk.cli.clinic:{name}")
