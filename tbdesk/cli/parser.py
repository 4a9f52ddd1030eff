"""The command line. It loads nothing heavy, so that help is instant."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tbdesk import __version__
from tbdesk.domain.annotations import LUNGS_TASK, TASKS


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tbdesk",
        usage="tbdesk [PATH...]\n       tbdesk COMMAND ...",
        description="Screens chest films for tuberculosis. With no command, opens the window on the given paths.",
        epilog="tbdesk supports a clinician and is not a certified medical device. TBDESK_HOME moves the workspace.",
    )
    parser.add_argument("--version", action="version", version=f"tbdesk {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="tbdesk")

    screen = commands.add_parser("screen", help="screen films and CT scans, and write a CSV in worklist order")
    screen.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="files or folders")
    screen.add_argument("--out", metavar="FILE.csv", type=Path, required=True)
    screen.add_argument("--model", metavar="NAME", help="see: tbdesk models list")
    screen.add_argument("--patients", metavar="FILE.csv", type=Path, help="a sheet of patient facts (CSV or xlsx)")
    screen.add_argument("--masks", metavar="DIR", type=Path, help="write lung masks here")
    screen.add_argument("--heatmaps", metavar="DIR", type=Path, help="write heatmaps here")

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
        action.add_argument("--task", choices=[*TASKS, LUNGS_TASK], default="tb", type=str.lower)

    commands.add_parser("models", help="list the TB models").add_argument("action", choices=["list"])
    commands.add_parser("backup", help="copy the workspace to a file").add_argument("file", metavar="FILE", type=Path)
    restore = commands.add_parser("restore", help="put a backup in the workspace's place")
    restore.add_argument("file", metavar="FILE", type=Path, nargs="?", help="the newest automatic backup, if left out")

    if not words or not (words[0] in commands.choices or words[0].startswith("-")):
        if missing := [word for word in words if not Path(word).exists()]:
            parser.error(f"{missing[0]} is neither a file, a folder nor a command ({', '.join(commands.choices)})")
        return argparse.Namespace(command=None, paths=[Path(word) for word in words])
    return parser.parse_args(words, argparse.Namespace(paths=[]))
