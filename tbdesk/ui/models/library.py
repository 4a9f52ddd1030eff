"""The stored models: which is active, how each compares, and moving them by file."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from tbdesk.desk.models.modelling import Modelling
from tbdesk.domain.annotations import SCAN_TASKS
from tbdesk.domain.language import tr
from tbdesk.models.transfer import export_model
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.models import parts
from tbdesk.ui.session import Session

_FILES = tr("Models (*.tbmodel *.zip)")


class LibraryPage(QWidget):
    changed = Signal()

    def __init__(self, session: Session, modelling: Modelling) -> None:
        super().__init__()
        self._session, self._modelling = session, modelling
        self.table, self.details = widgets.Table(), parts.text_box()
        self.table.itemSelectionChanged.connect(self._describe)
        self.activate, self.back = (
            widgets.button(tr("Activate…"), self._activate),
            widgets.button(tr("Go back to the one before"), self._go_back),
        )
        self.importing = parts.Runner(session, tr("Import…"), self._import)
        self.run_file = widgets.button(tr("ImageCLEF run…"), self._write_run)
        buttons = widgets.row(
            self.activate,
            self.back,
            widgets.button(tr("Delete…"), self._delete),
            widgets.button(tr("Export…"), self._export),
            self.run_file,
            self.importing,
        )
        buttons.setStretch(5, 1)
        self.setLayout(widgets.column(self.table, buttons, self.details, margin=10))

    @property
    def chosen(self) -> str:
        return self.table.text(self.table.currentRow(), 1)

    def refresh(self, choose: str = "") -> None:
        choose = choose or self.chosen or self._session.desk.models.tb.name
        listing = self._modelling.listing()
        self.table.fill(
            [
                (tr("Active"), tr("Model"), tr("Task"), tr("Rule-out"), tr("Kind")),
                *((tr("Active") * bool(mark), *rest) for mark, *rest in listing),
            ]
        )
        self.table.selectRow(next((row for row, line in enumerate(listing) if line[1] == choose), 0))
        self._describe()

    def _describe(self) -> None:
        self.details.setPlainText(self._modelling.describe(self.chosen) if self.chosen else "")
        self.run_file.setVisible(self.table.text(self.table.currentRow(), 2) in SCAN_TASKS)

    def _activate(self) -> None:
        def activate() -> None:
            with self._session.attempt():
                self._modelling.activate(bundle)
                self.changed.emit()

        with self._session.attempt():
            bundle = self._modelling.catalogue.open(self.chosen)
            if bundle.refusal:
                activate()  # Which says why not.
                return
            dialogs.confirm(
                self,
                tr("Use {name} from now on? The open folder will be screened again. {bundle}").format(
                    name=bundle.name, bundle=self._modelling.caution(bundle)
                ),
                tr("Activate"),
                activate,
            )

    def _go_back(self) -> None:
        with self._session.attempt():
            self._modelling.go_back(self._modelling.catalogue.open(self.chosen).task)
            self.changed.emit()

    def _delete(self) -> None:
        def delete() -> None:
            with self._session.attempt():
                self._modelling.delete(name)
                self.changed.emit()

        name = self.chosen
        dialogs.confirm(
            self, tr("Delete the model {name}? This cannot be undone.").format(name=name), tr("Delete"), delete
        )

    def _export(self) -> None:
        name = self.chosen
        if target := QFileDialog.getSaveFileName(self, tr("Export the model"), f"{name}.tbmodel", _FILES)[0]:
            self.importing.run(
                lambda _: export_model(self._modelling.catalogue.open(name), Path(target)),
                lambda _: self.importing.status.setText(tr("Saved {target}").format(target=target)),
            )

    def _write_run(self) -> None:
        name, modelling = self.chosen, self._modelling
        scans = QFileDialog.getExistingDirectory(self, tr("The folder of scans to answer for"))
        if scans and (target := QFileDialog.getSaveFileName(self, tr("Save the run file"), f"{name}.txt", "*.txt")[0]):
            self.importing.run(
                lambda report: modelling.write_run(modelling.catalogue.open(name), Path(scans), Path(target), report),
                lambda _: self.importing.status.setText(tr("Saved {target}").format(target=target)),
            )

    def _import(self) -> None:
        def show(name: str) -> None:
            self.changed.emit()
            self.refresh(name)

        if source := QFileDialog.getOpenFileName(self, tr("Import a model"), "", _FILES + ";;" + tr("All files (*)"))[
            0
        ]:
            self.importing.run(lambda _: self._modelling.import_model(Path(source)).name, show)
