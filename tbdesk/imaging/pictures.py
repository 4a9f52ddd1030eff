"""PNG, JPEG, TIFF and BMP."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.film import Film, workable
from tbdesk.imaging.limits import MAX_FILM_PIXELS, check_size
from tbdesk.imaging.windowing import window_between

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp"})
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode_picture(data: bytes) -> Film:
    _check_header(data)
    # OpenCV keeps 16 bits of colour, which Pillow does not, and applies the EXIF rotation.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise UnusableImage("The file is cut short or damaged")
    as_saved = (window_between(0, 255, "As saved"),) if pixels.dtype == np.uint8 else ()
    return Film(workable(pixels), curves=as_saved)


def encode_png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def _check_header(data: bytes) -> None:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF", "BMP")) as image,
        ):
            check_size(image.height, image.width)
            if image.format == "TIFF" and getattr(image, "is_animated", False):
                raise UnusableImage("The TIFF file has several pages; save each film as its own file")
    except Image.DecompressionBombError as error:
        raise UnusableImage(f"The image is over the limit of {MAX_FILM_PIXELS:,} pixels") from error
    except (UnidentifiedImageError, OSError) as error:
        if data.startswith(SIGNATURES):
            raise UnusableImage("The file is cut short or damaged") from error
        raise UnusableImage("The file is named as an image, but is not one") from error
