"""What runs in a job's child process: training a model and measuring it, or only scoring studies."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import cv2

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message, as_message
from tbdesk.domain.tasks import TASKS
from tbdesk.evaluation.predictions import Predictions
from tbdesk.evaluation.records import TrainingReport
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.cross_validated import base_of
from tbdesk.training import building, recipes
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.loading import load
from tbdesk.training.data.splitting import check_enough, with_notes
from tbdesk.training.job_file import Job
from tbdesk.training.predicting import measurable, predict

REPORT = "report.json"


def train(folder: Path, context: TrainingContext, reporter: Reporter) -> TrainingReport:
    """Stores the model and returns its report. It activates nothing."""
    from tbdesk.training.methods import cross_validation, holding_out  # scikit-learn is slow to load.

    job = Job.load(folder)
    recipe, task, built = recipes.from_stored(job.recipe), TASKS[job.task], folder / "model" / job.name
    weights = Path(job.weights_folder) if job.weights_folder else None
    context = replace(
        context, task=task, classes=task.classes, reporter=reporter, weights_folder=weights, may_restart=True
    )
    with child_process():
        building.check(recipe, context)
        base = building.feature_base(recipe, built, context) if task.is_cross_validated else None
        examples = load(job.examples, asdict(recipe), base, context)
        check_enough(task, examples, job.folds, reporter.notes)
        if task.is_cross_validated:
            bundle, report = cross_validation.train(recipe, examples, job.folds, built, context, base)
        else:
            bundle, report = holding_out.train(recipe, examples, job.folds, built, context)
        report.name, report.task, report.variant = job.name, job.task, job.variant
        report.notes = list(map(as_message, reporter.notes))
        write_whole(bundle.folder / REPORT, report.packed())
        for checkpoint in bundle.folder.rglob("*.npz"):
            checkpoint.unlink()
        place = context.catalogue.place_for(job.name)
        place.parent.mkdir(mode=0o700, exist_ok=True)
        bundle.folder.rename(place)
        return report


def score(
    examples: Sequence[Example], bundles: Sequence[Bundle], context: TrainingContext, reporter: Reporter
) -> tuple[list[Predictions], list[str]]:
    """Returns each model's answers on the same studies, which none of them learned from, and then the notes."""
    context = replace(context, reporter=reporter)
    with child_process():
        if context.task.is_cross_validated:  # Each reads its own preparation of a study.
            loaded = [load(examples, bundle.recipe, base_of(bundle), context) for bundle in bundles]
        else:
            loaded = [load(examples, {}, None, context)] * len(bundles)
        usable = {example.study_id for example in measurable(loaded[0], bundles)}
        if left_out := len(loaded[0]) - len(usable):
            reporter.note(
                Message("Left out: {count} studies that a model trained on, or of the same patients", count=left_out)
            )
        usable = usable.intersection(*({example.study_id for example in each} for each in loaded))
        kept = [[example for example in each if example.study_id in usable] for each in loaded]
        return [predict(*pair, context) for pair in zip(bundles, kept, strict=True)], reporter.notes


def answer(examples: Sequence[Example], bundle: Bundle, context: TrainingContext, reporter: Reporter) -> Predictions:
    """Answers for every scan, as a run file must. The truth in its result means nothing."""
    context = replace(context, reporter=reporter)
    with child_process():
        loaded = load([replace(each, label=context.classes[0]) for each in examples], bundle.recipe, None, context)
        if len(loaded) < len(examples):
            raise with_notes(Message("A run file needs an answer for every scan"), reporter.notes)
        return predict(bundle, loaded, context)


@contextlib.contextmanager
def child_process() -> Iterator[None]:
    """Gives way to the window and to screening, and puts a job's usual failures into words."""
    if hasattr(os, "nice"):
        os.nice(19)
    cv2.setNumThreads(1)
    try:
        yield
    except OSError as error:
        raise UserError(Message("The job failed: {cause}", cause=error.strerror or str(error))) from error
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
            raise UserError(Message("There was not enough memory. Try a smaller batch, as with batch=4")) from error
        raise
