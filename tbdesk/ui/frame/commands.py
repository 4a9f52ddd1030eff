"""The commands that work on every screen."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QPlainTextEdit, QWidget

from tbdesk import __version__
from tbdesk.desk import safekeeping
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.language import current_language, tr
from tbdesk.domain.resources import workspace_folder
from tbdesk.ui import dialogs, files
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.screen import Shell
from tbdesk.ui.wording import DISCLAIMER


class Commands:
    def __init__(self, window: QWidget, shell: Shell) -> None:
        self._window, self._shell, self._session, self._desk = window, shell, shell.session, shell.session.desk

    def add_to(self, actions: ActionSet) -> None:
        session = self._session

        def is_real() -> bool:
            return not self._shell.is_practice

        actions.add(
            Menu.FILE,
            Action(
                "open_folder",
                tr("Open a folder…"),
                self.open_folder,
                "Ctrl+O",
                "folder-open-outline",
                is_enabled=is_real,
            ),
            Action("open_files", tr("Open files…"), self.open_files, "Ctrl+Shift+O", is_enabled=is_real),
            Action("pause", tr("Pause or resume screening"), session.toggle_pause, "F8"),
        )
        actions.add(
            Menu.FILE,
            Action("import_people", tr("Import people and results…"), self.import_people, icon="table-arrow-down"),
        )
        actions.add(
            Menu.FILE,
            Action("back_up", tr("Back up the workspace…"), self.back_up, is_enabled=is_real),
            Action("restore", tr("Restore a backup…"), self.restore, is_enabled=is_real),
        )
        actions.add(
            Menu.EDIT,
            Action("undo", tr("Undo"), session.undo, "Ctrl+Z", "undo"),
            Action("redo", tr("Redo"), partial(session.undo, redo=True), "Ctrl+Y; Ctrl+Shift+Z", "redo"),
        )
        actions.add(
            Menu.EDIT,
            Action("switch_reader", tr("Switch reader…"), self.switch_reader),
            Action("settings", tr("Settings…"), self.settings, "Ctrl+,", "cog-outline", button=tr("Settings")),
        )
        actions.add(Menu.GO, Action("show_feed", tr("Films from the X-ray machine"), self.show_feed))
        actions.add(
            Menu.HELP,
            Action("selftest", tr("Self-test"), self.selftest),
            Action("support", tr("Save a support file…"), self.save_support_file),
            Action("about", tr("About tbdesk"), self.about),
        )

    def open_folder(self) -> None:
        if folder := files.choose_folder(self._window, tr("Open a folder of films or scans")):
            self._shell.open_paths([folder])

    def open_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self._window, tr("Open films or scans"))[0]:
            self._shell.open_paths([Path(name) for name in names])

    def import_people(self) -> None:
        from tbdesk.ui.importing.commands import import_people  # Slow to load.

        import_people(self._window, self._session)

    def show_feed(self) -> None:
        self._shell.show_screen("read")
        self._session.change_query(scope=Scope.FEED)

    def back_up(self) -> None:
        files.save_as(self._window, self._session, "tbdesk-backup.sqlite", partial(safekeeping.back_up, self._desk))

    def restore(self) -> None:
        async def run(backup: Path) -> None:
            kept = await safekeeping.restore_desk(self._desk, backup)
            self._session.said.emit(tr("Restored. The workspace as it was is kept as {kept}", kept=kept))

        kinds, folder = tr("Backups (*.sqlite);;All files (*)"), safekeeping.backups_folder(self._desk)
        if backup := files.choose_file(self._window, tr("Restore a backup"), kinds, folder):
            text = tr(
                "Put {name} in the workspace's place? A copy of the workspace as it is now will be kept.",
                name=backup.name,
            )
            dialogs.confirm(self._window, text, tr("Restore"), lambda: self._session.spawn(run(backup)))

    def switch_reader(self) -> None:
        self._session.leaving.emit()
        name, accepted = QInputDialog.getText(
            self._window, tr("Reader"), tr("Your name, recorded with each edit:"), text=self._desk.editor.reader
        )
        if accepted:
            with self._session.attempt():
                self._desk.change_settings({"reader": name})
                self._session.content_changed.emit()

    def settings(self) -> None:
        from tbdesk.ui.setup.settings import SettingsDialog

        self._session.leaving.emit()
        SettingsDialog(self._window, self._session).open()

    def selftest(self) -> None:
        from tbdesk.selftest.run import run_checks, verdict  # Slow to load.

        async def run() -> None:
            checks, results = run_checks(), []
            while result := await self._desk.run(next, checks, None):
                results.append(result)
                text.appendPlainText(str(result))
            text.appendPlainText(f"\n{verdict(results)}.")

        text = QPlainTextEdit(tr("Checking this installation. It takes about a minute.") + "\n", readOnly=True)
        dialog = dialogs.show(self._window, tr("Self-test"), [text])
        task = self._session.spawn(run())
        dialog.finished.connect(lambda: task.cancel())

    def save_support_file(self) -> None:
        from tbdesk.selftest.support import SUGGESTED_NAME, write_support_file  # Slow to load.

        meanwhile = tr("Making the support file, which holds nothing about patients. It takes a minute or two…")
        files.save_as(self._window, self._session, SUGGESTED_NAME, write_support_file, meanwhile)

    def about(self) -> None:
        lines = [f"tbdesk {__version__}", DISCLAIMER, tr("Workspace: {folder}", folder=workspace_folder())]
        if current_language() not in ("", "en"):
            lines.append(tr("Translations were made by a language model, and nobody has reviewed them."))
        dialogs.tell(self._window, "\n\n".join(lines), QMessageBox.Icon.NoIcon).open()
