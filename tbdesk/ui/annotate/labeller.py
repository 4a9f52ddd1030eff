"""Gives studies their labels, one at a time or many at once."""

import math
import time
from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from tbdesk.desk.labelling.checking import Critic, checked_field
from tbdesk.desk.labelling.pace import Pace
from tbdesk.desk.worklist.lists import Scope, display_name
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.annotations import LESIONS, Change, label_field
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.tasks import NORMAL, TASKS, Task
from tbdesk.ui import dialogs
from tbdesk.ui.session import Session

LABEL_KEYS = "ASDFGH"
SETTLE_S = 0.25
"""No film can be judged in less. Label keys that follow each other faster are somebody's name being typed."""


class Labeller:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.pace = Pace()
        self._pressed_at, self._last_said = -math.inf, ""

    @property
    def task(self) -> Task:
        return TASKS[self._session.query.task]

    @property
    def critic(self) -> Critic:
        return Critic(self._session.desk, self.task.name, self._session.query.is_blind)

    def label_of(self, row: Row) -> str:
        return row.field(label_field(self.task.name))

    def label_selected(self, parent: QWidget, label: str) -> None:
        """Labels the rows that are selected in the list, and moves on."""
        is_too_quick = time.monotonic() - self._pressed_at < SETTLE_S
        self._pressed_at = time.monotonic()
        if is_too_quick and (row := self._session.current):
            refusal = tr("That was too quick. Nothing was recorded for {name}", name=display_name(row))
            self._session.said.emit(" · ".join(filter(None, (refusal, self._last_said))))
            return
        self.label(parent, self._session.selected, label, self._advance if label else lambda: None, shows_doubts=True)
        self._pressed_at = time.monotonic()  # On a slow computer, typed keys have queued meanwhile.

    def label(
        self, parent: QWidget, rows: Sequence[Row], label: str, then: Callable[[], object], shows_doubts: bool = False
    ) -> None:
        """Asks first if a film with a lesion would be labelled normal."""
        rows = list(rows)

        def save() -> None:
            with self._session.attempt():
                self._save(rows, label, shows_doubts)
                then()

        marked = [row for row in rows if row.field(LESIONS) and self.label_of(row) != NORMAL]
        if marked and label == NORMAL and self.task.is_triage:
            question = tr_n(
                "{count} of these films has a lesion drawn on it: {name}. Label it normal all the same?",
                "{count} of these films have lesions drawn on them, such as {name}. Label them normal all the same?",
                len(marked),
                name=display_name(marked[0]),
            )
            if len(rows) == 1:
                question = tr("A lesion is drawn on {name}. Label it normal all the same?", name=display_name(rows[0]))
            dialogs.confirm(parent, question, tr("Label it normal"), save)
        elif rows:
            save()

    def _save(self, rows: Sequence[Row], label: str, shows_doubts: bool) -> None:
        session, task = self._session, self.task
        field, checked = label_field(task.name), checked_field(task.name)
        studies = list(dict.fromkeys(session.desk.study_of(row) for row in rows))
        changes = [Change(study.id, field, study.fields.get(field, ""), label) for study in studies]
        if not label:
            changes += [Change(study.id, checked, study.fields.get(checked, ""), "") for study in studies]
        elif shows_doubts and studies == [session.study] and not session.query.is_blind:
            # Its doubts were on show, so labelling it again settles them. Other annotators' labels stay.
            keys = "\n".join(doubt.key for doubt in self.critic.doubts(studies[0]))
            changes.insert(0, Change(studies[0].id, checked, studies[0].fields.get(checked, ""), keys))
        session.apply(changes)
        if label:
            self.pace.note(sum(change.field == field and not change.old for change in changes))
            who = tr_n("{count:,} study", "{count:,} studies", len(rows)) if rows[1:] else display_name(rows[0])
            self._last_said = tr("{value}: {who}. Ctrl+Z takes it back", value=tr(task.labels[label]), who=who)
            session.said.emit(self._last_said)

    def _advance(self) -> None:
        if self._session.query.scope is Scope.CHECK_THESE:
            critic = self.critic
            self._session.advance(
                lambda row: not (row.study and critic.open_doubts(row.study)), tr("Saved. No other label is in doubt")
            )
        else:
            self._session.advance(self.label_of, tr("Saved. Every study in this list is labelled"))
