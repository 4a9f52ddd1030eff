"""Finds the lungs on a film, and the crop that the TB model reads."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from tbdesk.imaging.geometry import Box, Overlay, resized
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import Graph, sigmoid

MASK_PX = 256
_MARGIN = 0.1
_SMALLEST_LUNG = 0.006  # Of the picture's area.
_SMALL_CHEST = 0.5  # Of the picture's side.
_EDGE_PX = 4
_SMALLER_LUNG = 0.25  # Of the larger lung's area.
_MOST_OVERLAP = 0.25  # Of the narrower region's width. A right and a left lung share almost no columns.
_LEAST_FILL = 0.25  # Of the box around both lungs. Adults' fill 0.28 or more.


@dataclass(frozen=True, eq=False)
class Lungs:
    shares: np.ndarray
    """From 0 to 1, and over a half inside a lung."""
    box: Box
    """The part of the picture that `shares` covers."""
    count: int

    @classmethod
    def from_shares(cls, shares: np.ndarray, box: Box) -> "Lungs":
        """Keeps the two largest regions, with their holes filled."""
        contours, _ = cv2.findContours((shares > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        largest = sorted(contours, key=cv2.contourArea, reverse=True)[:2]
        kept = [contour for contour in largest if cv2.contourArea(contour) >= _SMALLEST_LUNG * shares.size]
        inside = np.zeros(shares.shape, np.uint8)
        cv2.drawContours(inside, kept, -1, (1,), cv2.FILLED)
        cleaned = np.where(inside, np.maximum(shares, 0.51), np.minimum(shares, 0.49))
        count = sum(cv2.contourArea(contour) >= _SMALLER_LUNG * cv2.contourArea(kept[0]) for contour in kept)
        return cls(cleaned, box, 1 if count == 2 and _lie_on_one_side(*kept) else count)

    def overlay(self) -> Overlay:
        return Overlay(np.rint(self.shares * 255).astype(np.uint8), self.box)

    @cached_property
    def extent(self) -> Box:
        """To a fraction of a pixel, so that a slightly different mask gives only a slightly different crop."""
        inside = np.clip(self.shares * 2 - 1, 0, 1)
        columns, rows = (np.minimum(inside.sum(axis) / _EDGE_PX, 1) for axis in (0, 1))
        left, top = (1 - float(np.maximum.accumulate(profile).mean()) for profile in (columns, rows))
        right, bottom = (float(np.maximum.accumulate(profile[::-1]).mean()) for profile in (columns, rows))
        if min(columns.max(), rows.max()) < 1:  # A mask so faint has no sharper edge than its outline.
            return Box.around(self.shares > 0.5).within(self.box)
        return Box(left, top, right, bottom).within(self.box)

    @cached_property
    def are_both_clear(self) -> bool:
        """Scraps of two lungs do not show where the rest of them lies."""
        if self.count < 2:
            return False
        area, extent = float((self.shares > 0.5).mean()) * self.box.width * self.box.height, self.extent
        return area >= _LEAST_FILL * extent.width * extent.height

    @cached_property
    def right_and_left(self) -> tuple[np.ndarray, np.ndarray]:
        """Each lung's mask, where both are clear."""
        _, labels = cv2.connectedComponents((self.shares > 0.5).view(np.uint8), ltype=cv2.CV_16U)
        first, second = labels == 1, labels == 2
        return (first, second) if Box.around(first).left < Box.around(second).left else (second, first)

    @property
    def crop(self) -> Box:
        """The whole picture unless both lungs show, since disease can hide one."""
        return self.extent.grown(_MARGIN) if self.are_both_clear else Box()


class LungFinder:
    def __init__(self, bundle: Bundle) -> None:
        self._graph = Graph(bundle)

    def find(self, picture: np.ndarray) -> Lungs:
        lungs = self._find_in(picture, Box())
        if lungs.are_both_clear and max(lungs.extent.width, lungs.extent.height) < _SMALL_CHEST:
            return self._find_in(picture, lungs.extent.grown(0.3))
        return lungs

    def _find_in(self, picture: np.ndarray, box: Box) -> Lungs:
        return Lungs.from_shares(sigmoid(resized(self._graph.run(picture, box)[..., 0], MASK_PX)), box)


def _lie_on_one_side(first: np.ndarray, second: np.ndarray) -> bool:
    """True of two pieces of one lung, which would crop the other lung away just when disease hides it."""
    (left, _, width, _), (other_left, _, other_width, _) = cv2.boundingRect(first), cv2.boundingRect(second)
    shared = min(left + width, other_left + other_width) - max(left, other_left)
    return shared > _MOST_OVERLAP * min(width, other_width)
