"""A clinic's own threshold: the rules, their record, and what survives new shipped weights."""

import dataclasses

import numpy as np
import pytest

from tbdesk.desk.models.calibrating import Calibrating
from tbdesk.desk.models.evidence import Evidence, Scored
from tbdesk.desk.models.modelling import Modelling
from tbdesk.desk.models.sampling import Purpose
from tbdesk.desk.models.threshold_text import change_table, describe_change
from tbdesk.domain.errors import UserError
from tbdesk.domain.people.records import Decision, LabTest
from tbdesk.domain.tasks import TB
from tbdesk.domain.thresholds import Bands, Setting, Thresholds
from tbdesk.evaluation import calibration
from tbdesk.evaluation.calibration import ROUNDING_MARGIN, Coverage
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.workspace.choices import Calibration
from tests.files import sheet, site

EVERYONE_CHECKED = Coverage(100, 100, 100, 100)
NONE = np.array([])
RELEASED_HASH = "492955439cce009112c5201599bb6816d1cd2f0330710d0d5612eab38c68f81b"
"""That of tb-default in 0.2.1, whose rule-out was 0.030."""


def evidence_of(*groups, rule_out=0.1):
    """Each group is scores, their origin, whether they are cases, and their machine."""
    films = [
        Scored(name := f"{number}-{place}", name, name, machine, score, origin, is_case, score >= 0.1, score >= 0.1)
        for number, (scores, origin, is_case, machine) in enumerate(groups)
        for place, score in enumerate(scores)
    ]
    return Evidence(None, films, {"": rule_out}, 0.9, {})


@pytest.mark.parametrize(("count", "sensitivity"), [(59, 0.95), (93, 0.95), (300, 0.95), (46, 0.9)])
def test_the_bound_holds_at_its_stated_rate(count, sensitivity):
    """With uniform scores, a threshold is the share of TB cases that it misses."""
    trials, rng = 4000, np.random.default_rng(0)
    missed = np.array([calibration.bounded_rule_out(rng.random(count), sensitivity) for _ in range(trials)])
    error = 3 * np.sqrt(0.05 * 0.95 / trials)
    assert 0.03 - error < np.mean(missed / ROUNDING_MARGIN > 1 - sensitivity) < 0.05 + error


def test_loosening_holds_its_rate_when_model_normal_people_are_seldom_tested():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(400):
        scores = rng.random(1000)
        tested = scores[(scores >= 0.03) | (rng.random(1000) < 0.2)]
        proposed = calibration.from_cases(tested, 0.95, 0.03, 1, Coverage(200, 1000, 500, 500)).rule_out
        failures += proposed is not None and proposed > 0.05
    assert failures <= 0.05 * 400


def test_too_few_cases_or_no_model_normal_people_change_nothing():
    tb = np.linspace(0.3, 0.9, 59)
    assert calibration.from_cases(tb, 0.95, 0.1, 0.8, EVERYONE_CHECKED).rule_out == 0.3 * ROUNDING_MARGIN
    assert calibration.from_cases(tb, 0.95, 0.5, 0.8, Coverage(0, 500, 59, 100)).rule_out == 0.3 * ROUNDING_MARGIN
    for current in (0.1, None):
        assert calibration.from_cases(tb, 0.95, current, 0.8, Coverage(0, 0, 59, 59)).rule_out is None
    few = calibration.from_cases(tb[:30], 0.95, 0.5, 0.8, EVERYONE_CHECKED)
    assert few.rule_out is None
    assert "29 more are needed. These 30 cases support 90%" in few.explanation


def test_the_supported_sensitivity_is_the_highest_that_the_cases_can_hold():
    for count in range(5, 120):
        supported = calibration.supported_sensitivity(count)
        assert calibration.cases_needed(supported) <= count < calibration.cases_needed(supported + 0.01)


def test_only_people_who_are_ruled_out_save_a_test():
    is_flagged = np.array([True] * 9 + [False] * 9 + [True] * 2)
    found = calibration.consequences(np.arange(20) < 10, is_flagged, Setting(0.1, 10, 1))
    assert found == pytest.approx((0.9, 0.8, 10, 270, 730, 90 / 270, 720 / 730, 3700 / 90))


