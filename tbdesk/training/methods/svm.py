"""SVMs on pixels or on a network's features, stored as arrays."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from tbdesk.domain.errors import UserError
from tbdesk.models.bundle import WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.classifiers import kernel
from tbdesk.models.graph import recipe_input
from tbdesk.training import augmentation
from tbdesk.training.bench import Bench
from tbdesk.training.films import TrainingFilm, opinions
from tbdesk.training.recipes import Recipe
from tbdesk.training.splitting import folds

MOST_FILMS = 10_000
MOST_PIXEL_FILMS = 2_000


def train_svm(base: Bundle | None, recipe: Recipe, films: Sequence[TrainingFilm], folder: Path, bench: Bench) -> Bundle:
    films, settings = [film for film in films if film.has_class], asdict(recipe)
    if len(films) > (limit := MOST_FILMS if base else MOST_PIXEL_FILMS):
        raise UserError(f"This SVM takes at most {limit:,} training films, since its memory grows with their square")
    if base:
        vectors = np.stack([opinion.features for opinion in opinions(base, films, bench.reporter)])
        mean, scale = vectors.mean(axis=0), vectors.std(axis=0) + 0.05 * vectors.std()
    else:
        rng = np.random.default_rng(recipe.seed)
        vectors = np.stack([recipe_input(settings, film.picture, film.crop).ravel() for film in films])
        if recipe.augmentation != "none":
            mirrored = [
                augmentation.noisy(rng, vector.reshape(recipe.input_px, -1)[:, ::-1], recipe.noise_share, 0.1).ravel()
                for vector in vectors
            ]
            vectors, films = np.concatenate([vectors, mirrored]), films * 2
        mean, scale = vectors.mean(axis=0), np.ones(vectors.shape[1], np.float32)
    vectors = (vectors - mean) / scale
    length = np.sqrt(np.einsum("ij,ij->", vectors, vectors) / len(vectors))
    vectors /= length
    bench.reporter.step("Fitting the SVM")
    products = vectors @ vectors.T
    similarities = kernel(settings, products, np.add.outer(products.diagonal(), products.diagonal()))
    classes = np.array([film.is_positive for film in films])

    def fitted(rows: np.ndarray) -> SVC:
        return SVC(C=recipe.cost, kernel="precomputed", class_weight="balanced").fit(
            similarities[np.ix_(rows, rows)], classes[rows]
        )

    # Platt's scaling, on margins of films that each SVM did not see.
    margins = np.empty(len(films))
    for held in map(set, folds(films, bench.groups, 4)):
        part = np.array([film in held for film in films])
        margins[part] = fitted(~part).decision_function(similarities[np.ix_(part, ~part)])
    scaling = LogisticRegression(C=100, class_weight="balanced").fit(margins[:, None], classes)
    machine, slope = fitted(np.ones(len(films), bool)), max(scaling.coef_[0, 0], 1e-3)
    arrays = {
        "mean": mean,
        "scale": scale * length,
        "support": vectors[machine.support_].astype(np.float16),
        "weights": machine.dual_coef_[0] * slope,
        "bias": machine.intercept_ * slope + scaling.intercept_,
    }
    return write_bundle(
        folder,
        bench.task,
        "svm",
        settings,
        {WEIGHTS: packed(arrays)},
        [base] if base else [],
        shared=[base] if base and base.folder.parent == folder.parent else [],
    )
