"""The lungs and the heart on an upright film, on a grid over the lung crop. The patient's right is the grid's left."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from tbdesk.domain.findings import Side, Zone
from tbdesk.imaging.geometry import Box, resized
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import Graph, sigmoid
from tbdesk.models.lungs import Lungs
from tbdesk.models.maps import Maps

GRID_PX = 192
_SMALLEST_ORGAN = 0.01  # Of the grid's area.
_SMALLEST_PIECE = 0.2  # Of an organ's largest piece.
_LEAST_DICE = 0.85
_MIRRORED_HEART = 0.03  # Of the chest's width. A heart's middle usually lies 0.08 the other way.
_LUNG_MARGIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_PLEURAL_MARGIN = np.ones((13, 13), np.uint8)
_ZONES: tuple[Zone, ...] = ("upper", "middle", "lower")
_MAIN_ZONE = 0.6  # Of a region's area.
_TALL_REGION = 0.5  # Of the lungs' height.


@dataclass(frozen=True, eq=False)
class Chest:
    lung_shares: np.ndarray
    """From 0 to 1, and over a half inside either lung."""
    right: np.ndarray
    left: np.ndarray
    heart: np.ndarray
    """These three are masks, each empty if the organ was not seen."""
    located: np.ndarray
    """The lung mask that chose the crop, which may be a person's."""

    @classmethod
    def seen_in(cls, maps: Maps, lungs: Lungs) -> "Chest":
        """Takes the organs from a network's maps of logits."""
        right, left, heart = (resized(maps[name], GRID_PX) for name in ("right_lung", "left_lung", "heart"))
        right_lung, left_lung = _organ((right > 0) & (right >= left)), _organ((left > 0) & (left > right))
        shares = sigmoid(np.maximum(right, left))
        shares = np.where(right_lung | left_lung, np.maximum(shares, 0.51), np.minimum(shares, 0.49))
        return cls(shares, right_lung, left_lung, _organ(heart > 0), _over_the_crop(lungs))

    @cached_property
    def has_both_lungs(self) -> bool:
        return bool(self.right.any() and self.left.any())

    @cached_property
    def is_measurable(self) -> bool:
        """Whether the heart is in one piece, and the two lung masks agree on where the lungs are."""
        seen = self.right | self.left
        shared, total = np.count_nonzero(seen & self.located), np.count_nonzero(seen) + np.count_nonzero(self.located)
        hearts = cv2.findContours(self.heart.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return self.has_both_lungs and len(hearts) == 1 and bool(2 * shared >= _LEAST_DICE * total)

    @property
    def seems_mirrored(self) -> bool:
        """Whether the heart lies to the patient's right, which far more often means a flipped picture."""
        if not self.is_measurable:
            return False
        heart, lungs = Box.around(self.heart), Box.around(self.right | self.left)
        return (heart.left + heart.right - lungs.left - lungs.right) / 2 < -_MIRRORED_HEART * lungs.width

    @cached_property
    def lungs(self) -> np.ndarray:
        """All that either mask takes for lung, since each can leave out a diseased part."""
        return self.right | self.left | self.located

    @cached_property
    def extent(self) -> Box:
        return Box.around(self.lungs)

    @cached_property
    def lung_field(self) -> np.ndarray:
        """Where a finding in a lung can lie."""
        return cv2.dilate(self.lungs.view(np.uint8), _LUNG_MARGIN).view(bool) | self._unseen_half

    @cached_property
    def pleural_field(self) -> np.ndarray:
        """Where fluid or air can lie: in and beside the lungs, and below what is left of them."""
        field = cv2.dilate(self.lungs.view(np.uint8), _PLEURAL_MARGIN)
        # A lung that air has collapsed, or fluid has lifted, leaves the rest of the chest's outline to the other one.
        mirror = np.array([[-1, 0, 2 * self.midline_px - 1], [0, 1, 0]], np.float32)
        field = np.maximum(field, cv2.warpAffine(field, mirror, field.shape, flags=cv2.INTER_NEAREST))
        return np.maximum.accumulate(field, axis=0).view(bool) | self._unseen_half

    @cached_property
    def midline_px(self) -> int:
        """The column that parts the patient's right from the left."""
        if not self.has_both_lungs:
            return GRID_PX // 2
        return round(GRID_PX * (Box.around(self.right).right + Box.around(self.left).left) / 2)

    def half(self, side: Side) -> np.ndarray:
        half = np.zeros((GRID_PX, GRID_PX), bool)
        half[:, : self.midline_px] = True
        return half if side == "right" else ~half

    def zone_of(self, region: np.ndarray) -> Zone:
        """Names the third of the lungs' height that holds most of a region."""
        rows = np.count_nonzero(region, axis=1)
        heights = ((np.arange(GRID_PX) + 0.5) / GRID_PX - self.extent.top) / self.extent.height
        areas = np.bincount(np.clip(heights * 3, 0, 2).astype(int), rows, minlength=3)
        is_tall = np.count_nonzero(rows) > _TALL_REGION * self.extent.height * GRID_PX
        return "several" if is_tall and areas.max() < _MAIN_ZONE * areas.sum() else _ZONES[int(areas.argmax())]

    @cached_property
    def _unseen_half(self) -> np.ndarray:
        """Where a lung belongs that does not show at all, as when disease fills it."""
        unseen = np.zeros((GRID_PX, GRID_PX), bool)
        rows = self.extent.slices(unseen.shape)[0]
        for half in (self.half("right"), self.half("left")):
            if np.count_nonzero(self.lungs & half) < _SMALLEST_PIECE * np.count_nonzero(self.lungs):
                unseen[rows] |= half[rows]
        return unseen


class OrganMapper:
    def __init__(self, bundle: Bundle) -> None:
        self._graph, self._names = Graph(bundle), bundle.maps

    def maps(self, picture: np.ndarray, crop: Box) -> Maps:
        return dict(zip(self._names, cv2.split(self._graph.run(picture, crop)), strict=True))


def _organ(mask: np.ndarray) -> np.ndarray:
    """Drops specks, and fills holes."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    least = max(_SMALLEST_ORGAN * mask.size, _SMALLEST_PIECE * max(areas, default=0))
    kept = [contour for contour, area in zip(contours, areas, strict=True) if area >= least]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), kept, -1, (1,), cv2.FILLED).view(bool)


def _over_the_crop(lungs: Lungs) -> np.ndarray:
    crop, box, (rows, columns) = lungs.crop, lungs.box, lungs.shares.shape
    across, down = columns * crop.width / box.width / GRID_PX, rows * crop.height / box.height / GRID_PX
    left, top = columns * (crop.left - box.left) / box.width, rows * (crop.top - box.top) / box.height
    to_mask = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(lungs.shares, to_mask, (GRID_PX, GRID_PX), flags=how) > 0.5
