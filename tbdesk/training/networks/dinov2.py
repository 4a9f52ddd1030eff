"""DINOv2 (Oquab et al. 2023) for grey pictures."""

from typing import Any

import cv2
import keras
import numpy as np
from keras import layers, ops

from tbdesk.training.backbones import Weights
from tbdesk.training.networks.pretrained import conv_kernel

PATCH_PX = 14
WIDTH = 384
"""Of DINOv2-small."""
_HEAD_WIDTH = 64


class Embedding(layers.Layer):
    def __init__(self, grid: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid, self.width = grid, width
        self.patches = layers.Conv2D(self.width, PATCH_PX, PATCH_PX, name="patches")
        self.class_token = self.add_weight((1, 1, self.width), "zeros", name="class_token")
        self.positions = self.add_weight((1, grid * grid, self.width), "zeros", name="positions")

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.patches.build(input_shape)

    def call(self, pictures: Any) -> Any:
        tokens = ops.reshape(self.patches(pictures), (-1, self.grid**2, self.width)) + self.positions
        return ops.concatenate([ops.zeros_like(tokens[:, :1]) + self.class_token, tokens], axis=1)

    def load(self, weights: Weights) -> None:
        positions = weights["embeddings.position_embeddings"][0]
        side = round(np.sqrt(len(positions) - 1))
        planes = positions[1:].T.reshape(self.width, side, side)
        size = (self.grid, self.grid)
        resized = np.stack([cv2.resize(p, size, interpolation=cv2.INTER_CUBIC) for p in planes], -1)
        self.positions.assign(resized.reshape(1, -1, self.width))
        self.class_token.assign(weights["embeddings.cls_token"] + positions[0])
        prefix = "embeddings.patch_embeddings.projection"
        self.patches.set_weights([conv_kernel(weights[f"{prefix}.weight"]), weights[f"{prefix}.bias"]])


class Block(layers.Layer):
    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.norm1 = layers.LayerNormalization(epsilon=1e-6, name="norm1")
        self.query = layers.Dense(self.width, name="query")
        self.key = layers.Dense(self.width, name="key")
        self.value = layers.Dense(self.width, name="value")
        self.project = layers.Dense(self.width, name="project")
        self.norm2 = layers.LayerNormalization(epsilon=1e-6, name="norm2")
        self.widen = layers.Dense(4 * self.width, activation="gelu", name="widen")
        self.narrow = layers.Dense(self.width, name="narrow")
        self.scale1 = self.add_weight((self.width,), "ones", name="scale1")
        self.scale2 = self.add_weight((self.width,), "ones", name="scale2")
        self.damping: np.ndarray | None = None
        """Set only for an 8-bit graph."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        for layer in (self.norm1, self.query, self.key, self.value, self.project, self.norm2, self.widen):
            layer.build((None, self.width))
        self.narrow.build((None, 4 * self.width))

    def call(self, tokens: Any) -> Any:
        rows = self.attended(tokens)
        hidden = self.widened(rows)
        if self.damping is not None:  # GELU is never under -1. The floor stops the converter from folding this away.
            hidden = ops.maximum(hidden * self.damping, -1)
        rows = rows + self.narrow(hidden) * self.scale2
        return ops.reshape(rows, (-1, tokens.shape[1], self.width))

    def widened(self, rows: Any) -> Any:
        return self.widen(self.norm2(rows))

    def attended(self, tokens: Any) -> Any:
        count = tokens.shape[1]

        def by_head(rows: Any) -> Any:
            return ops.transpose(ops.reshape(rows, (-1, count, self.width // _HEAD_WIDTH, _HEAD_WIDTH)), (0, 2, 1, 3))

        # One row a token makes each dense layer a single matrix product.
        rows = ops.reshape(tokens, (-1, self.width))
        normed = self.norm1(rows)
        query = by_head(self.query(normed) * _HEAD_WIDTH**-0.5)
        attention = ops.softmax(ops.matmul(query, ops.swapaxes(by_head(self.key(normed)), 2, 3)))
        mixed = ops.transpose(ops.matmul(attention, by_head(self.value(normed))), (0, 2, 1, 3))
        return rows + self.project(ops.reshape(mixed, (-1, self.width))) * self.scale1

    def load(self, weights: Weights, prefix: str) -> None:
        for layer, name in (
            (self.norm1, "norm1"),
            (self.query, "attention.attention.query"),
            (self.key, "attention.attention.key"),
            (self.value, "attention.attention.value"),
            (self.project, "attention.output.dense"),
            (self.norm2, "norm2"),
            (self.widen, "mlp.fc1"),
            (self.narrow, "mlp.fc2"),
        ):
            layer.set_weights([weights[f"{prefix}.{name}.weight"].T, weights[f"{prefix}.{name}.bias"]])
        self.scale1.assign(weights[f"{prefix}.layer_scale1.lambda1"])
        self.scale2.assign(weights[f"{prefix}.layer_scale2.lambda1"])


def backbone(
    size_px: int, taps: tuple[int, ...], weights: Weights | None, width: int = WIDTH, skip_share: float = 0
) -> keras.Model:
    """Maps a picture to the patch tokens after each block in `taps`, as one feature map.

    In training, each example skips the last block with the chance `skip_share`, and earlier ones less often.
    """
    grid = size_px // PATCH_PX
    pictures = keras.Input((size_px, size_px, 1))
    embedding = Embedding(grid, width, name="embedding")
    blocks = [Block(width, name=f"block{index}") for index in range(max(taps))]
    tokens, maps = embedding(pictures), []
    for depth, block in enumerate(blocks, start=1):
        if skip_share:
            tokens += layers.Dropout(skip_share * depth / len(blocks), (None, 1, 1))(block(tokens) - tokens)
        else:
            tokens = block(tokens)
        if depth in taps:
            normed = layers.LayerNormalization(epsilon=1e-6, name=f"tap{depth}")(tokens[:, 1:])
            maps.append(layers.Reshape((grid, grid, width))(normed))
    if weights:
        embedding.load(weights)
        for index, block in enumerate(blocks):
            block.load(weights, f"encoder.layer.{index}")
    return keras.Model(pictures, ops.concatenate(maps, axis=-1), name="backbone")
