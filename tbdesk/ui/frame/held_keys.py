"""Keeps a held key from repeating an action that must not repeat."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QWidget

_SHORTEST_LIFT_MS = 25


class HeldKeyGuard(QObject):
    """X11 sends a held key as pairs of a release and a press. On a busy computer Qt takes some for real presses."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._released = (0, 0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return False
        key, released_at = self._released
        if event.type() == QEvent.Type.KeyRelease:
            self._released = event.key(), event.timestamp()
        elif (
            event.type() == QEvent.Type.ShortcutOverride
            and event.key() == key
            and 0 <= event.timestamp() - released_at < _SHORTEST_LIFT_MS
        ):
            pressed = QKeySequence(event.keyCombination())
            if any(pressed in action.shortcuts() and not action.autoRepeat() for action in self._window.actions()):
                event.accept()
                return True
        return False
