import itertools
import math
import random

import pytest

from tbdesk.domain.annotations import pack, with_lab
from tbdesk.domain.facts import Facts, Lab
from tbdesk.domain.patients import Visit, are_one_person, facts_of, is_cleared
from tbdesk.domain.resistance import MdrRates, mdr_estimate
from tbdesk.domain.results import LungMeasures, Measured, MemberScore, NotScreened, Screened
from tbdesk.domain.study import Header
from tbdesk.domain.thresholds import Bands, Thresholds, fit_thresholds
from tbdesk.domain.triage import Outcome, image_outcome, outcome_with, reason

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


@pytest.mark.parametrize(
    ("taken", "expected"),
    [("2024-03-31", Outcome.TB), ("2023-10-03", Outcome.TB), ("2024-04-01", Outcome.REVIEW), ("", Outcome.TB)],
)
def test_a_positive_result_is_current_for_90_days(taken, expected):
    visit = Visit(Header(date="2024-01-01"), {"labs": pack([POSITIVE._replace(date=taken)])})
    assert triage(film(0.01), facts_of(visit, [])) is expected


def test_facts_carry_over_between_a_patients_studies():
    old = Visit(Header(date="2020-01-01"), {"hiv": "yes", "symptoms": "yes", "contact": "no", "previous_tb": "yes"})
    assert facts_of(Visit(Header(date="2024-01-01"), {"previous_tb": "no"}), [old]) == Facts(
        None, None, True, False, None
    )
    assert facts_of(Visit(Header(date="2020-02-01"), {}), [old]).symptoms


def test_one_person_has_one_name_sex_and_birth_date():
    ann = Header(name="Ann Lee", sex="F", birth_date="1980-01-01")
    assert are_one_person([ann, Header(name="ANN  LEE"), Header()])
    for other in (Header(name="Bo Lee"), Header(sex="M"), Header(birth_date="1981-01-01")):
        assert not are_one_person([ann, other])


def test_only_a_person_clears_a_patient():
    assert not is_cleared({}, Facts())
    assert is_cleared({"reading": "clear"}, Facts())
    assert not is_cleared({"reading": "clear"}, Facts(labs=(POSITIVE,)))
    assert not is_cleared({"reading": "clear", "follow_up": "sample_taken"}, Facts())
    assert not is_cleared({"reading": "refer", "follow_up": "result"}, Facts())
    assert is_cleared({"reading": "refer", "follow_up": "result"}, Facts(labs=(NEGATIVE,)))
    assert is_cleared({"follow_up": "treated"}, Facts(labs=(POSITIVE,)))


def test_a_result_answers_its_pending_test_and_replaces_no_other():
    pending, positive = Lab("Xpert", "2024-01-01", "pending"), Lab("Xpert", "2024-01-01", "positive")
    assert (
        with_lab([pending], positive) == with_lab([positive], pending) == with_lab([positive], positive) == [positive]
    )
    assert positive in with_lab([positive], positive._replace(result="negative"))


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
