"""What runs in a job's child process: training a model and measuring it, or only scoring studies."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from tbdesk.domain.annotations import FOLDED_TASKS, LUNGS_TASK
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.domain.samples import Case, Sample, case_of
from tbdesk.domain.thresholds import Thresholds, fit_thresholds, upper_threshold
from tbdesk.evaluation import figures as evaluation
from tbdesk.evaluation.classes import Judged
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import Catalogue, ModelSet
from tbdesk.models.lungs import LungFinder
from tbdesk.training import building
from tbdesk.training.bench import Bench
from tbdesk.training.films import TrainingFilm, in_parallel, load_films, opinions
from tbdesk.training.job_file import Job
from tbdesk.training.recipes import Recipe
from tbdesk.training.splitting import check_enough, folds, patient_groups

REPORT = "report.json"
HELD_OUT_PARTS = 4
PNEUMONIA_RECALL = 0.98


def train(folder: Path, cache: Path, models: ModelSet, catalogue: Catalogue, reporter: Reporter) -> dict[str, Any]:
    """Stores the model and returns its report. It activates nothing."""
    job = Job.load(folder)
    bench = Bench(
        job.task, catalogue, reporter, weights_folder=Path(job.weights_folder) if job.weights_folder else None
    )
    with _child_process():
        if job.task in FOLDED_TASKS:
            place = folder / "model" / job.name
            bundle, report = _folded_job().train(job.recipe, job.samples, job.folds, place, cache, bench)
        else:
            bundle, report = _train_on_films(job, folder, models, bench)
        report |= {"name": job.name, "task": job.task, "variant": job.variant, "notes": reporter.notes}
        report |= {"refusal": bundle.refusal}
        write_whole(bundle.folder / REPORT, json.dumps(report).encode())
        for checkpoint in bundle.folder.rglob("*.npz"):
            checkpoint.unlink()
        place = catalogue.place_for(job.name)
        place.parent.mkdir(mode=0o700, exist_ok=True)
        bundle.folder.rename(place)
        return report


def _train_on_films(job: Job, folder: Path, models: ModelSet, bench: Bench) -> tuple[Bundle, dict[str, Any]]:
    films = load_films(job.samples, models, folder, bench.reporter)
    bench.groups = groups = patient_groups(films)
    check_enough(job.task, [(groups[film], film.sample.label) for film in films], job.folds)
    current = models.for_task(job.task)
    assert current
    seen = frozenset().union(*(bundle.trained_on() for bundle in (current, *building.check(job.recipe, bench))))
    unseen = _unseen(films, groups, seen)
    if len(unseen) < len(films):
        bench.reporter.note(
            f"{len(films) - len(unseen)} films are of patients whom {current.name} or the base model "
            "trained on, and were not held out"
        )
    held_out = [film for film in folds(unseen, groups, HELD_OUT_PARTS)[0] if job.task == LUNGS_TASK or film.has_class]
    if not held_out or (job.task != LUNGS_TASK and len({film.is_positive for film in held_out}) < 2):
        raise UserError(f"Too few of these films are new to {current.name} and the base model to measure a model on")
    bench.watched = held_out
    bundle = _built(job.recipe, films, held_out, folder / "model" / job.name, bench)
    report = (_measure_masks if job.task == LUNGS_TASK else _measure_scores)(bundle, current, held_out, bench)
    if job.folds and job.task != LUNGS_TASK:
        report["cross_validated"] = _cross_validated(job, films, unseen, folder, bench)
    return bundle, report | {"films": len(films), "current": current.name}


def judge(
    samples: Sequence[Sample], bundles: Sequence[Bundle], cache: Path, reporter: Reporter
) -> tuple[list[Judged], list[str], list[str]]:
    """As `score`, for folded models: their answers, the studies' IDs and the notes."""
    with _child_process():
        judged, study_ids = _folded_job().judge_unseen(samples, bundles, cache, reporter)
    return judged, study_ids, reporter.notes


def answer(samples: Sequence[Sample], bundle: Bundle, cache: Path, reporter: Reporter) -> Judged:
    with _child_process():
        return _folded_job().judge_all(samples, bundle, cache, reporter)


def _folded_job() -> ModuleType:
    from tbdesk.training import folded_job  # scikit-learn is slow to load.

    return folded_job


def score(
    samples: Sequence[Sample], bundles: Sequence[Bundle], models: ModelSet, scratch: Path, reporter: Reporter
) -> tuple[list[list[Case]], list[str]]:
    """Each model's cases, on the same films: those of patients whom none of the models trained on. Then the notes."""
    seen = frozenset().union(*(bundle.trained_on() for bundle in bundles))
    with _child_process():
        films = load_films(samples, models, scratch, reporter)
        groups = patient_groups(films)
        unseen = _unseen(films, groups, seen)
        if len(unseen) < len(films):
            reporter.note(
                f"Left out: {len(films) - len(unseen)} films that a model trained on, or of the same patients"
            )
        return [_cases(bundle, unseen, groups, reporter)[0] for bundle in bundles], reporter.notes


