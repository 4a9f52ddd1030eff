"""Puts weights in PyTorch's layout into Keras layers."""

import keras
import numpy as np
from keras import layers

from tbdesk.training.backbones import Weights


def conv_kernel(weight: np.ndarray) -> np.ndarray:
    """An RGB first layer becomes one for a single channel that acts the same on a grey picture."""
    kernel = weight.transpose(2, 3, 1, 0)
    return kernel.sum(axis=2, keepdims=True) if kernel.shape[2] == 3 else kernel


def load_by_name(model: keras.Model, weights: Weights | None) -> keras.Model:
    """Each layer is named as its weights are, with dashes for dots."""
    for layer in model.layers if weights else ():
        assert weights
        prefix = layer.name.replace("-", ".")
        if isinstance(layer, layers.BatchNormalization) and f"{prefix}.weight" in weights:
            layer.set_weights(
                [weights[f"{prefix}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
            )
        elif isinstance(layer, layers.DepthwiseConv2D):
            layer.set_weights([weights[f"{prefix}.weight"].transpose(2, 3, 0, 1)])
        elif isinstance(layer, layers.Conv2D):
            kernel = conv_kernel(weights[f"{prefix}.weight"])
            layer.set_weights([kernel, weights[f"{prefix}.bias"]] if layer.use_bias else [kernel])
    return model
