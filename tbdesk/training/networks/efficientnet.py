"""EfficientNet-B0 (Tan and Le 2019) for grey pictures, laid out as timm's weights are."""

from typing import Any

import keras
from keras import layers

from tbdesk.training.backbones import Weights
from tbdesk.training.networks.pretrained import load_by_name

# Output channels, kernel, stride and repeats.
STAGES = ((16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3), (192, 5, 2, 4), (320, 3, 1, 1))


def _normalised(x: Any, name: str, activate: bool = True) -> Any:
    x = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=name)(x)
    return layers.Activation("silu")(x) if activate else x


def _block(x: Any, name: str, channels: int, kernel: int, stride: int, expand: bool) -> Any:
    shortcut, incoming = x, x.shape[-1]
    norms = iter(f"{name}-bn{number}" for number in (1, 2, 3))
    if expand:
        x = _normalised(layers.Conv2D(6 * incoming, 1, use_bias=False, name=f"{name}-conv_pw")(x), next(norms))
    if stride > 1:  # PyTorch pads evenly, where "same" would pad one side.
        x = layers.ZeroPadding2D(kernel // 2)(x)
    padding = "same" if stride == 1 else "valid"
    x = layers.DepthwiseConv2D(kernel, stride, padding, use_bias=False, name=f"{name}-conv_dw")(x)
    x = _normalised(x, next(norms))
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = layers.Conv2D(incoming // 4, 1, activation="silu", name=f"{name}-se-conv_reduce")(gate)
    x = x * layers.Conv2D(x.shape[-1], 1, activation="sigmoid", name=f"{name}-se-conv_expand")(gate)
    x = layers.Conv2D(channels, 1, use_bias=False, name=f"{name}-conv_pw{'l' if expand else ''}")(x)
    x = _normalised(x, next(norms), activate=False)
    return x + shortcut if stride == 1 and incoming == channels else x


def backbone(size_px: int, weights: Weights | None) -> keras.Model:
    """Maps a picture to one feature map at a sixteenth of its size."""
    pictures = keras.Input((size_px, size_px, 1))
    x = layers.Conv2D(32, 3, 2, use_bias=False, name="conv_stem")(layers.ZeroPadding2D(1)(pictures))
    x = _normalised(x, "bn1")
    stage_ends = []
    for stage, (channels, kernel, stride, repeats) in enumerate(STAGES):
        for index in range(repeats):
            x = _block(x, f"blocks-{stage}-{index}", channels, kernel, 1 if index else stride, expand=stage > 0)
        stage_ends.append(x)
    features = layers.Concatenate()([stage_ends[4], layers.UpSampling2D()(x)])
    return load_by_name(keras.Model(pictures, features, name="backbone"), weights)
