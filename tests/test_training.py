"""The trainer, on drawings and with small untrained networks."""

import contextlib
import dataclasses
import shutil

import cv2
import keras
import numpy as np
import pytest

from tbdesk.domain.annotations import Lesion
from tbdesk.domain.errors import UserError
from tbdesk.domain.tasks import LUNGS, TB
from tbdesk.imaging.drawn_files import picture
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.phantoms import chest, lung_field
from tbdesk.jobs.progress import Reporter, Stopped
from tbdesk.models.bundle import packed
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.graph import Graph, recipe_input
from tbdesk.models.lungs import LungFinder
from tbdesk.training import backbones, building
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.splitting import folds, with_copies_joined
from tbdesk.training.deep import devices, drawing, losses
from tbdesk.training.deep import training as deep
from tbdesk.training.deep.export import _compact, load_weights
from tbdesk.training.deep.fitting import fit
from tbdesk.training.named_recipes import LESION_CNN, LESION_TRANSFORMER, named
from tbdesk.training.networks import assembly, inspector
from tbdesk.training.networks.unet import unet
from tbdesk.training.recipes import NetworkRecipe, converted
from tests.trainees import recipe_of
from tools import inspection
from tools.public_sets import PublicFilm
from tools.shipped import INSPECTOR_RECIPE, LUNGS_RECIPE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    mask = picture(folder / "mask.png", lung_field().astype(np.uint8))
    box = Lesion("consolidation", ((110, 100), (210, 200)))
    kinds = (("normal", ()), ("tb", ()), ("normal", ()), ("tb", (box,))) * 2
    return [
        PublicFilm(picture(folder / f"{seed}.png", chest(seed, label == "tb")), "drawn", label, mask, boxes)
        for seed, (label, boxes) in enumerate(kinds)
    ]


@pytest.fixture(scope="module")
def films(examples, models):
    finder = LungFinder(models.lungs)
    return [example.ready(finder) for example in examples]


@pytest.fixture
def context():
    return TrainingContext(TB)


def small(*words):
    return recipe_of(" ".join(["tb", *words]))


def keras_logits(model, bundle, film):
    return np.array(model(recipe_input(bundle.recipe, film.values, film.crop)[None]))[0, ..., 0]


@pytest.mark.parametrize(
    "words",
    [
        "lesion-cnn",
        "lesion-transformer input_px=56",
        "efficientnet",
        "resnet50 frozen=yes activation=linear",
        "inception_v3 input_px=80 frozen=yes activation=softmax",
        "vgg16 optimiser=nadam activation=linear input_px=32",
        "vgg19 optimiser=sgd activation=softmax input_px=32 tone=equalise",
        "baseline",
        "separable",
    ],
)
def test_a_network_trains_saves_and_scores_the_same_without_keras(tmp_path, films, context, monkeypatch, words):
    trained, export = [], deep._exported
    monkeypatch.setattr(deep, "_exported", lambda model, *more: (trained.append(model), export(model, *more))[1])
    bundle = building.build(small(*words.split()), films, tmp_path / "model", context)
    expected = keras_logits(trained[0], bundle, films[1])
    assert np.abs(trained[0].get_weights()[-2]).max() > 0
    assert Graph(bundle).run(films[1].values, films[1].crop)[..., 0] == pytest.approx(
        expected, abs=0.15 if "transformer" in words else 0.02, rel=0.02
    )
    assert "Training on the " in context.reporter.notes[0]


@pytest.mark.parametrize(
    "words",
    [
        "svm-pixels kernel=linear",
        "svm-pixels kernel=polynomial degree=8",
        "svm-pixels kernel=sigmoid",
        "svm-pixels",
        "svm-features base=tb-cnn",
        "svm-features architecture=vgg16 input_px=32",
    ],
)
def test_an_svm_stored_as_arrays_scores_as_scikit_learns_does(tmp_path, films, context, monkeypatch, words):
    from sklearn.svm import SVC

    margins, real = [], SVC.fit
    monkeypatch.setattr(
        SVC,
        "fit",
        lambda self, similarities, classes: (
            margins.append(real(self, similarities, classes).decision_function(similarities)),
            self,
        )[1],
    )
    bundle = building.build(small(*words.split(), "cost=100"), films, tmp_path / "model", context)
    model = load_classifier(bundle)
    logits = [model.assess(film.values, film.crop).logit for film in films]
    assert np.corrcoef(logits, margins[-1][: len(films)])[0, 1] > 0.999
    assert bundle.holds_pixels == words.startswith("svm-pixels")


@pytest.mark.parametrize("name", ["mean", "vote"])
def test_an_ensemble_of_stored_models_combines_their_scores(tmp_path, films, context, name):
    model = load_classifier(
        building.build(small(name, "members=tb-cnn+tb-svm+tb-transformer"), films, tmp_path / "model", context)
    )
    for film in films[:2]:
        opinion = model.assess(film.values, film.crop)
        scores = np.array(list(opinion.members.values()))
        assert opinion.score == pytest.approx(
            scores.mean() if name == "mean" else ((scores >= 0.5).sum() + scores.mean()) / 4
        )


