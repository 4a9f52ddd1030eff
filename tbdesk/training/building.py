"""The one trainer: from a recipe and films to a bundle."""

import importlib.util
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType
from typing import get_args

from tbdesk.domain.annotations import SCAN_TASKS
from tbdesk.domain.errors import UserError
from tbdesk.imaging.ct.inputs import VolumePreparation
from tbdesk.models.bundle import MANIFEST, MEMBERS, Bundle, write_bundle
from tbdesk.training import backbones, recipes
from tbdesk.training.bench import Bench
from tbdesk.training.films import TrainingFilm
from tbdesk.training.recipes import Recipe

_WITH_LESION_MAPS = ("efficientnet", "dinov2")


def check(recipe: Recipe, bench: Bench) -> list[Bundle]:
    """Raises for a recipe that cannot run, and returns the stored models that it builds on."""
    _check_fits_task(recipe, bench.task)
    if recipe.method in ("ensemble", "trained-ensemble"):
        names = recipe.members.split("+")
        if len(set(names)) < max(2, len(names)):
            raise UserError("An ensemble needs two or more different members, as in members=a+b")
        if recipe.method == "ensemble":
            return [bench.catalogue.open(name, bench.task) for name in names]
        return [base for name in names for base in check(_member_recipe(recipe, name, bench.task), bench)]
    needs_keras = recipe.method in ("network", "full") or recipe.architecture
    if needs_keras and not all(map(importlib.util.find_spec, ("keras", "tensorflow", "huggingface_hub"))):
        raise UserError(
            'This recipe needs TensorFlow. Install tbdesk with its "train" or "gpu" extra, or use the recipe quick'
        )
    if recipe.preparation == "cnn-features" and not recipe.architecture:
        if (base := bench.catalogue.open(recipe.base)).task not in ("tb", "pneumonia"):
            raise UserError(f"{base.name} gives no features; name a TB or a pneumonia model as the base")
        return [base]
    if recipe.method in ("quick", "full"):
        return bench.networks_of(recipe)
    if recipe.method == "network" and recipe.head == "lesion-map" and recipe.architecture not in _WITH_LESION_MAPS:
        raise UserError(f"Only {' and '.join(_WITH_LESION_MAPS)} can have a lesion-map head")
    if recipe.architecture in ("baseline", "separable") and (recipe.frozen or recipe.method.endswith("svm")):
        raise UserError(f"{recipe.architecture} has no trained backbone to freeze")
    return [bench.base_of(recipe)] if _is_svm_on_a_model(recipe) else []


def build(recipe: Recipe, films: Sequence[TrainingFilm], folder: Path, bench: Bench) -> Bundle:
    """What an earlier, interrupted run finished is not built again."""
    if (folder / MANIFEST).exists():
        return Bundle.open(folder)
    match recipe.method:
        case "network":
            return load_deep().train_network(recipe, films, folder, bench)
        case "svm" | "pixel-svm":
            from tbdesk.training.svm import train_svm  # scikit-learn is slow to load.

            base = bench.base_of(recipe) if _is_svm_on_a_model(recipe) else None
            if recipe.method == "svm" and recipe.architecture:
                base = load_deep().feature_extractor(recipe, folder / MEMBERS / recipe.architecture, bench)
            return train_svm(base, recipe, films, folder, bench)
        case "trained-ensemble":
            members = [_trained_member(recipe, name, films, folder, bench) for name in recipe.members.split("+")]
        case "ensemble":
            members = check(recipe, bench)
        case _:
            networks = bench.networks_of(recipe)
            if len(networks) == 1:
                return _tuned(networks[0], recipe, films, folder, bench)
            members = [
                _tuned(network, recipe, films, folder / MEMBERS / f"{network.name}-tuned", bench)
                for network in networks
            ]
            recipe = replace(recipe, combine=bench.base_of(recipe).recipe["combine"])
    return write_bundle(folder, bench.task, "ensemble", asdict(recipe), {}, members)


def _check_fits_task(recipe: Recipe, task: str) -> None:
    reads_volumes = recipe.method in ("volume-network", "tree")
    if reads_volumes:
        preparations = get_args(VolumePreparation)
    else:
        preparations = (
            ("regions",) if task in SCAN_TASKS else ("texture", "cnn-features") if task == "modality" else ("",)
        )
    if recipe.preparation not in preparations:
        raise UserError(f"This recipe cannot have the preparation {recipe.preparation}")
    takes_backbone = recipe.preparation in ("", "cnn-features")
    if recipe.architecture and (
        (recipe.architecture in recipes.VOLUME_ARCHITECTURES) != reads_volumes or not (reads_volumes or takes_backbone)
    ):
        raise UserError(f"This recipe cannot have the architecture {recipe.architecture}")
    if recipe.preparation == "lung-box-any-size" and recipe.architecture not in ("conv48", "conv68"):
        raise UserError("Only conv48 and conv68 take volumes of any size")


def _tuned(network: Bundle, recipe: Recipe, films: Sequence[TrainingFilm], folder: Path, bench: Bench) -> Bundle:
    from tbdesk.training.quick import adjust  # SciPy is slow to load.

    if (folder / MANIFEST).exists():
        return Bundle.open(folder)
    return (adjust if recipe.method == "quick" else load_deep().tune_network)(network, recipe, films, folder, bench)


def _trained_member(recipe: Recipe, name: str, films: Sequence[TrainingFilm], folder: Path, bench: Bench) -> Bundle:
    if name == "vgg19" and recipe.pretrained and not backbones.is_available(name, bench.weights_folder):
        bench.reporter.note("VGG19's weights could not be had, so VGG16 stands in for it")
        name = "vgg16"
    return build(_member_recipe(recipe, name, bench.task), films, folder / MEMBERS / name, bench)


def _member_recipe(ensemble: Recipe, name: str, task: str) -> Recipe:
    """The ensemble's settings apply to each network that it trains."""
    return replace(ensemble, method="network", members="", architecture=recipes.named(task, name).architecture)


def _is_svm_on_a_model(recipe: Recipe) -> bool:
    return recipe.method == "svm" and not recipe.architecture


def load_deep() -> ModuleType:
    try:
        from tbdesk.training import deep
    except ImportError as error:
        raise UserError("TensorFlow cannot be loaded on this computer. The recipe quick does not need it") from error
    return deep
