"""What the pages of the Models screen share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pyqtgraph
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLayout, QProgressBar, QWidget

from tbdesk.desk.models.modelling import OnProgress
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.language import tr
from tbdesk.evaluation.descriptions import Description, Table
from tbdesk.jobs.progress import Progress
from tbdesk.ui import widgets
from tbdesk.ui.screen import Shell
from tbdesk.ui.session import Session
from tbdesk.ui.theme import ACCENT, QUIET, SURFACE

T = TypeVar("T")


def plot(x_title: str, y_title: str, unit_square: bool = False) -> tuple[Any, Any]:
    """Returns the widget and its first curve."""
    widget = pyqtgraph.PlotWidget(background=SURFACE, enableMenu=False, labels={"bottom": x_title, "left": y_title})
    widget.setMouseEnabled(False, False)
    widget.hideButtons()
    widget.setMinimumSize(180, 150)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.getPlotItem().setContentsMargins(4, 8, 12, 4)
    for side in ("bottom", "left"):
        widget.getAxis(side).setTextPen(QUIET)
        widget.getAxis(side).enableAutoSIPrefix(False)
    if unit_square:
        widget.setRange(xRange=(0, 1), yRange=(0, 1))
    return widget, widget.plot(pen=pyqtgraph.mkPen(ACCENT, width=2), antialias=True)


def dotted(curve: Any) -> None:
    curve.setSymbol("o")
    curve.setSymbolSize(6)
    curve.setSymbolBrush(ACCENT)


def number(value: float, low: float, high: float, suffix: str = "", decimals: int = 0) -> QDoubleSpinBox:
    box = QDoubleSpinBox(decimals=decimals, minimum=low, maximum=high, suffix=suffix)
    box.setValue(value)
    box.setKeyboardTracking(False)
    return box


def form(*rows: tuple[str, QWidget]) -> QFormLayout:
    """Puts a title above its field where a translation is too long to stand beside it."""
    layout = QFormLayout()
    layout.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
    layout.setContentsMargins(0, 0, 0, 0)
    for title, field in rows:
        layout.addRow(title, field)
    return layout


def side_panel(*parts: widgets.Part, width: int = 320) -> QWidget:
    layout = widgets.column(*parts)
    layout.setContentsMargins(0, 0, 8, 0)
    panel = widgets.scrolling(widgets.holder(layout))
    panel.setFixedWidth(width)
    return panel


def page(widget: QWidget, layout: QLayout) -> None:
    layout.setContentsMargins(0, 10, 0, 0)
    widget.setLayout(layout)


def progress_text(progress: Progress) -> str:
    if progress.total:
        return tr("{stage}: {done:,} of {total:,}", stage=tr(progress.stage), done=progress.done, total=progress.total)
    return f"{tr(progress.stage)}…"


def show_films(shell: Shell, study_ids: Iterable[str]) -> None:
    shell.show_screen("annotate")
    shell.session.change_query(
        scope=Scope.CHOSEN, chosen=frozenset(study_ids), outcome=None, text="", unread_only=False
    )


class WholeTable(widgets.Table):
    """A table that is as tall as its rows, so that only the page scrolls."""

    def fill(self, rows: Table) -> None:  # type: ignore[override]
        super().fill(rows)
        self.resizeColumnToContents(self.columnCount() - 1)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        height = self.horizontalHeader().sizeHint().height() + self.verticalHeader().length()
        self.setFixedHeight(height + 2 * self.frameWidth() + 2)


class DescriptionView(QWidget):
    """Shows a report as a headline, paragraphs and tables."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: Description = []
        self._column = widgets.column(spacing=8)
        self.setLayout(self._column)

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.shown if isinstance(part, str))

    def show_description(self, description: Description) -> None:
        if description == self.shown:
            return
        self.shown = description
        while item := self._column.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        for place, part in enumerate(description):
            if isinstance(part, str):
                label = widgets.label(part, "" if place else "strong")
                if "└─" in part:  # A drawn tree.
                    label.setStyleSheet('font-family: "DejaVu Sans Mono", Consolas, monospace;')
                self._column.addWidget(label)
            else:
                table = WholeTable(part)
                table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
                table.setSelectionMode(WholeTable.SelectionMode.NoSelection)
                self._column.addWidget(table)
        self._column.addStretch(1)


class Runner(QWidget):
    """A button for slow work in a thread, with a line that says how far it is."""

    def __init__(
        self, session: Session, title: str, start: Callable[[], object], icon: str = "", role: str = ""
    ) -> None:
        super().__init__()
        self._session = session
        self._latest = Progress()
        self.button, self.status = widgets.button(title, start, icon, role), widgets.label(role="quiet")
        self._bar = QProgressBar(textVisible=False)
        self.setLayout(widgets.column(self.button, self._bar, self.status))
        self._ticking = QTimer(self, interval=250)
        self._ticking.timeout.connect(self._show_progress)
        self._show_busy(False)

    @property
    def is_busy(self) -> bool:
        return self._ticking.isActive()

    def run(self, work: Callable[[OnProgress], T], then: Callable[[T], object]) -> None:
        def take(progress: Progress) -> None:
            if progress.stage:
                self._latest = progress

        async def run() -> None:
            try:
                made = await self._session.desk.run(work, take)
            finally:
                self._show_busy(False)
            then(made)

        self._latest = Progress(tr("Starting"))
        self._show_busy(True)
        self._session.spawn(run())

    def _show_busy(self, is_busy: bool) -> None:
        (self._ticking.start if is_busy else self._ticking.stop)()
        self.button.setEnabled(not is_busy)
        self._bar.setVisible(is_busy)
        self.status.setVisible(is_busy)
        self._show_progress()

    def _show_progress(self) -> None:
        self.status.setText(progress_text(self._latest))
        self._bar.setRange(0, max(1, self._latest.total))
        self._bar.setValue(self._latest.done)
