"""A person's whole record: the next step first, then all that led to it."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtWidgets import QBoxLayout, QDialog, QFrame, QLabel, QPushButton, QSizePolicy, QWidget

from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import URGENCIES, VERDICTS, Chart, Decision, Person, Visit, today
from tbdesk.domain.people.steps import Case, NextStep
from tbdesk.domain.triage import Outcome
from tbdesk.ui import icons, widgets
from tbdesk.ui.people import closing, facts, identity, pages, specimens, wording
from tbdesk.ui.people.wording import identity_line, joined, name_of
from tbdesk.ui.session import Session
from tbdesk.ui.theme import DANGER, OUTCOME_COLOURS, QUIET, SURFACE, TEXT, WARNING

_MOST_ENTRIES = 30
"""Of each kind. Someone with hundreds of films is a mistake in their headers, and must not hold up the window."""
_MOST_NAMESAKES = 3


def show_person(parent: QWidget, session: Session, person_id: str) -> None:
    """Shows the record in a dialog, for a screen that has no room for it."""

    def show_study(study_id: str) -> None:
        dialog.accept()
        session.show_study(study_id)

    dialog = QDialog(parent)
    panel = PersonPanel(session, show_study)
    panel.show_person(person_id)
    session.content_changed.connect(panel.refresh)
    dialog.setWindowTitle(panel.name.text())
    dialog.setLayout(widgets.column(panel, widgets.row(None, widgets.button(tr("Close"), dialog.reject)), margin=16))
    dialog.finished.connect(dialog.deleteLater)
    dialog.resize(460, min(640, parent.window().height() - 40))
    dialog.open()


class PersonPanel(QWidget):
    def __init__(self, session: Session, show_study: Callable[[str], None]) -> None:
        super().__init__()
        self._session, self._people, self._show_study = session, session.desk.people, show_study
        self.person_id = ""
        self.chart: Chart | None = None
        self.step_button: QPushButton | None = None
        self._shown: object = ()
        self.name, self.details = _text("", "title"), _text("", "quiet")
        self._area = widgets.scrolling(QWidget())
        self.setLayout(widgets.column(widgets.column(self.name, self.details, spacing=1), self._area, spacing=8))
        self.refresh()

    def show_person(self, person_id: str) -> None:
        if person_id != self.person_id:
            self._area.verticalScrollBar().setValue(0)
        self.person_id = person_id
        self.refresh()

    def refresh(self) -> None:
        chart, case = self._people.chart(self.person_id), self._people.case(self.person_id)
        sharing = self._people.sharing_an_id(chart.person)[:_MOST_NAMESAKES] if chart else []
        state = chart, case, sharing, today(), self._session.query.is_blind
        if state == self._shown:
            return
        self._shown, self.chart, self.step_button = state, chart, None
        if chart and case:
            person = chart.person
            self.name.setText(wording.case_name(case))
            self.details.setText(f"{identity_line(person)}\n{joined(person.phone, person.village)}".strip())
            parts = [self._step_card(chart, case), *self._alerts(chart, sharing), *self._entries(chart)]
        else:
            self.name.clear()
            self.details.clear()
            parts = [_text(tr("Choose someone in the list to see their record."), "quiet")]
        scrolled = self._area.verticalScrollBar().value()
        # The old page may hold the button whose click led here, so it must outlive this call.
        self._area.takeWidget().deleteLater()
        self._area.setWidget(widgets.holder(widgets.column(*parts, None, spacing=6)))
        self._area.verticalScrollBar().setValue(scrolled)

    def _opens(self, opener: Callable[..., None], **arguments: str) -> Callable[[], None]:
        return partial(opener, self, self._session, self.person_id, **arguments)

    def _step_card(self, chart: Chart, case: Case) -> QFrame:
        colour, icon = wording.STEP_LOOKS[case.due.step]
        title = _text(case.due.step.title, "strong", colour)
        parts: list[widgets.Part] = [_beside(icon, colour, title), *map(_text, case.due.why)]
        if waiting := wording.waiting_text(case):
            parts.append(_text(waiting, "danger" if case.is_overdue else "quiet"))
        if step := self._step_action(chart, case):
            self.step_button = widgets.button(*step, role="primary")
            parts.append(self.step_button)
        if case.due.step is NextStep.REFER_RESISTANT:
            parts.append(widgets.button(tr("Record the treatment…"), self._opens(closing.end_case, kind="treatment")))
        elif case.due.step in (NextStep.TREAT, NextStep.ASSESS):
            parts.append(widgets.button(tr("Print a referral slip…"), self._opens(pages.print_referral)))
        card = widgets.card(*parts, margin=10)
        card.setStyleSheet(f'QFrame[role="card"] {{ background: {SURFACE}; border: 1px solid {colour}; }}')
        return card

    def _step_action(self, chart: Chart, case: Case) -> tuple[str, Callable[[], None]] | None:
        match case.due.step:
            case NextStep.REFER_RESISTANT:
                return tr("Refer…"), self._opens(closing.refer_urgently)
            case NextStep.TREAT:
                return tr("Record the treatment…"), self._opens(closing.end_case, kind="treatment")
            case NextStep.AWAIT_RESULT:
                return tr("Enter a result…"), self._opens(specimens.enter_result)
            case NextStep.TEST:
                return tr("Record the specimen…"), self._opens(specimens.take_specimen)
            case NextStep.ASSESS if case.due.causes == ("unsure",):
                return tr("Merge or part…"), self._opens(identity.settle_identity)
            case NextStep.ASSESS:
                return tr("Clinician's decision…"), self._opens(closing.assess)
            case NextStep.READ | NextStep.RETAKE if chart.studies:
                unread = [study for study in chart.studies if chart.reading_of(study.id) is None]
                return tr("Show the film"), partial(self._show_study, (unread or chart.studies)[-1].id)
        return None

    def _alerts(self, chart: Chart, sharing: list[Person]) -> Iterator[QWidget]:
        for other in filter(None, map(self._people.chart, chart.unsure_ids[:_MOST_NAMESAKES])):
            text = tr("May be the same person as {name}", name=name_of(other.person))
            details = _text(identity_line(other.person), "quiet")
            compare = self._opens(identity.settle_identity, other_id=other.person.id)
            yield widgets.card(
                _text(text), details, widgets.button(tr("Compare the two…"), compare), role="alert", margin=8
            )
        for person in sharing:
            if person.id not in chart.unsure_ids:
                text = tr(
                    "Someone else has the same ID: {name} ({details})",
                    name=name_of(person),
                    details=identity_line(person),
                )
                yield _text(text, "warning")
        earlier = wording.earlier_visit_text(chart, chart.visits[-1].date) if chart.visits else ""
        if earlier and not self._session.query.is_blind:
            yield widgets.holder(_beside("history", WARNING, _text(earlier, "warning")))

    def _entries(self, chart: Chart) -> Iterator[QWidget]:
        if chart.endings or chart.tests:
            yield widgets.heading(tr("Tests and treatment"))
        is_resistant = any(test.rifampicin == "resistant" for test in chart.tests)
        for ending in chart.endings[::-1][:_MOST_ENTRIES]:
            is_ordinary = is_resistant and ending.kind == "treatment" and not ending.for_resistant_tb
            ordinary = tr("Not for resistant TB") if is_ordinary else ""
            details = joined(ordinary, ending.date, ending.register_number, ending.note)
            edit = self._opens(closing.end_case, ending_id=ending.id)
            yield _entry("flag-checkered", TEXT, wording.ending_text(ending), details, edit)
        for test in chart.tests[::-1][:_MOST_ENTRIES]:
            colour = DANGER if test.confirms_tb else TEXT if test.result == "negative" else WARNING
            edit = self._opens(specimens.enter_result, test_id=test.id)
            yield _entry("test-tube", colour, wording.result_text(test), wording.specimen_text(test), edit)
        for visit in chart.visits[::-1][:_MOST_ENTRIES]:
            yield from self._visit_entries(chart, visit)
        for decision in chart.decisions:
            if not (decision.study_id or chart.visit(decision.visit_id)):
                yield self._decision_entry(decision)
        if (hidden := len(chart.visits) - _MOST_ENTRIES) > 0:
            yield _text(tr_n("{count} earlier visit is not shown", "{count} earlier visits are not shown", hidden))
        if len(chart.person.identifiers) > 1 or chart.person.other_names:
            yield widgets.heading(tr("Also known as"))
            yield _text(joined(*chart.person.other_names, wording.ids_text(chart.person)), "quiet")

    def _visit_entries(self, chart: Chart, visit: Visit) -> Iterator[QWidget]:
        yield widgets.heading(joined(tr("Visit of {date}", date=visit.date), visit.site))
        risks = wording.risks_text(chart.person, visit)
        yield _entry(
            "clipboard-text-outline",
            WARNING if visit.has_symptoms or risks else TEXT,
            joined(wording.symptoms_text(visit), risks),
            wording.unasked_text(chart.person, visit),
            self._opens(facts.edit_facts, visit_id=visit.id),
        )
        studies, is_blind = chart.studies_of(visit.id), self._session.query.is_blind
        for study in studies[-_MOST_ENTRIES:]:
            reading = chart.reading_of(study.id)
            is_doubted = reading is not None and reading.verdict != "clear"  # Green would say that all is well.
            outcome = Outcome.REVIEW if study.outcome is Outcome.NORMAL and is_doubted else study.outcome
            found = wording.findings_text(study, chart.person.age_on(visit.date))
            result = tr("Hidden") if is_blind else joined(wording.study_text(chart, study), found)
            yield _entry(
                "lungs",
                QUIET if is_blind else OUTCOME_COLOURS[outcome],
                tr("CT: {result}", result=result)
                if study.header.modality == "ct"
                else tr("Film: {result}", result=result),
                joined(
                    wording.view_text(study), study.header.description, _decision_details(reading) if reading else ""
                ),
                partial(self._show_study, study.id),
                tr("Show the film"),
                "eye-outline",
            )
        if not studies:
            yield widgets.holder(_beside("lungs", QUIET, _text(tr("No film has been taken"), "quiet")))
        if (hidden := len(studies) - _MOST_ENTRIES) > 0:
            yield _text(tr_n("{count} more study is not shown", "{count} more studies are not shown", hidden))
        for decision in chart.decisions:
            if decision.visit_id == visit.id and (not decision.study_id or decision.verdict == "diagnose"):
                yield self._decision_entry(decision)

    def _decision_entry(self, decision: Decision) -> QWidget:
        colour = DANGER if decision.verdict == "diagnose" else TEXT
        edit = self._opens(closing.assess, decision_id=decision.id)
        return _entry("stethoscope", colour, tr(VERDICTS[decision.verdict]), _decision_details(decision), edit)


def _decision_details(decision: Decision) -> str:
    urgency = tr(URGENCIES[decision.urgency]) if decision.urgency else ""
    values = {
        tr("Findings"): decision.findings,
        tr("Note"): decision.note,
        tr("Where to"): decision.destination,
        tr("How urgent"): urgency,
    }
    lines = (tr("{field}: {value}", field=title, value=value) for title, value in values.items() if value)
    return "\n".join([decision.reader, *lines]).strip()


def _text(text: str, role: str = "", colour: str = "") -> QLabel:
    """Returns a label that wraps, and that a long word cannot widen."""
    label = widgets.label(text, role)
    policy = label.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    label.setSizePolicy(policy)
    if colour:
        label.setStyleSheet(f"color: {colour};")
    return label


def _beside(icon: str, colour: str, part: widgets.Part, *more: widgets.Part) -> QBoxLayout:
    picture = QLabel()
    picture.setPixmap(icons.pixmap(icon, colour))
    layout = widgets.row(picture, part, *more, spacing=8)
    layout.setStretch(1, 1)
    return layout


def _entry(
    icon: str, colour: str, title: str, details: str, run: Callable[[], None], verb: str = "", verb_icon: str = ""
) -> QWidget:
    """Returns a line of the record, with the button that opens it."""
    button = widgets.button("", run, verb_icon or "pencil-outline", "flat")
    button.setToolTip(verb or tr("Correct…"))
    button.setAccessibleName(f"{button.toolTip()} {title}")
    button.setFixedWidth(30)
    lines = [_text(title, colour=colour), *([_text(details, "quiet")] if details else [])]
    return widgets.holder(_beside(icon, colour, widgets.column(*lines, spacing=0), button))
