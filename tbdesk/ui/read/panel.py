"""The panel beside the film: the next step, then what was found and where, then the person's risks."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.records import Study
from tbdesk.domain.language import tr
from tbdesk.domain.people.steps import NextStep
from tbdesk.domain.results import Screened
from tbdesk.domain.triage import Outcome
from tbdesk.ui import widgets
from tbdesk.ui.actions import ActionSet
from tbdesk.ui.people.wording import STEP_LOOKS
from tbdesk.ui.read import words
from tbdesk.ui.read.cavities import Cavities
from tbdesk.ui.read.parts import Points, ScoreGauge, Section
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.studies.lines import Mark
from tbdesk.ui.theme import ACCENT, QUIET
from tbdesk.ui.wording import DISCLAIMER

_LAYOUT_MS = 30  # The panel grows only once its layouts have run.
# For each step, the action that takes it.
_STEP_ACTIONS = {
    NextStep.REFER_RESISTANT: "ending",
    NextStep.TREAT: "ending",
    NextStep.AWAIT_RESULT: "result",
    NextStep.TEST: "specimen",
    NextStep.ASSESS: "assess",
}
_BUTTON_TEXTS = {
    "ending": tr("Record the treatment…"),
    "result": tr("Enter a result…"),
    "specimen": tr("Record the specimen…"),
    "assess": tr("Clinician's decision…"),
    "identity": tr("Merge or part…"),
}


class ReadPanel(QWidget):
    unfolded = Signal()

    def __init__(self, session: Session, case: CasePanel, actions: ActionSet) -> None:
        super().__init__()
        self._session, self._case = session, case
        self.step, self.why = widgets.label(role="title"), widgets.label()
        self._colour = ""
        self._step_buttons = {name: widgets.button_for(actions[name], text) for name, text in _BUTTON_TEXTS.items()}
        heading = widgets.heading(tr("Next step"))
        heading.setStyleSheet("padding: 0;")
        self._step_card = widgets.card(
            widgets.column(heading, self.step, self.why, spacing=1), *self._step_buttons.values(), margin=10
        )
        self.gauge, self.found, self.risks, self.tests = ScoreGauge(), Points(), Points(), Points()
        self.cavities = Cavities(session, case, actions)
        self.details = widgets.label(role="quiet")
        self.details.hide()
        self.unfold = widgets.button(tr("Details"), self.toggle_details, "chevron-right", "link")
        edit = widgets.button_for(actions["facts"], tr("Edit"), "pencil-outline", "link")
        self._found = Section(tr("What was found"), self.found, self.gauge)
        self._risks = Section(tr("Symptoms and risks"), self.risks, button=edit)
        self._tests = Section(tr("Laboratory"), self.tests)
        self.setLayout(
            widgets.column(
                self._step_card,
                self._found,
                self.cavities,
                self._risks,
                self._tests,
                widgets.row(self.unfold, None),
                self.details,
                None,
                widgets.label(DISCLAIMER, "small"),
                margin=10,
                spacing=8,
            )
        )

    def toggle_details(self) -> None:
        self.details.setVisible(self.details.isHidden())
        widgets.set_icon(self.unfold, "chevron-right" if self.details.isHidden() else "chevron-down", ACCENT)
        self.refresh()
        if not self.details.isHidden():
            QTimer.singleShot(_LAYOUT_MS, self, self.unfolded.emit)

    def refresh(self) -> None:
        session, study, context = self._session, self._session.study, self._case.context
        is_blind = session.query.is_blind
        result = session.desk.records.result(study) if study and not is_blind else None
        self._show_step(study)
        marks = list(words.found(study, result)) if study and result else []
        if session.current and result is None:
            waiting = tr("Hidden for blind reading") if is_blind else tr("Waiting to be screened")
            marks = [Mark(waiting, QUIET, "eye-off-outline" if is_blind else "timer-sand")]
        self.found.show_marks(marks)
        self.gauge.show_result(result if isinstance(result, Screened) else None)
        self._found.setVisible(bool(marks) or result is not None)
        self.cavities.refresh(result)
        self.risks.show_marks(list(words.risks(study, context)) if study else [])
        self._risks.setVisible(study is not None)
        self.tests.show_marks([] if is_blind else list(words.tests(context)))
        self._tests.setVisible(bool(self.tests.marks))
        self.unfold.setVisible(result is not None)
        is_wanted = study and result and not self.details.isHidden()
        self.details.setText(
            "\n\n".join(words.details(session.desk, study, result)) if study and result and is_wanted else ""
        )

    def _show_step(self, study: Study | None) -> None:
        is_shown = study is not None and not self._session.query.is_blind
        self._step_card.setVisible(is_shown)
        case = self._session.desk.people.case(study.person_id) if study and study.person_id and is_shown else None
        if case:
            title, why, colour = case.due.step.title, case.due.why, STEP_LOOKS[case.due.step][0]
            if "suggests_tb" in case.due.causes and study and study.summary and study.summary.outcome is not Outcome.TB:
                why[case.due.causes.index("suggests_tb")] = tr("Another film of this person suggests TB")
            if case.is_overdue:
                why.append(tr("Overdue: due since {date}", date=case.due.since))
        else:
            title, colour = tr("Not followed up"), QUIET
            why = [tr("This film is in a collection, for labelling and training only.")]
        self.step.setText(title if is_shown else "")
        widgets.show_text(self.why, "\n".join(why) if is_shown else "")
        wanted = case and ("identity" if case.due.causes == ("unsure",) else _STEP_ACTIONS.get(case.due.step))
        for name, button in self._step_buttons.items():
            button.setVisible(name == wanted)
        if colour != self._colour:
            self._colour = colour
            self.step.setStyleSheet(f"color: {colour}; font-size: 18px;")
