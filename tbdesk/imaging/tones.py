"""The greys that a file defines for its film, as far as they hide nothing of the chest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tbdesk.domain.language import Message
from tbdesk.imaging.film import Film
from tbdesk.imaging.windowing import Curve, TableCurve, Window

_MIDDLE = 0.6  # Of each side. It holds lungs and mediastinum, and seldom a label or bare air.
_MOST_HIDDEN = 0.03  # Of the middle. In films as they are shown, at most 1% of it is all but black or white.
_MOST_CLIPPED = 0.001  # Of the middle. A straight window only clips, so little is lost by leaving it out.
_ALL_BUT_BLACK = 0.015
_FAR = 1.5  # Times the spread of the middle, beyond which a value is no part of the body.
_SLACK = 0.005  # Of a window's width.


class Toning(NamedTuple):
    apply: Callable[[np.ndarray], np.ndarray]
    """From a film's pixels to values that rise with the brightness, before MONOCHROME1 inverts them."""
    doubts: tuple[Message, ...] = ()


def file_toning(film: Film, sample: np.ndarray) -> Toning | None:
    """Returns the effect of the file's first curve, or None if it only scales. `sample` is a grid of the pixels."""
    if not film.curves:
        return None
    curve, values = film.curves[0], film.values(sample)
    low, high = _shown_range(curve)
    is_straight = _is_straight(curve)
    slack = _SLACK * (high - low)
    exposed, middle = values[~film.is_padding(sample)], middle_of(values)[~film.is_padding(middle_of(sample))]
    if not middle.size or (is_straight and low - slack <= exposed.min() and exposed.max() <= high + slack):
        return None
    least, most = body_range(exposed, middle)
    most_hidden = _MOST_CLIPPED if is_straight else _MOST_HIDDEN
    # Values that are at the end of the range in the file already have nothing more to show.
    hides_low = np.mean((middle < low - slack) & (middle > least)) > most_hidden
    hides_high = np.mean((middle > high + slack) & (middle < most)) > most_hidden
    if not (hides_low or hides_high):
        return Toning(lambda pixels: curve.brightness(film.values(pixels)))

    def without_curve(pixels: np.ndarray) -> np.ndarray:
        return np.clip(film.values(pixels), least, most)

    if is_straight:
        return Toning(without_curve)  # Only the clipping is lost.
    return Toning(without_curve, doubts=(Message("The file's curve hides part of the chest, and was not used"),))


def middle_of(picture: np.ndarray) -> np.ndarray:
    top, left = (round(side * (1 - _MIDDLE) / 2) for side in picture.shape)
    return picture[top : len(picture) - top, left : picture.shape[1] - left]


def body_range(values: np.ndarray, middle: np.ndarray) -> tuple[float, float]:
    """Returns the least and the greatest of the values, leaving out labels that are far whiter or blacker."""
    low, high = np.percentile(middle, (10, 90))
    near = values[(values >= low - _FAR * (high - low)) & (values <= high + _FAR * (high - low))]
    return (float(near.min()), float(near.max())) if near.size else (float(low), float(high))


def skew(intensities: np.ndarray) -> float:
    """Where the middle's median lies in its range, from 0 to 1. X-rays fall off exponentially, so raw films' is low."""
    low, median, high = np.percentile(middle_of(intensities), (1, 50, 99))
    return float((median - low) / (high - low)) if high > low else 0.5


def _is_straight(curve: Curve) -> bool:
    if isinstance(curve, Window):
        return curve.function != "SIGMOID"
    first, last = _live_entries(curve, 0)
    live = curve.entries[first : last + 1]
    return bool(live[-1] > live[0] and np.abs(live - np.linspace(live[0], live[-1], len(live))).max() < 0.005)


def _shown_range(curve: Curve) -> tuple[float, float]:
    """The values between which the curve still shows differences."""
    if isinstance(curve, TableCurve):
        start, step = curve.level - curve.width / 2, curve.width / max(1, len(curve.entries) - 1)
        first, last = _live_entries(curve, 0 if _is_straight(curve) else _ALL_BUT_BLACK)
        return start + first * step, start + last * step
    # DICOM's sigmoid is 1 / (1 + exp(-4 (x - level) / width)).
    half = curve.width * (np.log(1 / _ALL_BUT_BLACK - 1) / 4 if curve.function == "SIGMOID" else 0.5)
    return curve.level - half, curve.level + half


def _live_entries(curve: TableCurve, margin: float) -> tuple[int, int]:
    """The places where a table leaves its first grey and reaches its last."""
    entries = curve.entries
    step = margin * np.ptp(entries)
    first = int(np.argmax(np.abs(entries - entries[0]) > step)) - 1
    last = len(entries) - int(np.argmax(np.abs(entries - entries[-1])[::-1] > step))
    return max(0, min(first, last - 1)), min(last, len(entries) - 1)
