"""Real mouse and key events, checked in rendered pixels."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from tbdesk.imaging.drawn_files import ct_series, dicom
from tbdesk.imaging.phantoms import chest_ct
from tbdesk.ui.actions import Menu
from tbdesk.ui.viewer.drawing import length_text
from tbdesk.ui.viewer.painting import edge_letters, value_under
from tests.driver import LEFT

HU, _ = chest_ct()


@pytest.fixture(params=["MONOCHROME2", "MONOCHROME1"])
def film(app, tmp_path, request):
    """Wider than tall, with a different grey in each quarter: 51 and 102 above 153 and 204."""
    pixels = np.kron([[200, 400], [600, 800]], np.ones((300, 500))).astype(np.uint16)
    tags = {
        "WindowCenter": [500.5, 300.5],
        "WindowWidth": [1001, 401],
        "ImagerPixelSpacing": [0.2, 0.2],
        "PatientOrientation": ["L", "F"],
    }
    dicom(
        tmp_path / "a.dcm",
        pixels if request.param == "MONOCHROME2" else 1000 - pixels,
        PhotometricInterpretation=request.param,
        **tags,
    )
    return app.look_at(tmp_path)


def quarters(app):
    centre = app.canvas.rect().center()
    return [app.colour(centre + QPoint(x, y))[0] for y in (-60, 60) for x in (-60, 60)]


def letters(app):
    return edge_letters(app.viewing.film(0).directions, app.canvas.to_screen())


@pytest.mark.parametrize(
    ("keys", "expected", "edges"),
    [
        ([], [51, 102, 153, 204], ("L", "F")),
        (["I"], [204, 153, 102, 51], ("L", "F")),
        (["Shift+R"], [153, 51, 204, 102], ("H", "L")),
        (["Shift+H"], [102, 51, 204, 153], ("R", "F")),
        (["Shift+R", "Shift+V"], [204, 102, 153, 51], ("H", "R")),
        (["Q"], [64, 128, 191, 255], ("L", "F")),
    ],
)
def test_keys_change_the_picture_and_space_resets_it(film, keys, expected, edges):
    film.press(*keys)
    assert (quarters(film), letters(film)) == (pytest.approx(expected, abs=1), edges)
    film.press("Space")
    assert (quarters(film), letters(film)) == ([51, 102, 153, 204], ("L", "F"))


def test_window_and_level(film):
    centre = film.canvas.rect().center()
    film.drag(centre, centre + QPoint(0, 40))
    assert quarters(film) == pytest.approx([25, 76, 127, 178], abs=1)
    film.press("1")
    film.drag(centre, centre + QPoint(-100, 0))
    dark, *_, bright = quarters(film)
    assert (dark < 40, bright > 215) == (True, True)
    film.press("2")
    assert film.viewing.curve.width == 401
    film.pane.tools.buttons["contrast"].menu().popup(QPoint())
    film.pane.tools.contrast.region.setRegion((0, 1000))
    film.pane.tools.buttons["contrast"].menu().hide()
    assert quarters(film) == [51, 102, 153, 204]


def test_zoom_holds_the_point_under_the_mouse_and_pan_follows_it(film):
    spot = film.at(250, 150)
    film.wheel(3, Qt.KeyboardModifier.ControlModifier, spot)
    film.drag(spot, spot + QPoint(0, -50), Qt.MouseButton.RightButton)
    assert film.canvas.zoom > 2
    assert (film.at(250, 150) - spot).manhattanLength() <= 3
    film.drag(spot, spot + QPoint(30, 10), Qt.MouseButton.MiddleButton)
    film.drag(spot, spot + QPoint(5, 20), LEFT, Qt.KeyboardModifier.ShiftModifier)
    assert (film.at(250, 150) - spot - QPoint(35, 30)).manhattanLength() <= 3
    assert [film.grey(x, 290) for x in (495, 505)] == [51, 102]


def test_the_ruler_measures_in_the_film_however_it_is_shown(film):
    film.press("Shift+R", "L")
    film.drag(film.at(100, 100), film.at(900, 100))
    [line] = film.case.drawing.rulers[0, 0]
    length, note = length_text(film.viewing.film(0), line).split(" mm ")
    assert (float(length), note) == (pytest.approx(160, abs=0.6), "(at the detector)")
    red, _, blue = film.pixels()[film.at(300, 100).y(), film.at(300, 100).x() - 2 :][:5].max(axis=0)
    assert red > blue + 50


def test_clahe_brings_out_faint_detail_and_leaves_the_film_alone(app, tmp_path):
    pixels = np.random.default_rng(0).integers(120, 130, (200, 300), np.uint8)
    app.look_at(dicom(tmp_path / "a.dcm", pixels, WindowCenter=128, WindowWidth=256))
    before = app.pixels()[250:330, 150:350].std()
    app.press("Q", "Q")
    assert app.pixels()[250:330, 150:350].std() > 2 * before
    assert np.array_equal(app.viewing.image.pixels, pixels)


@pytest.fixture
def scan(app, tmp_path):
    hu = HU.copy()
    hu[50, 60:64, 40:44] = 300  # A nodule, high in the right lung.
    ct_series(tmp_path, hu)
    app.look_at(tmp_path)
    app.until(lambda: app.viewing.mask is not None)
    return app


def test_slices_presets_and_slabs(scan):
    assert (scan.viewing.cursor[0], scan.grey(42, 62)) == (40, pytest.approx(90, abs=8))
    scan.wheel(9)
    scan.press("Up")
    assert (scan.grey(42, 62), value_under(scan.viewing.film(0), QPointF(42, 62))) == (255, "300 HU")
    scan.press("3")
    assert scan.grey(42, 62) == 121
    scan.press("2")
    assert scan.grey(90, 45) == pytest.approx(128, abs=25)
    scan.press("Down", "J")
    assert scan.grey(42, 62) == 255
    scan.press("Up", "J")
    assert scan.grey(42, 62) == 0
    scan.press("Home")
    assert scan.viewing.cursor[0] == 79
    scan.press("End", "Down")
    assert scan.viewing.cursor[0] == 0


def test_three_planes_share_a_crosshair_in_true_proportions(scan):
    axial, coronal, sagittal = scan.case.viewer.canvases
    scan.press("V", "V", "V")
    scan.wheel(10)
    QTest.mouseClick(axial, LEFT, pos=scan.at(42, 62))
    for canvas, (x, y) in ((coronal, (42, 29.5)), (sagittal, (62, 29.5))):
        assert scan.colour(scan.at(x, y, canvas), canvas)[0] > 200
        assert canvas.to_screen().m22() / canvas.to_screen().m11() == pytest.approx(2)
    QTest.mouseClick(coronal, LEFT, pos=scan.at(126.5, 49.5, coronal))
    assert scan.viewing.cursor == pytest.approx([30, 62, 126], abs=1)
    assert [scan.viewing.film(axis).directions for axis in range(3)] == [("L", "P"), ("L", "F"), ("P", "F")]


def test_each_lung_has_its_colour_and_its_measures(scan):
    assert np.ptp(scan.colour(scan.at(52, 80))) == 0
    scan.press("N")
    right, left = scan.colour(scan.at(52, 80)), scan.colour(scan.at(126, 80))
    assert (right.argmax(), left.argmax()) == (2, 1)
    scan.press("F8")
    scan.until(lambda: scan.session.current.outcome)
    scan.qtbot.wait(1)
    found = " ".join(scan.read.panel.found.texts)
    assert all(text in found for text in ("Right lung: 2", "Left lung: 1", "dense", "low-density"))


def test_each_plane_fills_the_viewer_and_v_keeps_the_keyboard(scan):
    viewer = scan.case.viewer
    QTest.mouseClick(scan.canvas, LEFT)
    for canvas in (*viewer.canvases[1:], None, viewer.canvases[0]):
        scan.press("V")
        scan.qtbot.wait(1)
        assert (scan.case.hasFocus(), scan.worklist.search.text()) == (True, "")
        if canvas:
            assert [each for each in viewer.canvases if each.isVisible()] == [canvas]
            assert (canvas.width() > 0.95 * viewer.width(), canvas.height()) == (True, viewer.height())


def test_the_keyboard_alone_moves_the_picture_and_its_window(film):
    spot = film.at(250, 150)
    film.press("Alt+Left", "Alt+Down")
    assert film.at(250, 150) - spot == QPoint(24, -24)
    film.press("Space", "Ctrl+Down")
    assert quarters(film) == pytest.approx([36, 87, 138, 189], abs=1)


def test_the_mouse_alone_works_every_tool(film):
    buttons, spot = film.pane.tools.buttons, film.at(250, 150)
    assert all(button.toolTip() and not button.icon().isNull() for button in buttons.values())
    film.click(buttons["pan"])
    film.drag(spot, spot + QPoint(30, 10))
    assert film.at(250, 150) - spot == QPoint(30, 10)
    for name in ("zoom_in", "reset", "invert"):
        film.click(buttons[name])
    buttons["turn"].menu().actions()[0].trigger()
    assert (film.canvas.zoom, quarters(film)) == (1, pytest.approx([102, 204, 51, 153], abs=1))
    offered = {
        action for button in buttons.values() for action in [*button.actions(), *(button.menu() or button).actions()]
    }
    in_view_menu = {action for menu, group in film.pane.action.groups if menu is Menu.VIEW for action in group}
    # The filter is in the contrast panel, and the next study to compare is a picture beside the film.
    assert {action.objectName() for action in in_view_menu - offered} == {
        "filter",
        "compare_next",
        "escape",
        "worklist",
        "blind",
    }
