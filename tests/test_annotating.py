"""The annotator's work, through the real window."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QInputDialog, QMessageBox, QTableWidget

from tbdesk.desk.labelling.opinions import opinion_field, other_labels
from tbdesk.desk.labelling.pace import Pace
from tbdesk.domain.annotations import Lesion, pack, unpack_lesions
from tbdesk.domain.findings import Finding, Region
from tbdesk.domain.triage import reason
from tbdesk.imaging.drawn_files import ct_series, picture, volume_file
from tbdesk.imaging.masks import unpack_mask
from tbdesk.imaging.phantoms import chest, chest_ct
from tbdesk.ui.annotate import labeller
from tests.driver import LEFT
from tests.files import little_films, sheet
from tests.nurse import click_on, front
from tests.test_window import visible_text


@pytest.fixture(autouse=True)
def quick_hands(monkeypatch):
    monkeypatch.setattr(labeller, "SETTLE_S", 0)


def labels(app):
    return app.column("Label")


def annotate(app, folder):
    return app.open(folder).go("annotate")


def lesions(app):
    return unpack_lesions(app.session.current.field("lesions"))


def is_near(lesion, *points):
    return len(lesion.points) == len(points) and np.abs(np.array(lesion.points) - points).max() < 1.5


def reason_of(app):
    result = app.desk.records.result(app.session.study)
    return reason(result, app.session.study.facts) if result else ""


def previewed(app):
    preview = app.dialog()
    app.until(preview.confirm.isEnabled)
    return preview


def test_one_key_labels_and_moves_on_and_undo_is_saved(app, tmp_path, new_desk):
    little_films(tmp_path, 4)
    app.open(tmp_path).press("S")
    assert labels(app) == [""] * 4  # Not on Read.
    screen = app.go("annotate")
    app.press("Ctrl+N", "S", "A", "D", "Ctrl+Z")
    assert app.column("Reading") == [""] * 4
    assert (labels(app), app.name) == (["TB", "Normal", "", ""], "2.png")
    assert sorted(str(study.fields) for study in new_desk().records.studies.values()) == [
        "{'label:tb': 'normal'}",
        "{'label:tb': 'tb'}",
        "{}",
        "{}",
    ]
    app.press("Ctrl+Y")
    assert labels(app)[2] == "Healed TB"

    app.pick(screen.labels.task, "TB type")
    app.choose("1.png")
    app.choose("3.png", Qt.KeyboardModifier.ShiftModifier)
    app.press("F")
    assert labels(app) == ["", "Miliary", "Miliary", "Miliary"]
    app.press("Ctrl+Z")
    assert labels(app) == [""] * 4


def test_a_typed_name_fires_no_run_of_labels(app, tmp_path, monkeypatch):
    monkeypatch.setattr(labeller, "SETTLE_S", 60)
    little_films(tmp_path, 3)
    annotate(app, tmp_path)
    app.type("dada")
    assert labels(app) == ["Healed TB", "", ""]
    assert all(words in app.window.top.message.text() for words in ("too quick", "Healed TB: 0.png"))


def test_a_note_goes_to_its_own_study_and_history_restores(app, tmp_path, monkeypatch):
    little_films(tmp_path, 2)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("A & <b>B", True))
    app.open(tmp_path).click(app.window.top.reader)
    screen = app.go("annotate")
    app.type_in(screen.labels.note, "<b>sad</b>")
    app.choose("1.png")
    assert [row.study.fields for row in app.session.rows] == [{"note": "<b>sad</b>"}, {}]
    assert screen.labels.note.toPlainText() == ""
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
    assert not any(text in visible_text(app.window) for text in ("Suggests TB", "specimen", "threshold"))
    app.press("Ctrl+B")
    app.go("annotate")
    app.press("A")
    app.pick(app.worklist.scope, "Label next")
    assert app.names() == ["a.png"]
    app.press("A")
    app.pick(app.worklist.scope, "Check these")
    assert app.names() == ["b.png"]
    assert "Labelled normal, but the film suggests TB" in visible_text(app.window)


def test_boxes_and_polygons_are_stored_in_film_pixels(app, tmp_path):
    picture(tmp_path / "a.png", np.zeros((300, 500), np.uint8))
    annotate(app, tmp_path)
    app.press("Shift+R", "X")
    app.drag(app.at(200, 250), app.at(100, 50))
    app.press("Shift+T", "P")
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


def test_a_box_resizes_from_every_side_moves_whole_and_can_hold_another(app, tmp_path):
    picture(tmp_path / "a.png", np.zeros((300, 500), np.uint8))
    annotate(app, tmp_path)
    app.press("Shift+L")
    app.drag(app.at(100, 100), app.at(200, 200))
    for start, end, corners in (
        ((100, 130), (80, 140), [(80, 100), (200, 200)]),
        ((150, 100), (160, 60), [(80, 60), (200, 200)]),
        ((200, 150), (260, 10), [(80, 60), (260, 200)]),
        ((150, 200), (150, 240), [(80, 60), (260, 240)]),
        ((260, 60), (280, 40), [(80, 40), (280, 240)]),
        ((180, 140), (480, 150), [(300, 50), (500, 250)]),  # No further than the film's edge.
    ):
        app.drag(app.at(*start), app.at(*end))
        [box] = lesions(app)
        assert is_near(box, *corners), (start, box)
    QTest.mouseClick(app.canvas, LEFT, pos=app.at(20, 20))
    app.press("Shift+M")
    app.drag(app.at(350, 100), app.at(400, 150))
    assert [lesion.kind for lesion in lesions(app)] == ["lymph_node", "miliary"]
    QTest.mouseClick(app.canvas, LEFT, pos=app.at(375, 125))
    app.press("Shift+C")
    assert (lesions(app)[0], lesions(app)[1].kind) == (box, "cavity")


def test_a_box_is_drawn_by_keyboard_alone(app, tmp_path):
    picture(tmp_path / "a.png", np.zeros((300, 500), np.uint8))
    annotate(app, tmp_path)
    app.press("Shift+N", "Ins", "Ctrl+Shift+Left", "Ctrl+Shift+Left", "Alt+Shift+Down")
    assert lesions(app) == [Lesion("nodule", ((215, 135), (265, 170)))]


def test_the_models_outlines_are_accepted_and_corrected_but_not_when_blind(app, tmp_path, monkeypatch):
    picture(tmp_path / "a.png", chest(1, sick=True))
    upper = Region("right", "upper", ((0.2, 0.2), (0.3, 0.2), (0.4, 0.2), (0.4, 0.4), (0.2, 0.4)))
    lower = Region("left", "lower", ((0.6, 0.6), (0.8, 0.6), (0.8, 0.8)))
    found = (Finding("shadowing", 0.9, 0.5, (upper,)), Finding("effusion", 0.9, 0.5, (lower,)))
    result = replace(app.desk.records.result(app.open(tmp_path).session.study), findings=found)
    monkeypatch.setattr(app.desk.records, "result", lambda study: result)
    panel = app.go("annotate").lesions
    app.press("Ctrl+B", "T")
    assert (panel.list.count(), lesions(app)) == (0, [])
    app.press("Ctrl+B", "R")
    _, height, width = app.viewing.shape
    [accepted] = lesions(app)
    assert (accepted.kind, len(accepted.points)) == ("consolidation", 4)
    assert np.allclose(accepted.bounds, np.multiply((0.2, 0.2, 0.4, 0.4), (width, height) * 2), atol=0.1)
    app.drag(app.at(0.3 * width, 0.4 * height), app.at(0.3 * width, 0.45 * height))
    assert len(lesions(app)[0].points) == 5
    assert [panel.list.item(row).text() for row in range(panel.list.count())] == [
        "Consolidation",
        "Model: Fluid around the left lung",
    ]
    app.press("T")
    assert ([lesion.kind for lesion in lesions(app)], panel.proposals) == (["consolidation", "effusion"], [])


def test_the_grid_labels_many_and_warns_of_a_lesion(app, tmp_path):
    little_films(tmp_path, 5)
    screen = annotate(app, tmp_path)
    app.session.set_field("lesions", pack([Lesion("cavity", ((1, 1), (9, 9)))]), app.session.rows[4])
    app.press("Ctrl+G")
    grid = front(app)
    app.press("Shift+Right", "Shift+Right", "S")
    assert (labels(app), grid.selected) == (["TB", "TB", "TB", "", ""], [app.session.rows[3]])
    app.press("Shift+Right", "A")
    assert "4.png" in front(app, QMessageBox).text()
    app.press("Return")
    assert labels(app)[3:] == ["", ""]
    click_on(app, front(app), "Normal (A)")
    click_on(app, front(app, QMessageBox), "Label it normal")
    assert labels(app)[3:] == ["Normal", "Normal"]
    front(app)
    app.press("Ctrl+Z", "Esc")
    app.until(lambda: screen.labels.progress.count.text() == "3 done, 2 left")


def test_check_these_lists_only_doubts_and_settling_one_keeps_every_label(app, tmp_path):
    little_films(tmp_path, 3)
    screen = annotate(app, tmp_path)
    app.press("S", "S", "A")
    agreed, disputed, marked = app.session.rows
    for row, annotator, label in ((agreed, "Bo", "tb"), (disputed, "Bo", "normal"), (disputed, "Cy", "unsure")):
        app.session.set_field(opinion_field("tb", annotator), label, row)
    app.session.set_field("lesions", pack([Lesion("cavity", ((1, 1), (9, 9)))]), marked)
    app.pick(app.worklist.scope, "Check these")
    assert (app.names(), screen.labels.doubt.text()) == (
        ["1.png", "2.png"],
        "Bo labelled it Normal\nCy labelled it Unsure",
    )
    app.press("S")
    assert (app.name, screen.labels.doubt.text()) == ("2.png", "Labelled normal, but it has a lesion")
    app.press("S")
    assert app.window.top.message.text() == "Saved. No other label is in doubt"
    assert other_labels(disputed.study.fields, "tb") == {"Bo": "normal", "Cy": "unsure"}
    app.session.set_field(opinion_field("tb", "Di"), "normal", disputed)
    app.pick(app.worklist.scope, "Check these")
    assert (app.names(), screen.labels.doubt.text()) == (["1.png"], "Di labelled it Normal")


def test_pace_leaves_breaks_out():
    pace = Pace()
    for moment in (0, 10, 20):
        pace.note(1, moment)
    assert pace.per_hour is None
    pace.note(1, 4000)
    pace.note(2, 4020)
    assert pace.per_hour == 360


def test_a_corrected_mask_is_saved_undone_and_screened_with(app, tmp_path):
    picture(tmp_path / "a.png", chest(0))
    annotate(app, tmp_path)
    study, original = app.session.study, app.viewing.mask.copy()
    assert app.cell(0, "Outcome") == "No TB signs"
    app.press("E", *["]"] * 10)
    app.drag(app.at(370, 40), app.at(370, 440))
    stored = unpack_mask(app.desk.records.edits.masks(study.id, study.mask_values)["mask"])
    assert (stored[:, 300:].any(), np.array_equal(stored[:, :250], original[0, :, :250])) == (False, True)
    app.until(lambda: "corrected lung mask was used" in reason_of(app))
    assert "one lung" in reason_of(app) or app.cell(0, "Outcome") == "Suggests TB"
    app.press("Ctrl+Z")
    app.until(lambda: app.cell(0, "Outcome") == "No TB signs")
    assert np.array_equal(app.viewing.mask, original)


def test_a_stroke_that_cannot_be_saved_does_not_stay_on_screen(app, tmp_path):
    picture(tmp_path / "a.png", chest(0))
    annotate(app, tmp_path)
    original = app.viewing.mask.copy()
    app.desk.database.query("PRAGMA query_only = ON")
    app.press("B")
    app.drag(app.at(20, 480), app.at(300, 480))
    assert len(app.failures) == 1
    assert np.array_equal(app.viewing.mask, original)


@pytest.mark.slow
def test_a_ct_mask_is_painted_by_slice_or_loaded_whole(app, tmp_path, monkeypatch):
    hu, parts = chest_ct()
    ct_series(tmp_path / "ct", hu)
    annotate(app, tmp_path / "ct")
    app.until(lambda: app.viewing.mask is not None)
    study, before = app.session.study, app.desk.records.result(app.session.study)
    app.press("B")
    app.drag(app.at(148, 70), app.at(162, 70))
    assert (app.viewing.mask[39:42, 70, 160].tolist(), list(study.fields)) == ([0, 2, 0], ["mask:40"])
    app.until(lambda: app.desk.records.result(study).left.volume_ml > before.left.volume_ml)
    assert app.desk.records.result(study).right == before.right

    theirs = volume_file(tmp_path / "m.nii.gz", parts["right"].astype(np.uint8), "RAS")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(theirs), ""))
    app.action("load_mask").trigger()
    app.click(previewed(app).confirm)
    app.focus()
    app.until(lambda: np.array_equal(app.viewing.mask, parts["right"]))
    app.until(lambda: "no left lung" in reason_of(app))


@pytest.mark.parametrize(("answer", "expected"), [("Cancel", ["Normal", ""]), ("Import the usable rows", ["TB", ""])])
def test_import_shows_what_will_change(app, tmp_path, monkeypatch, answer, expected):
    little_films(tmp_path, 2)
    theirs = sheet(tmp_path / "l.csv", "path;label\n0.png;TB\n1.png;what\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(theirs), ""))
    annotate(app, tmp_path)
    app.press("A")
    app.action("import_labels").trigger()
    preview = previewed(app)
    assert "row 3" in preview.problems.toPlainText().casefold()
    assert "normal → tb" in preview.changes.toPlainText().casefold()
    app.answer(answer)
    app.until(lambda: QApplication.activeModalWidget() is None)
    assert labels(app) == expected


def test_backup_and_restore_from_the_menu(app, tmp_path, monkeypatch):
    little_films(tmp_path / "films", 1)
    for name in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(tmp_path / "b.sqlite"), ""))
    annotate(app, tmp_path / "films")
    app.press("S")
    app.window.action["back_up"].trigger()
    app.until((tmp_path / "b.sqlite").exists)
    app.press("A")
    app.window.action["restore"].trigger()
    app.answer("Restore")
    app.until(lambda: labels(app) == ["TB"])
    app.press("D")
    assert (labels(app), app.failures) == (["Healed TB"], [])
