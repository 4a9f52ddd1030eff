"""From a trained Keras model to a bundle."""

from dataclasses import asdict
from pathlib import Path

import keras
import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.models.bundle import GRAPH, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.training.recipes import Recipe

_SCALES = ".scales"


def export(model: keras.Model, recipe: Recipe, task: str, folder: Path, kept: keras.Model) -> Bundle:
    """`kept` is the model whose weights are stored for further training."""
    weights: dict[str, np.ndarray] = {}
    for index, array in enumerate(kept.get_weights()):
        weights |= {f"{index:04d}{suffix}": part for suffix, part in _compact(array, recipe).items()}
    return write_bundle(
        folder,
        task,
        "volume-network" if recipe.method == "volume-network" else "network",
        asdict(recipe),
        {GRAPH: _graph(model, recipe), WEIGHTS: packed(weights)},
    )


def load_weights(model: keras.Model, bundle: Bundle) -> None:
    weights = bundle.arrays()
    names = sorted(name for name in weights if not name.endswith(_SCALES))
    model.set_weights([weights[name].astype(np.float32) * weights.get(name + _SCALES, 1) for name in names])


def _compact(array: np.ndarray, recipe: Recipe) -> dict[str, np.ndarray]:
    if array.ndim == 2 and recipe.architecture == "dinov2":  # Or the shipped models would outgrow their size.
        scales = np.abs(array).max(axis=0) / 127 + 1e-12
        # Rounded at random: to the nearest would put a fine-tune's small changes back where they started.
        steps = np.floor(array / scales + np.random.default_rng(0).random(array.shape))
        return {"": steps.clip(-127, 127).astype(np.int8), _SCALES: scales}
    # Vectors are small, and hold variances that half precision would flush to zero.
    return {"": array.astype(np.float16 if array.ndim > 1 else np.float32)}


def _graph(model: keras.Model, recipe: Recipe) -> bytes:
    if keras.backend.backend() != "tensorflow":
        raise UserError("Only TensorFlow can export a network: go on from this run's checkpoint with that back end")
    import tensorflow as tf  # Other back ends train without it.
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    shapes = keras.tree.map_structure(lambda given: tf.TensorSpec((1, *given.shape[1:]), tf.float32), model.input)
    function = tf.function(lambda given: model(given, training=False)).get_concrete_function(shapes)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(function)])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    # 8-bit arithmetic is twice as fast on a transformer, and slower on a CNN.
    if recipe.architecture not in ("inspector", "dinov2"):
        converter.target_spec.supported_types = [tf.float16]
    return bytes(converter.convert())
