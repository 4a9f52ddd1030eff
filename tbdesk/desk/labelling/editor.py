"""Every edit that a person makes goes through here: saved at once, and open to undo."""

import getpass
from collections.abc import Callable, Iterable, Mapping, Sequence

from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import Change
from tbdesk.domain.study import Source
from tbdesk.workspace.edits import Edit, EditConflict, mask_value


class Editor:
    def __init__(self, records: Records, after_saving: Callable[[], None]) -> None:
        self._records = records
        self._after_saving = after_saving
        self._reader = records.settings.reader or _account_name()
        self._done: list[Sequence[Change]] = []
        self._undone: list[Sequence[Change]] = []

    @property
    def reader(self) -> str:
        return self._reader

    def sign_as(self, name: str) -> None:
        """Only for this desk: another window on the workspace keeps its own reader."""
        self._reader = name.strip() or _account_name()

    def set(self, studies: Iterable[Study], field: str, value: str, masks: Mapping[str, bytes] | None = None) -> None:
        self.apply(
            [Change(study.id, field, study.fields.get(field, ""), value) for study in dict.fromkeys(studies)], masks
        )

    def set_mask(self, study: Study, field: str, data: bytes) -> None:
        self.set([study], field, mask_value(data), {mask_value(data): data})

    def apply(
        self,
        changes: Iterable[Change],
        masks: Mapping[str, bytes] | None = None,
        sightings: Sequence[tuple[str, Source]] = (),
    ) -> None:
        """All or nothing, and one step to undo."""
        if step := [change for change in changes if change.old != change.new]:
            self._save(step, masks or {}, sightings)
            self._done.append(step)
            self._undone.clear()

    def undo(self) -> Sequence[Change]:
        """The changes that it made, which are none if there was nothing to undo."""
        return self._reverse(self._done, self._undone)

    def redo(self) -> Sequence[Change]:
        return self._reverse(self._undone, self._done)

    def restore_to_before(self, study: Study, edits: Sequence[Edit]) -> None:
        """Takes back `edits`, the newest part of the study's history, as one new edit."""
        before = {edit.change.field: edit.change.old for edit in edits}
        self.apply(Change(study.id, field, study.fields.get(field, ""), value) for field, value in before.items())

    def forget_steps(self) -> None:
        self._done.clear()
        self._undone.clear()

    def _reverse(self, source: list[Sequence[Change]], target: list[Sequence[Change]]) -> Sequence[Change]:
        if not source:
            return ()
        step = [change.reversed() for change in reversed(source[-1])]
        try:
            self._save(step, {}, ())
        except EditConflict:
            source.pop()  # It can never be taken back now, and would block the steps before it.
            raise
        source.pop()
        target.append(step)
        return step

    def _save(
        self, step: Sequence[Change], masks: Mapping[str, bytes], sightings: Sequence[tuple[str, Source]]
    ) -> None:
        try:
            with self._records.database.transaction():
                if self._records.is_outdated:
                    raise EditConflict(
                        "Not saved: the workspace was changed in another window. Look at the study again"
                    )
                self._records.store.remember(sightings)
                self._records.edits.save(step, self._reader, masks)
        finally:
            self._after_saving()


def _account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "Reader"
