"""How the study is shown: its window over a histogram, filters, planes and slabs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.viewing import SLABS
from tbdesk.domain.language import tr
from tbdesk.imaging.rendering import FILTERS
from tbdesk.ui import widgets
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.theme import ACCENT, QUIET, SURFACE
from tbdesk.ui.viewer.viewer import LAYOUTS
from tbdesk.ui.wording import titles

_SLAB_MM = (5.0, 10.0, 20.0, 40.0)


class PresetChoice(widgets.Choice):
    def __init__(self, case: CasePanel) -> None:
        super().__init__()
        self._case = case
        self.setPlaceholderText(tr("Custom"))
        self.setToolTip(tr("Window presets; the number keys pick them"))
        self._presets: object = None
        self.chosen.connect(self.pick)
        case.viewing_changed.connect(self._show)

    def pick(self, index: int) -> None:
        if (viewing := self._case.active.viewing) and index < len(viewing.presets):
            viewing.chosen_curve = viewing.presets[index]
            self._case.refresh()

    def _show(self) -> None:
        viewing = self._case.active.viewing
        presets = viewing.presets if viewing else None
        self.setEnabled(viewing is not None)
        if presets is not self._presets:
            self._presets = presets
            self.offer({index: f"{index + 1}  {curve.name}" for index, curve in enumerate(presets or [])})
        self.show_value(presets.index(viewing.curve) if viewing and presets and viewing.curve in presets else None)


class ViewPanel(QWidget):
    def __init__(self, case: CasePanel, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._case = case
        self.filter, self.planes, self.slab = (
            widgets.Choice(titles(FILTERS)),
            widgets.Choice(LAYOUTS),
            widgets.Choice(titles(SLABS)),
        )
        self.slab_mm = widgets.Choice(
            {thickness: tr("{thickness:g} mm").format(thickness=thickness) for thickness in _SLAB_MM}
        )
        for name in ("filter", "slab", "slab_mm"):
            getattr(self, name).chosen.connect(lambda value, name=name: self._set(name, value))
        self.planes.chosen.connect(lambda planes: case.active.show_planes(planes))
        self._plot_place = widgets.column()
        self.region: Any = None
        self._bars: Any = None
        self._plotted: object = None
        self._scan = widgets.holder(
            widgets.column(
                widgets.heading(tr("CT")),
                self.planes,
                widgets.row(self.slab, self.slab_mm),
                widgets.action_button(actions["load_mask"]),
            )
        )

        def buttons(*names: str) -> widgets.Part:
            return widgets.row(*(widgets.action_button(actions[name]) for name in names))

        self.setLayout(
            widgets.column(
                widgets.heading(tr("Window")),
                self._plot_place,
                widgets.row(self.filter, buttons("invert")),
                widgets.heading(tr("Orientation")),
                buttons("rotate", "flip_across", "flip_down"),
                widgets.heading(tr("Overlays and tools")),
                buttons("fill", "text"),
                buttons("ruler", "compare"),
                self._scan,
                widgets.label(
                    tr(
                        "Left drag: window and level. Middle or Shift drag: pan. "
                        "Right drag or Ctrl and wheel: zoom. Wheel: slices. Click: crosshair."
                    ),
                    "quiet",
                ),
                None,
                margin=10,
            )
        )
        case.viewing_changed.connect(self._show)

    def showEvent(self, event: QShowEvent) -> None:
        if self.region is None:
            self._build_histogram()
        self._show()

    def cycle(self, choice: widgets.Choice) -> None:
        self._show_choices()
        choice.setCurrentIndex((choice.currentIndex() + 1) % choice.count())
        choice.chosen.emit(choice.value)

    def _build_histogram(self) -> None:
        import pyqtgraph  # Slow to load, so it waits until this tab is first opened.

        plot = pyqtgraph.PlotWidget(background=SURFACE, enableMenu=False)
        plot.setFixedHeight(120)
        plot.hideAxis("left")
        plot.hideButtons()
        plot.setMouseEnabled(False, False)
        self._bars = plot.plot(stepMode="center", fillLevel=0, brush=QUIET, pen=None)
        self.region = pyqtgraph.LinearRegionItem(pen=ACCENT, brush=f"{ACCENT}30", hoverBrush=f"{ACCENT}40")
        plot.addItem(self.region, ignoreBounds=True)
        self.region.sigRegionChanged.connect(self._take_region)
        self._plot_place.addWidget(plot)

    def _take_region(self) -> None:
        low, high = self.region.getRegion()
        if (viewing := self._case.active.viewing) and high > low:
            viewing.chosen_curve = replace(viewing.curve, level=(low + high) / 2, width=high - low, name=tr("Custom"))
            self._case.refresh()

    def _set(self, name: str, value: object) -> None:
        if (viewing := self._case.active.viewing) and (name == "filter" or viewing.is_volume):
            setattr(viewing, name, value)
            self._case.refresh()

    def _show_choices(self) -> None:
        viewer = self._case.active
        self.planes.show_value(viewer.planes)
        for name in ("filter", "slab", "slab_mm") if viewer.viewing else ():
            getattr(self, name).show_value(getattr(viewer.viewing, name))

    def _show(self) -> None:
        if not self.isVisible() or self.region is None:
            return
        viewing = self._case.active.viewing
        self._scan.setVisible(bool(viewing and viewing.is_volume))
        self._show_choices()
        # The presets stand for the study, or for one image of a stack, without keeping its pixels alive.
        plotted = viewing.presets if viewing else None
        if plotted is not self._plotted:
            self._plotted = plotted
            counts, edges = np.histogram(viewing.film(0).sample() if viewing else [], bins=128)
            self._bars.setData(edges, np.sqrt(counts))
        if viewing:
            curve = viewing.curve
            self.region.blockSignals(True)
            self.region.setRegion((curve.level - curve.width / 2, curve.level + curve.width / 2))
            self.region.blockSignals(False)
