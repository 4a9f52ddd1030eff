from dataclasses import replace
from datetime import date, timedelta

import pytest

from tbdesk.domain.errors import UserError
from tbdesk.domain.people.records import Decision, today
from tbdesk.domain.people.steps import NextStep
from tests.van import DAY, outcomes

LATER = "2026-03-06"


@pytest.mark.parametrize(
    ("film", "facts", "steps"),
    [
        ({}, {}, "read none none"),
        ({"shows": "review"}, {}, "read read test"),
        ({"shows": "tb"}, {}, "test test test"),
        ({"shows": "tb", "age": 9.0}, {}, "assess assess assess"),
        ({"shows": "spoiled"}, {}, "retake retake retake"),
        ({"shows": "spoiled"}, {"night_sweats": True}, "test test test"),
        ({}, {"hiv": True}, "assess assess test"),
        ({}, {"contact": True}, "assess assess test"),
        ({"findings": ["large_heart"]}, {}, "assess assess assess"),
        ({"findings": ["nodule"]}, {}, "assess assess test"),
    ],
)
def test_the_first_step_under_each_reading_policy(van, desk, film, facts, steps):
    study = van.film("A", **film)
    van.state(study, **facts)
    for policy, expected in zip(("all", "flagged", "none"), steps.split(), strict=True):
        desk.change_settings({"reading": policy})
        assert van.step(study) == study.next_step.code == expected, policy


def test_from_the_queue_to_treatment_and_a_late_resistant_result(van):
    person = van.register("A")
    steps = [van.step(person)]
    for action in (
        lambda: van.film("A"),
        lambda: van.decide(van.chart(person).studies[0], "refer"),
        lambda: van.specimen(person),
        lambda: van.result(person, "invalid"),
        lambda: van.specimen(person),
        lambda: van.result(person, "positive", grade="low", rifampicin="indeterminate"),
        lambda: van.end(person, "treatment"),
        lambda: van.result(person, "positive", kind="Culture", rifampicin="resistant", reported="2026-04-20"),
        lambda: van.end(person, "treatment", date="2026-04-21"),
        lambda: van.end(person, "treatment", date="2026-04-21", for_resistant_tb=True),
    ):
        action()
        steps.append(van.step(person))
    expected = "film read test await_result test await_result treat none refer_resistant refer_resistant none"
    assert steps == expected.split()
    assert [test.result for test in van.chart(person).tests] == ["invalid", "positive", "positive"]


@pytest.mark.parametrize("close", ["clear", "not_tb", "treatment"])
@pytest.mark.parametrize(
    ("news", "expected"),
    [
        (lambda van, study: van.state(study, cough=True), {"test"}),
        (lambda van, study: van.state(study, hiv=True), {"assess"}),
        (lambda van, study: van.state(study, age=9.0), {"assess"}),
        (lambda van, study: van.film("A"), {"read"}),
        (lambda van, study: van.screen(study, "tb"), {"test"}),
        (lambda van, study: van.screen(study, "normal", ["effusion"]), {"assess"}),
        (lambda van, study: van.result(study, "trace"), {"assess"}),
        (lambda van, study: van.result(study, "positive"), {"treat", "assess"}),
        (lambda van, study: van.result(study, "pending", rifampicin="resistant"), {"refer_resistant"}),
    ],
)
def test_a_decision_or_an_ending_answers_only_what_was_known(van, close, news, expected):
    study = van.film("A")
    van.state(study, fever=True, previous_tb=True)
    van.decide(study, close) if close == "clear" else van.end(study, close)
    assert van.step(study) == "none"
    news(van, study)
    assert van.step(study) in expected


@pytest.mark.parametrize(("result", "step"), [("positive", "treat"), ("pending", "await_result"), ("trace", "assess")])
def test_a_reader_cannot_overrule_the_laboratory(van, result, step):
    study = van.film("A")
    van.result(study, result)
    van.decide(study, "clear")
    assert van.step(study) == step


@pytest.mark.parametrize("left", ["lost", "refused", "transferred"])
def test_someone_who_left_untreated_is_due_for_treatment_when_they_come_back(van, left):
    study = van.film("A")
    van.result(study, "positive")
    van.end(study, left)
    van.decide(study, "clear")
    assert van.step(study) == "none"
    van.decide(van.film("A", date="2026-09-01"), "clear")
    assert van.step(study) == "treat"


def test_a_specimen_number_used_again_a_year_later_is_a_new_test(van):
    person = van.register("A", date="2025-03-01")
    van.result(person, "positive", specimen="17", reported="2025-03-02")
    van.end(person, "treatment", date="2025-03-03")
    van.result(person, "positive", specimen="17")
    assert van.step(person) == "treat"


def test_clearing_one_film_answers_no_other_film_or_later_visit(van):
    old, sick = van.film("A"), van.film("A", "tb")
    van.decide(old, "clear")
    assert van.step(old) == "test"
    van.decide(sick, "clear")
    van.register("A", date="2026-06-01", cough=True)
    van.decide(old, "clear")
    assert van.step(old) == "test"


