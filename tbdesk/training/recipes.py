"""What to train and how, as data. Each method has a record of its own, which holds only the settings that it uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar, get_args

from tbdesk.imaging.preparation import Tone

Backbone = Literal["efficientnet", "dinov2", "resnet50", "inception_v3", "vgg16", "vgg19"]
Crop = Literal["lungs", "film"]
Augmentation = Literal["rich", "thesis", "report", "none"]
Combination = Literal["logit", "probability", "vote"]


@dataclass(frozen=True, kw_only=True)
class Duration:
    epochs: float = 6.0
    steps: int = 0
    """With none, `epochs` decides."""
    batch: int = 16
    rate: float = 1e-3
    seed: int = 0

    def with_steps_for(self, example_count: int) -> Self:
        return replace(self, steps=self.steps or math.ceil(self.epochs * example_count / self.batch))


@dataclass(frozen=True, kw_only=True)
class Optimisation(Duration):
    optimiser: Literal["adamw", "adam", "nadam", "sgd"] = "adamw"
    weight_decay: float = 0.01
    at_once: int = 0
    """A CPU takes a batch in parts of at most this many, to save memory. With none, it takes the whole batch."""


@dataclass(frozen=True)
class NetworkRecipe(Optimisation):
    """Trains a network for films, from published weights or from nothing."""

    architecture: Literal[Backbone, "baseline", "separable", "unet", "inspector"] = "efficientnet"
    input_px: int = 224
    backbone_rate: float = 0.0
    frozen: bool = False
    pretrained: bool = True
    head: Literal["lesion-map", "film"] = "lesion-map"
    activation: Literal["sigmoid", "softmax", "linear"] = "sigmoid"
    crop: Crop = "lungs"
    tone: Tone = "standardise"
    smoothing: float = 0.0
    augmentation: Augmentation = "rich"
    noise_share: float = 0.25
    method: str = field(default="network", init=False)


@dataclass(frozen=True)
class TrainedEnsembleRecipe(NetworkRecipe):
    """Trains several networks with the same settings, and combines them."""

    members: str = ""
    """The names of their recipes, joined by +."""
    combine: Combination = "vote"
    method: str = field(default="trained-ensemble", init=False)


@dataclass(frozen=True)
class EnsembleRecipe:
    """Combines stored models."""

    members: str = ""
    """Their names, joined by +."""
    combine: Combination = "logit"
    method: str = field(default="ensemble", init=False)


@dataclass(frozen=True)
class QuickRecipe:
    """Fits a correction to a stored model, on features that are computed once."""

    base: str = ""
    """The stored model to start from; the shipped one if empty."""
    folds: int = 5
    seed: int = 0
    method: str = field(default="quick", init=False)


@dataclass(frozen=True)
class FullRecipe(Duration):
    """Trains all of a stored model's weights further."""

    base: str = ""
    method: str = field(default="full", init=False)


@dataclass(frozen=True)
class SvmRecipe:
    preparation: Literal["cnn-features", "pixels", "regions", "texture"] = "cnn-features"
    kernel: Literal["rbf", "linear", "polynomial", "sigmoid"] = "rbf"
    degree: int = 3
    cost: float = 1.0
    base: str = ""
    architecture: Literal["", Backbone] = ""
    """A published backbone whose features it reads, in place of the base's."""
    pretrained: bool = True
    input_px: int = 224
    crop: Crop = "lungs"
    tone: Tone = "standardise"
    smoothing: float = 0.0
    augmentation: Augmentation = "none"
    noise_share: float = 0.25
    seed: int = 0
    method: str = field(default="svm", init=False)


@dataclass(frozen=True)
class PerceptronRecipe:
    preparation: Literal["texture"] = "texture"
    weight_decay: float = 0.01
    seed: int = 0
    method: str = field(default="perceptron", init=False)


@dataclass(frozen=True)
class VolumeRecipe(Optimisation):
    """Trains a 3D network."""

    architecture: Literal["seven-conv", "conv48", "conv68", "flatten", "flatten3", "flatten-x", "multi-input"]
    preparation: Literal["masked-slices", "lung-box", "lung-box-any-size"] = "lung-box"
    input_px: int = 250
    slices: int = 100
    augmentation: Augmentation = "rich"
    method: str = field(default="volume-network", init=False)


@dataclass(frozen=True)
class TreeRecipe(VolumeRecipe):
    """Trains a 3D network, and a decision tree on its verdict, age and sex."""

    method: str = field(default="tree", init=False)


Recipe = (
    NetworkRecipe
    | TrainedEnsembleRecipe
    | EnsembleRecipe
    | QuickRecipe
    | FullRecipe
    | SvmRecipe
    | PerceptronRecipe
    | VolumeRecipe
    | TreeRecipe
)
R = TypeVar("R", bound=Recipe)
_METHODS: dict[str, type[Recipe]] = {kind.method: kind for kind in get_args(Recipe)}


def from_stored(stored: Mapping[str, Any]) -> Recipe:
    return converted(stored, _METHODS[stored["method"]])


def converted(settings: Mapping[str, Any], kind: type[R]) -> R:
    """Makes a recipe of `kind` from those of the settings that it has. A stored model may list more."""
    return kind(**{each.name: settings[each.name] for each in fields(kind) if each.init and each.name in settings})
