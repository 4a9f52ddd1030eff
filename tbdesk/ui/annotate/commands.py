"""Labels and masks, in and out."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from tbdesk.desk.labelling import exporting
from tbdesk.domain.language import tr
from tbdesk.ui import files
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.importing.commands import import_label_folder, import_labels, load_mask
from tbdesk.ui.session import Session


class LabelCommands:
    def __init__(self, parent: QWidget, session: Session) -> None:
        self._parent, self._session, self._desk = parent, session, session.desk

    def add_to(self, actions: ActionSet) -> None:
        place = self._parent, self._session
        actions.add(
            Menu.FILE,
            Action("import_labels", tr("Import labels…"), partial(import_labels, *place)),
            Action("import_folder", tr("Import labels from a folder…"), partial(import_label_folder, *place)),
            Action("merge_labels", tr("Merge a second annotator's labels…"), partial(import_labels, *place, True)),
            Action(
                "load_mask",
                tr("Load a lung mask…"),
                partial(load_mask, *place),
                is_enabled=lambda: self._session.current,
            ),
        )
        actions.add(
            Menu.FILE,
            Action("export_labels", tr("Export labels…"), self.export_labels),
            Action("export_shared", tr("Export labels, de-identified…"), partial(self.export_labels, True)),
            Action("export_coco", tr("Export lesions as COCO…"), self.export_coco),
            Action("export_masks", tr("Export corrected masks…"), self.export_masks),
        )

    def export_labels(self, de_identified: bool = False) -> None:
        records, task = self._desk.records, self._session.query.task
        self._save_as("labels.csv", lambda target: exporting.export_labels(records, target, task, de_identified))

    def export_masks(self) -> None:
        self._save_as("lungs.csv", lambda target: exporting.export_labels(self._desk.records, target, "lungs"))

    def export_coco(self) -> None:
        self._save_as("lesions.json", lambda target: exporting.export_coco(self._desk.records, target))

    def _save_as(self, suggestion: str, write: Callable[[Path], object]) -> None:
        files.save_as(self._parent, self._session, suggestion, write)
