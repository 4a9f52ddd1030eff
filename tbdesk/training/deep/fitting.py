"""The one training loop. Plain Keras, so that any of its back ends can run it."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.random import Generator

from tbdesk.domain.files import replacing
from tbdesk.jobs.progress import Reporter, Stopped
from tbdesk.training.recipes import Recipe

Draw = Callable[[Generator], tuple[np.ndarray | list[np.ndarray], np.ndarray]]
"""Gives one augmented input, or one for each of the model's, and its target."""

_CHECKPOINT_S = 120
_WARM_UP_SHARE = 0.1
_WATCHES = 8


def fit(
    model: keras.Model,
    recipe: Recipe,
    draw: Draw,
    loss: Callable[[Any, Any], Any],
    checkpoint: Path,
    reporter: Reporter,
    watch: Callable[[], float] | None = None,
) -> None:
    """Trains `model`, going on from `checkpoint` if an earlier run left one."""
    model.compile(_optimizer(model, recipe), loss, jit_compile=keras.backend.backend() == "jax")
    model.optimizer.build(model.trainable_variables)
    variables = [*model.weights, *model.optimizer.variables]
    saved_at, smoothed = time.monotonic(), math.nan
    for step in range(_resume(variables, checkpoint), recipe.steps):
        rng, done = np.random.default_rng([recipe.seed, step]), step + 1
        inputs, targets = zip(*(draw(rng) for _ in range(recipe.batch)), strict=True)
        model.reset_metrics()
        value = float(model.train_on_batch(keras.tree.map_structure(_batch, *inputs), np.stack(targets)))
        if not math.isfinite(value):
            raise FloatingPointError(f"the loss became {value} at step {done}")
        smoothed = value if math.isnan(smoothed) else 0.9 * smoothed + 0.1 * value
        is_watched = done % max(20, recipe.steps // _WATCHES) == 0
        try:
            reporter.step(
                f"Training {recipe.architecture}",
                done,
                recipe.steps,
                smoothed,
                watch() if watch and is_watched else None,
            )
        except Stopped:
            _save(variables, done, checkpoint)
            raise
        if done == recipe.steps or time.monotonic() - saved_at > _CHECKPOINT_S:
            _save(variables, done, checkpoint)
            saved_at = time.monotonic()


def _batch(*arrays: np.ndarray) -> np.ndarray:
    """Volumes of different sizes are grown to the largest, with their own background."""
    shape = np.max([array.shape for array in arrays], axis=0)
    gaps = [[(0, gap) for gap in shape - array.shape] for array in arrays]
    if not np.any(gaps):
        return np.stack(arrays)
    return np.stack([np.pad(array, gap, constant_values=array.min()) for array, gap in zip(arrays, gaps, strict=True)])


def _optimizer(model: keras.Model, recipe: Recipe) -> keras.optimizers.Optimizer:
    def with_peak(rate: float) -> keras.optimizers.Optimizer:
        warm_up = max(1, int(recipe.steps * _WARM_UP_SHARE))
        cycle = keras.optimizers.schedules.CosineDecay(
            rate / 25, max(1, recipe.steps - warm_up), warmup_target=rate, warmup_steps=warm_up
        )
        if recipe.optimiser == "sgd":
            return keras.optimizers.SGD(cycle, momentum=0.9, global_clipnorm=2.0)
        if recipe.optimiser == "adamw":
            return keras.optimizers.AdamW(cycle, recipe.weight_decay, beta_2=0.99, global_clipnorm=2.0)
        return (keras.optimizers.Adam if recipe.optimiser == "adam" else keras.optimizers.Nadam)(
            cycle, global_clipnorm=2.0
        )

    head = with_peak(recipe.rate)
    if recipe.frozen or not recipe.backbone_rate:
        return head
    backbone = with_peak(recipe.backbone_rate)
    pretrained = {id(variable) for variable in model.get_layer("backbone").weights}
    return keras.optimizers.MultiOptimizer(lambda variable: backbone if id(variable) in pretrained else head)


def _save(variables: list[keras.Variable], step: int, checkpoint: Path) -> None:
    with replacing(checkpoint) as partial:
        np.savez(partial, *(variable.numpy() for variable in variables), step=step)


def _resume(variables: list[keras.Variable], checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    with np.load(checkpoint) as saved:
        for index, variable in enumerate(variables):
            variable.assign(saved[f"arr_{index}"])
        return int(saved["step"])
