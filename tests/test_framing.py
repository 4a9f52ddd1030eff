"""One picture, one chest."""

import cv2
import numpy as np
import pytest

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.triage import Outcome, image_outcome
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.preparation import prepare
from tbdesk.screening.framing import _may_show_two_spines
from tbdesk.screening.screener import FilmScreener
from tbdesk.selftest.scenes import light_box_photo, screenshot, side_by_side
from tests.files import opened

HEALTHY, SICK = chest(0), chest(1, True)


@pytest.fixture(scope="module")
def screener(models):
    return FilmScreener(models)


@pytest.mark.parametrize(
    "picture",
    [
        side_by_side([SICK, HEALTHY], 2),
        side_by_side([HEALTHY, SICK], 1, 10, 255),
        side_by_side([HEALTHY, HEALTHY, HEALTHY, SICK], 2),
        screenshot([HEALTHY, SICK], np.random.default_rng(0)),
    ],
    ids=["beside", "above", "four", "screenshot"],
)
def test_several_films_in_one_picture_are_refused(screener, picture):
    with pytest.raises(UnusableImage, match="more than one chest film"):
        screener.screen(Film(picture))


def test_two_films_that_meet_with_no_seam_are_refused(screener):
    pair = cv2.resize(np.hstack([SICK[:, 60:-60], HEALTHY[:, 60:-60]]), (800, 800), interpolation=cv2.INTER_AREA)
    assert _may_show_two_spines(prepare(Film(pair)).picture)
    assert not _may_show_two_spines(prepare(Film(HEALTHY)).picture)
    with pytest.raises(UnusableImage, match="more than one chest film"):
        screener.screen(Film(pair))


@pytest.mark.parametrize("scene", [light_box_photo, lambda film, rng: screenshot([film], rng)], ids=["photo", "screen"])
def test_the_film_is_found_in_a_larger_picture(screener, scene):
    picture = scene(SICK, np.random.default_rng(1))
    result, overlays = screener.screen(Film(picture))[:2]
    assert image_outcome(result) is Outcome.TB
    is_film = np.abs(scene(255 - SICK, np.random.default_rng(1)) - picture.astype(int)) > 30
    is_film[:, :130] = False  # The thumbnail.
    film, lungs = Box.around(is_film), Box.around(overlays.lungs.mask_on_grid(picture.shape) > 0)
    assert film.left < lungs.left < lungs.right < film.right
    assert lungs.width > 0.5 * film.width


@pytest.mark.parametrize("count", [1, 3])
def test_small_films_beside_the_main_one_keep_it_from_being_normal(screener, count):
    picture = np.full((700, 1100), 30, np.uint8)
    picture[60:660, 60:660] = cv2.resize(HEALTHY, (600, 600))
    for top in range(50, 50 + 210 * count, 210):
        picture[top : top + 200, 720:920] = cv2.resize(SICK, (200, 200), interpolation=cv2.INTER_AREA)
    try:
        said = screener.screen(Film(picture)).result.doubts[0]
    except UnusableImage as error:
        said = error.message
    assert "more than" in said


def test_a_refusal_names_the_shutter_that_caused_it(screener, tmp_path):
    shutter = {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [256, 256], "RadiusOfCircularShutter": 70}
    with pytest.raises(UnusableImage, match="shutter hides"):
        screener.screen(opened(dicom(tmp_path / "a.dcm", HEALTHY, **shutter)))


def test_a_label_that_takes_the_greys_of_a_plain_picture_does_not_count(screener):
    pixels = SICK.astype(np.uint16) * 4
    pixels[4:40, 4:90] = 65535
    assert image_outcome(screener.screen(Film(pixels)).result) is Outcome.TB


def test_a_picture_with_no_film_says_what_to_do(screener):
    with pytest.raises(UnusableImage, match="crop it to the film"):
        screener.screen(Film(screenshot([np.full_like(SICK, 90)], np.random.default_rng(0))))
