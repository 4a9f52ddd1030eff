"""Trains networks with Keras, from published weights or from a stored model's."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

import keras
import numpy as np
from numpy.random import Generator

from tbdesk.domain.errors import UserError
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message
from tbdesk.evaluation import figures
from tbdesk.imaging.ct.inputs import volume_input
from tbdesk.models.bundle import MANIFEST, TRAINED_ON, Bundle
from tbdesk.models.classifiers import top_cells
from tbdesk.models.graph import recipe_input
from tbdesk.training import backbones
from tbdesk.training.context import NeedsFreshProcess, TrainingContext
from tbdesk.training.data.example import Example, predictions_of
from tbdesk.training.deep import drawing, losses
from tbdesk.training.deep.devices import choose_device
from tbdesk.training.deep.export import export, export_network, in_single_precision, load_weights
from tbdesk.training.deep.fitting import fit, load_finished
from tbdesk.training.networks import assembly, volumes
from tbdesk.training.recipes import FullRecipe, NetworkRecipe, SvmRecipe, VolumeRecipe, converted

_R = TypeVar("_R", NetworkRecipe, VolumeRecipe)
_WATCHED_STUDIES = 48
_TUNING_RATE_SHARE = 0.2
_FROZEN_COPIES = 2
_HEAD_STEPS = 1500
_LARGE_NETWORK = 2_000_000  # Weights.


def train_network(recipe: NetworkRecipe, films: Sequence[Example], folder: Path, context: TrainingContext) -> Bundle:
    recipe = _started(recipe, context)
    model = _new_network(recipe, context)
    if recipe.frozen and recipe.head == "film":
        _fit_head(model, recipe, films, folder, context)
    else:
        _fit(model, recipe, films, folder, context)
    return _exported(model, recipe, folder, context)


def tune_network(
    network: Bundle, recipe: FullRecipe, films: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    own, share = converted(network.recipe, NetworkRecipe), _TUNING_RATE_SHARE * recipe.rate / FullRecipe.rate
    rates = {"rate": own.rate * share, "backbone_rate": own.backbone_rate * share}
    # With batch statistics frozen, one film at a time gives the same gradients as a whole batch.
    tuning = _started(converted(network.recipe | asdict(recipe) | rates | {"at_once": 1}, NetworkRecipe), context)
    model = _new_network(replace(tuning, pretrained=False), context)
    load_weights(model, network)
    # A few small batches would wreck statistics that were gathered over many.
    for layer in [inner for outer in model.layers for inner in getattr(outer, "layers", [outer])]:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    _fit(model, tuning, films, folder, context)
    write_whole(folder / TRAINED_ON, "".join(f"{name}\n" for name in sorted(network.trained_on())).encode())
    return _exported(model, tuning, folder, context)


def train_volume_network(
    recipe: VolumeRecipe, scans: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    def build() -> keras.Model:
        return volumes.network(recipe, len(context.classes))

    def watch() -> float:
        inputs = ([volume_input(scan.values)[None], scan.person[None]][: len(model.inputs)] for scan in watched)
        logits = np.concatenate([model.predict_on_batch(given) for given in inputs])
        return figures.figures(predictions_of(watched, context.classes, logits)).auc or 0.5

    recipe, watched = _started(recipe, context), _watched(context)
    model = build()
    draw, timed = drawing.volumes(scans, context.classes, recipe, len(model.inputs)), recipe.with_steps_for(len(scans))
    fit(model, timed, draw, losses.class_loss, _checkpoint(folder), context.reporter, watch if watched else None)
    context.reporter.step(Message("Exporting {name}", name=recipe.architecture))
    plain = in_single_precision(model, build)
    return export(plain, recipe, context.task.name, folder, kept=plain)


def feature_extractor(svm: SvmRecipe, folder: Path, context: TrainingContext) -> Bundle:
    """Stores a published backbone for an SVM to read. Its own logit is always zero, and nothing reads that."""
    if (folder / MANIFEST).exists():
        return Bundle.open(folder)
    recipe = _started(converted(asdict(svm) | {"head": "film", "frozen": True}, NetworkRecipe), context)
    return _exported(_new_network(recipe, context), recipe, folder, context)


def _started(recipe: _R, context: TrainingContext) -> _R:
    """Sets Keras up for the device, and returns the recipe as that device runs it."""
    device = choose_device()
    context.reporter.note(device.description)
    context.reporter.step(Message("Building {name}", name=recipe.architecture))
    keras.utils.set_random_seed(recipe.seed)
    keras.config.set_dtype_policy(context.precision or device.precision)
    return recipe if device.is_cpu else replace(recipe, at_once=0)


def _new_network(recipe: NetworkRecipe, context: TrainingContext) -> keras.Model:
    source = "vgg16" if recipe.architecture == "separable" else recipe.architecture
    is_published = recipe.pretrained and source in backbones.REPOSITORIES
    weights = backbones.load(source, context.weights_folder) if is_published else None
    try:
        return assembly.network(recipe, weights)
    except (KeyError, ValueError) as error:
        raise UserError(
            Message(
                "{name} cannot be built at {size} px with these weights", name=recipe.architecture, size=recipe.input_px
            )
        ) from error


def _fit(
    model: keras.Model, recipe: NetworkRecipe, films: Sequence[Example], folder: Path, context: TrainingContext
) -> None:
    timed, watch = recipe.with_steps_for(len(films)), None
    if load_finished(model, timed.steps, _checkpoint(folder)):
        return
    if recipe.architecture == "unet":
        draw = drawing.lung_masks(films, recipe)
    else:
        grid = model.output_shape[1]
        draw = drawing.whole_films(films, recipe) if recipe.head == "film" else drawing.lesion_maps(films, recipe, grid)
        watch = _watcher(model, _watched_inputs(recipe, context), context)
    fit(model, timed, draw, losses.loss_for(recipe), _checkpoint(folder), context.reporter, watch)
    _restart_if_large(model, context)


def _fit_head(
    model: keras.Model, recipe: NetworkRecipe, films: Sequence[Example], folder: Path, context: TrainingContext
) -> None:
    """Under a frozen backbone each picture's features are computed once."""
    films, rng = [film for film in films if film.has_class] * _FROZEN_COPIES, np.random.default_rng(recipe.seed)
    body, blocks = keras.Model(model.input, model.get_layer("hidden").output), []
    for start in range(0, len(films), recipe.batch):
        pictures = [drawing.varied_input(rng, film, recipe) for film in films[start : start + recipe.batch]]
        blocks.append(body.predict_on_batch(np.stack(pictures)))
        context.reporter.step(Message("Features of {name}", name=recipe.architecture), start, len(films))
    features = np.concatenate(blocks).astype(np.float32)
    mean, scale = features.mean(axis=0), features.std(axis=0) + 0.05 * features.std()
    classes = [(features[[film.is_abnormal == side for film in films]] - mean) / scale for side in (False, True)]

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        side = int(rng.integers(2))
        return classes[side][rng.integers(len(classes[side]))], np.full((1, 1, 1), side, np.float32)

    given = keras.Input(mean.shape)
    head = keras.Model(given, assembly.film_logit(recipe, keras.layers.Dropout(0.5)(given)))
    watched = [(body.predict_on_batch(picture) - mean) / scale for picture in _watched_inputs(recipe, context)]
    timed = replace(recipe, steps=recipe.steps or _HEAD_STEPS, batch=64, at_once=0, rate=recipe.rate / 5)
    fit(
        head,
        timed,
        draw,
        losses.loss_for(recipe),
        _checkpoint(folder),
        context.reporter,
        _watcher(head, watched, context),
    )
    kernel, bias = head.get_layer("logit").get_weights()
    kernel = kernel / scale.reshape(-1, 1)
    model.get_layer("logit").set_weights([kernel, bias - mean.ravel() @ kernel])


