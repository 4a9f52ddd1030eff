"""The stored models: which is active, how each compares, and moving them by file."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor, QTextDocument
from PySide6.QtWidgets import QTextEdit, QWidget

from tbdesk.desk.models.modelling import Listed, Modelling
from tbdesk.domain.language import tr
from tbdesk.ui import dialogs, files, widgets
from tbdesk.ui.models import parts
from tbdesk.ui.session import Session


class LibraryPage(QWidget):
    changed = Signal()

    def __init__(self, session: Session, modelling: Modelling) -> None:
        super().__init__()
        self._session, self._modelling = session, modelling
        self._listing: list[Listed] = []
        self.table, self.details, self.card = widgets.Table(), parts.DescriptionView(), QTextEdit(readOnly=True)
        self.card.setTabChangesFocus(True)
        self.table.setTabKeyNavigation(False)
        self._details_area = widgets.scrolling(self.details)
        self.table.itemSelectionChanged.connect(self._describe)
        self.activate = widgets.button(tr("Activate…"), self._activate, "check", "primary")
        self.back = widgets.button(tr("Go back to the one before"), self._go_back, "undo")
        self.delete = widgets.button(tr("Delete…"), self._delete, "delete-outline")
        self.run_file = widgets.button(tr("ImageCLEF run…"), self._write_run)
        self.importing = parts.Runner(session, tr("Import…"), self._import, "import")
        export = widgets.button(tr("Export…"), self._export, "export")
        buttons = widgets.row(self.activate, self.back, self.delete, export, self.run_file, None, self.importing)
        layout = widgets.column(self.table, buttons, self._details_area, self.card)
        for place in (0, 2, 3):
            layout.setStretch(place, 1)
        parts.page(self, layout)

    @property
    def chosen(self) -> Listed:
        return self._listing[max(0, self.table.currentRow())]

    def refresh(self, choose: str = "") -> None:
        choose = choose or (self.chosen.name if self._listing else self._session.desk.models.tb.name)
        self._listing = self._modelling.listing(scale=100)
        rows = [
            (
                each.name,
                tr("Active") if each.is_active else "",
                tr(each.task.title) if each.task else "",
                each.rule_out,
                each.kind,
            )
            for each in self._listing
        ]
        self.table.fill([(tr("Model"), tr("In use"), tr("Task"), tr("Rule-out, of 100"), tr("Kind")), *rows])
        self.table.selectRow(next((row for row, each in enumerate(self._listing) if each.name == choose), 0))
        self._describe()

    def _describe(self) -> None:
        chosen = self.chosen
        card, description = self._modelling.card(chosen.name), self._modelling.describe(chosen.name)
        features = QTextDocument.MarkdownFeature
        self.card.document().setMarkdown(card, features.MarkdownDialectGitHub | features.MarkdownNoHTML)
        self.card.moveCursor(QTextCursor.MoveOperation.Start)
        self.card.setVisible(bool(card))
        self.details.show_description(description)
        self._details_area.setVisible(bool(description))
        self.run_file.setVisible(bool(chosen.task and chosen.task.reads_scans))
        self.activate.setEnabled(bool(chosen.task) and not chosen.is_active)
        self.back.setEnabled(bool(chosen.task))
        self.delete.setEnabled(self._modelling.is_stored(chosen.name) and not chosen.is_active)

    def _change(self, act: Callable[[], object]) -> None:
        with self._session.attempt():
            act()
            self.changed.emit()

    def _activate(self) -> None:
        def activate() -> None:
            self._change(lambda: self._modelling.activate(bundle))

        with self._session.attempt():
            bundle = self._modelling.open(self.chosen.name)
            if bundle.refusal:
                activate()  # It fails, and says why.
                return
            question = tr("Use {name} from now on? The open films will be screened again.", name=bundle.name)
            dialogs.confirm(self, f"{question}\n\n{self._modelling.caution(bundle)}".strip(), tr("Activate"), activate)

    def _go_back(self) -> None:
        if task := self.chosen.task:
            self._change(lambda: self._modelling.go_back(task))

    def _delete(self) -> None:
        name = self.chosen.name
        question = tr("Delete the model {name}? This cannot be undone.", name=name)
        dialogs.confirm(self, question, tr("Delete"), lambda: self._change(lambda: self._modelling.delete(name)))

    def _export(self) -> None:
        name = self.chosen.name
        files.save_as(self, self._session, f"{name}.tbmodel", lambda target: self._modelling.export_model(name, target))

    def _write_run(self) -> None:
        name, modelling = self.chosen.name, self._modelling
        if scans := files.choose_folder(self, tr("The folder of scans to answer for")):
            files.save_as(
                self,
                self._session,
                f"{name}.txt",
                lambda target: modelling.write_run(modelling.open(name), scans, target, lambda _: None),
            )

    def _import(self) -> None:
        def show(name: str) -> None:
            self.changed.emit()
            self.refresh(name)

        if source := files.choose_file(self, tr("Import a model"), tr("Models (*.tbmodel *.zip);;All files (*)")):
            self.importing.run(lambda _: self._modelling.import_model(source).name, show)
