"""The clinician's work, through the real window."""

import shutil
import zipfile

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QAbstractButton, QDialogButtonBox, QFileDialog, QLabel

from tbdesk.desk.settings import Settings
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.ui.screens import SCREENS
from tbdesk.ui.setup.first_launch import FirstLaunch, is_first_launch
from tests.conftest import rows_of
from tests.driver import LEFT, NO_KEY
from tests.files import little_films, sheet


@pytest.fixture
def films(tmp_path):
    folder = tmp_path / "films"
    picture(folder / "a-well.png", chest(0))
    dicom(
        folder / "b-child.dcm",
        chest(1),
        PatientName="Okoro^Ada",
        PatientID="P2",
        PatientAge="009Y",
        PatientSex="F",
        StudyDate="20240301",
    )
    picture(folder / "c-sick.png", chest(2, sick=True))
    sheet(folder / "d-broken.png", "not an image")
    return folder


@pytest.fixture(autouse=True)
def quick_rescans(monkeypatch):
    monkeypatch.setattr("tbdesk.desk.worklist.controller.RESCAN_S", 0.1)


def drop(window, folder):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(folder))])
    event = QDropEvent(QPointF(9, 9), Qt.DropAction.MoveAction | Qt.DropAction.CopyAction, dropped, LEFT, NO_KEY)
    window.dropEvent(event)
    return event


def visible_text(widget):
    return " ".join(
        part.text() for kind in (QLabel, QAbstractButton) for part in widget.findChildren(kind) if part.isVisible()
    )


def test_from_a_dropped_folder_to_readings_that_survive_a_restart(app, films, new_window):
    assert all(text in visible_text(app.window) for text in ("Drop a folder", "not a certified medical device"))
    app.go("reports")
    assert drop(app.window, films).dropAction() == Qt.DropAction.CopyAction
    app.until(lambda: app.session.current and app.viewing)
    assert app.window.screen_name == "read"
    assert app.column("Outcome") == ["Suggests TB", "Needs review", "Not screened", "No TB signs"]
    assert (app.cell(1, "Name"), app.cell(1, "ID")) == ("Okoro Ada", "P2")
    assert all(text in visible_text(app.window) for text in ("c-sick.png", "Take a specimen", "Suggests TB"))
    assert not any(text in visible_text(app.window) for text in ("threshold", "17.7%"))
    app.press("F7")
    assert all(text in visible_text(app.window) for text in ("or more suggests TB", "17.7%"))

    app.decide("Ctrl+R")
    assert app.case.banner.name.text() == "Okoro Ada"
    app.press("PgDown")
    app.decide("Ctrl+T")
    assert "Other diseases are not ruled out" in visible_text(app.window)
    app.decide("Ctrl+N")
    assert app.name == "b-child.dcm"
    app.window.close()

    again = new_window()
    again.session.open([films])
    assert again.column("Reading") == ["Refer", "", "Retake", "No referral"]


@pytest.mark.parametrize("size", [(1366, 700), (1280, 660)])
def test_the_film_gets_most_of_the_window_and_one_key_gives_it_all(app, films, size):
    app.window.resize(*size)
    app.look_at(films).qtbot.wait(1)
    assert app.window.size().toTuple() == size
    assert (app.canvas.width() >= 0.55 * size[0], app.canvas.height() >= 0.87 * size[1]) == (True, True)
    app.press("F11")
    app.until(lambda: app.canvas.width() > 0.94 * app.window.width())
    app.press("Esc")
    assert (app.window.rail.isVisible(), app.worklist.isVisible(), app.window.isFullScreen()) == (True, True, False)


@pytest.mark.parametrize("name", SCREENS)
def test_each_screen_fits_a_small_display_and_no_key_does_two_things(app, name):
    assert list(app.window.screens) == ["read"]
    app.press(f"Ctrl+{list(SCREENS).index(name) + 1}")
    assert (app.window.screen_name, app.window.rail.buttons[name].isChecked()) == (name, True)
    keys = [key.toString() for action in app.window.actions() for key in action.shortcuts()]
    assert len(keys) == len(set(keys))
    least = app.window.minimumSizeHint()
    assert (least.width() <= 1280, least.height() <= 660) == (True, True)


def test_a_long_name_and_id_are_listed_whole_beside_a_thumbnail(app, tmp_path):
    dicom(tmp_path / "a.dcm", chest(0), PatientName="Fernández de la Cruz Rodríguez^María", PatientID="KN" + "0" * 38)
    dicom(tmp_path / "b.dcm", chest(1), PatientName="Li^Wu", PatientID="7")
    del app.worklist.thumbnails._make
    table = app.look_at(tmp_path).worklist.table
    long, short = (table.rowHeight(app.names().index(name)) for name in ("a.dcm", "b.dcm"))
    assert long >= short + 25
    app.until(lambda: app.pixels(table)[10:50, 10:50].min(axis=2).max() > 150)