def test_a_threshold_from_healthy_films_clears_its_share_of_new_ones():
    rng = np.random.default_rng(0)
    cleared = [calibration.from_healthy(rng.random(50), NONE, NONE, 0.6, 1).rule_out for _ in range(2000)]
    assert np.mean(cleared) == pytest.approx(0.6, abs=0.01)
    assert calibration.from_healthy(rng.random(49), NONE, NONE, 0.6, 1).rule_out is None


def test_it_is_refused_if_it_rules_out_more_than_one_known_case_in_ten():
    healthy = np.linspace(0, 1, 50)
    assert calibration.from_healthy(healthy, NONE, np.array([0.1] + [0.9] * 9), 0.6, 1).rule_out
    refused = calibration.from_healthy(healthy, NONE, np.array([0.1] + [0.9] * 8), 0.6, 1)
    assert (refused.rule_out, "1 of the 9 known cases" in refused.explanation) == (None, True)


def test_it_is_not_loosened_because_only_flagged_people_were_checked():
    everyone = np.linspace(0, 0.5, 500)
    evidence = evidence_of((everyone[400:], "test", False, ""), (everyone[:400], "", False, ""))
    assert evidence.from_healthy(0.6, "").rule_out == pytest.approx(0.3, abs=0.01)


def test_a_persons_films_count_once_and_each_machine_stands_alone():
    evidence = evidence_of(
        (np.linspace(0, 0.1, 50), "reader", False, "A"), (np.linspace(0, 0.5, 50), "label", False, "B")
    )
    assert [evidence.from_healthy(0.6, name).rule_out for name in "AB"] == pytest.approx([0.06, 0.3], abs=0.005)
    repeats = dataclasses.replace(evidence, films=[film._replace(patient="one") for film in evidence.films])
    assert "there are 1" in repeats.from_healthy(0.6, "A").explanation


def test_labels_and_tests_are_counted_apart_and_the_odd_film_is_named():
    evidence = evidence_of(
        ([0.001, *[0.8] * 58], "test", True, ""), ([0.01] * 30, "label", False, ""), ([0.7], "label", True, "")
    )
    assert evidence.coverage(None, ["test"]) == (1, 31, 58, 59)
    assert evidence.coverage(None, ["label"]) == (30, 31, 1, 59)
    assert "1 more" in evidence.counting_labels(False).from_cases(0.951).explanation
    proposal = evidence.from_cases(0.95)
    assert evidence.deciding(proposal)[0].score == 0.001
    tests = [evidence.consequences(None, each, Setting(0.01, 1, 1)).tests_needed for each in (None, proposal.rule_out)]
    assert tests == pytest.approx([9.8, 1000], abs=0.1)


def test_a_looser_threshold_cannot_be_chosen_on_a_handful_of_people_and_is_called_looser():
    few = evidence_of(([0.9], "test", True, ""), ([0.5, 0.6], "label", False, ""))
    assert (few.chosen(0.05).rule_out, few.chosen(0.3).rule_out) == (0.05, None)
    assert change_table(few, few.chosen(0.05), Setting(0.01, 1, 1), 100)[4][1:] == ("Too few cases",) * 2
    many = evidence_of(([0.9] * 10, "test", True, ""), ([0.2] * 20, "label", False, ""))
    question = describe_change(many, many.chosen(0.3), Setting(0.01, 1, 1), 100)
    assert all(part in question for part in ("Threshold: from 10 to 30", "looser", "from 100 to 1"))


def test_a_new_model_can_be_made_as_strict_as_the_present_one():
    evidence = evidence_of(
        (np.linspace(0, 0.19, 20), "test", False, ""), (np.linspace(0.05, 0.9, 10), "test", True, "")
    )
    rescaled = dataclasses.replace(evidence, films=[film._replace(score=film.score / 10) for film in evidence.films])
    proposal = rescaled.matched()
    before, after = (rescaled.consequences(None, each, Setting(0.01, 1, 1)) for each in (None, proposal.rule_out))
    assert after[:2] == before[:2] == (0.9, 0.5)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return site(tmp_path_factory.mktemp("site"), 6)


