"""A model sees the picture that the file defines."""

import numpy as np
import pydicom
import pytest
from pydicom import uid

from tbdesk.imaging.discovery import describe_image
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box, Pose
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.preparation import prepare
from tests.files import item, lut, opened

SHOWN = 0.05 + 0.9 * chest(1, True) / 255
PIXELS = np.rint(SHOWN * 4095).astype(np.uint16)
PLAIN = prepare(Film(PIXELS))


def prepared(folder, pixels=PIXELS, **tags):
    return prepare(opened(dicom(folder / "a.dcm", np.rint(pixels).astype(np.uint16), **tags)))


def difference(one, other=PLAIN):
    """Leaves out the top, where the tests put labels, and a difference in contrast, which no network sees."""
    first, second = ((part - part.mean()) / part.std() for part in (one.picture[60:], other.picture[60:]))
    return float(np.abs(first - second).mean())


@pytest.mark.parametrize(
    "window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}, {"WindowCenter": 0, "WindowWidth": 9e4}]
)
def test_a_window_over_all_values_changes_nothing(tmp_path, window):
    assert np.array_equal(prepared(tmp_path, RescaleSlope=1, RescaleIntercept=0, **window).picture, PLAIN.picture)


RAMP = np.arange(16384) / 16383
LOGIT = 8192 + 1200 * np.log(SHOWN / (1 - SHOWN))
CURVES = {
    "sigmoid": (LOGIT, {"WindowCenter": 8192, "WindowWidth": 4800, "VOILUTFunction": "SIGMOID"}),
    "gamma": (16383 * SHOWN**3, {"VOILUTSequence": [lut(0, 4095 * RAMP ** (1 / 3), 12)]}),
    "falling": (16383 * (1 - SHOWN) ** 2, {"VOILUTSequence": [lut(0, 65535 * (1 - RAMP**0.5))]}),
    "negative": (
        16383 * (1 - SHOWN) ** 2,
        {"VOILUTSequence": [lut(0, 65535 * RAMP**0.5)], "PhotometricInterpretation": "MONOCHROME1"},
    ),
    "rescaled": (
        16383 * SHOWN**2,
        {"VOILUTSequence": [lut(100, 4095 * RAMP**0.5, 12)], "RescaleSlope": 1, "RescaleIntercept": 100},
    ),
}


@pytest.mark.parametrize("name", CURVES)
def test_the_files_curve_makes_the_picture(tmp_path, name):
    pixels, tags = CURVES[name]
    result = prepared(tmp_path, pixels, **tags)
    assert difference(result) < 0.02 < difference(prepared(tmp_path, pixels))
    assert (result.notes, result.doubts) == ((), ())


@pytest.mark.parametrize("width", [4096, 800], ids=["whole", "narrow"])
@pytest.mark.parametrize("label", [0, 65535])
def test_a_label_far_outside_the_window_does_not_count(tmp_path, label, width):
    pixels = PIXELS + 30000
    pixels[4:40, 4:90] = label
    assert difference(prepared(tmp_path, pixels, WindowCenter=32048, WindowWidth=width)) < 0.05


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 3000, "WindowWidth": 1500},
        {"WindowCenter": 500, "WindowWidth": 1000},
        {"WindowCenter": float(np.percentile(PIXELS[102:410, 102:410], 2)) + 2048, "WindowWidth": 4096},
        {"WindowCenter": 40000, "WindowWidth": 100},
        {"WindowCenter": 3000, "WindowWidth": 400, "VOILUTFunction": "SIGMOID"},
        {"VOILUTSequence": [lut(2500, np.arange(256), 8)]},
    ],
)
def test_a_curve_that_hides_the_chest_is_not_used(tmp_path, tags):
    result = prepared(tmp_path, **tags)
    assert difference(result) < 0.001
    assert bool(result.doubts) == ("VOILUTFunction" in tags)


@pytest.mark.parametrize(
    "tags",
    [
        {"PresentationIntentType": "FOR PROCESSING"},
        {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing},
        {"PixelIntensityRelationship": "LIN"},
    ],
)
def test_an_unprocessed_film_is_refused_as_such(tmp_path, tags):
    assert "unprocessed" in describe_image(dicom(tmp_path / "a.dcm", PIXELS, **tags)).problem


def test_raw_values_that_claim_to_be_for_presentation_are_doubted(tmp_path):
    tags = {"PixelIntensityRelationship": "LIN", "PresentationIntentType": "FOR PRESENTATION"}
    raw = prepared(tmp_path, 16000 * np.exp(-6 * SHOWN), PhotometricInterpretation="MONOCHROME1", **tags)
    assert "unprocessed" in raw.doubts[0]


