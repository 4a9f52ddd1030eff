"""The commands that work on every screen."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QPlainTextEdit, QWidget

from tbdesk import __version__
from tbdesk.desk.worklist.lists import Scope, display_name
from tbdesk.domain.language import tr
from tbdesk.ui import dialogs, files
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.screen import Shell
from tbdesk.ui.wording import DISCLAIMER
from tbdesk.workspace import backups
from tbdesk.workspace.database import BACKUPS


class Commands:
    def __init__(self, window: QWidget, shell: Shell) -> None:
        self._window, self._shell, self._session, self._desk = window, shell, shell.session, shell.session.desk

    def add_to(self, actions: ActionSet) -> None:
        session = self._session
        actions.add(
            Menu.FILE,
            Action("open_folder", tr("Open a folder…"), self.open_folder, "Ctrl+O", "folder-open-outline"),
            Action("open_files", tr("Open files…"), self.open_files, "Ctrl+Shift+O"),
            Action("pause", tr("Pause or resume screening"), session.toggle_pause, "F8"),
        )
        actions.add(
            Menu.FILE,
            Action("back_up", tr("Back up the workspace…"), self.back_up),
            Action("restore", tr("Restore a backup…"), self.restore),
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
            Action("about", tr("About tbdesk"), self.about),
        )

    def open_folder(self) -> None:
        if folder := files.choose_folder(self._window, tr("Open a folder of films or scans")):
            self._session.open([folder])

    def open_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self._window, tr("Open films or scans"))[0]:
            self._session.open([Path(name) for name in names])

    def show_feed(self) -> None:
        self._shell.show_screen("read")
        self._session.change_query(scope=Scope.FEED)

    def about(self) -> None:
        lines = [f"tbdesk {__version__}", DISCLAIMER, tr("Workspace: {folder}", folder=self._desk.database.folder)]
        dialogs.tell(self._window, "\n\n".join(lines), QMessageBox.Icon.NoIcon).open()

    def back_up(self) -> None:
        files.save_as(
            self._window, self._session, "tbdesk-backup.sqlite", partial(backups.back_up, self._desk.database)
        )

    def restore(self) -> None:
        async def run(backup: Path) -> None:
            kept = await self._desk.run(backups.restore, self._desk.database.folder, backup)
            self._desk.catch_up()
            self._session.said.emit(tr("Restored. The workspace as it was is kept as {kept}").format(kept=kept))

        if backup := files.choose_file(
            self._window,
            tr("Restore a backup"),
            tr("Backups (*.sqlite);;All files (*)"),
            self._desk.database.folder / BACKUPS,
        ):
            text = tr("Put {name} in the workspace's place? A copy of the workspace as it is now will be kept.").format(
                name=backup.name
            )
            dialogs.confirm(self._window, text, tr("Restore"), lambda: self._session.spawn(run(backup)))

    def erase_patient(self) -> None:
        from tbdesk.desk.models.modelling import Modelling  # Slow to load.

        modelling = Modelling(self._desk)

        def erase() -> None:
            with self._session.attempt():
                modelling.erase_patient(study)
                self._session.said.emit(tr("The patient was deleted"))

        if row := self._session.current:
            with self._session.attempt():
                study = self._desk.study_of(row)
                count = len(self._desk.records.same_patient(study))
                text = tr(
                    "Delete all that tbdesk holds of {name} (studies: {count}), with results, "
                    "labels and history, from the workspace and its automatic backups? This cannot be "
                    "undone.\n\nImages that tbdesk received over the network are deleted too. "
                    "Other image files stay, and so do your own backups and exports, and what a PACS holds."
                ).format(name=display_name(row), count=count)
                for bundle in modelling.holding_pixels_of(self._desk.records.same_patient(study)):
                    text += tr("\n\nThe model {name} holds this patient's film, and will be deleted too.").format(
                        name=bundle.name
                    )
                dialogs.confirm(self._window, text, tr("Delete"), erase)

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
            checks, findings = run_checks(), []
            while finding := await self._desk.run(next, checks, None):
                findings.append(finding)
                text.appendPlainText(str(finding))
            text.appendPlainText(f"\n{verdict(findings)}.")

        text = QPlainTextEdit(tr("Checking this installation. It takes about a minute.\n"), readOnly=True)
        dialog = dialogs.show(self._window, tr("Self-test"), [text])
        task = self._session.spawn(run())
        dialog.finished.connect(lambda: task.cancel())