def test_the_latest_decision_stands_whatever_the_clock_says(van):
    study = van.film("A")
    van.do("decide", Decision(person_id="", study_id=study.id, verdict="clear", date=LATER))
    van.do("decide", Decision(person_id="", study_id=study.id, verdict="refer", date="2001-01-01"))
    assert (study.reading, van.step(study)) == ("refer", "test")


def test_a_negative_test_answers_its_own_visit_and_leaves_a_tb_film_to_a_clinician(van):
    study = van.film("A", "tb")
    van.result(study, "negative", reported=LATER)
    assert van.step(study) == "assess"
    van.do("decide", Decision(person_id=study.person_id, verdict="diagnose"))
    assert van.step(study) == "treat"

    other = van.register("B", cough=True)
    van.result(other, "negative", reported="2026-01-10")
    assert van.step(other) == "test"
    van.result(other, "negative", reported=LATER)
    assert van.step(other) == "film"
    van.register("B", date="2026-03-09", fever=True)
    assert van.step(other) == "test"


def test_a_lateral_and_a_retake_belong_to_the_visit_and_a_good_retake_closes_the_spoiled_film(van):
    spoiled, lateral = van.film("A", "spoiled"), van.film("A", "spoiled", view="lateral")
    assert van.step(spoiled) == "retake"
    again = van.film("A", date="2026-03-04")
    assert (spoiled.visit_id, lateral.visit_id, van.step(spoiled)) == (again.visit_id, again.visit_id, "read")
    van.decide(again, "retake")
    assert van.step(again) == "retake"
    van.decide(van.film("A", date="2026-03-05"), "clear")
    assert (van.step(again), len(van.chart(again).visits)) == ("none", 1)


@pytest.mark.parametrize(
    ("reported", "expected"), [("2026-05-31", "tb"), ("2025-12-02", "tb"), ("2026-06-01", "review"), ("", "tb")]
)
def test_a_positive_result_is_current_for_90_days_and_needs_treatment_for_ever(van, reported, expected):
    study = van.film("A")
    van.result(study, "positive", reported=reported)
    assert (outcomes(study), van.step(study)) == ([expected], "treat")


def test_symptoms_lapse_and_risks_do_not(van):
    van.register("A", date="2020-01-01", cough=True, contact=True, hiv=True)
    soon, late = van.film("A", date="2020-02-01"), van.film("A")
    assert (soon.facts.symptoms, late.facts.symptoms, late.facts.contact, late.facts.hiv) == (True, None, True, True)


def test_a_result_completes_its_specimen_is_not_added_twice_and_replaces_no_other(van):
    person = van.register("A")
    first, second = van.specimen(person), van.specimen(person)
    for _ in range(2):
        van.result(person, "positive", specimen=first.specimen, reported=LATER)
    assert [test for test, _ in van.people.awaited()] == [second]
    van.result(person, "negative", specimen=first.specimen, reported=LATER)
    assert [test.result for test in van.chart(person).tests] == ["positive", "pending", "negative"]
    van.do("update", replace(van.chart(person).tests[0], result="invalid"))
    assert van.step(person) == "await_result"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"result": "negative", "rifampicin": "resistant"}, "cannot show resistance"),
        ({"result": "negative", "grade": "high"}, "grade"),
        ({"result": "positive", "reported": "2999-01-01"}, "future"),
        ({"result": "positive", "taken": LATER}, "before the specimen"),
        ({"result": "positive", "reported": "2026-02-30"}, "not a date"),
        ({"result": "positive", "specimen": "s1"}, "someone else"),
    ],
)
def test_impossible_results_are_refused(van, entry, words):
    van.specimen(van.register("B"), specimen="S1")
    person = van.register("A")
    with pytest.raises(UserError, match=words):
        van.result(person, **entry)
    assert not van.chart(person).tests


def test_open_cases_come_by_step_then_by_waiting_and_are_overdue_by_the_settings(van, desk):
    recent = (date.today() - timedelta(2)).isoformat()
    for name, day, cough in (("new", today(), True), ("well", DAY, False), ("old", DAY, True), ("two", recent, True)):
        van.register(name, date=day, cough=cough)
    listed = [(case.title, case.is_overdue) for case in van.people.open_cases()]
    assert listed == [("old", True), ("two", False), ("new", False), ("well", True)]
    desk.change_settings({"days_to_test": "1"})
    assert [case.title for case in van.people.open_cases(limit=2, overdue_only=True)] == ["old", "two"]
    assert van.people.count_open(overdue_only=True) == {NextStep.TEST: 2, NextStep.FILM: 1}


def test_someone_drawn_at_random_is_tested_though_the_reader_clears_them(van, desk):
    desk.change_settings({"test_share": "100%"})
    study = van.film("A")
    van.decide(study, "clear")
    assert (outcomes(study), van.step(study)) == (["normal"], "test")
    van.result(study, "negative")
    assert van.step(study) == "none"
