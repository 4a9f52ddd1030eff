"""The options of the commands that read and write sheets."""

import argparse
from pathlib import Path
from typing import Any

from tbdesk.domain.tasks import TASKS


def add_sheet_commands(commands: Any, screen: argparse.ArgumentParser, people_actions: Any) -> None:
    labels = commands.add_parser("labels", help="import or export labels").add_subparsers(dest="action", required=True)
    import_labels = labels.add_parser(
        "import", help="from a sheet, a COCO, labelme or Pascal VOC file, or a folder whose names give the labels"
    )
    import_labels.add_argument(
        "--second-annotator", action="store_true", help="replace nothing; list conflicts and Cohen's kappa"
    )
    import_labels.add_argument(
        "--annotator", metavar="NAME", default="", help="as --second-annotator, keeping the labels under this name"
    )
    import_labels.set_defaults(run="tbdesk.cli.labels:import_labels")

    export = labels.add_parser(
        "export", help="to a CSV with boxes and masks beside it, or to COCO if FILE ends in .json"
    )
    export.add_argument("file", metavar="FILE", type=Path)
    privacy = export.add_mutually_exclusive_group()
    privacy.add_argument(
        "--de-identified", action="store_true", help="leave out paths, IDs, dates, notes and clinical facts"
    )
    privacy.add_argument("--with-hiv", action="store_true", help="give each clinical risk factor a column of its own")
    export.set_defaults(run="tbdesk.cli.labels:write_labels")
    for action in (import_labels, export):
        action.add_argument("--task", choices=TASKS, default="tb", type=str.lower)

    import_people = people_actions.add_parser("import", help="register people, facts and tests from a sheet")
    import_people.set_defaults(run="tbdesk.cli.people:import_people")
    for action in (import_labels, import_people):
        action.add_argument("file", metavar="FILE", type=Path)
        action.add_argument("--dry-run", action="store_true", help="list every change, and make none")
        action.add_argument(
            "--skip-unusable", action="store_true", help="apply the other rows when some cannot be used"
        )
    for action in (import_labels, import_people, screen):
        action.add_argument(
            "--dates", choices=("day-first", "month-first"), type=str.lower, help="how the sheet writes 01/02/2024"
        )
        action.add_argument(
            "--move-studies", action="store_true", help="let a row of the sheet move a study to another person"
        )
