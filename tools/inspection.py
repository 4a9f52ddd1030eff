"""What the inspection step learns from."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.geometry import POSES, Box, resized
from tbdesk.imaging.preparation import network_input, prepare
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.inspector import NOT_A_CHEST
from tbdesk.models.lungs import MASK_PX, LungFinder
from tbdesk.training import augmentation
from tbdesk.training.deep.export import export
from tbdesk.training.deep.fitting import fit
from tbdesk.training.networks import inspector
from tbdesk.training.recipes import NetworkRecipe
from tools import non_chest
from tools.public_sets import PublicFilm

_LEAST_CONFIDENCE = 0.7
_DISTANCE_MARGIN = 1.15
_DRAWS_A_KIND = 200

Group = tuple[np.ndarray, np.ndarray]
"""Features and their classes."""


def gather(
    backbone: keras.Model,
    films: Sequence[PublicFilm],
    others: Mapping[str, Sequence[PublicFilm]],
    scans: Sequence[Volume],
    lungs: LungFinder,
    recipe: NetworkRecipe,
) -> dict[str, Group]:
    """Features by kind of picture. The backbone is frozen, so each is computed once."""
    rng = np.random.default_rng(recipe.seed)
    chests = [resized(film.prepared().picture, MASK_PX) for film in films]

    def group(name: str, pictures: Iterable[tuple[np.ndarray, int]]) -> Group:
        inputs, classes = [], []
        for picture, its_class in tqdm(pictures, desc=name, mininterval=10):
            with contextlib.suppress(UnusableImage):  # Blank pictures never reach the network.
                inputs.append(network_input(prepare(non_chest.disguised(rng, picture)).picture, Box(), recipe.input_px))
                classes.append(its_class)
        return backbone.predict(np.stack(inputs), batch_size=64, verbose=0), np.array(classes)

    def negatives(count: int, make: Callable[[], np.ndarray]) -> list[tuple[np.ndarray, int]]:
        return [(varied(rng, make()), NOT_A_CHEST) for _ in range(count)]

    def pick(pictures: Sequence[np.ndarray]) -> np.ndarray:
        return pictures[int(rng.integers(len(pictures)))]

    sick = [varied(rng, _with_disease(rng, chest, lungs)) for chest in chests[::4]]
    upright = [*chests, *(varied(rng, chest) for chest in chests), *sick]
    poses = rng.integers(1, len(POSES), len(chests))
    made = negatives(len(chests) * 2 // 3, lambda: non_chest.made_from_film(rng, pick(chests)))
    groups = {
        "upright": group("upright", ((picture, 0) for picture in upright)),
        "posed": group("posed", ((POSES[pose].undone().correct(pick(upright)), pose) for pose in poses)),
        "made": group("made", made + negatives(len(chests) // 6, lambda: non_chest.drawn(rng))),
    }
    for kind, examples in others.items():
        pictures = [resized(example.prepared().picture, MASK_PX) for example in examples]
        drawn = negatives(_DRAWS_A_KIND, lambda: pick(pictures))  # noqa: B023
        if kind == "ct-slice":
            drawn += negatives(_DRAWS_A_KIND, lambda: non_chest.ct_slice(rng, scans[int(rng.integers(len(scans)))]))
        groups[kind] = group(kind, drawn)
    return groups


def train(
    backbone: keras.Model, groups: Mapping[str, Group], recipe: NetworkRecipe, checkpoint: Path, folder: Path
) -> Bundle:
    features, classes = (np.concatenate(part) for part in zip(*groups.values(), strict=True))

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        index = rng.integers(len(features))
        return features[index], classes[index]

    pose = inspector.pose_head(features)
    fit(pose, recipe, draw, keras.losses.SparseCategoricalCrossentropy(from_logits=True), checkpoint, Reporter())
    upright = groups["upright"][0]
    distance = inspector.distance_head(upright)
    heads = inspector.joined(pose, distance)
    # The backbone is the published one, unchanged, so only the heads are kept for further training.
    bundle = export(keras.Model(backbone.input, heads(backbone.output)), recipe, "inspection", folder, kept=heads)
    farthest = float(np.percentile(distance.predict(upright, verbose=0), 99.8))
    settings = {"least_confidence": _LEAST_CONFIDENCE, "greatest_distance": round(_DISTANCE_MARGIN * farthest, 2)}
    return bundle.saved(settings=settings)


def varied(rng: Generator, picture: np.ndarray) -> np.ndarray:
    if rng.random() < 0.3:
        picture = augmentation.lettered(rng, picture)
    picture = augmentation.moved(rng, [picture], degrees=8, zoom=(0.7, 1.15), shift=0.05)[0]
    return augmentation.retoned(rng, picture) if rng.random() < 0.6 else picture


def _with_disease(rng: Generator, chest: np.ndarray, lungs: LungFinder) -> np.ndarray:
    """Much of one lung whitened, or of both: the sickest must not be the ones turned away."""
    found = lungs.find(chest)
    if found.box != Box():
        return chest
    inside = found.shares.copy()
    if rng.random() < 0.6:
        inside[:, :: rng.choice([-1, 1])][:, : MASK_PX // 2] = 0
    for _ in range(rng.integers(3, 16)):
        chest = augmentation.with_opacity(rng, chest, inside)
    return chest
