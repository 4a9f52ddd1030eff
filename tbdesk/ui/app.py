"""Starts the window."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

import qasync
from PySide6.QtWidgets import QApplication, QMessageBox

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.ui import dialogs
from tbdesk.ui.theme import apply_theme
from tbdesk.ui.window import MainWindow
from tbdesk.workspace import backups
from tbdesk.workspace.database import DamagedWorkspace, workspace_folder
from tbdesk.workspace.faults import log_fault


def run_window(paths: Sequence[Path]) -> int:
    app = QApplication(["tbdesk"])
    apply_theme(app)
    try:
        desk = _open_desk()
    except UserError as refusal:
        print(f"tbdesk: {refusal}", file=sys.stderr)
        dialogs.tell(None, str(refusal)).exec()
        return 1
    with qasync.QEventLoop(app) as loop:
        asyncio.set_event_loop(loop)
        window = MainWindow(desk)

        def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
            if isinstance(error, KeyboardInterrupt):
                window.close()
            elif isinstance(error, UserError):
                window.show_failure(str(error))
            else:
                log = log_fault(desk.database.folder, error)
                window.show_failure(f"tbdesk met a fault of its own. What was saved is safe. Details are in {log}")

        sys.excepthook = report
        loop.set_exception_handler(
            lambda _, context: report(type(error), error, None) if (error := context.get("exception")) else None
        )
        window.showMaximized()
        if desk.notice:
            window.show_failure(desk.notice)
        if paths:
            window.session.open(paths)
        loop.run_forever()
    return 0


def _open_desk() -> Desk:
    folder = workspace_folder()
    try:
        return Desk(folder)
    except DamagedWorkspace:
        newest = next(iter(backups.automatic_backups(folder)), None)
        if newest is None:
            raise
        box = dialogs.tell(
            None, f"The workspace is damaged. Restore the backup {newest.name}? The damaged file will be kept."
        )
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        if box.exec() != QMessageBox.StandardButton.Yes:
            raise
        backups.restore(folder, newest)
        return Desk(folder)
