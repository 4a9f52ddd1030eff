"""Where a model's input lies on its film, so that masks and heatmaps map back."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np


class Box(NamedTuple):
    """Edges as shares of a picture's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @classmethod
    def around(cls, mask: np.ndarray) -> "Box":
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        rows, columns = mask.shape
        return cls(x / columns, y / rows, (x + width) / columns, (y + height) / rows)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def grown(self, share: float) -> "Box":
        dx, dy = share * self.width, share * self.height
        return Box(self.left - dx, self.top - dy, self.right + dx, self.bottom + dy).clipped()

    def clipped(self) -> "Box":
        return Box(*(min(1.0, max(0.0, edge)) for edge in self))

    def within(self, outer: "Box") -> "Box":
        """This box, given in shares of `outer`, in shares of the picture that holds `outer`."""
        return Box(
            outer.left + self.left * outer.width,
            outer.top + self.top * outer.height,
            outer.left + self.right * outer.width,
            outer.top + self.bottom * outer.height,
        )

    def turned(self, quarter_turns: int) -> "Box":
        """Where the box lies after `np.rot90` of its picture."""
        box = self
        for _ in range(quarter_turns % 4):
            box = Box(box.top, 1 - box.right, box.bottom, 1 - box.left)
        return box

    def slices(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        def span(start: float, stop: float, size: int) -> slice:
            first = min(round(start * size), size - 1)
            return slice(first, max(first + 1, round(stop * size)))

        return span(self.top, self.bottom, shape[0]), span(self.left, self.right, shape[1])


class Pose(NamedTuple):
    """What makes a film upright and positive."""

    quarter_turns: int = 0
    negative: bool = False

    def correct(self, picture: np.ndarray) -> np.ndarray:
        upright = np.ascontiguousarray(np.rot90(picture, self.quarter_turns))
        return 1 - upright if self.negative else upright

    def undone(self) -> "Pose":
        return Pose(-self.quarter_turns % 4, self.negative)


POSES = tuple(Pose(turns, negative) for negative in (False, True) for turns in range(4))


@dataclass(frozen=True, eq=False)
class Overlay:
    """A small 8-bit map that covers `box` of a film."""

    levels: np.ndarray
    box: Box

    def on_grid(self, shape: tuple[int, ...]) -> np.ndarray:
        canvas = np.zeros(shape[:2], np.uint8)
        region = canvas[self.box.slices(shape)]
        region[:] = cv2.resize(self.levels, region.shape[::-1], interpolation=cv2.INTER_LINEAR)
        return canvas

    def mask_on_grid(self, shape: tuple[int, ...], inside: int = 255) -> np.ndarray:
        return cv2.threshold(self.on_grid(shape), 127, inside, cv2.THRESH_BINARY)[1]


def resized(picture: np.ndarray, size_px: int) -> np.ndarray:
    """Squashed to a square. Each axis is averaged if it shrinks and interpolated if it grows."""
    rows, columns = picture.shape
    if max(rows, columns) > size_px:
        picture = cv2.resize(picture, (min(columns, size_px), min(rows, size_px)), interpolation=cv2.INTER_AREA)
    if picture.shape != (size_px, size_px):
        picture = cv2.resize(picture, (size_px, size_px), interpolation=cv2.INTER_LINEAR)
    return picture


def halved(pixels: np.ndarray) -> np.ndarray:
    """Several times faster in OpenCV than shrinking by any other factor."""
    rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
    return cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
