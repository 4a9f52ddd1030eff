"""Reading and showing single images."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.pixels.encoders import RLELosslessEncoder

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.drawn_files import dataset, dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.imaging.rendering import greys
from tests.files import lut, opened

RAMP = np.arange(4096, dtype=np.uint16).reshape(32, 128)
NOISE = np.random.default_rng(0).integers(0, 255, (200, 300), np.uint8)


def shown(path, preset=0):
    film = opened(path)
    return greys(film, film.pixels, film.presets()[preset]).astype(int)


@pytest.mark.parametrize("shape", [{}, {"PresentationLUTShape": "INVERSE"}, {"PresentationLUTShape": "IDENTITY"}])
def test_monochrome1_is_inverted_once(tmp_path, shape):
    negative = dicom(tmp_path / "1.dcm", 4095 - RAMP, PhotometricInterpretation="MONOCHROME1", **shape)
    assert np.abs(shown(negative) - shown(dicom(tmp_path / "2.dcm", RAMP))).max() <= 1


def test_the_files_first_curve_is_the_default_and_the_others_are_presets(tmp_path):
    curves = {
        "WindowCenter": [100.5, 2000.5],
        "WindowWidth": [201, 1001],
        "WindowCenterWidthExplanation": ["Soft", "Hard"],
    }
    path = dicom(tmp_path / "a.dcm", RAMP, VOILUTSequence=[lut(10, [0, 51, 255, 102], bits=8)], **curves)
    assert [curve.name for curve in opened(path).presets()[:3]] == ["File's curve 1", "Soft", "Hard"]
    assert shown(path).ravel()[9:15].tolist() == [0, 0, 51, 255, 102, 102]
    assert shown(path, 1).ravel()[[0, 40, 200, 300]].tolist() == [0, 51, 255, 255]
    assert shown(path, 2).ravel()[[1500, 1700, 2500]].tolist() == [0, 51, 255]


def test_sigmoid(tmp_path):
    path = dicom(tmp_path / "a.dcm", RAMP, WindowCenter=2000, WindowWidth=1000, VOILUTFunction="SIGMOID")
    assert np.abs(shown(path) - 255 / (1 + np.exp(-4 * (RAMP - 2000.0) / 1000))).max() <= 0.51


@pytest.mark.parametrize("window", [{"WindowCenter": "", "WindowWidth": ""}, {"WindowCenter": 0, "WindowWidth": 0}, {}])
def test_without_a_usable_window_it_is_set_by_percentiles(tmp_path, window):
    pixels = RAMP.copy()
    pixels[0, 0] = 65535
    assert abs(shown(dicom(tmp_path / "a.dcm", pixels, **window))[16, 0] - 128) <= 2


def test_modality_lut_signed_pixels_and_rescale(tmp_path):
    signed = np.array([[-3, -2, -1, 0, 5, 7]], np.int16)
    film = opened(dicom(tmp_path / "a.dcm", signed, ModalityLUTSequence=[lut(-2, [10, 500, 40000])]))
    assert film.values(film.pixels).tolist() == [[10, 10, 500, 40000, 40000, 40000]]
    film = opened(dicom(tmp_path / "b.dcm", signed & 0xFFF, BitsStored=12, RescaleSlope=0.5, RescaleIntercept=-10))
    assert film.values(film.pixels).tolist() == (signed * 0.5 - 10).tolist()


def test_padding_is_black_and_left_out_of_the_histogram(tmp_path):
    pixels = RAMP.copy()
    pixels[:, :60] = 60000
    path = dicom(tmp_path / "a.dcm", pixels, PixelPaddingValue=60000)
    assert opened(path).sample().max() == 4095
    assert not shown(path)[:, :60].any()


ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels.view(np.uint16), lossless=True, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda pixels: imagecodecs.jpegls_encode(pixels.view(np.uint16)),
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="J2K", reversible=True),
    uid.RLELossless: lambda pixels: RLELosslessEncoder.encode(dataset(pixels)),
}


@pytest.mark.parametrize(
    "syntax",
    [*ENCODERS, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian],
    ids=lambda syntax: syntax.keyword,
)
def test_transfer_syntaxes_keep_signed_values_and_refuse_a_cut_file(tmp_path, syntax):
    pixels = NOISE.astype(np.int16) * 9 - 1000
    frame = ENCODERS[syntax](pixels) if syntax in ENCODERS else None
    path = dicom(tmp_path / "a.dcm", pixels, syntax, frame)
    assert np.array_equal(opened(path).pixels, pixels)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(UnusableImage, match="cut short"):
        opened(path)
    if frame:
        with pytest.raises(UnusableImage, match="cut short"):
            opened(dicom(path, pixels, syntax, frame[:-2000]))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp"])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.97])
def test_a_cut_picture_is_never_read_in_part(tmp_path, suffix, kept):
    path = picture(tmp_path / f"a{suffix}", NOISE)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(UnusableImage, match="cut short"):
        opened(path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_rotation_is_applied_once(tmp_path, suffix):
    upright, exif = chest()[:, :400], Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(
        tmp_path / f"a{suffix}", exif=exif, quality=95
    ) if suffix == ".jpg" else Image.fromarray(np.rot90(upright)).save(tmp_path / f"a{suffix}", exif=exif)
    assert np.abs(opened(tmp_path / f"a{suffix}").pixels.astype(int) - upright).mean() < 1


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    with pytest.raises(UnusableImage, match="over the limit"):
        opened(dicom(tmp_path / "a.dcm", RAMP, Rows=60000, Columns=60000))
    with pytest.raises(UnusableImage, match="over the limit"):
        opened(dicom(tmp_path / "b.dcm", RAMP, NumberOfFrames=5000))
    Image.new("1", (11000, 10000)).save(tmp_path / "c.png")
    with pytest.raises(UnusableImage, match="over the limit"):
        opened(tmp_path / "c.png")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, (None, "")),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, ((0.2, 0.1), "at the detector")),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.2, 0.2]}, ((0.2, 0.2), "at the detector")),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.1, 0.1]}, ((0.1, 0.1), "")),
        ({"ImagerPixelSpacing": [0.2, 0.2], "EstimatedRadiographicMagnificationFactor": 2}, ((0.1, 0.1), "estimated")),
        ({"PixelSpacing": [0, 0]}, (None, "")),
    ],
)
def test_spacing_says_where_it_holds(tmp_path, tags, expected):
    film = opened(dicom(tmp_path / "a.dcm", RAMP, **tags))
    assert (film.spacing_mm, film.spacing_note) == expected
