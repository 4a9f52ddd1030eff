"""Sheets that reach people's records."""

import datetime
import random

import numpy as np
import pytest

from tbdesk.desk.people.importing import plan_for_screening, plan_people, read_people
from tbdesk.domain.people.records import Identifier, Person, Visit
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.sheets.headers import Choices
from tests.files import sheet
from tests.test_sheets import workbook
from tests.test_workspace import studies_in


@pytest.fixture
def load(desk, tmp_path):
    """Imports a sheet, checks that importing it again changes nothing, and returns the first plan."""

    def run(text, opened=(), **choices):
        path = sheet(tmp_path / "s.csv", text)
        plan = plan_people(desk, path, opened, Choices(**choices))
        plan.apply()
        assert plan_people(desk, path, opened, Choices(**choices)).details() == [], text
        return plan

    return run


@pytest.fixture
def chart(desk):
    def find(value):
        [person] = desk.people.with_id(value)
        return desk.people.chart(person.id)

    return find


def register(desk, value, day="2026-03-02", **traits):
    with desk.people.edit() as edit:
        return edit.register(Person(identifiers=(Identifier(value),), **traits), Visit(person_id="", date=day))


def film(path, number, **tags):
    return dicom(path, np.full((8, 8), number, np.uint8), StudyDate="20260302", **tags)


def results(chart):
    return sorted((test.specimen, test.result, test.grade, test.rifampicin) for test in chart.tests)


def test_a_queue_is_registered_in_one_step_and_a_dry_run_changes_nothing(desk, load, chart, tmp_path):
    text = (
        "ID,Name,Age,Sex,Phone,Village,Site,Date,Cough,HIV\nQ1,Imara Test,30,F,0700 1,Hill,Market,2026-03-02,yes,no\n"
    )
    plan = plan_people(desk, sheet(tmp_path / "q.csv", text), (), Choices())
    assert (plan.summary(), desk.people.with_id("Q1")) == (
        ["Clinical risk factor: 1 new", "People: 1 new", "Visits: 1 new"],
        [],
    )
    load(text)
    person, [visit] = chart("Q1").person, chart("Q1").visits
    assert (person.name, person.age_on("2026-03-02"), person.sex) == ("Imara Test", 30, "F")
    assert (person.phone, person.village, person.hiv) == ("0700 1", "Hill", False)
    assert (visit.date, visit.site, visit.cough, visit.fever) == ("2026-03-02", "Market", True, None)
    desk.editor.undo()
    assert desk.people.with_id("Q1") == []


def test_a_row_with_no_date_is_about_the_latest_visit(load, chart):
    load("ID,date,cough,fever\nA,,,yes\nA,2026-06-01,no,\nA,2026-03-02,yes,\n")
    assert [(visit.date, visit.cough, visit.fever) for visit in chart("A").visits] == [
        ("2026-03-02", True, None),
        ("2026-06-01", False, True),
    ]


def test_the_date_on_a_laboratorys_list_makes_no_visit(desk, load, chart):
    register(desk, "A")
    load("ID,Date,Xpert\nA,2026-03-06,MTB detected low\n")
    assert (len(chart("A").visits), chart("A").tests[0].reported) == (1, "2026-03-06")


def test_the_same_the_unsure_and_the_different(desk, load):
    known = [register(desk, value, name="Sam Okelo", sex="M") for value in "ABC"]
    plan = load("ID,name,hiv\nA,OKELO Sam,yes\nB,Sam Okello,yes\nC,Imara Test,yes\n")
    charts = [desk.people.chart(person.id) for person in known]
    assert [(chart.person.hiv, len(chart.unsure)) for chart in charts] == [(True, 0), (None, 1), (None, 0)]
    assert [len(desk.people.with_id(value)) for value in "ABC"] == [1, 2, 2]
    assert ("merge or part" in plan.notes[0], "someone else" in plan.notes[1]) == (True, True)


def test_an_id_that_two_people_share(desk, load):
    first = register(desk, "A", "2025-01-10", name="Sam Okelo")
    second = register(desk, "A", "2026-03-02", name="Imara Test")
    [problem] = load("ID,lab_result\nA,positive\n").problems
    assert ("Sam Okelo" in problem, "Imara Test" in problem) == (True, True)
    assert load("ID,lab_result,lab_date\nA,positive,2026-03-06\n").problems == []
    assert [len(desk.people.chart(person.id).tests) for person in (first, second)] == [0, 1]


def test_a_placeholder_a_bare_name_and_lost_zeros_join_nobody(desk, load):
    register(desk, "007", name="Sam Okelo")
    plan = load("ID,name,lab_result\n0,,positive\n,Sam Okelo,positive\n7,,positive\n,Imara Test,\n")
    assert ([problem.split(":")[0][-1] for problem in sorted(plan.problems)], plan.summary()[0]) == (
        ["2", "3", "4"],
        "People: 1 new",
    )