def _watched(context: TrainingContext) -> Sequence[Example]:
    return context.watched[:: 1 + len(context.watched) // _WATCHED_STUDIES]


def _watched_inputs(recipe: NetworkRecipe, context: TrainingContext) -> list[np.ndarray]:
    """Each is a batch of one."""
    return [recipe_input(asdict(recipe), film.values, film.crop)[None] for film in _watched(context)]


def _watcher(model: keras.Model, inputs: Sequence[np.ndarray], context: TrainingContext) -> Callable[[], float] | None:
    def watch() -> float:
        cells = np.stack([model.predict_on_batch(given).ravel() for given in inputs])
        logits = np.sort(cells, axis=1)[:, -top_cells(cells.shape[1]) :].mean(axis=1)
        return figures.auc(np.array([film.is_abnormal for film in _watched(context)]), logits)

    return watch if inputs else None


def _exported(model: keras.Model, recipe: NetworkRecipe, folder: Path, context: TrainingContext) -> Bundle:
    context.reporter.step(Message("Exporting {name}", name=recipe.architecture))
    bundle = export_network(model, recipe, context.task.name, folder)
    _restart_if_large(model, context)
    return bundle


def _restart_if_large(model: keras.Model, context: TrainingContext) -> None:
    if context.may_restart and model.count_params() > _LARGE_NETWORK:
        raise NeedsFreshProcess


def _checkpoint(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.checkpoint.npz")
