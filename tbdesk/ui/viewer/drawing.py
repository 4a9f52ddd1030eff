"""The tools that the left button can hold: ruler, lesion box and polygon, brush and eraser."""

import math
from collections import defaultdict

import cv2
import numpy as np
from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from tbdesk.desk.worklist.viewing import AXIAL
from tbdesk.domain.annotations import LESION_KINDS, Lesion
from tbdesk.domain.language import tr
from tbdesk.imaging.film import Film
from tbdesk.ui.theme import LESION_COLOUR, RULER_COLOUR, TEXT
from tbdesk.ui.viewer.canvas import Canvas
from tbdesk.ui.viewer.grips import Grip, grip_at, handles, on_screen, rounded, under
from tbdesk.ui.viewer.painting import draw_text
from tbdesk.ui.viewer.viewer import Viewer

LESION_TOOLS = ("box", "polygon")
_GRAB_PX, _CLICK_PX = 8, 2
_BRUSH_PX = (2.0, 150.0)


class Drawing(QObject):
    lesions_drawn = Signal(list)
    mask_drawn = Signal(int)
    """With the slice that was painted."""
    refused = Signal(str)
    chosen_changed = Signal()

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.tool = "window"
        self.kind = LESION_KINDS[0]
        self.brush_px = 16.0
        """On the screen, so zooming in gives a finer brush."""
        self.lesions: list[Lesion] = []
        self.chosen = -1
        """The number of the lesion that keys and a drag from within act on."""
        self.proposal: Lesion | None = None
        """One of the model's outlines, shown as it would be accepted."""
        self.rulers: defaultdict[tuple[int, int], list[QLineF]] = defaultdict(list)
        self._points: list[QPointF] = []
        self._grabbed: Grip | None = None
        self._side = self._slice = 0
        for canvas in viewer.canvases:
            canvas.decorate = self._decorate
            canvas.pressed.connect(lambda point, canvas=canvas: self._press(canvas, point))
            canvas.dragged.connect(lambda point, canvas=canvas: self._drag(canvas, point))
            canvas.released.connect(lambda point, canvas=canvas: self._release(canvas, point))
            canvas.double_clicked.connect(self.finish_polygon)
            canvas.installEventFilter(self)

    @property
    def is_busy(self) -> bool:
        return self._grabbed is not None or (bool(self._points) and self.tool in ("brush", "eraser"))

    def hold(self, tool: str) -> None:
        self.finish_stroke()
        self.tool, self._points, self._grabbed = tool, [], None
        for canvas in self._viewer.canvases:
            canvas.has_tool = tool != "window"
            canvas.setCursor(Qt.CursorShape.CrossCursor if canvas.has_tool else Qt.CursorShape.ArrowCursor)
            canvas.update()

    def clear(self) -> None:
        self.rulers.clear()
        self._points, self._grabbed, self.chosen, self.proposal = [], None, -1, None

    def choose(self, number: int) -> None:
        self.chosen = number
        self.chosen_changed.emit()
        self._viewer.refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Lets the pointer show what a drag would do."""
        is_hover = event.type() == QEvent.Type.MouseMove and isinstance(event, QMouseEvent) and not event.buttons()
        if is_hover and self.tool in LESION_TOOLS and isinstance(watched, Canvas) and watched.viewing:
            assert isinstance(event, QMouseEvent)
            grip = self._grip_at(watched, watched.to_plane(event.position()))
            watched.setCursor(grip.cursor(watched.to_screen()) if grip else Qt.CursorShape.CrossCursor)
        return False

    def resize_brush(self, factor: float) -> None:
        self.brush_px = min(max(self.brush_px * factor, _BRUSH_PX[0]), _BRUSH_PX[1])
        self._viewer.refresh()

    def finish_stroke(self) -> None:
        if self._points and self.tool in ("brush", "eraser"):
            self._points = []
            self.mask_drawn.emit(self._slice)

    def finish_polygon(self) -> None:
        if self.tool == "polygon" and len(self._points) > 2:
            self._add_lesion()

    def _press(self, canvas: Canvas, point: QPointF) -> None:
        viewing = canvas.viewing
        assert viewing
        if self.tool != "ruler" and canvas.axis != AXIAL:
            self.refused.emit(tr("Lesions and masks are drawn on axial slices"))
            return
        if self._slice != viewing.cursor[canvas.axis]:
            self._slice, self._points = viewing.cursor[canvas.axis], []
        if self.tool in ("brush", "eraser"):
            if viewing.mask is None:
                self.refused.emit(tr("There is no lung mask to correct here yet"))
                return
            self._side = (
                0
                if self.tool == "eraser"
                else _nearest_side(viewing.mask[self._slice], point)
                if viewing.is_volume
                else 1
            )
            self._points = [point]
            self._drag(canvas, point)
        elif self.tool in LESION_TOOLS and (grip := self._grip_at(canvas, point)):
            self._grabbed = grip
            self.choose(grip.number)
        elif self.tool != "polygon":
            self._points = [point, point] if self.tool == "ruler" else [_inside(canvas, point)] * 2
        elif len(self._points) > 2 and _screen_distance(canvas, point, self._points[0]) < _GRAB_PX:
            self.finish_polygon()
        else:
            self._points.append(_inside(canvas, point))
        canvas.update()

    def _drag(self, canvas: Canvas, point: QPointF) -> None:
        assert canvas.viewing
        if self._grabbed:
            grip, (rows, columns) = self._grabbed, canvas.viewing.film(canvas.axis).pixels.shape
            # A click that only chooses a lesion must not shift it.
            if self.lesions[grip.number] != grip.lesion or _screen_distance(canvas, point, grip.start) > _CLICK_PX:
                self.lesions[grip.number] = grip.dragged_to(point, columns, rows)
        elif self._points and self.tool in ("brush", "eraser") and canvas.viewing.mask is not None:
            radius = self.brush_px / math.sqrt(abs(canvas.to_screen().determinant()))
            ends = [(math.floor(end.x()), math.floor(end.y())) for end in (self._points[-1], point)]
            cv2.line(
                canvas.viewing.mask[self._slice],
                ends[0],
                ends[1],
                (self._side,),
                min(max(1, round(2 * radius)), 30_000),
            )
            self._points = [point]
        elif self._points:
            self._points[-1] = point if self.tool == "ruler" else _inside(canvas, point)

    def _release(self, canvas: Canvas, point: QPointF) -> None:
        self._drag(canvas, point)
        if self._grabbed:
            grip, self._grabbed = self._grabbed, None
            if not self.lesions[grip.number].area:
                self.lesions[grip.number] = grip.lesion
            if self.lesions[grip.number] != grip.lesion:
                self.lesions_drawn.emit([lesion.tidied() for lesion in self.lesions])
        elif self.tool in ("ruler", "box") and self._points:
            if _screen_distance(canvas, *self._points) >= _GRAB_PX / 2:
                if self.tool == "ruler":
                    self.rulers[canvas.axis, self._slice].append(QLineF(self._points[0], self._points[1]))
                else:
                    self._add_lesion()
            elif self.tool == "box":
                self.choose(under(self._on_slice(canvas), point))
            self._points = []
        else:
            self.finish_stroke()

    def _add_lesion(self) -> None:
        lesion = Lesion(self.kind, tuple(map(rounded, self._points)), self._slice).tidied()
        self._points = []
        if lesion.area:
            self.choose(-1)  # The next key names the kind of the next lesion, and not of this one.
            self.lesions_drawn.emit([*self.lesions, lesion])

    def _on_slice(self, canvas: Canvas) -> dict[int, Lesion]:
        assert canvas.viewing
        index = canvas.viewing.cursor[AXIAL] if canvas.axis == AXIAL else None
        return {number: lesion for number, lesion in enumerate(self.lesions) if lesion.slice == index}

    def _grip_at(self, canvas: Canvas, point: QPointF) -> Grip | None:
        if self._points:
            return None
        return grip_at(self._on_slice(canvas), self.chosen, point, canvas.to_screen(), _GRAB_PX)

    def _decorate(self, canvas: Canvas, painter: QPainter) -> None:
        assert canvas.viewing
        transform, index = canvas.to_screen(), canvas.viewing.cursor[canvas.axis]
        points = self._points if canvas is self._viewer.active and index == self._slice else []
        for line in [
            *self.rulers[canvas.axis, index],
            *([QLineF(points[0], points[1])] if points and self.tool == "ruler" else []),
        ]:
            painter.setPen(QPen(QColor(RULER_COLOUR), 1.5))
            painter.drawLine(transform.map(line))
            _tag(painter, transform.map(line.p2()), length_text(canvas.viewing.film(canvas.axis), line), RULER_COLOUR)
        if canvas.axis != AXIAL:
            return
        self._draw_lesions(canvas, painter)
        if points and self.tool in LESION_TOOLS:
            unfinished = Lesion("", tuple(map(rounded, points)), index)
            painter.setPen(QPen(QColor(LESION_COLOUR), 1.5))
            if self.tool == "box":
                painter.drawPolygon(on_screen(unfinished.outline, transform))
            else:
                painter.drawPolyline(on_screen(unfinished.points, transform))
                for point in points:
                    painter.drawEllipse(transform.map(point), 3, 3)
        if self.tool in ("brush", "eraser") and canvas.pointer is not None:
            painter.setPen(QColor(TEXT))
            painter.drawEllipse(canvas.pointer, self.brush_px, self.brush_px)

    def _draw_lesions(self, canvas: Canvas, painter: QPainter) -> None:
        transform = canvas.to_screen()
        if self.proposal:
            painter.setPen(QPen(QColor(LESION_COLOUR), 2, Qt.PenStyle.DashLine))
            painter.drawPolygon(on_screen(self.proposal.outline, transform))
        for number, lesion in self._on_slice(canvas).items():
            outline = on_screen(lesion.outline, transform)
            painter.setPen(QPen(QColor(LESION_COLOUR), 2.5 if number == self.chosen else 1.5))
            painter.drawPolygon(outline)
            if self.tool in LESION_TOOLS:
                side = 8 if number == self.chosen else 5
                for place in handles(lesion):
                    centre = transform.map(QPointF(*place))
                    painter.fillRect(QRectF(centre.x() - side / 2, centre.y() - side / 2, side, side), LESION_COLOUR)
            _tag(painter, outline.boundingRect().topLeft(), lesion.title, LESION_COLOUR)


def length_text(film: Film, line: QLineF) -> str:
    if film.spacing_mm is None:
        return tr("{length:.0f} px (no scale in the file)").format(length=line.length())
    length = tr("{spacing_mm:.1f} mm").format(
        spacing_mm=math.hypot(line.dy() * film.spacing_mm[0], line.dx() * film.spacing_mm[1])
    )
    return f"{length} ({film.spacing_note})" if film.spacing_note else length


def _nearest_side(sides: np.ndarray, point: QPointF) -> int:
    rows, columns = np.nonzero(sides)
    if len(rows):
        distances = np.hypot(rows - point.y(), columns - point.x())
        if distances.min() < sides.shape[1] / 10:
            return int(sides[rows[distances.argmin()], columns[distances.argmin()]])
    return 1 if point.x() < sides.shape[1] / 2 else 2


def _inside(canvas: Canvas, point: QPointF) -> QPointF:
    assert canvas.viewing
    rows, columns = canvas.viewing.film(canvas.axis).pixels.shape
    return QPointF(min(max(point.x(), 0), columns), min(max(point.y(), 0), rows))


def _screen_distance(canvas: Canvas, first: QPointF, second: QPointF) -> float:
    return canvas.to_screen().map(QLineF(first, second)).length()


def _tag(painter: QPainter, at: QPointF, text: str, colour: str) -> None:
    width = painter.fontMetrics().horizontalAdvance(text)
    left = max(4, min(round(at.x()) + 4, painter.window().width() - width - 4))
    draw_text(painter, QRect(left, max(0, round(at.y()) - 20), width + 8, 20), Qt.AlignmentFlag.AlignLeft, text, colour)
