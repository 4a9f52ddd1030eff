"""The trainer, on drawings and with small untrained networks."""

import dataclasses

import cv2
import keras
import numpy as np
import pytest
from tbdesk.training.bench import Bench
from tbdesk.training.export import _compact, load_weights
from tbdesk.training.fitting import fit
from tbdesk.training.splitting import folds, patient_groups

from tbdesk.domain.annotations import Lesion
from tbdesk.domain.errors import UserError
from tbdesk.imaging.drawn_files import picture
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.phantoms import chest, lung_field
from tbdesk.jobs.progress import Reporter, Stopped
from tbdesk.models.bundle import packed
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.graph import Graph, recipe_input
from tbdesk.models.lungs import LungFinder
from tbdesk.training import backbones, building, deep, devices, film_task, inspector_task, lung_task, recipes, tb_task
from tbdesk.training.examples import Example
from tbdesk.training.networks import assembly, inspector
from tbdesk.training.networks.unet import unet


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    mask = picture(folder / "mask.png", lung_field().astype(np.uint8))
    box = Lesion("consolidation", ((110, 100), (210, 200)))
    kinds = (("normal", ()), ("tb", ()), ("normal", ()), ("tb", (box,))) * 2
    return [
        Example(picture(folder / f"{seed}.png", chest(seed, label == "tb")), "drawn", label, mask, boxes)
        for seed, (label, boxes) in enumerate(kinds)
    ]


@pytest.fixture(scope="module")
def films(examples, models):
    finder = LungFinder(models.lungs)
    return [example.ready(finder) for example in examples]


@pytest.fixture
def bench(films):
    return Bench("tb", Catalogue(), Reporter(), {film: film.sample.patient for film in films})


def small(name, *settings):
    [(_, recipe)] = recipes.sweep(recipes.named("tb", name), ["steps=2", "batch=2", "input_px=64", *settings])
    return dataclasses.replace(recipe, pretrained=False)


def keras_logits(model, bundle, film):
    return np.array(model(recipe_input(bundle.recipe, film.picture, film.crop)[None]))[0, ..., 0]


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
def test_a_network_trains_saves_and_scores_the_same_without_keras(tmp_path, films, bench, monkeypatch, words):
    trained, export = [], deep._exported
    monkeypatch.setattr(deep, "_exported", lambda model, *more: (trained.append(model), export(model, *more))[1])
    bundle = building.build(small(*words.split()), films, tmp_path / "model", bench)
    expected = keras_logits(trained[0], bundle, films[1])
    assert np.abs(trained[0].get_weights()[-2]).max() > 0
    assert Graph(bundle).run(films[1].picture, films[1].crop)[..., 0] == pytest.approx(
        expected, abs=0.15 if "transformer" in words else 0.02, rel=0.02
    )
    assert "Training on the " in bench.reporter.notes[0]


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
def test_an_svm_stored_as_arrays_scores_as_scikit_learns_does(tmp_path, films, bench, monkeypatch, words):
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
    bundle = building.build(small(*words.split(), "cost=100"), films, tmp_path / "model", bench)
    model = load_classifier(bundle)
    logits = [model.assess(film.picture, film.crop).logit for film in films]
    assert np.corrcoef(logits, margins[-1][: len(films)])[0, 1] > 0.999
    assert bundle.holds_pixels == words.startswith("svm-pixels")


@pytest.mark.parametrize("name", ["mean", "vote"])
def test_an_ensemble_of_stored_models_combines_their_scores(tmp_path, films, bench, name):
    model = load_classifier(
        building.build(small(name, "members=tb-cnn+tb-svm+tb-transformer"), films, tmp_path / "model", bench)
    )
    for film in films[:2]:
        opinion = model.assess(film.picture, film.crop)
        scores = np.array(list(opinion.members.values()))
        assert opinion.score == pytest.approx(
            scores.mean() if name == "mean" else ((scores >= 0.5).sum() + scores.mean()) / 4
        )


def test_the_thesis_ensemble_says_when_vgg16_stands_in(tmp_path, films, bench, monkeypatch):
    monkeypatch.setattr(backbones, "load", lambda *_: None)
    bench.weights_folder = tmp_path
    assert recipes.named("tb", "thesis-ensemble").members == "resnet50+inception_v3+vgg19"
    recipe = dataclasses.replace(small("thesis-ensemble", "members=baseline+vgg19", "input_px=32"), pretrained=True)
    bundle = building.build(recipe, films, tmp_path / "model", bench)
    assert list(load_classifier(bundle).assess(films[0].picture, Box()).members) == ["baseline", "vgg16"]
    assert any("VGG16 stands in" in note for note in bench.reporter.notes)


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
def test_a_full_fine_tune_starts_from_the_stored_weights(tmp_path, examples, bench, models, precision):
    bench.task, bench.precision = "lungs", precision
    films = [example.ready(None) for example in examples]
    tuned = building.build(small("full"), films, tmp_path / "model", bench)
    before, after = (Graph(bundle).run(films[0].picture, Box()) for bundle in (models.lungs, tuned))
    assert 0 < np.abs(after - before).mean() < 0.5 * np.abs(before).mean()
    assert tuned.trained_on() >= models.lungs.trained_on()


def test_the_shipped_weights_are_those_of_the_shipped_graph(films, models):
    model = assembly.network(recipes.TB_TRANSFORMER, None)
    load_weights(model, models.tb)
    assert (
        np.abs(
            Graph(models.tb).run(films[1].picture, films[1].crop)[..., 0] - keras_logits(model, models.tb, films[1])
        ).mean()
        < 0.2
    )


