import itertools
import math
import random

import pytest

from tbdesk.domain.facts import Facts, Lab
from tbdesk.domain.findings import Finding
from tbdesk.domain.resistance import MdrRates, mdr_estimate
from tbdesk.domain.results import LungMeasures, Measured, MemberScore, NotScreened, Screened
from tbdesk.domain.thresholds import Bands, Thresholds, fit_thresholds
from tbdesk.domain.triage import Outcome, image_outcome, outcome_title, outcome_with, reason

CT = Measured(LungMeasures(2000, 0.1, 0.02), LungMeasures(0, 0, 0))
POSITIVE, NEGATIVE = Lab("Xpert", "", "positive"), Lab("Xpert", "", "negative")
UNKNOWN = Facts()


def film(score, rule_out=0.1, **more):
    return Screened(score, "m", "hash", Thresholds(rule_out, 0.8), **more)


def triage(result, facts=UNKNOWN):
    return outcome_with(image_outcome(result), facts)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (film(0.0999), Outcome.NORMAL),
        (film(0.1), Outcome.REVIEW),
        (film(0.7999), Outcome.REVIEW),
        (film(0.8), Outcome.TB),
        (film(0.0, rule_out=None), Outcome.REVIEW),
        (film(0.01, members=(MemberScore("a", 0.7, 0.7),)), Outcome.REVIEW),
        (film(0.01, members=(MemberScore("a", 0.69, 0.7),)), Outcome.NORMAL),
        (film(0.01, doubts=("Only one lung shows clearly",)), Outcome.REVIEW),
        (CT, Outcome.REVIEW),
        (NotScreened("The file is empty"), Outcome.NOT_SCREENED),
    ],
)
def test_outcome_of_the_image(result, expected):
    assert triage(result) is expected
    assert triage(result, Facts(labs=(NEGATIVE,))) is expected
    assert triage(result, Facts(labs=(NEGATIVE, POSITIVE))) is Outcome.TB


@pytest.mark.parametrize("score", [math.nan, -0.1, 1.1, math.inf])
def test_only_a_number_from_0_to_1_is_a_score(score):
    with pytest.raises(ValueError, match="not a score"):
        film(score)


def test_any_risk_lifts_normal_and_none_lowers_an_outcome():
    for age, *answers in itertools.product((None, 0, 14.9, 15), *[(None, False, True)] * 4):
        facts = Facts(age, *answers)
        at_risk = any(answers) or age in (0, 14.9)
        assert triage(film(0.01), facts) is (Outcome.REVIEW if at_risk else Outcome.NORMAL)
        assert triage(film(0.9), facts) is Outcome.TB
        assert triage(NotScreened("No"), facts) is Outcome.NOT_SCREENED
        assert all("HIV" not in reason(result, facts) for result in (film(0.01), film(0.5), film(0.9), CT))


def test_reasons_name_risks_and_what_was_not_recorded():
    assert reason(film(0.01), Facts(None, None, False, False, False)) == "No TB signs; age and symptoms not recorded"
    assert reason(film(0.01), Facts(hiv=True)).endswith("at risk: clinical risk factor")
    assert reason(film(0.01), Facts(hiv=True), name_hiv=True).endswith("at risk: HIV")
    assert reason(CT, Facts()).endswith("right lung 2000 ml, 10% dense, 2% low-density; no left lung was found")


def test_mdr_comes_from_the_laboratory_or_else_from_history():
    resistant = Lab("Xpert", "", "positive", "resistant")
    assert mdr_estimate(Outcome.TB, Facts(), MdrRates()) is None
    assert mdr_estimate(Outcome.NORMAL, Facts(previous_tb=False), MdrRates()) is None
    assert mdr_estimate(Outcome.REVIEW, Facts(previous_tb=False), MdrRates()) == (0.033, "history")
    assert mdr_estimate(Outcome.TB, Facts(previous_tb=True), MdrRates()) == (0.177, "history")
    assert mdr_estimate(
        Outcome.TB, Facts(previous_tb=True, labs=(resistant._replace(resistance="sensitive"),)), MdrRates()
    ) == (
        0,
        "lab",
    )
    assert mdr_estimate(
        Outcome.TB, Facts(labs=(resistant._replace(resistance="sensitive"), resistant)), MdrRates()
    ) == (1, "lab")


def test_outside_the_window_three_risks_share_one_phrase():
    known = Facts(40, False, False, False, False)
    for value in (True, None):
        reasons = {reason(film(0.01), known._replace(**{name: value})) for name in ("hiv", "previous_tb", "contact")}
        assert len(reasons) == 1
    assert reason(film(0.01), Facts(hiv=True, contact=True)) == reason(film(0.01), Facts(other_risk=True))


@pytest.mark.parametrize("result", ["", "pending", "trace", "positive"])
def test_resistance_confirms_tb(result):
    facts = Facts(labs=(Lab("Xpert", "", result, "resistant"),))
    assert outcome_title(triage(film(0.01), facts), facts) == "Confirmed TB"


def test_a_lung_finding_lifts_normal_and_a_large_heart_is_only_named():
    def showing(kind):
        return film(0.01, findings=(Finding(kind, 0.9, 0.5), Finding("cavity", 0.1, 0.5)))

    assert (triage(showing("effusion")), reason(showing("effusion"), UNKNOWN)) == (
        Outcome.REVIEW,
        "Fluid around a lung",
    )
    assert (triage(showing("large_heart")), triage(showing("pneumonia"))) == (Outcome.NORMAL, Outcome.NORMAL)
    assert "large heart" in reason(showing("large_heart"), UNKNOWN)
    assert triage(film(0.01, retake=("The film is cut off",))) is Outcome.REVIEW


def test_thresholds_keep_95_per_cent_at_every_source_and_are_the_highest_that_do():
    rng = random.Random(0)
    for _ in range(50):
        sources = [[rng.random() for _ in range(count)] for count in (58, 84, 9)]
        normal = [rng.random() for _ in range(263)]
        fitted = fit_thresholds(sources, normal)

        def missed(cut, sources=sources):
            return [sum(score < cut for score in scores) for scores in sources]

        assert all(count <= allowed for count, allowed in zip(missed(fitted.rule_out), (3, 4, 0), strict=True))
        assert any(count > allowed for count, allowed in zip(missed(fitted.rule_out + 1e-12), (3, 4, 0), strict=True))
        assert sum(score >= fitted.upper for score in normal) == 5


def test_predictive_value_follows_bayes():
    assert Bands([0, 0, 899_999], [899_999, 0, 99_999]).chance_of_tb(2, 0.1) == pytest.approx(0.1 / 0.19, abs=1e-3)
