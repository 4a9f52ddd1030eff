"""Trains each kind of network for a few steps on the back end at hand: `python -m benchmarks.devices`.

It needs no data and no published weights. Each network starts from the same random weights and sees the same random
batch in every run, so a device's losses should follow the CPU's. Each run is a process of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tbdesk.training.recipes import NetworkRecipe, VolumeRecipe

STEPS, BATCH = 6, 4
_FILM = NetworkRecipe(head="film", optimiser="adam", rate=1e-4)
RECIPES = {
    "unet": NetworkRecipe("unet", 224),
    "lesion-cnn": NetworkRecipe("efficientnet", 384, backbone_rate=4e-4),
    "lesion-transformer": NetworkRecipe("dinov2", 252, backbone_rate=2e-5),
    "resnet50": replace(_FILM, architecture="resnet50", backbone_rate=1e-4),
    "separable": replace(_FILM, architecture="separable"),
    "flatten3": VolumeRecipe("flatten3", input_px=128, slices=48, optimiser="sgd"),
}
_CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
_SHARED_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


class Run(NamedTuple):
    name: str
    precision: str
    on_cpu: bool
    stop_at: int = 0
    """Leaves a checkpoint after this step."""


def train(run: Run, checkpoint: Path) -> dict[str, Any]:
    """Runs in the child process."""
    import keras

    from tbdesk.jobs.progress import Progress, Reporter, Stopped
    from tbdesk.training.deep import losses
    from tbdesk.training.deep.fitting import fit
    from tbdesk.training.networks import assembly, volumes

    recipe = replace(RECIPES[run.name], steps=STEPS, batch=BATCH)
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy(run.precision)
    if isinstance(recipe, VolumeRecipe):
        model, loss = volumes.network(recipe, 2), losses.class_loss
    else:
        model, loss = assembly.network(recipe, None), losses.loss_for(recipe)
    rng, drawn = np.random.default_rng(0), []
    for number in range(BATCH):
        given = rng.standard_normal(model.inputs[0].shape[1:], np.float32)
        if isinstance(recipe, VolumeRecipe):
            drawn.append(([given], np.array(number % 2)))
        else:
            planes = 4 if loss is losses.lesion_map_loss else 1
            target = np.ones((*model.output_shape[1:3], planes), np.float32)
            target[..., 0] = target[..., -1] = number % 2
            drawn.append((given, target))
    batches, steps = iter(drawn * STEPS), []

    def record(progress: Progress) -> None:
        steps.append((progress.done, progress.loss, time.perf_counter()))

    try:
        fit(
            model,
            recipe,
            lambda _: next(batches),
            loss,
            checkpoint,
            Reporter(record, lambda: len(steps) == run.stop_at),
        )
    except Stopped:
        assert checkpoint.exists()
    numbers, values, times = zip(*steps, strict=True)
    device = keras.distribution.list_devices()[0]
    return {"device": device, "first": numbers[0], "losses": values, "ms": 1000 * float(np.diff(times).min())}


def in_child(run: Run, checkpoint: Path) -> dict[str, Any]:
    words = [sys.executable, "-m", "benchmarks.devices", "--child", json.dumps(run), str(checkpoint)]
    done = subprocess.run(
        words, env=os.environ | (_CPU_ONLY if run.on_cpu else _SHARED_GPU), capture_output=True, text=True
    )
    return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else {"error": done.stderr[-600:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RECIPES), help=", ".join(RECIPES))
    parser.add_argument("--precisions", nargs="+", default=["float32", "mixed_bfloat16", "mixed_float16"])
    parser.add_argument("--at-once", type=int, default=max(1, (os.cpu_count() or 1) * 3 // 4), help="1 for true times")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(json.dumps(train(Run(*json.loads(arguments.child[0])), Path(arguments.child[1]))))
        return

    names, last = arguments.names, arguments.precisions[-1]
    runs = [Run(name, "float32", True) for name in names]
    runs += [Run(name, precision, False) for name in names for precision in arguments.precisions]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.at_once) as pool:

        def moved() -> dict[str, Any]:
            checkpoint = Path(scratch) / "moved.npz"
            in_child(Run(names[0], last, False, STEPS // 2), checkpoint)
            return in_child(Run(names[0], "float32", True), checkpoint)

        resuming = pool.submit(moved)
        found = dict(
            zip(runs, pool.map(lambda run: in_child(run, Path(scratch) / f"{runs.index(run)}.npz"), runs), strict=True)
        )
        resumed = resuming.result()

    print(
        f"Keras's {os.environ.get('KERAS_BACKEND', 'tensorflow')} back end; "
        f"{STEPS} steps of {BATCH}; {arguments.at_once} runs at once"
    )
    print("| Network | Device | Precision | First loss | Last loss | Furthest from the CPU's | Quickest step |")
    print("|---" * 7 + "|")
    for run in sorted(runs, key=lambda run: names.index(run.name)):
        result, cpu = found[run], found[Run(run.name, "float32", True)]
        if "error" in result:
            print(f"{run} failed: {result['error']}")
            continue
        values = np.array(result["losses"])
        gap = np.abs(values - cpu.get("losses", np.nan)).max()
        cells = (run.name, result["device"], run.precision, f"{values[0]:.4f}", f"{values[-1]:.4f}", f"{gap:.4f}")
        print("|", " | ".join(cells), f"| {result['ms']:.0f} ms |")
    if resumed.get("first") != STEPS // 2 + 1:
        sys.exit(f"A {last} checkpoint did not go on on the CPU: {resumed}")
    print(f"{names[0]}: a {last} checkpoint went on on the CPU, to a last loss of {resumed['losses'][-1]:.4f}")
    if any("error" in result for result in found.values()):
        sys.exit(1)


if __name__ == "__main__":
    main()
