"""The options of the commands that read and write sheets."""

import argparse
from pathlib import Path
from typing import Any

from tbdesk.domain.tasks import TASKS


def add_sheet_commands(commands: Any, screen: argparse.ArgumentParser, people_actions: Any) -> None:
    labels = commands.add_parser("labels", help="import or export labels").add_subparsers(dest="action", required=True)
    bring = labels.add_parser("import", help="from a sheet, or a folder whose names give the labels")
    bring.add_argument("file", metavar="FILE", type=Path)
    bring.add_argument("--dry-run", action="store_true", help="list every change, and make none")
    bring.add_argument("--skip-unusable", action="store_true", help="apply the other rows when some cannot be used")
    bring.add_argument(
        "--second-annotator", action="store_true", help="replace nothing; list conflicts and Cohen's kappa"
    )
    send = labels.add_parser("export", help="to a CSV with boxes and masks beside it, or to COCO if FILE ends in .json")
    send.add_argument("file", metavar="FILE", type=Path)
    send.add_argument(
        "--de-identified", action="store_true", help="leave out paths, IDs, dates, notes and clinical facts"
    )
    for action in (bring, send):
        action.add_argument("--task", choices=TASKS, default="tb", type=str.lower)
    bring.set_defaults(run="tbdesk.cli.labels:import_labels")
    send.set_defaults(run="tbdesk.cli.labels:write_labels")
