"""Where training runs, and why."""

import contextlib
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import keras

_NVIDIA_VENDOR = "0x10de"


class Device(NamedTuple):
    description: str
    precision: str


def choose_device() -> Device:
    if keras.backend.backend() != "tensorflow":
        return Device(f"Training with Keras's {keras.backend.backend()} back end", "float32")
    import tensorflow as tf  # Other back ends train without it.

    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return Device(
            f"Training on the CPU{why_no_gpu(has_nvidia_card(), tf.test.is_built_with_cuda(), sys.platform)}", "float32"
        )
    for gpu in gpus:
        with contextlib.suppress(RuntimeError):  # It is set already, by this job's first network.
            tf.config.experimental.set_memory_growth(gpu, True)
    details = tf.config.experimental.get_device_details(gpus[0])
    capability = details.get("compute_capability", (0, 0))[0]
    precision = "mixed_bfloat16" if capability >= 8 else "mixed_float16" if capability == 7 else "float32"
    return Device(f"Training on the GPU {details.get('device_name', '')} in {precision}", precision)


def has_nvidia_card() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(
        vendor.read_text().strip() == _NVIDIA_VENDOR for vendor in Path("/sys/bus/pci/devices").glob("*/vendor")
    )


def why_no_gpu(has_card: bool, is_built_with_cuda: bool, platform: str) -> str:
    if not has_card:
        return ""
    if platform == "win32":
        return ". The NVIDIA card is unused, since TensorFlow has no GPU support on native Windows"
    if not is_built_with_cuda:
        return '. The NVIDIA card is unused, since this is TensorFlow\'s CPU build: install tbdesk with its "gpu" extra'
    return ". The NVIDIA card is unused, since TensorFlow cannot reach it: check its driver with nvidia-smi"
