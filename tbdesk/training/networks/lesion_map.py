"""A backbone with a two-layer head that gives a lesion logit for each cell."""

import keras
from keras import layers

from tbdesk.training.networks import dinov2, efficientnet
from tbdesk.training.networks.pretrained import download
from tbdesk.training.recipes import Recipe

_RARE = -4.0  # Few cells are lesion; starting there spares the backbone a first shock.


def lesion_map(recipe: Recipe, pretrained: bool) -> keras.Model:
    if recipe.architecture == "dinov2":
        backbone = dinov2.backbone(recipe.input_px, (8, 12), download(dinov2.REPOSITORY) if pretrained else None)
    else:
        backbone = efficientnet.backbone(recipe.input_px, download(efficientnet.REPOSITORY) if pretrained else None)
    pictures = keras.Input((recipe.input_px, recipe.input_px, 1))
    x = layers.Conv2D(128, 1, activation="gelu")(backbone(pictures))
    logits = layers.Conv2D(1, 3, padding="same", bias_initializer=keras.initializers.Constant(_RARE), dtype="float32")
    return keras.Model(pictures, logits(x))
