"""The main window. It only assembles panels."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMessageBox, QScrollArea, QSplitter, QStackedWidget, QTabWidget, QWidget

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.language import tr
from tbdesk.domain.triage import Outcome
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.actions import build_actions
from tbdesk.ui.bindings import Bindings
from tbdesk.ui.panels.labels import LabelPanel
from tbdesk.ui.panels.patient import PatientPanel
from tbdesk.ui.read.panel import TriagePanel
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.studies.contrast import PresetChoice, ViewPanel
from tbdesk.ui.studies.worklist import WorklistPanel
from tbdesk.ui.theme import OUTCOME_COLOURS
from tbdesk.ui.wording import DISCLAIMER

if TYPE_CHECKING:
    from tbdesk.ui.models.window import ModelsWindow

_PATIENT_TAB, _LABEL_TAB = 1, 2


class MainWindow(QMainWindow):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.setWindowTitle("tbdesk")
        self.setAcceptDrops(True)
        self.session = session = Session(desk)
        self.models: ModelsWindow | None = None
        self.action = build_actions(self)
        self.worklist = WorklistPanel(session)
        self.case = CasePanel(session)
        self.presets = PresetChoice(self.case)
        self.case.tools.addWidget(self.presets, 1)
        for name in ("mask", "heatmap", "invert", "reset"):
            self.case.tools.addWidget(widgets.action_button(self.action[name]))
        self.triage = TriagePanel(session, self.action)
        self.triage.place_chosen.connect(self.case.go_to)
        self.patient = PatientPanel(session)
        self.labels = LabelPanel(session, self.case, self.action)
        self.view = ViewPanel(self.case, self.action)
        self.tabs = QTabWidget()
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for title, panel in (
            (tr("Triage"), self.triage),
            (tr("Patient"), self.patient),
            (tr("Label"), self.labels),
            (tr("View"), self.view),
        ):
            self.tabs.addTab(_scrolling(panel), title)
        self.tabs.currentChanged.connect(self._show_tab)
        self.pages = QStackedWidget()
        self.pages.addWidget(self._welcome())
        self.pages.addWidget(self._desk_page())
        self.setCentralWidget(self.pages)

        self.message = widgets.clipped_label()
        self.reader = widgets.action_button(self.action["switch_reader"])
        self.statusBar().addWidget(self.message, 1)
        self.feed = widgets.button("", lambda: session.change_query(scope=Scope.FEED))
        self.statusBar().addPermanentWidget(self.feed)
        self.statusBar().addPermanentWidget(widgets.label(DISCLAIMER, "quiet", wrap=False))
        self.statusBar().addPermanentWidget(self.reader)
        self.statusBar().setContentsMargins(6, 0, 6, 2)
        self.statusBar().setSizeGripEnabled(False)
        self._bindings = Bindings(self)
        session.said.connect(self.message.setText)
        session.failed.connect(self.show_failure)
        session.rows_changed.connect(self._show_desk)
        session.content_changed.connect(self._show_reader)
        session.ticked.connect(self._show_feed)
        self._show_reader()
        self.feed.hide()
        self.resize(1366, 720)

    @property
    def is_labelling(self) -> bool:
        return self.tabs.currentIndex() == _LABEL_TAB

    def show_labels(self) -> None:
        self.tabs.setCurrentIndex(_LABEL_TAB)

    def show_models(self, page: int) -> None:
        from tbdesk.ui.models.window import ModelsWindow  # Slow to load.

        self.models = self.models or ModelsWindow(self, self.session)
        self.models.show_page(page)

    def show_failure(self, text: str) -> None:
        self.message.setText(text)
        if not any(box.isVisible() and box.text() == text for box in self.findChildren(QMessageBox)):
            dialogs.tell(self.models if self.models and self.models.isActiveWindow() else self, text).open()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        # A drop that is taken as a move would make the file manager delete the films.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.session.open([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.models:
            self.models.stop_work()
        self.case.loader.close()
        self.session.close()

    def _welcome(self) -> QWidget:
        lines = [
            widgets.label(tr("Screen chest films for tuberculosis"), "title"),
            widgets.label(
                tr(
                    "Drop a folder of films or CT scans here, or open one.\n"
                    "The most urgent come first, and your files are never changed."
                )
            ),
        ]
        for line in lines:
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = [widgets.button(tr("Open a folder…"), self.action["open_folder"].trigger)]
        if not self.session.desk.settings.clinic:
            buttons.append(widgets.button(tr("Set up the clinic…"), self.action["settings"].trigger))
        if self.session.desk.records.studies:
            buttons.append(
                widgets.button(
                    tr("Everyone not yet cleared"), lambda: self.session.change_query(scope=Scope.NOT_CLEARED)
                )
            )
        for button in buttons:
            button.setStyleSheet("font-size: 15px; padding: 10px 22px;")
        formats = widgets.label(
            tr("DICOM, PNG, JPEG, TIFF, BMP, NIfTI, NRRD and MetaImage. F1 lists the keys."), "quiet", wrap=False
        )
        layout = widgets.column(None, *lines, widgets.row(None, *buttons, None), widgets.row(None, formats, None), None)
        layout.setSpacing(18)
        return widgets.holder(layout)

    def _desk_page(self) -> QWidget:
        side = widgets.holder(widgets.column(self.tabs, self.triage.footer))
        side.setMinimumWidth(300)
        splitter = QSplitter(childrenCollapsible=False)
        for index, (panel, stretch) in enumerate(((self.worklist, 0), (self.case, 1), (side, 0))):
            splitter.addWidget(panel)
            splitter.setStretchFactor(index, stretch)
        splitter.setSizes([575, 485, 300])
        return splitter

    def _show_desk(self) -> None:
        paths = self.session.desk.paths
        self.setWindowTitle(tr("{name} – tbdesk").format(name=paths[0].name) if paths else "tbdesk")
        if self.pages.currentIndex() == 0 and (paths or self.session.query.scope is not Scope.FOLDER):
            self.pages.setCurrentIndex(1)
            self.worklist.table.setFocus()

    def _show_tab(self, index: int) -> None:
        self.worklist.show_columns({_PATIENT_TAB: "follow_up", _LABEL_TAB: "label"}.get(index, "reading"))
        self.triage.footer.setVisible(index != _LABEL_TAB)
        if index != _LABEL_TAB and self.case.drawing.tool != "ruler":
            self.case.drawing.hold("window")
        self.case.viewer.active.setFocus()

    def _show_feed(self) -> None:
        feed = self.session.feed
        problems = ". ".join(feed.problems)
        self.feed.setVisible(bool(feed.status))
        self.feed.setText(
            self.fontMetrics().elidedText(problems or feed.status, Qt.TextElideMode.ElideRight, 380).replace("&", "&&")
        )
        self.feed.setToolTip(widgets.tooltip(feed.status))
        self.feed.setStyleSheet(f"color: {OUTCOME_COLOURS[Outcome.REVIEW if problems else None]};")

    def _show_reader(self) -> None:
        self.action["switch_reader"].setIconText(
            tr("Reader: {reader}").format(reader=self.session.desk.editor.reader[:30]).replace("&", "&&")
        )


def _scrolling(panel: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(panel)
    return area
