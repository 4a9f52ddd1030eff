"""Turns a name that is typed at the list or the film into a search."""

import copy
import time

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence

from tbdesk.ui.studies.pane import StudyPane

PAUSE_S = 1.0
"""Keys that follow each other within this time are one word."""
_SHORTEST_WORD = 3
_COMMAND = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier


class TypingGuard(QObject):
    """Letters are the viewer's keys. A quick run of them, with one that is no key, is somebody's name or ID."""

    def __init__(self, pane: StudyPane) -> None:
        super().__init__(pane)
        self._pane = pane
        self.is_on = False
        self._word, self._typed_at, self._is_text = "", 0.0, False
        self._layers = copy.copy(pane.case.layers)
        self._was_comparing = False
        for widget in (pane.case, pane.worklist.table):
            widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (self.is_on and isinstance(event, QKeyEvent)) or event.modifiers() & _COMMAND:
            return False
        is_character = len(event.text()) == 1 and event.text().isprintable()
        if event.type() == QEvent.Type.ShortcutOverride and is_character:
            self._note(event)
            if self._is_text:
                event.accept()  # The rest of the word works no tool.
            return self._is_text
        if event.type() == QEvent.Type.KeyPress and is_character and self._is_text:
            if len(self._word) >= _SHORTEST_WORD:
                self._search()
            return True
        return False

    def _note(self, event: QKeyEvent) -> None:
        if event.isAutoRepeat():
            return
        if time.monotonic() - self._typed_at > PAUSE_S:
            self._word, self._is_text = "", False
            self._layers, self._was_comparing = copy.copy(self._pane.case.layers), self._pane.case.is_comparing
        self._word += event.text()
        self._typed_at = time.monotonic()
        key = QKeySequence(event.keyCombination())
        is_a_key = any(key in action.shortcuts() for action in self._pane.action.values())
        letters = list(filter(str.isalpha, self._word.casefold()))
        is_spelled_in_keys = len(letters) > _SHORTEST_WORD and len(set(letters)) >= _SHORTEST_WORD  # As "Zulu" is.
        self._is_text |= is_spelled_in_keys or (event.text().isalpha() and not is_a_key)

    def _search(self) -> None:
        """Takes back what the word's first letters did to the viewer."""
        case = self._pane.case
        vars(case.layers).update(vars(self._layers))
        if case.is_comparing != self._was_comparing:
            case.compare(self._was_comparing)
        case.viewer.reset()
        self._pane.tools.hold("window")
        self._pane.search_for(self._word)
        self._typed_at, self._is_text = 0.0, False
