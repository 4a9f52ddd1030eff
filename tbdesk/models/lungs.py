"""Finds the lungs on a film, and the crop that the TB model reads."""

from dataclasses import dataclass

import cv2
import numpy as np

from tbdesk.imaging.geometry import Box, Overlay, resized
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import Graph, sigmoid

MASK_PX = 256
_MARGIN = 0.1
_SMALLEST_LUNG = 0.006  # Of the picture's area.
_SMALL_CHEST = 0.5  # Of the picture's side.
_SMALLER_LUNG = 0.25  # Of the larger lung's area.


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
        return cls(cleaned, box, count)

    def overlay(self) -> Overlay:
        return Overlay(np.rint(self.shares * 255).astype(np.uint8), self.box)

    @property
    def extent(self) -> Box:
        return Box.around(self.shares > 0.5).within(self.box)

    @property
    def crop(self) -> Box:
        """The whole picture unless both lungs show, since disease can hide one."""
        return self.extent.grown(_MARGIN) if self.count == 2 else Box()


class LungFinder:
    def __init__(self, bundle: Bundle) -> None:
        self._graph = Graph(bundle)

    def find(self, picture: np.ndarray) -> Lungs:
        lungs = self._find_in(picture, Box())
        if lungs.count == 2 and max(lungs.extent.width, lungs.extent.height) < _SMALL_CHEST:
            return self._find_in(picture, lungs.extent.grown(0.3))
        return lungs

    def _find_in(self, picture: np.ndarray, box: Box) -> Lungs:
        return Lungs.from_shares(sigmoid(resized(self._graph.run(picture, box)[..., 0], MASK_PX)), box)
