"""Which rows a list shows, and in what order."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from tbdesk.desk.desk import Desk
from tbdesk.desk.labelling.checking import Critic
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.annotations import NOTE, label_field
from tbdesk.domain.language import to_translate
from tbdesk.domain.people.steps import NextStep
from tbdesk.domain.triage import Outcome

# Rows that still wait rank above "normal": nothing is known of them yet.
_RANKS = {Outcome.TB: 0, Outcome.REVIEW: 2, Outcome.NOT_SCREENED: 4, None: 6, Outcome.NORMAL: 8}
_SHORTEST_DATE = 4  # Or a search for the ID 4 would find everyone who came on the 4th.


class Scope(Enum):
    FOLDER = to_translate("This folder")
    FEED = to_translate("X-ray machine")
    OPEN_CASES = to_translate("Open cases")
    LABEL_NEXT = to_translate("Label next")
    CHECK_THESE = to_translate("Check these")
    EVERYONE = to_translate("All studies")
    CHOSEN = to_translate("Chosen studies")


@dataclass(frozen=True)
class Query:
    scope: Scope = Scope.FOLDER
    outcome: Outcome | None = None
    unread_only: bool = False
    text: str = ""
    column: str = "outcome"
    descending: bool = False
    task: str = "tb"
    chosen: frozenset[str] = frozenset()
    """The studies of Scope.CHOSEN."""
    is_blind: bool = False
    """Nothing about the list, its order included, may give the model's opinion away."""


def display_name(row: Row) -> str:
    # A file name that is not valid text would break the label that shows it.
    return row.header.name or os.path.basename(row.source.path).encode(errors="replace").decode()


def awaits_reader(desk: Desk, row: Row) -> bool:
    """A lateral or a spoiled film needs no decision once its visit has a usable study, and a training film never."""
    study = row.study
    if study is None:
        return True
    if study.reading or study.is_in_collection:
        return False
    if study.summary is None or study.summary.outcome is not Outcome.NOT_SCREENED:
        return True
    return not any(
        other.visit_id == study.visit_id and other.summary and other.summary.outcome is not Outcome.NOT_SCREENED
        for other in desk.records.same_patient(study)
    )


def urgency(row: Row) -> float:
    study = row.study
    if study is None or study.summary is None:
        return _RANKS[None]
    score = study.summary.score
    return _RANKS[study.outcome] - (-0.5 if score is None else score)


def in_scope(desk: Desk, query: Query) -> list[Row]:
    scope = query.scope
    if scope is Scope.FOLDER:
        return desk.rows
    if scope is Scope.FEED:
        return desk.fed.rows
    if scope in (Scope.LABEL_NEXT, Scope.CHECK_THESE) and desk.paths:
        return list({row.study: row for row in desk.rows if row.study}.values())
    studies = desk.records.studies.values()
    if scope is Scope.OPEN_CASES:
        waiting = [row for row in desk.rows if row.study is None]
        return [study.row for study in studies if study.next_step not in (None, NextStep.NONE)] + waiting
    return [study.row for study in studies if scope is not Scope.CHOSEN or study.id in query.chosen]


def count_outcomes(rows: Iterable[Row]) -> Counter[Outcome | None]:
    return Counter([row.study.outcome if row.study else None for row in rows])


def arrange(desk: Desk, rows: list[Row], query: Query, keep: Row | None = None) -> list[Row]:
    """`keep` stays in the list though it no longer fits, so that a selection is never pulled away."""
    if query.scope in (Scope.LABEL_NEXT, Scope.CHECK_THESE):
        critic = Critic(desk, query.task, query.is_blind)
        rows = critic.label_next(rows) if query.scope is Scope.LABEL_NEXT else critic.check_these(rows)
    if query.outcome is not None and not query.is_blind:
        rows = [row for row in rows if row.study and row.study.outcome is query.outcome]
    if query.unread_only:
        rows = [row for row in rows if awaits_reader(desk, row)]
    for word in query.text.casefold().split():
        may_be_date = len(word) >= _SHORTEST_DATE
        rows = [row for row in rows if word in _search_text(row) or (may_be_date and word in row.source.header.date)]
    if keep and keep not in rows:
        rows = [keep, *rows]
    if query.is_blind and query.column in ("outcome", "score", "mdr"):
        return sorted(rows, key=_sort_key(desk, "name", query.task))
    if query.scope in (Scope.LABEL_NEXT, Scope.CHECK_THESE) and query.column == "outcome":
        return rows
    return sorted(rows, key=_sort_key(desk, query.column, query.task), reverse=query.descending)


def _search_text(row: Row) -> str:
    if not row.search_text:
        header = row.source.header
        file_name = row.source.path.rpartition(os.sep)[2]
        row.search_text = f"{header.name}\n{header.patient_id}\n{file_name}".casefold()
    study = row.study
    if study and (study.header is not row.source.header or NOTE in study.fields):
        corrections = f"{study.header.name}\n{study.header.patient_id}\n{study.fields.get(NOTE, '')}"
        return f"{row.search_text}\n{corrections.casefold()}"
    return row.search_text


def _sort_key(desk: Desk, column: str, task: str) -> Callable[[Row], Any]:
    label = label_field(task)
    keys: dict[str, Callable[[Row], Any]] = {
        "name": lambda row: (row.header.name or row.source.path).casefold(),
        "id": lambda row: row.header.patient_id,
        "age": lambda row: -1 if (age := row.header.age) is None else age,
        "sex": lambda row: row.header.sex,
        "date": lambda row: row.source.header.date,
        "outcome": urgency,
        "score": lambda row: 1 if (score := row.score) is None else -score,
        "mdr": lambda row: -mdr.probability if row.study and (mdr := desk.records.mdr(row.study)) else 1,
        "reading": lambda row: row.study.reading if row.study else "",
        "label": lambda row: row.field(label),
    }
    return keys[column]
