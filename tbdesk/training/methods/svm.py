"""Support vector machines, stored as arrays."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.models.bundle import WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.classifiers import kernel
from tbdesk.models.graph import recipe_input
from tbdesk.training import augmentation
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example, truth_of
from tbdesk.training.data.splitting import fold_numbers
from tbdesk.training.predicting import opinions
from tbdesk.training.recipes import SvmRecipe

MOST_STUDIES = 10_000
MOST_PIXEL_FILMS = 2_000


class _Space:
    """The training vectors, scaled to a mean squared length of 1, and how alike each two are."""

    def __init__(self, recipe: SvmRecipe, vectors: np.ndarray) -> None:
        self._recipe = recipe
        self.mean, self.scale = standardising(vectors)
        if recipe.preparation == "pixels":
            self.scale = np.ones_like(self.scale)
        self.vectors = (vectors - self.mean) / self.scale
        length = np.sqrt(np.einsum("ij,ij->", self.vectors, self.vectors) / len(vectors)) or 1
        self.vectors /= length
        self.scale *= length
        products = self.vectors @ self.vectors.T
        self.similarities = kernel(asdict(recipe), products, np.add.outer(products.diagonal(), products.diagonal()))

    def fit(self, is_positive: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """Returns a weight for each vector, and the bias. Only `rows` are learned from."""
        rows = np.arange(len(is_positive)) if rows is None else np.flatnonzero(rows)
        weights = np.zeros(len(is_positive), np.float32)
        if len(set(is_positive[rows])) < 2:
            return weights, -1.0
        machine = SVC(C=self._recipe.cost, kernel="precomputed", class_weight="balanced")
        machine.fit(self.similarities[np.ix_(rows, rows)], is_positive[rows])
        weights[rows[machine.support_]] = machine.dual_coef_[0]
        return weights, float(machine.intercept_[0])

    def packed(self, weights: np.ndarray, bias: np.ndarray) -> dict[str, bytes]:
        """Takes a column of weights for each output."""
        support = self.vectors
        if self._recipe.kernel == "linear":  # One vector for each output does the same, and is no patient's.
            support, weights = weights.T @ support, np.eye(len(bias), dtype=np.float32)
        is_used = weights.any(axis=1)
        support = support[is_used].astype(np.float16 if self._recipe.preparation == "pixels" else np.float32)
        arrays = {"mean": self.mean, "scale": self.scale, "support": support, "weights": weights[is_used], "bias": bias}
        return {WEIGHTS: packed(arrays)}


def train_on_vectors(recipe: SvmRecipe, examples: Sequence[Example], folder: Path, context: TrainingContext) -> Bundle:
    """Fits each class against the rest, on measurements with age and sex."""
    _check_count(examples, MOST_STUDIES)
    space = _Space(
        recipe, np.stack([np.concatenate([each.values, each.person]) for each in examples], dtype=np.float32)
    )
    truth = truth_of(examples, context.classes)
    weights, bias = zip(*(space.fit(truth == place) for place in range(len(context.classes))), strict=True)
    files = space.packed(np.column_stack(weights), np.array(bias, np.float32))
    return write_bundle(folder, context.task.name, "vector-svm", asdict(recipe), files)


def train_on_films(
    base: Bundle | None, recipe: SvmRecipe, films: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    """Fits on the features of `base`, or with none on pixels."""
    films = [film for film in films if film.has_class]
    _check_count(films, MOST_STUDIES if base else MOST_PIXEL_FILMS)
    if base:
        vectors = [opinion.features for opinion in opinions(base, films, context.reporter)]
    else:
        pictures = [recipe_input(asdict(recipe), film.values, film.crop) for film in films]
        if recipe.augmentation != "none":
            rng = np.random.default_rng(recipe.seed)
            pictures += [augmentation.noisy(rng, picture[:, ::-1], recipe.noise_share, 0.1) for picture in pictures]
            films *= 2
        vectors = [picture.ravel() for picture in pictures]
    context.reporter.step(Message("Fitting"))
    space, is_positive = _Space(recipe, np.stack(vectors)), truth_of(films, context.classes) == 1

    # Platt's scaling turns a margin into a logit. It is fitted on the margins of films that each SVM did not see.
    numbers, margins = fold_numbers(films, 4), np.empty(len(films))
    for number in np.unique(numbers):
        weights, bias = space.fit(is_positive, numbers != number)
        margins[numbers == number] = space.similarities[numbers == number] @ weights + bias
    scaling = LogisticRegression(C=100, class_weight="balanced").fit(margins[:, None], is_positive)
    (weights, bias), slope = space.fit(is_positive), max(float(scaling.coef_[0, 0]), 1e-3)
    files = space.packed(weights[:, None] * slope, bias * slope + scaling.intercept_)
    members = [base] if base else []
    shared = [member for member in members if member.folder.parent == folder.parent]
    return write_bundle(folder, context.task.name, "svm", asdict(recipe), files, members, shared)


def standardising(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's mean and scale. What never varied, such as an age that nobody recorded, gets no weight."""
    spread = vectors.std(axis=0)
    return vectors.mean(axis=0), np.where(spread > 1e-6, spread + 0.05 * np.median(spread), 1e9).astype(np.float32)


def _check_count(examples: Sequence[Example], limit: int) -> None:
    if len(examples) > limit:
        raise UserError(
            Message("This SVM takes at most {limit:,} studies, since its memory grows with their square", limit=limit)
        )
