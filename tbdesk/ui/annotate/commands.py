"""Labels and masks, in and out."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from tbdesk.desk.labelling import exporting, importing
from tbdesk.domain.language import tr, tr_n
from tbdesk.sheets.label_sheets import Statement, Statements
from tbdesk.ui import dialogs, files
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.session import Session


class LabelCommands:
    def __init__(self, parent: QWidget, session: Session) -> None:
        self._parent, self._session, self._desk = parent, session, session.desk

    def add_to(self, actions: ActionSet) -> None:
        actions.add(
            Menu.FILE,
            Action("import_labels", tr("Import labels…"), self.import_labels),
            Action("import_folder", tr("Import labels from folder names…"), self.import_folder),
            Action("merge_labels", tr("Merge a second annotator's labels…"), partial(self.import_labels, True)),
            Action("load_mask", tr("Load a lung mask…"), self.load_mask, is_enabled=lambda: self._session.current),
        )
        actions.add(
            Menu.FILE,
            Action("export_labels", tr("Export labels…"), self.export_labels),
            Action("export_shared", tr("Export labels, de-identified…"), partial(self.export_labels, True)),
            Action("export_coco", tr("Export lesions as COCO…"), self.export_coco),
            Action("export_masks", tr("Export corrected masks…"), self.export_masks),
        )

    def import_labels(self, second_annotator: bool = False) -> None:
        if sheet := files.choose_sheet(self._parent, tr("Import labels")):
            self._preview(importing.plan_labels, self._desk.records, sheet, self._session.query.task, second_annotator)

    def import_folder(self) -> None:
        if folder := files.choose_folder(self._parent, tr("Import labels from folder and file names")):
            self._preview(importing.plan_labels, self._desk.records, folder, self._session.query.task)

    def load_mask(self) -> None:
        row, kinds = self._session.current, tr("Masks (*.nii *.nii.gz *.nrrd *.mha *.mhd *.png);;All files (*)")
        if row and (mask := files.choose_file(self._parent, tr("Load a lung mask"), kinds)):
            with self._session.attempt():
                statement = Statement(tr("This study"), study_id=self._desk.study_of(row).id, mask=mask)
                self._preview(importing.plan_patients, self._desk.records, Statements([statement]), [])

    def export_labels(self, de_identified: bool = False) -> None:
        records, task = self._desk.records, self._session.query.task
        self._save_as("labels.csv", lambda target: exporting.export_labels(records, target, task, de_identified))

    def export_masks(self) -> None:
        self._save_as("lungs.csv", lambda target: exporting.export_labels(self._desk.records, target, "lungs"))

    def export_coco(self) -> None:
        self._save_as("lesions.json", lambda target: exporting.export_coco(self._desk.records, target))

    def _save_as(self, suggestion: str, write: Callable[[Path], object]) -> None:
        files.save_as(self._parent, self._session, suggestion, write)

    def _preview(self, make_plan: Callable[..., importing.Plan], *arguments: Any) -> None:
        def apply(plan: importing.Plan) -> None:
            with self._session.attempt():
                self._desk.editor.apply(plan.changes, plan.masks, plan.sightings)
                self._session.said.emit(
                    tr_n(
                        "Imported {count:,} change. Ctrl+Z takes it back",
                        "Imported {count:,} changes. Ctrl+Z takes them back",
                        len(plan.changes),
                    )
                )

        async def run() -> None:
            plan = await self._desk.run(make_plan, *arguments)
            self._session.said.emit("")
            dialogs.preview_import(self._parent, plan, lambda: apply(plan))

        self._session.said.emit(tr("Reading…"))
        self._session.spawn(run())
