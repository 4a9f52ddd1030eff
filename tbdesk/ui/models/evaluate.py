"""Ranks models on the clinic's own labels, and shows where each goes wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QListWidget, QListWidgetItem, QWidget

from tbdesk.desk.models.modelling import Measurement, Modelling, ranked
from tbdesk.desk.models.sampling import TRUTHS, gather
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.annotations import MANY_LABELS, TASKS
from tbdesk.domain.language import tr
from tbdesk.jobs.progress import Progress
from tbdesk.reports.folded_text import describe_classes
from tbdesk.reports.model_text import describe_evaluation
from tbdesk.ui import widgets
from tbdesk.ui.models import parts
from tbdesk.ui.session import Session
from tbdesk.ui.theme import ACCENT, LINE
from tbdesk.ui.wording import titles

# Each cell's title, whether its films are positive, and whether the model flagged them.
CELLS = {
    "tp": (tr("Found"), True, True),
    "fn": (tr("Missed"), True, False),
    "fp": (tr("False alarms"), False, True),
    "tn": (tr("Rightly cleared"), False, False),
}
_PLOTS = {
    "roc": (tr("1 - specificity"), tr("Sensitivity")),
    "precision_recall": (tr("Recall"), tr("Precision")),
    "reliability": (tr("Mean score"), tr("Share positive")),
}


class EvaluatePage(QWidget):
    def __init__(self, session: Session, modelling: Modelling) -> None:
        super().__init__()
        self._session, self._modelling = session, modelling
        self._measured: list[Measurement] = []
        self._reports: dict[str, dict[str, Any]] = {}
        self.task, self.truth = (
            widgets.Choice({task: title for task, title in parts.TASK_TITLES.items() if task in TASKS}),
            widgets.Choice(titles(TRUTHS)),
        )
        self.task.chosen.connect(self.refresh)
        self.models = QListWidget()
        self.runner = parts.Runner(session, tr("Measure"), self._measure)
        self.fixed = widgets.Choice({"sensitivity": tr("At sensitivity"), "specificity": tr("At specificity")})
        self.share = parts.number(90, 1, 100, "%", 0)
        self.fixed.chosen.connect(self._rank)
        self.share.valueChanged.connect(self._rank)
        self.table, self.details = widgets.Table(), parts.text_box()
        self.table.setMaximumHeight(130)
        self.table.itemSelectionChanged.connect(self._show)
        self.cells = {name: widgets.button(title, partial(self._open, *rest)) for name, (title, *rest) in CELLS.items()}
        confusion = QGridLayout()
        for number, button in enumerate(self.cells.values()):
            button.setEnabled(False)
            confusion.addWidget(button, *divmod(number, 2))
        plots = {name: parts.plot(*axes, unit_square=True) for name, axes in _PLOTS.items()}
        self.curves = {name: curve for name, (_, curve) in plots.items()}
        for name in ("roc", "reliability"):
            plots[name][0].plot([0, 1], [0, 1], pen=LINE)
        self.curves["reliability"].setSymbol("o")
        self.curves["reliability"].setSymbolSize(5)
        self.curves["reliability"].setSymbolBrush(ACCENT)
        left = widgets.holder(
            widgets.column(
                self.task,
                widgets.heading(tr("Models")),
                self.models,
                widgets.heading(tr("Truth")),
                self.truth,
                self.runner,
                widgets.heading(tr("Rank")),
                widgets.row(self.fixed, self.share),
                widgets.heading(tr("Confusion: click to open the films")),
                confusion,
            )
        )
        left.setFixedWidth(270)
        right = widgets.column(self.table, widgets.row(*(widget for widget, _ in plots.values())), self.details)
        right.setStretch(1, 1)
        right.setStretch(2, 1)
        self.setLayout(widgets.row(left, right, margin=10))

    def refresh(self, *_: object) -> None:
        ticked = self._ticked() or [self._modelling.active_name(self.task.value)]
        self.models.clear()
        for bundle in self._modelling.of_task(self.task.value):
            item = QListWidgetItem(bundle.name, self.models)
            item.setCheckState(Qt.CheckState.Checked if bundle.name in ticked else Qt.CheckState.Unchecked)

    def _ticked(self) -> list[str]:
        items = map(self.models.item, range(self.models.count()))
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]

    def _measure(self) -> None:
        task, truth = self.task.value, self.truth.value
        names = self._ticked() or list(filter(None, [self._modelling.active_name(task)]))
        if not names:
            self._session.failed.emit(tr("Tick a model to measure. If there is none, train one first"))
            return
        if task in MANY_LABELS:
            self._measure_classes(task, names)
            return

        def work(on_progress: Callable[[Progress], None]) -> tuple[list[Measurement], dict[str, dict[str, Any]]]:
            bundles = [self._modelling.catalogue.open(name) for name in names]
            measured = self._modelling.measure(bundles, gather(self._session.desk.records, task, truth), on_progress)
            return measured, {each.bundle.name: each.report() for each in measured}

        def show(made: tuple[list[Measurement], dict[str, dict[str, Any]]]) -> None:
            self._measured, self._reports = made
            self._rank()

        self.runner.run(work, show)

    def _measure_classes(self, task: str, names: list[str]) -> None:
        def work(on_progress: Callable[[Progress], None]) -> str:
            modelling, gathered = self._modelling, gather(self._session.desk.records, task, "labels")
            reports = [
                modelling.measure_classes(modelling.catalogue.open(name), gathered, on_progress) for name in names
            ]
            return "\n\n".join(f"{report['model']}\n{describe_classes(report)}" for report in reports)

        self._measured = []
        self.table.fill([()])
        for curve in self.curves.values():
            curve.setData([], [])
        for name, button in self.cells.items():
            button.setText(CELLS[name][0])
            button.setEnabled(False)
        self.runner.run(work, self.details.setPlainText)

    def _rank(self, *_: object) -> None:
        if self._measured:
            table, self._measured = ranked(
                self._measured, self.fixed.value, self.share.value() / 100, self._session.desk.settings.economy
            )
            self.table.fill(table)
            self.table.selectRow(0)
            self._show()

    def _show(self) -> None:
        if self.table.currentRow() >= 0:
            report = self._reports[self._measured[self.table.currentRow()].bundle.name]
            self.details.setPlainText(describe_evaluation(report))
            for name, curve in self.curves.items():
                curve.setData(*report[name])
            for name, button in self.cells.items():
                button.setText(f"{CELLS[name][0]}\n{report['confusion'][name]}")
                button.setEnabled(bool(report["confusion"][name]))

    def _open(self, is_positive: bool, is_flagged: bool) -> None:
        _, cases, cut, _ = self._measured[self.table.currentRow()]
        chosen = frozenset(
            case.study_id for case in cases if (case.is_positive, case.score >= cut) == (is_positive, is_flagged)
        )
        self._session.change_query(scope=Scope.CHOSEN, chosen=chosen, outcome=None, text="", unread_only=False)
        self.window().hide()
