"""The stored models: which is active, how each compares, and moving them by file."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from tbdesk.desk.modelling import Modelling
from tbdesk.models.transfer import export_model
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.models import parts
from tbdesk.ui.session import Session

_FILES = "Models (*.tbmodel *.zip)"


class LibraryPage(QWidget):
    changed = Signal()

    def __init__(self, session: Session, modelling: Modelling) -> None:
        super().__init__()
        self._session, self._modelling = session, modelling
        self.table, self.details = widgets.Table(), parts.text_box()
        self.table.itemSelectionChanged.connect(self._describe)
        self.activate, self.back = (
            widgets.button("Activate…", self._activate),
            widgets.button("Go back to the one before", self._go_back),
        )
        self.importing = parts.Runner(session, "Import…", self._import)
        buttons = widgets.row(
            self.activate,
            self.back,
            widgets.button("Delete…", self._delete),
            widgets.button("Export…", self._export),
            self.importing,
        )
        buttons.setStretch(4, 1)
        self.setLayout(widgets.column(self.table, buttons, self.details, margin=10))

    @property
    def chosen(self) -> str:
        return self.table.text(self.table.currentRow(), 1)

    def refresh(self, choose: str = "") -> None:
        choose = choose or self.chosen or self._session.desk.models.tb.name
        listing = self._modelling.listing()
        self.table.fill(
            [
                ("Active", "Model", "Task", "Rule-out", "Kind"),
                *(("Active" * bool(mark), *rest) for mark, *rest in listing),
            ]
        )
        self.table.selectRow(next((row for row, line in enumerate(listing) if line[1] == choose), 0))
        self._describe()

    def _describe(self) -> None:
        self.details.setPlainText(self._modelling.describe(self.chosen) if self.chosen else "")

    def _activate(self) -> None:
        def activate() -> None:
            with self._session.attempt():
                self._modelling.activate(bundle)
                self.changed.emit()

        with self._session.attempt():
            bundle = self._modelling.catalogue.open(self.chosen)
            dialogs.confirm(
                self,
                f"Use {bundle.name} from now on? The open folder will be screened again. "
                f"{self._modelling.caution(bundle)}",
                "Activate",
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
        dialogs.confirm(self, f"Delete the model {name}? This cannot be undone.", "Delete", delete)

    def _export(self) -> None:
        name = self.chosen
        if target := QFileDialog.getSaveFileName(self, "Export the model", f"{name}.tbmodel", _FILES)[0]:
            self.importing.run(
                lambda _: export_model(self._modelling.catalogue.open(name), Path(target)),
                lambda _: self.importing.status.setText(f"Saved {target}"),
            )

    def _import(self) -> None:
        def show(name: str) -> None:
            self.changed.emit()
            self.refresh(name)

        if source := QFileDialog.getOpenFileName(self, "Import a model", "", f"{_FILES};;All files (*)")[0]:
            self.importing.run(lambda _: self._modelling.import_model(Path(source)).name, show)
