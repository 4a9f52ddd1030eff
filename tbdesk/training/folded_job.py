"""The jobs of the tasks that have folded models: MDR, TB type and modality."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tbdesk.domain.errors import UserError
from tbdesk.domain.samples import Sample
from tbdesk.evaluation.classes import Judged
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import MEMBERS, Bundle
from tbdesk.models.folded import base_of
from tbdesk.training import building, folding
from tbdesk.training.bench import Bench
from tbdesk.training.recipes import Recipe
from tbdesk.training.splitting import check_enough, with_copies_joined
from tbdesk.training.subjects import Pupil, load_pupils


def train(
    recipe: Recipe, samples: Sequence[Sample], folds: int, folder: Path, cache: Path, bench: Bench
) -> tuple[Bundle, dict[str, Any]]:
    base = next(iter(building.check(recipe, bench)), None)
    if recipe.preparation == "cnn-features" and base is None:
        base = building.load_deep().feature_extractor(recipe, folder / MEMBERS / recipe.architecture, bench)
    pupils = with_copies_joined(load_pupils(samples, asdict(recipe), base, cache, bench.reporter))
    check_enough(bench.task, [(pupil.patient, pupil.label) for pupil in pupils], folds, bench.reporter.notes)
    return folding.train_folded(recipe, pupils, folds, folder, bench, base)


def judge_unseen(
    samples: Sequence[Sample], bundles: Sequence[Bundle], cache: Path, reporter: Reporter
) -> tuple[list[Judged], list[str]]:
    """Each model's answers on the same studies, with their IDs: those of patients whom none of them trained on."""
    seen = frozenset().union(*(bundle.trained_on() for bundle in bundles))
    known = {sample.patient for sample in samples if sample.study_id in seen}
    unseen = [sample for sample in samples if sample.patient not in known]
    if len(unseen) < len(samples):
        reporter.note(
            f"Left out: {len(samples) - len(unseen)} studies that a model trained on, or of the same patients"
        )
    loaded = [load_pupils(unseen, bundle.recipe, base_of(bundle), cache, reporter) for bundle in bundles]
    shared = set.intersection(*({pupil.study_id for pupil in pupils} for pupils in loaded))
    loaded = [[pupil for pupil in pupils if pupil.study_id in shared] for pupils in loaded]
    if len({pupil.label for pupil in loaded[0]}) < 2:
        raise UserError(". ".join(["Studies of at least two labels are needed to measure on", *reporter.notes]))
    judged = [_judged(bundle, pupils, reporter) for bundle, pupils in zip(bundles, loaded, strict=True)]
    return judged, [pupil.study_id for pupil in loaded[0]]


def judge_all(samples: Sequence[Sample], bundle: Bundle, cache: Path, reporter: Reporter) -> Judged:
    """For a run file, which must answer for every scan. Its truth means nothing."""
    unlabelled = [sample._replace(label=bundle.recipe["labels"][0]) for sample in samples]
    pupils = load_pupils(unlabelled, bundle.recipe, None, cache, reporter)
    if len(pupils) < len(samples):
        raise UserError(f"A run file needs an answer for every scan. {reporter.notes[-1]}")
    return _judged(bundle, pupils, reporter)


def _judged(bundle: Bundle, pupils: Sequence[Pupil], reporter: Reporter) -> Judged:
    return folding.judge(bundle, pupils, lambda done: reporter.step(f"Scoring with {bundle.name}", done, len(pupils)))
