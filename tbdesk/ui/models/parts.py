"""What the pages of the models window share."""

from collections.abc import Callable
from typing import Any, TypeVar

import pyqtgraph
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDoubleSpinBox, QPlainTextEdit, QWidget

from tbdesk.domain.language import tr
from tbdesk.jobs.progress import Progress
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.theme import ACCENT, QUIET, SURFACE

T = TypeVar("T")
TASK_TITLES = {
    "tb": tr("TB"),
    "pneumonia": tr("Pneumonia"),
    "lungs": tr("Lung masks"),
    "mdr": tr("Drug resistance, from CT"),
    "tb-type": tr("TB type, from CT"),
    "modality": tr("Modality"),
}


def plot(x_title: str, y_title: str, unit_square: bool = False) -> tuple[Any, Any]:
    """The widget and its one curve."""
    widget = pyqtgraph.PlotWidget(background=SURFACE, enableMenu=False, labels={"bottom": x_title, "left": y_title})
    widget.setMouseEnabled(False, False)
    widget.hideButtons()
    widget.setMinimumSize(180, 150)
    for side in ("bottom", "left"):
        widget.getAxis(side).setTextPen(QUIET)
        widget.getAxis(side).enableAutoSIPrefix(False)
    if unit_square:
        widget.setRange(xRange=(0, 1), yRange=(0, 1))
    return widget, widget.plot(pen=ACCENT, antialias=unit_square)


def text_box() -> QPlainTextEdit:
    box = QPlainTextEdit(readOnly=True)
    box.setStyleSheet('font-family: "DejaVu Sans Mono", Consolas, monospace; font-size: 12px;')
    return box


def number(value: float, low: float, high: float, suffix: str = "", decimals: int = 1) -> QDoubleSpinBox:
    box = QDoubleSpinBox(decimals=decimals, minimum=low, maximum=high, suffix=suffix)
    box.setValue(value)
    box.setKeyboardTracking(False)
    return box


def progress_text(progress: Progress) -> str:
    return progress.stage + (
        tr(": {done:,} of {total:,}").format(done=progress.done, total=progress.total) if progress.total else "…"
    )


class Runner(QWidget):
    """A button for slow work in a thread, with a line that says how far it is."""

    def __init__(self, session: Session, title: str, start: Callable[[], object]) -> None:
        super().__init__()
        self._session = session
        self._latest = Progress()
        self.button, self.status = widgets.button(title, start), widgets.clipped_label("quiet")
        layout = widgets.row(self.button, self.status)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._ticking = QTimer(self, interval=250)
        self._ticking.timeout.connect(lambda: self.status.setText(progress_text(self._latest)))

    def run(self, work: Callable[[Callable[[Progress], None]], T], then: Callable[[T], object]) -> None:
        async def run() -> None:
            try:
                made = await self._session.desk.run(work, lambda progress: setattr(self, "_latest", progress))
            finally:
                self._ticking.stop()
                self.status.clear()
                self.button.setEnabled(True)
            then(made)

        self._latest = Progress(tr("Starting"))
        self.button.setEnabled(False)
        self._ticking.start()
        self._session.spawn(run())
