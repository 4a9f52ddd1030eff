"""Trains networks with Keras, from published weights or from a stored model's."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import keras
import numpy as np
from numpy.random import Generator

from tbdesk.domain.errors import UserError
from tbdesk.domain.samples import case_of
from tbdesk.evaluation.classes import Judged, class_figures
from tbdesk.evaluation.figures import auc
from tbdesk.imaging.ct.inputs import volume_input
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.preparation import prepare
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import top_cells
from tbdesk.models.graph import recipe_input
from tbdesk.training import backbones, film_task, lung_task, tb_task, volume_task
from tbdesk.training.bench import Bench, checkpoint_for
from tbdesk.training.devices import choose_device
from tbdesk.training.export import export, load_weights
from tbdesk.training.films import TrainingFilm
from tbdesk.training.fitting import fit
from tbdesk.training.networks import assembly, volumes
from tbdesk.training.networks.eight_bits import even_out
from tbdesk.training.recipes import Recipe
from tbdesk.training.subjects import Pupil

_WATCHED_FILMS = 48
_TUNING_RATE_SHARE = 0.2
_FROZEN_COPIES = 2
_HEAD_STEPS = 1500


def train_network(
    recipe: Recipe,
    films: Sequence[TrainingFilm],
    folder: Path,
    bench: Bench,
    chances: Sequence[float] | None = None,
    checkpoint: Path | None = None,
    start: Bundle | None = None,
) -> Bundle:
    """`chances` says how often each film is drawn; otherwise the classes are drawn equally."""
    model = _new_network(replace(recipe, pretrained=False) if start else recipe, bench)
    if start:
        load_weights(model, start)
    if recipe.frozen and recipe.head == "film":
        _fit_head(model, recipe, films, checkpoint_for(folder), bench)
    else:
        _fit(model, recipe.with_steps_for(len(films)), films, checkpoint or checkpoint_for(folder), bench, chances)
    return _exported(model, recipe, folder, bench)


def tune_network(network: Bundle, recipe: Recipe, films: Sequence[TrainingFilm], folder: Path, bench: Bench) -> Bundle:
    own = Recipe(**network.recipe)
    share = _TUNING_RATE_SHARE * recipe.rate / Recipe().rate
    tuning = replace(
        own,
        steps=recipe.steps,
        epochs=recipe.epochs,
        batch=recipe.batch,
        seed=recipe.seed,
        rate=own.rate * share,
        backbone_rate=own.backbone_rate * share,
    )
    model = _new_network(replace(tuning, pretrained=False), bench)
    load_weights(model, network)
    # A few small batches would wreck statistics that were gathered over many.
    for layer in [inner for outer in model.layers for inner in getattr(outer, "layers", [outer])]:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    _fit(model, tuning.with_steps_for(len(films)), films, checkpoint_for(folder), bench, None)
    bundle = _exported(model, tuning, folder, bench)
    bundle.save_trained_on(network.trained_on())
    return bundle


def train_volume_network(
    recipe: Recipe, pupils: Sequence[Pupil], labels: Sequence[str], folder: Path, bench: Bench
) -> Bundle:
    def watch() -> float:
        watched = bench.watched_pupils[:: 1 + len(bench.watched_pupils) // _WATCHED_FILMS]
        subjects = (pupil.subject for pupil in watched)
        inputs = ([volume_input(values)[None], person[None]][: len(model.inputs)] for values, person in subjects)
        logits = np.concatenate([model.predict_on_batch(given) for given in inputs])
        truth = np.array([labels.index(pupil.label) for pupil in watched])
        return class_figures(Judged(labels, truth, [pupil.patient for pupil in watched], logits))["auc"] or 0.5

    _start(recipe, bench)
    model = volumes.network(recipe, bench.task, len(labels))
    draw = volume_task.drawer(pupils, labels, recipe, len(model.inputs))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    fit(
        model,
        recipe.with_steps_for(len(pupils)),
        draw,
        loss,
        checkpoint_for(folder),
        bench.reporter,
        watch if bench.watched_pupils else None,
    )
    plain = _in_single_precision(model, lambda: volumes.network(recipe, bench.task, len(labels)), recipe, bench)
    return export(plain, recipe, bench.task, folder, kept=plain)


def feature_extractor(recipe: Recipe, folder: Path, bench: Bench) -> Bundle:
    """A published backbone for an SVM to stand on. Its own logit is always zero, and nothing reads it."""
    recipe = replace(recipe, method="network", head="film", frozen=True)
    return _exported(_new_network(recipe, bench), recipe, folder, bench)


def _start(recipe: Recipe, bench: Bench) -> None:
    device = choose_device()
    bench.reporter.note(device.description)
    bench.reporter.step(f"Building {recipe.architecture}")
    keras.utils.set_random_seed(recipe.seed)
    keras.config.set_dtype_policy(bench.precision or device.precision)


def _new_network(recipe: Recipe, bench: Bench) -> keras.Model:
    _start(recipe, bench)
    source = "vgg16" if recipe.architecture == "separable" else recipe.architecture
    weights = (
        backbones.load(source, bench.weights_folder) if recipe.pretrained and source in backbones.REPOSITORIES else None
    )
    try:
        return assembly.network(recipe, weights)
    except (KeyError, ValueError) as error:
        raise UserError(f"{recipe.architecture} cannot be built at {recipe.input_px} px with these weights") from error


def _fit(
    model: keras.Model,
    recipe: Recipe,
    films: Sequence[TrainingFilm],
    checkpoint: Path,
    bench: Bench,
    chances: Sequence[float] | None,
) -> None:
    if recipe.architecture == "unet":
        fit(model, recipe, lung_task.drawer(films, recipe), lung_task.loss, checkpoint, bench.reporter)
        return
    if recipe.head == "film":
        draw, loss = film_task.drawer(films, recipe), film_task.loss_for(recipe)
    else:
        draw, loss = tb_task.drawer(films, chances, recipe, model.output_shape[1]), tb_task.loss
    fit(model, recipe, draw, loss, checkpoint, bench.reporter, _watcher(model, _watched_inputs(recipe, bench), bench))


def _fit_head(
    model: keras.Model, recipe: Recipe, films: Sequence[TrainingFilm], checkpoint: Path, bench: Bench
) -> None:
    """Under a frozen backbone each picture's features are computed once."""
    films, rng = [film for film in films if film.has_class] * _FROZEN_COPIES, np.random.default_rng(recipe.seed)
    body, blocks = keras.Model(model.input, model.get_layer("hidden").output), []
    for start in range(0, len(films), recipe.batch):
        blocks.append(
            body.predict_on_batch(
                np.stack([film_task.varied_input(rng, film, recipe) for film in films[start : start + recipe.batch]])
            )
        )
        bench.reporter.step(f"Features of {recipe.architecture}", start, len(films))
    features = np.concatenate(blocks).astype(np.float32)
    mean, scale = features.mean(axis=0), features.std(axis=0) + 0.05 * features.std()
    classes = [(features[[film.is_positive == side for film in films]] - mean) / scale for side in (False, True)]

    def draw(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        side = int(rng.integers(2))
        return classes[side][rng.integers(len(classes[side]))], np.full((1, 1, 1), side, np.float32)

    given = keras.Input(mean.shape)
    head = keras.Model(given, assembly.film_logit(recipe, keras.layers.Dropout(0.5)(given)))
    watched = _watched_inputs(recipe, bench)
    watch = _watcher(head, None if watched is None else (body.predict(watched, verbose=0) - mean) / scale, bench)
    head_recipe = replace(recipe, steps=recipe.steps or _HEAD_STEPS, batch=64, backbone_rate=0, rate=recipe.rate / 5)
    fit(head, head_recipe, draw, film_task.loss_for(recipe), checkpoint, bench.reporter, watch)
    kernel, bias = head.get_layer("logit").get_weights()
    kernel = kernel / scale.reshape(-1, 1)
    model.get_layer("logit").set_weights([kernel, bias - mean.ravel() @ kernel])


def _watched_inputs(recipe: Recipe, bench: Bench) -> np.ndarray | None:
    inputs = [recipe_input(asdict(recipe), film.picture, film.crop) for film in _watched(bench)]
    return np.stack(inputs) if inputs else None


def _watched(bench: Bench) -> list[TrainingFilm]:
    return bench.watched[:: 1 + len(bench.watched) // _WATCHED_FILMS]


def _watcher(model: keras.Model, inputs: np.ndarray | None, bench: Bench) -> Callable[[], float] | None:
    def watch() -> float:
        cells = model.predict(inputs, batch_size=8, verbose=0).reshape(len(_watched(bench)), -1)
        logits = np.sort(cells, axis=1)[:, -top_cells(cells.shape[1]) :].mean(axis=1)
        return auc([case_of(film.sample, float(logit)) for film, logit in zip(_watched(bench), logits, strict=True)])

    return None if inputs is None else watch


def _in_single_precision(
    model: keras.Model, build: Callable[[], keras.Model], recipe: Recipe, bench: Bench
) -> keras.Model:
    bench.reporter.step(f"Exporting {recipe.architecture}")
    keras.config.set_dtype_policy("float32")
    plain = build()
    plain.set_weights(model.get_weights())
    return plain


def _exported(model: keras.Model, recipe: Recipe, folder: Path, bench: Bench) -> Bundle:
    plain = _in_single_precision(model, lambda: assembly.network(recipe, None), recipe, bench)
    runnable = plain
    if recipe.architecture == "dinov2":
        runnable = _in_single_precision(model, lambda: assembly.network(recipe, None), recipe, bench)
        pictures = [prepare(Film(chest(seed, sick=bool(seed)))).picture for seed in range(2)]
        even_out(runnable, np.stack([recipe_input(asdict(recipe), picture, Box()) for picture in pictures]))
    graph = runnable if recipe.architecture == "unet" else assembly.with_features(runnable)
    return export(graph, recipe, bench.task, folder, kept=plain)
