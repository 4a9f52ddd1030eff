"""Stored pixel values of one frame, in any transfer syntax."""

from typing import Any

import cv2
import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels.processing import apply_color_lut

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.dicom.codecs import decoder
from tbdesk.imaging.dicom.parsing import pixel_element
from tbdesk.imaging.dicom.tags import has, number, text
from tbdesk.imaging.film import workable
from tbdesk.imaging.limits import check_size

READABLE_SYNTAXES = (
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *(uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless),
    *(uid.JPEG2000Lossless, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL),
    *(uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K, uid.JPEGExtended12Bit, uid.JPEGBaseline8Bit),
)
"""Those in use today. The lossless come first, since a receiver takes the first that a sender offers."""
PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_LOSSY = (*READABLE_SYNTAXES[-5:], "1.2.840.10008.1.2.4.53", "1.2.840.10008.1.2.4.55")
_MOST_OVERSHOOT = 0.5  # Of the declared range.


def frame_count(dataset: Dataset) -> int:
    return max(1, int(number(dataset, "NumberOfFrames")))


def frame_shape(dataset: Dataset) -> tuple[int, int]:
    return int(number(dataset, "Rows")), int(number(dataset, "Columns"))


def check_pixels(dataset: Dataset) -> None:
    if not any(has(dataset, keyword) for keyword in PIXEL_TAGS):
        raise UnusableImage(Message("The DICOM file holds no pixels: it is cut short, or was saved without them"))
    check_size(*frame_shape(dataset), frame_count(dataset))


def decode_frame(dataset: Dataset, index: int) -> np.ndarray:
    """Returns rows by columns of stored values. Colour becomes grey."""
    words, layout = stored_words(dataset, index)
    colours = layout["photometric_interpretation"]
    # Y is the grey. Header and codestream may disagree on the colours, but a grey film's R is its grey too.
    stated = text(dataset, "PhotometricInterpretation").upper()
    if words.ndim == 3 and (colours.startswith("YBR") or stated.startswith(("YBR_FULL", "YBR_PARTIAL"))):
        return workable(words[..., 0])
    if words.ndim == 2 and words.dtype.kind in "ui":
        words = _stored_bits(words, layout["bits_stored"], dataset)
    pixels = workable(apply_color_lut(words, dataset) if colours == "PALETTE COLOR" else words)
    return cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def stored_words(dataset: Dataset, index: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Returns a frame with all its allocated bits, and pydicom's description of it."""
    syntax = dataset.file_meta.TransferSyntaxUID
    keyword = next(keyword for keyword in PIXEL_TAGS if has(dataset, keyword))
    element = pixel_element(dataset, keyword, keep=frame_count(dataset) > 1)
    (rows, columns), samples = frame_shape(dataset), int(number(dataset, "SamplesPerPixel", 1))
    bits = int(number(dataset, "BitsAllocated", 16))
    has_codestream = syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless)
    options: dict[str, Any] = {
        "rows": rows,
        "columns": columns,
        "number_of_frames": frame_count(dataset),
        "samples_per_pixel": samples,
        "planar_configuration": int(number(dataset, "PlanarConfiguration")),
        "photometric_interpretation": text(dataset, "PhotometricInterpretation").upper()
        or ("RGB" if samples == 3 else "MONOCHROME2"),
        "bits_allocated": max(bits, 16) if has_codestream else bits,  # Room for whatever the codestream holds.
        "bits_stored": bits,
        "pixel_representation": int(_is_signed(dataset)),
        "pixel_keyword": keyword,
        "pixel_vr": element.VR,
        # pydicom would mask and extend the bits as the header says, and so wrap what lies beyond them.
        "correct_unused_bits": False,
        "apply_j2k_sign_correction": False,
        "apply_jls_sign_correction": False,
        "allow_excess_frames": False,
        "view_only": True,
    }
    words, layout = decoder(syntax).as_array(element.value, index=index, raw=True, **options)
    if has_codestream:
        size = 1 if int(layout["bits_stored"]) <= 8 else words.itemsize
        words = words.astype(f"{'i' if layout['pixel_representation'] else 'u'}{size}", copy=False)
    return words.astype(words.dtype.newbyteorder("="), copy=False), layout


def _stored_bits(words: np.ndarray, precision: int, dataset: Dataset) -> np.ndarray:
    """Reads the bits as the header says, unless the picture shows that the header is wrong."""
    bits = int(number(dataset, "BitsStored"))
    bits = bits if 0 < bits < precision else precision
    signed = _is_signed(dataset)
    if bits == 8 * words.itemsize and signed == (words.dtype.kind == "i"):
        return words
    least = -(2 ** (bits - 1)) if signed else 0
    most = least + 2**bits - 1
    lowest, highest = int(words.min()), int(words.max())
    fits = least <= lowest and highest <= most
    low_bits = int(number(dataset, "HighBit")) + 1 - bits
    if 0 < low_bits <= precision - bits and not (fits and (words & (2**low_bits - 1)).any()):
        return _cut_out(words, bits, low_bits, signed)
    if fits:
        return words
    declared = _cut_out(words, bits, 0, signed)
    is_lossy = dataset.file_meta.TransferSyntaxUID in _LOSSY
    is_sign_unextended = signed and bits < precision and lowest >= (0 if is_lossy else least) and highest < 2**bits
    if is_sign_unextended or not _wraps(declared, words):
        return declared
    overshoot = max(least - lowest, highest - most) / 2**bits
    if is_lossy and overshoot < _MOST_OVERSHOOT:
        return np.asarray(np.clip(words, max(least, lowest), min(most, highest)))
    return words


def _cut_out(words: np.ndarray, bits: int, low_bits: int, signed: bool) -> np.ndarray:
    spare = 8 * words.itemsize - bits
    shifted = words.view(f"{'i' if signed else 'u'}{words.itemsize}") << (spare - low_bits)
    return np.right_shift(shifted, spare, out=shifted)


def _wraps(declared: np.ndarray, words: np.ndarray) -> bool:
    """Spare bits that hold an overlay or a sign make jumps that masking removes. Masking real values makes jumps."""
    rows = np.flatnonzero((declared != words).any(axis=1))
    rows = rows[:: max(1, len(rows) // 256)]
    new, old = (np.abs(np.diff(each[rows].astype(np.int64))) for each in (declared, words))
    return bool(np.count_nonzero(new > old) > np.count_nonzero(new < old))


def _is_signed(dataset: Dataset) -> bool:
    return bool(number(dataset, "PixelRepresentation"))
