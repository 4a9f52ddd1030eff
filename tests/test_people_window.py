"""Today, Follow-up and the person's dialogs, through the real window."""

import pytest
from PySide6.QtCore import QDate
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox

from tbdesk.domain.errors import UserError
from tbdesk.domain.people.records import Identifier, LabTest, today
from tbdesk.ui.people.details import age_or_birth
from tests.driver import LEFT
from tests.files import little_films, sheet
from tests.nurse import (
    click_on,
    click_person,
    days_ago,
    enrol,
    front,
    listed,
    no_dialog,
    shown_text,
    step_of,
    type_lines,
)


def only_chart(desk):
    [chart] = desk.people.charts()
    return chart


def test_someone_is_registered_by_keyboard_alone_and_one_key_takes_it_back(app):
    screen = app.go("today")
    type_lines(app, "Ama <b>Boateng", "", "34")
    app.type("f")
    type_lines(app, "0244555010", "Tafo", "ynnnnny")
    chart = only_chart(app.desk)
    person, [visit] = chart.person, chart.visits
    assert (person.name, person.age, person.sex, person.phone) == ("Ama <b>Boateng", 34, "F", "0244555010")
    assert (visit.date, visit.cough, visit.fever, visit.contact, person.hiv) == (today(), True, False, False, True)
    assert person.patient_id in app.window.top.message.text()
    assert (listed(screen, 1), screen.panel.name.text()) == (["Take a specimen"], "Ama <b>Boateng")
    assert screen.form.details.name.hasFocus()
    assert {answer.value for answer in screen.form.questions.answers.values()} == {None}
    app.press("Ctrl+Z")
    app.until(lambda: not listed(screen))


@pytest.mark.parametrize(
    ("name", "age", "cause"),
    [("", "", "name or a patient ID"), ("Ama", "340", "340"), ("Ama", "03/04/1990", "could be")],
)
def test_a_form_that_cannot_be_right_is_refused_and_keeps_what_was_typed(app, name, age, cause):
    form = app.go("today").form
    type_lines(app, name, "", age)
    app.press("Ctrl+Return")
    assert cause in form.problem.text()
    assert (form.details.age.text(), list(app.desk.people.charts())) == (age, [])


def test_an_age_may_be_years_months_a_year_of_birth_or_a_date():
    typed = ("34", "6 months", str(int(today()[:4]) - 15), "")
    assert [age_or_birth(text)["age"] for text in typed] == [34, 0.5, 14, None]
    assert age_or_birth("25/03/1990")["birth_date"] == "1990-03-25"
    with pytest.raises(UserError):
        age_or_birth(days_ago(-2))


def test_a_known_id_announces_the_earlier_visit_and_a_no_does_not_erase_a_risk(app):
    enrol(app.desk, "Ama Boateng", "V1", days_ago(200), hiv=True)
    screen = app.go("today")
    type_lines(app, "", "v1")
    app.until(screen.form.notice.isVisible)
    assert all(words in screen.form.notice.text() for words in ("Known: Ama Boateng", days_ago(200)))
    app.click(screen.form.questions.answers["hiv"].buttons[False])
    app.click(screen.form.button)
    chart = only_chart(app.desk)
    assert ([visit.date for visit in chart.visits], chart.person.hiv) == ([days_ago(200), today()], True)
    assert f"Seen before, on {days_ago(200)}" in shown_text(screen.panel)


@pytest.mark.parametrize(("name", "patient_id"), [("Kofi Mensah", "V1"), ("Amma Boatang", "V1"), ("boateng ama", "")])
@pytest.mark.parametrize(("answer", "count"), [("The same person", 1), ("Someone else", 2)])
def test_a_taken_id_or_a_known_name_shows_both_people_first(app, name, patient_id, answer, count):
    enrol(app.desk, "Ama Boateng", "V1", days_ago(9))
    screen = app.go("today")
    type_lines(app, name, patient_id)
    app.press("Ctrl+Return")
    dialog = front(app)
    assert all(each in dialog.comparison.text() for each in (name, "Ama Boateng"))
    click_on(app, dialog, answer)
    assert (len(list(app.desk.people.charts())), len(listed(screen))) == (count, 1)
    assert app.desk.people.unsure_pairs() == []


