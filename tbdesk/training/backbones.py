"""Published backbone weights: from a folder that the user chose, or else from huggingface.co."""

import shutil
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import replacing
from tbdesk.domain.language import Message

REPOSITORIES = {
    "efficientnet": "timm/efficientnet_b0.ra_in1k",
    "dinov2": "facebook/dinov2-small",
    "resnet50": "timm/resnet50.a1_in1k",
    "inception_v3": "timm/inception_v3.tv_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "vgg19": "timm/vgg19.tv_in1k",
}
_CLASSIFIERS = ("pre_logits.", "head.", "fc.", "classifier.")
Weights = dict[str, np.ndarray]


def load(name: str, folder: Path | None = None) -> Weights:
    """In PyTorch's layout, without the ImageNet classifier."""
    path = _file(name, folder)
    try:
        with safe_open(path, "np") as file:
            return {key: file.get_tensor(key) for key in file.keys() if not key.startswith(_CLASSIFIERS)}  # noqa: SIM118
    except SafetensorError as error:
        raise UserError(Message("{path} is damaged, or is not a safetensors file", path=path)) from error


def is_available(name: str, folder: Path | None) -> bool:
    try:
        return bool(_file(name, folder))
    except UserError:
        return False


def pack(folder: Path) -> list[str]:
    """Copies every backbone that can be had into `folder`, and returns those that cannot."""
    missing = [name for name in REPOSITORIES if not is_available(name, None)]
    if len(missing) == len(REPOSITORIES):
        raise UserError(Message("No backbone could be downloaded from huggingface.co. Is this computer online?"))
    for name in REPOSITORIES.keys() - missing:
        with replacing(folder / f"{name}.safetensors") as partial:
            shutil.copyfile(_file(name, None), partial)
    return missing


def _file(name: str, folder: Path | None) -> Path:
    if folder:
        if not (path := folder / f"{name}.safetensors").is_file():
            raise UserError(
                Message("There is no {path}. On a computer that is online, run: tbdesk models pack FOLDER", path=path)
            )
        return path
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(REPOSITORIES[name], "model.safetensors"))
    except Exception as error:  # The hub's client raises every kind of error when it is offline.
        raise UserError(
            Message(
                "The weights {name} cannot be downloaded. Bring them in a folder: see tbdesk models pack",
                name=REPOSITORIES[name],
            )
        ) from error
