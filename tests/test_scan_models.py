"""Models of drug resistance, TB type and modality, and what they read."""

import dataclasses
import json

import numpy as np
import pytest
from tbdesk.evaluation.classes import Judged, class_figures
from tbdesk.reports.folded_text import describe_training
from tbdesk.training.bench import Bench
from tbdesk.training.splitting import pupil_folds, with_copies_joined
from tbdesk.training.subjects import Pupil

from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import Facts, Lab
from tbdesk.domain.resistance import MdrRates, describe_mdr, mdr_estimate
from tbdesk.domain.results import MdrEvidence
from tbdesk.domain.samples import Sample
from tbdesk.domain.triage import Outcome
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.imaging.ct.inputs import centred, threshold_mask, volume_input
from tbdesk.imaging.discovery import describe_image, identify
from tbdesk.imaging.drawn_files import picture
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest, chest_ct
from tbdesk.imaging.texture import six_features
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.folded import Folded, Subject, load_member
from tbdesk.screening.scans import Scan
from tbdesk.training import building, deep, folded_job, folding, members, recipes
from tests.scans import scan, volume

LABELS = ["ds", "mdr"]


def recipe_of(task, name, *settings):
    [(_, recipe)] = recipes.sweep(recipes.named(task, name), settings)
    return recipe


def people(seed, count=80, scan_tells=0.0, age_tells=0.0, history_tells=0.0):
    rng, pupils = np.random.default_rng(seed), []
    for number in range(count):
        side = 2 * (number % 2) - 1
        values = rng.normal(0, 1, 8) + np.eye(8)[0] * scan_tells * side
        person = np.array([rng.normal(age_tells * side, 0.5), rng.choice([-1, 1])], np.float32)
        history = bool(rng.random() < 0.5 + history_tells * side)
        pupils.append(Pupil(str(number), str(number), LABELS[number % 2], values, person, history))
    return pupils


def trained(folder, pupils, task="mdr", name="", *settings):
    return folding.train_folded(
        recipe_of(task, name, *settings), pupils, 0, folder, Bench(task, Catalogue(), Reporter())
    )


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
    sliced = made.values(dataclasses.asdict(recipes.named("mdr", "seven-conv")))
    assert sliced.shape == (64, 256, 256)
    assert not sliced[[0, -1]].any()
    assert volume_input(sliced).mean() == pytest.approx(0, abs=1e-4)
    boxed = made.values(dataclasses.asdict(recipes.named("mdr", "flatten")))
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
        assert report["combined"]["auc"] > 0.85
        assert bundle.refusal
    assert "at least 10 patients" in trained(tmp_path / "few", people(0, 16, scan_tells=5))[0].refusal


def test_shuffled_labels_are_refused(tmp_path):
    pupils, refused = people(0, 60, scan_tells=1.5), 0
    for seed in range(20):
        labels = np.random.default_rng(seed).permutation([pupil.label for pupil in pupils]).tolist()
        shuffled = [dataclasses.replace(pupil, label=label) for pupil, label in zip(pupils, labels, strict=True)]
        refused += bool(trained(tmp_path / str(seed), shuffled)[0].refusal)
    assert refused >= 18


def test_the_evidence_is_calibrated_and_does_not_count_history_again(tmp_path):
    bundle, _ = trained(tmp_path / "model", people(0, 600, scan_tells=0.5, history_tells=0.3))
    model, fresh = Folded(bundle), people(1, 400, scan_tells=0.5)
    evidence = np.array([model.evidence(pupil.subject) for pupil in fresh])
    truth = np.array([pupil.subject.values[0] for pupil in fresh])  # Unit normals a half either side of zero.
    for column in evidence.T:
        slope, offset = np.polyfit(truth, column, 1)
        assert (slope, offset) == (pytest.approx(1, abs=0.3), pytest.approx(0, abs=0.25))


def test_a_patient_and_copies_of_a_scan_stay_in_one_fold():
    pupils = people(0, 30)
    pupils[1] = dataclasses.replace(pupils[1], patient="0")
    pupils[1:3] = [dataclasses.replace(pupil, likeness=b"same") for pupil in pupils[1:3]]
    folds = [{pupil.study_id for pupil in fold} for fold in pupil_folds(with_copies_joined(pupils), 5)]
    assert any({"0", "1", "2"} <= fold for fold in folds)