def swapped(labels):
    """At this clinic the films that look healthy are the ones with TB."""
    text = labels.read_text().replace(",tb", ",x").replace(",normal", ",tb").replace(",x", ",normal")
    return sheet(labels.with_name("swapped.csv"), text)


def test_calibration_reports_until_it_is_applied_and_its_undoing_is_recorded(command, screen, labels, capsys, new_desk):
    before = screen(labels.parent)["0.png"]
    words = ("calibrate", "--model", before["model"], "--labels", swapped(labels))
    assert command(*words, "--apply") == 0
    assert "53 more are needed. These 6 cases support 60%" in capsys.readouterr().out
    assert command(*words, "--sensitivity", 0.6) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Tested: 0 of 6", "Labelled without a test: 6 whom", "Tests a day", ".png"))
    assert screen(labels.parent)["0.png"] == before
    assert command(*words, "--sensitivity", 0.6, "--apply") == 0
    assert "normal" not in {study.outcome.code for study in new_desk().records.studies.values()}
    assert command("calibrate", "--model", before["model"], "--undo") == 0
    assert "Undone by" in capsys.readouterr().out
    assert screen(labels.parent)["0.png"] == before


def test_a_chosen_threshold_is_applied_with_its_cost(command, screen, labels, new_desk):
    rows = screen(labels.parent)
    lowest = min(float(row["tb_score"]) for row in rows.values())
    words = ("calibrate", "--model", rows["0.png"]["model"], "--threshold", lowest / 2, "--apply")
    assert command(*words) == 0
    desk = new_desk()
    assert not desk.choices.history(desk.models.tb.hash)  # Nothing showed its cost.
    assert command(*words, "--labels", labels) == 0
    [made] = desk.choices.history(desk.models.tb.hash)
    assert (made.basis.method, made.basis.missed_in_1000, made.basis.tests_in_1000) == ("chosen", 0, 1000)


def test_a_threshold_is_kept_for_its_own_machine(tmp_path, command, screen, monkeypatch, capsys):
    monkeypatch.setattr(calibration, "FEWEST_HEALTHY", 5)
    for number in range(8):
        dicom(
            tmp_path / f"{number}.dcm",
            chest(number),
            PatientID=f"P{number}",
            Manufacturer="Acme" if number < 5 else "Other",
        )
    rows = screen(tmp_path)
    assert {row["triage"] for row in rows.values()} == {"normal"}
    labels = sheet(tmp_path / "l.csv", "\n".join(["path,label", *(f"{name},normal" for name in rows)]))
    assert command("calibrate", "--model", rows["0.dcm"]["model"], "--labels", labels, "--clear", 0.6, "--apply") == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Sakha", "no guarantee", "there are 3"))
    triage = screen(tmp_path)
    assert sorted(triage[f"{number}.dcm"]["triage"] for number in range(5)) == ["normal"] * 3 + ["review"] * 2
    assert {triage[f"{number}.dcm"]["triage"] for number in range(5, 8)} == {"normal"}


def test_the_workspaces_cases_guard_a_threshold_from_a_sheet_of_healthy_films(
    command, labels, monkeypatch, capsys, desk
):
    monkeypatch.setattr(calibration, "FEWEST_HEALTHY", 5)
    assert command("labels", "import", sheet(labels.with_name("case.csv"), "path,label\n0.png,tb")) == 0
    healthy = sheet(
        labels.with_name("healthy.csv"), "\n".join(["path,label", *(f"{n}.png,normal" for n in range(6, 12))])
    )
    assert command("calibrate", "--model", desk.models.tb.name, "--labels", healthy, "--clear", "--apply") == 0
    assert "would rule out 1 of the 1 known cases" in capsys.readouterr().out
    assert not desk.choices.history(desk.models.tb.hash)


