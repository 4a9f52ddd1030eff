"""Trains a model of films, gives it thresholds, and compares it with the active one on patients that it did not see."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task
from tbdesk.domain.thresholds import Thresholds, fit_thresholds, logit, upper_threshold
from tbdesk.evaluation import figures
from tbdesk.evaluation.predictions import Predictions
from tbdesk.evaluation.records import HeldOut, TrainingReport
from tbdesk.models.bundle import Bundle
from tbdesk.models.lungs import LungFinder
from tbdesk.training import building
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.parallel import in_parallel
from tbdesk.training.data.splitting import folds, new_to, without_patients_of
from tbdesk.training.predicting import measurable, predict
from tbdesk.training.recipes import EnsembleRecipe, QuickRecipe, Recipe

_HELD_OUT_PARTS = 4


def train(
    recipe: Recipe, films: Sequence[Example], fold_count: int, folder: Path, context: TrainingContext
) -> tuple[Bundle, TrainingReport]:
    task, current = context.task, context.active.for_task(context.task.name)
    assert current
    bases = building.check(recipe, context)
    unseen = measurable(films, [current])
    new_to_bases = set(new_to(films, frozenset().union(*(base.trained_on() for base in bases))))
    unseen = [film for film in unseen if film in new_to_bases]
    if len(unseen) < len(films):
        context.reporter.note(
            Message(
                "{count} films are of patients whom {name} or the base model trained on, and were not held out",
                count=len(films) - len(unseen),
                name=current.name,
            )
        )
    # The quick fine-tune scores every film out of fold, so it needs to keep none back.
    scores_all = isinstance(recipe, QuickRecipe)
    held_out = [
        film for film in (unseen if scores_all or not unseen else folds(unseen, _HELD_OUT_PARTS)[0]) if film.has_class
    ]
    if not held_out or (task.is_binary and len({film.label for film in held_out}) < 2):
        raise UserError(
            Message("Too few of these films are new to {name} and the base model to measure on", name=current.name)
        )
    if scores_all:
        recipe = replace(recipe, folds=fold_count) if isinstance(recipe, QuickRecipe) and fold_count else recipe
        bundle = building.build(recipe, films, folder, context)
    else:
        bundle = _built_without(held_out, recipe, films, folder, context)
    report = (_compare_masks if task.learns_masks else _compare_scores)(bundle, current, held_out, context)
    report.current, report.films, report.held_out = current.name, len(films), len(held_out)
    if isinstance(recipe, QuickRecipe):
        report.folds, report.is_unchanged = recipe.folds, bundle.hash == context.base(recipe.base).hash
    elif fold_count and task.is_binary:
        predictions = _cross_validated(recipe, films, unseen, fold_count, folder.parent / ".folds", context)
        report.folds, report.cross_validated = fold_count, figures.figures(predictions, 0.5)
        if not isinstance(recipe, EnsembleRecipe):
            logits = dict(zip(predictions.study_ids, map(logit, predictions.scores.tolist()), strict=True))
            bundle.save_out_of_fold({name: logits[name] for name in bundle.trained_on() & logits.keys()})
    return bundle, report


def thresholds_for(task: Task, predictions: Predictions) -> Thresholds:
    """A TB model gets no rule-out threshold here: only calibration, which a person applies, gives it one."""
    if task.recall is None:
        return Thresholds(None, upper_threshold(predictions.negative_scores.tolist()))
    cut = fit_thresholds([predictions.positive_scores.tolist()], [1.0], task.recall).rule_out or 0.0
    return Thresholds(cut, cut)


def _built_without(
    held_out: Sequence[Example], recipe: Recipe, films: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    taught = without_patients_of(films, held_out)
    bundle = building.build(recipe, taught, folder, replace(context, watched=held_out))
    if not isinstance(recipe, EnsembleRecipe):
        bundle.save_trained_on([*bundle.trained_on(), *(film.study_id for film in taught)])
    return bundle


def _compare_scores(
    bundle: Bundle, current: Bundle, films: Sequence[Example], context: TrainingContext
) -> TrainingReport:
    new, old = predict(bundle, films, context), predict(current, films, context)
    for member in bundle.member_bundles() if bundle.kind == "ensemble" else ():
        if member.thresholds is None:
            upper = upper_threshold(predict(member, films, context).negative_scores.tolist())
            member.saved(thresholds=Thresholds(None, upper))
    if bundle.thresholds is None:
        bundle.saved(thresholds=thresholds_for(context.task, new))
    context.reporter.step(Message("Comparing"), auc=figures.auc(new.is_positive, new.scores))

    def held_out(predictions: Predictions) -> HeldOut:
        rates = figures.figures(predictions, 0.5).values()
        return HeldOut(specificity_at_90=figures.specificity_at(predictions, 0.9), **rates)

    return TrainingReport(new=held_out(new), old=held_out(old), gain=figures.compare(new, old))


def _compare_masks(
    bundle: Bundle, current: Bundle, films: Sequence[Example], context: TrainingContext
) -> TrainingReport:
    def dice(finder: LungFinder, film: Example) -> float:
        drawn = film.lung_mask > 0
        found = finder.find(film.values).overlay().mask_on_grid(drawn.shape) > 0
        return float(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))

    def dices(model: Bundle) -> np.ndarray:
        stage = Message("Scoring with {name}", name=model.name)
        return np.array(list(in_parallel(lambda: LungFinder(model), dice, films, context.reporter, stage)))

    new, old = dices(bundle), dices(current)
    return TrainingReport(
        new=HeldOut(dice=float(new.mean())), old=HeldOut(dice=float(old.mean())), gain=figures.compare_means(new - old)
    )


def _cross_validated(
    recipe: Recipe,
    films: Sequence[Example],
    unseen: Sequence[Example],
    fold_count: int,
    folder: Path,
    context: TrainingContext,
) -> Predictions:
    joined = None
    for number, fold in enumerate(folds([film for film in unseen if film.has_class], fold_count, seed=1), start=1):
        predictions = predict(_built_without(fold, recipe, films, folder / f"fold-{number}", context), fold, context)
        joined = predictions if joined is None else joined.joined(predictions)
    assert joined
    return joined