def test_a_row_moves_a_study_only_when_asked(desk, load, chart, tmp_path):
    film(tmp_path / "a.dcm", 1, PatientID="A", PatientName="Test^Imara")
    film(tmp_path / "b.dcm", 2, PatientID="B", PatientName="Okelo^Sam")
    load("path,cough\na.dcm,no\nb.dcm,no\n")
    text = "path,patient_id,lab_result\na.dcm,B,positive\n"
    plan = load(text)
    assert (plan.moves, plan.changes, "Imara" in plan.problems[0], "Okelo" in plan.problems[0]) == (1, [], True, True)
    load(text, allow_moves=True)
    assert (len(chart("B").studies), len(chart("B").tests)) == (2, 1)


def test_a_result_completes_its_specimen_and_can_be_corrected(load, chart):
    load("ID,date,specimen,lab_test\nA,2026-03-02,S1,Xpert\nB,2026-03-02,S2,Xpert\n")
    assert results(chart("A")) == [("S1", "pending", "", "")]
    load("Sample ID,GeneXpert,Result date\nS1,MTB detected low; RIF indeterminate,2026-03-04\n")
    load("ID,lab_result,lab_date\nB,negative,2026-03-04\n")
    assert results(chart("A")) + results(chart("B")) == [
        ("S1", "positive", "low", "indeterminate"),
        ("S2", "negative", "", ""),
    ]
    load("specimen,resistance\nS1,resistant\n")
    assert results(chart("A")) == [("S1", "positive", "low", "resistant")]
    plan = load("ID,specimen,lab_result\nA,S1,negative\n")
    assert (results(chart("A")), plan.summary()) == ([("S1", "negative", "", "")], ["Tests: 1 changed"])
    assert "taken from A" in load("ID,specimen,lab_result\nB,S1,positive\n").problems[0]


def test_without_a_specimen_a_positive_result_stands(load, chart):
    load("ID,lab_result,lab_date\nA,positive,2026-03-04\n")
    plan = load("ID,lab_result,lab_date\nA,negative,2026-03-04\n")
    assert ([result[1] for result in results(chart("A"))], "both are kept" in plan.notes[0]) == (
        ["negative", "positive"],
        True,
    )


def test_a_growing_list_never_gives_an_old_result_to_a_new_specimen(load, chart):
    text = "ID,lab_result,lab_date\nA,pending,2026-03-02\nA,invalid,2026-03-04\n"
    load(text)
    load(text + "A,pending,2026-03-05\n")
    assert [result[1] for result in results(chart("A"))] == ["invalid", "pending"]


def test_several_tests_of_one_specimen(load, chart):
    load("ID,Lab no,Smear 1,Smear 2,Xpert\nA,S1,neg,1+,RR\n")
    assert [result[1:] for result in results(chart("A"))] == [
        ("negative", "", ""),
        ("positive", "", "resistant"),
        ("positive", "1+", ""),
    ]


def test_impossible_entries_are_refused(load):
    later = datetime.date.today() + datetime.timedelta(50)
    plan = load(f"ID,date,lab_result,lab_date,resistance\nA,,negative,,resistant\nB,,positive,{later},\nC,{later},,,\n")
    assert (len(plan.problems), plan.changes) == (3, [])


def test_a_yes_is_corrected_by_a_later_sheet_but_not_by_another_visit(load, chart):
    load("ID,date,hiv\nA,2026-03-02,yes\nA,2026-03-02,no\nB,2026-03-02,yes\n")
    assert chart("A").person.hiv
    load("ID,date,hiv\nA,,no\nB,2026-09-01,no\n")
    assert (chart("A").person.hiv, chart("B").person.hiv) == (False, True)


@pytest.mark.parametrize("seed", [0, 18])
def test_random_sheets_import_once_and_lose_no_positive_result(desk, load, seed):
    pick = random.Random(seed).choice
    days = ["", "", "2026-03-02", "2026-03-05", "2026-09-01"]
    for number in range(8):
        rows = []
        for _ in range(pick([1, 3, 6])):
            who, result = f"{number // 3}{pick('AB')}", pick(["", "pending", "positive", "negative", "invalid", "RR"])
            test = [
                pick(["", "", f"{who}-1", f"{who}-2"]),
                pick(["", "Xpert", "GeneXpert", "smear"]),
                result,
                pick(days),
            ]
            answers = [pick(["", "yes", "no"]) for _ in range(2)]
            rows.append([who, pick(["", "", "Sam Okelo"]), pick(["", "30", "31"]), pick(days), *answers, *test])
        text = "ID,name,age,date,cough,hiv,specimen,lab_test,lab_result,lab_date\n" + "\n".join(map(",".join, rows))
        plan = load(text)
        for place, row in enumerate(rows, start=2):
            if row[8] in ("positive", "RR") and f"row {place}:" not in " ".join([*plan.problems, *plan.notes]):
                charts = [desk.people.chart(person.id) for person in desk.people.with_id(row[0])]
                assert any(test.confirms_tb for chart in charts for test in chart.tests), text


