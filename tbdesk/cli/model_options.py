"""The options of the commands that train, measure and choose models."""

import argparse
from pathlib import Path
from typing import Any

from tbdesk.domain.tasks import TASKS


def add_model_commands(commands: Any) -> None:
    _add_training(commands)
    models = commands.add_parser("models", help="list, activate, rank and move models")
    _add_models(models.add_subparsers(dest="action", required=True))
    for name in ("train", "evaluate", "imageclef"):
        commands.choices[name].set_defaults(run=f"tbdesk.cli.models:{name}")
    commands.choices["calibrate"].set_defaults(run="tbdesk.cli.calibrate:calibrate")


def _add_training(commands: Any) -> None:
    train = commands.add_parser("train", help="train a model and store it; activates nothing")
    train.add_argument("--task", default="tb", type=str.lower, help=", ".join(TASKS))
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
    method = calibrate.add_mutually_exclusive_group()
    method.add_argument("--sensitivity", type=float, help="hold this among the known cases; 0.95 by default")
    method.add_argument(
        "--clear",
        type=float,
        nargs="?",
        const=0.6,
        help="clear this share of each machine's healthy films; 0.6 if bare",
    )
    method.add_argument("--match", action="store_true", help="be as strict as the present model is")
    method.add_argument("--threshold", type=_share, help="choose it yourself; its cost is recorded")
    calibrate.add_argument("--machine", help="only for this X-ray machine, as the report names it")
    calibrate.add_argument("--count-labels", action="store_true", help="count films that are only labelled TB as cases")
    calibrate.add_argument("--people-a-day", type=int, help="the clinic's usual day, if left out")
    calibrate.add_argument("--prevalence", type=_share, help="as a share, such as 0.01")
    calibrate.add_argument("--test-cost", type=float)
    calibrate.add_argument("--film-cost", type=float)
    change = calibrate.add_mutually_exclusive_group()
    change.add_argument("--apply", action="store_true")
    change.add_argument("--undo", action="store_true", help="take back the last calibration")
    change.add_argument("--history", action="store_true", help="list every calibration, also those undone")
    run = commands.add_parser("imageclef", help="write an ImageCLEF run file with an mdr or a tb-type model")
    run.add_argument(
        "scans", metavar="SCANS", type=Path, help="a folder of scans, or a sheet with their ages and sexes"
    )
    run.add_argument("--out", metavar="FILE", type=Path, required=True)
    calibrate.add_argument("--model", metavar="NAME", help="the active TB model, if left out")
    for command in (evaluate, run):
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
        action.add_argument("--task", choices=TASKS, default="tb")
    actions.add_parser("pack", help="download the backbones' weights, for a USB stick").add_argument(
        "folder", metavar="DIR", type=Path
    )
    for name, action in actions.choices.items():
        action.set_defaults(run=f"tbdesk.cli.models:models_{name}")


def _add_labels(command: argparse.ArgumentParser) -> None:
    text = "a labels sheet, or a folder of class-named folders; the workspace's own, if left out"
    command.add_argument("--labels", metavar="FILE", type=Path, action="append", default=[], help=text)


def _share(text: str) -> float:
    if not 0 < (share := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return share
