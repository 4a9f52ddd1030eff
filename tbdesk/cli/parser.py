"""The command line. Each command names its handler as text in `run`, so that help loads nothing heavy."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tbdesk import __version__
from tbdesk.cli.clinic_options import add_clinic_commands
from tbdesk.cli.model_options import add_model_commands
from tbdesk.cli.sheet_options import add_sheet_commands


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
    screen.add_argument("--pdf", metavar="DIR", type=Path, help="write a one-page report of each study here")
    screen.add_argument("--dicom", metavar="DIR", type=Path, help="write each result here as two DICOM objects")
    screen.add_argument("--send", action="store_true", help="store the results in the PACS of the settings")

    screen.set_defaults(run="tbdesk.cli.commands:screen")

    people = commands.add_parser("people", help="import or export people, their visits and tests")
    people_actions = people.add_subparsers(dest="action", required=True)
    add_sheet_commands(commands, screen, people_actions)
    add_clinic_commands(commands, people_actions)
    add_model_commands(commands)

    backup = commands.add_parser("backup", help="copy the workspace to a file")
    backup.add_argument("file", metavar="FILE", type=Path)
    backup.set_defaults(run="tbdesk.cli.commands:back_up")
    restore = commands.add_parser("restore", help="put a backup in the workspace's place")
    restore.add_argument("file", metavar="FILE", type=Path, nargs="?", help="the newest automatic backup, if left out")
    restore.set_defaults(run="tbdesk.cli.commands:restore")
    support = commands.add_parser("support", help="save the log and a self-test; it holds no patient's data")
    support.add_argument("file", metavar="FILE.zip", type=Path)
    support.set_defaults(run="tbdesk.cli.commands:support")

    if not words or not (words[0] in commands.choices or words[0].startswith("-")):
        if missing := [word for word in words if not Path(word).exists()]:
            parser.error(f"{missing[0]} is neither a file, a folder nor a command ({', '.join(commands.choices)})")
        return argparse.Namespace(command=None, paths=[Path(word) for word in words])
    return parser.parse_args(words, argparse.Namespace(paths=[]))
