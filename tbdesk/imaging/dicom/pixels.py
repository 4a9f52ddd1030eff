"""Stored pixel values of one frame, in any transfer syntax."""

import cv2
import imagecodecs
import numpy as np
import xxhash
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.dicom.header import PIXEL_TAGS, open_dataset
from tbdesk.imaging.dicom.tags import numbers, text
from tbdesk.imaging.film import workable
from tbdesk.imaging.limits import check_size

_JPEG = {f"1.2.840.10008.1.2.4.{number}" for number in (*range(50, 67), 70)}
READABLE_SYNTAXES = (
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *(uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless),
    *(uid.JPEG2000Lossless, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL),
    *(uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K, uid.JPEGExtended12Bit, uid.JPEGBaseline8Bit),
)
"""Those in use today. The lossless come first, since a receiver takes the first that a sender offers."""
_PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_END_OF_IMAGE = b"\xff\xd9"


def frame_count(dataset: Dataset) -> int:
    return max([1, *map(int, numbers(dataset, "NumberOfFrames"))])


def check_pixels(dataset: Dataset) -> None:
    if not any(tag in dataset for tag in PIXEL_TAGS):
        raise UnusableImage("The DICOM file holds no pixels: it is cut short, or was saved without them")
    check_size(dataset.Rows, dataset.Columns, frame_count(dataset))


def image_digest(path: str) -> bytes:
    """A hash of a file's instance UID and stored pixels; empty if it lacks either."""
    try:
        dataset = open_dataset(path)
        instance, stored = text(dataset, "SOPInstanceUID"), dataset.PixelData
        return xxhash.xxh3_128_digest(stored, xxhash.xxh32_intdigest(instance.encode())) if instance else b""
    except Exception:  # It has gone or is damaged, which reading it will report.
        return b""


def decode_frame(dataset: Dataset, index: int) -> np.ndarray:
    """Rows by columns. Colour becomes grey."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in _PLAIN and "PixelData" in dataset and dataset.SamplesPerPixel == 1 and dataset.BitsAllocated == 16:
        # The usual case. pydicom would copy the pixels twice, and check the header again for each slice.
        count = dataset.Rows * dataset.Columns
        stored = np.frombuffer(dataset.PixelData, "<u2", count, 2 * count * index)
        pixels = _with_declared_sign(stored.reshape(dataset.Rows, dataset.Columns), dataset)
    elif syntax in uid.UncompressedTransferSyntaxes or (syntax == uid.RLELossless and dataset.SamplesPerPixel > 1):
        pixels = pixel_array(dataset, index=index)
    else:
        pixels = _with_declared_sign(_decompress(dataset, syntax, index), dataset)
    if pixels.shape[:2] != (dataset.Rows, dataset.Columns):
        raise UnusableImage("The file is damaged: its pixels are not the size that its header gives")
    if text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    pixels = workable(pixels)
    return cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def _decompress(dataset: Dataset, syntax: uid.UID, index: int) -> np.ndarray:
    if syntax not in (*_JPEG, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless):
        raise UnusableImage(f"tbdesk cannot read this DICOM encoding: {syntax.name}")
    data = get_frame(dataset.PixelData, index, number_of_frames=frame_count(dataset))
    if syntax == uid.RLELossless:
        unsigned = np.dtype(f"<u{dataset.BitsAllocated // 8}")
        return np.frombuffer(imagecodecs.dicomrle_decode(data, unsigned), unsigned).reshape(
            dataset.Rows, dataset.Columns
        )
    # The decoders paint the missing part of a cut-off image grey, which could then be scored.
    if _END_OF_IMAGE not in data[-64:] and not data.rstrip(b"\x00").endswith(_END_OF_IMAGE):
        raise UnusableImage("The file is cut short")
    if syntax in _JPEG:
        return np.asarray(imagecodecs.jpeg8_decode(data))
    if syntax in uid.JPEGLSTransferSyntaxes:
        return np.asarray(imagecodecs.jpegls_decode(data))
    return np.asarray(imagecodecs.jpeg2k_decode(data))


def _with_declared_sign(pixels: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Clears the bits above those stored, or fills them with the sign, of which JPEG and RLE know nothing."""
    spare_bits = 8 * pixels.dtype.itemsize - dataset.BitsStored
    if pixels.ndim == 3 or spare_bits < 0:
        return pixels
    declared = pixels.view(f"{'i' if dataset.PixelRepresentation else 'u'}{pixels.dtype.itemsize}")
    if not spare_bits:
        return declared
    shifted = declared << spare_bits
    return np.right_shift(shifted, spare_bits, out=shifted)
