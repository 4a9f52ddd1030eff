"""A recipe's network: a backbone, and a head that gives a logit to each cell or to the whole film."""

from typing import Any

import keras
from keras import layers, ops

from tbdesk.training.backbones import Weights
from tbdesk.training.networks import dinov2, efficientnet, pneumonia, thesis
from tbdesk.training.networks.unet import unet
from tbdesk.training.recipes import NetworkRecipe

_RARE = -4.0  # Few cells are lesion; starting there spares the backbone a first shock.


def backbone(recipe: NetworkRecipe, weights: Weights | None) -> keras.Model:
    size = recipe.input_px
    match recipe.architecture:
        case "dinov2":
            return dinov2.backbone(size, (8, 12), weights)
        case "efficientnet":
            return efficientnet.backbone(size, weights)
        case "resnet50":
            return thesis.resnet50(size, weights)
        case "inception_v3":
            return thesis.inception_v3(size, weights)
        case "baseline":
            return pneumonia.baseline(size)
        case "separable":
            return pneumonia.separable(size, weights)
    return thesis.vgg(recipe.architecture, size, weights)


def network(recipe: NetworkRecipe, weights: Weights | None) -> keras.Model:
    if recipe.architecture == "unet":
        return unet(recipe.input_px)
    pictures, body = keras.Input((recipe.input_px, recipe.input_px, 1)), backbone(recipe, weights)
    if recipe.frozen:
        body.trainable = False
    features = body(pictures)
    if recipe.head == "film":
        pooled = layers.GlobalAveragePooling2D(keepdims=True, name="hidden")(features)
        return keras.Model(pictures, film_logit(recipe, pooled))
    hidden = layers.Conv2D(128, 1, activation="gelu", name="hidden")(features)
    logits = layers.Conv2D(1, 3, padding="same", bias_initializer=keras.initializers.Constant(_RARE), dtype="float32")
    return keras.Model(pictures, logits(hidden))


def film_logit(recipe: NetworkRecipe, pooled: Any) -> Any:
    units = layers.Dense(
        2 if recipe.activation == "softmax" else 1, kernel_initializer="zeros", dtype="float32", name="logit"
    )(pooled)
    if recipe.activation == "softmax":
        return units[..., 1:] - units[..., :1]
    # A linear output is a probability less a half, and the sigmoid's slope there is a quarter.
    return units * 4 if recipe.activation == "linear" else units


def with_features(model: keras.Model) -> keras.Model:
    """Gives each cell's features after its logit, for the quick fine-tune and for SVMs."""
    hidden = model.get_layer("hidden")
    features = [hidden.output] if isinstance(hidden, layers.GlobalAveragePooling2D) else [hidden.output, hidden.input]
    return keras.Model(model.input, ops.concatenate([model.output, *features], axis=-1))
