"""The clinician's work, through the real window."""

import shutil

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLabel

from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.ui.actions import MENUS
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


def visible_text(widget):
    return " ".join(
        part.text() for kind in (QLabel, QAbstractButton) for part in widget.findChildren(kind) if part.isVisible()
    )


def test_from_a_dropped_folder_to_readings_that_survive_a_restart(app, films, new_window):
    assert all(text in visible_text(app.window) for text in ("Drop a folder", "not a certified medical device"))
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(films))])
    drop = QDropEvent(QPointF(9, 9), Qt.DropAction.MoveAction | Qt.DropAction.CopyAction, dropped, LEFT, NO_KEY)
    app.window.dropEvent(drop)
    assert drop.dropAction() == Qt.DropAction.CopyAction
    app.until(lambda: app.session.current and app.viewing)
    assert [app.cell(row, "Outcome") for row in range(4)] == ["TB likely", "Needs review", "Not screened", "Normal"]
    assert [app.cell(1, column) for column in ("Name", "ID", "Age", "Sex", "Date")] == [
        "Okoro Ada",
        "P2",
        "9",
        "F",
        "2024-03-01",
    ]
    assert all(
        text in visible_text(app.window)
        for text in ("c-sick.png", "Sputum test", "above the upper threshold", "TB likely  1", "17.7%")
    )
    assert app.window.minimumSizeHint().width() <= 1366
    assert app.window.minimumSizeHint().height() <= 700

    app.press("R")
    assert "Okoro Ada" in app.case.name.text()
    app.press("PgDown", "T")
    assert "other disease not assessed" in visible_text(app.window)
    app.press("C")
    assert app.name == "b-child.dcm"
    app.window.close()

    again = new_window()
    again.session.open([films])
    assert [again.cell(row, "Reading") for row in range(4)] == ["Refer", "", "Retake", "Clear"]
    assert again.cell(0, "Outcome") == "TB likely"


def test_overlays_lie_on_the_lesion_and_the_lungs(app, films):
    app.open(films)
    red, _, blue = app.colour(app.at(160, 150))
    assert red > blue + 25
    app.press("O", "N")
    assert np.ptp(app.colour(app.at(256, 480))) == 0
    red, _, blue = app.colour(app.at(130, 280))
    assert blue > red + 25
    app.press("M")
    assert np.ptp(app.colour(app.at(130, 280))) == 0


def test_a_held_key_clears_one_patient_only(app, films):
    app.open(films).press("C")
    for _ in range(3):
        QApplication.sendEvent(
            app.window.worklist.table, QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_C, NO_KEY, "c", autorep=True)
        )
    assert [app.cell(row, "Reading") for row in range(4)] == ["Clear", "", "", ""]
    assert not any(app.window.action[name].autoRepeat() for name in ("clear", "refer", "retake", "label0"))


def test_no_key_does_two_things():
    keys = [key for entries in MENUS.values() for entry in entries if entry for key in entry.key.split("; ") if key]
    assert len(keys) == len(set(keys))


def test_the_list_fills_before_screening_and_screening_never_moves_the_selection(app, films):
    app.press("Ctrl+P")
    app.session.open([films])
    app.until(lambda: len(app.session.rows) == 4)
    assert {app.cell(row, "Outcome") for row in range(4)} == {"Waiting"}
    assert "Paused: 0 of 4" in visible_text(app.window)
    app.choose("a-well.png")
    app.click(app.window.worklist.pause)
    app.until(lambda: app.names()[-1] == "a-well.png" and not app.session.counts[None])
    assert (app.name, app.window.worklist.table.currentIndex().row()) == ("a-well.png", 3)


def test_a_reading_can_come_before_the_result(app, films):
    app.press("Ctrl+P")
    app.session.open([films])
    app.until(lambda: len(app.session.rows) == 4)
    app.press("PgDown", "R", "Ctrl+P")
    app.until(lambda: not app.session.counts[None])
    assert (app.cell(3, "Outcome"), app.cell(3, "Reading")) == ("Normal", "Refer")


def test_filter_search_sort_and_export(app, films, tmp_path, monkeypatch):
    worklist = app.open(films).window.worklist
    app.click(worklist.outcomes.buttons["NORMAL"])
    assert app.names() == ["a-well.png"]
    app.click(worklist.outcomes.buttons["NORMAL"])
    app.type_in(worklist.search, "okoro ")
    assert app.names() == ["b-child.dcm"]
    assert not any(study.fields for study in app.desk.records.studies.values())  # Typing "r" referred nobody.
    worklist.search.clear()
    worklist.table.horizontalHeader().sectionClicked.emit(0)
    assert app.names() == ["a-well.png", "c-sick.png", "d-broken.png", "b-child.dcm"]
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "r.csv"), ""))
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
        app.qtbot.wait(1)
        assert app.viewing is None or app.grey(350, 450) == 20 + 25 * int(app.case.name.text()[0])
    app.shown()
    assert (app.name, app.grey(350, 450)) == ("7.png", 195)


