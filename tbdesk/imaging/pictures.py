"""PNG, JPEG, TIFF, BMP, WebP and HEIC."""

import io
import warnings
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.film import Film, workable
from tbdesk.imaging.limits import MAX_FILM_PIXELS, check_size
from tbdesk.imaging.windowing import window_between

SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".hif")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*", b"II+\x00", b"MM\x00+")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1")
_NEW_SUBFILE_TYPE, _SUBFILE_TYPE, _SUB_IFDS = 254, 255, 330
_REDUCED_OR_MASK = 0b101
_LARGEST_THUMBNAIL_PX = 320
_MOST_PAGES = 64
_SEVERAL = Message("The file has several pages or pictures; save each film as its own file")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def is_picture(start: bytes) -> bool:
    """Tells from a file's first bytes."""
    is_bmp = start.startswith(b"BM") and start[6:10] == bytes(4)
    is_webp = start.startswith(b"RIFF") and start[8:12] == b"WEBP"
    return start.startswith(_SIGNATURES) or is_bmp or is_webp or _is_heic(start)


def decode_picture(data: bytes) -> Film:
    """Returns the picture in grey, turned as its EXIF says."""
    pixels = _decode_heic(data) if _is_heic(data) else _decode(data, colour=False)
    as_saved = (window_between(0, 255, Message("As saved")),) if pixels.dtype == np.uint8 else ()
    return Film(workable(pixels), curves=as_saved)


def decode_colours(data: bytes) -> np.ndarray:
    """Returns rows by columns by channels, for a mask, whose colours are names and not greys."""
    pixels = _decode_heic(data) if _is_heic(data) else _decode(data, colour=True)
    pixels = workable(pixels.reshape(*pixels.shape[:2], -1)[..., :3])
    if data.startswith(b"\x89PNG"):  # A mask may be drawn on a clear layer, in any colour.
        with Image.open(io.BytesIO(data)) as image:
            if image.has_transparency_data:
                is_drawn = np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A")) > 0
                if is_drawn.any() and not is_drawn.all():
                    return (is_drawn * np.uint8(255))[..., None]
    return pixels


def encode_png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def _decode(data: bytes, colour: bool) -> np.ndarray:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF", "BMP", "WEBP")) as image,
        ):
            page = _film_page(image)
            check_size(image.height, image.width)
    except Image.DecompressionBombError as error:
        raise UnusableImage(
            Message("The image is over the limit of {limit:,} pixels", limit=MAX_FILM_PIXELS)
        ) from error
    # OpenCV keeps 16 bits of colour, which Pillow does not, and applies the EXIF rotation.
    encoded, how = np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_ANYCOLOR if colour else 0)
    pixels = next(iter(cv2.imdecodemulti(encoded, how, range=(page, page + 1))[1]), None) if page else None
    pixels = pixels if page else cv2.imdecode(encoded, how)
    if pixels is None:
        raise ValueError("OpenCV cannot decode it")
    return pixels


def _film_page(image: Any) -> int:
    """Finds the one page that is no thumbnail, and leaves `image` at it."""
    if image.format != "TIFF":
        # A phone's JPEG may carry a preview or a depth map after its picture.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise UnusableImage(_SEVERAL)
        return 0
    sides = {}
    for number, _ in enumerate(ImageSequence.Iterator(image)):
        if number == _MOST_PAGES:
            raise UnusableImage(_SEVERAL)
        if not (image.tag_v2.get(_NEW_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK or image.tag_v2.get(_SUBFILE_TYPE) == 2):
            sides[number] = max(image.size)
    if not sides and _SUB_IFDS in image.tag_v2:
        raise UnusableImage(Message("tbdesk can read only this TIFF file's thumbnail; save the film as PNG"))
    largest = max(sides.values(), default=0)
    # Some programs do not mark their thumbnail as one.
    films = [number for number, side in sides.items() if side > min(_LARGEST_THUMBNAIL_PX, largest / 2)] or [0]
    if len(films) > 1:
        raise UnusableImage(_SEVERAL)
    image.seek(films[0])
    return films[0]


def _is_heic(start: bytes) -> bool:
    return start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avif" not in start[12:32]


def _decode_heic(data: bytes) -> np.ndarray:
    import pi_heif  # Few clinics need it.

    pictures = pi_heif.open_heif(data, convert_hdr_to_8bit=False)
    if len(pictures) > 1:
        raise UnusableImage(_SEVERAL)
    check_size(pictures.size[1], pictures.size[0])
    pixels = np.asarray(pictures)[:, : pictures.size[0]]
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        return cv2.cvtColor(np.ascontiguousarray(pixels[..., :3]), cv2.COLOR_RGB2GRAY)
    return np.array(pixels if pixels.ndim == 2 else pixels[..., 0])
