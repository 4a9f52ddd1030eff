"""The commands that train, measure, calibrate and move models."""

import asyncio
import contextlib
import json
import os
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk.desk import Desk
from tbdesk.desk.models.modelling import Modelling, ranked
from tbdesk.desk.models.sampling import gather
from tbdesk.desk.models.training_queue import TrainingQueue
from tbdesk.domain.annotations import FOLDED_TASKS, MANY_LABELS
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.evaluation import calibration
from tbdesk.jobs.progress import ProgressBars
from tbdesk.models.transfer import export_model
from tbdesk.reports import folded_text, model_text
from tbdesk.training import backbones, recipes


def train(arguments: Namespace) -> None:
    async def run(desk: Desk, queue: TrainingQueue, bars: ProgressBars) -> None:
        names = [arguments.name]
        if not arguments.resume:
            recipes.named(arguments.task, arguments.recipe)
            samples, notes = gather(desk.records, arguments.task, "train", arguments.labels)
            for note in notes:
                say(note)
            weights = os.path.abspath(arguments.weights) if arguments.weights else ""
            jobs = queue.plan(
                arguments.name, arguments.task, arguments.recipe, arguments.set, samples, arguments.folds, weights
            )
            queue.write(jobs)
            names = [job.name for job in jobs]
        queue.on_progress = lambda progress: (
            say(progress.note) if progress.note.startswith("Training") else bars(progress)
        )
        queued = [queue.start(name) for name in names]
        try:
            await queue.finish()
        except asyncio.CancelledError:
            say(
                "\nTo go on from the last checkpoint: tbdesk train --resume --name "
                f"{next(job.name for job in queued if job.state != 'done')}"
            )
            raise
        bars.close()
        reports = [job.report for job in queued if job.report]
        reports.sort(key=lambda report: (bool(report["refusal"]), -_merit(report)))
        for report in reports:
            print(folded_text.describe_training(report), end="\n\n")
        if failures := [f"{job.name}: {job.message}" for job in queued if not job.report]:
            raise UserError("\n".join(failures))
        how = f"To use it: tbdesk models use {reports[0]['name']}"
        say("Stored, but it cannot be activated" if reports[0]["refusal"] else f"Stored, and not activated. {how}")

    with open_desk() as desk, contextlib.closing(TrainingQueue(desk)) as queue:
        asyncio.run(run(desk, queue, ProgressBars()))


def _merit(report: dict[str, Any]) -> float:
    if report["task"] in FOLDED_TASKS:
        return report["combined"][report.get("figure", "kappa")] or 0
    return report["new"].get("specificity_at_90", 0)


def evaluate(arguments: Namespace) -> None:
    if arguments.json:
        check_target(arguments.json, ".json")
    with _modelling() as (desk, modelling, bars):
        bundle = modelling.catalogue.open(arguments.model)
        gathered = gather(desk.records, bundle.task, "labels", arguments.labels)
        if bundle.task in MANY_LABELS:
            report = modelling.measure_classes(bundle, gathered, bars)
        else:
            [measured] = modelling.measure([bundle], gathered, bars)
            report = (measured if arguments.threshold is None else measured._replace(cut=arguments.threshold)).report()
    if arguments.json:
        write_whole(arguments.json, json.dumps(report, indent=1).encode())
    print((folded_text.describe_classes if bundle.task in MANY_LABELS else model_text.describe_evaluation)(report))


def imageclef(arguments: Namespace) -> None:
    check_target(arguments.out, ".txt", ".csv")
    if arguments.out.resolve() == arguments.scans.resolve():
        raise UserError("--out would replace the sheet of scans")
    with _modelling() as (_, modelling, bars):
        count = modelling.write_run(modelling.catalogue.open(arguments.model), arguments.scans, arguments.out, bars)
    say(f"{count} scans written to {arguments.out}")


