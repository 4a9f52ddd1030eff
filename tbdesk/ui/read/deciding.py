"""The reader's decision: its buttons, what guards it against slips, and the last one with its undo."""

import textwrap
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QLabel, QSizePolicy, QWidget

from tbdesk.desk.worklist.context import reasons_to_keep
from tbdesk.desk.worklist.lists import display_name
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import URGENCIES, VERDICTS, Decision, new_id
from tbdesk.domain.triage import Outcome
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, ActionSet, Menu, key_text
from tbdesk.ui.read.forms import READINGS, DecisionForm, ReasonForm
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.studies.lines import VERDICT_ICONS
from tbdesk.ui.theme import DANGER, GOOD, OUTCOME_COLOURS

SETTLE_S = 0.4
"""The same decision again within this time is a double click, and would fall on the next person."""
_LONGEST_NOTE = 130
_BUTTON_PX = 80
_COLOURS = {"refer": DANGER, "clear": GOOD, "retake": OUTCOME_COLOURS[Outcome.NOT_SCREENED]}
_KEYS = {"refer": "Ctrl+R", "clear": "Ctrl+N", "retake": "Ctrl+T"}


class Deciding(QObject):
    changed = Signal()

    def __init__(
        self, parent: QWidget, session: Session, case: CasePanel, print_slip: Callable[[Decision], None]
    ) -> None:
        super().__init__(parent)
        self._parent, self._session, self._case, self._print_slip = parent, session, case, print_slip
        self._made: list[Decision] = []
        self._last_verdict, self._decided_at = "", 0.0
        self._undone_at = 0.0

    def add_to(self, actions: ActionSet) -> None:
        actions.add(
            Menu.STUDY,
            *(
                Action(
                    verdict,
                    tr(VERDICTS[verdict]),
                    partial(self._decide, verdict),
                    _KEYS[verdict],
                    VERDICT_ICONS[verdict],
                    is_enabled=self._can_decide,
                    is_checked=partial(self._is_decided, verdict),
                )
                for verdict in READINGS
            ),
            Action(
                "describe",
                tr("Decide with findings or a note…"),
                self._describe,
                "Ctrl+Shift+R",
                "note-edit-outline",
                button=tr("Add a note"),
                is_enabled=self._can_decide,
            ),
        )

    @property
    def last(self) -> tuple[Decision, Row] | None:
        """The latest decision made here that still stands."""
        desk = self._session.desk
        for made in reversed(self._made):
            chart, study = desk.people.chart_of(made.study_id), desk.records.studies.get(made.study_id)
            if chart and study and (stored := next((each for each in chart.decisions if each.id == made.id), None)):
                return stored, study.row
        return None

    def take_back(self) -> None:
        """Undoes the last decision, whatever else has been edited since, and goes back to its study."""
        is_double_click = time.monotonic() - self._undone_at < 2 * SETTLE_S
        if not is_double_click and (last := self.last):
            decision, row = last
            with self._session.attempt():
                with self._session.desk.people.edit() as edit:
                    edit.remove(decision)
                self._session.show_study(decision.study_id)
                self._session.said.emit(tr("The decision on {name} is undone", name=display_name(row)))
            self._undone_at = time.monotonic()
            self.changed.emit()

    def _can_decide(self) -> bool:
        row = self._session.current
        return row is not None and not (row.study and row.study.is_in_collection)

    def _is_decided(self, verdict: str) -> bool:
        return bool(self._session.study and self._session.study.reading == verdict)

    def _decide(self, verdict: str) -> None:
        row = self._session.current
        assert row
        if verdict == self._last_verdict and time.monotonic() - self._decided_at < SETTLE_S:
            self._session.said.emit(tr("That was too quick. Nothing was recorded for {name}", name=display_name(row)))
        elif verdict == "clear" and self._case.is_opening:
            self._session.said.emit(
                tr("The film is still opening. Nothing was recorded for {name}", name=display_name(row))
            )
        else:
            with self._session.attempt():
                draft = self._draft(row)
                kept = draft if draft.verdict == verdict else replace(draft, note="", destination="", urgency="")
                self._check_and_record(row, replace(kept, verdict=verdict))

    def _describe(self) -> None:
        row = self._session.current
        assert row

        def save(decision: Decision, prints: bool) -> bool:
            with self._session.attempt():
                if (stored := self._check_and_record(row, decision)) and prints:
                    self._print_slip(stored)
                return True
            return False

        places = list(dict.fromkeys(made.destination for made in reversed(self._made) if made.destination))
        with self._session.attempt():
            DecisionForm(self._parent, row, self._draft(row), places, save).open()

    def _draft(self, row: Row) -> Decision:
        """A new decision that starts from the words of the one before, so that none of them is lost."""
        study, before = self._session.desk.study_of(row), self._case.context.decision
        blank = Decision(person_id="", study_id=study.id, verdict="refer")
        if before is None:
            return blank
        words = {name: getattr(before, name) for name in ("verdict", "findings", "note", "destination", "urgency")}
        return replace(blank, **words)

    def _check_and_record(self, row: Row, decision: Decision) -> Decision | None:
        def record_with(reason: str) -> None:
            note = ". ".join(dict.fromkeys(filter(None, (reason, decision.note))))
            with self._session.attempt():
                self._record(row, replace(decision, note=note))

        desk = self._session.desk
        if decision.verdict == "clear" and (warnings := list(reasons_to_keep(desk, desk.study_of(row)))):
            ReasonForm(self._parent, row, warnings, record_with).open()
            return None
        return self._record(row, decision)

    def _record(self, row: Row, decision: Decision) -> Decision:
        session = self._session
        with session.keeping_order(), session.desk.people.edit() as edit:
            stored = edit.decide(replace(decision, id=new_id()))
        self._made.append(stored)
        session.said.emit("")
        if session.current is row:
            session.advance(session.worklist.is_read, tr("Every study in this list is read"))
        self._last_verdict, self._decided_at = decision.verdict, time.monotonic()
        self.changed.emit()
        return stored


