"""What the list and the banner say of a study."""

import os
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.lists import Query, display_name
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.annotations import READING, label_field
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import VERDICTS
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.triage import Outcome
from tbdesk.screening.calls import is_volume
from tbdesk.ui.theme import ACCENT, OUTCOME_COLOURS, QUIET, WARNING
from tbdesk.ui.wording import outcome_text, score_text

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
    return Line(
        name,
        row.header.patient_id,
        Mark(tr("Hidden"), QUIET, "eye-off-outline") if query.is_blind else outcome_mark(row),
        "" if query.is_blind else score_text(row.score),
        _label(row, query.task) if shows_label else _decision(row),
        warnings,
        "axis-arrow" if is_volume(row.source) else "image-outline",
    )


def outcome_mark(row: Row) -> Mark:
    return Mark(outcome_text(row.outcome), OUTCOME_COLOURS[row.outcome], OUTCOME_ICONS[row.outcome])


def _decision(row: Row) -> Mark | None:
    verdict = row.field(READING)
    return Mark(tr(VERDICTS[verdict]), ACCENT, VERDICT_ICONS[verdict]) if verdict else None


def _label(row: Row, task: str) -> Mark | None:
    title = TASKS[task].labels.get(row.field(label_field(task)))
    return Mark(tr(title), ACCENT, "tag-outline") if title else None
