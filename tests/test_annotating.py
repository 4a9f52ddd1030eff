"""The annotator's work, through the real window."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QInputDialog, QPlainTextEdit, QTableWidget

from tbdesk.domain.annotations import unpack_lesions
from tbdesk.imaging.drawn_files import ct_series, picture, volume_file
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.phantoms import chest, chest_ct
from tests.driver import LEFT
from tests.files import little_films, sheet
from tests.test_window import visible_text


def labels(app):
    return [app.cell(row, "Label") for row in range(len(app.session.rows))]


def test_one_key_labels_and_moves_on_and_undo_is_saved(app, tmp_path, new_desk):
    little_films(tmp_path, 4)
    app.open(tmp_path).press("S")
    assert labels(app) == [""] * 4  # Not until the Label tab is open, where the reading keys rest instead.
    app.press("F7", "C", "S", "A", "D", "Ctrl+Z")
    assert (labels(app), app.name) == (["TB", "Normal", "", ""], "2.png")
    assert sorted(str(study.fields) for study in new_desk().records.studies.values()) == [
        "{'label:tb': 'normal'}",
        "{'label:tb': 'tb'}",
        "{}",
        "{}",
    ]
    app.press("Ctrl+Y")
    assert labels(app)[2] == "Healed TB"

    app.pick(app.window.labels.task, "TB type")
    app.choose("1.png")
    app.choose("3.png", Qt.KeyboardModifier.ShiftModifier)
    app.press("F")
    assert labels(app) == ["", "Miliary", "Miliary", "Miliary"]
    app.press("Ctrl+Z")
    assert labels(app) == [""] * 4


def test_a_note_goes_to_its_own_study_and_history_restores(app, tmp_path, monkeypatch):
    little_films(tmp_path, 2)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("A & <b>B", True))
    app.open(tmp_path).click(app.window.reader)
    app.press("F7")
    app.type_in(app.window.labels.note, "<b>sad</b>")
    app.choose("1.png")
    assert [row.study.fields for row in app.session.rows] == [{"note": "<b>sad</b>"}, {}]
    assert app.window.labels.note.toPlainText() == ""
    app.choose("0.png")
    app.press("S", "PgUp", "Ctrl+H")
    table = app.dialog().findChild(QTableWidget)
    assert [table.item(1, column).text() for column in range(1, 5)] == ["A & <b>B", "Note", "none", "<b>sad</b>"]
    app.answer("Restore to before the chosen edit")
    assert app.session.study.fields == {"note": "<b>sad</b>"}


def test_blind_reading_hides_the_model_and_the_queues_use_it(app, tmp_path):
    picture(tmp_path / "a.png", chest(0))
    picture(tmp_path / "b.png", chest(1, sick=True))
    app.open(tmp_path).press("M", "Ctrl+B")
    assert (app.names(), app.cell(1, "Score"), app.cell(1, "Outcome")) == (["a.png", "b.png"], "", "Hidden")
    assert np.ptp(app.colour(app.at(160, 150))) == 0
    assert not any(text in visible_text(app.window) for text in ("TB likely", "Sputum", "threshold"))
    app.press("Ctrl+B", "F7", "A")
    app.pick(app.window.worklist.scope, "Label next")
    assert app.names() == ["a.png"]
    app.press("A")
    app.pick(app.window.worklist.scope, "Check these")
    assert app.names() == ["b.png", "a.png"]
    assert "leans the other way" in visible_text(app.window)


def test_boxes_and_polygons_are_stored_in_film_pixels(app, tmp_path):
    picture(tmp_path / "a.png", np.zeros((300, 500), np.uint8))
    app.open(tmp_path).press("Ctrl+R", "X")
    app.drag(app.at(200, 250), app.at(100, 50))
    app.pick(app.window.labels.kind, "Scar")
    app.press("P")
    for corner in ((300, 50), (450, 60), (400, 200), (300, 50)):
        QTest.mouseClick(app.canvas, LEFT, pos=app.at(*corner))
    app.drag(app.at(400, 200), app.at(420, 280))
    box, polygon = unpack_lesions(app.session.current.field("lesions"))
    assert (box.kind, polygon.kind) == ("cavity", "scar")
    assert np.abs(np.array(box.points) - [(100, 50), (200, 250)]).max() < 1.5
    assert np.abs(np.array(polygon.points) - [(300, 50), (450, 60), (420, 280)]).max() < 1.5
    assert app.colour(app.at(150, 250)).max() > 50
    app.press("Del")
    assert unpack_lesions(app.session.current.field("lesions")) == [box]


def test_a_corrected_mask_is_saved_undone_and_screened_with(app, tmp_path):
    picture(tmp_path / "a.png", chest(0))
    app.open(tmp_path)
    study, original = app.session.study, app.viewing.mask.copy()
    assert app.case.outcome.text() == "Normal"
    app.press("E", *["]"] * 8)
    app.drag(app.at(370, 40), app.at(370, 440))
    stored = unpack_mask(app.desk.records.edits.masks(study.id, study.mask_values)["mask"])
    assert (stored[:, 300:].any(), np.array_equal(stored[:, :250], original[0, :, :250])) == (False, True)
    app.until(lambda: "corrected lung mask was used" in app.window.triage.reason.text())
    assert "one lung" in app.window.triage.reason.text() or app.case.outcome.text() == "TB likely"
    app.press("Ctrl+Z")
    app.until(lambda: app.case.outcome.text() == "Normal")
    assert np.array_equal(app.viewing.mask, original)


def test_a_stroke_that_cannot_be_saved_does_not_stay_on_screen(app, tmp_path):
    picture(tmp_path / "a.png", chest(0))
    original = app.open(tmp_path).viewing.mask.copy()
    app.desk.database.query("PRAGMA query_only = ON")
    app.press("B")
    app.drag(app.at(20, 480), app.at(300, 480))
    assert len(app.failures) == 1
    assert np.array_equal(app.viewing.mask, original)


def test_a_ct_mask_is_painted_by_slice_or_loaded_whole(app, tmp_path, monkeypatch):
    hu, parts = chest_ct()
    ct_series(tmp_path / "ct", hu)
    app.open(tmp_path / "ct").until(lambda: app.viewing.mask is not None)
    study, before = app.session.study, app.desk.records.result(app.session.study)
    app.press("B")
    app.drag(app.at(148, 70), app.at(162, 70))
    assert (app.viewing.mask[39:42, 70, 160].tolist(), list(study.fields)) == ([0, 2, 0], ["mask:40"])
    app.until(lambda: app.desk.records.result(study).left.volume_ml > before.left.volume_ml)
    assert app.desk.records.result(study).right == before.right

    theirs = volume_file(tmp_path / "m.nii.gz", parts["right"].astype(np.uint8), "RAS")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(theirs), ""))
    app.window.action["load_mask"].trigger()
    app.answer("Import")
    app.until(lambda: np.array_equal(app.viewing.mask, parts["right"]))
    app.until(lambda: "no left lung" in app.window.triage.reason.text())


@pytest.mark.parametrize(("answer", "expected"), [("Cancel", ["Normal", ""]), ("Import the usable rows", ["TB", ""])])
def test_import_shows_what_will_change(app, tmp_path, monkeypatch, answer, expected):
    little_films(tmp_path, 2)
    theirs = sheet(tmp_path / "l.csv", "path;label\n0.png;TB\n1.png;what\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(theirs), ""))
    app.open(tmp_path).press("F7", "A")
    app.window.action["import_labels"].trigger()
    shown = app.dialog().findChild(QPlainTextEdit).toPlainText()
    assert ("row 3, label" in shown, "0.png: Label (tb): normal → tb" in shown) == (True, True)
    app.answer(answer)
    assert labels(app) == expected


def test_backup_and_restore_from_the_menu(app, tmp_path, monkeypatch):
    little_films(tmp_path / "films", 1)
    for name in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(tmp_path / "b.sqlite"), ""))
    app.open(tmp_path / "films").press("F7", "S")
    app.window.action["back_up"].trigger()
    app.until((tmp_path / "b.sqlite").exists)
    app.press("A")
    app.window.action["restore"].trigger()
    app.answer("Restore")
    app.until(lambda: labels(app) == ["TB"])
    app.press("D")
    assert (labels(app), app.failures) == (["Healed TB"], [])