def _unseen(films: Sequence[TrainingFilm], groups: dict[TrainingFilm, str], seen: frozenset[str]) -> list[TrainingFilm]:
    known = {groups[film] for film in films if film.sample.study_id in seen}
    return [film for film in films if groups[film] not in known]


def _built(
    recipe: Recipe, films: Sequence[TrainingFilm], held_out: Sequence[TrainingFilm], folder: Path, bench: Bench
) -> Bundle:
    held_groups = {bench.groups[film] for film in held_out}
    taught = [film for film in films if bench.groups[film] not in held_groups]
    bundle = building.build(recipe, taught, folder, bench)
    if recipe.method != "ensemble":
        bundle.save_trained_on([*bundle.trained_on(), *(film.sample.study_id for film in taught)])
    return bundle


def _cases(
    bundle: Bundle, films: Sequence[TrainingFilm], groups: dict[TrainingFilm, str], reporter: Reporter
) -> tuple[list[Case], list[dict[str, float]]]:
    """With each film's scores from the members."""
    found = [(opinion.score, opinion.members) for opinion in opinions(bundle, films, reporter)]
    return [case_of(film.sample, given, groups[film]) for film, (given, _) in zip(films, found, strict=True)], [
        members for _, members in found
    ]


def _measure_scores(bundle: Bundle, current: Bundle, films: Sequence[TrainingFilm], bench: Bench) -> dict[str, Any]:
    new, member_scores = _cases(bundle, films, bench.groups, bench.reporter)
    old, _ = _cases(current, films, bench.groups, bench.reporter)
    for member in bundle.member_bundles() if bundle.kind == "ensemble" else ():
        if member.thresholds is None:
            member.saved(
                thresholds=Thresholds(
                    None,
                    upper_threshold(
                        [
                            scores[member.name]
                            for scores, case in zip(member_scores, new, strict=True)
                            if not case.is_positive
                        ]
                    ),
                )
            )
    bundle.saved(thresholds=thresholds_for(bench.task, new))
    bench.reporter.step("Comparing", auc=evaluation.auc(new))
    comparison = evaluation.compare(new, old)
    sides = {
        side: evaluation.figures(cases, 0.5) | {"specificity_at_90": evaluation.specificity_at(cases, 0.9)}
        for side, cases in (("new", new), ("old", old))
    }
    return sides | {"held_out": len(films), "gain": comparison, "verdict": comparison.verdict}


def thresholds_for(task: str, cases: Sequence[Case]) -> Thresholds:
    """A TB model gets no rule-out threshold here: only calibration, which a person applies, gives it one."""
    positive, negative = ([case.score for case in cases if case.is_positive == side] for side in (True, False))
    if task == "tb":
        return Thresholds(None, upper_threshold(negative))
    cut = fit_thresholds([positive], [1.0], PNEUMONIA_RECALL).rule_out or 0.0
    return Thresholds(cut, cut)


def _measure_masks(bundle: Bundle, current: Bundle, films: Sequence[TrainingFilm], bench: Bench) -> dict[str, Any]:
    def dice(finder: LungFinder, film: TrainingFilm) -> float:
        lungs, drawn = finder.find(film.picture), film.lungs > 0
        found = lungs.overlay().mask_on_grid(drawn.shape) > 0
        return float(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))

    def dices(model: Bundle) -> np.ndarray:
        return np.array(
            list(in_parallel(lambda: LungFinder(model), dice, films, bench.reporter, f"Masks of {model.name}"))
        )

    new, old = dices(bundle), dices(current)
    comparison = evaluation.compare_means(new - old)
    return {
        "new": {"dice": new.mean()},
        "old": {"dice": old.mean()},
        "held_out": len(films),
        "gain": comparison,
        "verdict": comparison.verdict,
    }


def _cross_validated(
    job: Job, films: Sequence[TrainingFilm], unseen: Sequence[TrainingFilm], folder: Path, bench: Bench
) -> dict[str, Any]:
    cases = []
    for number, fold in enumerate(folds(unseen, bench.groups, job.folds, seed=1), start=1):
        bench.watched = [film for film in fold if film.has_class]
        bundle = _built(job.recipe, films, fold, folder / "folds" / f"fold-{number}", bench)
        cases += _cases(bundle, bench.watched, bench.groups, bench.reporter)[0]
    return evaluation.figures(cases, 0.5) | {"folds": job.folds}


@contextlib.contextmanager
def _child_process() -> Iterator[None]:
    if hasattr(os, "nice"):
        os.nice(19)  # The window and screening come first.
    cv2.setNumThreads(1)
    try:
        yield
    except FloatingPointError as error:
        raise UserError(f"Training diverged: {error}. Try a lower rate") from error
    except OSError as error:
        raise UserError(f"The job failed: {error.strerror or error}") from error
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
            raise UserError("There was not enough memory. Try a smaller batch, as with batch=4") from error
        raise
