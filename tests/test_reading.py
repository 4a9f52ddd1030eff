"""The Read screen: decisions and the slips around them, and what it shows of a person."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtPrintSupport import QPrintDialog
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCheckBox, QDialog, QPushButton

from tbdesk.desk.safekeeping import back_up
from tbdesk.desk.worklist.context import reasons_to_keep
from tbdesk.domain.findings import Finding, HeartRatio, Region
from tbdesk.imaging.drawn_files import ct_series, dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.workspace.database import FILE_NAME
from tests.printouts import text_of
from tests.scans import scan
from tests.test_window import visible_text

CTRL = Qt.KeyboardModifier.ControlModifier
SQUARE = ((0.2, 0.2), (0.4, 0.2), (0.4, 0.4), (0.2, 0.4))


def film(folder, name, pixels, patient_id=None, file="", **tags):
    tags = {"PatientAge": "040Y", "PatientSex": "F", "StudyDate": "20240301"} | tags
    dicom(folder / f"{file or name}.dcm", pixels, PatientName=name, PatientID=patient_id or f"P-{name}", **tags)


@pytest.fixture(scope="module")
def morning(tmp_path_factory):
    """Two films that suggest TB, and two healthy ones."""
    folder = tmp_path_factory.mktemp("morning")
    for seed, name in enumerate(("Ann", "Bea", "Cleo", "Dora")):
        film(folder / "films", name, chest(seed, sick=seed < 2))
    return folder


@pytest.fixture
def queue(new_window, home, morning):
    """The first test screens the films, and the others start from a copy of its workspace."""
    if (screened := morning / "screened.sqlite").exists():
        home.mkdir(exist_ok=True)
        shutil.copy(screened, home / FILE_NAME)
    app = new_window().open(morning / "films")
    if not screened.exists():
        back_up(app.desk, screened)
    return app


def has_dialog(app):
    return any(dialog.isVisible() for dialog in app.window.findChildren(QDialog))


def in_dialog(app):
    dialog = app.dialog()
    dialog.activateWindow()
    app.until(dialog.isActiveWindow)
    return dialog


def with_result(app, monkeypatch, **changes):
    result = replace(app.desk.records.result(app.session.study), **changes)
    monkeypatch.setattr(app.desk.records, "result", lambda study: result)
    app.session.content_changed.emit()


@pytest.mark.parametrize(
    ("text", "found", "at_the_list"),
    [("Zulu", [], True), ("Cleo", ["Cleo.dcm"], True), ("omar rct", [], True), ("nicolas", [], False)],
)
def test_a_typed_name_decides_nothing_and_becomes_a_search(queue, text, found, at_the_list):
    (queue.worklist.table if at_the_list else queue.case).setFocus()
    layers = replace(queue.case.layers)
    queue.type(text)
    queue.press("Return")
    assert not any(study.reading for study in queue.desk.records.studies.values())
    assert (queue.worklist.search.text(), queue.names(), queue.case.layers) == (text, found, layers)
    queue.press("Esc")
    assert len(queue.names()) == 4


def test_a_held_key_and_a_double_click_decide_on_one_person_only(queue):
    window = queue.window.windowHandle()
    QTest.keyPress(window, Qt.Key.Key_R, CTRL)
    for _ in range(2):  # As X11 repeats a key.
        queue.qtbot.wait(500)
        QTest.simulateEvent(window, False, Qt.Key.Key_R, CTRL, "", False)
        QTest.simulateEvent(window, True, Qt.Key.Key_R, CTRL, "", False)
    QTest.keyRelease(window, Qt.Key.Key_R, CTRL)
    assert queue.column("Reading") == ["Refer", "", "", ""]
    assert not any(queue.action(name).autoRepeat() for name in ("refer", "clear", "retake"))
    queue.session.select(2)
    queue.shown()
    for _ in range(2):
        queue.click(queue.read.bar.buttons["clear"])
    assert queue.column("Reading") == ["Refer", "", "No referral", ""]
    assert not queue.read.bar.buttons["clear"].isChecked()


def test_nobody_is_sent_home_before_their_film_is_on_show(queue):
    queue.case.loader._films.clear()
    queue.press("End", "Ctrl+N")
    assert (queue.column("Reading"), "still opening" in queue.window.top.message.text()) == ([""] * 4, True)


def test_no_slip_sends_home_a_film_that_suggests_tb(queue):
    name = queue.case.banner.name.text()
    for slip in (["Return"], ["Space"], ["Ctrl+N", "Ctrl+N", "Enter"], ["Tab", "Space", "Return"]):
        queue.focus()
        queue.press("Ctrl+N")
        assert all(text in visible_text(in_dialog(queue)) for text in (name, "The film suggests TB"))
        queue.press(*slip)
        assert (has_dialog(queue), queue.column("Reading")) == (False, [""] * 4)


def test_symptoms_need_a_reason_too_which_the_keyboard_alone_can_give(queue):
    queue.choose("Cleo.dcm")
    study, visit = queue.session.study, queue.case.context.visit
    with queue.desk.people.edit() as edit:
        edit.update(replace(visit, cough=True))
    assert (queue.case.banner.outcome.text(), queue.read.panel.risks.texts[0]) == ("Needs review", "Cough")
    queue.decide("Ctrl+N")
    form = in_dialog(queue)
    assert ("has symptoms" in visible_text(form), form.confirm.isEnabled()) == (True, False)
    queue.tab_to(form.other)
    queue.type("Asthma")
    queue.tab_to(form.confirm)
    queue.press("Space")
    decision = queue.desk.people.chart_of(study.id).reading_of(study.id)
    assert (decision.verdict, decision.note) == ("clear", "Asthma")


def test_whoever_needs_a_clinician_needs_a_reason_and_a_later_risk_shows_in_the_list(queue):
    queue.choose("Cleo.dcm")
    study, person = queue.session.study, queue.case.context.chart.person
    queue.decide("Ctrl+N")
    assert (has_dialog(queue), queue.worklist.describe(study.row).is_done) == (False, True)
    for change, reason in (({"hiv": True}, "A risk factor is recorded."), ({"age": 8.0}, "A child under 15.")):
        with queue.desk.people.edit() as edit:
            edit.update(replace(person, **change))
        assert list(reasons_to_keep(queue.desk, study)) == [reason]
        assert "Still due: See a clinician" in queue.worklist.describe(study.row).text


def test_a_double_click_on_undo_takes_back_one_decision(queue):
    for _ in range(2):
        queue.decide("Ctrl+R")
    for _ in range(2):
        queue.click(queue.read.bar.last.undo)
    assert queue.column("Reading") == ["Refer", "", "", ""]


def test_the_form_for_notes_is_no_way_round_the_reason(queue):
    queue.press("Ctrl+Shift+R")
    queue.pick(queue.dialog().verdict, "No referral")
    queue.click(next(button for button in queue.dialog().findChildren(QPushButton) if button.text() == "Save"))
    assert queue.column("Reading") == [""] * 4
    queue.click(queue.dialog().reasons[0])
    queue.answer("Record no referral")
    assert queue.column("Reading") == ["No referral", "", "", ""]


def test_the_last_decision_stays_on_show_and_its_undo_takes_back_nothing_else(queue):
    first, name, last = queue.session.current, queue.case.banner.name.text(), queue.read.bar.last
    queue.click(queue.read.bar.buttons["refer"])
    second = queue.session.current
    queue.session.set_field("note", "Later")
    queue.press("End")
    assert last.text.text() == f"Last: “Refer” for {name}"
    queue.click(last.undo)
    assert (queue.session.current, first.study.reading, second.field("note")) == (first, "", "Later")
    assert not last.undo.isVisible()
    queue.decide("Ctrl+T")
    queue.press("F11")
    assert f"Last: “Retake” for {name}" in visible_text(queue.case.banner)
    queue.press("Ctrl+Z")
    assert (queue.session.current, first.study.reading) == (first, "")


def test_the_readers_own_words_reach_the_referral_slip(queue):
    queue.press("Ctrl+Shift+R")
    form = in_dialog(queue)
    queue.type("Thick-walled cavity")
    queue.tab_to(form.destination)
    queue.type("District Hospital")
    queue.press("Tab", "Down", "Down", "Down", "Tab", "Tab", "Space")
    queue.until(lambda: has_dialog(queue) and hasattr(queue.dialog(), "sheet"))
    assert all(text in queue.dialog().sheet.toPlainText() for text in ("Thick-walled cavity", "District Hospital"))
    assert queue.desk.people.chart_of(queue.session.rows[0].study.id).decisions[0].urgency == "urgent"


def test_ctrl_p_shows_the_report_and_prints_it(queue, tmp_path, monkeypatch):
    def choose_printer(dialog):
        dialog.printer().setOutputFileName(str(tmp_path / "printed.pdf"))
        return 1

    monkeypatch.setattr(QPrintDialog, "exec", choose_printer)
    queue.press("Ctrl+P")
    in_dialog(queue)
    queue.press("Return")
    assert (queue.case.banner.name.text() in text_of(tmp_path / "printed.pdf"), has_dialog(queue)) == (True, False)


def test_findings_are_thin_named_outlines_and_the_colour_map_is_one_key_away(queue, monkeypatch):
    finding = Finding("cavity", 0.9, 0.5, (Region("right", "upper", SQUARE),))
    heart = HeartRatio(0.45, ((0.4, 0.7), (0.7, 0.7)), ((0.1, 0.8), (0.9, 0.8)))
    with_result(queue, monkeypatch, findings=(finding,), heart=heart)

    def colour_near(x, y):
        point = queue.at(512 * x, 512 * y)
        return np.ptp(queue.pixels()[point.y() - 2 : point.y() + 3, point.x() - 4 : point.x() + 5], axis=2).max()

    assert queue.read.panel.found.texts[0] == "Cavity in the right upper zone"
    assert (colour_near(0.3, 0.4) > 60, colour_near(0.3, 0.3), colour_near(0.55, 0.7) > 20) == (True, 0, True)
    queue.press("Z", "Shift+Z")
    assert (colour_near(0.3, 0.4), colour_near(0.55, 0.7)) == (0, 0)
    queue.press("O")
    assert colour_near(0.3, 0.3) > 25
    queue.press("Z", "Shift+Z", "Ctrl+B")
    assert np.ptp(queue.pixels()[60:-60, 60:-60], axis=2).max() == 0


def test_a_child_or_a_doubt_gets_no_predictive_value(app, tmp_path, monkeypatch):
    film(tmp_path, "Adult", chest(0))
    film(tmp_path, "Child", chest(1), PatientAge="009Y")
    panel = app.open(tmp_path).read.panel
    app.press("F7")
    assert ("not validated under 15" in visible_text(panel), "you screen" in panel.details.text()) == (True, False)
    assert "No TB signs on the film" not in " ".join(panel.found.texts)
    assert app.viewing.large_heart_from is None
    app.choose("Adult.dcm")
    assert "Ask about symptoms" in panel.risks.texts[0]
    assert ("not validated under 15" in visible_text(panel), "you screen" in panel.details.text()) == (False, True)
    with_result(app, monkeypatch, doubts=("Part of a lung is hidden",))
    assert (panel.found.texts, "you screen" in panel.details.text()) == (["Part of a lung is hidden"], False)


def test_an_unsure_identity_names_the_other_person_in_the_list_and_the_banner(app, tmp_path):
    film(tmp_path, "Banda^Grace", chest(0), "P1", PatientAge="045Y")
    film(tmp_path, "Bandah^Grace", chest(1), "P1", PatientAge="029Y")
    app.open(tmp_path).choose("Banda^Grace.dcm")
    assert "May be Bandah Grace" in app.worklist.describe(app.session.current).text
    assert "Bandah Grace (P1" in visible_text(app.case.banner)
    assert list(reasons_to_keep(app.desk, app.session.study)) == ["Another record may be the same person."]
    app.click(app.case.banner.settle)
    assert "Banda Grace" in visible_text(app.dialog()) + app.dialog().windowTitle()


def test_a_visit_shows_its_films_together_and_announces_the_earlier_one(app, tmp_path):
    lateral = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    film(tmp_path, "Ann", chest(0), file="old", StudyDate="20230301", PatientAge="039Y")
    film(tmp_path, "Ann", chest(1, sick=True), file="new")
    film(tmp_path, "Ann", lateral, file="side", ViewPosition="LL")
    app.open(tmp_path).choose("old.dcm")
    score = app.cell(app.session.position, "Score")
    app.decide("Ctrl+N")
    app.shown()
    assert app.name == "new.dcm"
    assert app.case.banner.earlier.text() == f"Earlier visit, 2023-03-01: score {score} · No referral"
    assert [button.text().split()[0] for button in app.case.strip.buttons if button.isVisible()] == [
        "Lateral",
        "2023-03-01",
    ]
    app.click(app.case.strip.buttons[0])
    app.until(lambda: app.case.earlier.viewing)
    assert np.array_equal(app.case.earlier.viewing.image.pixels, lateral)
    app.press("Shift+K")
    app.until(lambda: app.case.earlier.viewing)
    assert np.array_equal(app.case.earlier.viewing.image.pixels, chest(0))
    app.decide("Ctrl+R")
    assert app.window.top.message.text() == "Every study in this list is read"


def test_a_restart_offers_the_open_cases_and_k_with_nothing_to_compare_keeps_the_film(queue, new_window):
    queue.press("K")
    assert (queue.case.earlier.isVisible(), queue.worklist.isVisible()) == (False, True)
    queue.window.close()
    again = new_window()
    again.click(next(each for each in again.pane.welcome.findChildren(QPushButton) if each.text() == "Open cases (4)"))
    assert len(again.names()) == 4


def test_a_folder_moves_to_a_collection_and_back(queue):
    queue.action("to_collection").trigger()
    queue.answer("Move")
    assert (queue.desk.people.open_cases(), queue.read.panel.step.text()) == ([], "Not followed up")
    assert not queue.action("clear").isEnabled()
    queue.action("delete_film").trigger()
    queue.dialog().findChild(QCheckBox).click()
    queue.answer("Delete")
    queue.until(lambda: len(queue.session.rows) == 3)
    queue.session.select(0)
    queue.action("from_collection").trigger()
    queue.answer("Move")
    assert (len(queue.desk.people.open_cases()), queue.read.panel.step.text()) == (3, "Take a specimen")


def test_a_cavity_candidate_is_accepted_or_dismissed(app, tmp_path):
    ct_series(tmp_path, scan(1, "cavity")[0])
    app.open(tmp_path).until(lambda: app.viewing.cavities)
    [(cavity, is_accepted)] = app.viewing.cavities
    app.press("Home", "F3")
    assert (tuple(app.viewing.cursor), is_accepted, np.ptp(app.pixels(), axis=2).max() > 100) == (
        cavity.place,
        False,
        True,
    )
    app.press("F5")
    assert (app.viewing.cavities, np.ptp(app.pixels(), axis=2).max() > 100) == ([], False)
    app.press("F4")
    assert app.viewing.cavities == [(cavity, True)]
    app.decide("Ctrl+N")
    assert "accepted a cavity" in visible_text(app.dialog())
    app.answer("Go back")
    app.press("Ctrl+Z")
    assert app.viewing.cavities == []


def test_a_person_is_deleted_from_the_read_screen(queue):
    name = queue.case.banner.name.text()
    queue.action("delete_person").trigger()
    queue.dialog().findChild(QCheckBox).click()
    queue.answer("Delete")
    queue.until(lambda: len(queue.session.rows) == 3)
    assert name not in [*queue.column("Name"), queue.case.banner.name.text()]


def test_a_young_childs_pneumonia_shows_in_the_list(queue):
    study = queue.session.study
    study.summary = study.summary._replace(findings=("pneumonia",))
    assert "Pneumonia" not in queue.worklist.describe(study.row).text
    study.facts = study.facts._replace(age=3)
    assert "Pneumonia" in queue.worklist.describe(study.row).text
