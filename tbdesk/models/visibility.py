"""Signs that part of a lung cannot be seen. The TB models look for mottling, and can take a blank for health."""

import cv2
import numpy as np

from tbdesk.domain.language import Message
from tbdesk.imaging.geometry import Box, resized
from tbdesk.models.lungs import Lungs

ONE_LUNG = Message("Only one lung shows clearly")
SCRAPS = Message("Little of the lungs shows clearly")
DENSE = Message("A large part of a lung is dense")
COVERED = Message("Part of a lung is covered or blank")
SHORT = Message("A lung is unusually short")

_PX = 128
_DENSE_TONE = 0.8  # Of the way from the lungs' darkest tenth to the mediastinum.
_PATCH = np.ones((5, 5), np.uint8)
_UPWARDS = np.ones((9, 1), np.uint8)
# Each limit lies beyond 99% of the normal training films that score as normal.
_MOST_DENSE = 0.3  # Of one lung.
_MOST_FLAT = {0.004: 0.005, 0.01: 0.03}  # Of both lungs' area, by how little the tone varies in a patch.
_LEAST_LEVEL = 0.75  # The rows that hold both lungs, of the taller one's.
_LEAST_HEIGHT = 0.5  # Of the width of both.


def visibility_doubts(picture: np.ndarray, lungs: Lungs, has_finding: bool) -> tuple[Message, ...]:
    """A lung finding names the cause of a dense or a short lung, so those two are checked only without one."""
    if not lungs.are_both_clear:
        return (ONE_LUNG if lungs.count == 1 else SCRAPS,)
    small = resized(picture[lungs.box.slices(picture.shape)], _PX)
    one, other = (
        cv2.resize(lung.view(np.uint8), (_PX, _PX), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        for lung in lungs.right_and_left
    )
    found = {
        DENSE: not has_finding and _is_dense(small, one, other),
        COVERED: _is_covered(small, one | other),
        SHORT: not has_finding and _is_short(one, other),
    }
    return tuple(doubt for doubt, applies in found.items() if applies)


def _is_dense(picture: np.ndarray, one: np.ndarray, other: np.ndarray) -> bool:
    """Fluid or a collapse that the mask takes in."""
    both = one | other
    between = np.maximum.accumulate(both, 1) & np.maximum.accumulate(both[:, ::-1], 1)[:, ::-1] & ~both
    if not between.any():
        return False
    air, mediastinum = np.percentile(picture[both], 10), np.median(picture[between])
    dense = picture >= air + _DENSE_TONE * (mediastinum - air)
    return any(dense[lung].mean() > _MOST_DENSE for lung in (one, other))


def _is_covered(picture: np.ndarray, both: np.ndarray) -> bool:
    """A mask often stops at a cover, so the strip above it counts too. Below it, a healthy abdomen can be blank."""
    ranges = cv2.erode(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _PATCH), _PATCH)
    ranges = ranges[cv2.dilate(both.view(np.uint8), _UPWARDS, anchor=(0, 0)) > 0]
    return any(np.count_nonzero(ranges < flat) > most * np.count_nonzero(both) for flat, most in _MOST_FLAT.items())


def _is_short(one: np.ndarray, other: np.ndarray) -> bool:
    """Fluid or a collapse that the mask leaves out."""
    rows, other_rows, extent = one.any(1), other.any(1), Box.around(one | other)
    is_uneven = (rows & other_rows).sum() < _LEAST_LEVEL * max(rows.sum(), other_rows.sum())
    return bool(is_uneven) or extent.height < _LEAST_HEIGHT * extent.width
