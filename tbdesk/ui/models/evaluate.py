"""Ranks models on the clinic's own labels, and shows where each goes wrong."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from tbdesk.desk.models.modelling import Measurement, Modelling, OnProgress, ranked
from tbdesk.desk.models.sampling import TRUTHS
from tbdesk.domain.language import to_translate, tr
from tbdesk.domain.tasks import LABELLED_TASKS
from tbdesk.evaluation.descriptions import Table, describe_evaluation, with_interval
from tbdesk.evaluation.records import Confusion, Evaluation
from tbdesk.ui import widgets
from tbdesk.ui.models import parts
from tbdesk.ui.models.recipe_form import Ticks
from tbdesk.ui.screen import Shell
from tbdesk.ui.theme import LINE

# Each cell's title, whether its films are positive, and whether the model flagged them.
_CELLS = {
    "tp": (to_translate("Found"), True, True),
    "fn": (to_translate("Missed"), True, False),
    "fp": (to_translate("False alarms"), False, True),
    "tn": (to_translate("Rightly cleared"), False, False),
}
_PLOTS = {
    "roc": (to_translate("1 - specificity"), to_translate("Sensitivity")),
    "precision_recall": (to_translate("Recall"), to_translate("Precision")),
    "reliability": (to_translate("Mean score"), to_translate("Share positive")),
}


class EvaluatePage(QWidget):
    def __init__(self, shell: Shell, modelling: Modelling) -> None:
        super().__init__()
        self._shell, self._modelling = shell, modelling
        self._measured: list[Measurement] = []
        self._reports: dict[str, Evaluation] = {}
        self.task = widgets.Choice({task: tr(task.title) for task in LABELLED_TASKS.values()})
        self.truth = widgets.Choice({purpose: tr(title) for purpose, title in TRUTHS.items()})
        self.task.chosen.connect(self.refresh)
        self.models = Ticks()
        self.models.setMinimumHeight(90)
        self.runner = parts.Runner(shell.session, tr("Measure"), self._measure, "chart-line", "primary")
        self.fixed = widgets.Choice({"sensitivity": tr("At sensitivity"), "specificity": tr("At specificity")})
        self.share = parts.number(90, 1, 100, "%")
        self.fixed.chosen.connect(self._rank)
        self.share.valueChanged.connect(self._rank)
        self.table, self.details = parts.WholeTable(), parts.DescriptionView()
        self.table.setTabKeyNavigation(False)
        self.table.itemSelectionChanged.connect(self._show)
        self.cells = {
            name: widgets.button(tr(title), partial(self._open, *rest)) for name, (title, *rest) in _CELLS.items()
        }
        confusion = QGridLayout()
        for number, button in enumerate(self.cells.values()):
            confusion.addWidget(button, *divmod(number, 2))
        plots = {name: parts.plot(tr(x), tr(y), unit_square=True) for name, (x, y) in _PLOTS.items()}
        self.curves = {name: curve for name, (_, curve) in plots.items()}
        for name in ("roc", "reliability"):
            plots[name][0].plot([0, 1], [0, 1], pen=LINE)
        parts.dotted(self.curves["reliability"])
        self._plots = widgets.holder(widgets.row(*(widget for widget, _ in plots.values())))
        self._plots.setFixedHeight(210)
        self._of_two_classes = widgets.holder(
            widgets.column(
                widgets.heading(tr("Rank")),
                widgets.row(self.fixed, self.share),
                widgets.heading(tr("Click to open the films")),
                confusion,
            )
        )
        choices = parts.form((tr("Task"), self.task), (tr("Truth"), self.truth))
        left = parts.side_panel(choices, self.models, self.runner, self._of_two_classes, None, width=290)
        right = widgets.scrolling(widgets.holder(widgets.column(self.table, self._plots, self.details, None)))
        parts.page(self, widgets.row(left, right))
        for widget in (self.table, self._plots, self._of_two_classes):
            widget.hide()
        self.details.show_description([tr("Tick the models to compare, and press “Measure”.")])

    def refresh(self, *_: object) -> None:
        names = self._modelling.names(self.task.value)
        ticked = [name for name in self.models.ticked if name in names]
        self.models.offer(names, ticked or [self._modelling.active_name(self.task.value)])

    def _measure(self) -> None:
        task, purpose, names, modelling = self.task.value, self.truth.value, self.models.ticked, self._modelling

        def work(on_progress: OnProgress) -> tuple[list[Measurement], dict[str, Evaluation]]:
            measured = modelling.measure(list(map(modelling.open, names)), modelling.gather(task, purpose), on_progress)
            return measured, {each.bundle.name: each.evaluation() for each in measured}

        def show(made: tuple[list[Measurement], dict[str, Evaluation]]) -> None:
            self._measured, self._reports = made
            self._rank()

        self.runner.run(work, show)

    def _rank(self, *_: object) -> None:
        if not self._measured:
            return
        is_binary = self._measured[0].threshold is not None
        table: Table = [(tr("Model"), tr("Studies"), tr("Kappa"))]
        table += [(name, str(report.n), with_interval(report, "kappa")) for name, report in self._reports.items()]
        if is_binary:
            setting = self._shell.session.desk.settings.economy
            table, self._measured = ranked(self._measured, self.fixed.value, self.share.value() / 100, setting)
        self._plots.setVisible(is_binary)
        self._of_two_classes.setVisible(is_binary)
        self.table.show()
        self.table.fill(table)
        self.table.selectRow(0)
        self._show()

    def _show(self) -> None:
        report = self._reports[self._measured[max(0, self.table.currentRow())].bundle.name]
        self.details.show_description(describe_evaluation(report))
        if isinstance(report.confusion, Confusion):
            for name, curve in self.curves.items():
                curve.setData(*getattr(report, name))
            for name, button in self.cells.items():
                button.setText(f"{tr(_CELLS[name][0])}\n{getattr(report.confusion, name)}")
                button.setEnabled(bool(getattr(report.confusion, name)))

    def _open(self, is_positive: bool, is_flagged: bool) -> None:
        _, predictions, threshold, _ = self._measured[max(0, self.table.currentRow())]
        rows = (predictions.is_positive == is_positive) & ((predictions.scores >= (threshold or 0)) == is_flagged)
        parts.show_films(self._shell, predictions.study_ids[rows])
