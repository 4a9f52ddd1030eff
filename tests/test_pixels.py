"""A DICOM film's stored values, whatever its header and its codestream say of their bits and colours."""

import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.pixels.encoders import RLELosslessEncoder

from tbdesk.imaging.drawn_files import dataset, dicom
from tbdesk.imaging.phantoms import chest
from tests.files import opened

GREY = chest()[::2, ::3].copy()
TWELVE = GREY.astype(np.uint16) * 16 + np.arange(GREY.shape[1], dtype=np.uint16) % 16
SIGNED = TWELVE.astype(np.int16) - 2048


def compressed(path, syntax, words, precision=16, **tags):
    if syntax == uid.RLELossless:
        frame = RLELosslessEncoder.encode(dataset(words))
    elif syntax == uid.JPEGLosslessSV1:
        frame = imagecodecs.jpeg8_encode(words, lossless=True, bitspersample=precision)
    elif syntax == uid.JPEG2000Lossless:
        frame = imagecodecs.jpeg2k_encode(words, codecformat="J2K", reversible=True, bitspersample=precision)
    else:
        frame = imagecodecs.jpegls_encode(words) if syntax == uid.JPEGLSLossless else None
    return opened(dicom(path / "a.dcm", words, syntax, frame, **tags)).pixels


LOSSLESS = pytest.mark.parametrize(
    "syntax",
    [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless],
    ids=lambda syntax: syntax.keyword,
)


@LOSSLESS
@pytest.mark.parametrize(
    ("words", "tags", "expected"),
    [
        (TWELVE << 4, {"HighBit": 15}, TWELVE),
        (TWELVE << 2 | 0x8001, {"HighBit": 13}, TWELVE),
        (SIGNED.view(np.uint16) << 4, {"HighBit": 15, "PixelRepresentation": 1}, SIGNED),
        (TWELVE, {"HighBit": 15}, TWELVE),
        (TWELVE, {"HighBit": 12}, TWELVE),
        (SIGNED.view(np.uint16) & 0xFFF, {"PixelRepresentation": 1}, SIGNED),
        (SIGNED.view(np.uint16), {"PixelRepresentation": 1}, SIGNED),
        (np.where(np.indices(GREY.shape)[0] == 9, TWELVE | 0x4000, TWELVE), {}, TWELVE),
        (TWELVE * 16, {}, TWELVE * 16),
    ],
    ids=["high", "middle", "high, signed", "wrong high bit", "one too high", "signed", "extended", "overlay", "more"],
)
def test_twelve_bits_in_sixteen(tmp_path, syntax, words, tags, expected):
    assert np.array_equal(compressed(tmp_path, syntax, words, BitsStored=12, **tags), expected)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless], ids=lambda syntax: syntax.keyword)
def test_the_codestreams_own_precision_counts(tmp_path, syntax):
    signed = compressed(tmp_path, syntax, SIGNED.view(np.uint16) & 0xFFF, 12, BitsStored=16, PixelRepresentation=1)
    assert np.array_equal(signed, SIGNED)
    assert np.array_equal(compressed(tmp_path, syntax, TWELVE, 12, BitsStored=12, HighBit=15), TWELVE)
    assert np.array_equal(compressed(tmp_path, syntax, GREY, 8, BitsAllocated=16, BitsStored=12), GREY)
    assert np.array_equal(compressed(tmp_path, syntax, TWELVE, 12, BitsAllocated=8, BitsStored=8), TWELVE)


@pytest.mark.parametrize("syntax", [uid.JPEG2000, uid.JPEGLSNearLossless], ids=lambda syntax: syntax.keyword)
def test_lossy_overshoot_is_clipped(tmp_path, syntax):
    saturated = np.minimum(TWELVE * 2, 4095)
    if syntax == uid.JPEG2000:
        frame = imagecodecs.jpeg2k_encode(saturated, level=70, codecformat="J2K", reversible=False)
    else:
        frame = imagecodecs.jpegls_encode(saturated, level=9)
    assert imagecodecs.imread(frame, codec=["jpeg2k", "jpegls"]).max() > 4095
    pixels = opened(dicom(tmp_path / "a.dcm", saturated, syntax, frame, BitsStored=12)).pixels
    assert pixels.max() == 4095
    assert np.abs(pixels.astype(int) - saturated).max() < 200


@pytest.mark.parametrize("colours", ["YBR_FULL", "RGB"])
@pytest.mark.parametrize("how", ["plain", "planar", "rle", "lossless", "baseline", "ls", "2000"])
def test_colour_in_each_compression(tmp_path, colours, how):
    other = GREY if colours == "RGB" else np.full_like(GREY, 128)
    planes = np.dstack([GREY, other, other])
    tags = {"SamplesPerPixel": 3, "PhotometricInterpretation": colours, "PlanarConfiguration": 0}
    tags["PixelData"] = planes.tobytes()
    space = {"colorspace": "RGB", "outcolorspace": "RGB"}  # No conversion.
    syntax, frame = {
        "rle": lambda: (uid.RLELossless, RLELosslessEncoder.encode(dataset(GREY, **tags))),
        "lossless": lambda: (uid.JPEGLosslessSV1, imagecodecs.jpeg8_encode(planes, lossless=True, **space)),
        "baseline": lambda: (uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(np.dstack([GREY] * 3), level=100)),
        "ls": lambda: (uid.JPEGLSLossless, imagecodecs.jpegls_encode(planes)),
        "2000": lambda: (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(planes, codecformat="J2K", mct=False)),
    }.get(how, lambda: (None, None))()
    if how == "planar":
        tags |= {"PlanarConfiguration": 1, "PixelData": planes.transpose(2, 0, 1).tobytes()}
    assert np.abs(opened(dicom(tmp_path / "a.dcm", GREY, syntax, frame, **tags)).pixels - GREY.astype(int)).max() <= 2