def test_the_thesis_ensemble_says_when_vgg16_stands_in(tmp_path, films, context, monkeypatch):
    monkeypatch.setattr(backbones, "load", lambda *_: None)
    context.weights_folder = tmp_path
    assert named(TB, "thesis-ensemble").members == "resnet50+inception_v3+vgg19"
    recipe = dataclasses.replace(small("thesis-ensemble", "members=baseline+vgg19", "input_px=32"), pretrained=True)
    bundle = building.build(recipe, films, tmp_path / "model", context)
    assert list(load_classifier(bundle).assess(films[0].values, Box()).members) == ["baseline", "vgg16"]
    assert any("VGG16 stands in" in note for note in context.reporter.notes)


def test_backbone_weights_come_from_a_folder(tmp_path):
    first = np.random.default_rng(0).random((64, 3, 3, 3), np.float32)
    weights = {
        "features.0.weight": first,
        "features.0.bias": np.ones(64, np.float32),
        "features.2.weight": np.ones((64, 64, 3, 3), np.float32),
        "features.2.bias": np.ones(64, np.float32),
    }
    with pytest.raises(UserError, match="models pack"):
        backbones.load("vgg16", tmp_path)
    (tmp_path / "vgg16.safetensors").write_bytes(packed(weights))
    network = assembly.backbone(small("separable"), backbones.load("vgg16", tmp_path))
    assert network.get_layer("features-0").get_weights()[0][1, 2, 0, 5] == pytest.approx(first[5, :, 1, 2].sum())


@pytest.mark.parametrize("precision", ["", "mixed_float16"])
def test_a_full_fine_tune_starts_from_the_stored_weights(tmp_path, examples, models, precision):
    context = TrainingContext(LUNGS, precision=precision)
    films = [example.ready(None) for example in examples]
    tuned = building.build(small("full"), films, tmp_path / "model", context)
    before, after = (Graph(bundle).run(films[0].values, Box()) for bundle in (models.lungs, tuned))
    assert 0 < np.abs(after - before).mean() < 0.5 * np.abs(before).mean()
    assert tuned.trained_on() >= models.lungs.trained_on()


def test_the_shipped_weights_are_those_of_the_shipped_graph(films, models):
    model = assembly.network(converted(models.tb.recipe, NetworkRecipe), None)
    load_weights(model, models.tb)
    assert (
        np.abs(
            Graph(models.tb).run(films[1].values, films[1].crop)[..., 0] - keras_logits(model, models.tb, films[1])
        ).mean()
        < 0.2
    )


def test_the_segmenter_learns_and_a_stopped_run_ends_the_same(tmp_path, examples):
    recipe, films = dataclasses.replace(LUNGS_RECIPE, input_px=64, steps=40, batch=4), [examples[0].ready(None)]
    draw, model, steps = drawing.lung_masks(films, recipe), unet(64), []
    start = model.get_weights()
    fit(model, recipe, draw, losses.mask_loss, tmp_path / "whole.npz", Reporter(steps.append))
    assert np.mean([step.loss for step in steps[-5:]]) < 0.75 * steps[0].loss

    resumed, steps = unet(64), []
    resumed.set_weights(start)
    with pytest.raises(Stopped):
        fit(
            resumed,
            recipe,
            draw,
            losses.mask_loss,
            tmp_path / "cut.npz",
            Reporter(steps.append, lambda: len(steps) == 25),
        )
    resumed = unet(64)
    fit(resumed, recipe, draw, losses.mask_loss, tmp_path / "cut.npz", Reporter(steps.append))
    assert [step.done for step in steps] == list(range(1, 41))
    assert all(
        np.allclose(one, other, atol=1e-3)
        for one, other in zip(model.get_weights(), resumed.get_weights(), strict=True)
    )


def test_a_film_with_boxes_teaches_only_through_them(films):
    def loss(lesion, flags, hot):
        target, logits = np.zeros((1, 8, 8, 4), np.float32), np.full((1, 8, 8, 1), -9, np.float32)
        target[0, :2, 0, 0], target[..., 1:], logits[0, :2, hot] = lesion, flags, 9
        return float(losses.lesion_map_loss(target, logits)[0])

    targets = [
        drawing.lesion_maps([film], LESION_CNN, 8)(np.random.default_rng(0))[1]
        for film in (films[0], films[1], films[3])
    ]
    normal, unboxed, boxed = (target[0, 0, 1:] for target in targets)
    assert [target[..., 0].max() > 0.5 for target in targets] == [False, False, True]
    assert loss(1, boxed, hot=0) < 0.01 < loss(1, boxed, hot=5)
    assert loss(0, unboxed, hot=5) < 0.01 < loss(0, normal, hot=5)


def test_classes_are_balanced_by_augmentation(films):
    draw, rng = drawing.whole_films([films[0], *films[1::2]], small("baseline")), np.random.default_rng(0)
    normal = [given for given, target in (draw(rng) for _ in range(100)) if not target.any()]
    assert 35 < len({given.tobytes() for given in normal}) == len(normal) < 65


