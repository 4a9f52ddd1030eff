"""Which studies are worth labelling next, and which labels are in doubt."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.labelling.opinions import other_labels
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.annotations import LESIONS, label_field
from tbdesk.domain.language import tr
from tbdesk.domain.tasks import NORMAL, TASKS
from tbdesk.domain.thresholds import logit
from tbdesk.domain.triage import Outcome


class Doubt(NamedTuple):
    key: str
    """Names what is in conflict. A doubt that an annotator has checked returns only if its key changes."""
    text: str
    weight: float = math.inf


def checked_field(task: str) -> str:
    """Holds the keys of the doubts that were on show when the study was last labelled, one to a line."""
    return f"checked:{task}"


class Critic:
    """Judges labels against the lesions drawn, other annotators, the laboratory and the model."""

    def __init__(self, desk: Desk, task: str, is_blind: bool = False) -> None:
        self._task, self._is_blind = TASKS[task], is_blind
        self._trained_on = desk.models.trained_on
        thresholds = desk.choices.thresholds(desk.models.tb)
        self._middle = (
            (logit(thresholds.rule_out or thresholds.upper) + logit(thresholds.upper)) / 2 if thresholds else 0
        )

    def label_next(self, rows: list[Row]) -> list[Row]:
        """Returns the unlabelled rows. Those that the model is least sure of come first."""
        field = label_field(self._task.name)
        waiting = {row: self._sureness(row.study) for row in rows if row.study and field not in row.study.fields}
        return sorted(waiting, key=waiting.__getitem__)

    def check_these(self, rows: list[Row]) -> list[Row]:
        """Returns the rows that are in doubt, the gravest first."""
        weights = {
            row: max(doubt.weight for doubt in doubts)
            for row in rows
            if row.study and row.study.fields and (doubts := self.open_doubts(row.study))
        }
        return sorted(weights, key=weights.__getitem__, reverse=True)

    def open_doubts(self, study: Study) -> list[Doubt]:
        checked = study.fields.get(checked_field(self._task.name), "").splitlines()
        return [doubt for doubt in self.doubts(study) if doubt.key not in checked]

    def doubts(self, study: Study) -> Iterator[Doubt]:
        task, label = self._task, study.fields.get(label_field(self._task.name), "")
        if task.is_triage and label == NORMAL and LESIONS in study.fields:
            yield Doubt("lesion", tr("Labelled normal, but it has a lesion"))
        if self._is_blind:
            return
        for name, other in other_labels(study.fields, task.name).items():
            if other != label:
                who, title = name or tr("Another annotator"), tr(task.labels.get(other, other))
                yield Doubt(f"{name}={other}", tr("{annotator} labelled it {label}", annotator=who, label=title))
        if label not in task.classes:
            return
        if task.test_truth and (truth := task.test_truth(study.facts)) and truth != label:
            text = tr("The laboratory's result points to: {label}", label=tr(task.labels[truth]))
            yield Doubt(f"test:{truth}", text)
        summary = study.summary
        # A model agrees with the labels that it was trained on, right or wrong.
        if task.is_triage and summary and summary.score is not None and study.id not in self._trained_on:
            if label == NORMAL and summary.outcome is Outcome.TB:
                yield Doubt("model:tb", tr("Labelled normal, but the film suggests TB"), self._sureness(study))
            elif label != NORMAL and summary.outcome is Outcome.NORMAL:
                yield Doubt("model:normal", tr("Labelled TB, but the model sees no TB signs"), self._sureness(study))

    def _sureness(self, study: Study) -> float:
        """Zero is a score midway between the thresholds."""
        score = study.summary.score if study.summary and self._task.is_triage else None
        return math.inf if score is None else abs(logit(score) - self._middle)
