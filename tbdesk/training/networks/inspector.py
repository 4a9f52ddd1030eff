"""The inspection network: frozen DINOv2 features, with a pose head and a distance from chest films."""

import keras
import numpy as np
from keras import layers, ops

from tbdesk.models.inspector import NOT_A_CHEST
from tbdesk.training.backbones import Weights
from tbdesk.training.networks import dinov2

_BLOCKS = 8
_SHRINKAGE = 0.02
FEATURES_SHAPE = (2, 2, dinov2.WIDTH)


def features(size_px: int, weights: Weights | None) -> keras.Model:
    """One vector for each quarter of the picture, which keeps enough of the layout to tell up from down."""
    backbone = dinov2.backbone(size_px, (_BLOCKS,), weights)
    return keras.Model(backbone.input, layers.AveragePooling2D(backbone.output_shape[1] // 2)(backbone.output))


def pose_head(examples: np.ndarray) -> keras.Model:
    flat = examples.reshape(len(examples), -1)
    scaled = layers.Normalization(mean=flat.mean(axis=0), variance=flat.var(axis=0))
    return keras.Sequential(
        [keras.Input(FEATURES_SHAPE), layers.Flatten(), scaled, layers.Dropout(0.3), layers.Dense(NOT_A_CHEST + 1)]
    )


def distance_head(upright: np.ndarray) -> keras.Model:
    """The Mahalanobis distance from upright chest films."""
    means = upright.mean(axis=(1, 2))
    variances, axes = np.linalg.eigh(np.cov(means.T))
    whitening = axes / np.sqrt(variances + _SHRINKAGE * variances.mean())
    inputs = keras.Input(FEATURES_SHAPE)
    whiten = layers.Dense(dinov2.WIDTH)
    whitened = whiten(layers.GlobalAveragePooling2D()(inputs))
    whiten.set_weights([whitening, -means.mean(axis=0) @ whitening])
    return keras.Model(inputs, ops.sqrt(ops.sum(ops.square(whitened), axis=-1, keepdims=True)))


def joined(pose: keras.Model, distance: keras.Model) -> keras.Model:
    inputs = keras.Input(FEATURES_SHAPE)
    return keras.Model(inputs, ops.concatenate([pose(inputs), distance(inputs)], axis=-1))
