"""The quick fine-tune: a correction to each network, chosen and measured by cross-validation."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from tbdesk.domain.language import Message
from tbdesk.evaluation.figures import auc
from tbdesk.models.bundle import MEMBERS, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.classifiers import Network, combined_logit
from tbdesk.training.context import TrainingContext, networks_of
from tbdesk.training.data.example import Example
from tbdesk.training.data.parallel import in_parallel
from tbdesk.training.data.splitting import fold_numbers, new_to
from tbdesk.training.methods.corrections import Cells, Outcome, cross_validate, film_cells
from tbdesk.training.recipes import QuickRecipe


def tune(base: Bundle, recipe: QuickRecipe, films: Sequence[Example], folder: Path, context: TrainingContext) -> Bundle:
    """Returns a copy of `base`, with its hash and so its thresholds, if no correction helps."""
    networks, cells = networks_of(base), []
    for network in networks:
        stage = Message("Features of {name}", name=network.name)
        cells.append(
            Cells.joined(list(in_parallel(partial(Network, network), film_cells, films, context.reporter, stage)))
        )

    def by_study(logits: np.ndarray) -> dict[str, float]:
        return {films[row].study_id: float(logits[row]) for row in np.flatnonzero(judged).tolist()}

    def combined(logits: Sequence[np.ndarray]) -> np.ndarray:
        how = base.recipe["combine"] if base.kind == "ensemble" else "logit"
        return np.array([combined_logit(row, how) for row in zip(*logits, strict=True)])

    # The base is too sure of the patients that it learned from, so they teach, but do not judge.
    unseen = set(new_to(films, base.trained_on()))
    judged = np.array([film in unseen and film.has_class for film in films])
    context.known_logits[base.hash] = by_study(combined([each.plain_logits() for each in cells]))
    outcome = choose(cells, fold_numbers(films, recipe.folds, recipe.seed), judged, context)
    if outcome is None:
        return base.copied_to(folder)

    tuned = []
    for network, arrays, logits in zip(networks, outcome.arrays, outcome.logits, strict=True):
        place = folder / MEMBERS / f"{network.name}-tuned" if base.kind == "ensemble" else folder
        tuned.append(write_bundle(place, base.task, "adjusted", asdict(recipe), {WEIGHTS: packed(arrays)}, [network]))
        tuned[-1].save_out_of_fold(by_study(logits))
    bundle = tuned[0]
    if base.kind == "ensemble":
        bundle = write_bundle(
            folder, base.task, "ensemble", asdict(recipe) | {"combine": base.recipe["combine"]}, {}, tuned
        )
    bundle.save_out_of_fold(by_study(combined(outcome.logits)))
    bundle.save_trained_on(film.study_id for film in films)
    return bundle


def choose(cells: Sequence[Cells], folds: np.ndarray, judged: np.ndarray, context: TrainingContext) -> Outcome | None:
    """Returns the best correction, or None unless one beats the networks as they are."""

    def quality(logits: Sequence[np.ndarray]) -> float:
        return auc(cells[0].classes[judged] == 1, np.mean(logits, axis=0)[judged])

    def report(loss: float) -> None:
        context.reporter.step(Message("Fitting"), loss=loss)

    best = max(cross_validate(cells, folds, report), key=lambda outcome: quality(outcome.logits))
    gain = quality(best.logits) - quality([each.plain_logits() for each in cells])
    return best if is_worth_keeping(gain, int(judged.sum())) else None


def is_worth_keeping(gain: float, film_count: int) -> bool:
    """One film that moves far in the ranking can bring some AUC by luck."""
    return gain > 1 / film_count
