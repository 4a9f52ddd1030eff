"""The list of studies beside the viewer. Read and Annotate share one, and each puts its own panel next to it."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.screen import Screen, Shell
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.studies.history import show_history
from tbdesk.ui.studies.tools import Tools
from tbdesk.ui.studies.welcome import Welcome
from tbdesk.ui.studies.worklist import WorklistPanel

_LIST_SHARE, _PANEL_SHARE = 0.168, 0.222
_LIST_PX, _PANEL_PX = (200, 300), (270, 360)
_ROOMY_PX = 1700  # Under this, two studies need the list's place.


class StudyPane(QStackedWidget):
    full_screen_changed = Signal(bool)

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell, self._session = shell, shell.session
        self.action = ActionSet(self)
        self.worklist = WorklistPanel(shell.session)
        self.case = CasePanel(shell.session, self.worklist.thumbnails)
        self.worklist.thumbnail_made.connect(self.case.strip.show_pictures)
        self.tools = Tools(shell.session, self.case)
        self.tool_action = self.tools.tool_action
        self.is_full_screen = False
        self._is_list_wanted = True
        self._is_sized_by_hand = False
        self._add_actions()
        self.case.set_toolbar(self.tools.toolbar(self.action))
        self.panels = QStackedWidget()
        self.worklist.setMinimumWidth(_LIST_PX[0])
        self.panels.setMinimumWidth(_PANEL_PX[0])
        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        for index, part in enumerate((self.worklist, self.case, self.panels)):
            self._splitter.addWidget(part)
            self._splitter.setStretchFactor(index, 1 if part is self.case else 0)
        self._splitter.splitterMoved.connect(lambda: setattr(self, "_is_sized_by_hand", True))
        self.welcome = Welcome(shell)
        self.addWidget(self.welcome)
        self.addWidget(self._splitter)
        self.worklist.left.connect(self.take_focus)
        self.case.viewing_changed.connect(self.action.refresh)
        self.case.comparing_changed.connect(self._arrange)
        shell.session.rows_changed.connect(self._leave_welcome)
        self._leave_welcome()

    def take_focus(self) -> None:
        """Gives the keyboard to the viewer, where no key types anything."""
        (self.welcome if self.currentWidget() is self.welcome else self.case).setFocus()

    def search_for(self, text: str = "") -> None:
        self.show_full_screen(False)
        self.worklist.show()
        self.worklist.search.setFocus()
        if text:
            self.worklist.search.setText(text)
        else:
            self.worklist.search.selectAll()

    def show_full_screen(self, is_full: bool) -> None:
        if is_full != self.is_full_screen:
            self.is_full_screen = is_full
            self._shell.show_chrome(not is_full)
            self._arrange()
            self.full_screen_changed.emit(is_full)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if not self._is_sized_by_hand:
            width = self.width()
            listed = min(max(round(width * _LIST_SHARE), _LIST_PX[0]), _LIST_PX[1])
            panel = min(max(round(width * _PANEL_SHARE), _PANEL_PX[0]), _PANEL_PX[1])
            self._splitter.setSizes([listed, width - listed - panel - 2, panel])

    def _add_actions(self) -> None:
        session, add = self._session, self.action.add
        add(
            Menu.EDIT,
            Action(
                "history",
                tr("History of this study's labels…"),
                partial(show_history, self, session),
                "Ctrl+H",
                "history",
                button=tr("History…"),
                is_enabled=lambda: session.current,
            ),
        )
        add(
            Menu.GO,
            Action("next", tr("Next study"), partial(session.step, 1), "PgDown", repeats=True),
            Action("previous", tr("Previous study"), partial(session.step, -1), "PgUp", repeats=True),
            Action("search", tr("Search"), self.search_for, "Ctrl+F", "magnify"),
        )
        self.tools.add_to(self.action)
        add(
            Menu.VIEW,
            Action("escape", tr("Leave the tool, the search or the full screen"), self._escape, "Esc"),
            Action("worklist", tr("List"), self._toggle_list, "F9", is_checked=lambda: not self.worklist.isHidden()),
            Action(
                "full_screen",
                tr("Full screen"),
                lambda: self.show_full_screen(not self.is_full_screen),
                "F11",
                "fullscreen",
                is_checked=lambda: self.is_full_screen,
            ),
            Action(
                "blind",
                tr("Blind reading"),
                lambda: session.change_query(is_blind=not session.query.is_blind),
                "Ctrl+B",
                "eye-off-outline",
                is_checked=lambda: session.query.is_blind,
            ),
        )

    def _escape(self) -> None:
        has_tool = self.case.drawing.tool != "window"
        if self.worklist.search.hasFocus() or not (has_tool or self.is_full_screen):
            self.worklist.search.clear()
        if not has_tool:
            self.show_full_screen(False)
        self.tools.hold("window")

    def _toggle_list(self) -> None:
        self._is_list_wanted = self.worklist.isHidden()
        self.take_focus()
        self.worklist.setVisible(self._is_list_wanted)

    def _arrange(self) -> None:
        # A widget that is hidden while it has the keyboard would pass it on, perhaps to the search box.
        self.take_focus()
        is_crowded = self.case.is_comparing and self.width() < _ROOMY_PX
        self.worklist.setVisible(self._is_list_wanted and not (self.is_full_screen or is_crowded))
        self.panels.setVisible(not self.is_full_screen)

    def _leave_welcome(self) -> None:
        if self.currentWidget() is self.welcome and self._session.has_list:
            self.setCurrentWidget(self._splitter)
            if self.isVisible():
                self.take_focus()


class StudyScreen(Screen):
    """A screen made of the shared pane and a panel of its own."""

    shows_labels = False
    """Whether the list shows each study's label in place of its decision."""

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.pane = shell.studies
        self._layout = widgets.column()
        self.setLayout(self._layout)

    @property
    def action_sets(self) -> list[ActionSet]:
        return [self.action, self.pane.action]

    def set_panel(self, panel: QWidget) -> None:
        self._panel = panel
        self.pane.panels.addWidget(panel)

    def enter(self) -> None:
        self._layout.addWidget(self.pane)
        self.pane.show()
        self.pane.panels.setCurrentWidget(self._panel)
        self.pane.worklist.show_labels(self.shows_labels)
        self.pane.case.banner.can_edit_people = "identity" in self.action
        self.session.content_changed.emit()
        self.pane.take_focus()

    def leave(self) -> None:
        self.pane.show_full_screen(False)
        self.pane.tools.hold("window")

    def stop(self) -> None:
        self.pane.case.loader.close()
        self.pane.worklist.thumbnails.close()