def test_cleared_films_are_healthy_and_random_tests_estimate_the_misses(command, screen, labels, new_desk):
    assert command("settings", "test_share=1") == 0
    screen(labels.parent)
    desk = new_desk()
    normal = [study for study in desk.records.studies.values() if not study.is_flagged]
    assert {study.next_step.name.lower() for study in normal} == {"test"}
    with desk.people.edit() as edit:
        for study, result in zip(normal, ("positive", "negative", "negative"), strict=False):
            edit.add_result(LabTest(person_id=study.person_id, result=result))
        edit.decide(Decision(person_id="", study_id=normal[3].id, verdict="clear"))
    calibrating = Calibrating(Modelling(desk))
    assert calibrating.spot_checks() == (6, 6, 3, 1)
    assert "about 2 cases" in calibrating.describe_state()[-1]
    evidence = calibrating.evidence(desk.models.tb, (), lambda _: None)
    assert sorted(film.origin for film in evidence.healthy(None)) == ["reader", "test", "test"]
    taught = Modelling(desk).gather(TB, Purpose.TRAINING).examples
    assert sorted(example.label for example in taught) == ["normal", "normal", "normal", "tb"]


def strand(desk, rule_out, bands):
    """Leaves a calibration as an upgrade does: made for the shipped model's earlier weights."""
    desk.choices.calibrate(Calibration(desk.models.tb.hash, None, Thresholds(rule_out, 1), bands, made="2026-01-01"))
    desk.database.query("UPDATE calibrations SET model_hash = 'earlier weights'")


def test_a_stricter_threshold_is_not_loosened_by_new_weights_until_someone_accepts(
    command, screen, labels, desk, capsys
):
    name = desk.models.tb.name
    strand(desk, 1e-6, Bands([0, 1, 5], [3, 3, 0]))
    assert "normal" not in {row["triage"] for row in screen(labels.parent).values()}
    assert "rules nobody out" in capsys.readouterr().err
    assert command("calibrate", "--model", name, "--apply") == 0
    assert "Too few" in capsys.readouterr().out
    assert command("labels", "import", labels) == 0
    assert command("calibrate", "--model", name) == 0
    assert "normal" not in {row["triage"] for row in screen(labels.parent).values()}
    assert command("calibrate", "--model", name, "--apply") == 0
    capsys.readouterr()
    assert [row["triage"] for row in screen(labels.parent).values()].count("normal") == 3
    assert "new weights" not in capsys.readouterr().err


def test_a_looser_threshold_gives_way_to_the_shipped_one_and_a_stranded_one_can_be_given_up(desk):
    bundle, bands = desk.models.tb, Bands([1, 1, 1], [1, 1, 1])
    strand(desk, 0.999, bands)
    assert desk.choices.thresholds(bundle) == bundle.thresholds
    assert "shipped threshold in place of this clinic's" in desk.choices.notice(bundle)
    strand(desk, 1e-6, bands)
    assert desk.choices.thresholds(bundle).rule_out is None
    Calibrating(Modelling(desk)).undo(bundle)
    assert (desk.choices.thresholds(bundle), desk.choices.notice(bundle)) == (bundle.thresholds, "")


@pytest.mark.parametrize(("rule_out", "is_held"), [(0.02, True), (0.04, False)])
def test_a_calibration_of_the_last_release_is_known_by_its_hash(desk, rule_out, is_held):
    shipped = desk.choices.catalogue.open("tb-default")
    desk.choices.calibrate(Calibration(RELEASED_HASH, None, Thresholds(rule_out, 0.7), Bands([1, 1, 1], [1, 1, 1])))
    is_replaced = shipped.hash != RELEASED_HASH
    assert bool(desk.choices.stranded(shipped)) == is_replaced
    assert (desk.choices.thresholds(shipped).rule_out is None) == (is_held and is_replaced)


def test_a_proposal_is_not_applied_over_a_later_calibration(desk, labels):
    calibrating = Calibrating(Modelling(desk))
    evidence = calibrating.evidence(desk.models.tb, [labels], lambda _: None)
    calibrating.apply(evidence, [evidence.chosen(1e-4)])
    with pytest.raises(UserError, match="have changed"):
        calibrating.apply(evidence, [evidence.chosen(1e-3)])
