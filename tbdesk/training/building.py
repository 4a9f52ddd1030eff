"""The one trainer: from a recipe and examples to a bundle."""

import importlib.util
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import TASKS, Input
from tbdesk.models.bundle import MANIFEST, MEMBERS, Bundle, write_bundle
from tbdesk.training import backbones
from tbdesk.training.context import TrainingContext, networks_of
from tbdesk.training.data.example import Example
from tbdesk.training.data.splitting import folds, without_patients_of
from tbdesk.training.named_recipes import named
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

_SVM_PREPARATIONS = {
    Input.FILM: ("cnn-features", "pixels"),
    Input.SCAN: ("regions",),
    Input.PICTURE: ("cnn-features", "texture"),
}
_TREE_PARTS = 5  # Its paper gave 40 of 220 scans to the tree.


def check(recipe: Recipe, context: TrainingContext) -> list[Bundle]:
    """Raises for a recipe that cannot run, and returns the stored models that it builds on."""
    match recipe:
        case EnsembleRecipe():
            return [context.catalogue.open(name, context.task.name) for name in _member_names(recipe)]
        case TrainedEnsembleRecipe():
            for name in _member_names(recipe):
                check(_member_recipe(recipe, name, context), context)
        case QuickRecipe():
            return networks_of(context.base(recipe.base))
        case FullRecipe():
            _check_tensorflow()
            return networks_of(context.base(recipe.base))
        case SvmRecipe():
            return _check_svm(recipe, context)
        case NetworkRecipe():
            _check_tensorflow()
            if recipe.head == "lesion-map" and recipe.architecture not in ("efficientnet", "dinov2"):
                raise UserError(Message("Only efficientnet and dinov2 can have a lesion-map head"))
            if recipe.frozen and recipe.architecture in ("baseline", "separable"):
                raise UserError(Message("{name} has no trained backbone to freeze", name=recipe.architecture))
        case VolumeRecipe():
            _check_tensorflow()
            if recipe.preparation == "lung-box-any-size" and recipe.architecture not in ("conv48", "conv68"):
                raise UserError(Message("Only conv48 and conv68 take volumes of any size"))
    return []


def build(recipe: Recipe, examples: Sequence[Example], folder: Path, context: TrainingContext) -> Bundle:
    """What an earlier, interrupted run finished is not built again."""
    from tbdesk.training.methods import quick, small_models, svm  # scikit-learn is slow to load.

    if (folder / MANIFEST).exists():
        return Bundle.open(folder)
    match recipe:
        case QuickRecipe():
            return quick.tune(context.base(recipe.base), recipe, examples, folder, context)
        case FullRecipe():
            return _fully_tuned(context.base(recipe.base), recipe, examples, folder, context)
        case EnsembleRecipe():
            return write_bundle(folder, context.task.name, "ensemble", asdict(recipe), {}, check(recipe, context))
        case TrainedEnsembleRecipe():
            members = [_trained_member(recipe, name, examples, folder, context) for name in _member_names(recipe)]
            return write_bundle(folder, context.task.name, "ensemble", asdict(recipe), {}, members)
        case NetworkRecipe():
            return load_deep().train_network(recipe, examples, folder, context)
        case SvmRecipe() if context.task.is_cross_validated:
            return svm.train_on_vectors(recipe, examples, folder, context)
        case SvmRecipe():
            return svm.train_on_films(feature_base(recipe, folder, context), recipe, examples, folder, context)
        case PerceptronRecipe():
            return small_models.train_perceptron(recipe, examples, folder, context)
        case TreeRecipe():
            # A network is too sure of the scans that it learned from, so the tree learns from others.
            own = folds(examples, _TREE_PARTS)[0]
            network_recipe, others = converted(asdict(recipe), VolumeRecipe), without_patients_of(examples, own)
            network = build(network_recipe, others, folder / MEMBERS / "cnn", context)
            return small_models.train_tree(network, recipe, own, folder, context)
        case VolumeRecipe():
            return load_deep().train_volume_network(recipe, examples, folder, context)


def feature_base(recipe: Recipe, folder: Path, context: TrainingContext) -> Bundle | None:
    """Returns the network whose features an SVM reads, if the recipe has one."""
    if not isinstance(recipe, SvmRecipe) or recipe.preparation != "cnn-features":
        return None
    if recipe.architecture:
        return load_deep().feature_extractor(recipe, folder / MEMBERS / recipe.architecture, context)
    return check(recipe, context)[0]


def load_deep() -> ModuleType:
    try:
        from tbdesk.training.deep import training
    except ImportError as error:
        raise UserError(
            Message("TensorFlow cannot be loaded on this computer. The recipe quick does not need it")
        ) from error
    return training


def _check_tensorflow() -> None:
    if not all(map(importlib.util.find_spec, ("keras", "tensorflow", "huggingface_hub"))):
        raise UserError(
            Message(
                'This recipe needs TensorFlow. Install tbdesk with its "train" or "gpu" extra, or use the recipe quick'
            )
        )


def _check_svm(recipe: SvmRecipe, context: TrainingContext) -> list[Bundle]:
    if recipe.preparation not in _SVM_PREPARATIONS[context.task.input]:
        raise UserError(Message("This recipe cannot have the preparation {name}", name=recipe.preparation))
    if recipe.preparation != "cnn-features":
        if recipe.architecture:
            raise UserError(Message("This recipe cannot have the architecture {name}", name=recipe.architecture))
        return []
    if recipe.architecture:
        _check_tensorflow()
        return []
    if context.task.classifies_films:
        return [context.base(recipe.base)]
    if not TASKS[(base := context.catalogue.open(recipe.base)).task].classifies_films:
        raise UserError(Message("{name} gives no features; name a TB or a pneumonia model as the base", name=base.name))
    return [base]


def _fully_tuned(
    base: Bundle, recipe: FullRecipe, examples: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    if (folder / MANIFEST).exists():
        return Bundle.open(folder)
    if base.kind != "ensemble":
        return load_deep().tune_network(base, recipe, examples, folder, context)
    members = [
        _fully_tuned(network, recipe, examples, folder / MEMBERS / f"{network.name}-tuned", context)
        for network in networks_of(base)
    ]
    stored = asdict(recipe) | {"combine": base.recipe["combine"]}
    return write_bundle(folder, context.task.name, "ensemble", stored, {}, members)


def _member_names(recipe: EnsembleRecipe | TrainedEnsembleRecipe) -> list[str]:
    names = recipe.members.split("+")
    if len(set(names)) < max(2, len(names)):
        raise UserError(Message("An ensemble needs two or more different members, as in members=a+b"))
    return names


def _trained_member(
    recipe: TrainedEnsembleRecipe, name: str, examples: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    if name == "vgg19" and recipe.pretrained and not backbones.is_available(name, context.weights_folder):
        context.reporter.note(Message("VGG19's weights are not at hand, so VGG16 stands in for it"))
        name = "vgg16"
    return build(_member_recipe(recipe, name, context), examples, folder / MEMBERS / name, context)


def _member_recipe(ensemble: TrainedEnsembleRecipe, name: str, context: TrainingContext) -> NetworkRecipe:
    """The ensemble's settings apply to each network that it trains."""
    if type(member := named(context.task, name)) is not NetworkRecipe:
        raise UserError(Message("{name} is not the recipe of a network", name=name))
    return replace(converted(asdict(ensemble), NetworkRecipe), architecture=member.architecture)
