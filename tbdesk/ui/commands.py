"""The menu commands that ask for a file or a confirmation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QFileDialog, QInputDialog, QPlainTextEdit, QWidget

from tbdesk.desk.labelling import exporting, importing
from tbdesk.desk.reports.results import write_results
from tbdesk.desk.worklist.lists import display_name
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.sheets.label_sheets import Statement, Statements, read_patients
from tbdesk.ui import dialogs
from tbdesk.ui.session import Session
from tbdesk.workspace import backups
from tbdesk.workspace.database import BACKUPS

_SHEETS = tr("Sheets (*.csv *.xlsx *.tsv *.txt);;All files (*)")


class Commands:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window, self._session, self._desk = window, session, session.desk

    def open_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, tr("Open a folder of films or scans")):
            self._session.open([Path(folder)])

    def open_files(self) -> None:
        if files := QFileDialog.getOpenFileNames(self._window, tr("Open films or scans"))[0]:
            self._session.open([Path(file) for file in files])

    def import_labels(self, second_annotator: bool = False) -> None:
        if sheet := self._choose(tr("Import labels"), _SHEETS):
            self._preview(importing.plan_labels, self._desk.records, sheet, self._session.query.task, second_annotator)

    def import_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, tr("Import labels from folder and file names")):
            self._preview(importing.plan_labels, self._desk.records, Path(folder), self._session.query.task)

    def import_patients(self) -> None:
        with self._session.attempt():
            if any(row.study is None for row in self._desk.rows):
                raise UserError(tr("Let screening finish first, so that every study can be matched to its row"))
            if sheet := self._choose(tr("Import patient facts"), _SHEETS):
                studies = [row.study for row in self._desk.rows if row.study] or list(
                    self._desk.records.studies.values()
                )
                self._preview(lambda: importing.plan_patients(self._desk.records, read_patients(sheet), studies))

    def load_mask(self) -> None:
        row = self._session.current
        if row and (
            mask := self._choose(
                tr("Load a lung mask"), tr("Masks (*.nii *.nii.gz *.nrrd *.mha *.mhd *.png);;All files (*)")
            )
        ):
            with self._session.attempt():
                statement = Statement(tr("This study"), study_id=self._desk.study_of(row).id, mask=mask)
                self._preview(importing.plan_patients, self._desk.records, Statements([statement]), [])

    def export_results(self) -> None:
        rows = list(self._session.rows)
        self._save_as("results.csv", lambda target: write_results(self._desk.records, rows, target))

    def export_labels(self, de_identified: bool = False) -> None:
        self._save_as(
            "labels.csv",
            lambda target: exporting.export_labels(self._desk.records, target, self._session.query.task, de_identified),
        )

    def export_masks(self) -> None:
        self._save_as("lungs.csv", lambda target: exporting.export_labels(self._desk.records, target, "lungs"))

    def export_coco(self) -> None:
        self._save_as("lesions.json", lambda target: exporting.export_coco(self._desk.records, target))

    def back_up(self) -> None:
        self._save_as("tbdesk-backup.sqlite", lambda target: backups.back_up(self._desk.database, target))

    def restore(self) -> None:
        async def run(backup: Path) -> None:
            kept = await self._desk.run(backups.restore, self._desk.database.folder, backup)
            self._desk.catch_up()
            self._session.said.emit(tr("Restored. The workspace as it was is kept as {kept}").format(kept=kept))

        if backup := self._choose(
            tr("Restore a backup"), tr("Backups (*.sqlite);;All files (*)"), self._desk.database.folder / BACKUPS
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

    def show_history(self) -> None:
        def restore(edits: Any) -> None:
            with self._session.attempt():
                self._desk.editor.restore_to_before(study, edits)

        self._session.leaving.emit()
        if row := self._session.current:
            with self._session.attempt():
                study = self._desk.study_of(row)
                dialogs.show_history(
                    self._window, display_name(row), self._desk.records.edits.history(study.id), restore
                )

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

    def _choose(self, title: str, kinds: str, folder: Path | str = "") -> Path | None:
        name = QFileDialog.getOpenFileName(self._window, title, str(folder), kinds)[0]
        return Path(name) if name else None

    def _save_as(self, suggestion: str, write: Callable[[Path], object]) -> None:
        async def run(target: Path) -> None:
            await self._desk.run(write, target)
            self._session.said.emit(tr("Saved {target}").format(target=target))

        self._session.leaving.emit()
        if name := QFileDialog.getSaveFileName(self._window, tr("Save as"), suggestion, f"*{Path(suggestion).suffix}")[
            0
        ]:
            self._session.said.emit(tr("Saving…"))
            self._session.spawn(run(Path(name)))

    def _preview(self, make_plan: Callable[..., importing.Plan], *arguments: Any) -> None:
        def apply(plan: importing.Plan) -> None:
            with self._session.attempt():
                self._desk.editor.apply(plan.changes, plan.masks, plan.sightings)
                self._session.said.emit(
                    tr("Imported {count:,} changes. Ctrl+Z takes them back").format(count=len(plan.changes))
                )

        async def run() -> None:
            plan = await self._desk.run(make_plan, *arguments)
            self._session.said.emit("")
            dialogs.preview_import(self._window, plan, lambda: apply(plan))

        self._session.said.emit(tr("Reading…"))
        self._session.spawn(run())
