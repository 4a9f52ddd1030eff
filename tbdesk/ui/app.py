"""Starts the window."""

import asyncio
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import qasync
from PySide6.QtCore import QEventLoop, QLibraryInfo, QLocale, QTranslator
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from tbdesk.desk.desk import Desk
from tbdesk.desk.safekeeping import DamagedWorkspace, newest_backup, restore_backup
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import current_language, tr, use_language
from tbdesk.domain.resources import RESOURCES, workspace_folder
from tbdesk.jobs.log import log_fault
from tbdesk.reports.printing import load_fonts
from tbdesk.ui import dialogs
from tbdesk.ui.setup.first_launch import FirstLaunch, is_first_launch
from tbdesk.ui.theme import apply_theme

if TYPE_CHECKING:
    from tbdesk.ui.window import MainWindow


def run_window(paths: Sequence[Path]) -> int:
    app = QApplication(["tbdesk"])
    speak = partial(_speak, QTranslator(app))
    speak(*([current_language()] if current_language() else QLocale.system().uiLanguages()))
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
        windows: list[QWidget] = []  # Qt does not keep them alive.

        def show_desk(paths: Sequence[Path], wants_practice: bool = False) -> None:
            windows.append(_show_desk(desk, paths, wants_practice))

        if paths or not is_first_launch(desk):
            show_desk(paths)
        else:
            questions = FirstLaunch(desk, speak)
            questions.answered.connect(show_desk)
            questions.answered.connect(questions.close)
            questions.showMaximized()
        loop.run_forever()
    return 0


def _show_desk(desk: Desk, paths: Sequence[Path], wants_practice: bool) -> "MainWindow":
    from tbdesk.ui.window import MainWindow  # Its text is translated as it loads.

    window = MainWindow(desk, first_screen="")
    sys.excepthook = lambda kind, error, trace: _report(window, error)
    asyncio.get_event_loop().set_exception_handler(lambda _, context: _report(window, context.get("exception")))
    window.showMaximized()
    QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)  # The frame shows while Read loads.
    window.show_screen("read")
    if paths:
        window.session.open(paths)
    elif desk.settings.has_feed:
        window.session.change_query(scope=Scope.FEED)
    if wants_practice:
        window.practise()
    return window


def _speak(qts_own: QTranslator, *languages: str) -> None:
    """Qt's buttons and file dialogs follow only if tbdesk has a catalogue, so that one language shows."""
    QApplication.removeTranslator(qts_own)
    folder = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
    if use_language(languages) and qts_own.load(QLocale(current_language()), "qtbase", "_", folder):
        QApplication.installTranslator(qts_own)


def _report(window: "MainWindow", error: BaseException | None) -> None:
    if isinstance(error, KeyboardInterrupt):
        QApplication.closeAllWindows()
    elif isinstance(error, UserError):
        window.show_failure(str(error))
    elif error:
        text = tr("tbdesk met a fault of its own. What was saved is safe. Details are in {log}", log=log_fault(error))
        window.show_failure(text)


def _open_desk() -> Desk:
    folder = workspace_folder()
    try:
        return Desk(folder)
    except DamagedWorkspace:
        if (newest := newest_backup(folder)) is None:
            raise
        question = tr(
            "The workspace is damaged. Restore the backup {name}? The damaged file will be kept.", name=newest.name
        )
        box = dialogs.tell(None, question)
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        if box.exec() != QMessageBox.StandardButton.Yes:
            raise
        restore_backup(folder, newest)
        return Desk(folder)
