"""Shows what a threshold would change at this clinic, and the films that set it."""

from functools import partial

import numpy as np
import pyqtgraph
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QSlider, QWidget

from tbdesk.desk.models import threshold_text
from tbdesk.desk.models.calibrating import Calibrating
from tbdesk.desk.models.evidence import FEWEST_CASES, Evidence, Proposal, Scored
from tbdesk.domain.language import tr
from tbdesk.domain.thresholds import SENSITIVITY, logit
from tbdesk.evaluation.calibration import CLEARED_SHARE
from tbdesk.ui import widgets
from tbdesk.ui.models import parts
from tbdesk.ui.screen import Shell
from tbdesk.ui.theme import WARNING

_STEPS_A_LOGIT = 25
_LOWEST_LOGIT = -12


class ThresholdPanel(QWidget):
    accepted = Signal(object, object, str)
    """Carries the evidence, the proposal, and the change in words."""

    def __init__(self, shell: Shell, calibrating: Calibrating) -> None:
        super().__init__()
        self._shell, self._session, self._calibrating = shell, shell.session, calibrating
        self._evidence: Evidence | None = None
        self.proposal: Proposal | None = None
        self._films: list[Scored] = []
        self.method, self.machine = widgets.Choice(), widgets.Choice()
        self.sensitivity = parts.number(100 * SENSITIVITY, 50, 99, "%")
        self.cleared = parts.number(100 * CLEARED_SHARE, 10, 90, "%")
        self.counts_labels = QCheckBox(tr("Count films that are only labelled TB"))
        self._form = parts.form(
            (tr("Set it"), self.method),
            (tr("For"), self.machine),
            (tr("TB cases to keep"), self.sensitivity),
            (tr("Healthy films to clear"), self.cleared),
            ("", self.counts_labels),
        )
        self.people, self.prevalence = parts.number(100, 1, 10_000), parts.number(1, 0.01, 90, "%", 2)
        self.test_cost, self.film_cost = parts.number(0, 0, 1e7, decimals=2), parts.number(0, 0, 1e7, decimals=2)
        self.clinic_form = parts.form(
            (tr("People a day"), self.people),
            (tr("Share with TB"), self.prevalence),
            (tr("Cost of a test"), self.test_cost),
            (tr("Cost of a film"), self.film_cost),
        )
        self.people.setValue(calibrating.people_a_day())
        self._settings = {
            "prevalence": (self.prevalence, 100),
            "test_cost": (self.test_cost, 1),
            "film_cost": (self.film_cost, 1),
        }
        self.verdict, self.limits, self.basis = (
            widgets.label(role="strong"),
            widgets.label(),
            widgets.label(role="quiet"),
        )
        self.change, self.films = parts.WholeTable(), parts.WholeTable()
        for table in (self.change, self.films):
            table.setTabKeyNavigation(False)
        self.change.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.films.cellClicked.connect(self._open)
        self.films.cellActivated.connect(self._open)
        self.films.setCursor(Qt.CursorShape.PointingHandCursor)
        self._films_title = widgets.heading(tr("The lowest-scoring cases: click one to check it"))
        self._chart, self._curve = parts.plot(tr("Tests a day"), tr("Cases missed in 1,000"))
        self._chart.setFixedHeight(190)
        self._mark = pyqtgraph.ScatterPlotItem(size=11, brush=WARNING)
        self._chart.addItem(self._mark)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setInvertedAppearance(True)  # As in the chart above it.
        self.slider.setAccessibleName(tr("Threshold"))
        self._slider_row = widgets.holder(
            widgets.row(
                widgets.label(tr("Fewer tests"), "quiet", False),
                self.slider,
                widgets.label(tr("More tests"), "quiet", False),
            )
        )
        self.apply = widgets.button(tr("Apply this threshold…"), self._accept, "check", "primary")

        choosing = widgets.column(self._form, self._chart, self._slider_row, self.basis, None)
        result = widgets.column(self.verdict, self.limits, self.change, self._films_title, self.films, None)
        columns = widgets.row(choosing, result, spacing=16)
        columns.setStretch(0, 2)
        columns.setStretch(1, 3)
        self.setLayout(widgets.column(widgets.scrolling(widgets.holder(columns)), widgets.row(None, self.apply)))
        self.method.chosen.connect(self._offer_machines)
        self.machine.chosen.connect(self._propose)
        self.counts_labels.toggled.connect(self._propose)
        self.slider.valueChanged.connect(self._slide)
        for box in (self.sensitivity, self.cleared, self.people):
            box.valueChanged.connect(self._propose)
        for name, (box, scale) in self._settings.items():
            box.valueChanged.connect(partial(self._save_setting, name, scale))

    def take(self, evidence: Evidence | None) -> None:
        for name, (box, scale) in self._settings.items():
            with QSignalBlocker(box):
                box.setValue(scale * getattr(self._session.desk.settings, name))
        self.setVisible(evidence is not None)
        if evidence is self._evidence:
            return
        self._evidence = evidence
        if evidence:
            self.method.offer({method: tr(threshold_text.METHODS[method]) for method in evidence.methods})
            self.method.show_value(evidence.best_method(self.sensitivity.value() / 100, self.cleared.value() / 100))
            with QSignalBlocker(self.counts_labels), QSignalBlocker(self.slider):
                self.counts_labels.setChecked(evidence.counts_labels)
                self.slider.setRange(
                    _LOWEST_LOGIT * _STEPS_A_LOGIT, int(np.floor(logit(evidence.upper) * _STEPS_A_LOGIT))
                )
            self._offer_machines()

    def _offer_machines(self, *_: object) -> None:
        assert self._evidence
        before = self.proposal.machine if self.proposal else None
        machines = self._evidence.scopes(self.method.value)
        self.machine.offer({machine: threshold_text.machine_title(machine) for machine in machines})
        self.machine.show_value(before if before in machines else machines[0])
        self._propose()

    def _slide(self) -> None:
        self.method.show_value("chosen")
        self._offer_machines()

    def _save_setting(self, name: str, scale: int, value: float) -> None:
        with self._session.attempt():
            self._session.desk.change_settings({name: repr(value / scale)})
        self._propose()

    def _propose(self, *_: object) -> None:
        if self._evidence is None:
            return
        evidence, method = self._evidence.counting_labels(self.counts_labels.isChecked()), self.method.value
        values = {
            "cases": self.sensitivity.value() / 100,
            "healthy": self.cleared.value() / 100,
            "chosen": _score(self.slider.value() / _STEPS_A_LOGIT),
        }
        proposal = self.proposal = evidence.propose(method, self.machine.value, values.get(method, 0))
        has_labels = any(film.origin == "label" for film in evidence.cases(proposal.machine))
        self._form.setRowVisible(self.machine, self.machine.count() > 1 or bool(proposal.machine))
        self._form.setRowVisible(self.sensitivity, method == "cases")
        self._form.setRowVisible(self.counts_labels, method == "cases" and has_labels)
        self._form.setRowVisible(self.cleared, method == "healthy")
        self.verdict.setText(tr(proposal.explanation))
        widgets.show_text(self.limits, " ".join(threshold_text.describe_limits(evidence, proposal)))
        self.basis.setText("\n".join(threshold_text.describe_evidence(evidence, proposal.machine)))
        self.change.fill(
            threshold_text.change_table(evidence, proposal, self._session.desk.settings.economy, self._people, 100)
        )
        self._films = evidence.deciding(proposal)
        self.films.fill(threshold_text.deciding_table(self._films, proposal.rule_out))
        for widget in (self.films, self._films_title):
            widget.setVisible(bool(self._films))
        self.apply.setEnabled(proposal.rule_out is not None)
        self._plot(evidence, proposal)

    @property
    def _people(self) -> int:
        return round(self.people.value())

    def _plot(self, evidence: Evidence, proposal: Proposal) -> None:
        def point(rule_out: float | None) -> tuple[float, float]:
            found = evidence.consequences(proposal.machine, rule_out, self._session.desk.settings.economy)
            return found.tests_needed * self._people / 1000, found.cases_missed

        has_both = bool(evidence.cases(proposal.machine) and evidence.healthy(proposal.machine))
        self._slider_row.setVisible(has_both)
        self._chart.setVisible(has_both and len(evidence.cases(proposal.machine)) >= FEWEST_CASES)
        if has_both:
            logits = np.linspace(_LOWEST_LOGIT, logit(evidence.upper), 60)
            self._curve.setData(np.array([point(_score(each)) for each in logits]))
            self._mark.setData(pos=[point(proposal.rule_out)])
        if (
            shown := proposal.rule_out or evidence.rule_outs.get(proposal.machine or "")
        ) and proposal.method != "chosen":
            with QSignalBlocker(self.slider):
                self.slider.setValue(round(logit(shown) * _STEPS_A_LOGIT))

    def _open(self, row: int, _: int) -> None:
        parts.show_films(self._shell, [self._films[row].study_id])

    def _accept(self) -> None:
        if self._evidence and self.proposal:
            setting = self._session.desk.settings.economy
            change = threshold_text.describe_change(self._evidence, self.proposal, setting, self._people)
            self.accepted.emit(self._evidence, self.proposal, change)


def _score(value: float) -> float:
    return float(1 / (1 + np.exp(-value)))
