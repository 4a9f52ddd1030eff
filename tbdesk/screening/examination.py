"""What is known of a film once the networks have seen it, which is all that an analyser gets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tbdesk.domain.findings import HeartRatio, Point
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import Prepared
from tbdesk.models.chest import GRID_PX, Chest
from tbdesk.models.maps import Maps

_WIDEST_HEART = 0.9  # Of the chest. More means that a lung is hidden, and the chest's width with it.
_LINES_APART_PX = 9


@dataclass(frozen=True, eq=False)
class Examination:
    film: Film
    age: float | None
    prepared: Prepared
    """Upright and positive."""
    crop: Box
    maps: Maps
    chest: Chest

    def on_film(self, points_px: np.ndarray) -> tuple[Point, ...]:
        """Takes points on the chest's grid, counted from its corner, to the film as it lies."""
        upright = (Box(across, down, across, down).within(self.crop) for across, down in (points_px / GRID_PX).tolist())
        return tuple((round(point.left, 4), round(point.top, 4)) for point in map(self.prepared.box_on_film, upright))

    @cached_property
    def heart_ratio(self) -> HeartRatio | None:
        """The heart's greatest width over that of the two lungs, each measured level from edge to edge."""
        if not self.chest.is_measurable:
            return None
        heart, lungs = _width_line(self.chest.heart), _width_line(self.chest.right | self.chest.left)
        ratio = float(np.ptp(heart[:, 0]) / np.ptp(lungs[:, 0]))
        if ratio > _WIDEST_HEART:
            return None
        lungs[:, 1] = max(lungs[0, 1], heart[0, 1] + _LINES_APART_PX)
        heart_left, heart_right, chest_left, chest_right = self.on_film(np.concatenate([heart, lungs]))
        return HeartRatio(ratio, (heart_left, heart_right), (chest_left, chest_right), self.film.view == "ap")


def _width_line(mask: np.ndarray) -> np.ndarray:
    """A level line from the mask's first column to its last, at the height between their middles."""
    first, last = np.flatnonzero(mask.any(axis=0))[[0, -1]]
    row = (np.flatnonzero(mask[:, first]).mean() + np.flatnonzero(mask[:, last]).mean() + 1) / 2
    return np.array([[first, row], [last + 1, row]])
