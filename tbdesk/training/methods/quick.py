"""The quick fine-tune: a correction to each network, chosen and measured by cross-validation."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from tbdesk.domain.language import Message
from tbdesk.evaluation.figures import auc
from tbdesk.imaging.geometry import resized
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import MEMBERS, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.classifiers import Network, combined_logit
from tbdesk.training.context import TrainingContext, networks_of
from tbdesk.training.data.example import Example
from tbdesk.training.data.loading import on_disk
from tbdesk.training.data.parallel import in_parallel
from tbdesk.training.data.splitting import fold_numbers, new_to
from tbdesk.training.methods.corrections import MILD, STRONG, Outcome, Outputs, cross_validate
from tbdesk.training.recipes import QuickRecipe


def tune(base: Bundle, recipe: QuickRecipe, films: Sequence[Example], folder: Path, context: TrainingContext) -> Bundle:
    """Returns a copy of `base`, with its hash and so its thresholds, if no correction helps."""
    networks = networks_of(base)
    outputs = [network_outputs(network, films, context) for network in networks]

    def by_study(logits: np.ndarray) -> dict[str, float]:
        return {films[row].study_id: float(logits[row]) for row in np.flatnonzero(judged).tolist()}

    def combined(logits: Sequence[np.ndarray]) -> np.ndarray:
        how = base.recipe["combine"] if base.kind == "ensemble" else "logit"
        return np.array([combined_logit(row, how) for row in zip(*logits, strict=True)])

    # The base is too sure of the patients that it learned from, so they teach, but do not judge.
    unseen = set(new_to(films, base.trained_on()))
    judged = np.array([film in unseen and film.has_class for film in films])
    context.known_logits[base.hash] = by_study(combined([each.plain_logits() for each in outputs]))
    outcomes = choose(outputs, fold_numbers(films, recipe.folds, recipe.seed), judged, context.reporter)
    if outcomes is None:
        return base.copied_to(folder)

    tuned = []
    for network, (arrays, logits) in zip(networks, outcomes, strict=True):
        place = folder / MEMBERS / f"{network.name}-tuned" if base.kind == "ensemble" else folder
        tuned.append(write_bundle(place, base.task, "adjusted", asdict(recipe), {WEIGHTS: packed(arrays)}, [network]))
        tuned[-1].save_out_of_fold(by_study(logits))
    bundle = tuned[0]
    if base.kind == "ensemble":
        bundle = write_bundle(
            folder, base.task, "ensemble", asdict(recipe) | {"combine": base.recipe["combine"]}, {}, tuned
        )
    bundle.save_out_of_fold(by_study(combined([each.logits for each in outcomes])))
    bundle.save_trained_on(film.study_id for film in films)
    return bundle


def network_outputs(network: Bundle, films: Sequence[Example], context: TrainingContext) -> Outputs:
    def run(model: Network, film: Example) -> tuple[np.ndarray, np.ndarray]:
        grid = model.cells(film.values, film.crop)
        inside = resized(film.lesion_mask[film.crop.slices(film.stored.shape)], len(grid)).ravel()
        is_known = len(grid) > 1 and (film.lesions or not film.is_abnormal)
        return grid.reshape(-1, grid.shape[-1]), inside if is_known else np.full_like(inside, np.nan)

    stage, rows = Message("Features of {name}", name=network.name), []
    for row, (cells, lesions) in enumerate(in_parallel(partial(Network, network), run, films, context.reporter, stage)):
        if not row:
            features = on_disk((len(films), *cells[:, 1:].shape), context.cache)
        features[row] = cells[:, 1:]
        rows.append((cells[:, 0].copy(), cells[:, 1:].mean(axis=0), lesions))
    logits, means, lesions = map(np.stack, zip(*rows, strict=True))
    classes = np.array([film.is_abnormal if film.has_class else np.nan for film in films], float)
    return Outputs(logits, features, means, lesions, classes)


def choose(
    outputs: Sequence[Outputs], folds: np.ndarray, judged: np.ndarray, reporter: Reporter
) -> list[Outcome] | None:
    """Returns each network's correction, or None if the networks are best left as they are."""

    def report(loss: float) -> None:
        reporter.step(Message("Fitting"), loss=loss)

    def best_for(rows: np.ndarray) -> list[Outcome]:
        is_case, count = outputs[0].classes[rows] == 1, max(1, int(rows.sum()))
        if len(set(is_case)) < 2:
            return plain
        plain_auc, mild_auc, strong_auc = (
            auc(is_case, np.mean([each.logits for each in outcomes], axis=0)[rows])
            for outcomes in (plain, mild, strong)
        )
        # One film that moves far in the ranking can bring this much AUC, by luck.
        if strong_auc > max(plain_auc, mild_auc) + 1 / count:
            return strong
        return mild if is_worth_keeping(mild_auc - plain_auc, plain_auc, count) else plain

    plain = [Outcome({}, each.plain_logits()) for each in outputs]
    mild, strong = ([cross_validate(each, folds, strength, report) for each in outputs] for strength in (MILD, STRONG))
    if (chosen := best_for(judged)) is plain:
        return None
    # A film must not help to choose the correction that scores it, or the lowest cases would look too safe.
    logits = np.empty((len(outputs), len(folds)))
    for held in (folds == number for number in np.unique(folds)):
        logits[:, held] = [each.logits[held] for each in best_for(judged & ~held)]
    return [outcome._replace(logits=row) for outcome, row in zip(chosen, logits, strict=True)]


def is_worth_keeping(gain: float, plain_auc: float, film_count: int) -> bool:
    """A few films cannot show the mild correction's small gain, so where AUC has room it gets the benefit of doubt."""
    return bool(gain > -2 * (1 - plain_auc) / np.sqrt(film_count))