def test_no_dry_run_tells_hiv_from_another_risk(desk, command, tmp_path, capsys):
    register(desk, "A")
    outputs = set()
    for title in ("HIV result", "Previously treated", "TB contact"):
        assert command("people", "import", sheet(tmp_path / "s.csv", f"ID,{title}\nA,yes\nB,yes\n"), "--dry-run") == 0
        outputs.add("".join(capsys.readouterr()))
    assert len(outputs) == 1
    assert "HIV" not in outputs.pop()


@pytest.mark.parametrize("options", [(), ("--with-hiv",)])
def test_the_line_list_imports_back_unchanged(desk, load, command, tmp_path, options):
    load("ID,Name,Age,Sex,Phone,Date,Cough,Contact,Lab no,Xpert\nA,Zoë Test,30,F,+254 7001,2026-03-02,yes,yes,S1,RR\n")
    load("ID,DOB,Date,HIV,Lab no\nB,2020-05-17,2026-03-02,no,S2\n")
    assert command("people", "export", tmp_path / "out.csv", *options) == 0
    plan = plan_people(desk, tmp_path / "out.csv", (), Choices())
    assert (plan.problems, plan.details()) == ([], [])


def test_an_unusable_row_stops_the_command_unless_it_is_skipped(command, new_desk, tmp_path, capsys):
    path = sheet(tmp_path / "s.csv", "ID,date,Bed net\nA,04/03/2026,yes\nB,2026-03-04,no\n")
    assert (command("people", "import", path), new_desk().people.with_id("B")) == (1, [])
    assert command("people", "import", path, "--skip-unusable") == 0
    assert "Left out of s.csv: Bed net" in capsys.readouterr().out
    assert command("people", "import", path, "--dates", "day-first") == 0
    assert len(new_desk().people.visits_on("2026-03-04")) == 2


def test_screening_uses_a_sheet_for_the_people_in_its_folders(tmp_path, screen, command, new_desk, capsys):
    dicom(tmp_path / "old" / "bo.dcm", chest(0), PatientID="P1", PatientName="Bo")
    dicom(tmp_path / "new" / "ann.dcm", chest(1), PatientID="P1", PatientName="Ann")
    picture(tmp_path / "new" / "child.png", chest(2))
    screen(tmp_path / "old")
    path = sheet(
        tmp_path / "p.csv", "path,patient_id,age,lab_result\n,P1,,positive\nnew/child.png,K1,6,\n,P9,,positive\n"
    )
    rows = screen(tmp_path / "new", "--patients", path)
    assert (rows["ann.dcm"]["triage"], rows["child.png"]["triage"]) == ("tb", "review")
    assert ("no study here is of P9" in capsys.readouterr().err, new_desk().people.with_id("P9")) == (True, [])
    assert screen(tmp_path / "old")["bo.dcm"]["triage"] == "normal"
    assert command("screen", tmp_path, "--patients", path, "--out", tmp_path / "r.csv") == 1
    assert not (tmp_path / "r.csv").exists()


@pytest.mark.parametrize(
    "tabs",
    [
        {"Mon": [["ID", "Xpert"], ["P1", "negative"]], "Tue": [["P1", "positive"]]},
        {"Mon": [["Folio", "Name", "Xpert"], ["P1", "Imara Test", "positive"]]},
        {"Mon": [["ID", "Sex", "Xpert"], ["P1", "M", "positive"]]},
        {"Mon": [["ID", "Xpert"], ["photo", "positive"]]},
    ],
    ids=["no header", "unknown ID column", "someone else", "file name for ID"],
)
def test_a_positive_row_that_cannot_be_placed_leaves_nobody_normal(tmp_path, desk, tabs):
    film(tmp_path / "a.dcm", 1, PatientID="P1", PatientSex="F")
    picture(tmp_path / "photo.png", np.eye(8, dtype=np.uint8))
    opened = studies_in(desk, tmp_path)
    statements = read_people(workbook(tmp_path / "s.xlsx", tabs), Choices())
    plan, is_unsafe = plan_for_screening(desk, statements, opened, Choices())
    assert (len(plan.problems), is_unsafe) == (1, True)


def test_a_positive_result_under_a_blank_id_is_named_as_one(load):
    [problem] = load("ID,Test,Result\nA,Smear,negative\n,Xpert,MTB detected\n").problems
    assert "row 3: it has a positive result, but no patient ID" in problem
