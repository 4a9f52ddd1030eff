"""What a screen is, and what it may ask of the window."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from PySide6.QtWidgets import QWidget

from tbdesk.ui.actions import ActionSet
from tbdesk.ui.session import Session

if TYPE_CHECKING:
    from tbdesk.ui.studies.pane import StudyPane


class Shell(Protocol):
    """The window, as a screen sees it."""

    session: Session
    is_practice: bool
    action: ActionSet
    """The actions that work on every screen, such as undo."""

    @property
    def studies(self) -> "StudyPane":
        """The list of studies and the viewer, which Read and Annotate share."""

    def show_screen(self, name: str) -> Any:
        """Brings a screen to the front, and returns it."""

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Opens files or folders that the user has chosen or dropped."""

    def show_chrome(self, is_shown: bool) -> None:
        """Shows or hides the rail and the menu bar."""


class Screen(QWidget):
    """One job. It is built when it is first shown."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.shell, self.session = shell, shell.session
        self.action = ActionSet(self)

    @property
    def action_sets(self) -> list[ActionSet]:
        return [self.action]

    def enter(self) -> None:
        """Is called each time that the screen comes to the front: the place to catch up, and to take the focus."""

    def leave(self) -> None:
        """Is called before another screen comes to the front."""

    def stop(self) -> None:
        """Is called when the window closes."""
