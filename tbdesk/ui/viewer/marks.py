"""Draws what screening found: thin outlines with their names, the heart ratio, and a scan's possible cavities."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF, QTransform

from tbdesk.desk.worklist.viewing import Viewing
from tbdesk.domain.findings import Finding, HeartRatio
from tbdesk.domain.language import tr
from tbdesk.ui.theme import FINDING_COLOUR, HEART_COLOUR, finding_colour
from tbdesk.ui.viewer.painting import Layers

_GAP_PX = 14
_TICK_PX = 5
_RING_MARGIN_MM = 6
_SHADE = QColor(0, 0, 0, 120)


def draw_marks(painter: QPainter, viewing: Viewing, axis: int, transform: QTransform, layers: Layers) -> None:
    if layers.is_blind:
        return
    tags = _Tags(painter)
    rows, columns = viewing.film(axis).pixels.shape
    from_shares = QTransform.fromScale(columns, rows) * transform
    if layers.heart and viewing.heart:
        _draw_heart(painter, tags, viewing.heart, viewing.large_heart_from, from_shares)
    if layers.findings:
        _draw_findings(painter, tags, viewing.findings, from_shares)
        _draw_cavities(painter, tags, viewing, axis, transform)
    tags.draw()


class _Tags:
    """Names, each set beside its outline so that it hides neither the lesion nor another name."""

    def __init__(self, painter: QPainter) -> None:
        self._painter = painter
        self._placed: list[tuple[QRectF, str, str, QPointF | None]] = []

    def fits_beside(self, point: QPointF, goes_left: bool, text: str) -> bool:
        room = point.x() if goes_left else self._painter.window().width() - point.x()
        return self._box(text).width() + _TICK_PX <= room

    def beside(self, point: QPointF, goes_left: bool, text: str, colour: str) -> None:
        box = self._box(text)
        box.moveCenter(point + QPointF((box.width() / 2 + _GAP_PX) * (-1 if goes_left else 1), 0))
        self._place(box, text, colour, point)

    def under(self, point: QPointF, text: str, colour: str) -> None:
        box = self._box(text)
        box.moveCenter(point + QPointF(0, box.height()))
        self._place(box, text, colour, None)

    def draw(self) -> None:
        painter = self._painter
        for box, _, colour, point in self._placed:
            if point is not None and not box.contains(point):
                painter.setPen(QPen(QColor(colour), 1))
                painter.drawLine(point, QPointF(min(max(point.x(), box.left()), box.right()), box.center().y()))
        for box, text, colour, _ in self._placed:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(0, 0, 0, 190))
            painter.drawRoundedRect(box, 4, 4)
            painter.setPen(QColor(colour))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
        painter.setBrush(Qt.BrushStyle.NoBrush)

    def _box(self, text: str) -> QRectF:
        metrics = self._painter.fontMetrics()
        return QRectF(0, 0, metrics.horizontalAdvance(text) + 12, metrics.height() + 3)

    def _place(self, box: QRectF, text: str, colour: str, point: QPointF | None) -> None:
        screen = QRectF(self._painter.window())
        if not screen.contains(box.center() if point is None else point):
            return
        box.moveLeft(min(max(box.left(), 2), screen.right() - box.width() - 2))
        while other := next((placed for placed, *_ in self._placed if placed.intersects(box)), None):
            box.moveTop(other.bottom() + 2)
        self._placed.append((box, text, colour, point))


def _pens(colour: str, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> list[QPen]:
    """A dark line goes under the coloured one, so that it shows over bone too."""
    return [QPen(_SHADE, width + 1.6), QPen(QColor(colour), width, style)]


def _draw_findings(painter: QPainter, tags: _Tags, findings: Sequence[Finding], from_shares: QTransform) -> None:
    middle = from_shares.map(QPointF(0.5, 0.5)).x()
    for finding in findings:
        named, colour = set(), finding_colour(finding.kind)
        for region in finding.regions:
            points = [from_shares.map(QPointF(*point)) for point in region.outline]
            outline = QPolygonF(points)
            for pen in _pens(colour, 1.3):
                painter.setPen(pen)
                painter.drawPolygon(outline)
            if region.side not in named:  # One name for each lung is enough, however many patches it has.
                named.add(region.side)
                goes_left = outline.boundingRect().center().x() < middle
                outermost = (min if goes_left else max)(points, key=QPointF.x)
                if tags.fits_beside(outermost, goes_left, finding.title):
                    tags.beside(outermost, goes_left, finding.title, colour)
                else:
                    tags.under(max(points, key=QPointF.y), finding.title, colour)


def _draw_heart(
    painter: QPainter, tags: _Tags, heart: HeartRatio, limit: float | None, from_shares: QTransform
) -> None:
    lines = [from_shares.map(QLineF(QPointF(*start), QPointF(*end))) for start, end in (heart.heart, heart.chest)]
    for line in filter(QLineF.length, lines):
        normal = line.normalVector().unitVector()
        tick = QPointF(normal.dx(), normal.dy()) * _TICK_PX
        for pen in _pens(HEART_COLOUR, 1, Qt.PenStyle.DashLine):
            painter.setPen(pen)
            painter.drawLines([line, *(QLineF(end - tick, end + tick) for end in (line.p1(), line.p2()))])
    if limit is None:
        text = tr("Heart ratio {ratio:.2f} (not judged)", ratio=heart.ratio)
    else:
        text = tr("Heart ratio {ratio:.2f} (large from {limit:.2f})", ratio=heart.ratio, limit=limit)
    tags.under(max((line.center() for line in lines), key=QPointF.y), text, HEART_COLOUR)


def _draw_cavities(painter: QPainter, tags: _Tags, viewing: Viewing, axis: int, transform: QTransform) -> None:
    down_mm, across_mm = viewing.film(axis).spacing_mm or (1.0, 1.0)
    for cavity, is_accepted in viewing.cavities:
        if viewing.distance_mm(axis, cavity.place) > cavity.diameter_mm / 2:
            continue
        radius = cavity.diameter_mm / 2 + _RING_MARGIN_MM
        ring = QRectF(0, 0, 2 * radius / across_mm, 2 * radius / down_mm)
        ring.moveCenter(QPointF(*viewing.in_plane(axis, cavity.place)))
        ring = transform.mapRect(ring)
        for pen in _pens(FINDING_COLOUR, 1.3, Qt.PenStyle.SolidLine if is_accepted else Qt.PenStyle.DashLine):
            painter.setPen(pen)
            painter.drawEllipse(ring)
        goes_left = ring.center().x() < painter.window().center().x()
        edge = QPointF(ring.left() if goes_left else ring.right(), ring.center().y())
        tags.beside(edge, goes_left, tr("Cavity") if is_accepted else tr("Possible cavity"), FINDING_COLOUR)
