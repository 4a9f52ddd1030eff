"""Models of drug resistance, TB type and modality, and what they read."""

import contextlib
import dataclasses

import numpy as np
import pytest

from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import Facts, Lab
from tbdesk.domain.resistance import MdrRates, describe_mdr, mdr_estimate
from tbdesk.domain.results import MdrEvidence
from tbdesk.domain.tasks import MDR, MODALITY, TASKS
from tbdesk.domain.triage import Outcome
from tbdesk.evaluation.descriptions import describe_training
from tbdesk.evaluation.records import TrainingReport
from tbdesk.imaging.ct.inputs import centred, threshold_mask, volume_input
from tbdesk.imaging.discovery import describe_image, identify
from tbdesk.imaging.drawn_files import picture
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest, chest_ct
from tbdesk.imaging.texture import six_features
from tbdesk.jobs.progress import Reporter
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.cross_validated import CrossValidated
from tbdesk.models.kinds import load_model
from tbdesk.screening.scans import Scan
from tbdesk.training import building, job
from tbdesk.training.context import NeedsFreshProcess, TrainingContext
from tbdesk.training.data.example import Example
from tbdesk.training.data.splitting import folds, with_copies_joined
from tbdesk.training.job_file import Job
from tbdesk.training.methods import cross_validation, small_models, svm
from tbdesk.training.named_recipes import named
from tests.scans import scan, volume
from tests.trainees import people, recipe_of, small_volumes


def trained(folder, examples):
    return cross_validation.train(named(MDR), examples, 0, folder, TrainingContext(MDR))


def test_the_estimate_takes_a_test_then_the_scan_then_history():
    rates, doubling = MdrRates(0.2, 0.5, 0.5), MdrEvidence("ours", *[np.log(2)] * 3)
    assert mdr_estimate(Outcome.TB, Facts(previous_tb=False), rates) == (0.2, "history")
    assert mdr_estimate(Outcome.REVIEW, Facts(previous_tb=True), rates, doubling) == (pytest.approx(2 / 3), "ours")
    assert mdr_estimate(Outcome.REVIEW, Facts(), rates, doubling)[0] == pytest.approx(0.7 / 1.35)
    assert mdr_estimate(Outcome.TB, Facts(labs=(Lab(resistance="sensitive"),)), rates, doubling) == (0, "lab")
    assert mdr_estimate(Outcome.NOT_SCREENED, Facts(previous_tb=True), rates, doubling) is None
    unknown = describe_mdr(Facts(), MdrRates())
    assert all(part in unknown for part in ("3.3%", "17.7%", "WHO", "drug-susceptibility test"))
    assert "this clinic's rates" in describe_mdr(Facts(previous_tb=True), rates)


def test_a_cavity_is_found_where_it_is_and_a_mass_is_none():
    hu, centre = scan(1, "cavity")
    [cavity] = Scan(volume(hu), {}).regions.cavities
    assert np.multiply(cavity.place, CT_SPACING_MM) == pytest.approx(centre, abs=5)
    assert (cavity.diameter_mm, cavity.is_right) == (pytest.approx(26, abs=3), True)
    assert not any(Scan(volume(scan(1, lesion)[0]), {}).regions.cavities for lesion in ("", "mass"))


def test_the_papers_inputs_have_their_sizes_and_true_proportions():
    hu, parts = chest_ct()
    lungs, made = parts["right"] | parts["left"], Scan(volume(scan(0, "mass")[0]), {})
    found = threshold_mask(hu[45])
    assert (found & lungs[45]).sum() / (found | lungs[45]).sum() > 0.98
    sliced = made.values(dataclasses.asdict(named(MDR, "seven-conv")))
    assert sliced.shape == (64, 256, 256)
    assert not sliced[[0, -1]].any()
    assert volume_input(sliced).mean() == pytest.approx(0, abs=1e-4)
    boxed = made.values(dataclasses.asdict(named(MDR, "flatten")))
    assert boxed.shape == (100, 250, 250)
    extents = [np.ptp(np.argwhere(mask), axis=0) + 1 for mask in (boxed, lungs)]
    shares, millimetres = extents[0] / boxed.shape, extents[1] * CT_SPACING_MM
    assert shares == pytest.approx(millimetres / millimetres.max(), abs=0.04)
    assert centred(np.arange(1, 7).reshape(1, 6), (3, 2)).tolist() == [[0, 0], [3, 4], [0, 0]]


def test_the_six_features_of_stripes_are_as_worked_by_hand():
    stripes = np.tile(np.float32([0, 10]), (4, 50))
    assert six_features(stripes) == pytest.approx([5, 1, 0.5, 49, 0.5, 1 / 8], abs=0.001)


def test_a_model_is_allowed_only_when_the_scan_itself_tells(tmp_path):
    assert not trained(tmp_path / "scan", people(0, scan_tells=1.5))[0].refusal
    for name, tells in (("age", {"age_tells": 1}), ("history", {"history_tells": 0.45})):
        bundle, report = trained(tmp_path / name, people(0, **tells))
        assert report.combined.auc > 0.85
        assert bundle.refusal
    assert "at least 10 patients" in trained(tmp_path / "few", people(0, 16, scan_tells=5))[0].refusal


def test_shuffled_labels_are_refused(tmp_path):
    examples, refused = people(0, 60, scan_tells=1.5), 0
    for seed in range(20):
        labels = np.random.default_rng(seed).permutation([example.label for example in examples]).tolist()
        shuffled = [dataclasses.replace(example, label=label) for example, label in zip(examples, labels, strict=True)]
        refused += bool(trained(tmp_path / str(seed), shuffled)[0].refusal)
    assert refused >= 18