def test_folds_keep_a_patient_and_copies_of_a_film_together(tmp_path, models):
    rng, finder, films = np.random.default_rng(0), LungFinder(models.lungs), []
    for number in range(8):
        pixels = cv2.resize(rng.integers(0, 255, (24, 24), np.uint8), (512, 512), interpolation=cv2.INTER_CUBIC)
        for name, copy in ((f"{number}.png", pixels), (f"{number}.jpg", cv2.resize(pixels // 2, (700, 800)))):
            films.append(PublicFilm(picture(tmp_path / name, copy), "", "tb" if number < 4 else "normal").ready(finder))
    for index in (0, 2):
        films[index] = dataclasses.replace(films[index], patient="P1")
    films = with_copies_joined(films, are_films=True)
    assert len({film.patient for film in films}) == 7
    for fold in folds(films, 3):
        assert {film.label for film in fold} == {"normal", "tb"}
        assert not {film.patient for film in fold} & {film.patient for film in films if film not in fold}


def test_the_inspector_trains_and_exports(tmp_path, examples, models, monkeypatch):
    monkeypatch.setattr(inspection, "_DRAWS_A_KIND", 4)
    keras.utils.set_random_seed(0)
    recipe = dataclasses.replace(INSPECTOR_RECIPE, input_px=28, steps=5, batch=8)
    backbone = inspector.features(28, None)
    groups = inspection.gather(backbone, examples, {"hand": examples[:1]}, [], LungFinder(models.lungs), recipe)
    assert [set(groups[name][1]) for name in ("upright", "made", "hand")] == [{0}, {8}, {8}]
    bundle = inspection.train(backbone, groups, recipe, tmp_path / "run.npz", tmp_path / "inspector")
    assert Graph(bundle).run(examples[0].prepared().picture, Box()).shape == (10,)
    assert bundle.settings["greatest_distance"] > 0


def test_an_unused_nvidia_card_is_explained():
    assert devices.describe_cpu(False, False, "linux") == "Training on the CPU"
    assert "Windows" in devices.describe_cpu(True, False, "win32")
    assert '"gpu" extra' in devices.describe_cpu(True, False, "linux")
    assert "driver" in devices.describe_cpu(True, True, "linux")


def dense_run(checkpoint, precision="float32", at_once=0, stop_at=0):
    """Returns the weights of a small network with a backbone after six steps, and the steps that this call took."""
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy(precision)
    body = keras.Sequential([keras.layers.Dense(4, "tanh")], name="backbone")
    model = keras.Sequential([keras.Input((1, 1, 3)), body, keras.layers.Dense(1, dtype="float32")])
    keras.config.set_dtype_policy("float32")

    def draw(rng):
        given = rng.standard_normal((1, 1, 3), np.float32)
        return given, np.float32(given[..., :1] > 0)

    recipe, steps = NetworkRecipe(steps=6, batch=4, rate=0.05, backbone_rate=0.02, at_once=at_once), []
    with contextlib.suppress(Stopped):
        fit(model, recipe, draw, losses.film_loss, checkpoint, Reporter(steps.append, lambda: len(steps) == stop_at))
    return np.concatenate([array.ravel() for array in model.get_weights()]), [step.done for step in steps]


def test_a_mixed_float16_checkpoint_goes_on_in_float32_and_in_parts_as_on_a_cpu(tmp_path):
    halfway, _ = dense_run(tmp_path / "gpu.npz", "mixed_float16", stop_at=3)
    shutil.copy(tmp_path / "gpu.npz", tmp_path / "copy.npz")
    whole, steps = dense_run(tmp_path / "gpu.npz")
    in_parts, _ = dense_run(tmp_path / "copy.npz", at_once=1)
    assert steps == [4, 5, 6]
    assert np.abs(in_parts - whole).max() < 0.0001 < 0.02 < np.abs(halfway - whole).max()


def test_stored_8_bit_weights_keep_a_change_that_is_smaller_than_their_step():
    weights = np.vstack([np.full((1, 4), 127), np.full((4000, 4), 3.2)]).astype(np.float32)
    stored = _compact(weights, LESION_TRANSFORMER)
    assert (stored[""] * stored[".scales"])[1:].mean() == pytest.approx(3.2, abs=0.02)


def test_another_back_end_leaves_a_checkpoint_that_tensorflow_exports(tmp_path, films, context, monkeypatch):
    recipe = small("baseline")
    with monkeypatch.context() as patched:
        patched.setattr(keras.backend, "backend", lambda: "torch")
        with pytest.raises(UserError, match="Only TensorFlow can export"):
            deep.train_network(recipe, films, tmp_path / "moved", context)
    direct = deep.train_network(recipe, films, tmp_path / "direct", context)
    monkeypatch.setattr(keras.Model, "train_on_batch", None)  # No step is left to do.
    moved = deep.train_network(recipe, films, tmp_path / "moved", context)
    for name, weights in direct.arrays().items():
        np.testing.assert_allclose(moved.arrays()[name], weights, atol=1e-3)
