"""A small U-Net that gives each pixel a logit for each mask."""

from typing import Any

import keras
from keras import layers

WIDTHS = (16, 32, 48, 80, 112)


def _convolve(x: Any, channels: int, stride: int = 1) -> Any:
    x = layers.Conv2D(channels, 3, stride, "same", use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))


def unet(size_px: int, masks: int = 1) -> keras.Model:
    pictures = keras.Input((size_px, size_px, 1))
    x, skips = pictures, []
    # Lungs have smooth edges, so nothing is convolved at full size: that would cost most of the time.
    for channels in WIDTHS:
        x = _convolve(_convolve(x, channels, stride=2), channels)
        skips.append(x)
    for skip in reversed(skips[:-1]):
        x = layers.UpSampling2D()(layers.Conv2D(skip.shape[-1], 1)(x))
        x = _convolve(layers.Concatenate()([x, skip]), skip.shape[-1])
    return keras.Model(pictures, layers.Conv2D(masks, 3, padding="same", dtype="float32")(x))
