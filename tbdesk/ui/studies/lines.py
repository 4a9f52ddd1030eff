"""What the list and the banner say of a study."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.lists import Query, display_name
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.annotations import label_field
from tbdesk.domain.findings import KINDS, Effect
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import VERDICTS
from tbdesk.domain.people.steps import NextStep
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.triage import Outcome, outcome_title
from tbdesk.screening.calls import is_volume
from tbdesk.ui.theme import ACCENT, OUTCOME_COLOURS, QUIET, WARNING
from tbdesk.ui.wording import score_text

OUTCOME_ICONS = {
    Outcome.TB: "alert-circle",
    Outcome.REVIEW: "help-circle",
    Outcome.NOT_SCREENED: "minus-circle",
    Outcome.NORMAL: "check-circle",
    None: "timer-sand",
}
VERDICT_ICONS = {"refer": "arrow-right-bold", "clear": "home-outline", "retake": "camera-retake-outline"}


class Mark(NamedTuple):
    text: str
    colour: str
    icon: str


class Line(NamedTuple):
    name: str
    patient_id: str
    outcome: Mark
    score: str
    decision: Mark | None
    """The reader's decision, or on the Annotate screen the label."""
    warnings: list[Mark]
    stand_in: str
    """The icon that takes the place of a thumbnail."""

    @property
    def is_done(self) -> bool:
        return self.decision is not None and not any(mark.colour == WARNING for mark in self.warnings)

    @property
    def marks(self) -> list[Mark]:
        return [self.outcome, *self.warnings, *filter(None, [self.decision])]

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.name, self.patient_id, *(mark.text for mark in self.marks))))


def describe(desk: Desk, query: Query, row: Row, shows_label: bool = False) -> Line:
    # A picture's suffix tells nothing, and takes room.
    name = os.path.splitext(display_name(row))[0] if row.source.kind == "picture" else display_name(row)
    warnings = []
    if row.is_missing:
        warnings.append(Mark(tr("The file is missing"), WARNING, "file-question-outline"))
    if row.study:
        warnings += _warnings(desk, row.study, query.is_blind)
    return Line(
        name,
        row.header.patient_id,
        Mark(tr("Hidden"), QUIET, "eye-off-outline") if query.is_blind else outcome_mark(row),
        "" if query.is_blind else score_text(row.score),
        _label(row, query.task) if shows_label else _decision(row),
        warnings,
        stand_in(row),
    )


def outcome_mark(row: Row) -> Mark:
    study, outcome = row.study, row.outcome
    title = tr("Waiting") if study is None or outcome is None else outcome_title(outcome, study.facts)
    return Mark(title, OUTCOME_COLOURS[outcome], OUTCOME_ICONS[outcome])


def stand_in(row: Row) -> str:
    return "axis-arrow" if is_volume(row.source) else "image-outline"


def view_text(row: Row) -> str:
    if is_volume(row.source):
        return tr("Scan")
    if row.source.header.view == "lateral":
        return tr("Lateral")
    return tr("Not usable") if row.outcome is Outcome.NOT_SCREENED else tr("Frontal")


def _warnings(desk: Desk, study: Study, is_blind: bool) -> Iterator[Mark]:
    if study.is_in_collection and study.row.source.kind != "unreadable":
        yield Mark(tr("For training only"), QUIET, "school-outline")
    if not desk.records.is_current(study):
        yield Mark(tr("From an older version"), QUIET, "update")
    if study.header.date and any(other.header.date > study.header.date for other in desk.records.same_patient(study)):
        yield Mark(tr("Earlier visit"), QUIET, "history")
    if study.row.source.header.view == "lateral":
        yield Mark(tr("Lateral"), QUIET, "rotate-3d-variant")
    for name in study.summary.findings if study.summary and not is_blind else ():
        # The outcome already tells of the findings that change it.
        if (kind := KINDS.get(name)) and kind.effect is not Effect.REVIEW and kind.is_judged_at(study.facts.age):
            yield Mark(tr(kind.title), WARNING, "alert-outline")
    if study.reading == "clear" and study.next_step is not None and study.next_step <= NextStep.ASSESS:
        yield Mark(tr("Still due: {step}", step=study.next_step.title), WARNING, "alert")
    for other in desk.people.may_be(study.person_id) if study.is_unsure else ():
        yield Mark(tr("May be {other}", other=other.name or other.patient_id), WARNING, "account-question")


def _decision(row: Row) -> Mark | None:
    verdict = row.study.reading if row.study else ""
    return Mark(tr(VERDICTS[verdict]), ACCENT, VERDICT_ICONS[verdict]) if verdict else None


def _label(row: Row, task: str) -> Mark | None:
    title = TASKS[task].labels.get(row.field(label_field(task)))
    return Mark(tr(title), ACCENT, "tag-outline") if title else None
