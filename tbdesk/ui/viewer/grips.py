"""Where a lesion can be taken hold of, and what dragging from there does to it."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QPolygonF, QTransform

from tbdesk.domain.annotations import Lesion

Point = tuple[float, float]
_Cursor = Qt.CursorShape
_RESIZE_CURSORS = (_Cursor.SizeHorCursor, _Cursor.SizeFDiagCursor, _Cursor.SizeVerCursor, _Cursor.SizeBDiagCursor)


class Grip(NamedTuple):
    number: int
    lesion: Lesion
    """As it was when it was taken hold of."""
    start: QPointF
    sides: tuple[int, int] = (0, 0)
    """Of a box, across and down: -1 is the left or the top side, 1 is the other, and 0 is neither."""
    corner: int | None = None
    """Of a polygon. With no corner and no side, the whole lesion moves."""
    is_new_corner: bool = False

    def dragged_to(self, point: QPointF, width: int, height: int) -> Lesion:
        x, y = rounded(QPointF(min(max(point.x(), 0), width), min(max(point.y(), 0), height)))
        if self.corner is not None:
            points = self.lesion.points
            rest = self.corner if self.is_new_corner else self.corner + 1
            return self.lesion._replace(points=(*points[: self.corner], (x, y), *points[rest:]))
        if self.sides == (0, 0):
            return moved(self.lesion, point.x() - self.start.x(), point.y() - self.start.y(), width, height)
        left, top, right, bottom = self.lesion.bounds
        across, down = self.sides
        first = (x if across < 0 else left, y if down < 0 else top)
        second = (x if across > 0 else right, y if down > 0 else bottom)
        return self.lesion._replace(points=(first, second)).tidied()

    def cursor(self, to_screen: QTransform) -> Qt.CursorShape:
        if self.sides == (0, 0):
            return _Cursor.SizeAllCursor if self.corner is None else _Cursor.PointingHandCursor
        outwards = to_screen.map(QLineF(0, 0, *self.sides))  # The film may be turned or flipped.
        return _RESIZE_CURSORS[round(math.degrees(math.atan2(outwards.dy(), outwards.dx())) / 45) % 4]


def grip_at(
    lesions: Mapping[int, Lesion], chosen: int, point: QPointF, to_screen: QTransform, reach_px: float
) -> Grip | None:
    """Any lesion is held by its outline. Only the chosen one is held from within, so one can be drawn in another."""
    for number in sorted(lesions, key=lambda number: (number != chosen, lesions[number].area)):
        lesion = lesions[number]
        corners, pointer = [to_screen.map(QPointF(*place)) for place in lesion.outline], to_screen.map(point)
        edges = [_distance(pointer, *ends) for ends in zip(corners, [*corners[1:], corners[0]], strict=True)]
        grip = Grip(number, lesion, point)
        is_held_within = number == chosen and _holds(lesion, point)
        # Inside a small lesion, every place is near its outline.
        extent = QPolygonF(corners).boundingRect()
        reach = min(reach_px, extent.width() / 4, extent.height() / 4) if is_held_within else reach_px
        if min(edges) < reach and len(lesion.points) == 2:
            top, right, bottom, left = edges
            return grip._replace(sides=(_nearer(left, right, reach), _nearer(top, bottom, reach)))
        if min(edges) < reach:
            distances = [QLineF(pointer, corner).length() for corner in corners]
            if min(distances) < reach:
                return grip._replace(corner=distances.index(min(distances)))
            return grip._replace(corner=edges.index(min(edges)) + 1, is_new_corner=True)
    if chosen in lesions and under(lesions, point) == chosen:
        return Grip(chosen, lesions[chosen], point)
    return None


def under(lesions: Mapping[int, Lesion], point: QPointF) -> int:
    """Returns the number of the smallest lesion around a point, or -1."""
    around = [number for number, lesion in lesions.items() if _holds(lesion, point)]
    return min(around, key=lambda number: lesions[number].area, default=-1)


def moved(lesion: Lesion, across: float, down: float, width: int, height: int) -> Lesion:
    """Moves a lesion whole, and no further than the film's edge."""
    left, top, right, bottom = lesion.bounds
    across, down = min(max(across, -left), width - right), min(max(down, -top), height - bottom)
    return lesion._replace(points=tuple(rounded(QPointF(x + across, y + down)) for x, y in lesion.points))


def stretched(lesion: Lesion, across: float, down: float, width: int, height: int) -> Lesion:
    """Moves a lesion's right side and its bottom, and scales the rest to fit."""
    left, top, right, bottom = lesion.bounds
    wider = (min(max(right + across, left + 1), width) - left) / max(right - left, 0.1)
    taller = (min(max(bottom + down, top + 1), height) - top) / max(bottom - top, 0.1)
    points = (QPointF(left + (x - left) * wider, top + (y - top) * taller) for x, y in lesion.points)
    return lesion._replace(points=tuple(map(rounded, points)))


def handles(lesion: Lesion) -> list[Point]:
    """Returns the corners, and for a box also the middle of each side."""
    corners = list(lesion.outline)
    if len(lesion.points) > 2:
        return corners
    sides = zip(corners, [*corners[1:], corners[0]], strict=True)
    return corners + [((x0 + x1) / 2, (y0 + y1) / 2) for (x0, y0), (x1, y1) in sides]


def on_screen(points: Iterable[Point], to_screen: QTransform) -> QPolygonF:
    return to_screen.map(QPolygonF([QPointF(*point) for point in points]))


def rounded(point: QPointF) -> Point:
    return round(point.x(), 1), round(point.y(), 1)


def _holds(lesion: Lesion, point: QPointF) -> bool:
    return on_screen(lesion.outline, QTransform()).containsPoint(point, Qt.FillRule.OddEvenFill)


def _nearer(first: float, second: float, reach: float) -> int:
    if min(first, second) >= reach:
        return 0
    return -1 if first < second else 1


def _distance(point: QPointF, start: QPointF, end: QPointF) -> float:
    """Returns how far a point is from the nearest place between two others."""
    along = end - start
    share = QPointF.dotProduct(point - start, along) / (QPointF.dotProduct(along, along) or 1)
    return QLineF(point, start + along * min(max(share, 0), 1)).length()
