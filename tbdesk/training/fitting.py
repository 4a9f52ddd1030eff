"""The one training loop. Plain Keras, so that any of its back ends can run it."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from tbdesk.training.recipes import Recipe

Draw = Callable[[Generator], tuple[np.ndarray, np.ndarray]]
"""Gives one augmented input and its target."""

_CHECKPOINT_STEPS = 100
_WARM_UP_SHARE = 0.1


def fit(model: keras.Model, recipe: Recipe, draw: Draw, loss: Callable[[Any, Any], Any], checkpoint: Path) -> None:
    """Trains `model`, going on from `checkpoint` if an earlier run left one."""
    optimizer = _optimizer(model, recipe)
    model.compile(optimizer, loss, jit_compile=keras.backend.backend() == "jax")
    optimizer.build(model.trainable_variables)
    variables = [*model.weights, *optimizer.variables]
    first_step = _resume(variables, checkpoint)
    progress = tqdm(range(first_step, recipe.steps), initial=first_step, total=recipe.steps, mininterval=10)
    smoothed = math.nan
    for step in progress:
        rng = np.random.default_rng([recipe.seed, step])
        inputs, targets = zip(*(draw(rng) for _ in range(recipe.batch)), strict=True)
        model.reset_metrics()
        value = float(model.train_on_batch(np.stack(inputs), np.stack(targets)))
        if not math.isfinite(value):
            raise FloatingPointError(f"The loss became {value} at step {step}")
        smoothed = value if math.isnan(smoothed) else 0.97 * smoothed + 0.03 * value
        progress.set_postfix(loss=f"{smoothed:.4f}", refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
            _save(variables, step + 1, checkpoint)


def _optimizer(model: keras.Model, recipe: Recipe) -> keras.optimizers.Optimizer:
    def adamw(peak: float) -> keras.optimizers.Optimizer:
        warm_up = max(1, int(recipe.steps * _WARM_UP_SHARE))
        decay = max(1, recipe.steps - warm_up)
        cycle = keras.optimizers.schedules.CosineDecay(peak / 25, decay, warmup_target=peak, warmup_steps=warm_up)
        return keras.optimizers.AdamW(cycle, recipe.weight_decay, beta_2=0.99, global_clipnorm=2.0)

    head = adamw(recipe.rate)
    if not recipe.backbone_rate:
        return head
    backbone = adamw(recipe.backbone_rate)
    pretrained = {id(variable) for variable in model.get_layer("backbone").weights}
    return keras.optimizers.MultiOptimizer(lambda variable: backbone if id(variable) in pretrained else head)


def _save(variables: list[keras.Variable], step: int, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial.npz")
    np.savez(partial, *(variable.numpy() for variable in variables), step=step)
    partial.replace(checkpoint)


def _resume(variables: list[keras.Variable], checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    with np.load(checkpoint) as saved:
        for index, variable in enumerate(variables):
            variable.assign(saved[f"arr_{index}"])
        return int(saved["step"])
