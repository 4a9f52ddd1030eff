"""What to train and how, as data."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import to_translate
from tbdesk.imaging.preparation import Tone

Architecture = Literal[
    "",
    "unet",
    "inspector",
    "efficientnet",
    "dinov2",
    "resnet50",
    "inception_v3",
    "vgg16",
    "vgg19",
    "baseline",
    "separable",
    "seven-conv",
    "conv48",
    "conv68",
    "flatten",
    "flatten3",
    "flatten-x",
    "multi-input",
]
VOLUME_ARCHITECTURES = get_args(Architecture)[11:]
Method = Literal[
    "network",
    "quick",
    "full",
    "svm",
    "pixel-svm",
    "ensemble",
    "trained-ensemble",
    "vector-svm",
    "perceptron",
    "volume-network",
    "tree",
]
MOST_RUNS = 100


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = ""
    input_px: int = 224
    steps: int = 0
    """With none, `epochs` decides."""
    batch: int = 16
    rate: float = 1e-3
    backbone_rate: float = 0.0
    weight_decay: float = 0.01
    tone: Tone = "standardise"
    smoothing: float = 0.0
    pretrained: bool = True
    seed: int = 0
    method: Method = "network"
    head: Literal["lesion-map", "film"] = "lesion-map"
    crop: Literal["lungs", "film"] = "lungs"
    augmentation: Literal["rich", "thesis", "report", "none"] = "rich"
    noise_share: float = 0.25
    epochs: float = 6.0
    frozen: bool = False
    activation: Literal["sigmoid", "softmax", "linear"] = "sigmoid"
    optimiser: Literal["adamw", "adam", "nadam", "sgd"] = "adamw"
    kernel: Literal["rbf", "linear", "polynomial", "sigmoid"] = "rbf"
    degree: int = 3
    cost: float = 1.0
    base: str = ""
    """The stored model to start from; the shipped one if empty."""
    members: str = ""
    """Joined by +: stored models, or for a trained ensemble the recipes of its networks."""
    combine: Literal["logit", "probability", "vote"] = "logit"
    preparation: Literal["", "regions", "masked-slices", "lung-box", "lung-box-any-size", "texture", "cnn-features"] = (
        ""
    )
    """What a folded model reads."""
    slices: int = 64

    def with_steps_for(self, film_count: int) -> "Recipe":
        return replace(self, steps=self.steps or math.ceil(self.epochs * film_count / self.batch))


LUNGS = Recipe("unet", 224, steps=2200, rate=3e-3, pretrained=False)
TB_CNN = Recipe("efficientnet", 384, steps=1000, backbone_rate=4e-4, tone="soft-equalise", smoothing=0.8)
TB_TRANSFORMER = Recipe("dinov2", 252, steps=1100, backbone_rate=2e-5, smoothing=0.8)
# An RBF score falls again far from its training films, which is where the sickest lie.
TB_SVM = Recipe(method="svm", base="tb-cnn", kernel="linear")
INSPECTOR = Recipe("inspector", 112, steps=2500, batch=128, rate=2e-3, weight_decay=0.3)
PNEUMONIA = Recipe("efficientnet", 224, steps=2000, backbone_rate=5e-4, tone="equalise", head="film", seed=1)
MODALITY = Recipe(method="vector-svm", preparation="cnn-features", base="pneumonia-default", kernel="linear", cost=10)

_THESIS = Recipe(
    head="film", crop="film", tone="clahe-2-4", augmentation="thesis", optimiser="adam", epochs=30, backbone_rate=1e-4
)
_REPORT = Recipe(head="film", crop="film", augmentation="report", optimiser="adam", epochs=10)
_SHARED = {
    "quick": (
        Recipe(method="quick"),
        to_translate("Adjusts the shipped model's last layer to your labels, in seconds"),
    ),
    # Batches of 16 would need 7 GB, which an old PC does not have.
    "full": (
        Recipe(method="full", batch=4, rate=5e-4),
        to_translate("Trains the whole shipped model further on your labels"),
    ),
    "mean": (
        Recipe(method="ensemble", combine="probability"),
        to_translate("The mean probability of stored models: members=a+b"),
    ),
    "vote": (
        Recipe(method="ensemble", combine="vote"),
        to_translate("The majority vote of stored models: members=a+b+c"),
    ),
    "svm-features": (
        Recipe(method="svm", kernel="linear"),
        to_translate("An SVM on a stored model's features (base=), or on a backbone's (architecture=)"),
    ),
    "svm-pixels": (
        replace(_THESIS, method="pixel-svm"),
        to_translate("The thesis's SVM on pixels. It holds films, so it cannot be exported"),
    ),
    **{
        name: (
            replace(_THESIS, architecture=name),
            f"The thesis's {name} from ImageNet weights; frozen=yes trains its last layer only",
        )
        for name in get_args(Architecture)[5:9]
    },
    "thesis-ensemble": (
        replace(_THESIS, method="trained-ensemble", members="resnet50+inception_v3+vgg19", combine="vote"),
        to_translate("The thesis's vote of ResNet50, InceptionV3 and VGG19"),
    ),
    "baseline": (
        replace(_REPORT, architecture="baseline", pretrained=False),
        to_translate("The pneumonia report's three-layer CNN"),
    ),
    "separable": (
        replace(_REPORT, architecture="separable", rate=5e-4),
        to_translate("The pneumonia report's separable network, from VGG16's first two layers"),
    ),
    "efficientnet": (
        replace(PNEUMONIA, steps=0, seed=0),
        to_translate("EfficientNet-B0 from ImageNet weights, with one score a film"),
    ),
}
_LUNG_BOX = Recipe(
    method="volume-network",
    preparation="lung-box",
    input_px=250,
    slices=100,
    batch=4,
    epochs=30,
    optimiser="sgd",
    rate=0.003,
    pretrained=False,
)
_SCANS = {
    "measures-svm": (
        Recipe(method="vector-svm", preparation="regions", kernel="linear"),
        to_translate(
            "An SVM on regional lung measurements, age and sex. It trains in seconds once the scans are measured"
        ),
    ),
    "seven-conv": (
        replace(
            _LUNG_BOX,
            architecture="seven-conv",
            preparation="masked-slices",
            input_px=256,
            slices=64,
            optimiser="adam",
            rate=1e-3,
        ),
        to_translate(
            "The first CT paper's 3D CNN of seven convolutions. Like the other networks, it needs a GPU or many hours"
        ),
    ),
    "conv48": (
        replace(_LUNG_BOX, architecture="conv48", preparation="lung-box-any-size"),
        to_translate("Two convolutions and pyramid pooling, on lungs of any size"),
    ),
    "conv68": (
        replace(_LUNG_BOX, architecture="conv68", optimiser="adam", rate=1e-3),
        to_translate("As conv48, with six first filters, Adam and a fixed size"),
    ),
    "flatten": (
        replace(_LUNG_BOX, architecture="flatten"),
        to_translate("Three convolutions, the last two within slices"),
    ),
    "flatten3": (replace(_LUNG_BOX, architecture="flatten3"), to_translate("As flatten, with all three across slices")),
    "flatten-x": (
        replace(_LUNG_BOX, architecture="flatten-x"),
        to_translate("As flatten, with a convolution for its first pooling"),
    ),
    "multi-input": (
        replace(_LUNG_BOX, architecture="multi-input"),
        to_translate("As flatten, and also given age and sex"),
    ),
    "tree": (
        replace(_LUNG_BOX, method="tree", architecture="flatten3"),
        to_translate("A decision tree on flatten3's verdict, age and sex"),
    ),
}
_MODALITY = {
    "cnn-svm": (
        MODALITY,
        to_translate("An SVM on a frozen CNN's features: the shipped EfficientNet's, or a backbone's (architecture=)"),
    ),
    "texture-svm": (
        Recipe(method="vector-svm", preparation="texture", cost=10),
        to_translate("An SVM on six features of the picture"),
    ),
    "texture-network": (
        Recipe(method="perceptron", preparation="texture"),
        to_translate("A 6-10-3 network on the same six features"),
    ),
}
RECIPES: dict[str, dict[str, tuple[Recipe, str]]] = {
    "tb": _SHARED
    | {
        "lesion-cnn": (
            replace(TB_CNN, steps=0, epochs=11),
            to_translate("The shipped CNN's recipe, from ImageNet weights"),
        ),
        "lesion-transformer": (
            replace(TB_TRANSFORMER, steps=0, epochs=12),
            to_translate("The shipped transformer's recipe, from DINOv2's weights"),
        ),
    },
    "pneumonia": _SHARED,
    "mdr": _SCANS,
    "tb-type": _SCANS,
    "modality": _MODALITY,
    "lungs": {
        "full": (
            Recipe(method="full", epochs=20),
            to_translate("Trains the shipped segmenter further on your corrected masks"),
        )
    },
}
"""Each task's recipes, with what they do. The first is its default."""

