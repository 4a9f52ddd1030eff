"""The network that draws the maps, and its loss."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from tbdesk.models.maps import MAP_PX, TOP_POINTS
from tools.findings.features import LEVELS_A_DEVIATION, Scaling, backbone_features
from tools.findings.films import FINDINGS, MAPS, Lesson

_POINTS_A_CELL = 4
_CELLS = MAP_PX // _POINTS_A_CELL
_RARE = keras.initializers.Constant(-4.0)  # Few points are lesion.
_POINTS = (1, 2)
_EMPHASES = np.array([2.0 if name in FINDINGS else 1.0 for name in MAPS], np.float32)
_FILM_WEIGHT = 0.4


def build(shapes: Sequence[tuple[int, ...]]) -> keras.Model:
    """Maps each TB network's grid of features, in levels, to rows by columns by MAPS of logits."""
    grids = [keras.Input(shape) for shape in shapes]
    projected = [layers.Dense(96)(grid * (1 / LEVELS_A_DEVIATION)) for grid in grids]
    joined = sum(each if each.shape[1] == _CELLS else ops.image.resize(each, (_CELLS, _CELLS)) for each in projected)
    cells = layers.SpatialDropout2D(0.2)(layers.ReLU()(joined))
    around = layers.Conv2D(64, 3, padding="same", activation="relu")(cells)
    points = layers.Dense(len(MAPS) * _POINTS_A_CELL**2, bias_initializer=_RARE)(ops.concatenate([cells, around], -1))
    rows = ops.reshape(points, (-1, _CELLS, _POINTS_A_CELL, _POINTS_A_CELL * len(MAPS)))
    return keras.Model(grids, ops.reshape(ops.swapaxes(rows, 1, 2), (-1, MAP_PX, MAP_PX, len(MAPS))))


def for_screening(model: keras.Model, shapes: Sequence[tuple[int, ...]], scalings: Sequence[Scaling]) -> keras.Model:
    """Takes the TB networks' outputs, of these shapes, laid end to end, and gives one map after another."""
    sizes = [int(np.prod(shape)) for shape in shapes]
    given, grids = keras.Input((sum(sizes),)), []
    for end, size, shape, scaling in zip(np.cumsum(sizes).tolist(), sizes, shapes, scalings, strict=True):
        features = backbone_features(ops.reshape(given[:, end - size : end], (-1, *shape)))
        grids.append(ops.clip((features - scaling.mean) * scaling.gain, -127, 127))
    return keras.Model(given, ops.transpose(model(grids), (0, 3, 1, 2)))


def target(planes: np.ndarray, lesson: Lesson) -> np.ndarray:
    """Keras takes one array as a target, so the lesson follows the planes as three more rows."""
    rows = np.zeros((len(lesson), MAP_PX, len(MAPS)), np.float32)
    for row, values in zip(rows, lesson, strict=True):
        row[0, : len(values)] = values
    return np.concatenate([planes / np.float32(255), rows])


def loss(targets: Any, logits: Any) -> Any:
    planes, (outside, truth, weight) = targets[:, :MAP_PX], ops.unstack(targets[:, MAP_PX:, 0], axis=1)
    missed = _EMPHASES * ops.mean(planes * ops.softplus(-logits), _POINTS)
    invented = outside * ops.mean((1 - planes) * ops.softplus(logits), _POINTS)
    shares, area = ops.sigmoid(logits), ops.sum(planes, _POINTS)
    dice = (2 * ops.sum(shares * planes, _POINTS) + 1) / (ops.sum(shares, _POINTS) + area + 1)
    map_losses = 2 * (missed + invented) + 0.5 * (1 - dice) * ops.cast(area > 1, "float32") * outside

    count = len(FINDINGS)
    points = ops.swapaxes(ops.reshape(logits[..., :count], (-1, MAP_PX**2, count)), 1, 2)
    film_logits = ops.mean(ops.top_k(points, TOP_POINTS, sorted=False)[0], axis=-1)
    film_losses = weight[:, :count] * ops.binary_crossentropy(truth[:, :count], film_logits, from_logits=True)
    return ops.sum(map_losses, axis=1) + _FILM_WEIGHT * ops.sum(film_losses, axis=1)
