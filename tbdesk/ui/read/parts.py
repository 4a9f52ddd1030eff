"""The small widgets of the Read screen's panel."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QLabel, QWidget

from tbdesk.domain.language import tr
from tbdesk.domain.results import Screened
from tbdesk.domain.triage import Outcome
from tbdesk.ui import icons, widgets
from tbdesk.ui.studies.lines import Mark
from tbdesk.ui.theme import BACKGROUND, OUTCOME_COLOURS, QUIET, TEXT
from tbdesk.ui.wording import score_text

_ICON_PX = 16
_NARROWEST_BAND = 0.2


class Points(QWidget):
    """Short lines of text, each after an icon."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[Mark] = []
        self._lines: list[tuple[QLabel, QLabel]] = []
        self._grid = widgets.grid(7, 4)
        self.setLayout(self._grid)
        self._grid.setColumnStretch(1, 1)
        self.hide()

    @property
    def texts(self) -> list[str]:
        return [mark.text for mark in self.marks]

    def show_marks(self, marks: Sequence[Mark]) -> None:
        if list(marks) == self.marks:
            return
        self.marks = list(marks)
        while len(self._lines) < len(marks):
            picture, text = QLabel(), widgets.label()
            picture.setContentsMargins(0, 1, 0, 0)
            self._grid.addWidget(picture, len(self._lines), 0, Qt.AlignmentFlag.AlignTop)
            self._grid.addWidget(text, len(self._lines), 1)
            self._lines.append((picture, text))
        for number, (picture, text) in enumerate(self._lines):
            mark = marks[number] if number < len(marks) else None
            widgets.show_text(text, mark.text if mark else "")
            picture.setVisible(mark is not None)
            if mark:
                picture.setPixmap(icons.pixmap(mark.icon, mark.colour, _ICON_PX))
                if text.property("colour") != (colour := QUIET if mark.colour == QUIET else TEXT):
                    text.setProperty("colour", colour)
                    text.setStyleSheet(f"color: {colour};")
        self.setVisible(bool(marks))


class ScoreGauge(QWidget):
    """The TB score from 0 to 100, on a bar whose colours are the outcomes."""

    def __init__(self) -> None:
        super().__init__()
        self.result: Screened | None = None
        self.setFixedHeight(44)

    def show_result(self, result: Screened | None) -> None:
        self.result = result
        self.setVisible(result is not None)
        self.setAccessibleName(tr("TB score {score} of 100", score=score_text(result.score)) if result else "")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (result := self.result) is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_number(painter, result.score)
            cuts = [0, result.thresholds.rule_out or 0, min(result.thresholds.upper, 1), 1]
            edges = self._edges(cuts)
            painter.setPen(Qt.PenStyle.NoPen)
            for band, outcome in enumerate((Outcome.NORMAL, Outcome.REVIEW, Outcome.TB)):
                colour = QColor(OUTCOME_COLOURS[outcome])
                colour.setAlpha(255 if band == result.thresholds.band(result.score) else 90)
                painter.setBrush(colour)
                painter.drawRoundedRect(QRectF(edges[band], 32, max(edges[band + 1] - edges[band] - 1, 0), 6), 2, 2)
            painter.setPen(QPen(QColor(BACKGROUND), 2))
            painter.setBrush(QColor(TEXT))
            painter.drawEllipse(QPointF(float(np.interp(result.score, cuts, edges)), 35), 6, 6)

    def _edges(self, cuts: Sequence[float]) -> list[float]:
        """Returns where the bands meet. To scale, the lowest band would hide under the knob."""
        spans = np.diff(cuts)
        widths = np.where(spans > 0, np.maximum(spans, _NARROWEST_BAND), 0)
        return [6.0, *(6 + (self.width() - 12) * np.cumsum(widths) / widths.sum()).tolist()]

    def _draw_number(self, painter: QPainter, score: float) -> None:
        scale = " / 100"
        right = self.width() - painter.fontMetrics().horizontalAdvance(scale)
        painter.setPen(QColor(QUIET))
        painter.drawText(QPointF(0, 22), tr("TB score"))
        painter.drawText(QPointF(right, 22), scale)
        font = QFont(self.font())
        font.setPixelSize(24)
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        painter.setPen(QColor(TEXT))
        text = score_text(score)
        painter.drawText(QPointF(right - painter.fontMetrics().horizontalAdvance(text), 22), text)


class Section(QWidget):
    """A heading, perhaps with a button at its right, over some widgets."""

    def __init__(self, title: str, *parts: widgets.Part, button: QWidget | None = None) -> None:
        super().__init__()
        heading = widgets.row(widgets.heading(title), *filter(None, [button]))
        heading.setStretch(0, 1)
        self.setLayout(widgets.column(heading, *parts, spacing=4))
