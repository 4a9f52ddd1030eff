"""The checks that every kind of model must pass."""

import dataclasses
import warnings

import numpy as np
import pytest

from tbdesk.domain.errors import DamagedModel, UserError
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.thresholds import Thresholds
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.cross_validated import CROSS_VALIDATED
from tbdesk.models.kinds import KINDS, load_model
from tbdesk.models.transfer import export_model, import_model
from tbdesk.training import building
from tbdesk.training.context import TrainingContext
from tbdesk.training.methods import cross_validation, quick
from tbdesk.training.predicting import predict
from tbdesk.training.trial import drawn_films
from tests.trainees import people, recipe_of, small_volumes

RECIPES = {
    "network": "tb baseline",
    "adjusted": "tb quick base=tb-cnn",
    "svm": "tb svm-features base=tb-cnn",
    "ensemble": "tb vote members=tb-cnn+tb-svm",
    "vector-svm": "mdr measures-svm kernel=rbf",
    "perceptron": "modality texture-network",
    "volume-network": "mdr multi-input",
    "tree": "mdr tree",
    CROSS_VALIDATED: "mdr measures-svm",
}
NEED_TENSORFLOW = ("network", "volume-network", "tree")


@pytest.fixture(
    scope="module",
    params=[pytest.param(kind, marks=[pytest.mark.slow] if kind in NEED_TENSORFLOW else []) for kind in KINDS],
)
def trained(request, tmp_path_factory):
    """A bundle of each kind, with the examples that trained it and its context."""
    kind, folder = request.param, tmp_path_factory.mktemp("kind") / "model"
    recipe, task = recipe_of(RECIPES[kind]), TASKS[RECIPES[kind].split()[0]]
    context = TrainingContext(task)
    if task.classifies_films:
        examples = drawn_films(4)
    elif kind in NEED_TENSORFLOW:
        examples = small_volumes(40)
    else:
        examples = people(0, 40, scan_tells=2, labels=task.classes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quick, "is_worth_keeping", lambda *_: True)  # Nothing improves on the drawings.
        if kind == CROSS_VALIDATED:
            bundle, _ = cross_validation.train(recipe, examples, 0, folder, context)
        else:
            bundle = building.build(recipe, examples, folder, context)
    assert bundle.kind == kind
    return bundle.saved(thresholds=Thresholds(0.5, 0.5)), examples[:4], context


def margins(bundle, examples):
    model = load_model(bundle)
    return np.array([model.margins(example.inputs) for example in examples])


def test_it_gives_each_class_a_number_that_follows_the_study_and_nothing_else(trained):
    bundle, examples, context = trained
    found = margins(bundle, examples)
    assert found.shape == (4, len(context.classes))
    assert np.isfinite(found).all()
    assert np.ptp(found[:, 1] - found[:, 0]) > 0
    assert (margins(bundle, examples[::-1])[::-1] == found).all()


def test_the_one_evaluator_takes_it(trained):
    bundle, examples, context = trained
    unseen = [dataclasses.replace(example, study_id=f"new {example.study_id}") for example in examples]
    outputs = predict(bundle, unseen, context).outputs
    assert outputs.sum(axis=1) == pytest.approx(1)
    assert (outputs.argmax(axis=1) == margins(bundle, examples).argmax(axis=1)).all()


def test_it_answers_the_same_at_another_clinic(trained, tmp_path):
    bundle, examples, _ = trained
    export_model(bundle, tmp_path / "m.tbmodel")
    moved = import_model(Catalogue(tmp_path / "models"), tmp_path / "m.tbmodel", "theirs", lambda _: None)
    assert (moved.hash, moved.trained_on(), moved.out_of_fold()) == (bundle.hash, bundle.trained_on(), {})
    assert (margins(moved, examples) == margins(bundle, examples)).all()


def test_a_damaged_file_is_an_error_and_never_a_score(trained, tmp_path):
    bundle, examples, _ = trained
    copy = bundle.copied_to(tmp_path / "copy")
    for path in (part.folder / name for part in copy.parts() for name in part.files):
        path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(DamagedModel):
        margins(Bundle.open(copy.folder), examples)


def test_a_study_without_numbers_is_an_error_and_never_a_score(trained):
    bundle, examples, context = trained
    broken = dataclasses.replace(
        examples[0], study_id="new", stored=np.full(examples[0].stored.shape, np.nan, np.float32)
    )
    with pytest.raises((UserError, ValueError)), warnings.catch_warnings(action="ignore"):
        predict(bundle, [broken], context)
