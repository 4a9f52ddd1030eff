"""The pneumonia report's two networks. Its tables of layer sizes are lost, so these sizes only fit its text."""

import keras
from keras import layers

from tbdesk.training.backbones import Weights
from tbdesk.training.networks.pretrained import load_by_name
from tbdesk.training.networks.thesis import vgg_blocks


def baseline(size_px: int) -> keras.Model:
    """Three convolutions with pooling, a dense layer and dropout."""
    x = pictures = keras.Input((size_px, size_px, 1))
    for channels in (16, 32, 64):
        x = layers.MaxPooling2D(3)(layers.Conv2D(channels, 3, padding="same", activation="relu")(x))
    x = layers.Dropout(0.5)(layers.Dense(128, activation="relu")(layers.Flatten()(x)))
    return keras.Model(pictures, layers.Reshape((1, 1, -1))(x), name="backbone")


def separable(size_px: int, vgg16_weights: Weights | None) -> keras.Model:
    """VGG16's first two layers, frozen; normalised separable convolutions; dense layers of 1024 and 512."""
    pictures = keras.Input((size_px, size_px, 1))
    start = load_by_name(keras.Model(pictures, vgg_blocks(pictures, (2,))), vgg16_weights)
    start.trainable = False
    x = start.output
    for channels in (64, 128, 256, 256):
        for _ in range(2):
            x = layers.BatchNormalization(momentum=0.9)(
                layers.SeparableConv2D(channels, 3, padding="same", activation="relu")(x)
            )
        x = layers.MaxPooling2D()(x)
    x = layers.Flatten()(layers.AveragePooling2D(2, padding="same")(x))
    for units in (1024, 512):
        x = layers.BatchNormalization(momentum=0.9)(layers.Dense(units, activation="relu")(x))
    return keras.Model(pictures, layers.Reshape((1, 1, -1))(x), name="backbone")
