"""Evaluation and calibration."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from tbdesk.domain.facts import Facts, Lab
from tbdesk.domain.samples import Case, training_label
from tbdesk.domain.thresholds import Setting
from tbdesk.evaluation import calibration
from tbdesk.evaluation import figures as evaluation
from tbdesk.evaluation.calibration import Coverage

EVERYONE_TESTED = Coverage(100, 100, 100, 100)


def cases(tb, normal):
    pairs = [*((True, score) for score in tb), *((False, score) for score in normal)]
    return [
        Case(str(number), str(number), truth, float(score), number % 70, "FM"[number % 2])
        for number, (truth, score) in enumerate(pairs)
    ]


def test_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    made = cases(rng.beta(3, 2, 60).round(1), rng.beta(2, 3, 90).round(1))
    truth, scores = np.array([case.is_positive for case in made]), np.array([case.score for case in made])
    report, flagged = evaluation.full_report(made, 0.5), scores >= 0.5
    expected = [
        metrics.roc_auc_score(truth, scores),
        metrics.accuracy_score(truth, flagged),
        metrics.recall_score(truth, flagged),
        metrics.recall_score(~truth, ~flagged),
    ]
    expected += [
        measure(truth, flagged) for measure in (metrics.precision_score, metrics.f1_score, metrics.cohen_kappa_score)
    ]
    assert [report[name] for name in evaluation.RATES] == pytest.approx(expected)
    assert all(report[f"{name}_ci"][0] < report[name] < report[f"{name}_ci"][1] for name in evaluation.RATES)
    alarms, hits, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    assert np.allclose(report["roc"], [alarms, hits])
    assert evaluation.specificity_at(made, 0.9) == pytest.approx(1 - alarms[hits >= 0.9].min())
    assert (scores[truth] >= evaluation.threshold_at(made, "specificity", 0.8)).mean() == hits[alarms <= 0.2].max()
    assert sum(group["n"] for group in report["groups"].values()) == 2 * report["n"] == 300
    assert evaluation.exact_interval(57, 3) == pytest.approx(tuple(binomtest(57, 60).proportion_ci()))


def test_intervals_keep_their_doubt_for_a_perfect_score_and_for_repeat_films():
    assert evaluation.figures(cases([0.9] * 20, [0.1] * 20), 0.5)["sensitivity_ci"][0] == pytest.approx(
        0.832, abs=0.001
    )
    once = cases([0.9] * 7 + [0.2] * 3, [0.1] * 10)
    assert evaluation.figures(once * 30, 0.5)["sensitivity_ci"][0] < 0.5
    assert evaluation.figures(cases([], [0.1]), 0.5)["sensitivity"] is None


def test_a_model_is_called_better_only_on_evidence():
    rng = np.random.default_rng(0)
    good, same, chance = (cases(rng.normal(shift, 1, 60), rng.normal(0, 1, 60)) for shift in (2, 2, 0))
    verdicts = [
        evaluation.compare(*pair).verdict
        for pair in ((good, chance), (chance, good), (good, same), (good[55:65], chance[55:65]))
    ]
    assert verdicts == ["better", "worse", "no better", "no better"]


@pytest.mark.parametrize(("count", "sensitivity"), [(59, 0.95), (93, 0.95), (300, 0.95), (46, 0.9)])
def test_the_bound_holds_at_its_stated_rate(count, sensitivity):
    """With uniform scores, a threshold is the share of TB cases that it misses."""
    trials, rng = 4000, np.random.default_rng(0)
    failed = np.mean(
        [calibration.bounded_rule_out(rng.random(count), sensitivity) > 1 - sensitivity for _ in range(trials)]
    )
    error = 3 * np.sqrt(0.05 * 0.95 / trials)
    assert 0.03 - error < failed < 0.05 + error


def test_loosening_holds_its_rate_when_model_normal_people_are_seldom_tested():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(400):
        scores = rng.random(1000)
        tested = scores[(scores >= 0.03) | (rng.random(1000) < 0.2)]
        proposed = calibration.propose(cases(tested, []), 0.95, 0.03, 1, Coverage(200, 1000, 500, 500)).rule_out
        failures += proposed is not None and proposed > 0.05
    assert failures <= 0.05 * 400


def test_too_few_cases_or_no_model_normal_people_change_nothing():
    tb = np.linspace(0.3, 0.9, 59)
    assert calibration.propose(cases(tb, []), 0.95, 0.1, 0.8, EVERYONE_TESTED).rule_out == 0.3 * 0.995
    assert calibration.propose(cases(tb, []), 0.95, 0.5, 0.8, Coverage(0, 500, 59, 100)).rule_out == 0.3 * 0.995
    for current in (0.1, None):
        assert calibration.propose(cases(tb, []), 0.95, current, 0.8, Coverage(0, 0, 59, 59)).rule_out is None
    few = calibration.propose(cases(tb[:50], []) * 2, 0.95, 0.5, 0.8, EVERYONE_TESTED)
    assert (few.rule_out, "9 more are needed" in few.explanation) == (None, True)


def test_only_people_who_are_ruled_out_save_a_test():
    found = calibration.consequences(cases([0.9] * 9 + [0.1], [0.1] * 8 + [0.9] * 2), 0.5, Setting(0.1, 10, 1))
    assert found[1:] == pytest.approx((0.9, 0.8, 10, 270, 730, 90 / 270, 720 / 730, 3700 / 90))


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
    assert training_label(label, Facts(labs=(Lab(result=result),)), is_flagged) == expected
