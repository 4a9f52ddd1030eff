"""The outcome, its reason and its next step, and the clinician's own reading."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QListWidget, QWidget

from tbdesk.domain.annotations import READING, READINGS, TASKS
from tbdesk.domain.facts import Facts
from tbdesk.domain.language import tr
from tbdesk.domain.resistance import describe_mdr
from tbdesk.domain.results import Cavity, Measured, Result, Screened
from tbdesk.domain.thresholds import logit
from tbdesk.domain.triage import Outcome, reason
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.theme import OUTCOME_COLOURS, QUIET, TEXT
from tbdesk.ui.wording import outcome_text, percent, score_text, titles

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
    place_chosen = Signal(tuple)

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self.outcome, self.reason, self.next_step = (
            widgets.label(role="title"),
            widgets.label(),
            widgets.label(role="strong"),
        )
        self.caveat = widgets.label(tr("No TB signs; other disease not assessed."), "quiet")
        self.gauge, self.meaning, self.mdr = ScoreGauge(), widgets.label(role="quiet"), widgets.label()
        self.pneumonia = widgets.label()
        self._child = widgets.holder(widgets.column(widgets.heading(tr("Pneumonia, ages 1 to 5")), self.pneumonia))
        self.tb_type, self.cavities = widgets.label(), QListWidget()
        self._listed: tuple[Cavity, ...] = ()
        self.cavities.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cavities.clicked.connect(lambda index: self.place_chosen.emit(self._listed[index.row()].place))
        self._kind = widgets.holder(widgets.column(widgets.heading(tr("TB type, if TB is confirmed")), self.tb_type))
        self._hollows = widgets.holder(
            widgets.column(widgets.heading(tr("Possible cavities: click to see")), self.cavities)
        )
        self.reading = widgets.label(role="quiet")
        self._step = widgets.holder(widgets.column(widgets.heading(tr("Next step")), self.next_step))
        self._score = widgets.holder(widgets.column(widgets.heading(tr("TB score")), self.gauge, self.meaning))
        self._resistance = widgets.holder(
            widgets.column(widgets.heading(tr("Drug resistance, if TB is confirmed")), self.mdr)
        )
        buttons = widgets.row(*(widgets.action_button(actions[reading]) for reading in READINGS))
        self.footer = widgets.holder(
            widgets.column(widgets.heading(tr("Your reading")), buttons, self.reading, margin=10)
        )
        self.setLayout(
            widgets.column(
                self.outcome,
                self.caveat,
                self.reason,
                self._step,
                self._score,
                self._resistance,
                self._kind,
                self._hollows,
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
            "" if row is None else tr("Blind reading") if session.query.is_blind else outcome_text(outcome)
        )
        self.outcome.setStyleSheet(f"color: {OUTCOME_COLOURS[outcome]};")
        self.caveat.setVisible(outcome is Outcome.NORMAL)
        missing = tr("The file is missing. ") if row and row.is_missing else ""
        widgets.show_text(self.reason, missing + (f"{reason(result, facts, name_hiv=True)}." if result else ""))
        self._step.setVisible(outcome is not None)
        self.next_step.setText("" if outcome is None else outcome.next_step)
        self._show_score(result)
        child = result.pneumonia if isinstance(result, Screened) else None
        self._child.setVisible(child is not None)
        if child:
            verdict = tr("Likely") if child.is_likely else tr("Unlikely")
            self.pneumonia.setText(
                tr("{verdict}: score {score}, threshold {threshold}. This has no part in TB triage.").format(
                    verdict=verdict, score=score_text(child.score), threshold=score_text(child.threshold)
                )
            )
        self._resistance.setVisible(outcome in (Outcome.TB, Outcome.REVIEW))
        scan = result if isinstance(result, Measured) else None
        lacks_history = facts.previous_tb is None and not facts.resistance
        estimate = describe_mdr(facts, session.desk.settings.mdr_rates, scan.mdr if scan else None)
        self.mdr.setText(estimate + ("\n" + tr("Enter previous TB on the Patient tab.")) * lacks_history)
        self._show_scan(scan)
        recorded = tr(READINGS.get(row.field(READING), "")) if row else None
        self.reading.setText(
            tr("Recorded: {recorded}").format(recorded=recorded)
            if recorded
            else tr("One key records it and moves on.")
            if row
            else ""
        )

    def _show_scan(self, scan: Measured | None) -> None:
        kind = scan.tb_type if scan else None
        self._kind.setVisible(kind is not None)
        if kind:
            lines = [f"{tr(TASKS['tb-type'][name])}: {percent(chance)}" for name, chance in kind.likeliest_first]
            lines += [
                tr("{title}: not learned").format(title=title)
                for name, title in titles(TASKS["tb-type"]).items()
                if name not in kind.chances
            ]
            self.tb_type.setText("\n".join([*lines, tr("From the model {model}.").format(model=kind.model)]))
        self._hollows.setVisible(scan is not None)
        if (cavities := scan.cavities if scan else ()) != self._listed or not self.cavities.count():
            self._listed = cavities
            self.cavities.clear()
            self.cavities.addItems(list(map(_cavity_text, cavities)) or [tr("None found")])
            self.cavities.setEnabled(bool(cavities))
            self.cavities.setFixedHeight(min(self.cavities.count(), 5) * self.cavities.sizeHintForRow(0) + 12)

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
                rate = desk.settings.prevalence
                chance = bands.chance_of_tb(result.thresholds.band(result.score), rate)
                origin = tr("from your own films") if own else tr("from public films")
                lines.insert(
                    0,
                    tr(
                        "If {percent} of those you screen have TB, about {percent2} with a score in this "
                        "band do ({origin})."
                    ).format(percent=percent(rate), percent2=percent(chance), origin=origin),
                )
            self.meaning.setText("\n".join(lines))


def _cavity_text(cavity: Cavity) -> str:
    side = tr("Right lung") if cavity.is_right else tr("Left lung")
    return tr("{side}, {diameter_mm:.0f} mm, slice {place}").format(
        side=side, diameter_mm=cavity.diameter_mm, place=cavity.place[0] + 1
    )
