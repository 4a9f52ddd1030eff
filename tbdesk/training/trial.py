"""The self-test's training: small models, for a moment, on drawings. Nothing of them is kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import LUNGS, TB
from tbdesk.imaging.film import Film
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.preparation import prepare
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.kinds import load_model
from tbdesk.models.lungs import LungFinder
from tbdesk.training import building
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.loading import with_film
from tbdesk.training.recipes import NetworkRecipe, QuickRecipe, Recipe, SvmRecipe


def without_tensorflow(folder: Path) -> str:
    films = drawn_films(8)
    _train(QuickRecipe("tb-cnn", folds=2), films, folder / "quick")
    _train(SvmRecipe(kernel="linear", base="tb-cnn"), films, folder / "svm")
    return Message("The quick fine-tune and an SVM")


def with_tensorflow(folder: Path) -> str:
    recipe = replace(NetworkRecipe("baseline", 32, head="film", pretrained=False), steps=2, batch=2)
    return _train(recipe, drawn_films(8), folder / "network")[0]


def drawn_films(count: int) -> list[Example]:
    """Returns loaded examples, of which every second has TB."""
    finder, examples = LungFinder(Catalogue().open(LUNGS.default_model)), []
    for seed in range(count):
        prepared = prepare(film := Film(chest(seed, sick=bool(seed % 2))))
        example = Example(str(seed), str(seed), TB.classes[seed % 2])
        examples.append(with_film(example, film, prepared, finder.find(prepared.picture).crop))
    return examples


def _train(recipe: Recipe, films: list[Example], folder: Path) -> list[str]:
    """Returns the notes."""
    context = TrainingContext(TB)
    model = load_model(building.build(recipe, films, folder, context))
    if not np.ptp([model.margins(film.inputs)[1] for film in films]):
        raise UserError(Message("The trained model gives every film the same score"))
    return context.reporter.notes
