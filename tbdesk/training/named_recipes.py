"""The recipes that a user can choose, for each task."""

from dataclasses import asdict, replace
from typing import NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import LUNGS, MDR, MODALITY, PNEUMONIA, TB, TB_TYPE, Task
from tbdesk.training.recipes import (
    EnsembleRecipe,
    FullRecipe,
    NetworkRecipe,
    PerceptronRecipe,
    QuickRecipe,
    Recipe,
    SvmRecipe,
    TrainedEnsembleRecipe,
    TreeRecipe,
    VolumeRecipe,
    converted,
)


class Named(NamedTuple):
    recipe: Recipe
    about: Message


LESION_CNN = NetworkRecipe(
    "efficientnet", 384, epochs=11, backbone_rate=4e-4, tone="soft-equalise", smoothing=0.8, at_once=4
)
LESION_TRANSFORMER = NetworkRecipe("dinov2", 252, epochs=12, backbone_rate=2e-5, smoothing=0.8, at_once=4)
FILM_CNN = NetworkRecipe("efficientnet", backbone_rate=5e-4, tone="equalise", head="film", at_once=8)
MODALITY_SVM = SvmRecipe(base=PNEUMONIA.default_model, kernel="linear", cost=10)

_TB_PAPER = NetworkRecipe(
    head="film",
    crop="film",
    tone="clahe-2-4",
    augmentation="thesis",
    optimiser="adam",
    epochs=30,
    backbone_rate=1e-4,
    at_once=4,
)
_PNEUMONIA_PAPER = NetworkRecipe(head="film", crop="film", augmentation="report", optimiser="adam", epochs=10)
_CT_PAPER = VolumeRecipe("flatten", batch=4, epochs=30, optimiser="sgd", rate=0.003)

_FOR_FILMS = {
    "quick": Named(QuickRecipe(), Message("Adjusts the shipped model to your labels, in seconds")),
    "full": Named(FullRecipe(batch=4, rate=5e-4), Message("Trains the whole shipped model further on your labels")),
    "mean": Named(EnsembleRecipe(combine="probability"), Message("The mean probability of stored models")),
    "vote": Named(EnsembleRecipe(combine="vote"), Message("The majority vote of stored models")),
    "svm-features": Named(
        SvmRecipe(kernel="linear"), Message("An SVM on a stored model's features, or on a published backbone's")
    ),
    "svm-pixels": Named(
        SvmRecipe("pixels", crop="film", tone="clahe-2-4", augmentation="thesis"),
        Message("An SVM on pixels. It holds films, so it cannot be exported"),
    ),
    **{
        name: Named(replace(_TB_PAPER, architecture=name), Message("{name}, from ImageNet weights", name=title))  # type: ignore[arg-type]
        for name, title in (
            ("resnet50", "ResNet50"),
            ("inception_v3", "InceptionV3"),
            ("vgg16", "VGG16"),
            ("vgg19", "VGG19"),
        )
    },
    "thesis-ensemble": Named(
        converted(asdict(_TB_PAPER) | {"members": "resnet50+inception_v3+vgg19"}, TrainedEnsembleRecipe),
        Message("Trains ResNet50, InceptionV3 and VGG19, and takes their vote"),
    ),
    "baseline": Named(
        replace(_PNEUMONIA_PAPER, architecture="baseline", pretrained=False), Message("A CNN of three layers")
    ),
    "separable": Named(
        replace(_PNEUMONIA_PAPER, architecture="separable", rate=5e-4, at_once=8),
        Message("A network of separable convolutions, on VGG16's first two layers"),
    ),
    "efficientnet": Named(FILM_CNN, Message("EfficientNet-B0 from ImageNet weights, with one score a film")),
}
_FOR_LESIONS = {
    "lesion-cnn": Named(LESION_CNN, Message("A CNN with a lesion map, from ImageNet weights")),
    "lesion-transformer": Named(LESION_TRANSFORMER, Message("A transformer with a lesion map, from DINOv2's weights")),
}
_FOR_SCANS = {
    "measures-svm": Named(
        SvmRecipe("regions", kernel="linear"),
        Message("An SVM on regional lung measurements, age and sex. It trains in seconds once the scans are measured"),
    ),
    "seven-conv": Named(
        VolumeRecipe("seven-conv", "masked-slices", 256, 64, batch=4, epochs=30, optimiser="adam"),
        Message("A 3D CNN of seven convolutions. Like the other 3D networks, it needs a GPU or many hours"),
    ),
    "conv48": Named(
        replace(_CT_PAPER, architecture="conv48", preparation="lung-box-any-size"),
        Message("Two convolutions and pyramid pooling, on lungs of any size"),
    ),
    "conv68": Named(
        replace(_CT_PAPER, architecture="conv68", optimiser="adam", rate=1e-3),
        Message("As conv48, with six first filters, Adam and a fixed size"),
    ),
    "flatten": Named(_CT_PAPER, Message("Three convolutions, the last two within slices")),
    "flatten3": Named(replace(_CT_PAPER, architecture="flatten3"), Message("As flatten, with all three across slices")),
    "flatten-x": Named(
        replace(_CT_PAPER, architecture="flatten-x"), Message("As flatten, with a convolution for its first pooling")
    ),
    "multi-input": Named(
        replace(_CT_PAPER, architecture="multi-input"), Message("As flatten, and also given age and sex")
    ),
    "tree": Named(
        converted(asdict(_CT_PAPER) | {"architecture": "flatten3"}, TreeRecipe),
        Message("A decision tree on flatten3's verdict, age and sex"),
    ),
}
_FOR_PICTURES = {
    "cnn-svm": Named(MODALITY_SVM, Message("An SVM on a stored model's features, or on a published backbone's")),
    "texture-svm": Named(SvmRecipe("texture", cost=10), Message("An SVM on six features of the picture")),
    "texture-network": Named(PerceptronRecipe(), Message("A 6-10-3 network on the same six features")),
}

RECIPES: dict[Task, dict[str, Named]] = {
    TB: _FOR_FILMS | _FOR_LESIONS,
    PNEUMONIA: _FOR_FILMS,
    MDR: _FOR_SCANS,
    TB_TYPE: _FOR_SCANS,
    MODALITY: _FOR_PICTURES,
    LUNGS: {"full": Named(FullRecipe(epochs=20), Message("Trains the shipped segmenter further on your masks"))},
}
"""The first of a task's recipes is its default."""


def named(task: Task, name: str = "") -> Recipe:
    known = RECIPES[task]
    if name and name not in known:
        raise UserError(
            Message(
                "There is no recipe {name} for {task}. There are: {names}",
                name=name,
                task=task.name,
                names=", ".join(known),
            )
        )
    return known[name or next(iter(known))].recipe
