"""The figures of a model, and what counts as a film's truth."""

import dataclasses
import json

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from tbdesk.desk.models.sampling import training_label
from tbdesk.domain.facts import Facts, Lab
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import laboratory_truth
from tbdesk.evaluation import figures
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.evaluation.descriptions import describe_training
from tbdesk.evaluation.predictions import Predictions
from tbdesk.evaluation.records import TrainingReport

scored = Predictions.of_scores


def test_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    made = scored(rng.beta(3, 2, 60).round(1), rng.beta(2, 3, 90).round(1))
    made = dataclasses.replace(made, ages=np.arange(150) % 70, sexes=np.array(["F", "M"] * 75))
    truth, scores, flagged = made.is_positive, made.scores, made.scores >= 0.5
    report = json.loads(figures.evaluate(made, 0.5, "m", "h", [Message("{count} left out", count=2)]).as_json())
    expected = [
        metrics.roc_auc_score(truth, scores),
        metrics.accuracy_score(truth, flagged),
        metrics.recall_score(truth, flagged),
        metrics.recall_score(~truth, ~flagged),
        *(
            measure(truth, flagged)
            for measure in (metrics.precision_score, metrics.f1_score, metrics.cohen_kappa_score)
        ),
    ]
    assert [report[name] for name in figures.RATES] == pytest.approx(expected)
    assert all(report[f"{name}_ci"][0] < report[name] < report[f"{name}_ci"][1] for name in figures.RATES)
    assert (report["confusion"]["tp"], report["notes"]) == ((truth & flagged).sum(), ["2 left out"])
    alarms, hits, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    assert np.allclose(report["roc"], [alarms, hits])
    assert figures.specificity_at(made, 0.9) == pytest.approx(1 - alarms[hits >= 0.9].min())
    assert (scores[truth] >= figures.threshold_at(made, "specificity", 0.8)).mean() == hits[alarms <= 0.2].max()
    assert sum(group["n"] for group in report["groups"].values()) == 2 * report["n"] == 300
    assert figures.exact_interval(57, 3) == pytest.approx(tuple(binomtest(57, 60).proportion_ci()))


def test_figures_for_many_labels_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 90)
    outputs = rng.dirichlet([1, 1, 1], 90) * 0.7 + np.eye(3)[truth] * 0.3
    found = figures.figures(dataclasses.replace(scored([0] * 90, []), classes="abc", truth=truth, outputs=outputs))
    called = outputs.argmax(axis=1)
    assert found.kappa == pytest.approx(metrics.cohen_kappa_score(truth, called))
    assert found.kappa == pytest.approx(cohens_kappa(list(zip(truth, called, strict=True))))
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, outputs, multi_class="ovr"))
    assert found.sensitivity == pytest.approx(metrics.recall_score(truth, called, average="macro"))
    assert found.kappa_ci[0] < found.kappa < found.kappa_ci[1]
    assert cohens_kappa([]) is cohens_kappa([("a", "a")]) is None


def test_intervals_keep_their_doubt_for_a_perfect_score_and_for_repeat_films():
    assert figures.figures(scored([0.9] * 20, [0.1] * 20), 0.5).sensitivity_ci[0] == pytest.approx(0.832, abs=0.001)
    once = scored([0.9] * 7 + [0.2] * 3, [0.1] * 10)
    assert figures.figures(once.where(np.tile(np.arange(20), 30)), 0.5).sensitivity_ci[0] < 0.5
    assert figures.figures(scored([], [0.1]), 0.5).sensitivity is None


def test_a_model_is_called_better_only_on_evidence():
    rng, few = np.random.default_rng(0), np.arange(55, 65)
    good, same, chance = (scored(rng.normal(shift, 1, 60), rng.normal(0, 1, 60)) for shift in (2, 2, 0))
    pairs = ((good, chance), (chance, good), (good, same), (good.where(few), chance.where(few)))
    assert [figures.compare(*pair).verdict for pair in pairs] == ["better", "worse", "no better", "no better"]


def test_the_reports_that_the_last_release_stored_can_still_be_shown():
    rates = dict.fromkeys(figures.RATES, 0.9) | {f"{name}_ci": [0.8, 1.0] for name in figures.RATES} | {"n": 4}
    held_out = rates | {"threshold": 0.5, "confusion": {"tp": 2, "fn": 0, "fp": 0, "tn": 2}, "specificity_at_90": 1.0}
    classes = rates | {"labels": ["ds", "mdr"], "confusion": [[2, 0], [0, 2]]}
    common = {"name": "m", "variant": "", "notes": ["A note"], "refusal": "", "gain": [0.1, 0.05, 0.2]}
    compared = {"task": "tb", "held_out": 4, "films": 16, "current": "old", "verdict": "better"}
    for stored, headline in (
        (
            compared | {"new": held_out, "old": held_out, "cross_validated": held_out | {"folds": 2}},
            "m is better than old: AUC",
        ),
        (compared | {"new": {"dice": 0.9}, "old": {"dice": 0.8}}, "m is better than old: Dice"),
        (
            {"task": "mdr", "figure": "auc", "alone": classes, "combined": classes, "without_scan": 0.5, "folds": 5},
            "m passed",
        ),
    ):
        description = describe_training(TrainingReport.unpacked(json.dumps(common | stored).encode()))
        assert (description[0].startswith(headline), description[-1]) == (True, "A note")


@pytest.mark.parametrize(
    ("label", "result", "is_flagged", "expected"),
    [
        ("normal", "positive", False, "tb"),
        ("", "negative", False, "normal"),
        ("", "negative", True, ""),
        ("normal", "negative", True, ""),
        ("tb", "negative", False, ""),
        ("healed_tb", "negative", True, "healed_tb"),
        ("tb", "pending", False, "tb"),
    ],
)
def test_a_negative_test_on_an_abnormal_film_is_never_an_example_of_normal(label, result, is_flagged, expected):
    assert training_label(label, laboratory_truth(Facts(labs=(Lab(result=result),))), is_flagged) == expected
