"""The cascade, the line list and the lists of what is due."""

import asyncio
import csv
from collections import Counter
from datetime import date, timedelta

import pytest

from tbdesk.desk.reports import lists, programme
from tbdesk.domain.people.records import Decision, Ending, Visit
from tbdesk.evaluation import drift
from tbdesk.reports.cascade import Selection
from tbdesk.reports.summary import STEPS, total_of
from tests.printouts import add_result, decide, film, register, study_of, text_of, words_of


@pytest.fixture
def saved(command, tmp_path):
    """Runs a command that ends in a file's name, and returns the CSV's rows."""

    def run(*words):
        assert command(*words, tmp_path / "saved.csv") == 0
        with open(tmp_path / "saved.csv", encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return run


@pytest.fixture
def field_days(van, desk):
    """Seven people at two sites in March. One of them comes again in April, and only then has TB."""
    hill, lake = {"date": "2026-03-02", "site": "Hill"}, {"date": "2026-03-09", "site": "Lake"}
    people = [("F", 30, hill), ("M", 40, hill), ("M", 44, hill), ("F", 14, lake), ("F", 70, lake)]
    for seed, (sex, age, visit) in enumerate(people):
        register(desk, f"P{seed}", visit, name=f"+Näme{seed}", sex=sex, age=age, age_date=visit["date"])
        van.film(f"P{seed}", "tb" if seed in (0, 1) else "normal", date=visit["date"])
    van.film("P2", date=hill["date"])
    coughing = register(desk, "P5", lake | {"cough": True}, sex="M", age=20, age_date=lake["date"], phone="0700 5")
    register(desk, "P6", lake | {"cough": False}, hiv=False)
    studies = [study_of(desk, f"P{seed}") for seed in range(5)]
    for study, verdict in zip(studies, ("refer", "clear", "clear"), strict=False):
        decide(desk, study, verdict)
    add_result(desk, studies[0].person_id, "positive", rifampicin="resistant", reported="2026-04-01", grade="high")
    add_result(desk, studies[2].person_id, "negative", reported="2026-03-04")
    with desk.people.edit() as edit:
        edit.end(Ending(person_id=studies[0].person_id, kind="treatment", date="2026-04-05", for_resistant_tb=True))
        child = studies[3]
        edit.decide(Decision(person_id=child.person_id, visit_id=child.visit_id, verdict="diagnose"))
        edit.take_specimen(coughing.id, specimen="S5", taken="2026-03-09")
        edit.add_visit(Visit(person_id=studies[4].person_id, date="2026-04-20", site="Hill", cough=True))
    add_result(desk, studies[4].person_id, "positive", taken="2026-04-20", reported="2026-04-21")
    return studies


def steps(desk, **selected):
    total = total_of(programme.cascade_of(desk, programme.select(desk, **selected), by_day=False))
    return [total[step] for step in STEPS]


def test_the_cascade_counts_each_person_once_on_the_date_of_their_visit(field_days, desk):
    # Registered, screened, presumptive, tested, confirmed, resistant, diagnosed, treated.
    assert steps(desk) == [7, 6, 6, 3, 2, 1, 1, 1]
    assert steps(desk, start="2026-03-01", end="2026-03-31") == [7, 6, 5, 2, 1, 1, 1, 1]
    assert steps(desk, start="2026/04/01") == [1, 1, 1, 1, 1, 0, 0, 0]
    assert steps(desk, end="2026-03-09", site=" LAKE") == [4, 3, 2, 0, 0, 0, 1, 0]
    assert steps(desk, start="2026-05-01") == [0] * 8


def test_the_summary_is_a_tidy_table_and_a_page(field_days, saved, command, tmp_path, qapp):
    rows = saved("report", "summary", "--out")
    assert [(row["Month"], row["Sex"], row["Age group"], row["Registered"]) for row in rows] == [
        ("2026-03", "Female", "5 to 14", "1"),
        ("2026-03", "Female", "25 to 34", "1"),
        ("2026-03", "Female", "65 and over", "1"),
        ("2026-03", "Male", "15 to 24", "1"),
        ("2026-03", "Male", "35 to 44", "2"),
        ("2026-03", "Not recorded", "Not recorded", "1"),
        ("2026-04", "Female", "65 and over", "1"),
    ]
    released = ("Screened", "Not screened", "Flagged", "Referred", "Confirmed TB", "Reader agrees", "Model-normal")
    men = [rows[4][column] for column in (*released, "Of those, tested", "Of those, TB")]
    assert men == ["2", "0", "1", "1", "0", "1 of 2", "1", "1", "0"]
    assert command("report", "summary", "--by", "day", "--to", "2026-03-31", "--out", tmp_path / "s.pdf") == 0
    text = text_of(tmp_path / "s.pdf")
    assert all(part in text for part in ("Up to 2026-03-31", "2026-03-09", "3 people were screened for each case"))
    assert "2026-04-20" not in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--from", "03/04/2026"), "year first"),
        (("--from", "2026-04-01", "--to", "2026-03-01"), "is after"),
        (("--site", "Hil"), "The sites are: Hill"),
        (("--out", "summary.txt"), ".pdf .csv"),
    ],
)
def test_a_slip_in_a_summarys_options_is_named(desk, command, capsys, words, cause):
    register(desk, "P1", {"site": "Hill"})
    assert command("report", "summary", *words) == 1
    assert cause in capsys.readouterr().err


