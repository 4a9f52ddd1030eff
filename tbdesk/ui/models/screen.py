"""The Models screen."""

from PySide6.QtCore import Qt

from tbdesk.ui import widgets
from tbdesk.ui.models.window import ModelsWindow
from tbdesk.ui.screen import Screen, Shell


class ModelsScreen(Screen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.pages = ModelsWindow(self, self.session)
        self.pages.setWindowFlags(Qt.WindowType.Widget)
        self.setLayout(widgets.column(self.pages))

    def enter(self) -> None:
        self.pages.refresh()

    def stop(self) -> None:
        self.pages.stop_work()
