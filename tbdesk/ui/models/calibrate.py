"""Shows what each rule-out threshold would mean at this clinic, and lets a person apply the one that holds."""

from functools import partial

import numpy as np
import pyqtgraph
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFormLayout, QSlider, QWidget

from tbdesk.desk.models.modelling import Calibrating, Modelling
from tbdesk.desk.models.sampling import TRUTHS, gather
from tbdesk.domain.language import tr
from tbdesk.domain.thresholds import logit
from tbdesk.evaluation.calibration import Proposal, consequences
from tbdesk.models.graph import sigmoid
from tbdesk.reports.model_text import CONSEQUENCE_TITLES, consequence_cells
from tbdesk.ui import widgets
from tbdesk.ui.models import parts
from tbdesk.ui.session import Session
from tbdesk.ui.theme import ACCENT

_STEPS_A_LOGIT = 25
_LOGIT_REACH = 10


class CalibratePage(QWidget):
    changed = Signal()

    def __init__(self, session: Session, modelling: Modelling) -> None:
        super().__init__()
        self._session, self._modelling = session, modelling
        self._calibrating: Calibrating | None = None
        self._proposal = Proposal(None, "")
        setting = session.desk.settings.economy
        self.model, self.truth = (
            widgets.Choice(),
            widgets.Choice({name: tr(TRUTHS[name]) for name in ("laboratory", "best")}),
        )
        self.sensitivity, self.prevalence = (
            parts.number(95, 50, 99.9, "%"),
            parts.number(100 * setting.prevalence, 0.01, 90, "%", 2),
        )
        self.test_cost, self.film_cost = (
            parts.number(setting.test_cost, 0, 1e7, decimals=2),
            parts.number(setting.film_cost, 0, 1e7, decimals=2),
        )
        self.runner = parts.Runner(session, tr("Work it out"), self._prepare)
        self.apply, self.undo = (
            widgets.button(tr("Apply the proposed threshold"), self._apply),
            widgets.button(tr("Undo the last calibration"), self._undo),
        )
        self.findings, self.verdict, self.table = widgets.label(), widgets.label(role="strong"), widgets.Table()
        self.table.setFixedHeight(112)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(-_LOGIT_REACH * _STEPS_A_LOGIT, _LOGIT_REACH * _STEPS_A_LOGIT)
        chart, self._curve = parts.plot(tr("Tests needed, of 1,000 screened"), tr("Cases missed"))
        self._mark = pyqtgraph.ScatterPlotItem(size=10, brush=ACCENT)
        chart.addItem(self._mark)
        form = QFormLayout()
        for title, widget in (
            (tr("Model"), self.model),
            (tr("Truth"), self.truth),
            (tr("Sensitivity"), self.sensitivity),
            (tr("Prevalence"), self.prevalence),
            (tr("Cost of a test"), self.test_cost),
            (tr("Cost of a film"), self.film_cost),
        ):
            form.addRow(title, widget)
        advice = widgets.label(
            tr(
                "Thresholds do not travel between clinics. Test a sample of the people whom the model calls "
                "normal too: that is where its misses are."
            ),
            "quiet",
        )
        left = widgets.holder(widgets.column(form, self.runner, advice, None, self.apply, self.undo))
        left.setFixedWidth(300)
        right = widgets.column(self.verdict, self.findings, chart, widgets.heading(tr("Try a threshold")), self.slider)
        right.setStretch(2, 1)
        self.setLayout(widgets.column(widgets.row(left, right), self.table, margin=10))
        self.model.chosen.connect(lambda _: self._take(None))
        self.sensitivity.valueChanged.connect(self._propose)
        self.slider.valueChanged.connect(self._show_consequences)
        self._economy = {
            "prevalence": (self.prevalence, 100),
            "test_cost": (self.test_cost, 1),
            "film_cost": (self.film_cost, 1),
        }
        for name, (box, scale) in self._economy.items():
            box.valueChanged.connect(partial(self._save_setting, name, scale))

    def refresh(self) -> None:
        for name, (box, scale) in self._economy.items():
            with QSignalBlocker(box):
                box.setValue(scale * getattr(self._session.desk.settings, name))
        names = [bundle.name for bundle in self._modelling.of_task("tb")]
        shown = self.model.currentText() if self.model.currentText() in names else self._session.desk.models.tb.name
        self.model.offer({name: name for name in names})
        self.model.show_value(shown)
        self._take(self._calibrating if self._calibrating and self._calibrating.measured.bundle.name == shown else None)

    def _prepare(self) -> None:
        name, truth, modelling = self.model.value, self.truth.value, self._modelling
        self.runner.run(
            lambda on_progress: modelling.prepare_calibration(
                modelling.catalogue.open(name), gather(self._session.desk.records, "tb", truth), on_progress
            ),
            self._take,
        )

    def _take(self, calibrating: Calibrating | None) -> None:
        self._calibrating = calibrating
        if calibrating:
            self.model.show_value(calibrating.measured.bundle.name)
        self.undo.setEnabled(
            bool(self._session.desk.choices.calibration(self._modelling.catalogue.open(self.model.value).hash))
        )
        self.findings.setText("\n".join(calibrating.findings()) if calibrating else "")
        self._propose()

    def _propose(self) -> None:
        calibrating = self._calibrating
        self._proposal = (
            calibrating.propose(self.sensitivity.value() / 100)
            if calibrating
            else Proposal(None, tr("Choose a model, then “Work it out”"))
        )
        self.verdict.setText(self._proposal.explanation)
        self.apply.setEnabled(self._proposal.rule_out is not None)
        self.slider.setEnabled(calibrating is not None)
        if calibrating:
            self.slider.setValue(round(logit(self._proposal.rule_out or calibrating.measured.cut) * _STEPS_A_LOGIT))
        self._show_curve()

    def _save_setting(self, name: str, scale: int, value: float) -> None:
        with self._session.attempt():
            self._session.desk.change_settings({name: repr(value / scale)})
            self._session.content_changed.emit()
        self._show_curve()

    def _show_curve(self) -> None:
        setting, cases = (
            self._session.desk.settings.economy,
            self._calibrating.measured.cases if self._calibrating else [],
        )
        found = (
            [
                consequences(cases, threshold, setting)
                for threshold in sigmoid(np.linspace(-_LOGIT_REACH, _LOGIT_REACH, 81))
            ]
            if cases
            else []
        )
        self._curve.setData([each.tests_needed for each in found], [each.cases_missed for each in found])
        self._show_consequences()

    def _show_consequences(self) -> None:
        rows, calibrating = {}, self._calibrating
        if calibrating:
            setting = self._session.desk.settings.economy
            thresholds = {
                tr("Slider"): float(sigmoid(np.array(self.slider.value() / _STEPS_A_LOGIT))),
                tr("Now"): calibrating.thresholds.rule_out,
                tr("Proposed"): self._proposal.rule_out,
            }
            rows = {
                title: consequences(calibrating.measured.cases, value, setting)
                for title, value in thresholds.items()
                if value is not None
            }
        self._mark.setData(pos=[(each.tests_needed, each.cases_missed) for each in list(rows.values())[:1]])
        self.table.fill(
            [("", *map(tr, CONSEQUENCE_TITLES)), *((title, *consequence_cells(each)) for title, each in rows.items())]
        )

    def _apply(self) -> None:
        calibrating, rule_out = self._calibrating, self._proposal.rule_out
        if calibrating and rule_out is not None:
            with self._session.attempt():
                self._modelling.apply(calibrating, rule_out)
                self._finish(tr("Applied: the rule-out threshold is now {rule_out:.4g}").format(rule_out=rule_out))

    def _undo(self) -> None:
        with self._session.attempt():
            self._modelling.undo_calibration(self._modelling.catalogue.open(self.model.value))
            self._finish(tr("The last calibration was undone"))

    def _finish(self, message: str) -> None:
        self._calibrating = None
        self.changed.emit()
        self.verdict.setText(message)