def test_the_evidence_is_calibrated_and_does_not_count_history_again(tmp_path):
    bundle, _ = trained(tmp_path / "model", people(0, 600, scan_tells=0.5, history_tells=0.3))
    model, fresh = CrossValidated(bundle), people(1, 400, scan_tells=0.5)
    evidence = np.array([model.evidence(example.inputs) for example in fresh])
    truth = np.array([example.values[0] for example in fresh])  # Unit normals a half either side of zero.
    for column in evidence.T:
        slope, offset = np.polyfit(truth, column, 1)
        assert (slope, offset) == (pytest.approx(1, abs=0.3), pytest.approx(0, abs=0.25))


def test_a_patient_and_copies_of_a_scan_stay_in_one_fold():
    examples = people(0, 30)
    examples[1] = dataclasses.replace(examples[1], patient="0")
    examples[2] = dataclasses.replace(examples[2], stored=examples[1].stored)
    parts = [{each.study_id for each in fold} for fold in folds(with_copies_joined(examples, are_films=False), 5)]
    assert any({"0", "1", "2"} <= part for part in parts)


@pytest.mark.parametrize(
    "words",
    [
        "mdr measures-svm",
        "mdr measures-svm kernel=rbf",
        "modality texture-svm",
        "modality cnn-svm",
        "modality texture-network",
    ],
)
def test_a_member_stored_as_arrays_scores_as_scikit_learns_does(tmp_path, monkeypatch, words):
    expected, examples = [], people(0, 40, scan_tells=1)
    kind = small_models.MLPClassifier if "network" in words else svm.SVC
    real = kind.fit

    def fit(self, given, truth):
        real(self, given, truth)
        expected.append(
            np.diff(self.predict_log_proba(given))[:, 0] / 2 if "network" in words else self.decision_function(given)
        )
        return self

    monkeypatch.setattr(kind, "fit", fit)
    recipe = recipe_of(f"{words} weight_decay=1" if "network" in words else words)
    member = load_model(building.build(recipe, examples, tmp_path / "m", TrainingContext(MDR)))
    assert [member.margins(each.inputs)[1] for each in examples] == pytest.approx(expected[-1], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["seven-conv", "conv48", "conv68", "flatten", "flatten3", "flatten-x", "multi-input"])
def test_a_3d_network_trains_saves_and_scores_the_same_without_keras(tmp_path, monkeypatch, name):
    deep = building.load_deep()
    task, models, export = "tb-type" if name == "seven-conv" else "mdr", [], deep.export
    monkeypatch.setattr(
        deep, "export", lambda model, *more, kept: (models.append(model), export(model, *more, kept))[1]
    )
    examples = small_volumes(6, ((8, 32, 32), (5, 19, 27), (13, 9, 40)) if name == "conv48" else ((8, 32, 32),))
    context = TrainingContext(TASKS[task], classes=MDR.classes)
    member = load_model(building.build(recipe_of(f"{task} {name}"), examples, tmp_path / "m", context))
    assert np.abs(models[0].get_weights()[-1]).max() > 0
    for inputs in (example.inputs for example in examples[:3]):
        given = [volume_input(inputs.values)[None], inputs.person[None]][: len(models[0].inputs)]
        assert member.margins(inputs) == pytest.approx(np.array(models[0](given))[0], abs=0.02, rel=0.02)
    older = member.margins(inputs._replace(person=inputs.person + 1))
    assert (older != member.margins(inputs)).any() == (name == "multi-input")


@pytest.mark.slow
def test_the_tree_finds_the_age_that_matters_is_drawn_and_is_refused(tmp_path):
    recipe = recipe_of("mdr tree steps=1")
    bundle, report = cross_validation.train(recipe, small_volumes(120), 2, tmp_path / "m", TrainingContext(MDR))
    assert report.alone.auc > 0.95
    assert "adds to what age" in bundle.refusal
    report.task = MDR.name
    text = str(describe_training(TrainingReport.unpacked(report.packed()), bundle.refusal))
    assert all(part in text for part in ("├─ age up to", "└─ mdr (0 ds, ", "cannot be activated"))


@pytest.mark.parametrize(
    "words",
    [
        "tb baseline architecture=conv48",
        "mdr measures-svm architecture=vgg16",
        "mdr flatten preparation=regions",
        "mdr flatten preparation=lung-box-any-size",
        "modality cnn-svm base=lungs",
    ],
)
def test_settings_that_cannot_go_together_are_refused_before_the_run(words):
    with pytest.raises(UserError):
        building.check(recipe_of(words), TrainingContext(TASKS[words.split()[0]]))


@pytest.mark.slow
def test_a_modality_model_on_a_backbone_keeps_its_backbone_when_it_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "child_process", contextlib.nullcontext)
    examples = []
    for seed in range(6):
        for label, pixels in (("xray", chest(seed)), ("ct", np.uint8(scan(seed)[0][45] // 8 + 128))):
            source = describe_image(picture(tmp_path / f"{label}{seed}.png", pixels))
            examples.append(Example(identify(source), source.path, label, source))
    recipe = dataclasses.asdict(recipe_of("modality cnn-svm architecture=vgg16"))
    Job("m", MODALITY.name, recipe, tuple(examples)).save(tmp_path / "job")
    context = TrainingContext(MODALITY, Catalogue(tmp_path / "models"), cache=tmp_path)
    with pytest.raises(NeedsFreshProcess):  # As after any large network. The second start must not ask again.
        job.train(tmp_path / "job", context, Reporter())
    job.train(tmp_path / "job", context, Reporter())
    stored = context.catalogue.open("m")
    assert not len(job.score(examples, [stored], context, Reporter())[0][0])
    stored.save_trained_on([])
    [predictions], _ = job.score(examples, [stored], context, Reporter())
    assert predictions.outputs.argmax(axis=1).tolist() == predictions.truth.tolist() == [0, 1] * 6
