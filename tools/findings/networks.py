"""A lesion-map network with fine maps, and its loss."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from tbdesk.models.classifiers import MAP_PX, POINTS_A_CELL, TOP_POINTS, top_cells
from tbdesk.training import backbones
from tbdesk.training.networks import dinov2, efficientnet
from tools.findings.films import FINDINGS, MAPS, SCORED
from tools.findings.plans import Network

_RARE = keras.initializers.Constant(-4.0)  # Few cells are lesion; starting there spares the backbone a first shock.
_POINTS = (1, 2)


def build(network: Network, weights_folder: Path | None = None, pretrained: bool = False) -> keras.Model:
    """Gives each cell's TB logit, and then its share of the fine maps."""
    weights = backbones.load(network.architecture, weights_folder) if pretrained else None
    if network.architecture == "efficientnet":
        body = efficientnet.backbone(network.input_px, weights)
    else:
        width = 768 if network.architecture == "dinov2-base" else dinov2.WIDTH
        body = dinov2.backbone(network.input_px, (8, 12), weights, width, network.skip_share)
    pictures = keras.Input((network.input_px, network.input_px, 1))
    hidden = layers.Conv2D(128, 1, activation="gelu", name="hidden")(body(pictures))
    cells = layers.Conv2D(1, 3, padding="same", bias_initializer=_RARE, dtype="float32", name="cells")(hidden)
    mixed = layers.Conv2D(96, 3, padding="same", activation="relu", name="mixed")(hidden)
    points = layers.Conv2D(len(MAPS) * POINTS_A_CELL**2, 1, bias_initializer=_RARE, dtype="float32", name="points")
    return keras.Model(pictures, [cells, points(mixed)])


def outputs(model: keras.Model, pictures: Any, training: bool = False) -> tuple[Any, Any, Any]:
    """The cells, the fine maps as screening reads them, and the film's logit for each of SCORED."""
    cells, points = model(pictures, training=training)
    side = cells.shape[1]
    points = ops.reshape(points, (-1, side, side, POINTS_A_CELL, POINTS_A_CELL, len(MAPS)))
    maps = ops.reshape(ops.swapaxes(points, 2, 3), (-1, side * POINTS_A_CELL, side * POINTS_A_CELL, len(MAPS)))
    maps = ops.image.resize(maps, (MAP_PX, MAP_PX))
    logits = [_top_mean(cells, top_cells(side**2)), _top_mean(maps[..., : len(FINDINGS)], TOP_POINTS)]
    return cells, maps, ops.concatenate(logits, axis=1)


def label_loss(given: tuple[Any, Any, Any], batch: dict[str, Any], favours_small: bool) -> Any:
    cells, maps, logits = given
    planes = ops.cast(batch["planes"], "float32") / 255
    lesions = ops.image.resize(planes[..., :1], cells.shape[1:3], antialias=True)
    outside = batch["outside"][:, None, None]
    emphasis = 3.0
    if favours_small:
        emphasis = ops.clip(0.12 / (ops.mean(lesions, _POINTS, keepdims=True) + 1e-6), 3, 12)
    loss = 2 * ops.sum(_point_loss(lesions, cells, emphasis, outside[..., :1]), axis=1)
    if favours_small:  # The cells on and beside a lesion must give its film a high score by themselves.
        near = ops.max_pool(lesions, 3, 1, "same") > 0.2
        found = _top_mean(ops.where(near, cells, -30.0), top_cells(cells.shape[1] ** 2))[:, 0]
        is_judged = ops.cast(ops.sum(ops.cast(near, "int32"), (1, 2, 3)) >= top_cells(cells.shape[1] ** 2), "float32")
        loss += 0.5 * is_judged * ops.softplus(-found)

    targets, outside = planes[..., 1:], outside[..., 1:]
    emphases = np.array([2.0] * len(FINDINGS) + [1.0] * (len(MAPS) - len(FINDINGS)), np.float32)
    loss += 2 * ops.sum(_point_loss(targets, maps, emphases, outside), axis=1)
    shares, area = ops.sigmoid(maps), ops.sum(targets, _POINTS)
    dice = (2 * ops.sum(shares * targets, _POINTS) + 1) / (ops.sum(shares, _POINTS) + area + 1)
    loss += 0.5 * ops.sum((1 - dice) * ops.cast(area > 1, "float32") * batch["outside"][:, 1:], axis=1)

    weights = batch["weight"] * np.array([1.0] + [0.25] * (len(SCORED) - 1), np.float32)
    return loss + ops.sum(weights * ops.binary_crossentropy(batch["truth"], logits, from_logits=True), axis=1)


def teacher_loss(given: tuple[Any, Any, Any], taught: tuple[Any, Any, Any]) -> Any:
    """Film logits are matched as numbers, which also passes on how the teacher ranks the films that it is sure of."""
    cells, maps, logits = given
    wanted = ops.image.resize(ops.sigmoid(taught[0]), cells.shape[1:3], antialias=True)
    loss = 6 * ops.sum(_point_loss(wanted, cells, 1.0, 1.0), axis=1)
    loss += 6 * ops.sum(_point_loss(ops.sigmoid(taught[1]), maps, 1.0, 1.0), axis=1)
    gaps = ops.sqrt((logits - ops.clip(taught[2], -8, 8)) ** 2 + 1) - 1
    return loss + ops.sum(gaps * np.array([0.4] + [0.06] * (len(SCORED) - 1), np.float32), axis=1)


def _point_loss(targets: Any, logits: Any, inside: Any, outside: Any) -> Any:
    losses = inside * targets * ops.softplus(-logits) + outside * (1 - targets) * ops.softplus(logits)
    return ops.mean(losses, _POINTS)


def _top_mean(planes: Any, count: int) -> Any:
    rows = ops.swapaxes(ops.reshape(planes, (-1, planes.shape[1] * planes.shape[2], planes.shape[3])), 1, 2)
    return ops.mean(ops.top_k(rows, count)[0], axis=-1)
