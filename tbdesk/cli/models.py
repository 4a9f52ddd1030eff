"""The commands that train, measure and move models."""

import asyncio
import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator

from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk.models.modelling import Modelling, ranked
from tbdesk.desk.models.sampling import Purpose
from tbdesk.desk.models.training_queue import Queued, TrainingQueue
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message, tr
from tbdesk.domain.tasks import TASKS, task_named
from tbdesk.evaluation.descriptions import Description, describe_evaluation
from tbdesk.jobs.progress import Progress, ProgressBars
from tbdesk.reports.model_text import aligned
from tbdesk.training import backbones
from tbdesk.training.named_recipes import RECIPES, named
from tbdesk.training.recipe_settings import parse_settings


def train(arguments: Namespace) -> None:
    with open_modelling() as (modelling, bars), contextlib.closing(TrainingQueue(modelling.desk)) as queue:
        names = [arguments.name] if arguments.resume else _write_jobs(arguments, modelling, queue)

        said: set[str] = set()

        def show(progress: Progress) -> None:
            # The device is worth knowing before a long run. The other notes come with the report.
            if progress.note.startswith("Training on") and progress.note not in said:
                said.add(progress.note)
                say(tr(progress.note))
            bars(progress)

        queue.on_progress = show
        queued = asyncio.run(_run(queue, names))
        bars.close()
        reports = [job.report for job in queued if job.report]
        reports.sort(key=lambda report: (bool(modelling.open(report.name).refusal), -report.merit))
        for report in reports:
            print_description(modelling.describe(report.name))
        if failures := [f"{job.name}: {tr(job.message)}" for job in queued if not job.report]:
            raise UserError("\n".join(failures))
        if modelling.open(reports[0].name).refusal:
            say(tr("Stored, but it cannot be activated"))
        else:
            say(tr("Stored, and not activated. To use it: tbdesk models use {name}", name=reports[0].name))


def _write_jobs(arguments: Namespace, modelling: Modelling, queue: TrainingQueue) -> list[str]:
    task = task_named(arguments.task)
    named(task, arguments.recipe)  # A wrong name is refused before any sheet is read.
    examples, notes = modelling.gather(task, Purpose.TRAINING, arguments.labels)
    for note in notes:
        say(tr(note))
    weights = os.path.abspath(arguments.weights) if arguments.weights else ""
    settings = parse_settings(arguments.set)
    jobs = queue.plan(arguments.name, task, arguments.recipe, settings, examples, arguments.folds, weights)
    queue.write(jobs)
    return [job.name for job in jobs]


async def _run(queue: TrainingQueue, names: list[str]) -> list[Queued]:
    queued = [queue.start(name) for name in names]
    try:
        await queue.finish()
    except asyncio.CancelledError:
        queue.close()
        name = next(job.name for job in queued if job.state != "done")
        say("\n" + tr("To go on from the last checkpoint: tbdesk train --resume --name {name}", name=name))
        raise
    return queued


def evaluate(arguments: Namespace) -> None:
    if arguments.json:
        check_target(arguments.json, ".json")
    with open_modelling() as (modelling, bars):
        bundle = modelling.open(arguments.model)
        gathered = modelling.gather(TASKS[bundle.task], Purpose.LABELS, arguments.labels)
        [measured] = modelling.measure([bundle], gathered, bars)
    if arguments.threshold and measured.threshold:
        measured = measured._replace(threshold=arguments.threshold)
    evaluation = measured.evaluation()
    if arguments.json:
        write_whole(arguments.json, evaluation.as_json())
    print_description(describe_evaluation(evaluation))


def imageclef(arguments: Namespace) -> None:
    check_target(arguments.out, ".txt", ".csv")
    if arguments.out.resolve() == arguments.scans.resolve():
        raise UserError(Message("--out would replace the sheet of scans"))
    with open_modelling() as (modelling, bars):
        count = modelling.write_run(modelling.open(arguments.model), arguments.scans, arguments.out, bars)
    say(tr("{count} scans written to {path}", count=count, path=arguments.out))


def models_list(_: Namespace) -> None:
    with open_modelling() as (modelling, _bars):
        rows = [
            ("*" if each.is_active else "", each.name, each.task.name if each.task else "", each.rule_out, each.kind)
            for each in modelling.listing()
        ]
    print(aligned([("", tr("Model"), tr("Task"), tr("Rule-out"), tr("Kind")), *rows]))


def models_recipes(_: Namespace) -> None:
    print(
        aligned([(task.name, name, tr(each.about)) for task, known in RECIPES.items() for name, each in known.items()])
    )


def models_show(arguments: Namespace) -> None:
    with open_modelling() as (modelling, _):
        print_description([modelling.card(arguments.name), *modelling.describe(arguments.name)])


def models_use(arguments: Namespace) -> None:
    with open_modelling() as (modelling, _):
        modelling.activate(bundle := modelling.open(arguments.name))
        say(tr("{name} is now the {task} model.", name=bundle.name, task=bundle.task))
        if caution := modelling.caution(bundle):
            say(caution)


def models_back(arguments: Namespace) -> None:
    with open_modelling() as (modelling, _):
        modelling.go_back(task := TASKS[arguments.task])
        say(tr("The {task} model is now: {name}", task=task.name, name=modelling.active_name(task) or tr("none")))


def models_export(arguments: Namespace) -> None:
    check_target(arguments.file, ".zip", ".tbmodel")
    with open_modelling() as (modelling, _):
        modelling.export_model(arguments.name, arguments.file)


def models_import(arguments: Namespace) -> None:
    with open_modelling() as (modelling, _):
        say(tr("Stored as {name}, and not activated", name=modelling.import_model(arguments.file, arguments.name).name))


def models_delete(arguments: Namespace) -> None:
    with open_modelling() as (modelling, _):
        modelling.delete(arguments.name)


def models_rank(arguments: Namespace) -> None:
    task = TASKS[arguments.task]
    fixed = ("specificity", arguments.specificity) if arguments.specificity else ("sensitivity", arguments.sensitivity)
    with open_modelling() as (modelling, bars):
        bundles = [modelling.open(name, task) for name in arguments.names or modelling.names(task)]
        measured = modelling.measure(bundles, modelling.gather(task, Purpose.LABELS, arguments.labels), bars)
        table, _ = ranked(measured, *fixed, modelling.desk.settings.economy)
    print_description([table, *dict.fromkeys(tr(note) for each in measured for note in each.notes)])


def models_pack(arguments: Namespace) -> None:
    missing = backbones.pack(arguments.folder)
    say(tr("Packed into {folder}", folder=arguments.folder))
    if missing:
        say(tr("These could not be downloaded: {names}", names=", ".join(missing)))


def print_description(description: Description) -> None:
    for part in filter(None, description):
        print(part if isinstance(part, str) else aligned(part), end="\n\n")


@contextlib.contextmanager
def open_modelling() -> Iterator[tuple[Modelling, ProgressBars]]:
    with (
        open_desk() as desk,
        contextlib.closing(Modelling(desk)) as modelling,
        contextlib.closing(ProgressBars()) as bars,
    ):
        yield modelling, bars
