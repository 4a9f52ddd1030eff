"""Trains the U-Net that outlines each lung and the heart in the lung crop.

Only Wingspan's films have a published heart, and no child's film has a mask. So a healthy film without a published
mask is model-labelled, and is used only if the maps network and the lung finder agree on its lungs.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
from keras import ops
from numpy.random import Generator

from tbdesk.imaging.geometry import Box, Overlay, resized
from tbdesk.imaging.preparation import WORKING_PX
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import GRAPH, Bundle, write_bundle
from tbdesk.models.graph import recipe_input, sigmoid
from tbdesk.models.lungs import LungFinder
from tbdesk.models.maps import MAP_PX, Mapper
from tbdesk.training import augmentation
from tbdesk.training.deep.export import lite_graph, load_weights
from tbdesk.training.deep.fitting import fit
from tbdesk.training.networks.unet import unet
from tbdesk.training.recipes import NetworkRecipe
from tools.findings.augmenting import Example, cropped
from tools.findings.films import MAPS, ORGANS, PLANE_PX, DescribedFilm

_RECIPE = NetworkRecipe("unet", 2 * MAP_PX, steps=1500, rate=3e-3, pretrained=False)
_SHARES = {"wingspan": 0.4, "shenzhen": 0.3, "kermany": 0.2, "nih": 0.1}
_LEAST_AGREEMENT = 0.93
_ORGANS = [MAPS.index(organ) for organ in ORGANS]


def labelled(data: Path, film: DescribedFilm, finder: LungFinder, mapper: Mapper) -> tuple[Example, Box] | None:
    """Returns a film with all three organs, and its crop, if they can be had."""
    prepared = film.prepared(data)
    planes, lesson, lungs = film.planes(data, prepared), film.lesson(), finder.find(prepared.picture)
    if film.source != "wingspan":
        maps, shape = mapper.maps(prepared.picture, lungs.crop), (PLANE_PX, PLANE_PX)
        smooth = [sigmoid(cv2.GaussianBlur(maps[organ], (0, 0), 1)) for organ in ORGANS]
        seen = np.dstack([Overlay(np.rint(255 * each).astype(np.uint8), lungs.crop).on_grid(shape) for each in smooth])
        one, other = seen[..., :2].max(axis=-1) > 127, lungs.overlay().on_grid(shape) > 127
        is_agreed = 2 * (one & other).sum() >= _LEAST_AGREEMENT * (one.sum() + other.sum())
        if not (is_agreed or film.mask):
            return None
        if film.mask:
            planes[..., _ORGANS[-1]] = seen[..., -1]
        else:
            planes[..., _ORGANS] = seen
        lesson.outside[_ORGANS] = 1, 1, 0.5 * (is_agreed and film.label == "normal")
    return Example(prepared.picture.astype(np.float16), planes, lesson), lungs.crop


def train(
    films: Sequence[tuple[str, Example, Box]], lungs: Bundle, folder: Path, checkpoint: Path, reporter: Reporter
) -> Bundle:
    """Starts from the lung finder's weights. Each film comes with its source and its crop."""
    groups = [[film for film in films if film[0] == source] for source in _SHARES]

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        group = groups[rng.choice(len(groups), p=list(_SHARES.values()))]
        _, example, crop = group[rng.integers(len(group))]
        picture = resized(example.picture.astype(np.float32), WORKING_PX // 2)
        both = resized(example.planes[..., _ORGANS[:2]].max(axis=-1) / np.float32(255), len(picture))
        for _ in range(rng.choice([0, 0, 1, 2, 3])):
            picture = augmentation.with_opacity(rng, picture, both)
        picture, planes, lesson = cropped(rng, example._replace(picture=picture), crop, _RECIPE.input_px)
        weights = np.broadcast_to(lesson.outside[_ORGANS], (MAP_PX, MAP_PX, len(ORGANS)))
        target = np.dstack([planes[..., _ORGANS] / np.float32(255), weights])
        return recipe_input(asdict(_RECIPE), augmentation.retoned(rng, picture), Box()), target

    keras.utils.set_random_seed(_RECIPE.seed)
    model, start = unet(_RECIPE.input_px, len(ORGANS)), unet(_RECIPE.input_px)
    load_weights(start, lungs)
    model.set_weights([*start.get_weights()[:-2], *model.get_weights()[-2:]])
    fit(model, _RECIPE, draw, _loss, checkpoint, reporter)
    files = {GRAPH: lite_graph(model, _RECIPE)}
    return write_bundle(folder, "anatomy", "network", asdict(_RECIPE), files).saved(maps=ORGANS)


def _loss(target: Any, logits: Any) -> Any:
    masks, weights = target[..., : len(ORGANS)], target[:, 0, 0, len(ORGANS) :]
    shares, points = ops.sigmoid(logits), (1, 2)
    dice = (2 * ops.sum(shares * masks, points) + 1) / (ops.sum(shares + masks, points) + 1)
    entropy = ops.mean(ops.binary_crossentropy(masks, logits, from_logits=True), points)
    return ops.sum(weights * (entropy + 1 - dice), axis=1)
