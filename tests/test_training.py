"""The trainer, on drawings and with small untrained networks."""

import dataclasses

import keras
import numpy as np
import pytest

from tbdesk.domain.annotations import Lesion
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import network_input
from tbdesk.models.graph import Graph
from tbdesk.models.lungs import LungFinder
from tbdesk.training import inspector_task, lung_task, recipes, tb_task
from tbdesk.training.examples import Example
from tbdesk.training.export import export, load_weights
from tbdesk.training.fitting import fit
from tbdesk.training.networks import inspector
from tbdesk.training.networks.lesion_map import lesion_map
from tbdesk.training.networks.unet import unet
from tests.files import picture
from tests.phantoms import chest, lung_field


@pytest.fixture
def examples(tmp_path):
    keras.utils.set_random_seed(0)
    mask = picture(tmp_path / "mask.png", lung_field().astype(np.uint8))
    box = Lesion("consolidation", ((110, 100), (210, 200)))
    kinds = (("normal", ()), ("tb", ()), ("tb", (box,)))
    return [
        Example(picture(tmp_path / f"{seed}.png", chest(seed, label == "tb")), "drawn", label, mask, boxes)
        for seed, (label, boxes) in enumerate(kinds)
    ]


def agree(model, bundle, example, tolerance):
    film = example.prepared().picture
    trained = model(network_input(film, Box(), bundle.recipe["input_px"], bundle.recipe["tone"])[None])[0]
    return np.abs(Graph(bundle).run(film, Box()) - np.array(trained)).max() < tolerance


def test_the_segmenter_learns_and_an_interrupted_run_ends_the_same(tmp_path, examples, monkeypatch):
    recipe = dataclasses.replace(recipes.LUNGS, input_px=64, steps=60, batch=4)
    draw, model = lung_task.drawer(examples, recipe), unet(64)
    start = model.get_weights()
    fit(model, recipe, draw, lung_task.loss, tmp_path / "whole.npz")
    bundle = export(model, recipe, "lungs", tmp_path / "lungs")
    assert agree(model, bundle, examples[0], 0.05)
    prepared = examples[0].prepared()
    found = LungFinder(bundle).find(prepared.picture)
    assert ((prepared.overlay(found.shares, found.box).mask_on_grid((512, 512)) > 0) == lung_field()).mean() > 0.88

    draws = iter(range(35 * recipe.batch))
    monkeypatch.setattr("tbdesk.training.fitting._CHECKPOINT_STEPS", 30)
    resumed = unet(64)
    resumed.set_weights(start)
    with pytest.raises(RuntimeError):
        fit(resumed, recipe, lambda rng: (next(draws), draw(rng))[1], lung_task.loss, tmp_path / "cut.npz")
    resumed = unet(64)
    fit(resumed, recipe, draw, lung_task.loss, tmp_path / "cut.npz")
    assert all(
        np.allclose(one, other, atol=1e-3)
        for one, other in zip(model.get_weights(), resumed.get_weights(), strict=True)
    )


@pytest.mark.parametrize(
    ("recipe", "size_px"), [(recipes.TB_CNN, 64), (recipes.TB_TRANSFORMER, 56)], ids=["cnn", "transformer"]
)
def test_a_tb_recipe_trains_and_scores_the_same_without_keras(tmp_path, examples, models, recipe, size_px):
    recipe = dataclasses.replace(recipe, input_px=size_px, steps=2, batch=2)
    model = lesion_map(recipe, pretrained=False)
    before = model.get_weights()
    fit(
        model,
        recipe,
        tb_task.drawer(examples, [1, 1, 1], LungFinder(models.lungs), recipe, 4),
        tb_task.loss,
        tmp_path / "run.npz",
    )
    assert all(not np.array_equal(before[index], model.get_weights()[index]) for index in (0, -1))
    assert agree(model, export(model, recipe, "tb", tmp_path / "tb"), examples[1], 0.15)


def test_the_shipped_weights_are_those_of_the_shipped_graph(examples, models):
    model = lesion_map(recipes.TB_TRANSFORMER, pretrained=False)
    load_weights(model, models.tb)
    assert agree(model, models.tb, examples[1], 0.75)


def test_a_film_with_boxes_teaches_only_through_them():
    def loss(lesion, flags, hot):
        target, logits = np.zeros((1, 8, 8, 4), np.float32), np.full((1, 8, 8, 1), -9, np.float32)
        target[0, :2, 0, 0], target[..., 1:], logits[0, :2, hot] = lesion, flags, 9
        return float(tb_task.loss(target, logits)[0])

    boxed, unboxed, normal = (1, 0, 1), (0, 1, 1), (1, 1, 0)
    assert loss(1, boxed, hot=0) < 0.01 < loss(1, boxed, hot=5)
    assert loss(0, unboxed, hot=5) < 0.01 < loss(0, normal, hot=5)
    assert not tb_task.teaches(Example(None, "", "other_abnormal"))


def test_the_inspector_trains_and_exports(tmp_path, examples, models, monkeypatch):
    monkeypatch.setattr(inspector_task, "_DRAWS_A_KIND", 4)
    recipe = dataclasses.replace(recipes.INSPECTOR, input_px=28, steps=5, batch=8)
    backbone = inspector.features(28, None)
    groups = inspector_task.gather(backbone, examples * 4, {"hand": examples[:1]}, [], LungFinder(models.lungs), recipe)
    assert [set(groups[name][1]) for name in ("upright", "made", "hand")] == [{0}, {8}, {8}]
    bundle = inspector_task.train(backbone, groups, recipe, tmp_path / "run.npz", tmp_path / "inspector")
    assert Graph(bundle).run(examples[0].prepared().picture, Box()).shape == (10,)
    assert bundle.settings["greatest_distance"] > 0
