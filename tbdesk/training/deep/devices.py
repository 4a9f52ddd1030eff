"""Where training runs, and why."""

import contextlib
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import keras

from tbdesk.domain.language import Message

_NVIDIA_VENDOR = "0x10de"


class Device(NamedTuple):
    description: Message
    precision: str = "float32"
    is_cpu: bool = False


def choose_device() -> Device:
    if keras.backend.backend() != "tensorflow":
        return Device(Message("Training with Keras's {name} back end", name=keras.backend.backend()))
    import tensorflow as tf  # Other back ends train without it.

    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return Device(describe_cpu(has_nvidia_card(), tf.test.is_built_with_cuda(), sys.platform), is_cpu=True)
    for gpu in gpus:
        with contextlib.suppress(RuntimeError):  # It is set already, by this job's first network.
            tf.config.experimental.set_memory_growth(gpu, True)
    details = tf.config.experimental.get_device_details(gpus[0])
    capability = details.get("compute_capability", (0, 0))[0]
    precision = "mixed_bfloat16" if capability >= 8 else "mixed_float16" if capability == 7 else "float32"
    return Device(
        Message("Training on the GPU {name} in {precision}", name=details.get("device_name", ""), precision=precision),
        precision,
    )


def has_nvidia_card() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(
        vendor.read_text().strip() == _NVIDIA_VENDOR for vendor in Path("/sys/bus/pci/devices").glob("*/vendor")
    )


def describe_cpu(has_card: bool, is_built_with_cuda: bool, platform: str) -> Message:
    """Says why a card is unused, if there is one."""
    if not has_card:
        return Message("Training on the CPU")
    if platform == "win32":
        return Message("Training on the CPU, since TensorFlow cannot use an NVIDIA card on native Windows")
    if not is_built_with_cuda:
        return Message('Training on the CPU. To use the NVIDIA card, install tbdesk with its "gpu" extra')
    return Message("Training on the CPU, since TensorFlow cannot reach the NVIDIA card: check its driver")
