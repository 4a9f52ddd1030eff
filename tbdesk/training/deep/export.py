"""From a trained Keras model to a bundle."""

import gc
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.preparation import prepare
from tbdesk.models.bundle import GRAPH, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.graph import recipe_input
from tbdesk.training.networks import assembly
from tbdesk.training.networks.eight_bits import even_out
from tbdesk.training.recipes import NetworkRecipe, VolumeRecipe

_SCALES = ".scales"


def export_network(model: keras.Model, recipe: NetworkRecipe, task: str, folder: Path) -> Bundle:
    """A transformer's weights are rewritten in place, though it still gives the same answers."""
    model = in_single_precision(model, lambda: assembly.network(recipe, None))
    weights = _packed_weights(model, recipe)
    if recipe.architecture == "dinov2":
        pictures = [prepare(Film(chest(seed, sick=bool(seed)))).picture for seed in range(2)]
        even_out(model, np.stack([recipe_input(asdict(recipe), picture, Box()) for picture in pictures]))
    graph = lite_graph(model if recipe.architecture == "unet" else assembly.with_features(model), recipe)
    return write_bundle(folder, task, recipe.method, asdict(recipe), {GRAPH: graph, WEIGHTS: weights})


def in_single_precision(model: keras.Model, build: Callable[[], keras.Model]) -> keras.Model:
    """Returns `model`, or if it has mixed precision a new one from `build` with its weights."""
    keras.config.set_dtype_policy("float32")
    if model.dtype_policy.name == "float32":
        return model
    plain = build()
    plain.set_weights(model.get_weights())
    return plain


def export(
    model: keras.Model, recipe: NetworkRecipe | VolumeRecipe, task: str, folder: Path, kept: keras.Model
) -> Bundle:
    """`kept` is the model whose weights are stored for further training."""
    files = {GRAPH: lite_graph(model, recipe), WEIGHTS: _packed_weights(kept, recipe)}
    return write_bundle(folder, task, recipe.method, asdict(recipe), files)


def _packed_weights(model: keras.Model, recipe: NetworkRecipe | VolumeRecipe) -> bytes:
    weights: dict[str, np.ndarray] = {}
    for index, variable in enumerate(model.weights):
        weights |= {f"{index:04d}{suffix}": part for suffix, part in _compact(variable.numpy(), recipe).items()}
    return packed(weights)


def load_weights(model: keras.Model, bundle: Bundle) -> None:
    weights = bundle.arrays()
    names = sorted(name for name in weights if not name.endswith(_SCALES))
    model.set_weights([weights[name].astype(np.float32) * weights.get(name + _SCALES, 1) for name in names])


def _compact(array: np.ndarray, recipe: NetworkRecipe | VolumeRecipe) -> dict[str, np.ndarray]:
    if array.ndim == 2 and recipe.architecture == "dinov2":  # Or the shipped models would outgrow their size.
        scales = np.abs(array).max(axis=0) / 127 + 1e-12
        # Rounded at random: to the nearest would put a fine-tune's small changes back where they started.
        steps = np.floor(array / scales + np.random.default_rng(0).random(array.shape))
        return {"": steps.clip(-127, 127).astype(np.int8), _SCALES: scales}
    # Vectors are small, and hold variances that half precision would flush to zero.
    return {"": array.astype(np.float16 if array.ndim > 1 else np.float32)}


def lite_graph(model: keras.Model, recipe: NetworkRecipe | VolumeRecipe) -> bytes:
    if keras.backend.backend() != "tensorflow":
        raise UserError(
            Message("Only TensorFlow can export a network: go on from this run's checkpoint with that back end")
        )
    import tensorflow as tf  # Other back ends train without it.

    converter = tf.compat.v1.lite.TFLiteConverter(*_traced(model))
    gc.collect()  # The traced graph holds several copies of the weights.
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    # 8-bit arithmetic is twice as fast on a transformer, and slower on a CNN.
    if recipe.architecture not in ("inspector", "dinov2"):
        converter.target_spec.supported_types = [tf.float16]
    return bytes(converter.convert())


def _traced(model: keras.Model) -> tuple[Any, list[Any], list[Any]]:
    """Returns the model's graph with its weights as constants, and stand-ins for its inputs and outputs.

    Letting the converter freeze the weights itself would take another gigabyte for the transformer.
    """
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    def run(given: Any) -> Any:
        with keras.StatelessScope(weights):
            return model(given, training=False)

    weights = [(variable, variable.numpy()) for variable in model.weights]
    shapes = keras.tree.map_structure(lambda given: tf.TensorSpec((1, *given.shape[1:]), tf.float32), model.input)
    traced = tf.function(run, autograph=False).get_concrete_function(shapes)
    if traced.captured_inputs:  # A layer's own large constants would otherwise become inputs.
        traced = convert_variables_to_constants_v2(traced)
    with tf.Graph().as_default():
        inputs, outputs = (
            [tf.compat.v1.placeholder(each.dtype, each.shape, each.op.name) for each in ends]
            for ends in (traced.inputs, traced.outputs)
        )
    return traced.graph.as_graph_def(), inputs, outputs
