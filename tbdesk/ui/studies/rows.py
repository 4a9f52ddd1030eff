"""The list's rows: a thumbnail, the whole name and ID, the outcome and what has been decided."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tbdesk.desk.worklist.records import Row
from tbdesk.ui import icons, widgets
from tbdesk.ui.studies.lines import Line
from tbdesk.ui.theme import ACCENT, BACKGROUND, DEEP, DISABLED, QUIET, SELECTED, SURFACE, TEXT

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_PICTURE_PX, _PAD_PX, _ICON_PX = 48, 6, 14
_TEXT_LEFT = _PICTURE_PX + 2 * _PAD_PX + 2
_LEAST_HEIGHT = _PICTURE_PX + 2 * _PAD_PX + 2
_MOST_LINES = 4  # Of one name. The banner and the tooltip have the rest.
_Align = Qt.AlignmentFlag


class RowModel(QAbstractListModel):
    def __init__(self, describe: Callable[[Row], Line]) -> None:
        super().__init__()
        self.describe = describe
        self.rows: list[Row] = []

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return self.describe(self.rows[index.row()]).text
        if role == Qt.ItemDataRole.ToolTipRole:
            row = self.rows[index.row()]
            return widgets.tooltip(f"{self.describe(row).text}\n{row.source.path}")
        return None


class RowView(QTableView):
    """A table of one column, because a list view would measure each of 100,000 rows."""

    def __init__(self, model: RowModel, thumbnail: Callable[[Row], np.ndarray | None]) -> None:
        super().__init__(showGrid=False)
        self.setTabKeyNavigation(False)
        self._model, self._painter = model, _RowPainter(model, thumbnail, self.font())
        self.setModel(model)
        self.setItemDelegate(self._painter)
        self.setStyleSheet(f"QTableView {{ background: {BACKGROUND}; }}")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(_LEAST_HEIGHT)
        self.verticalScrollBar().valueChanged.connect(self.fit_rows)

    def keyboardSearch(self, search: str) -> None:
        """A stray letter must not move to another patient."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit_rows()

    def fit_rows(self) -> None:
        """Gives each row in sight the height that its text needs."""
        viewport, rows = self.viewport(), self._model.rows
        first = max(self.rowAt(0), 0)
        for position in range(first, min(first + viewport.height() // _LEAST_HEIGHT + 2, len(rows))):
            height = self._painter.height_of(self._model.describe(rows[position]), viewport.width())
            if height != self.rowHeight(position):
                self.setRowHeight(position, height)
        viewport.update()


class _RowPainter(QStyledItemDelegate):
    def __init__(self, model: RowModel, thumbnail: Callable[[Row], np.ndarray | None], font: QFont) -> None:
        super().__init__()
        self._model, self._thumbnail = model, thumbnail
        self._bold, self._small = QFont(font), QFont(font)
        self._bold.setWeight(QFont.Weight.DemiBold)
        self._small.setPixelSize(12)

    def height_of(self, line: Line, width: int) -> int:
        return max(_LEAST_HEIGHT, sum(height for *_, height in self._texts(line, width)) + 2 * _PAD_PX - 2)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._model.rows[index.row()]
        line, area = self._model.describe(row), option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(SELECTED))
            painter.fillRect(area.left(), area.top(), 3, area.height(), QColor(ACCENT))
        painter.fillRect(area.left(), area.bottom(), area.width(), 1, QColor(SURFACE))
        frame = QRect(area.left() + _PAD_PX + 1, area.top() + _PAD_PX, _PICTURE_PX, _PICTURE_PX)
        paint_thumbnail(painter, frame, self._thumbnail(row), line.stand_in)
        top = area.top() + _PAD_PX - 2
        for text, font, colour, icon, height in self._texts(line, area.width()):
            place = QRect(area.left() + _TEXT_LEFT, top, area.width() - _TEXT_LEFT - _PAD_PX, height)
            if icon:
                painter.drawPixmap(place.topLeft() + QPoint(0, 2), icons.pixmap(icon, colour, _ICON_PX))
                place.setLeft(place.left() + _ICON_PX + 3)
            painter.setFont(font)
            painter.setPen(QColor(colour))
            painter.drawText(place, _wrapping(font, text, place.width()), text)
            top += height
        if line.score:
            painter.setFont(self._small)
            width = painter.fontMetrics().horizontalAdvance(line.score) + 6
            badge = QRect(frame.right() - width + 1, frame.bottom() - 14, width, 15)
            painter.fillRect(badge, QColor(0, 0, 0, 205))
            painter.setPen(QColor(TEXT))
            painter.drawText(badge, _Align.AlignCenter, line.score)
        painter.restore()

    def _texts(self, line: Line, width: int) -> list[tuple[str, QFont, str, str, int]]:
        """Returns each text with its font, colour, icon and height."""
        parts = [
            (line.name, self._bold, QUIET if line.is_done else TEXT, ""),
            (line.patient_id, self._small, QUIET, ""),
        ]
        parts += [(mark.text, self._small, mark.colour, mark.icon) for mark in line.marks]
        measured = []
        for text, font, colour, icon in parts:
            if text:
                room, metrics = width - _TEXT_LEFT - _PAD_PX - (_ICON_PX + 3 if icon else 0), QFontMetrics(font)
                needed = metrics.boundingRect(QRect(0, 0, room, 0), _wrapping(font, text, room), text).height()
                measured.append((text, font, colour, icon, min(needed, _MOST_LINES * metrics.lineSpacing())))
        return measured


def paint_thumbnail(painter: QPainter, frame: QRect, greys: np.ndarray | None, stand_in: str) -> None:
    painter.fillRect(frame, QColor(DEEP))
    if greys is None:
        painter.drawPixmap(frame.center() - QPoint(11, 11), icons.pixmap(stand_in, DISABLED, 24))
        return
    rows, columns = greys.shape
    place = QRect(QPoint(), QSize(columns, rows).scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
    place.moveCenter(frame.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(place, QImage(greys.data, columns, rows, columns, QImage.Format.Format_Grayscale8))


def _wrapping(font: QFont, text: str, width: int) -> int:
    """Breaks between words if each word fits, and otherwise anywhere, as a long ID or file name needs."""
    fits = QFontMetrics(font).boundingRect(QRect(0, 0, width, 0), Qt.TextFlag.TextWordWrap, text).width() <= width
    return int(Qt.TextFlag.TextWordWrap if fits else Qt.TextFlag.TextWrapAnywhere)
