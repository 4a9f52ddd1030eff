"""Starts the window."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

import qasync
from PySide6.QtCore import QLibraryInfo, QLocale, QTranslator
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr, use_language
from tbdesk.domain.resources import RESOURCES
from tbdesk.reports.printing import load_fonts
from tbdesk.ui.theme import apply_theme
from tbdesk.workspace import backups
from tbdesk.workspace.database import DamagedWorkspace, workspace_folder
from tbdesk.workspace.faults import log_fault


def run_window(paths: Sequence[Path]) -> int:
    app = QApplication(["tbdesk"])
    is_translated = use_language(QLocale.system().uiLanguages(), workspace_folder())
    # These two hold text, which is translated as they load.
    from tbdesk.ui import dialogs
    from tbdesk.ui.window import MainWindow

    qts_own = QTranslator(app)
    # Qt's buttons and file dialogs follow only if tbdesk has a catalogue, so that one language shows.
    if is_translated and qts_own.load(
        QLocale.system(), "qtbase", "_", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
    ):
        app.installTranslator(qts_own)
    app.setDesktopFileName("tbdesk")
    app.setWindowIcon(QIcon(str(RESOURCES / "tbdesk.png")))
    load_fonts()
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
                window.show_failure(
                    tr("tbdesk met a fault of its own. What was saved is safe. Details are in {log}").format(log=log)
                )

        sys.excepthook = report
        loop.set_exception_handler(
            lambda _, context: report(type(error), error, None) if (error := context.get("exception")) else None
        )
        window.showMaximized()
        if desk.notice:
            window.show_failure(desk.notice)
        if paths:
            window.session.open(paths)
        elif desk.settings.has_feed:
            window.session.change_query(scope=Scope.FEED)
        loop.run_forever()
    return 0


def _open_desk() -> Desk:
    from tbdesk.ui import dialogs

    folder = workspace_folder()
    try:
        return Desk(folder)
    except DamagedWorkspace:
        newest = next(iter(backups.automatic_backups(folder)), None)
        if newest is None:
            raise
        box = dialogs.tell(
            None,
            tr("The workspace is damaged. Restore the backup {name}? The damaged file will be kept.").format(
                name=newest.name
            ),
        )
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        if box.exec() != QMessageBox.StandardButton.Yes:
            raise
        backups.restore(folder, newest)
        return Desk(folder)
