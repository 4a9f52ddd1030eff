"""Small widgets, made so that users' text is never read as markup and keys stay with the window."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QMargins, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QComboBox,
    QFrame,
    QGridLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QWidget,
)

from tbdesk.ui import icons
from tbdesk.ui.theme import ACCENT, TEXT

_ICON_PX, _ICON_GAP_PX = 16, 4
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
    widget = _ClippedLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setProperty("role", role)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


class _ClippedLabel(QLabel):
    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(
                " ".join(self.text().splitlines()), Qt.TextElideMode.ElideRight, area.width()
            )
            painter.setPen(self.palette().color(self.foregroundRole()))
            painter.drawText(area, self.alignment(), text)


def heading(text: str) -> QLabel:
    return label(text.upper(), "heading")


def show_text(widget: QLabel, text: str) -> None:
    widget.setText(text)
    widget.setVisible(bool(text))


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>".replace("\n", "<br>")


def literal(text: str) -> str:
    """Returns text for a button or a menu, where a lone & would vanish."""
    return text.replace("&", "&&")


def set_icon(widget: QAbstractButton, name: str, colour: str = TEXT) -> None:
    """Leaves a gap before the button's text, which Qt does not."""
    gap = _ICON_GAP_PX if widget.text() else 0
    widget.setIcon(icons.icon(name, colour, _ICON_PX, gap))
    widget.setIconSize(QSize(_ICON_PX + gap, _ICON_PX))


def button(text: str, clicked: Callable[[], object], icon: str = "", role: str = "") -> QPushButton:
    """Tab reaches it, but a click leaves the keyboard where it was. The roles are primary, flat and link."""
    widget = Button(text)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setAutoDefault(False)
    widget.setProperty("role", role)
    if icon:
        set_icon(widget, icon, ACCENT if role == "link" else TEXT)
    widget.clicked.connect(lambda: clicked())
    return widget


def button_for(action: QAction, text: str, icon: str = "", role: str = "") -> QPushButton:
    """A plain button, with a text of its own, that runs an action and is enabled with it."""
    widget = button(text, action.trigger, icon, role)
    widget.setToolTip(action.toolTip())
    widget.setEnabled(action.isEnabled())
    action.enabledChanged.connect(widget.setEnabled)
    return widget


def action_button(action: QAction, role: str = "") -> QToolButton:
    widget = ToolButton()
    widget.setDefaultAction(action)
    widget.setProperty("role", role)
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    return widget


def icon_button(action: QAction) -> QToolButton:
    widget = action_button(action, "flat")
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
    widget.setIconSize(QSize(icons.SIZE_PX, icons.SIZE_PX))
    return widget


def menu_button(title: str, icon: str, menu: QMenu) -> QToolButton:
    widget = ToolButton()
    widget.setIcon(icons.icon(icon))
    widget.setToolTip(title)
    widget.setAccessibleName(title)
    widget.setProperty("role", "flat")
    widget.setIconSize(QSize(icons.SIZE_PX, icons.SIZE_PX))
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    widget.setMenu(menu)
    return widget


def row(*parts: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, margin, spacing)


def grid(across: int, down: int) -> QGridLayout:
    """An empty grid, with these gaps between its cells."""
    layout = QGridLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(across)
    layout.setVerticalSpacing(down)
    return layout


def card(*parts: Part, role: str = "card", margin: int = 12) -> QFrame:
    """A column on a rounded panel. The role "alert" makes it amber."""
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(column(*parts, margin=margin))
    return frame


def scrolling(panel: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(panel)
    return area


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def claims_key(event: QEvent, *keys: Qt.Key) -> bool:
    """Keeps these keys for the widget that has the keyboard, though the window has a use for them too."""
    if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and event.key() in keys:
        event.accept()
        return True
    return False


class Button(QPushButton):
    def event(self, event: QEvent) -> bool:
        return claims_key(event, Qt.Key.Key_Space) or super().event(event)


class ToolButton(QToolButton):
    def event(self, event: QEvent) -> bool:
        return claims_key(event, Qt.Key.Key_Space) or super().event(event)


class Choice(QComboBox):
    """Says `chosen` only when a person chooses."""

    chosen = Signal(object)

    def __init__(self, options: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setMaxVisibleItems(16)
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

    def showPopup(self) -> None:
        """Widens the list for its longest line, which a narrow box would cut."""
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()

    def show_value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def event(self, event: QEvent) -> bool:
        return claims_key(event, Qt.Key.Key_Space, Qt.Key.Key_Up, Qt.Key.Key_Down) or super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling a panel must not change a patient's record.


class Segments(QWidget):
    """Buttons of which one or none is down. Pressing the one that is down chooses the empty value."""

    chosen = Signal(str)

    def __init__(self, options: Mapping[str, str], spacing: int = 6) -> None:
        super().__init__()
        self.buttons = {value: button(title, partial(self._press, value)) for value, title in options.items()}
        for widget in self.buttons.values():
            widget.setCheckable(True)
        self.setLayout(row(*self.buttons.values(), spacing=spacing))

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
        self.verticalHeader().setDefaultSectionSize(28)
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


def _box(direction: QBoxLayout.Direction, parts: tuple[Part, ...], margin: int, spacing: int) -> QBoxLayout:
    layout = QBoxLayout(direction)
    layout.setContentsMargins(QMargins(margin, margin, margin, margin))
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