def calibrate(arguments: Namespace) -> None:
    with _modelling() as (desk, modelling, bars):
        bundle = modelling.catalogue.open(arguments.model, "tb")
        if arguments.undo:
            modelling.undo_calibration(bundle)
            print(f"The rule-out threshold of {bundle.name} is {modelling.rule_out(bundle)} again")
            return
        calibration.check_sensitivity(arguments.sensitivity)
        calibrating = modelling.prepare_calibration(
            bundle, gather(desk.records, "tb", "best" if arguments.labels else "laboratory", arguments.labels), bars
        )
        bars.close()
        proposal, cases, current = (
            calibrating.propose(arguments.sensitivity),
            calibrating.measured.cases,
            calibrating.thresholds.rule_out,
        )
        setting = desk.settings.economy
        setting = setting._replace(
            **{name: value for name in setting._fields if (value := getattr(arguments, name)) is not None}
        )
        marks = dict.fromkeys(np.quantile([case.score for case in cases], np.linspace(0.1, 0.8, 8)).tolist(), "")
        marks |= {
            threshold: mark
            for threshold, mark in ((current, "now"), (proposal.rule_out, "proposed"))
            if threshold is not None
        }
        rows = [
            (*model_text.consequence_cells(calibration.consequences(cases, threshold, setting)), marks[threshold])
            for threshold in sorted(marks)
        ]
        print(
            f"For 1,000 people screened, at a prevalence of {setting.prevalence:.2%}, "
            f"{setting.test_cost:g} a test and {setting.film_cost:g} a film:"
        )
        print(
            model_text.aligned([(*model_text.CONSEQUENCE_TITLES, ""), *rows]),
            "",
            *calibrating.findings(),
            f"{proposal.explanation}.",
            sep="\n",
        )
        if proposal.rule_out is not None and arguments.apply:
            modelling.apply(calibrating, proposal.rule_out)
            print(f"Applied: the rule-out threshold is now {proposal.rule_out:.4g}. --undo takes it back.")
        elif proposal.rule_out is not None:
            print("Nothing was changed. --apply applies it.")


def models(arguments: Namespace) -> None:
    if arguments.action == "pack":
        missing = backbones.pack(arguments.folder)
        say(
            f"Packed into {arguments.folder}"
            + (f", without {', '.join(missing)}, which could not be downloaded" if missing else "")
        )
    elif arguments.action == "recipes":
        print(
            model_text.aligned(
                [(task, name, text) for task, known in recipes.RECIPES.items() for name, (_, text) in known.items()]
            )
        )
    else:
        with _modelling() as (desk, modelling, bars):
            _manage(arguments, desk, modelling, bars)


def _manage(arguments: Namespace, desk: Desk, modelling: Modelling, bars: ProgressBars) -> None:
    catalogue = modelling.catalogue
    match arguments.action:
        case "list":
            print(model_text.aligned([("", "Model", "Task", "Rule-out", "Kind"), *modelling.listing()]))
        case "show":
            print(modelling.describe(arguments.name))
        case "use":
            modelling.activate(bundle := catalogue.open(arguments.name))
            say(f"{bundle.name} is now the {bundle.task} model. {modelling.caution(bundle)}")
        case "back":
            modelling.go_back(arguments.task)
            say(f"The {arguments.task} model is now: {modelling.active_name(arguments.task) or 'none'}")
        case "export":
            check_target(arguments.file, ".zip", ".tbmodel")
            export_model(catalogue.open(arguments.name), arguments.file)
        case "import":
            say(f"Stored as {modelling.import_model(arguments.file, arguments.name).name}, and not activated")
        case "delete":
            modelling.delete(arguments.name)
        case "rank":
            bundles = [catalogue.open(name, arguments.task) for name in arguments.names] or modelling.of_task(
                arguments.task
            )
            measured = modelling.measure(
                bundles, gather(desk.records, arguments.task, "labels", arguments.labels), bars
            )
            bars.close()
            fixed, share = (
                ("sensitivity", arguments.sensitivity)
                if arguments.specificity is None
                else ("specificity", arguments.specificity)
            )
            print(
                model_text.aligned(ranked(measured, fixed, share, desk.settings.economy)[0]),
                *measured[0].notes,
                sep="\n",
            )


@contextlib.contextmanager
def _modelling() -> Iterator[tuple[Desk, Modelling, ProgressBars]]:
    with (
        open_desk() as desk,
        contextlib.closing(Modelling(desk)) as modelling,
        contextlib.closing(ProgressBars()) as bars,
    ):
        yield desk, modelling, bars
