"""DINOv2-small (Oquab et al. 2023) for grey pictures."""

from typing import Any

import cv2
import keras
import numpy as np
from keras import layers, ops

from tbdesk.training.backbones import Weights
from tbdesk.training.networks.pretrained import conv_kernel

PATCH_PX = 14
WIDTH = 384
HEADS = 6


class Embedding(layers.Layer):
    def __init__(self, grid: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid
        self.patches = layers.Conv2D(WIDTH, PATCH_PX, PATCH_PX, name="patches")
        self.class_token = self.add_weight((1, 1, WIDTH), "zeros", name="class_token")
        self.positions = self.add_weight((1, grid * grid, WIDTH), "zeros", name="positions")

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.patches.build(input_shape)

    def call(self, pictures: Any) -> Any:
        tokens = ops.reshape(self.patches(pictures), (-1, self.grid**2, WIDTH)) + self.positions
        return ops.concatenate([ops.zeros_like(tokens[:, :1]) + self.class_token, tokens], axis=1)

    def load(self, weights: Weights) -> None:
        positions = weights["embeddings.position_embeddings"][0]
        side = round(np.sqrt(len(positions) - 1))
        planes = positions[1:].T.reshape(WIDTH, side, side)
        size = (self.grid, self.grid)
        resized = np.stack([cv2.resize(p, size, interpolation=cv2.INTER_CUBIC) for p in planes], -1)
        self.positions.assign(resized.reshape(1, -1, WIDTH))
        self.class_token.assign(weights["embeddings.cls_token"] + positions[0])
        prefix = "embeddings.patch_embeddings.projection"
        self.patches.set_weights([conv_kernel(weights[f"{prefix}.weight"]), weights[f"{prefix}.bias"]])


class Block(layers.Layer):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm1 = layers.LayerNormalization(epsilon=1e-6, name="norm1")
        self.query = layers.Dense(WIDTH, name="query")
        self.key = layers.Dense(WIDTH, name="key")
        self.value = layers.Dense(WIDTH, name="value")
        self.project = layers.Dense(WIDTH, name="project")
        self.norm2 = layers.LayerNormalization(epsilon=1e-6, name="norm2")
        self.widen = layers.Dense(4 * WIDTH, activation="gelu", name="widen")
        self.narrow = layers.Dense(WIDTH, name="narrow")
        self.scale1 = self.add_weight((WIDTH,), "ones", name="scale1")
        self.scale2 = self.add_weight((WIDTH,), "ones", name="scale2")
        self.damping: np.ndarray | None = None
        """Set only for an 8-bit graph."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        for layer in (self.norm1, self.query, self.key, self.value, self.project, self.norm2, self.widen):
            layer.build((None, WIDTH))
        self.narrow.build((None, 4 * WIDTH))

    def call(self, tokens: Any) -> Any:
        rows = self.attended(tokens)
        hidden = self.widened(rows)
        if self.damping is not None:  # GELU is never under -1. The floor stops the converter from folding this away.
            hidden = ops.maximum(hidden * self.damping, -1)
        rows = rows + self.narrow(hidden) * self.scale2
        return ops.reshape(rows, (-1, tokens.shape[1], WIDTH))

    def widened(self, rows: Any) -> Any:
        return self.widen(self.norm2(rows))

    def attended(self, tokens: Any) -> Any:
        count = tokens.shape[1]

        def by_head(rows: Any) -> Any:
            return ops.transpose(ops.reshape(rows, (-1, count, HEADS, WIDTH // HEADS)), (0, 2, 1, 3))

        # One row a token makes each dense layer a single matrix product.
        rows = ops.reshape(tokens, (-1, WIDTH))
        normed = self.norm1(rows)
        query = by_head(self.query(normed) * (WIDTH // HEADS) ** -0.5)
        attention = ops.softmax(ops.matmul(query, ops.swapaxes(by_head(self.key(normed)), 2, 3)))
        mixed = ops.transpose(ops.matmul(attention, by_head(self.value(normed))), (0, 2, 1, 3))
        return rows + self.project(ops.reshape(mixed, (-1, WIDTH))) * self.scale1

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


def backbone(size_px: int, taps: tuple[int, ...], weights: Weights | None) -> keras.Model:
    """Maps a picture to the patch tokens after each block in `taps`, as one feature map."""
    grid = size_px // PATCH_PX
    pictures = keras.Input((size_px, size_px, 1))
    embedding = Embedding(grid, name="embedding")
    blocks = [Block(name=f"block{index}") for index in range(max(taps))]
    tokens, maps = embedding(pictures), []
    for depth, block in enumerate(blocks, start=1):
        tokens = block(tokens)
        if depth in taps:
            normed = layers.LayerNormalization(epsilon=1e-6, name=f"tap{depth}")(tokens[:, 1:])
            maps.append(layers.Reshape((grid, grid, WIDTH))(normed))
    if weights:
        embedding.load(weights)
        for index, block in enumerate(blocks):
            block.load(weights, f"encoder.layer.{index}")
    return keras.Model(pictures, ops.concatenate(maps, axis=-1), name="backbone")
