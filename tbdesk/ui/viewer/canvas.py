"""Draws one plane of a study, and turns the mouse into window, pan, zoom and slice."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.viewing import Viewing
from tbdesk.domain.language import tr
from tbdesk.ui.viewer.marks import draw_marks
from tbdesk.ui.viewer.painting import Layers, PlanePainter, draw_captions

_ZOOM_RANGE = (0.2, 64.0)
_DRAG_PX_FOR_A_WINDOW = 400
_CLICK_PX = 4
_WHEEL_STEP = 120
_Button, _Modifier = Qt.MouseButton, Qt.KeyboardModifier


class Canvas(QWidget):
    changed = Signal()
    """The window or the cursor, which all planes share."""
    touched = Signal()
    # For the drawing tools, in the plane's pixels.
    pressed = Signal(QPointF)
    dragged = Signal(QPointF)
    released = Signal(QPointF)
    double_clicked = Signal()

    def __init__(self, axis: int, layers: Layers) -> None:
        super().__init__()
        self.axis = axis
        self.layers = layers
        self.viewing: Viewing | None = None
        self.caption = ""
        self.message = ""
        self.has_tool = False
        self.left_button_pans = False
        self.decorate: Callable[[Canvas, QPainter], None] = lambda canvas, painter: None
        self.pointer: QPointF | None = None
        self._painter = PlanePainter()
        self._drag = ""
        self._pressed_at = self._last = QPointF()
        self._wheel = 0
        self.reset_view()
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(120, 120)

    def show_study(self, viewing: Viewing | None, caption: str = "", message: str = "") -> None:
        self.viewing, self.caption, self.message, self._drag = viewing, caption, message, ""
        self._painter = PlanePainter()
        self.reset_view()

    def reset_view(self) -> None:
        self.zoom, self._pan, self._turn = 1.0, QPointF(), QTransform()
        self.update()

    def turn(self, by: QTransform) -> None:
        """A quarter turn or a flip, as seen on the screen."""
        self._turn, self._pan = self._turn * by, by.map(self._pan)
        self.update()

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        factor = min(max(self.zoom * factor, _ZOOM_RANGE[0]), _ZOOM_RANGE[1]) / self.zoom
        fixed = QPointF() if about is None else about - QRectF(self.rect()).center()
        self.zoom, self._pan = self.zoom * factor, fixed + (self._pan - fixed) * factor
        self.update()

    def to_screen(self) -> QTransform:
        """From the plane's pixels, in true proportions."""
        assert self.viewing
        film = self.viewing.film(self.axis)
        rows, columns = film.pixels.shape
        down, across = film.spacing_mm or (1.0, 1.0)
        placed = QTransform.fromTranslate(-columns / 2, -rows / 2) * QTransform.fromScale(across, down) * self._turn
        extent = placed.mapRect(QRectF(0, 0, columns, rows))
        scale = self.zoom * min(self.width() / extent.width(), self.height() / extent.height())
        centre = QRectF(self.rect()).center() + self._pan
        return placed * QTransform.fromScale(scale, scale) * QTransform.fromTranslate(centre.x(), centre.y())

    def to_plane(self, point: QPointF) -> QPointF:
        return self.to_screen().inverted()[0].map(point)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if self.viewing is None:
                painter.drawText(
                    self.rect().adjusted(30, 0, -30, 0),
                    Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap,
                    self.message,
                )
                return
            transform = self.to_screen()
            self._painter.paint(
                painter, self.viewing, self.axis, transform, self.layers, is_hurried=self._drag == "window"
            )
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_marks(painter, self.viewing, self.axis, transform, self.layers)
            self.decorate(self, painter)
            draw_captions(
                painter, self.viewing, self.axis, transform, self.layers, self.caption, self.zoom, self.pointer
            )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.viewing is None or self._drag:
            return
        self.touched.emit()
        self._pressed_at = self._last = event.position()
        if event.button() == _Button.RightButton:
            self._drag = "zoom"
        elif (
            event.button() == _Button.MiddleButton
            or event.modifiers() & _Modifier.ShiftModifier
            or self.left_button_pans
        ):
            self._drag = "pan"
        elif event.modifiers() & _Modifier.ControlModifier:
            self._drag = "crosshair"
        elif self.has_tool:
            self._drag = "tool"
            self.pressed.emit(self.to_plane(event.position()))
        else:
            self._drag = "click"

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.viewing is None:
            return
        self.pointer = event.position()
        if self._drag == "click" and (self.pointer - self._pressed_at).manhattanLength() > _CLICK_PX:
            self._drag = "window"
        moved = self.pointer - self._last
        if self._drag != "click":
            self._last = self.pointer
        match self._drag:
            case "window":
                self.move_window(moved)
            case "pan":
                self.pan_by(moved)
            case "zoom":
                self.zoom_by(math.exp(-moved.y() / 150), self._pressed_at)
            case "crosshair":
                self._move_crosshair(self.viewing, self.pointer)
            case "tool":
                self.dragged.emit(self.to_plane(self.pointer))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            return
        drag, self._drag = self._drag, ""
        if self.viewing and drag == "tool":
            self.released.emit(self.to_plane(event.position()))
        elif self.viewing and drag in ("click", "crosshair"):
            self._move_crosshair(self.viewing, event.position())
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.double_clicked.emit()

    def leaveEvent(self, event: object) -> None:
        self.pointer = None
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.viewing is None or self._drag == "tool":
            return
        self.touched.emit()
        if event.modifiers() & _Modifier.ControlModifier or self.viewing.shape[self.axis] == 1:
            self.zoom_by(1.2 ** (event.angleDelta().y() / _WHEEL_STEP), event.position())
            return
        # A touchpad sends parts of a step.
        self._wheel += event.angleDelta().y()
        steps = int(self._wheel / _WHEEL_STEP)
        self._wheel -= steps * _WHEEL_STEP
        self.step(steps)

    def step(self, up: int) -> None:
        """Up is towards the head in a scan, and back towards the first image in a stack."""
        if self.viewing and self._drag != "tool":
            self.viewing.go_to(self.axis, self.viewing.cursor[self.axis] + (up if self.viewing.is_volume else -up))
            self.changed.emit()

    def pan_by(self, moved: QPointF) -> None:
        self._pan += moved
        self.update()

    def move_window(self, moved: QPointF) -> None:
        """Right widens and down darkens."""
        if (viewing := self.viewing) is None:
            return
        curve = viewing.curve
        darker = -1 if viewing.film(self.axis).low_is_white != viewing.is_inverted else 1
        level = curve.level + darker * moved.y() * curve.width / _DRAG_PX_FOR_A_WINDOW
        width = float(np.clip(curve.width * math.exp(moved.x() / _DRAG_PX_FOR_A_WINDOW), 1e-3, 1e7))
        viewing.chosen_curve = replace(curve, level=level, width=width, name=tr("Custom"))
        self.changed.emit()

    def _move_crosshair(self, viewing: Viewing, point: QPointF) -> None:
        if viewing.is_volume:
            place = self.to_plane(point)
            viewing.move_crosshair(self.axis, place.x(), place.y())
            self.changed.emit()