def test_the_line_list_has_a_row_for_each_visit_and_hiv_only_when_asked(field_days, saved):
    rows = saved("people", "export")
    assert Counter(row["patient_id"] for row in rows) == {f"P{seed}": 2 if seed == 4 else 1 for seed in range(7)}
    assert {row["risk_factor"] for row in rows} == {""}
    assert not {"hiv", "previous_tb", "contact"} & rows[0].keys()
    wanted = {"name": "'+Näme0", "triage": "tb", "reading": "refer", "grade": "high", "resistance": "resistant"}
    assert wanted.items() | {("ending", "treatment"), ("next_step", "none")} <= rows[0].items()
    assert [row["lab_result"] for row in rows if row["patient_id"] == "P4"] == ["", "positive"]
    rows = saved("people", "export", "--with-hiv", "--from", "2026-03-09", "--to", "2026-03-09")
    assert {row["patient_id"]: row["hiv"] for row in rows} == {"P3": "", "P4": "", "P5": "", "P6": "no"}


def test_open_cases_specimens_and_referrals_say_who_is_waiting(field_days, saved, desk, qapp):
    fresh = register(desk, "P7", {"date": (date.today() - timedelta(1)).isoformat(), "cough": True}, age=50)
    with desk.people.edit() as edit:
        edit.take_specimen(fresh.id, specimen="S7")
    rows = saved("report", "open", "--out")
    assert list(rows[0])[:6] == ["patient_id", "name", "phone", "next_step", "since", "overdue"]
    assert [row["next_step"] for row in rows] == ["treat", "treat", "await_result", "await_result", "read", "film"]
    assert list(rows[2].values())[:6] == ["P5", "", "0700 5", "await_result", "2026-03-09", "yes"]
    awaited = saved("report", "specimens", "--out")
    assert [(row["specimen"], row["overdue"]) for row in awaited] == [("S5", "yes"), ("S7", "no")]
    assert {"P3", "P4"} <= {row["ID"] for row in saved("report", "referrals", "--out")}
    assert "Other people with a step due: 4" in lists.referrals(desk, field_days).notes[1]
    overdue = words_of(lists.open_cases(desk, only_overdue=True).page())
    assert ("Await the result (1)" in overdue, "0700 5" in overdue, "P7" in overdue) == (True, True, False)


def test_a_collection_is_in_no_count_and_no_drift_check(screen, desk, tmp_path, monkeypatch):
    screen(film(tmp_path / "van" / "a.dcm", 1))
    film(tmp_path / "training" / "b.dcm", 2, True)
    desk.open([tmp_path / "training"], as_collection=True)
    asyncio.run(desk.screen_all())
    judged = []
    monkeypatch.setattr(drift, "check", lambda recent, *_: judged.append(len(recent)) or drift.Drift(False, ""))

    def counts():
        judged.clear()
        programme.summary(desk, Selection(), by_day=False)
        referred = lists.referrals(desk, desk.records.studies.values())
        return steps(desk)[0], len(lists.open_cases(desk).rows), len(referred.rows), sum(judged)

    assert counts() == (1, 1, 0, 1)
    desk.move_folder([tmp_path / "training"], to_collection=False)
    assert counts() == (2, 2, 1, 2)
    desk.move_folder([tmp_path / "van", tmp_path / "training"], to_collection=True)
    assert counts() == (0, 0, 0, 0)


def test_a_list_too_long_for_paper_keeps_the_most_urgent_and_says_so(desk, qapp, monkeypatch):
    monkeypatch.setattr(lists, "MOST_PRINTED", 2)
    for number in range(3):
        register(desk, f"WAITING{number}", age=30)
    register(desk, "COUGHING", {"cough": True}, age=30)
    table = lists.open_cases(desk)
    words = words_of(table.page())
    assert (len(table.rows), words.count("WAITING")) == (4, 1)
    assert all(part in words for part in ("COUGHING", "Only the first 2 of 4", "Take a film (3)"))
