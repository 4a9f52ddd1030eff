"""The models window. It only assembles its pages, and the main window works on behind it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabWidget, QWidget

from tbdesk.desk.models.modelling import Modelling
from tbdesk.desk.models.training_queue import TrainingQueue
from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.models.calibrate import CalibratePage
from tbdesk.ui.models.evaluate import EvaluatePage
from tbdesk.ui.models.library import LibraryPage
from tbdesk.ui.models.train import TrainPage
from tbdesk.ui.session import Session


class ModelsWindow(QWidget):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle(tr("Models – tbdesk"))
        self.queue, self._modelling = TrainingQueue(session.desk), Modelling(session.desk)
        self.library = LibraryPage(session, self._modelling)
        self.train = TrainPage(session, self.queue)
        self.evaluate = EvaluatePage(session, self._modelling)
        self.calibrate = CalibratePage(session, self._modelling)
        self.tabs = QTabWidget()
        for title, page in (
            (tr("Models"), self.library),
            (tr("Train"), self.train),
            (tr("Evaluate"), self.evaluate),
            (tr("Calibrate"), self.calibrate),
        ):
            self.tabs.addTab(page, title)
        self.setLayout(widgets.column(self.tabs))
        self.resize(1120, 640)
        self.train.finished.connect(self.refresh)
        self.library.changed.connect(self.refresh)
        self.calibrate.changed.connect(self.refresh)

    def show_page(self, index: int) -> None:
        self.refresh()
        self.tabs.setCurrentIndex(index)
        self.show()
        self.raise_()
        self.activateWindow()

    def refresh(self, choose: str = "") -> None:
        self.library.refresh(choose)
        self.evaluate.refresh()
        self.calibrate.refresh()

    def stop_work(self) -> None:
        self.queue.close()
        self._modelling.close()
        self.close()
