"""The fields of a form, made to be filled in quickly by keyboard or by mouse."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QDate, QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QBoxLayout, QDateEdit, QFrame, QLineEdit, QWidget

from tbdesk.domain.language import tr
from tbdesk.domain.people.identity import plain_words
from tbdesk.ui import widgets
from tbdesk.ui.theme import ACCENT, TEXT

ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_LONGEST_TEXT = 500
_NO_DATE = QDate(1900, 1, 1)
_ISO = "yyyy-MM-dd"
_ANSWER_STYLE = f"""
Answer {{ border: 2px solid transparent; border-radius: 8px; }}
Answer:focus {{ border-color: {TEXT}; }}
QPushButton {{ padding: 3px 9px; min-width: 26px; }}
QPushButton:checked {{ background: {ACCENT}; color: black; }}
"""


class Text(QLineEdit):
    """One line. While it has no typing to take back, Ctrl+Z is the window's."""

    undoes_typing = True

    def __init__(self, text: str = "", hint: str = "") -> None:
        super().__init__(maxLength=max(_LONGEST_TEXT, len(text)), placeholderText=hint)
        self.setText(text)

    @property
    def value(self) -> str:
        return " ".join(self.text().split())

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            keys = QKeySequence.StandardKey
            is_undo = event.matches(keys.Undo) and not (self.undoes_typing and self.isUndoAvailable())
            is_redo = event.matches(keys.Redo) and not (self.undoes_typing and self.isRedoAvailable())
            # On Linux, Qt would keep Ctrl+E for the end of the line.
            if is_undo or is_redo or QKeySequence(event.keyCombination()) == QKeySequence("Ctrl+E"):
                return False
        return super().event(event)


class DateField(QDateEdit):
    def __init__(self, day: str) -> None:
        super().__init__()
        self.setCalendarPopup(True)
        self.setDisplayFormat(_ISO)
        self.setSpecialValueText(tr("Not known"))
        self.setMinimumDate(_NO_DATE)
        self.show_value(day)

    @property
    def value(self) -> str:
        return "" if self.date() == _NO_DATE else self.date().toString(Qt.DateFormat.ISODate)

    def show_value(self, day: str) -> None:
        self.setDate(QDate.fromString(day, Qt.DateFormat.ISODate) if day else _NO_DATE)


class Answer(QFrame):
    """A row of buttons that is one stop for Tab. None is chosen until someone chooses.

    An answer's first letter chooses it and moves on. The arrows choose, and Backspace clears.
    """

    changed = Signal()

    def __init__(self, options: Mapping[Any, str], value: Any = None, empty: Any = None) -> None:
        super().__init__()
        self.setStyleSheet(_ANSWER_STYLE)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.following: Answer | None = None
        """Takes a letter that is not one of these answers, so that this question can be skipped."""
        self._titles, self._empty = dict(options), empty
        self.buttons = {key: widgets.button(title, partial(self._click, key)) for key, title in options.items()}
        for button in self.buttons.values():
            button.setCheckable(True)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(widgets.row(*self.buttons.values(), spacing=3))
        self.show_value(value)

    def show_value(self, value: Any) -> None:
        self.value = value if value in self.buttons else self._empty
        for key, button in self.buttons.items():
            button.setChecked(key == self.value)
        self.changed.emit()

    def offer_only(self, keys: tuple[Any, ...]) -> None:
        for key, button in self.buttons.items():
            button.setVisible(key in keys)
        if self.value not in keys:
            self.show_value(self._empty)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        offered = [key for key, button in self.buttons.items() if not button.isHidden()]
        steps = {Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Down: 1}
        if event.key() in steps:
            self._step(offered, steps[Qt.Key(event.key())])
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self.show_value(self._empty)
        elif not (meant := self._meant_by(event.text(), offered)):
            if self.following and self.following.takes(event.text()):
                self.following.setFocus()
                self.following.keyPressEvent(event)
            else:
                event.ignore()
        elif not event.isAutoRepeat():  # A held key must not answer one question after another.
            self._step(meant, 1)
            if len(meant) == 1:
                self.focusNextChild()

    def takes(self, letter: str) -> bool:
        return bool(self._meant_by(letter, list(self.buttons)))

    def _meant_by(self, typed: str, offered: list[Any]) -> list[Any]:
        letter = "".join(plain_words(typed))  # Without its accent.
        return [key for key in offered if letter and "".join(plain_words(self._titles[key])).startswith(letter)]

    def _step(self, keys: list[Any], by: int) -> None:
        self.show_value(keys[(keys.index(self.value) + by) % len(keys) if self.value in keys else 0])

    def _click(self, key: Any) -> None:
        self.show_value(self._empty if key == self.value else key)
        self.setFocus()


def yes_or_no(value: bool | None = None) -> Answer:
    return Answer({True: tr("Yes"), False: tr("No")}, value)


def titled(title: str, field: QWidget) -> QBoxLayout:
    """Returns the field with its title above it."""
    field.setAccessibleName(title)
    return widgets.column(widgets.label(title, "quiet", wrap=False), field, spacing=1)
