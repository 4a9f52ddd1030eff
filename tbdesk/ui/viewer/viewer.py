"""One study on screen: a film, or a scan in one plane or three."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollBar, QWidget

from tbdesk.desk.worklist.viewing import AXIAL, CORONAL, SAGITTAL, Viewing
from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.viewer.canvas import Canvas
from tbdesk.ui.viewer.painting import Layers

ALL_PLANES = 3
LAYOUTS = {AXIAL: tr("Axial"), CORONAL: tr("Coronal"), SAGITTAL: tr("Sagittal"), ALL_PLANES: tr("Three planes")}


class Viewer(QWidget):
    changed = Signal()
    touched = Signal()

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self.viewing: Viewing | None = None
        self.planes = AXIAL
        self.canvases = [Canvas(axis, layers) for axis in range(3)]
        self.active = self.canvases[AXIAL]
        self._bars = [QScrollBar(Qt.Orientation.Vertical) for _ in self.canvases]
        self._panes = [
            widgets.holder(widgets.row(canvas, bar, spacing=0))
            for canvas, bar in zip(self.canvases, self._bars, strict=True)
        ]
        self._others = widgets.holder(widgets.row(self._panes[CORONAL], self._panes[SAGITTAL], spacing=3))
        layout = widgets.column(spacing=3)
        layout.addWidget(self._panes[AXIAL], 3)
        layout.addWidget(self._others, 2)
        self.setLayout(layout)
        for canvas, bar in zip(self.canvases, self._bars, strict=True):
            canvas.changed.connect(self.refresh)
            canvas.touched.connect(lambda canvas=canvas: self._touch(canvas))
            bar.actionTriggered.connect(
                lambda _, canvas=canvas, bar=bar: self._scroll(canvas.axis, bar.sliderPosition())
            )
        self.show_study(None)

    def show_study(self, viewing: Viewing | None, caption: str = "", message: str = "") -> None:
        self.viewing = viewing
        for canvas in self.canvases:
            canvas.show_study(viewing, caption if canvas.axis == AXIAL else "", message)
        self.show_planes(self.planes)

    def show_planes(self, planes: int) -> None:
        self.planes = planes
        shown = planes if self.viewing and self.viewing.is_volume else AXIAL
        for axis, pane in enumerate(self._panes):
            pane.setVisible(shown in (axis, ALL_PLANES))
        self._others.setVisible(shown != AXIAL)
        self.active = self.canvases[shown % ALL_PLANES]
        self.active.layers.crosshair = planes == ALL_PLANES
        self.refresh()

    def reset(self) -> None:
        if self.viewing:
            self.viewing.reset()
        for canvas in self.canvases:
            canvas.reset_view()
        self.refresh()

    def refresh(self) -> None:
        viewing = self.viewing
        for canvas, bar in zip(self.canvases, self._bars, strict=True):
            bar.setVisible(bool(viewing and viewing.shape[canvas.axis] > 1))
            if viewing:
                bar.setInvertedAppearance(viewing.is_volume)
                bar.setMaximum(viewing.shape[canvas.axis] - 1)
                bar.setValue(viewing.cursor[canvas.axis])
            canvas.update()
        self.changed.emit()

    def _touch(self, canvas: Canvas) -> None:
        self.active = canvas
        self.touched.emit()

    def _scroll(self, axis: int, index: int) -> None:
        if self.viewing:
            self.viewing.go_to(axis, index)
            self.refresh()
