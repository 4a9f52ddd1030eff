"""The one training loop. It is plain Keras, so that any of its back ends can run it."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.random import Generator

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import replacing
from tbdesk.domain.language import Message
from tbdesk.jobs.progress import Reporter, Stopped
from tbdesk.training.recipes import NetworkRecipe, VolumeRecipe

Draw = Callable[[Generator], tuple[np.ndarray | list[np.ndarray], np.ndarray]]
"""Gives one augmented input, or one for each of the model's, and its target."""

_CHECKPOINT_S = 120
_WARM_UP_SHARE = 0.1
_WATCHES = 8


def fit(
    model: keras.Model,
    recipe: NetworkRecipe | VolumeRecipe,
    draw: Draw,
    loss: Callable[[Any, Any], Any],
    checkpoint: Path,
    reporter: Reporter,
    watch: Callable[[], float] | None = None,
) -> None:
    """Trains `model`, going on from `checkpoint` if an earlier run left one, on whatever device."""
    size = max(size for size in range(1, (recipe.at_once or recipe.batch) + 1) if recipe.batch % size == 0)
    parts = recipe.batch // size
    optimisers = _compile(model, recipe, loss, parts)
    # Counters, loss scales and summed gradients differ between devices, so a checkpoint leaves them out.
    moments = [each for optimiser in optimisers for each in optimiser.variables if _is_moment(each)]
    variables = [*model.weights, *moments]
    first = _resume(variables, checkpoint)
    for optimiser in optimisers:
        optimiser.variables[0].assign(first * parts)
    stage, saved_at = Message("Training {name}", name=recipe.architecture), time.monotonic()
    for step in range(first, recipe.steps):
        rng, done = np.random.default_rng([recipe.seed, step]), step + 1
        value = float(np.mean([_train_on([draw(rng) for _ in range(size)], model) for _ in range(parts)]))
        if not math.isfinite(value):
            raise UserError(Message("Training diverged at step {step}. Try a lower rate", step=done))
        is_watched = done % max(20, recipe.steps // _WATCHES) == 0
        try:
            reporter.step(stage, done, recipe.steps, value, watch() if watch and is_watched else None)
        except Stopped:
            _save(variables, done, checkpoint)
            raise
        if done == recipe.steps or time.monotonic() - saved_at > _CHECKPOINT_S:
            _save(variables, done, checkpoint)
            saved_at = time.monotonic()


def load_finished(model: keras.Model, steps: int, checkpoint: Path) -> bool:
    """Takes the weights of a run that has no step left, if there is one, without the memory that training needs."""
    if not checkpoint.exists():
        return False
    with np.load(checkpoint) as saved:
        if int(saved["step"]) < steps:
            return False
    return bool(_resume(model.weights, checkpoint))


def _train_on(drawn: Sequence[tuple[Any, np.ndarray]], model: keras.Model) -> float:
    inputs, targets = zip(*drawn, strict=True)
    model.reset_metrics()
    return float(model.train_on_batch(keras.tree.map_structure(_batch, *inputs), np.stack(targets)))


def _batch(*arrays: np.ndarray) -> np.ndarray:
    """Volumes of different sizes are grown to the largest, with their own background."""
    shape = np.max([array.shape for array in arrays], axis=0)
    gaps = [[(0, gap) for gap in shape - array.shape] for array in arrays]
    if not np.any(gaps):
        return np.stack(arrays)
    return np.stack([np.pad(array, gap, constant_values=array.min()) for array, gap in zip(arrays, gaps, strict=True)])


def _compile(
    model: keras.Model, recipe: NetworkRecipe | VolumeRecipe, loss: Callable[[Any, Any], Any], parts: int
) -> list[keras.optimizers.Optimizer]:
    """Returns the head's optimiser, and the backbone's if it has a rate of its own."""
    optimisers = [whole := _optimiser(recipe, recipe.rate, parts)]
    if isinstance(recipe, NetworkRecipe) and recipe.backbone_rate and not recipe.frozen:
        optimisers.append(_optimiser(recipe, recipe.backbone_rate, parts))
        pretrained = {id(variable) for variable in model.get_layer("backbone").weights}
        whole = keras.optimizers.MultiOptimizer(lambda variable: optimisers[1 if id(variable) in pretrained else 0])
    model.compile(whole, loss, jit_compile=keras.backend.backend() == "jax")
    model.optimizer.build(model.trainable_variables)
    return optimisers


class _Cycle(keras.optimizers.schedules.CosineDecay):
    """Counts whole batches, where Keras would count each part of one."""

    parts = 1

    def __call__(self, step: Any) -> Any:
        return super().__call__(keras.ops.floor_divide(step, self.parts))


def _optimiser(recipe: NetworkRecipe | VolumeRecipe, peak_rate: float, parts: int) -> keras.optimizers.Optimizer:
    warm_up = max(1, int(recipe.steps * _WARM_UP_SHARE))
    cycle = _Cycle(peak_rate / 25, max(1, recipe.steps - warm_up), warmup_target=peak_rate, warmup_steps=warm_up)
    cycle.parts = parts
    shared = {"global_clipnorm": 2.0, "gradient_accumulation_steps": parts if parts > 1 else None}
    match recipe.optimiser:
        case "sgd":
            return keras.optimizers.SGD(cycle, momentum=0.9, **shared)
        case "adam":
            return keras.optimizers.Adam(cycle, **shared)
        case "nadam":
            return keras.optimizers.Nadam(cycle, **shared)
    return keras.optimizers.AdamW(cycle, recipe.weight_decay, beta_2=0.99, **shared)


def _is_moment(variable: keras.Variable) -> bool:
    return variable.name != "iteration" and "gradient_accumulator" not in variable.name


def _save(variables: list[keras.Variable], step: int, checkpoint: Path) -> None:
    with replacing(checkpoint) as partial:
        np.savez(partial, *variables, step=step)


def _resume(variables: list[keras.Variable], checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    with np.load(checkpoint) as saved:
        for index, variable in enumerate(variables):
            variable.assign(saved[f"arr_{index}"])
        return int(saved["step"])
