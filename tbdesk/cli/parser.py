"""The command line. It loads nothing heavy, so that help is instant."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tbdesk import __version__
from tbdesk.domain.annotations import MODEL_TASKS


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
        action.add_argument("--task", choices=MODEL_TASKS, default="tb", type=str.lower)

    _add_training(commands)
    _add_clinic(commands)
    _add_models(
        commands.add_parser("models", help="list, activate, rank and move models").add_subparsers(
            dest="action", required=True
        )
    )
    commands.add_parser("backup", help="copy the workspace to a file").add_argument("file", metavar="FILE", type=Path)
    restore = commands.add_parser("restore", help="put a backup in the workspace's place")
    restore.add_argument("file", metavar="FILE", type=Path, nargs="?", help="the newest automatic backup, if left out")

    if not words or not (words[0] in commands.choices or words[0].startswith("-")):
        if missing := [word for word in words if not Path(word).exists()]:
            parser.error(f"{missing[0]} is neither a file, a folder nor a command ({', '.join(commands.choices)})")
        return argparse.Namespace(command=None, paths=[Path(word) for word in words])
    return parser.parse_args(words, argparse.Namespace(paths=[]))


def _add_clinic(commands: Any) -> None:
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
    commands.add_parser("selftest", help="check this installation, with no data and no network")


def _add_training(commands: Any) -> None:
    train = commands.add_parser("train", help="train a model and store it; activates nothing")
    train.add_argument("--task", default="tb", type=str.lower, help=", ".join(MODEL_TASKS))
    train.add_argument("--name", required=True)
    train.add_argument("--recipe", default="", help="see: tbdesk models recipes")
    train.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="change the recipe; a,b,c sweeps"
    )
    train.add_argument("--folds", type=int, default=0, help="cross-validate; mdr, tb-type and modality always do, in 5")
    train.add_argument("--weights", metavar="DIR", type=Path, help="backbone weights from: tbdesk models pack")
    train.add_argument("--resume", action="store_true", help="go on with the stopped job of this name")

    evaluate = commands.add_parser("evaluate", help="measure a model on labelled films")
    evaluate.add_argument("--json", metavar="FILE", type=Path)
    evaluate.add_argument(
        "--threshold", type=_share, help="count scores from this one as positive; the rule-out by default"
    )

    calibrate = commands.add_parser(
        "calibrate", help="find this clinic's rule-out threshold; only reports, without --apply"
    )
    calibrate.add_argument("--sensitivity", type=float, default=0.95)
    calibrate.add_argument("--prevalence", type=_share, help="as a share, such as 0.01")
    calibrate.add_argument("--test-cost", type=float)
    calibrate.add_argument("--film-cost", type=float)
    change = calibrate.add_mutually_exclusive_group()
    change.add_argument("--apply", action="store_true")
    change.add_argument("--undo", action="store_true", help="take back the last calibration")
    run = commands.add_parser("imageclef", help="write an ImageCLEF run file with an mdr or a tb-type model")
    run.add_argument(
        "scans", metavar="SCANS", type=Path, help="a folder of scans, or a sheet with their ages and sexes"
    )
    run.add_argument("--out", metavar="FILE", type=Path, required=True)
    for command in (evaluate, calibrate, run):
        command.add_argument("--model", metavar="NAME", required=True)
    for command in (train, evaluate, calibrate):
        _add_labels(command)


def _add_models(actions: Any) -> None:
    actions.add_parser("list", help="every model; * marks the active ones")
    actions.add_parser("recipes", help="what train can build")
    for action, text in (
        ("show", "its figures"),
        ("use", "make it the active model for its task"),
        ("delete", "a stored model"),
    ):
        actions.add_parser(action, help=text).add_argument("name", metavar="NAME")
    back = actions.add_parser("back", help="go back to the model that was active before")
    send = actions.add_parser("export", help="to a file, for another clinic")
    send.add_argument("name", metavar="NAME")
    bring = actions.add_parser("import", help="from a file; activates nothing")
    bring.add_argument("--name", help="store it under another name")
    for action in (send, bring):
        action.add_argument("file", metavar="FILE", type=Path)
    rank = actions.add_parser("rank", help="by specificity at a sensitivity, or the reverse")
    rank.add_argument("names", metavar="NAME", nargs="*", help="all of the task, if left out")
    _add_labels(rank)
    fixed = rank.add_mutually_exclusive_group()
    fixed.add_argument("--sensitivity", type=_share, default=0.9)
    fixed.add_argument("--specificity", type=_share)
    for action in (back, rank):
        action.add_argument("--task", choices=MODEL_TASKS, default="tb")
    actions.add_parser("pack", help="download the backbones' weights, for a USB stick").add_argument(
        "folder", metavar="DIR", type=Path
    )


def _add_labels(command: argparse.ArgumentParser) -> None:
    text = "a labels sheet, or a folder of class-named folders; the workspace's own, if left out"
    command.add_argument("--labels", metavar="FILE", type=Path, action="append", default=[], help=text)


def _share(text: str) -> float:
    if not 0 < (share := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return share
