"""The toolbar's fold-out for how a study is shown: presets, its window over a histogram, filters and slabs."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QWidget

from tbdesk.desk.worklist.viewing import SLABS
from tbdesk.domain.language import tr
from tbdesk.imaging.rendering import FILTERS
from tbdesk.ui import widgets
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.theme import ACCENT, QUIET, SURFACE
from tbdesk.ui.viewer.viewer import LAYOUTS
from tbdesk.ui.wording import titles

_SLAB_MM = (5.0, 10.0, 20.0, 40.0)


class ContrastPanel(QWidget):
    def __init__(self, case: CasePanel) -> None:
        super().__init__()
        self._case = case
        self.preset = widgets.Choice()
        self.preset.setPlaceholderText(tr("Custom"))
        self.preset.chosen.connect(self.pick_preset)
        self.filter = widgets.Choice(titles(FILTERS))
        self.planes = widgets.Choice(LAYOUTS)
        self.slab = widgets.Choice(titles(SLABS))
        self.slab_mm = widgets.Choice({size: tr("{thickness:g} mm", thickness=size) for size in _SLAB_MM})
        for name in ("filter", "slab", "slab_mm"):
            getattr(self, name).chosen.connect(partial(self._set, name))
        self.planes.chosen.connect(lambda planes: case.active.show_planes(planes))
        self.region: Any = None
        self._bars: Any = None
        self._presets: object = None
        self._plot_place = widgets.holder(widgets.column())
        self._plot_place.setFixedHeight(110)
        form = QFormLayout()
        for title, choice in (
            (tr("Preset"), self.preset),
            (tr("Filter"), self.filter),
            (tr("CT plane"), self.planes),
            (tr("CT slab"), self.slab),
            (tr("Slab thickness"), self.slab_mm),
        ):
            form.addRow(title, choice)
        hint = tr(
            "Left drag: brightness and contrast. Middle or Shift drag: move. "
            "Right drag or Ctrl and wheel: zoom. Wheel: slices. Keys 1 to 9: presets."
        )
        self.setLayout(widgets.column(self._plot_place, form, widgets.label(hint, "quiet"), margin=10))
        self.setFixedWidth(340)
        case.viewing_changed.connect(self._show)

    def pick_preset(self, index: int) -> None:
        if (viewing := self._case.active.viewing) and index < len(viewing.presets):
            viewing.chosen_curve = viewing.presets[index]
            self._case.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if self.region is None:
            self._build_histogram()
        self._show()

    def _build_histogram(self) -> None:
        import pyqtgraph  # Slow to load, so it waits until the panel is first opened.

        plot = pyqtgraph.PlotWidget(background=SURFACE, enableMenu=False)
        plot.hideAxis("left")
        plot.hideButtons()
        plot.setMouseEnabled(False, False)
        self._bars = plot.plot(stepMode="center", fillLevel=0, brush=QUIET, pen=None)
        self.region = pyqtgraph.LinearRegionItem(pen=ACCENT, brush=f"{ACCENT}30", hoverBrush=f"{ACCENT}40")
        plot.addItem(self.region, ignoreBounds=True)
        self.region.sigRegionChanged.connect(self._take_region)
        if layout := self._plot_place.layout():
            layout.addWidget(plot)

    def _take_region(self) -> None:
        low, high = self.region.getRegion()
        if (viewing := self._case.active.viewing) and high > low:
            viewing.chosen_curve = replace(viewing.curve, level=(low + high) / 2, width=high - low, name=tr("Custom"))
            self._case.refresh()

    def _set(self, name: str, value: object) -> None:
        if viewing := self._case.active.viewing:
            setattr(viewing, name, value)
            self._case.refresh()

    def _show(self) -> None:
        if not self.isVisible() or self.region is None:
            return
        viewing = self._case.active.viewing
        self.setEnabled(viewing is not None)
        if viewing is None:
            return
        # The presets stand for the study, or for one image of a stack, without keeping its pixels alive.
        if viewing.presets is not self._presets:
            self._presets = viewing.presets
            self.preset.offer({index: f"{index + 1}  {tr(curve.name)}" for index, curve in enumerate(viewing.presets)})
            counts, edges = np.histogram(viewing.film(0).sample(), bins=128)
            self._bars.setData(edges, np.sqrt(counts))
        curve = viewing.curve
        self.preset.show_value(viewing.presets.index(curve) if curve in viewing.presets else None)
        self.planes.show_value(self._case.active.planes)
        for name in ("filter", "slab", "slab_mm"):
            getattr(self, name).show_value(getattr(viewing, name))
        for choice in (self.planes, self.slab, self.slab_mm):
            choice.setEnabled(viewing.is_volume)
        with QSignalBlocker(self.region):
            self.region.setRegion((curve.level - curve.width / 2, curve.level + curve.width / 2))