class LastDecision(QWidget):
    def __init__(self, deciding: Deciding) -> None:
        super().__init__()
        self._deciding = deciding
        self.text = widgets.label(role="quiet")
        self.undo = widgets.button(tr("Undo"), deciding.take_back, "undo", "link")
        self.undo.setToolTip(tr("Take back this decision"))
        layout = widgets.row(self.text, self.undo)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setMinimumHeight(38)  # The buttons above it must not move under the mouse.
        deciding.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        last = self._deciding.last
        self.undo.setVisible(last is not None)
        if last is None:
            self.text.setText(tr("Each decision is saved at once."))
        else:
            verdict, name = tr(VERDICTS[last[0].verdict]), display_name(last[1])
            self.text.setText(tr("Last: {decision} for {name}", decision=f"“{verdict}”", name=name))


class _BigButton(widgets.Button):
    """An icon, a title that wraps, and the key in small letters."""

    def __init__(self, action: QAction, verdict: str) -> None:
        super().__init__()
        self.setCheckable(True)
        self.setAccessibleName(action.text())
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._action = action
        picture, title = QLabel(), widgets.label(action.text())
        picture.setPixmap(icons.pixmap(VERDICT_ICONS[verdict], _COLOURS[verdict]))
        title.setStyleSheet("font-weight: 600; font-size: 12px;")
        parts = [picture, title, widgets.label(key_text(action), "small")]
        for part in parts:
            part.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._layout = widgets.column(*parts, margin=3, spacing=0)
        self.setLayout(self._layout)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.clicked.connect(action.trigger)
        action.changed.connect(self._follow)
        self._follow()

    def sizeHint(self) -> QSize:
        return QSize(_BUTTON_PX, self._layout.heightForWidth(_BUTTON_PX) + 4)

    def nextCheckState(self) -> None:
        """It is down only when the decision is stored."""

    def _follow(self) -> None:
        self.setEnabled(self._action.isEnabled())
        self.setChecked(self._action.isChecked())


class DecisionBar(QFrame):
    def __init__(self, deciding: Deciding, case: CasePanel, actions: ActionSet) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._case = case
        self.buttons = {verdict: _BigButton(actions[verdict], verdict) for verdict in READINGS}
        self.recorded = widgets.label(role="quiet")
        self.last = LastDecision(deciding)
        describe = widgets.button_for(actions["describe"], actions["describe"].iconText(), "note-edit-outline", "link")
        title = widgets.heading(tr("Your decision"))
        title.setStyleSheet("padding: 0;")
        heading = widgets.row(title, describe, widgets.icon_button(actions["print"]), spacing=2)
        heading.setStretch(0, 1)
        layout = widgets.column(
            heading, self.recorded, widgets.row(*self.buttons.values(), spacing=5), self.last, spacing=3
        )
        layout.setContentsMargins(10, 4, 10, 2)
        self.setLayout(layout)

    def refresh(self) -> None:
        decision = self._case.context.decision
        parts = []
        if decision:
            urgency = tr(URGENCIES.get(decision.urgency, ""))
            parts = [decision.reader, decision.date, decision.findings, decision.note, decision.destination, urgency]
        text = " · ".join(filter(None, parts))
        widgets.show_text(self.recorded, textwrap.shorten(text, _LONGEST_NOTE, placeholder="…"))
        self.recorded.setToolTip(widgets.tooltip(text))
        self.last.refresh()
