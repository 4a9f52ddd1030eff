"""The Models screen. It only assembles its pages."""

from PySide6.QtWidgets import QTabWidget

from tbdesk.desk.models.modelling import Modelling
from tbdesk.desk.models.training_queue import TrainingQueue
from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.models.evaluate import EvaluatePage
from tbdesk.ui.models.fit import FitPage
from tbdesk.ui.models.library import LibraryPage
from tbdesk.ui.models.train import TrainPage
from tbdesk.ui.screen import Screen, Shell


class ModelsScreen(Screen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.queue, self._modelling = TrainingQueue(self.session.desk), Modelling(self.session.desk)
        self.fit = FitPage(shell, self._modelling, self.queue)
        self.library = LibraryPage(self.session, self._modelling)
        self.train = TrainPage(self.session, self._modelling, self.queue)
        self.evaluate = EvaluatePage(shell, self._modelling)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.fit, tr("Fit to my clinic"))
        self.tabs.addTab(self.library, tr("Stored models"))
        self.tabs.addTab(self.train, tr("Train"))
        self.tabs.addTab(self.evaluate, tr("Evaluate"))
        self.setLayout(widgets.column(widgets.label(tr("Models"), "title"), self.tabs, margin=16))
        self.train.finished.connect(self.refresh)
        self.library.changed.connect(self.refresh)
        self.fit.changed.connect(self.refresh)

    def enter(self) -> None:
        self.refresh()
        self.tabs.setFocus()

    def refresh(self, choose: str = "") -> None:
        self.fit.refresh()
        self.library.refresh(choose)
        self.evaluate.refresh()

    def stop(self) -> None:
        self.queue.close()
        self._modelling.close()
