"""The window's imports. Each asks for a file, and shows what would change before anything does."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from tbdesk.desk.labelling.importing import plan_labels, plan_mask
from tbdesk.desk.people.importing import plan_people
from tbdesk.domain.language import tr
from tbdesk.ui import files
from tbdesk.ui.importing.preview import ImportPreview
from tbdesk.ui.session import Session


def import_people(parent: QWidget, session: Session) -> None:
    if sheet := files.choose_sheet(parent, tr("Import people and results")):
        opened = [row.study for row in session.desk.rows if row.study]
        ImportPreview(parent, session, sheet.name, partial(plan_people, session.desk, sheet, opened)).open()


def import_labels(parent: QWidget, session: Session, second_annotator: bool = False) -> None:
    kinds = tr("Sheets, COCO, labelme and Pascal VOC (*.csv *.xlsx *.tsv *.txt *.json *.xml);;All files (*)")
    if path := files.choose_file(parent, tr("Import labels"), kinds):
        _preview_labels(parent, session, path, second_annotator)


def import_label_folder(parent: QWidget, session: Session) -> None:
    if folder := files.choose_folder(parent, tr("Import labels from a folder")):
        _preview_labels(parent, session, folder, second_annotator=False)


def load_mask(parent: QWidget, session: Session) -> None:
    row, kinds = session.current, tr("Masks (*.nii *.nii.gz *.nrrd *.mha *.mhd *.png);;All files (*)")
    if row and (mask := files.choose_file(parent, tr("Load a lung mask"), kinds)):
        with session.attempt():
            study = session.desk.study_of(row)
            ImportPreview(parent, session, mask.name, lambda _: plan_mask(session.desk, study, mask)).open()


def _preview_labels(parent: QWidget, session: Session, path: Path, second_annotator: bool) -> None:
    make_plan = partial(plan_labels, session.desk, path, session.query.task, second_annotator=second_annotator)
    ImportPreview(parent, session, path.name, make_plan).open()