def test_the_list_fills_before_screening_and_screening_never_moves_the_selection(app, films):
    app.press("F8")
    app.session.open([films])
    app.until(lambda: len(app.session.rows) == 4)
    assert set(app.column("Outcome")) == {"Waiting"}
    assert "Paused: 0 of 4" in visible_text(app.window)
    app.choose("a-well.png")
    app.click(app.worklist.pause)
    app.until(lambda: app.names()[-1] == "a-well.png" and not app.session.counts[None])
    assert (app.name, app.worklist.table.currentIndex().row()) == ("a-well.png", 3)


def test_a_reading_can_come_before_the_result(app, films):
    app.press("F8")
    app.session.open([films])
    app.until(lambda: len(app.session.rows) == 4)
    app.choose("a-well.png")
    app.press("Ctrl+R", "F8")
    app.until(lambda: not app.session.counts[None])
    assert (app.cell(3, "Outcome"), app.cell(3, "Reading")) == ("No TB signs", "Refer")


def test_filter_search_sort_and_export(app, films, tmp_path, monkeypatch):
    worklist = app.open(films).worklist
    app.click(worklist.outcomes.buttons["NORMAL"])
    assert (app.names(), worklist.status.text()) == (["a-well.png"], "1 of 4 studies")
    app.press("PgDown")
    app.decide("Ctrl+N")
    assert "3 more studies are still to do" in app.window.top.message.text()
    app.click(worklist.outcomes.buttons["NORMAL"])
    app.type_in(worklist.search, "okoro ")
    assert app.names() == ["b-child.dcm"]
    worklist.search.clear()
    worklist.order_menu.aboutToShow.emit()
    next(action for action in worklist.order_menu.actions() if action.text() == "By name").trigger()
    assert app.names() == ["a-well.png", "c-sick.png", "d-broken.png", "b-child.dcm"]
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "r"), ""))
    app.press("Ctrl+S")
    app.until((tmp_path / "r.csv").exists)
    assert [row["triage"] for row in rows_of(tmp_path / "r.csv")] == ["tb", "review", "not_screened", "normal"]