_RANGES = {
    "input_px": (32, 1024),
    "slices": (4, 512),
    "steps": (0, 10**6),
    "batch": (2, 256),
    "degree": (2, 8),
    "noise_share": (0, 1),
    "smoothing": (0, 5),
    "epochs": (0.01, 1000),
    "rate": (1e-9, 1),
    "backbone_rate": (0, 1),
    "cost": (1e-6, 1e6),
}
_TYPES: dict[str, Any] = {
    field.name: field.type for field in fields(Recipe) if field.name not in ("method", "pretrained")
}


def named(task: str, name: str = "") -> Recipe:
    if task not in RECIPES:
        raise UserError(f"tbdesk cannot train for the task {task}. It can for: {', '.join(RECIPES)}")
    if name and name not in RECIPES[task]:
        raise UserError(f"There is no recipe {name} for {task}. There are: {', '.join(RECIPES[task])}")
    return RECIPES[task][name or next(iter(RECIPES[task]))][0]


def sweep(recipe: Recipe, settings: Iterable[str]) -> list[tuple[str, Recipe]]:
    """One recipe for each mix of the values in settings such as `rate=0.001,0.0001`, with what tells it apart."""
    options: dict[str, list[str]] = {}
    for setting in settings:
        name, _, values = setting.partition("=")
        if name not in _TYPES or not values:
            raise UserError(f"“{setting}” is not a setting. Write name=value, with one of: {', '.join(_TYPES)}")
        options[name] = list(dict.fromkeys(values.split(",")))
    if math.prod(map(len, options.values())) > MOST_RUNS:
        raise UserError(f"A sweep can have at most {MOST_RUNS} runs")
    mixes = [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]
    return [
        (
            " ".join(f"{name}={text}" for name, text in mix.items() if len(options[name]) > 1),
            replace(recipe, **{name: _value(name, text) for name, text in mix.items()}),
        )
        for mix in mixes
    ]


def _value(name: str, text: str) -> Any:
    kind = _TYPES[name]
    if kind is str:
        return text
    if get_origin(kind) is Literal or kind is bool:
        choices = (
            {"yes": True, "no": False}
            if kind is bool
            else {value: value for value in get_args(kind) if value not in ("", "unet", "inspector")}
        )
        if text.lower() not in choices:
            raise UserError(f"{name} can be: {', '.join(choices)}")
        return choices[text.lower()]
    low, high = _RANGES.get(name, (0, 10**9))
    try:
        if low <= (number := kind(text)) <= high:
            return number
    except ValueError:
        pass
    raise UserError(f"{name} must be a {'whole ' * (kind is int)}number from {low:g} to {high:g}")
