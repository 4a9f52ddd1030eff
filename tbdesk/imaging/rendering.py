"""From a film to screen greys. The film is cut to the screen's size first, so the cost does not grow with it."""

import functools
from dataclasses import replace
from typing import Literal

import cv2
import numpy as np

from tbdesk.domain.language import to_translate
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import halved
from tbdesk.imaging.windowing import Curve, window_between

Filter = Literal["none", "equalise", "clahe"]
FILTERS: dict[Filter, str] = {
    "none": to_translate("No filter"),
    "equalise": to_translate("Equalise histogram"),
    "clahe": to_translate("CLAHE"),
}
EIGHT_BITS = window_between(0, 255, "")
HEAT = np.array(
    [(255, round(215 * (1 - level / 255)), 30, min(80, max(0, round((level - 10) * 0.9)))) for level in range(256)],
    np.uint8,
)
"""A heatmap's colours, as RGBA: clear where the model sees little, then from amber to red."""
_MOST_SHRINKING = 1.5


class Pyramid:
    """A picture at halved sizes, made as they are needed. Sampling a far larger one would alias."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._levels = [pixels]

    def sampled(self, to_screen: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        magnification = np.linalg.norm(to_screen[:, :2], axis=0).max()
        depth = 0
        while magnification * 2**depth * _MOST_SHRINKING < 1 and min(self._levels[depth].shape) > 1:
            depth += 1
            if depth == len(self._levels):
                self._levels.append(halved(self._levels[-1]))
        return sampled(self._levels[depth], to_screen * (2**depth, 2**depth, 1), size)


def sampled(pixels: np.ndarray, to_screen: np.ndarray, size: tuple[int, int], smooth: bool = True) -> np.ndarray:
    """`to_screen` is 2 by 3, and counts from pixels' corners, where OpenCV counts from their centres."""
    centred = np.column_stack([to_screen[:, :2], to_screen @ (0.5, 0.5, 1) - 0.5])
    how = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
    return cv2.warpAffine(pixels, centred, size, flags=how, borderMode=cv2.BORDER_REPLICATE)


def greys(film: Film, pixels: np.ndarray, curve: Curve, inverted: bool = False) -> np.ndarray:
    """`pixels` are the film's, or a sample of them."""
    if pixels.dtype.kind == "f":
        return _greys(film, pixels, curve, inverted)
    unsigned = np.dtype(f"u{pixels.itemsize}")
    table = _greys(film, _every_value(unsigned).view(pixels.dtype), curve, inverted)
    return np.asarray(table.take(pixels.view(unsigned)))


def filtered(film: Film, curve: Curve, name: Filter) -> Film:
    """An 8-bit film, to be shown through EIGHT_BITS."""
    shown = greys(film, film.pixels, curve)
    if name == "clahe":
        shown = cv2.createCLAHE(2.5, (8, 8)).apply(shown)
    else:
        padding = film.is_padding(film.pixels)
        counts = np.bincount(shown[::2, ::2][~padding[::2, ::2]], minlength=256)
        ranks = np.cumsum(counts) - counts[0]
        shown = cv2.LUT(shown, np.rint(ranks * 255 / max(1, ranks[-1])).astype(np.uint8))
    return replace(film, pixels=shown, slope=1.0, intercept=0.0, low_is_white=False, padding=None)


def _greys(film: Film, pixels: np.ndarray, curve: Curve, inverted: bool) -> np.ndarray:
    brightness = curve.brightness(film.values(pixels))
    if film.low_is_white:
        brightness = 1 - brightness
    brightness[film.is_padding(pixels)] = 0
    return np.asarray(np.rint(255 * (1 - brightness if inverted else brightness)), np.uint8)


@functools.cache
def _every_value(unsigned: np.dtype[np.unsignedinteger]) -> np.ndarray:
    return np.arange(np.iinfo(unsigned).max + 1, dtype=unsigned)
