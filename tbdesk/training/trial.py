"""The self-test's training: small models, for a moment, on drawings. Nothing of them is kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.imaging.drawn_files import picture
from tbdesk.imaging.phantoms import chest
from tbdesk.jobs.progress import Reporter
from tbdesk.models.catalogue import DEFAULTS, Catalogue
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.lungs import LungFinder
from tbdesk.training import building, recipes
from tbdesk.training.bench import Bench
from tbdesk.training.examples import Example
from tbdesk.training.films import TrainingFilm


def without_tensorflow(folder: Path) -> str:
    films, bench = _set_up(folder)
    for name in ("quick", "svm-features"):
        _train(replace(recipes.named("tb", name), base="tb-cnn"), films, folder / name, bench)
    return "The quick fine-tune and an SVM"


def with_tensorflow(folder: Path) -> str:
    films, bench = _set_up(folder)
    _train(replace(recipes.named("tb", "baseline"), steps=2, batch=2, input_px=32), films, folder / "network", bench)
    return bench.reporter.notes[0]


def _set_up(folder: Path) -> tuple[list[TrainingFilm], Bench]:
    finder = LungFinder(Catalogue().open(DEFAULTS["lungs"]))
    films = [
        Example(picture(folder / f"{seed}.png", chest(seed, label == "tb")), "drawn", label).ready(finder)
        for seed, label in enumerate(("normal", "tb") * 4)
    ]
    return films, Bench("tb", Catalogue(), Reporter(), {film: film.sample.patient for film in films})


def _train(recipe: recipes.Recipe, films: list[TrainingFilm], folder: Path, bench: Bench) -> None:
    model = load_classifier(building.build(recipe, films, folder, bench))
    if not np.ptp([model.assess(film.picture, film.crop).logit for film in films]):
        raise UserError("The trained model gives every film the same score")