@pytest.mark.parametrize(
    "shutter",
    [
        {
            "ShutterShape": "RECTANGULAR",
            **{"ShutterLeftVerticalEdge": 101, "ShutterRightVerticalEdge": 612},
            **{"ShutterUpperHorizontalEdge": 51, "ShutterLowerHorizontalEdge": 562},
        },
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [51, 101, 51, 612, 562, 612, 562, 101]},
    ],
)
@pytest.mark.parametrize("colours", ["MONOCHROME1", "MONOCHROME2"])
def test_what_a_shutter_hides_is_neither_shown_nor_scored(tmp_path, shutter, colours):
    pixels = np.random.default_rng(0).integers(0, 4096, (600, 700), np.uint16)
    pixels[50:562, 100:612] = PIXELS
    pixels = 4095 - pixels if colours == "MONOCHROME1" else pixels
    assert difference(prepared(tmp_path, pixels, PhotometricInterpretation=colours, **shutter)) < 0.01


def test_a_circular_shutter_and_one_that_cannot_be_read(tmp_path):
    circle = {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [101, 301]}
    film = opened(dicom(tmp_path / "a.dcm", PIXELS, RadiusOfCircularShutter=50, **circle))
    assert np.array_equal(film.pixels[100, 252:349], PIXELS[100, 252:349])
    assert (film.pixels[152:] == PIXELS.min()).all()
    film = opened(dicom(tmp_path / "a.dcm", PIXELS, **circle))
    assert np.array_equal(film.pixels, PIXELS)
    assert "shutter" in film.notes[0]


@pytest.mark.parametrize("is_embedded", [False, True])
def test_an_overlay_plane_is_shown_and_never_scored(tmp_path, is_embedded):
    mark = np.zeros(PIXELS.shape, bool)
    mark[200:204, 100:180] = True
    data = pydicom.dcmread(dicom(tmp_path / "a.dcm", PIXELS + mark * np.uint16(0x2000 * is_embedded), BitsStored=12))
    plane = mark if is_embedded else mark[200:, 100:]
    for element, kind, value in (
        (0x10, "US", plane.shape[0]),
        (0x11, "US", plane.shape[1]),
        (0x50, "SS", [1, 1] if is_embedded else [201, 101]),
        (0x100, "US", 16 if is_embedded else 1),
        (0x102, "US", 13 if is_embedded else 0),
    ):
        data.add_new((0x6002, element), kind, value)
    if not is_embedded:
        data.add_new((0x6002, 0x3000), "OW", np.packbits(plane, bitorder="little").tobytes())
    data.save_as(tmp_path / "a.dcm")
    film = opened(tmp_path / "a.dcm")
    assert np.array_equal(film.pixels, np.where(mark, PIXELS.max(), PIXELS))
    assert np.array_equal(prepare(film).picture, PLAIN.picture)


@pytest.mark.parametrize(
    ("letters", "lying", "turns"),
    [
        ("LF", lambda upright: upright, 0),
        ("RF", np.fliplr, 0),
        ("LH", np.flipud, 2),
        ("FL", np.transpose, 1),
        ("FR", np.rot90, 3),
    ],
)
def test_patient_orientation_is_honoured_and_maps_go_back(tmp_path, letters, lying, turns):
    result = prepared(tmp_path, lying(PIXELS), PatientOrientation=list(letters)).corrected(Pose(turns))
    assert difference(result) < 0.01
    spot = np.zeros(PIXELS.shape, np.float32)
    spot[100:200, 120:180] = 1
    on_film = result.overlay(result.from_film_grid(lying(spot)), Box()).mask_on_grid(spot.shape, 1)
    assert np.abs(on_film - lying(spot)).sum() < 0.05 * spot.sum()
    assert np.abs(result.from_film_grid(lying(spot)) - PLAIN.from_film_grid(spot)).sum() < 0.05 * spot.sum()
    box = result.box_on_film(Box.around(PLAIN.from_film_grid(spot) > 0.5))
    assert box == pytest.approx(Box.around(lying(spot) > 0), abs=0.01)


def coded(value, meaning=""):
    return [item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning)]


@pytest.mark.parametrize(
    ("tags", "named"),
    [
        ({"BodyPartExamined": "CHEST", "ViewPosition": "PA", "StudyDescription": "Chest and abdomen"}, ""),
        ({"BodyPartExamined": "Tórax", "SeriesDescription": "Chest PA and lateral"}, ""),
        ({"BodyPartExamined": "UNKNOWN", "AnatomicRegionSequence": coded("51185008")}, ""),
        ({"BodyPartExamined": "ABDOMEN"}, "ABDOMEN"),
        ({"BodyPartExamined": "CHEST", "AnatomicRegionSequence": coded("122495006", "Thoracic spine")}, "spine"),
        ({"AnatomicRegionSequence": coded("818981001")}, "818981001"),
        ({"SeriesDescription": "Left shoulder AP"}, "shoulder"),
        ({"StudyDescription": "KUB"}, "KUB"),
        ({"ViewPosition": "LLD"}, "LLD"),
        ({"ViewCodeSequence": coded("399356000", "right anterior oblique")}, "oblique"),
        ({"ProtocolName": "Chest_Lat"}, "Chest_Lat"),
    ],
)
def test_another_view_or_body_part_is_a_doubt(tmp_path, tags, named):
    doubts = prepared(tmp_path, **tags).doubts
    assert [named in doubt for doubt in doubts] == ([True] if named else [])