def test_the_last_patients_pixels_never_show_under_the_next_ones_name(app, tmp_path):
    for number in range(8):
        picture(tmp_path / f"{number}.png", np.full((900, 700), 20 + 25 * number, np.uint8))
    app.open(tmp_path)
    for key in ("End", "Home", "PgDown", "End", "PgUp", "PgUp", "PgUp", "Home", "End"):
        app.case.loader._films.clear()
        app.press(key)
        assert app.viewing is None
        assert app.canvas.grab().toImage().pixelColor(app.canvas.width() // 2, 60).value() == 0
        app.qtbot.wait(1)
    for key in ("Home", "PgDown", "End"):
        app.press(key)
        app.shown()
        assert app.grey(350, 450) == 20 + 25 * int(app.case.banner.name.text()[0])
    assert (app.name, app.grey(350, 450)) == ("7.png", 195)


def test_a_pulled_stick_keeps_its_rows_and_a_rename_keeps_one(app, films, tmp_path):
    app.open(films).decide("Ctrl+R")
    shutil.move(films, tmp_path / "away")
    app.until(lambda: len(app.session.rows) == 4 and all(row.is_missing for row in app.session.rows))
    assert app.worklist.describe(app.session.rows[0]).text == "c-sick\nSuggests TB\nThe file is missing\nRefer"
    (tmp_path / "away" / "c-sick.png").rename(tmp_path / "away" / "renamed.png")
    shutil.move(tmp_path / "away", films)
    app.until(lambda: app.names() == ["renamed.png", "b-child.dcm", "d-broken.png", "a-well.png"])
    assert app.cell(0, "Reading") == "Refer"


def test_a_reused_file_name_is_another_study_and_the_first_stays_on_the_list(app, films, new_window):
    app.open(films).decide("Ctrl+R")
    app.window.close()
    picture(films / "c-sick.png", chest(5))
    later = new_window()
    later.pick(later.worklist.scope, "Open cases")
    later.shown()
    assert (later.name, later.viewing) == ("c-sick.png", None)
    assert "another has taken its place" in later.canvas.message
    later.open(films)
    later.until(lambda: later.session.counts.total() == 4 and later.names()[-2:] != ["d-broken.png", "a-well.png"])
    later.pick(later.worklist.scope, "Open cases")
    assert (later.names().count("c-sick.png"), later.cell(0, "Reading")) == (2, "Refer")


def test_a_file_is_screened_once_it_is_whole(app, tmp_path):
    whole = picture(tmp_path / "a.png", chest(0, sick=True)).read_bytes()
    (tmp_path / "a.png").write_bytes(whole[:5000])
    app.open(tmp_path)
    assert app.cell(0, "Outcome") == "Not screened"
    (tmp_path / "a.png").write_bytes(whole)
    app.until(lambda: [app.cell(row, "Outcome") for row in range(len(app.session.rows))] == ["Suggests TB"])


def test_markup_in_a_name_stays_text(app, tmp_path):
    little_films(tmp_path, 1, PatientName="<b>x</b>", PatientID="<i>=1+1")
    app.open(tmp_path).decide("Ctrl+R")
    app.press("Ctrl+Shift+R")
    marked = [label for label in app.window.findChildren(QLabel) if "<b>x</b>" in label.text() or "<i>" in label.text()]
    assert len(marked) >= 5
    assert {label.textFormat() for label in marked} == {Qt.TextFormat.PlainText}
    assert "&lt;i&gt;" in app.worklist.model.index(0).data(Qt.ItemDataRole.ToolTipRole)


def test_the_first_launch_saves_its_answers_and_takes_a_dropped_folder(qtbot, desk, films):
    assert is_first_launch(desk)
    qtbot.addWidget(questions := FirstLaunch(desk, lambda code: None))
    answers = []
    questions.answered.connect(lambda *answer: answers.append(answer))
    questions.show()
    for answer in ("Kanye Clinic", "Market", "Nurse Dube"):
        qtbot.keyClicks(questions.focusWidget(), answer)
        qtbot.keyClick(questions.focusWidget(), Qt.Key.Key_Return)
    qtbot.mouseClick(questions.practise, LEFT)
    drop(questions, films)
    assert answers == [([], False), ([], True), ([films], False)]
    assert (desk.settings.clinic, desk.editor.reader, desk.settings.language) == ("Kanye Clinic", "Nurse Dube", "")
    assert (desk.settings.site, is_first_launch(desk)) == ("Market", False)


@pytest.mark.slow
def test_practice_leaves_nothing_behind_and_opens_no_real_film(app, films):
    app.action("practise").trigger()
    app.until(lambda: app.window.practice and app.window.practice.session.current)
    practice = app.window.practice
    session = practice.session
    assert {row.outcome for row in session.rows} == set(Outcome)
    assert (app.window.isVisible(), "nothing here is kept" in visible_text(practice)) == (False, True)
    practice.screens["read"].action["refer"].trigger()
    assert session.rows[0].study.reading == "refer"
    drop(practice, films)
    assert session.desk.paths == [session.desk.films]
    practice.close()
    assert (app.window.isVisible(), session.desk.films.parent.exists()) == (True, False)
    assert (app.desk.records.studies, list(app.desk.people.charts())) == ({}, [])


def test_the_settings_dialog_offers_every_setting_and_saves_all_or_nothing(app):
    app.press("Ctrl+,")
    fields = app.dialog().fields
    assert fields.keys() == set(Settings._fields)
    app.pick(fields["reading"], "Only those that are flagged")
    for name, text in {"site": "Market", "test_share": "2", "days_to_treat": "soon"}.items():
        fields[name].setText(text)
    app.click(app.dialog().findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Save))
    assert ("soon" in app.dialog().message.text(), app.desk.settings) == (True, Settings())
    fields["days_to_treat"].setText("5")
    app.answer("Save")
    assert app.desk.settings == Settings(site="Market", reading="flagged", test_share=0.02, days_to_treat=5)


def test_help_saves_a_support_file(app, tmp_path, monkeypatch):
    monkeypatch.setattr("tbdesk.selftest.support.run_checks", list)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "s.zip"), ""))
    app.action("support").trigger()
    app.until(lambda: "Saved" in app.window.top.message.text())
    assert "selftest.txt" in zipfile.ZipFile(tmp_path / "s.zip").namelist()


def test_the_reports_screen_shows_saves_and_never_keeps_a_wrong_report(app, films, tmp_path, monkeypatch):
    app.open(films)
    reports = app.go("reports")
    app.until(lambda: reports.table)
    assert "Programme summary" in reports.sheet.toPlainText()
    app.pick(reports.period, "Choose the dates")
    reports.start.setDate(reports.end.date().addDays(1))
    app.until(lambda: "is after the last" in reports.message.text())
    assert not app.action("print").isEnabled()
    reports.kind.setFocus()
    app.press("Down")
    app.until(lambda: reports.table)
    assert "Okoro Ada" in reports.sheet.toPlainText()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "open"), ""))
    app.press("Ctrl+S", "Ctrl+Shift+S")
    app.until((tmp_path / "open.csv").exists)
    assert (len(rows_of(tmp_path / "open.csv")), (tmp_path / "open.pdf").read_bytes()[:4]) == (4, b"%PDF")
