"""Small widgets, made so that users' text is never read as markup and keys stay with the window."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QMargins, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QWidget,
)

Part = QWidget | QLayout | None
"""None is stretch."""


def label(text: str = "", role: str = "", wrap: bool = True) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    widget.setWordWrap(wrap)
    widget.setIndent(0)
    return widget


def clipped_label(role: str = "") -> QLabel:
    """One line that never widens the window, however long a name is."""
    widget = label(role=role, wrap=False)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def heading(text: str) -> QLabel:
    return label(text.upper(), "heading")


def show_text(widget: QLabel, text: str) -> None:
    widget.setText(text)
    widget.setVisible(bool(text))


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>"


def button(text: str, clicked: Callable[[], object]) -> QPushButton:
    widget = QPushButton(text)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.clicked.connect(lambda: clicked())
    return widget


def action_button(action: QAction) -> QToolButton:
    widget = QToolButton()
    widget.setDefaultAction(action)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    return widget


def row(*parts: Part, margin: int = 0) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, margin)


def column(*parts: Part, margin: int = 0) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, margin)


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


class Choice(QComboBox):
    """Says `chosen` only when a person chooses."""

    chosen = Signal(object)

    def __init__(self, options: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.offer(options or {})
        self.activated.connect(lambda: self.chosen.emit(self.value))

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()]

    def offer(self, options: Mapping[Any, str]) -> None:
        self._values = list(options)
        self.clear()
        self.addItems(list(options.values()))
        self.setCurrentIndex(0)

    def show_value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling a panel must not change a patient's record.


class Segments(QWidget):
    """Buttons of which one or none is down. Pressing the one that is down chooses the empty value."""

    chosen = Signal(str)

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__()
        self.buttons = {value: button(title, partial(self._press, value)) for value, title in options.items()}
        for widget in self.buttons.values():
            widget.setCheckable(True)
        self.setLayout(row(*self.buttons.values()))

    def show_value(self, shown: str) -> None:
        for value, widget in self.buttons.items():
            widget.setChecked(value == shown)

    def _press(self, value: str) -> None:
        self.chosen.emit(value if self.buttons[value].isChecked() else "")


class Table(QTableWidget):
    """Text to read, and a row to choose. The first row given is the titles."""

    def __init__(self, rows: Sequence[Sequence[str]] = ((),)) -> None:
        super().__init__()
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(24)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.fill(rows)

    def fill(self, rows: Sequence[Sequence[str]]) -> None:
        titles, *body = rows
        with QSignalBlocker(self):
            self.setRowCount(0)
            self.setRowCount(len(body))
            self.setColumnCount(len(titles))
            self.setHorizontalHeaderLabels(list(titles))
            for number, cells in enumerate(body):
                for index, text in enumerate(cells):
                    self.setItem(number, index, QTableWidgetItem(text))
        for index in range(len(titles) - 1):
            self.resizeColumnToContents(index)
            self.setColumnWidth(index, self.columnWidth(index) + 12)

    def text(self, number: int, index: int) -> str:
        return item.text() if (item := self.item(number, index)) else ""


def _box(direction: QBoxLayout.Direction, parts: tuple[Part, ...], margin: int) -> QBoxLayout:
    layout = QBoxLayout(direction)
    layout.setContentsMargins(QMargins(margin, margin, margin, margin))
    layout.setSpacing(5)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
