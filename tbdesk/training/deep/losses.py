"""What each kind of network is trained to lower. Each function takes targets and logits, and gives a loss a study."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from tbdesk.models.classifiers import top_cells
from tbdesk.training.recipes import NetworkRecipe

_LESION_WEIGHT = 3.0
_CELL_LOSS_WEIGHT = 2.0
_PLANE = (1, 2, 3)


def loss_for(recipe: NetworkRecipe) -> Callable[[Any, Any], Any]:
    if recipe.architecture == "unet":
        return mask_loss
    if recipe.head == "lesion-map":
        return lesion_map_loss
    return linear_film_loss if recipe.activation == "linear" else film_loss


def mask_loss(target: Any, logits: Any) -> Any:
    share = ops.sigmoid(logits)
    dice = (2 * ops.sum(share * target, _PLANE) + 1) / (ops.sum(share + target, _PLANE) + 1)
    return film_loss(target, logits) + 1 - dice


def lesion_map_loss(target: Any, logits: Any) -> Any:
    """The target's planes hold the lesions, whether they are known, whether the film's label counts, and that label."""
    cell_count = logits.shape[1] * logits.shape[2]
    cells = ops.reshape(logits, (-1, cell_count))
    lesions = ops.reshape(target[..., 0], (-1, cell_count))
    cells_known, label_counts, is_tb = (target[:, 0, 0, plane] for plane in (1, 2, 3))
    of_cells = ops.binary_crossentropy(lesions, cells, from_logits=True) * (1 + (_LESION_WEIGHT - 1) * lesions)
    film_logit = ops.mean(ops.top_k(cells, top_cells(cell_count))[0], axis=1)
    of_film = ops.binary_crossentropy(is_tb, film_logit, from_logits=True)
    return _CELL_LOSS_WEIGHT * cells_known * ops.mean(of_cells, axis=1) + label_counts * of_film


def film_loss(target: Any, logits: Any) -> Any:
    return ops.mean(ops.binary_crossentropy(target, logits, from_logits=True), _PLANE)


def linear_film_loss(target: Any, logits: Any) -> Any:
    output = 0.5 + logits / 4
    # A clipped output has no gradient, so one that is far on the wrong side needs a term of its own.
    overshoot = ops.relu((0.5 - output) * (2 * target - 1) - 0.48)
    return ops.mean(ops.binary_crossentropy(target, ops.clip(output, 0.02, 0.98)) + 4 * overshoot, _PLANE)


def class_loss(target: Any, logits: Any) -> Any:
    return keras.losses.sparse_categorical_crossentropy(target, logits, from_logits=True)
