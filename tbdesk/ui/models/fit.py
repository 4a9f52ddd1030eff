"""The guided step: tunes the model, proposes thresholds, and lets a person apply one."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tbdesk.desk.models import fitting, threshold_text
from tbdesk.desk.models.calibrating import Calibrating
from tbdesk.desk.models.evidence import Evidence, Proposal
from tbdesk.desk.models.modelling import Modelling
from tbdesk.desk.models.training_queue import TrainingQueue
from tbdesk.domain.language import tr
from tbdesk.domain.tasks import TB
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.models import parts
from tbdesk.ui.models.threshold import ThresholdPanel
from tbdesk.ui.screen import Shell


class FitPage(QWidget):
    changed = Signal()

    def __init__(self, shell: Shell, modelling: Modelling, queue: TrainingQueue) -> None:
        super().__init__()
        self._session, self._modelling, self._queue = shell.session, modelling, queue
        self._calibrating = Calibrating(modelling)
        self._evidence: dict[str, Evidence] = {}
        self._was_offered = False
        self.state, self.notice = widgets.label(), widgets.label(role="warning")
        self.start = parts.Runner(self._session, tr("Fit to my clinic"), self._fit, "auto-fix", "primary")
        self.model = widgets.Choice()
        self.model.chosen.connect(self._show_model)
        self.only_threshold = parts.Runner(self._session, tr("Only find a threshold"), self._calibrate)
        self.undo = widgets.button(tr("Undo the last threshold"), self._undo, "undo")
        self.history = widgets.button(tr("Past thresholds…"), self._show_history, "history")
        self.comparison, self.panel = parts.DescriptionView(), ThresholdPanel(shell, self._calibrating)
        self.panel.accepted.connect(self._ask)
        self.details = widgets.button(tr("Details…"), self._show_comparison, role="flat")
        self.headline = widgets.label(role="strong")
        headline = widgets.row(self.headline, self.details)
        headline.setStretch(0, 1)
        self._comparison_card = widgets.card(headline, margin=8)
        self.guide = widgets.card(
            widgets.label(tr("Make the model fit this clinic's films"), "strong"),
            widgets.label(
                tr(
                    "1. Read and test people as usual. 50 healthy people are enough for a threshold. "
                    "With 6 or more TB cases, the model can also be tuned.\n"
                    "2. Press “Fit to my clinic”. It learns from your results and labels, and is measured on "
                    "people whom it did not learn from.\n"
                    "3. See what would change, and apply it if you agree. Nothing changes until you do."
                )
            ),
        )
        left = parts.side_panel(
            self.notice,
            self.state,
            self.start,
            widgets.heading(tr("Threshold")),
            parts.form((tr("For the model"), self.model)),
            self.only_threshold,
            widgets.heading(tr("Your clinic")),
            self.panel.clinic_form,
            None,
            self.history,
            self.undo,
            width=290,
        )
        right = widgets.column(self._comparison_card, self.guide, self.panel, None)
        right.setStretch(2, 100)
        parts.page(self, widgets.row(left, right))
        self._take([])

    def refresh(self) -> None:
        active, names = self._session.desk.models.tb, self._modelling.names(TB)
        shown = self.model.currentText() if self.model.currentText() in names else active.name
        self.model.offer({name: name for name in names})
        self.model.show_value(shown)
        self._show_model()
        self.state.setText("\n".join(self._calibrating.describe_state()))
        widgets.show_text(
            self.notice, self._session.desk.notice.strip() if self._calibrating.is_stranded(active) else ""
        )
        if not self._was_offered and not self._evidence and self._calibrating.is_due(active):
            self.model.show_value(active.name)
            self._calibrate()

    def _fit(self) -> None:
        def show(fit: fitting.Fit) -> None:
            self._was_offered = True
            self.changed.emit()
            self.comparison.show_description(fit.comparison)
            self._take(fit.evidence, str(fit.comparison[0]))

        self.start.run(lambda on_progress: fitting.fit_to_clinic(self._modelling, self._queue, on_progress), show)

    def _calibrate(self) -> None:
        name = self.model.value
        self._was_offered = True
        self.only_threshold.run(
            lambda on_progress: [self._calibrating.evidence(self._modelling.open(name), (), on_progress)], self._take
        )

    def _take(self, evidence: Sequence[Evidence], headline: str = "") -> None:
        self._evidence = {each.bundle.name: each for each in evidence}
        self.headline.setText(headline)
        self._comparison_card.setVisible(bool(headline))
        if evidence:
            self.model.show_value(evidence[0].bundle.name)
        self._show_model()

    def _show_model(self, *_: object) -> None:
        name = self.model.currentText()
        self.panel.take(evidence := self._evidence.get(name))
        self.guide.setVisible(evidence is None)
        history = self._calibrating.history(self._modelling.open(name)) if name else []
        self.history.setEnabled(bool(history))
        self.undo.setEnabled(any(not each.undone for each in history))

    def _ask(self, evidence: Evidence, proposal: Proposal, change: str) -> None:
        def apply() -> None:
            with self._session.attempt():
                fitting.accept(self._modelling, evidence, proposal)
                self._finish(tr("The new threshold is in use. “Undo the last threshold” takes it back."))

        lines = [change]
        if evidence.bundle.name != self._modelling.active_name(TB):
            lines.append(tr("{name} takes over, and the open films are screened again.", name=evidence.bundle.name))
        dialogs.confirm(self, "\n\n".join(lines), tr("Apply"), apply)

    def _undo(self) -> None:
        def undo() -> None:
            with self._session.attempt():
                self._calibrating.undo(bundle)
                self._finish(tr("The last threshold was undone. Its record is kept."))

        bundle = self._modelling.open(self.model.value)
        question = tr("Go back to the threshold that {name} had before the last one was applied?", name=bundle.name)
        dialogs.confirm(self, question, tr("Undo"), undo)

    def _finish(self, message: str) -> None:
        self._take([])
        self.changed.emit()
        self._session.said.emit(message)

    def _show_history(self) -> None:
        bundle = self._modelling.open(self.model.value)
        table = widgets.Table(threshold_text.history_table(self._calibrating.history(bundle), bundle.hash, 100))
        dialogs.show(self, tr("Past thresholds of {name}", name=bundle.name), [table]).resize(1000, 400)

    def _show_comparison(self) -> None:
        view = parts.DescriptionView()
        view.show_description(self.comparison.shown)
        dialogs.show(self, tr("Tuning"), [widgets.scrolling(view)])
