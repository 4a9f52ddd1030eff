"""Trains one plan with plain Keras, on any of its back ends, and scores the films that it did not train on."""

import functools
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from tools.findings import networks
from tools.findings.batches import Workers, input_name, is_trained_on, measuring_batch, training_batch
from tools.findings.examples import Films
from tools.findings.films import MAPS
from tools.findings.plans import PLANS, Plan

_EPOCH_STEPS = 500
_MEASURING_BATCH = 32


class Lessons(keras.Model):
    """Maps a batch to each example's loss."""

    def __init__(self, plan: Plan, network: keras.Model, teachers: list[keras.Model]) -> None:
        super().__init__(dtype="float32")
        self.network, self.teachers, self.favours_small = network, teachers, plan.favours_small
        self.own_input = input_name(plan.network)
        self.teachers_inputs = tuple(input_name(PLANS[name].network) for name in plan.teachers)
        self.built = True

    def call(self, batch: dict[str, Any], training: bool = False) -> Any:
        given = networks.outputs(self.network, batch[self.own_input], training)
        loss = networks.label_loss(given, batch, self.favours_small)
        if not self.teachers:
            return loss
        taught = [
            networks.outputs(teacher, batch[name])
            for teacher, name in zip(self.teachers, self.teachers_inputs, strict=True)
        ]
        mean = tuple(ops.stop_gradient(sum(parts) / len(taught)) for parts in zip(*taught, strict=True))
        return 0.5 * loss + networks.teacher_loss(given, mean)

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True) -> Any:
        return ops.mean(y_pred)


class Scorer(keras.Model):
    """Gives the films' logits, and the maps that the heatmap and the heart ratio come from."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__(dtype="float32")
        self.network, self.built = network, True

    def call(self, pictures: Any) -> tuple[Any, Any]:
        _, maps, logits = networks.outputs(self.network, pictures)
        return logits, maps > 0


def trained(name: str, runs: Path) -> keras.Model:
    network = networks.build(PLANS[name].network)
    with np.load(runs / f"{name}.npz") as saved:
        network.set_weights([saved[f"arr_{index}"] for index in range(len(saved))])
    return network


def train(name: str, runs: Path, weights_folder: Path | None, workers: Workers) -> keras.Model:
    """Goes on from its checkpoint, if an earlier run left one."""
    plan, started = PLANS[name], time.monotonic()
    keras.utils.set_random_seed(plan.seed)
    network = networks.build(plan.network, weights_folder, pretrained=True)
    teachers = [trained(teacher, runs) for teacher in plan.teachers]
    for teacher in teachers:
        teacher.trainable = False
    model = Lessons(plan, network, teachers)
    model.compile(_optimizer(plan, network))
    model.optimizer.build(model.trainable_variables)
    if (checkpoint := runs / f"{name}.weights.h5").exists():
        model.load_weights(checkpoint)
    done, saved_at = int(model.optimizer.iterations.numpy()), time.monotonic()

    def after_epoch(epoch: int, logs: dict[str, float]) -> None:
        nonlocal saved_at
        print(
            f"{name}: epoch {epoch + 1}, loss {logs['loss']:.3f}, {time.monotonic() - started:.0f} s",
            flush=True,
        )
        if time.monotonic() - saved_at > 600:
            model.save_weights(partial := checkpoint.with_name(f"partial-{checkpoint.name}"))
            partial.replace(checkpoint)
            saved_at = time.monotonic()

    batches = workers.map(functools.partial(training_batch, runs, plan), range(done, plan.steps + _EPOCH_STEPS))
    epoch_steps = min(_EPOCH_STEPS, plan.steps)
    model.fit(
        ((batch,) for batch in batches),
        epochs=(plan.steps - done) // epoch_steps,
        steps_per_epoch=epoch_steps,
        shuffle=False,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=after_epoch)],
    )
    np.savez(runs / f"{name}.npz", *network.get_weights())
    checkpoint.unlink(missing_ok=True)
    return network


def score(name: str, network: keras.Model, runs: Path, workers: Workers) -> None:
    """Leaves the logits and maps of every film that did not train it, for `tools.findings.compare`."""
    plan, scorer = PLANS[name], Scorer(network)
    numbers = [number for number, film in enumerate(Films(runs).index) if not is_trained_on(plan, film, number)]
    # Batches of one size are compiled once.
    blocks = np.resize(numbers, (-(-len(numbers) // _MEASURING_BATCH), _MEASURING_BATCH)).tolist()
    found = {"numbers": np.array(numbers)}
    for key, is_rough in (("rough", True), ("logits", False)):
        batches = workers.map(functools.partial(measuring_batch, runs, plan.network, is_rough), blocks)
        logits, maps = zip(*map(scorer.predict_on_batch, batches), strict=True)
        found[key] = np.concatenate(logits)[: len(numbers)]
    assert len(MAPS) == 8, "a map is one bit of a byte"
    found["maps"] = np.packbits(np.concatenate(maps)[: len(numbers)], axis=-1)
    np.savez_compressed(runs / f"{name}-scores.npz", **found)


def _optimizer(plan: Plan, network: keras.Model) -> keras.optimizers.Optimizer:
    def with_peak(rate: float) -> keras.optimizers.Optimizer:
        warm_up = max(1, plan.steps // 12)
        cycle = keras.optimizers.schedules.CosineDecay(
            rate / 25, plan.steps - warm_up, warmup_target=rate, warmup_steps=warm_up
        )
        return keras.optimizers.AdamW(cycle, 0.03, beta_2=0.99, global_clipnorm=2.0)

    head, backbone = with_peak(plan.rate), with_peak(plan.network.backbone_rate)
    pretrained = {id(variable) for variable in network.get_layer("backbone").weights}
    return keras.optimizers.MultiOptimizer(lambda variable: backbone if id(variable) in pretrained else head)
