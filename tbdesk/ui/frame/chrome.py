"""What frames every screen: the rail on the left, and the bar along the top."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QAction, QFontMetrics
from PySide6.QtWidgets import QFrame, QMenuBar, QSizePolicy, QToolButton, QWidget

from tbdesk.domain.language import tr
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import ActionSet, Menu
from tbdesk.ui.session import Session
from tbdesk.ui.theme import ACCENT, QUIET, WARNING

_RAIL_PX = 64
_MESSAGE_MS = 20_000
_LONGEST_STATUS_PX = 300


class Rail(QFrame):
    def __init__(self, screens: Sequence[QAction], foot: Sequence[QAction]) -> None:
        super().__init__()
        self.setObjectName("rail")
        self.setFixedWidth(_RAIL_PX)
        self.buttons = {action.objectName(): self._button(action) for action in (*screens, *foot)}
        buttons = list(self.buttons.values())
        self.setLayout(widgets.column(*buttons[: len(screens)], None, *buttons[len(screens) :], margin=2))

    def _button(self, action: QAction) -> QToolButton:
        button = widgets.action_button(action)
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setIconSize(QSize(icons.SIZE_PX, icons.SIZE_PX))
        font = self.font()
        for size in (11, 10, 9, 8):  # Some languages' words are long.
            font.setPixelSize(size)
            if QFontMetrics(font).horizontalAdvance(action.iconText()) <= _RAIL_PX - 8:
                break
        button.setStyleSheet(f"font-size: {size}px;")
        return button


class TopBar(QFrame):
    """The menus, the latest message, the X-ray machine's state and the reader, in one line to leave the film room."""

    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self.setObjectName("top")
        self._session = session
        self.menus = QMenuBar(nativeMenuBar=False)
        self.menus.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._menus = {menu: self.menus.addMenu(tr(menu.value)) for menu in Menu}
        self.message = widgets.clipped_label()
        self.message.setStyleSheet(f"color: {ACCENT};")
        self.feed = widgets.button("", actions["show_feed"].trigger, role="flat")
        self.reader = widgets.button(tr("Reader"), actions["switch_reader"].trigger, "account-circle-outline", "flat")
        self.reader.setToolTip(actions["switch_reader"].text())
        self._layout = layout = widgets.row(self.menus, self.message, self.feed, self.reader, margin=1, spacing=10)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        # A message that names one patient must not linger over the films of others.
        self._fading = QTimer(self, singleShot=True, interval=_MESSAGE_MS)
        self._fading.timeout.connect(lambda: self.say(""))
        session.said.connect(self.say)
        session.content_changed.connect(self._show_reader)
        session.ticked.connect(self._show_feed)
        self._show_reader()
        self.feed.hide()

    def say(self, text: str) -> None:
        self.message.setText(text)
        self.message.setToolTip(widgets.tooltip(text) if text else "")
        self._fading.stop()
        if text and not text.endswith("…"):  # Work that is under way stays on show.
            self._fading.start()

    def show_practice(self, end: Callable[[], object]) -> None:
        self.setStyleSheet("#top { background: #5a4410; }")
        self._layout.addWidget(widgets.label(tr("Practice: nothing here is kept or counted"), wrap=False))
        self._layout.addWidget(widgets.button(tr("End the practice"), end))

    def offer(self, action_sets: Sequence[ActionSet]) -> None:
        for kind, menu in self._menus.items():
            menu.clear()
            for actions in action_sets:
                for _, group in filter(lambda entry: entry[0] is kind, actions.groups):
                    menu.addActions(group)
                    menu.addSeparator()
            menu.menuAction().setVisible(not menu.isEmpty())

    def _show_feed(self) -> None:
        feed = self._session.feed
        text = ". ".join(feed.problems) or feed.status
        colour = WARNING if feed.problems else QUIET
        self.feed.setVisible(bool(text))
        shown = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, _LONGEST_STATUS_PX)
        if widgets.literal(shown) != self.feed.text():
            self.feed.setText(widgets.literal(shown))
            self.feed.setIcon(icons.icon("alert-outline" if feed.problems else "lan-connect", colour))
            self.feed.setStyleSheet(f"color: {colour};")
        self.feed.setToolTip(widgets.tooltip(text))

    def _show_reader(self) -> None:
        self.reader.setText(widgets.literal(self._session.desk.editor.reader[:30]))


class Notice(QWidget):
    """What is wrong with the models in use. It stays on show until that is mended."""

    def __init__(self, parent: QWidget, session: Session, show_models: QAction) -> None:
        super().__init__(parent)
        self._desk = session.desk
        self.text = widgets.label(role="warning")
        line = widgets.row(self.text, widgets.button(tr("Go to Models"), show_models.trigger))
        line.setStretch(0, 1)
        self.setLayout(widgets.column(widgets.card(line, role="alert", margin=5), margin=3))
        session.ticked.connect(self._show)
        self._show()

    def _show(self) -> None:
        self.text.setText(self._desk.notice)
        self.setVisible(bool(self._desk.notice))
