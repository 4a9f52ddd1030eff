"""imagecodecs as a plug-in of pydicom's decoders. Its licences are permissive, and it reads 12-bit lossy JPEG."""

import functools

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message

_JPEG = {f"1.2.840.10008.1.2.4.{number}" for number in (*range(50, 67), 70)}
_END_OF_IMAGE = b"\xff\xd9"


@functools.cache
def decoder(syntax: uid.UID) -> Decoder:
    """Its result gives the codestream's own precision as `bits_stored`, and its sign as `pixel_representation`."""
    made = Decoder(syntax)
    if is_available(syntax):
        made.add_plugin("imagecodecs", (__name__, "decode"))
    elif syntax not in uid.UncompressedTransferSyntaxes:
        raise UnusableImage(Message("tbdesk cannot read this DICOM encoding: {encoding}", encoding=syntax.name))
    return made


def is_available(syntax: str) -> bool:
    return syntax in (*_JPEG, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless)


def decode(data: bytes, runner: DecodeRunner) -> memoryview:
    """Decodes one frame. pydicom calls it."""
    syntax = runner.transfer_syntax
    if syntax == uid.RLELossless:
        runner.set_option("planar_configuration", 1)
        return memoryview(imagecodecs.dicomrle_decode(data, np.dtype(f"<u{runner.bits_allocated // 8}")))
    # The decoders paint the missing part of a cut-off image grey, which could then be scored.
    if _END_OF_IMAGE not in data[-64:] and not data.rstrip(b"\x00").endswith(_END_OF_IMAGE):
        raise EOFError
    if syntax in _JPEG:
        # The colours stay as they are stored, since only the DICOM header knows what they are.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels, precision = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space), _precision(data)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        pixels, precision = imagecodecs.jpegls_decode(data), runner.get_option("jls_precision")
    else:
        pixels, precision = imagecodecs.jpeg2k_decode(data), runner.get_option("j2k_precision")
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # The decoder has undone these.
            runner.set_option("photometric_interpretation", "RGB")
    is_planar = pixels.shape == (3, runner.rows, runner.columns)
    if not is_planar and pixels.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("The codestream is not the size that the header gives")
    runner.set_option("planar_configuration", int(is_planar))
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("bits_stored", precision)
    runner.set_option("pixel_representation", int(pixels.dtype.kind == "i"))
    return np.ascontiguousarray(pixels).data.cast("B")


def _precision(jpeg: bytes) -> int:
    """The bits of a sample, which follow the length of the frame's header (ITU T.81 B.2.2)."""
    place = 2
    while not (0xC0 <= (marker := jpeg[place + 1]) <= 0xCF and marker not in (0xC4, 0xC8, 0xCC)):
        place += 1 if marker == 0xFF else 2 + int.from_bytes(jpeg[place + 2 : place + 4])
    return jpeg[place + 4]