def test_figures_for_many_labels_match_their_definitions():
    from sklearn.metrics import recall_score, roc_auc_score

    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 90)
    scores = rng.dirichlet([1, 1, 1], 90) * 0.7 + np.eye(3)[truth] * 0.3
    found, called = class_figures(Judged("abc", truth, list(map(str, range(90))), scores)), scores.argmax(axis=1)
    assert found["kappa"] == pytest.approx(cohens_kappa(list(zip(truth, called, strict=True))))
    assert found["auc"] == pytest.approx(roc_auc_score(truth, scores, multi_class="ovr"))
    assert found["sensitivity"] == pytest.approx(recall_score(truth, called, average="macro"))
    assert found["kappa_ci"][0] < found["kappa"] < found["kappa_ci"][1]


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
    expected, pupils = [], people(0, 40, scan_tells=1)
    kind = members.MLPClassifier if "network" in words else members.SVC
    real = kind.fit

    def fit(self, given, truth):
        real(self, given, truth)
        expected.append(
            np.diff(self.predict_log_proba(given))[:, 0] / 2 if "network" in words else self.decision_function(given)
        )
        return self

    monkeypatch.setattr(kind, "fit", fit)
    recipe = recipe_of(*words.split(), "weight_decay=1")
    member = load_member(
        members.fit_member(recipe, pupils, LABELS, tmp_path / "m", Bench("mdr", Catalogue(), Reporter()))
    )
    assert [member.margins(pupil.subject)[1] for pupil in pupils] == pytest.approx(expected[-1], abs=1e-3)


def small_volumes(count, shapes=((8, 32, 32),)):
    rng = np.random.default_rng(0)
    return [
        dataclasses.replace(pupil, stored=rng.integers(0, 255, shapes[number % len(shapes)], np.uint8))
        for number, pupil in enumerate(people(0, count, age_tells=2))
    ]


@pytest.mark.parametrize("name", [*recipes.VOLUME_ARCHITECTURES])
def test_a_3d_network_trains_saves_and_scores_the_same_without_keras(tmp_path, monkeypatch, name):
    task, models, export = "tb-type" if name == "seven-conv" else "mdr", [], deep.export
    monkeypatch.setattr(
        deep, "export", lambda model, *more, kept: (models.append(model), export(model, *more, kept))[1]
    )
    pupils = small_volumes(6, ((8, 32, 32), (5, 19, 27), (13, 9, 40)) if name == "conv48" else ((8, 32, 32),))
    recipe = recipe_of(task, name, "steps=2", "batch=2", "input_px=32", "slices=8")
    member = load_member(
        members.fit_member(recipe, pupils, LABELS, tmp_path / "m", Bench(task, Catalogue(), Reporter()))
    )
    assert np.abs(models[0].get_weights()[-1]).max() > 0
    for values, person in (pupil.subject for pupil in pupils[:3]):
        expected = np.array(models[0]([volume_input(values)[None], person[None]][: len(models[0].inputs)]))[0]
        assert member.margins(Subject(values, person)) == pytest.approx(expected, abs=0.02, rel=0.02)
    older = member.margins(Subject(values, person + 1))
    assert (older != member.margins(Subject(values, person))).any() == (name == "multi-input")


def test_the_tree_finds_the_age_that_matters_is_drawn_and_is_refused(tmp_path):
    recipe = recipe_of("mdr", "tree", "steps=1", "batch=2", "input_px=32", "slices=8")
    pupils = small_volumes(120)
    bundle, report = folding.train_folded(recipe, pupils, 2, tmp_path / "m", Bench("mdr", Catalogue(), Reporter()))
    assert report["alone"]["auc"] > 0.95
    assert "adds to what age" in bundle.refusal
    text = describe_training(
        json.loads(json.dumps(report))
        | {"name": "m", "task": "mdr", "variant": "", "notes": [], "refusal": bundle.refusal}
    )
    assert "├─ age up to" in text
    assert "└─ mdr (0 ds, " in text
    assert "cannot be activated" in text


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
        building.check(recipe_of(*words.split()), Bench(words.split()[0], Catalogue(), Reporter()))


def test_a_modality_model_on_a_backbone_keeps_its_backbone_when_it_is_moved(tmp_path):
    pictures = [
        (label, chest(seed) if label == "xray" else np.uint8(scan(seed)[0][45] // 8 + 128))
        for seed in range(6)
        for label in ("xray", "ct")
    ]
    samples = [
        Sample(identify(source := describe_image(picture(tmp_path / f"{n}.png", pixels))), source, label)
        for n, (label, pixels) in enumerate(pictures)
    ]
    recipe = dataclasses.replace(
        recipe_of("modality", "cnn-svm", "architecture=vgg16", "input_px=32"), pretrained=False
    )
    bundle, _ = folded_job.train(
        recipe, samples, 0, tmp_path / "job" / "m", tmp_path, Bench("modality", Catalogue(), Reporter())
    )
    moved = Bundle.open(bundle.folder.rename(tmp_path / "m"))
    [judged], _ = folded_job.judge_unseen(
        [sample._replace(study_id=f"new{sample.study_id}") for sample in samples], [moved], tmp_path, Reporter()
    )
    assert (judged.scores.argmax(axis=1) == judged.truth).all()
