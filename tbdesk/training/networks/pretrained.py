"""Published backbone weights, which come in PyTorch's layout."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

Weights = dict[str, np.ndarray]


def download(repository: str) -> Weights:
    return load_file(hf_hub_download(repository, "model.safetensors"))


def conv_kernel(weight: np.ndarray) -> np.ndarray:
    return weight.transpose(2, 3, 1, 0)


def grey_kernel(weight: np.ndarray) -> np.ndarray:
    """A first layer for one channel that acts as the RGB one does on a grey picture."""
    return np.asarray(conv_kernel(weight).sum(axis=2, keepdims=True))