def test_of_two_records_with_an_id_both_are_announced_and_the_nearer_name_is_first(app):
    enrol(app.desk, "Mwale Mohamed", "V1")
    enrol(app.desk, "Mwale Muhammad", "V1", cough=True)
    form = app.go("today").form
    type_lines(app, "Muhamad Mwale", "V1")
    app.until(lambda: "Mohamed" in form.notice.text())
    assert form.notice.text().index("Still due: Take a specimen") < form.notice.text().index("Mohamed")


def test_the_queue_comes_from_a_sheet_and_anyone_can_be_found(app, tmp_path, monkeypatch):
    enrol(app.desk, "Yaw Owusu", "OLD9", days_ago(400), phone="0201112223")
    queue = sheet(tmp_path / "q.csv", "patient_id,name,age,cough\nQ1,Ama Boateng,34,yes\nQ2,Kofi Mensah,51,no\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(queue), ""))
    screen = app.go("today")
    click_on(app, screen, "Import…")
    preview = front(app)
    app.until(preview.confirm.isEnabled)
    app.click(preview.confirm)
    app.until(lambda: listed(screen) == ["Ama Boateng", "Kofi Mensah"])
    no_dialog(app)
    app.press("Ctrl+F")
    type_lines(app, "0201112223")
    assert (listed(screen), screen.count.text()) == (["Yaw Owusu"], "1 person found")
    app.press("Shift+F2")
    app.type("y")
    app.press("Ctrl+Return")
    assert listed(screen) == ["Ama Boateng", "Kofi Mensah", "Yaw Owusu"]


def test_open_cases_come_by_urgency_and_each_count_is_true_of_its_list(app):
    enrol(app.desk, "Film Due", "A", today())
    enrol(app.desk, "Cough New", "B", today(), cough=True)
    enrol(app.desk, "Cough Old", "C", days_ago(10), phone="0201", cough=True)
    awaited, positive = enrol(app.desk, "Awaited", "D", days_ago(6)), enrol(app.desk, "Positive", "E")
    with app.desk.people.edit() as edit:
        edit.take_specimen(awaited.id, specimen="S1", taken=days_ago(6))
        edit.add_result(LabTest(person_id=positive.id, result="positive", reported=today()))
    screen = app.go("follow_up")
    assert listed(screen) == ["Positive", "Awaited", "Cough Old", "Cough New", "Film Due"]
    assert (screen.count.text(), listed(screen, 3)[2]) == ("5 people, 2 overdue", "0201")
    assert listed(screen, 2) == ["Today", "Overdue", "Overdue", "Today", "Today"]
    app.click(screen.only_overdue)
    assert listed(screen) == ["Awaited", "Cough Old"]
    app.press("Ctrl+P")
    printed = front(app).sheet.toPlainText()
    assert ("Cough Old" in printed, "Cough New" in printed) == (True, False)
    app.press("Esc")
    no_dialog(app)
    app.pick(screen.step, "Start treatment (0)")
    assert (listed(screen), screen.table.empty_text) == ([], "Nobody fits this filter. It hides 5 open cases.")
    app.press("Ctrl+Tab")
    assert (listed(screen, 1), screen.count.text()) == (["S1"], "1 specimen, 1 overdue")


@pytest.fixture
def awaited(app):
    """Someone with a cough, whose result is being typed."""
    person = enrol(app.desk, "Ama Boateng", "V1", days_ago(4), cough=True)
    with app.desk.people.edit() as edit:
        edit.take_specimen(person.id, specimen="S1", taken=days_ago(4))
    app.go("follow_up")
    type_lines(app, "S1")
    return front(app)


def test_impossible_results_are_refused_in_the_dialog(app, awaited):
    app.press("Return")
    assert awaited.problem.text() == "Choose the result"
    app.type("n")
    app.click(awaited.rifampicin.buttons["resistant"])
    app.press("Return")
    assert "cannot show resistance" in awaited.problem.text()
    app.click(awaited.outcome.buttons["positive"])
    for days, cause in ((1, "in the future"), (-9, "before the specimen")):
        awaited.reported.setDate(QDate.currentDate().addDays(days))
        app.press("Return")
        assert cause in awaited.problem.text()
    assert only_chart(app.desk).tests[0].is_awaited


def test_resistance_can_be_typed_with_no_grade(app, awaited):
    type_lines(app, "pr")
    [test] = only_chart(app.desk).tests
    assert (test.result, test.grade, test.rifampicin) == ("positive", "", "resistant")


def test_a_barcode_scanned_at_an_open_result_saves_nothing(app, awaited):
    type_lines(app, "P-2041")
    assert "Not saved" in awaited.problem.text()
    assert only_chart(app.desk).tests[0].is_awaited


def test_a_result_that_came_while_the_dialog_was_open_is_not_overwritten(app, awaited):
    with app.desk.people.edit() as edit:
        edit.add_result(LabTest(person_id=awaited.person.id, specimen="S1", result="positive"))
    type_lines(app, "n")
    assert "changed in another window" in awaited.problem.text()
    assert [test.result for test in only_chart(app.desk).tests] == ["positive"]


def test_a_result_is_corrected_and_enter_alone_cannot_lower_it(app, awaited):
    person = awaited.person
    type_lines(app, "pls")
    no_dialog(app)
    [test] = only_chart(app.desk).tests
    assert (test.result, test.grade, test.rifampicin, test.reported) == ("positive", "low", "sensitive", today())
    app.press("Ctrl+Z")
    assert step_of(app.desk, person) == "await_result"
    app.press("Ctrl+Y")
    app.press("Return")
    correction = front(app)
    for answer in (correction.grade.buttons["low"], correction.rifampicin.buttons["sensitive"]):
        app.click(answer)
    app.click(correction.outcome.buttons["negative"])
    app.press("Return")
    assert "Ama Boateng is due for: Start treatment" in front(app, QMessageBox).text()
    app.press("Return")
    assert step_of(app.desk, person) == "treat"
    click_on(app, front(app), "Save")
    click_on(app, front(app, QMessageBox), "Yes, save")
    assert [test.result for test in only_chart(app.desk).tests] == ["negative"]
    no_dialog(app)

    app.press("Ctrl+Shift+H")
    history = front(app)
    assert "Positive → Negative" in history.table.text(0, 2)
    click_on(app, history, "Restore to before the chosen edit")
    click_on(app, front(app, QMessageBox), "Yes, save")
    assert step_of(app.desk, person) == "treat"


def test_closing_a_case_needs_a_reason_and_leaves_the_next_person_unchosen(app):
    first, second = (enrol(app.desk, name, name, cough=True) for name in ("Ama", "Kofi"))
    screen = app.go("follow_up")
    click_person(screen, "Ama")
    app.press("Ctrl+Shift+E")
    dialog = front(app)
    app.pick(dialog.kind, "Not TB")
    app.press("Return")
    assert "why this is not TB" in dialog.problem.text()
    app.type_in(dialog.note, "Cough has gone")
    app.press("Return")
    click_on(app, front(app, QMessageBox), "Yes, save")
    no_dialog(app)
    assert (listed(screen), screen.table.line, screen.panel.name.text()) == (["Kofi"], None, "Ama")
    app.press("Return")
    no_dialog(app)
    app.press("Ctrl+Z")
    assert (step_of(app.desk, first), step_of(app.desk, second)) == ("test", "test")


def test_a_clinician_diagnoses_and_details_are_corrected_by_mouse(app):
    child = enrol(app.desk, "Efua", "V1", age=6, cough=True)
    screen = app.go("follow_up")
    click_person(screen, "Efua")
    click_on(app, screen.panel, "Clinician's decision…")
    dialog = front(app)
    app.click(dialog.verdict.buttons["diagnose"])
    click_on(app, dialog, "Save")
    assert step_of(app.desk, child) == "treat"
    click_on(app, screen, "Details")
    dialog = front(app)
    assert dialog.focusWidget() is dialog.questions.answers["cough"]
    app.click(dialog.questions.answers["contact"].buttons[True])
    dialog.other_ids[0][0].setText("H-55")
    dialog.other_ids[0][1].setText("District")
    click_on(app, dialog, "Save")
    chart = only_chart(app.desk)
    assert chart.person.identifiers == (Identifier("V1"), Identifier("H-55", "District"))
    assert (chart.visits[0].contact, chart.visits[0].cough, chart.person.age) == (True, True, 6)


@pytest.mark.parametrize(("answer", "count"), [("One person: keep A", 1), ("Two people", 2)])
def test_an_unsure_pair_is_shown_side_by_side_and_settled(app, answer, count):
    enrol(app.desk, "Mariam Diallo", "V1", cough=True)
    enrol(app.desk, "Maryam Diallo", "V1", age=61, cough=True)
    screen = app.go("follow_up")
    QTest.mouseClick(screen.tabs, LEFT, pos=screen.tabs.tabRect(2).center())
    app.press("Down", "Return")
    dialog = front(app)
    assert all(words in dialog.comparison.text() for words in ("Mariam", "Maryam", "Age ≠"))
    click_on(app, dialog, answer)
    assert (len(list(app.desk.people.charts())), listed(screen)) == (count, [])
    no_dialog(app)
    app.press("Ctrl+Z")
    app.until(lambda: len(listed(screen)) == 1)


@pytest.mark.parametrize("tags", [{}, {"PatientID": "V9", "PatientName": "Owusu^Yaw"}])
def test_a_study_moves_to_someone_in_the_queue_after_both_are_shown(app, tmp_path, tags):
    person = enrol(app.desk, "Ama Boateng", "V1")
    little_films(tmp_path, 1, **tags)
    app.open(tmp_path).press("Ctrl+Shift+M")
    dialog = front(app)
    assert not dialog.move_button.isEnabled()
    click_person(dialog.picker, "Ama Boateng")
    assert "Ama Boateng" in dialog.comparison.text()
    assert not tags or "Owusu" in dialog.comparison.text()
    app.click(dialog.move_button)
    chart = only_chart(app.desk)
    assert (chart.person.id, len(chart.visits), len(chart.studies)) == (person.id, 1, 1)


def test_a_study_given_to_someone_new_leaves_its_old_person_as_they_were(app, tmp_path):
    old = enrol(app.desk, "Yaw Owusu", "V9", hiv=True)
    little_films(tmp_path, 1, PatientID="V9", PatientName="Owusu^Yaw")
    app.open(tmp_path).press("Ctrl+Shift+M")
    dialog = front(app)
    click_on(app, dialog, "Someone new")
    app.type("Ama Boateng")
    app.click(dialog.move_button)
    new = app.desk.people.chart_of(app.session.study.id).person
    assert (new.name, new.hiv, app.desk.people.chart(old.id).person) == ("Ama Boateng", None, old)


def test_every_dialog_names_its_patient_and_deleting_takes_two_steps(app):
    enrol(app.desk, "Ama Boateng", "V1", cough=True)
    screen = app.go("today")
    click_person(screen, "Ama Boateng")
    for name in ("facts", "specimen", "result", "assess", "ending", "identity", "person_history", "delete_person"):
        app.action(name).trigger()
        dialog = front(app, QDialog)
        assert "Ama Boateng" in dialog.windowTitle()
        assert "ID V1" in shown_text(dialog)
        assert dialog.height() <= 660
        app.press("Esc")
        no_dialog(app)
    app.action("delete_person").trigger()
    dialog = front(app)
    assert not dialog.delete.isEnabled()
    dialog.understood.click()
    app.click(dialog.delete)
    assert (list(app.desk.people.charts()), listed(screen), screen.panel.chart) == ([], [], None)