def test_the_segmenter_learns_and_a_stopped_run_ends_the_same(tmp_path, examples):
    recipe, films = dataclasses.replace(recipes.LUNGS, input_px=64, steps=40, batch=4), [examples[0].ready(None)]
    draw, model, steps = lung_task.drawer(films, recipe), unet(64), []
    start = model.get_weights()
    fit(model, recipe, draw, lung_task.loss, tmp_path / "whole.npz", Reporter(steps.append))
    assert steps[-1].loss < 0.75 * steps[0].loss

    resumed, steps = unet(64), []
    resumed.set_weights(start)
    with pytest.raises(Stopped):
        fit(
            resumed,
            recipe,
            draw,
            lung_task.loss,
            tmp_path / "cut.npz",
            Reporter(steps.append, lambda: len(steps) == 25),
        )
    resumed = unet(64)
    fit(resumed, recipe, draw, lung_task.loss, tmp_path / "cut.npz", Reporter(steps.append))
    assert [step.done for step in steps] == list(range(1, 41))
    assert all(
        np.allclose(one, other, atol=1e-3)
        for one, other in zip(model.get_weights(), resumed.get_weights(), strict=True)
    )


def test_a_film_with_boxes_teaches_only_through_them(films):
    def loss(lesion, flags, hot):
        target, logits = np.zeros((1, 8, 8, 4), np.float32), np.full((1, 8, 8, 1), -9, np.float32)
        target[0, :2, 0, 0], target[..., 1:], logits[0, :2, hot] = lesion, flags, 9
        return float(tb_task.loss(target, logits)[0])

    targets = [
        tb_task.drawer([film], [1], recipes.TB_CNN, 8)(np.random.default_rng(0))[1]
        for film in (films[0], films[1], films[3])
    ]
    normal, unboxed, boxed = (target[0, 0, 1:] for target in targets)
    assert [target[..., 0].max() > 0.5 for target in targets] == [False, False, True]
    assert loss(1, boxed, hot=0) < 0.01 < loss(1, boxed, hot=5)
    assert loss(0, unboxed, hot=5) < 0.01 < loss(0, normal, hot=5)


def test_classes_are_balanced_by_augmentation(films):
    draw, rng = film_task.drawer([films[0], *films[1::2]], small("baseline")), np.random.default_rng(0)
    normal = [given for given, target in (draw(rng) for _ in range(100)) if not target.any()]
    assert 35 < len({given.tobytes() for given in normal}) == len(normal) < 65


def test_folds_keep_a_patient_and_copies_of_a_film_together(tmp_path, models):
    rng, finder, films = np.random.default_rng(0), LungFinder(models.lungs), []
    for number in range(8):
        pixels = cv2.resize(rng.integers(0, 255, (24, 24), np.uint8), (512, 512), interpolation=cv2.INTER_CUBIC)
        for name, copy in ((f"{number}.png", pixels), (f"{number}.jpg", cv2.resize(pixels // 2, (700, 800)))):
            films.append(Example(picture(tmp_path / name, copy), "", "tb" if number < 4 else "normal").ready(finder))
    for index in (0, 2):
        source = films[index].sample.source
        films[index] = dataclasses.replace(
            films[index],
            sample=films[index].sample._replace(source=source._replace(header=source.header._replace(patient_id="P1"))),
        )
    groups = patient_groups(films)
    assert len(set(groups.values())) == 7
    for fold in folds(films, groups, 3):
        assert {film.is_positive for film in fold} == {False, True}
        assert not {groups[film] for film in fold} & {groups[film] for film in films if film not in fold}


def test_the_inspector_trains_and_exports(tmp_path, examples, models, monkeypatch):
    monkeypatch.setattr(inspector_task, "_DRAWS_A_KIND", 4)
    keras.utils.set_random_seed(0)
    recipe = dataclasses.replace(recipes.INSPECTOR, input_px=28, steps=5, batch=8)
    backbone = inspector.features(28, None)
    groups = inspector_task.gather(backbone, examples, {"hand": examples[:1]}, [], LungFinder(models.lungs), recipe)
    assert [set(groups[name][1]) for name in ("upright", "made", "hand")] == [{0}, {8}, {8}]
    bundle = inspector_task.train(backbone, groups, recipe, tmp_path / "run.npz", tmp_path / "inspector")
    assert Graph(bundle).run(examples[0].prepared().picture, Box()).shape == (10,)
    assert bundle.settings["greatest_distance"] > 0


def test_an_unused_nvidia_card_is_explained():
    assert devices.why_no_gpu(False, False, "linux") == ""
    assert "Windows" in devices.why_no_gpu(True, False, "win32")
    assert '"gpu" extra' in devices.why_no_gpu(True, False, "linux")
    assert "driver" in devices.why_no_gpu(True, True, "linux")


def test_stored_8_bit_weights_keep_a_change_that_is_smaller_than_their_step():
    weights = np.vstack([np.full((1, 4), 127), np.full((4000, 4), 3.2)]).astype(np.float32)
    stored = _compact(weights, recipes.TB_TRANSFORMER)
    assert (stored[""] * stored[".scales"])[1:].mean() == pytest.approx(3.2, abs=0.02)


def test_another_back_end_leaves_a_checkpoint_that_tensorflow_exports(tmp_path, films, bench, monkeypatch):
    recipe = small("baseline")
    with monkeypatch.context() as patched:
        patched.setattr(keras.backend, "backend", lambda: "torch")
        with pytest.raises(UserError, match="Only TensorFlow can export"):
            deep.train_network(recipe, films, tmp_path / "moved", bench)
    direct = deep.train_network(recipe, films, tmp_path / "direct", bench)
    monkeypatch.setattr(keras.Model, "train_on_batch", None)  # No step is left to do.
    moved = deep.train_network(recipe, films, tmp_path / "moved", bench)
    for name, weights in direct.arrays().items():
        np.testing.assert_allclose(moved.arrays()[name], weights, atol=1e-3)
