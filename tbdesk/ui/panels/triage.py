"""The outcome, its reason and its next step, and the clinician's own reading."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QWidget

from tbdesk.desk.settings import clinic_setting
from tbdesk.domain.annotations import READING, READINGS
from tbdesk.domain.facts import Facts
from tbdesk.domain.results import Result, Screened
from tbdesk.domain.thresholds import logit
from tbdesk.domain.triage import MDR_IF_NEW, MDR_IF_TREATED, Outcome, mdr_estimate, reason
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.theme import OUTCOME_COLOURS, QUIET, TEXT
from tbdesk.ui.wording import outcome_text, percent, score_text

_GAUGE_LOGITS = (-9.0, 7.0)


class ScoreGauge(QWidget):
    """On a logit scale, since thresholds lie too near the ends of a plain one."""

    def __init__(self) -> None:
        super().__init__()
        self.result: Screened | None = None
        self.setFixedHeight(72)

    def x_of(self, score: float) -> float:
        low, high = _GAUGE_LOGITS
        return 6 + (self.width() - 12) * min(max((logit(score) - low) / (high - low), 0), 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.result is None:
            return
        rule_out, upper = self.result.thresholds.rule_out, self.result.thresholds.upper
        edges = [self.x_of(score) for score in (0, rule_out or 0, upper, 1)]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for left, right, outcome in zip(
                edges, edges[1:], (Outcome.NORMAL, Outcome.REVIEW, Outcome.TB), strict=False
            ):
                painter.fillRect(QRectF(left, 27, right - left - 1, 9), QColor(OUTCOME_COLOURS[outcome]).darker(135))
            x = self.x_of(self.result.score)
            painter.setPen(QColor(TEXT))
            painter.setBrush(QColor(TEXT))
            painter.drawPolygon(QPolygonF([QPointF(x, 29), QPointF(x - 5, 19), QPointF(x + 5, 19)]))
            painter.drawText(
                QRectF(min(max(x - 24, 0), self.width() - 48), 0, 48, 18),
                Qt.AlignmentFlag.AlignCenter,
                score_text(self.result.score),
            )
            painter.setPen(QColor(QUIET))
            if rule_out is not None:
                painter.drawText(
                    QRectF(max(edges[1], 60) - 80, 38, 80, 34),
                    Qt.AlignmentFlag.AlignRight,
                    f"{score_text(rule_out)}\nrule-out",
                )
            painter.drawText(
                QRectF(min(max(edges[2], 64) + 4, self.width() - 44), 38, 80, 34),
                Qt.AlignmentFlag.AlignLeft,
                f"{score_text(upper)}\nupper",
            )


class TriagePanel(QWidget):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self.outcome, self.reason, self.next_step = (
            widgets.label(role="title"),
            widgets.label(),
            widgets.label(role="strong"),
        )
        self.caveat = widgets.label("No TB signs; other disease not assessed.", "quiet")
        self.gauge, self.meaning, self.mdr = ScoreGauge(), widgets.label(role="quiet"), widgets.label()
        self.pneumonia = widgets.label()
        self._child = widgets.holder(widgets.column(widgets.heading("Pneumonia, ages 1 to 5"), self.pneumonia))
        self.reading = widgets.label(role="quiet")
        self._step = widgets.holder(widgets.column(widgets.heading("Next step"), self.next_step))
        self._score = widgets.holder(widgets.column(widgets.heading("TB score"), self.gauge, self.meaning))
        self._resistance = widgets.holder(
            widgets.column(widgets.heading("Drug resistance, if TB is confirmed"), self.mdr)
        )
        buttons = widgets.row(*(widgets.action_button(actions[reading]) for reading in READINGS))
        self.footer = widgets.holder(widgets.column(widgets.heading("Your reading"), buttons, self.reading, margin=10))
        self.setLayout(
            widgets.column(
                self.outcome,
                self.caveat,
                self.reason,
                self._step,
                self._score,
                self._resistance,
                self._child,
                None,
                margin=10,
            )
        )
        session.current_changed.connect(self._show)
        session.content_changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        session, row, study = self._session, self._session.current, self._session.study
        result = session.desk.records.result(study) if study and not session.query.is_blind else None
        outcome = study.outcome if study and result else None
        facts = study.facts if study else Facts()
        self.outcome.setText(
            "" if row is None else "Blind reading" if session.query.is_blind else outcome_text(outcome)
        )
        self.outcome.setStyleSheet(f"color: {OUTCOME_COLOURS[outcome]};")
        self.caveat.setVisible(outcome is Outcome.NORMAL)
        missing = "The file is missing. " if row and row.is_missing else ""
        widgets.show_text(self.reason, missing + (f"{reason(result, facts, name_hiv=True)}." if result else ""))
        self._step.setVisible(outcome is not None)
        self.next_step.setText("" if outcome is None else outcome.next_step)
        self._show_score(result)
        child = result.pneumonia if isinstance(result, Screened) else None
        self._child.setVisible(child is not None)
        if child:
            self.pneumonia.setText(
                f"{'Likely' if child.is_likely else 'Unlikely'}: score {score_text(child.score)}, "
                f"threshold {score_text(child.threshold)}. "
                "This has no part in TB triage."
            )
        self._resistance.setVisible(outcome in (Outcome.TB, Outcome.REVIEW))
        self.mdr.setText("" if outcome is None else _mdr_text(outcome, facts))
        recorded = READINGS.get(row.field(READING)) if row else None
        self.reading.setText(f"Recorded: {recorded}" if recorded else "One key records it and moves on." if row else "")

    def _show_score(self, result: Result | None) -> None:
        self._score.setVisible(isinstance(result, Screened))
        if isinstance(result, Screened):
            desk = self._session.desk
            self.gauge.result = result
            self.gauge.update()
            lines = [
                f"{result.model}"
                + (
                    f": {', '.join(f'{member.name} {score_text(member.score)}' for member in result.members)}"
                    if result.members
                    else ""
                )
            ]
            own = desk.choices.calibration(result.model_hash)
            shipped = desk.models.tb.bands if desk.models.tb.name == result.model else None
            if bands := own.bands if own else shipped:
                rate = clinic_setting(desk.database).prevalence
                chance = bands.chance_of_tb(result.thresholds.band(result.score), rate)
                lines.insert(
                    0,
                    f"If {percent(rate)} of those you screen have TB, about {percent(chance)} "
                    f"with a score in this band do (from {'your own' if own else 'public'} films).",
                )
            self.meaning.setText("\n".join(lines))


def _mdr_text(outcome: Outcome, facts: Facts) -> str:
    estimate = mdr_estimate(outcome, facts)
    if estimate is None:
        return (
            f"{MDR_IF_NEW:.1%} if never treated, {MDR_IF_TREATED:.1%} if treated before. "
            "Enter previous TB on the Patient tab."
        )
    if estimate.basis == "lab":
        return f"{'Resistant' if estimate.probability else 'Sensitive'}, by a laboratory test."
    return (
        f"{estimate.probability:.1%}, from treatment history (WHO, worldwide, 2019). "
        "Only a drug-susceptibility test decides."
    )
