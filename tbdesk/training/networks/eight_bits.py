"""Rewrites a DINOv2 network so that it gives the same answers, and loses little to 8-bit arithmetic.

A few of its channels are far larger than the rest, and take up most of each token's 256 levels. The rounding noise
then makes near-equal films score apart. So the tokens are rotated, which spreads those channels over all (after
Ashkboos et al. 2024), and the largest hidden units are scaled down (after Xiao et al. 2023).
"""

import keras
import numpy as np
from keras import ops
from scipy.linalg import block_diag, null_space

from tbdesk.training.networks.dinov2 import WIDTH, Block


def even_out(model: keras.Model, examples: np.ndarray) -> None:
    """In place. `examples` are inputs that show which hidden units are large."""
    body, rotation = model.get_layer("backbone"), _rotation()
    embedding = body.get_layer("embedding")
    tokens = embedding(examples)
    for block in (layer for layer in body.layers if isinstance(layer, Block)):
        largest = np.abs(block.widened(block.attended(tokens))).max(axis=0)
        tokens = block(tokens)
        block.damping = np.maximum(largest / np.percentile(largest, 90), 1).astype(np.float32) ** -0.75
        block.narrow.kernel.assign(block.narrow.kernel.numpy() / block.damping[:, None])
        for norm, readers in ((block.norm1, (block.query, block.key, block.value)), (block.norm2, (block.widen,))):
            for reader in readers:
                _read_rotated(reader, [norm], rotation)
            _make_plain(norm)
        for writer, scale in ((block.project, block.scale1), (block.narrow, block.scale2)):
            writer.set_weights([array * scale.numpy() @ rotation for array in writer.get_weights()])
            scale.assign(np.ones(WIDTH))
    embedding.set_weights([array @ rotation for array in embedding.get_weights()])
    taps = sorted((layer for layer in body.layers if layer.name.startswith("tap")), key=lambda tap: int(tap.name[3:]))
    hidden = model.get_layer("hidden")
    _read_rotated(hidden if hidden.weights else model.get_layer("logit"), taps, rotation)
    for tap in taps:
        _make_plain(tap)
    for layer in (embedding.patches, *model.layers):
        if isinstance(layer, keras.layers.Conv2D):
            _keep_precise(layer)


def _keep_precise(layer: keras.layers.Conv2D) -> None:
    """A convolution would round a whole picture to one scale. The converter spares a kernel that is no constant."""
    convolve = layer.convolution_op
    layer.convolution_op = lambda x, kernel: convolve(x, kernel + ops.minimum(ops.abs(x[0, 0, 0, 0]), 0))


def _rotation() -> np.ndarray:
    """It drops each token's mean, as every layer norm does, and turns the rest."""
    basis = null_space(np.ones((1, WIDTH)))
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((WIDTH - 1, WIDTH - 1)))[0]
    return basis @ turn @ basis.T


def _read_rotated(reader: keras.Layer, norms: list[keras.Layer], rotation: np.ndarray) -> None:
    """The reader takes over the gain and the offset of the norms before it."""
    kernel, bias = reader.get_weights()
    gain, offset = np.concatenate([norm.get_weights() for norm in norms], axis=1)
    matrix = kernel.reshape(len(gain), -1)
    turned = block_diag(*[rotation.T] * len(norms)) @ (gain[:, None] * matrix)
    reader.set_weights([turned.reshape(kernel.shape), bias + offset @ matrix])


def _make_plain(norm: keras.Layer) -> None:
    norm.set_weights([np.ones(WIDTH), np.zeros(WIDTH)])
