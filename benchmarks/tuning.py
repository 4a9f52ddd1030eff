"""What the quick fine-tune does: `python -m benchmarks.tuning [time] [halves] [site] [bound]`."""

import dataclasses
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from benchmarks.common import rate, tbdesk
from benchmarks.papers import labels_sheet
from benchmarks.sites import MADE_UP_SITE, REAL_SITES, films_at, outputs_at, shipped_scores
from tbdesk.evaluation.calibration import bounded_rule_out
from tbdesk.evaluation.figures import auc
from tbdesk.evaluation.records import TrainingReport
from tbdesk.jobs.progress import Reporter
from tbdesk.models.graph import sigmoid
from tbdesk.training.data.example import Example
from tbdesk.training.data.splitting import fold_numbers
from tbdesk.training.methods.corrections import Outputs
from tbdesk.training.methods.quick import choose
from tbdesk.training.recipes import QuickRecipe


class Tuned(NamedTuple):
    out_of_fold: np.ndarray
    others: np.ndarray
    """The scores of the films that were not taught."""
    is_changed: bool


def tuned(taught: Sequence[Outputs], others: Sequence[Outputs]) -> Tuned:
    examples = [Example("", str(row), str(label)) for row, label in enumerate(taught[0].classes)]
    folds = fold_numbers(examples, QuickRecipe.folds)
    if (outcomes := choose(taught, folds, np.ones(len(folds), bool), Reporter())) is None:
        return Tuned(shipped_scores(taught), shipped_scores(others), False)
    logits = [each.corrected_logits(outcome.arrays) for each, outcome in zip(others, outcomes, strict=True)]
    return Tuned(sigmoid(np.mean([each.logits for each in outcomes], axis=0)), sigmoid(np.mean(logits, axis=0)), True)


def on_halves(site: str, splits: int) -> tuple[float, float]:
    """Prints the means over random halves, each measured on the other half, and returns the AUC before and after."""
    outputs, rows = outputs_at(site), []
    is_case = outputs[0].classes == 1
    for first, second in StratifiedShuffleSplit(splits, test_size=0.5, random_state=0).split(is_case, is_case):
        taught, others = ([Outputs(*(array[half] for array in each)) for each in outputs] for half in (first, second))
        found, truth = tuned(taught, others), is_case[second]
        is_kept = found.others >= (bounded_rule_out(found.out_of_fold[is_case[first]], 0.9) or 0)
        areas = (auc(truth, shipped_scores(others)), auc(truth, found.others))
        rows.append((*areas, found.is_changed, is_kept[truth].mean(), 1 - is_kept[~truth].mean()))
    before, after, changed, kept, cleared = np.mean(rows, axis=0)
    print(
        f"{site}, {splits} halves: AUC {before:.4f} before, {after:.4f} after ({after - before:+.4f}); "
        f"changed in {changed:.0%}; asked for 90% sensitivity, it kept {kept:.1%} and cleared {cleared:.1%}",
        flush=True,
    )
    return before, after


def report_time() -> None:
    films = random.Random(0).sample(films_at(MADE_UP_SITE), 200)
    labels = random.Random(1).sample([film.label for film in films], 200)
    shuffled = [dataclasses.replace(film, label=label) for film, label in zip(films, labels, strict=True)]
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for title, chosen in (("true", films), ("shuffled", shuffled)):
            began = time.perf_counter()
            tbdesk(home, "train", "--name", title, "--labels", labels_sheet(home / "labels.csv", chosen))
            verdict = TrainingReport.unpacked((home / "models" / title / "report.json").read_bytes()).gain.verdict
            print(f"200 films, {title} labels: {time.perf_counter() - began:.1f} s, shown as {verdict}")


def report_halves() -> None:
    for site in REAL_SITES:
        on_halves(site, 20 if site == "Sakha" else 5)


def report_site() -> None:
    plain = [outputs_at(site) for site in ("Montgomery", "Shenzhen")]
    usual = auc(
        np.concatenate([each[0].classes == 1 for each in plain]), np.concatenate(list(map(shipped_scores, plain)))
    )
    before, after = on_halves(MADE_UP_SITE, 5)
    print(
        f"Without braids the AUC is {usual:.4f}, so {(after - before) / (usual - before):.0%} of the loss is won back"
    )


def simulated(rng: np.random.Generator, cases: int, healthy: int, artefact: float) -> Outputs:
    """Films of 36 cells. TB raises one cell's first feature; an artefact raises it too, along with the second."""
    classes = np.repeat([1.0, 0.0], [cases, healthy])
    count, rows = len(classes), np.arange(len(classes))
    features = rng.standard_normal((count, 36, 48), np.float32)
    features[rows, rng.integers(36, size=count), 0] += classes * rng.gamma(4, 1.2, count)
    features[rows, rng.integers(6, size=count), :2] += artefact * (rng.random((count, 1)) < 0.6)
    logits = 2 * features[..., 0] - 7
    return Outputs(logits, features, features.mean(axis=1), np.where(classes[:, None], np.nan, 0 * logits), classes)


def report_bound(trials: int = 200) -> None:
    """Tunes and sets the threshold on the same simulated films, and finds its true sensitivity on 4,000 new cases."""
    rng = np.random.default_rng(0)
    for title, artefact in (("nothing to learn", 0), ("an artefact to learn", 4)):
        fresh, found = simulated(rng, 4000, 0, artefact), []
        for _ in range(trials):
            result = tuned([simulated(rng, 59, 100, artefact)], [fresh])
            found.append(np.mean(result.others >= bounded_rule_out(result.out_of_fold[:59], 0.95)))
        held = rate(np.array(found) >= 0.95)
        print(f"59 cases, {title}: 95% sensitivity held in {held}; the mean was {np.mean(found):.1%}", flush=True)


def main() -> None:
    parts = {"time": report_time, "halves": report_halves, "site": report_site, "bound": report_bound}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
