"""The main window. It only assembles the screens."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QShowEvent
from PySide6.QtWidgets import QMessageBox, QStackedWidget

from tbdesk.desk.desk import Desk
from tbdesk.desk.practice import PracticeDesk, prepare_practice
from tbdesk.domain.language import tr
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.frame.chrome import Notice, Rail, TopBar
from tbdesk.ui.frame.commands import Commands
from tbdesk.ui.frame.dropping import DropWindow
from tbdesk.ui.frame.held_keys import HeldKeyGuard
from tbdesk.ui.frame.keys import show_keys
from tbdesk.ui.screen import Screen
from tbdesk.ui.screens import SCREENS
from tbdesk.ui.session import Session

if TYPE_CHECKING:
    from tbdesk.ui.studies.pane import StudyPane


class MainWindow(DropWindow):
    closed = Signal()

    def __init__(self, desk: Desk, first_screen: str = "read") -> None:
        super().__init__()
        self.is_practice = isinstance(desk, PracticeDesk)
        self.practice: MainWindow | None = None
        self._preparing: asyncio.Task[None] | None = None
        self.session = session = Session(desk)
        self.screens: dict[str, Screen] = {}
        self.screen_name = ""
        self._held_keys = HeldKeyGuard(self)
        self.action, self._closing_actions = ActionSet(self), ActionSet(self)
        self._add_actions()
        self.top = TopBar(session, self.action)
        self.rail = Rail([self.action[name] for name in SCREENS], [self.action["settings"], self.action["keys"]])
        self._stack = QStackedWidget()
        self.setMenuWidget(self.top)
        self.notice = Notice(self, session, self.action["models"])
        main = widgets.column(self.notice, self._stack, spacing=0)
        main.setStretch(1, 1)
        self.setCentralWidget(widgets.holder(widgets.row(self.rail, main, spacing=0)))
        self.dropped.connect(self.open_paths)
        session.noted.connect(lambda text: dialogs.tell(self, text, QMessageBox.Icon.Information).open())
        session.failed.connect(self.show_failure)
        session.opened.connect(self._show_name)
        for signal in (session.current_changed, session.content_changed, session.rows_changed):
            signal.connect(self._refresh_actions)
        if first_screen:
            self.show_screen(first_screen)

    @functools.cached_property
    def studies(self) -> "StudyPane":
        from tbdesk.ui.studies.pane import StudyPane

        return StudyPane(self)

    def show_screen(self, name: str) -> Any:
        if name not in self.screens:
            self.screens[name] = SCREENS[name].build(self)
            self._stack.addWidget(self.screens[name])
        if name != self.screen_name:
            if self.screen_name:
                self.session.leaving.emit()
                self.screens[self.screen_name].leave()
            self.screen_name = name
            self._stack.setCurrentWidget(self.screens[name])
            for action in self.actions():
                self.removeAction(action)
            self.addActions([action for actions in self._action_sets for action in actions.values()])
            self.top.offer(self._action_sets)
            self.screens[name].enter()
        self._refresh_actions()
        return self.screens[name]

    def show_chrome(self, is_shown: bool) -> None:
        self.rail.setVisible(is_shown)
        self.top.setVisible(is_shown)
        state, full = self.windowState(), Qt.WindowState.WindowFullScreen
        self.setWindowState(state & ~full if is_shown else state | full)

    def show_failure(self, text: str) -> None:
        window = self.practice if self.practice and self.practice.isVisible() else self
        window.top.say(text)
        if not any(box.isVisible() and box.text() == text for box in window.findChildren(QMessageBox)):
            dialogs.tell(window, text).open()

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Patients' films go straight to Read. Only an annotator is asked whether that is what they are."""

        def as_patients() -> None:
            self.show_screen("read")
            self.session.open(paths)

        if self.screen_name != "annotate" or self.is_practice:
            as_patients()
            return
        question = tr(
            "What are the films of {name} for? "
            "Films for training stay out of the follow-up and the programme's counts.",
            name=paths[0].name,
        )
        answers: dict[str, Callable[[], None]] = {
            tr("Labelling and training"): functools.partial(self.session.open, paths, as_collection=True),
            tr("Screening patients"): as_patients,
        }
        dialogs.ask(self, question, answers)

    def practise(self) -> None:
        """Puts a second window, on a workspace of its own, in this one's place until it is closed."""

        async def run() -> None:
            desk = PracticeDesk(*await self.session.desk.run(prepare_practice))
            settings = self.session.desk.settings
            desk.change_settings(
                {"clinic": tr("Practice"), "reader": self.session.desk.editor.reader, "reading": settings.reading}
            )
            self.practice = window = MainWindow(desk)
            window.top.show_practice(window.close)
            window.closed.connect(self.show)
            window.setGeometry(self.geometry())
            window.setWindowState(self.windowState())
            window.show()
            window.session.open([desk.films])
            self.top.say("")
            self.hide()

        if self._preparing is None or self._preparing.done():
            self.top.say(tr("Drawing the practice films…"))
            self._preparing = self.session.spawn(run())

    def showEvent(self, event: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self._held_keys)

    def closeEvent(self, event: QCloseEvent) -> None:
        for screen in self.screens.values():
            screen.stop()
        self.session.close()
        self.closed.emit()

    @property
    def _action_sets(self) -> list[ActionSet]:
        return [self.action, *self.screens[self.screen_name].action_sets, self._closing_actions]

    def _add_actions(self) -> None:
        self.action.add(
            Menu.GO,
            *(
                Action(
                    name,
                    entry.title,
                    functools.partial(self.show_screen, name),
                    f"Ctrl+{number}",
                    entry.icon,
                    is_checked=functools.partial(self._is_on, name),
                )
                for number, (name, entry) in enumerate(SCREENS.items(), 1)
            ),
        )
        self.action.add(
            Menu.HELP,
            Action("keys", tr("Keys"), self._show_keys, "F1", "keyboard-outline"),
            Action(
                "practise",
                tr("Practise on drawn films"),
                self.practise,
                icon="school-outline",
                is_enabled=lambda: not self.is_practice,
            ),
        )
        Commands(self, self).add_to(self.action)
        self._closing_actions.add(Menu.FILE, Action("quit", tr("Quit"), self.close, "Ctrl+Q"))

    def _is_on(self, name: str) -> bool:
        return self.screen_name == name

    def _refresh_actions(self) -> None:
        for actions in self._action_sets if self.screen_name else ():
            actions.refresh()

    def _show_name(self) -> None:
        self.setWindowTitle(tr("{name} – tbdesk", name=self.session.desk.paths[0].name))

    def _show_keys(self) -> None:
        show_keys(self, self._action_sets)