def test_a_pulled_stick_keeps_its_rows_and_a_rename_keeps_one(app, films, tmp_path):
    app.open(films).press("R")
    shutil.move(films, tmp_path / "away")
    app.until(lambda: len(app.session.rows) == 4 and all(row.is_missing for row in app.session.rows))
    assert (app.cell(0, "Name"), app.cell(0, "Reading")) == ("(missing) c-sick", "Refer")
    (tmp_path / "away" / "c-sick.png").rename(tmp_path / "away" / "renamed.png")
    shutil.move(tmp_path / "away", films)
    app.until(lambda: app.names() == ["renamed.png", "b-child.dcm", "d-broken.png", "a-well.png"])
    assert app.cell(0, "Reading") == "Refer"


def test_a_reused_file_name_is_another_study_and_the_first_stays_on_the_list(app, films, new_window):
    app.open(films).press("R")
    app.window.close()
    picture(films / "c-sick.png", chest(5))
    later = new_window()
    later.pick(later.window.worklist.scope, "Not yet cleared")
    later.shown()
    assert (later.name, later.viewing) == ("c-sick.png", None)
    assert "another has taken its place" in later.canvas.message
    later.open(films)
    later.until(lambda: later.session.counts.total() == 4 and later.names()[-2:] != ["d-broken.png", "a-well.png"])
    later.pick(later.window.worklist.scope, "Not yet cleared")
    assert (later.names().count("c-sick.png"), later.cell(0, "Reading")) == (2, "Refer")


def test_a_file_is_screened_once_it_is_whole(app, tmp_path):
    whole = picture(tmp_path / "a.png", chest(0, sick=True)).read_bytes()
    (tmp_path / "a.png").write_bytes(whole[:5000])
    app.open(tmp_path)
    assert app.cell(0, "Outcome") == "Not screened"
    (tmp_path / "a.png").write_bytes(whole)
    app.until(lambda: [app.cell(row, "Outcome") for row in range(len(app.session.rows))] == ["TB likely"])


def test_facts_change_triage_at_once_and_follow_up_ends_with_a_result(app, films):
    app.open(films).choose("a-well.png")
    patient = app.window.patient
    app.press("F6")
    app.click(patient.answers["hiv"].buttons["yes"])
    assert (app.case.outcome.text(), "HIV" in app.window.triage.reason.text()) == ("Needs review", True)
    app.click(patient.answers["hiv"].buttons["yes"])
    assert app.case.outcome.text() == "Normal"
    app.type_in(patient.age, "8 months")
    app.press("PgUp")
    well = next(row for row in app.session.rows if row.source.path.endswith("a-well.png"))
    assert (well.field("age"), app.session.current.field("age")) == ("0.67", "")

    app.choose("c-sick.png")
    app.pick(patient.ask_for_lab().outcome, "Negative")
    app.answer("Save")
    app.pick(patient.follow_up, "Result given")
    assert app.case.outcome.text() == "TB likely"
    app.pick(app.window.worklist.scope, "Not yet cleared")
    assert sorted(app.names()) == ["a-well.png", "b-child.dcm", "d-broken.png"]
    app.pick(app.window.worklist.scope, "Check these")
    assert app.names() == ["c-sick.png"]


def test_correcting_a_patient_id_joins_facts_and_the_earlier_study(app, tmp_path):
    dicom(tmp_path / "new.dcm", chest(0), PatientID="TYPO", StudyDate="20240301")
    dicom(tmp_path / "old.dcm", chest(1, sick=True), PatientID="P1", StudyDate="20200301")
    app.open(tmp_path).press("F6")
    app.click(app.window.patient.answers["previous_tb"].buttons["yes"])
    app.choose("new.dcm")
    app.type_in(app.window.patient.patient_id, "P1")
    app.press("Return", "K")
    assert app.case.outcome.text() == "Needs review"
    app.until(lambda: app.case.earlier.viewing)
    assert "2020-03-01" in app.case.earlier.canvases[0].caption
    assert np.array_equal(app.case.earlier.viewing.image.pixels, chest(1, sick=True))


def test_markup_in_a_name_stays_text(app, tmp_path):
    little_films(tmp_path, 1, PatientName="<b>x</b>", PatientID="<i>=1+1")
    app.open(tmp_path)
    app.window.action["erase_patient"].trigger()
    marked = [label for label in app.window.findChildren(QLabel) if "<b>x</b>" in label.text() or "<i>" in label.text()]
    assert len(marked) >= 3
    assert {label.textFormat() for label in marked} == {Qt.TextFormat.PlainText}
    model = app.window.worklist.model
    assert "&lt;i&gt;" in model.data(model.index(0, 1), Qt.ItemDataRole.ToolTipRole)
    app.answer("Delete")
    app.until(lambda: not app.session.rows)
    assert (app.case.name.text(), app.viewing, (tmp_path / "0.dcm").exists()) == ("", None, True)
