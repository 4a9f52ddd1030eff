"""What the quick fine-tune does: `python -m benchmarks.tuning [time] [halves] [site]`."""

import dataclasses
import json
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder, tbdesk
from benchmarks.papers import labels_sheet
from tbdesk.domain.samples import case_of
from tbdesk.evaluation.figures import auc
from tbdesk.imaging.drawn_files import picture
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULTS, Catalogue
from tbdesk.models.lungs import LungFinder
from tbdesk.training import building, recipes
from tbdesk.training.bench import Bench
from tbdesk.training.examples import Example, public_set
from tbdesk.training.films import TrainingFilm, opinions
from tbdesk.training.splitting import folds


def unseen_films(data: Path) -> list[Example]:
    return public_set(data, "montgomery", "test") + public_set(data, "shenzhen", "validation", "test")


def braided(rng: np.random.Generator, film: np.ndarray) -> np.ndarray:
    """A made-up site where many people wear beaded braids that hang over the upper lungs."""
    shadow = np.zeros(film.shape, np.float32)
    for side in (-1, 1) if rng.random() < 0.7 else ():
        x, slant = 256 + side * rng.uniform(55, 110), side * rng.uniform(0, 0.25)
        for y in range(0, int(rng.uniform(130, 220)), 9):
            cv2.circle(
                shadow, (int(x + slant * y + rng.normal(0, 7)), y), int(rng.uniform(5, 10)), (rng.uniform(0.5, 1),), -1
            )
    return (film + cv2.GaussianBlur(shadow, (0, 0), 2) * 0.3 * (255 - film)).astype(np.uint8)


def ready(examples: Sequence[Example]) -> list[TrainingFilm]:
    finder = LungFinder(Catalogue().open("lungs"))
    return [example.ready(finder) for example in examples]


def scores_of(bundle: Bundle, films: Sequence[TrainingFilm]) -> dict[TrainingFilm, float]:
    return {film: opinion.score for film, opinion in zip(films, opinions(bundle, films, Reporter()), strict=True)}


def auc_of(scores: dict[TrainingFilm, float], films: Sequence[TrainingFilm]) -> float:
    return auc([case_of(film.sample, scores[film]) for film in films])


def tuned_on_halves(films: Sequence[TrainingFilm], splits: int) -> tuple[float, float]:
    """Mean AUC on the other half, before and after."""
    bench = Bench("tb", Catalogue(), Reporter(), {film: film.sample.patient for film in films})
    shipped, pairs = scores_of(bench.catalogue.open(DEFAULTS["tb"]), films), []
    for seed in range(splits):
        taught, tested = folds(films, bench.groups, 2, seed)
        with tempfile.TemporaryDirectory() as folder:
            tuned = building.build(recipes.named("tb"), taught, Path(folder) / "tuned", bench)
            pairs.append((auc_of(shipped, tested), auc_of(scores_of(tuned, tested), tested)))
    before, after = np.mean(pairs, axis=0)
    return before, after


def main() -> None:
    parts, data = sys.argv[1:] or ["time", "halves", "site"], data_folder()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        if "time" in parts:
            examples = random.Random(0).sample(unseen_films(data), 200)
            labels = random.Random(1).sample([example.label for example in examples], 200)
            shuffled = [
                dataclasses.replace(example, label=label) for example, label in zip(examples, labels, strict=True)
            ]
            for title, chosen in (("true", examples), ("shuffled", shuffled)):
                began = time.perf_counter()
                tbdesk(home, "train", "--name", title, "--labels", labels_sheet(home / "labels.csv", chosen))
                report = json.loads((home / "models" / title / "report.json").read_text())
                print(f"200 films, {title} labels: {time.perf_counter() - began:.1f} s, shown as {report['verdict']}")
        if "halves" in parts:
            print(
                "Montgomery, 10 splits: AUC {:.4f} before, {:.4f} after".format(
                    *tuned_on_halves(ready(public_set(data, "montgomery", "test")), 10)
                )
            )
        if "site" in parts:
            rng, examples = np.random.default_rng(0), unseen_films(data)
            plain = ready(examples)
            changed = [
                dataclasses.replace(
                    example, path=picture(home / f"{example.path.stem}.png", braided(rng, example.film().pixels))
                )
                for example in examples
            ]
            usual = auc_of(scores_of(Catalogue().open(DEFAULTS["tb"]), plain), plain)
            before, after = tuned_on_halves(ready(changed), 3)
            print(
                f"Made-up site, 3 splits: AUC {usual:.3f} without braids, {before:.3f} with, "
                f"{after:.3f} after; {(after - before) / (usual - before):.0%} won back"
            )


if __name__ == "__main__":
    main()
