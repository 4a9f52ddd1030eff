"""Every edit that a user makes goes through here: saved at once, and open to undo."""

import contextlib
import getpass
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from tbdesk.desk.people.assessing import settle
from tbdesk.desk.people.edit import Edit
from tbdesk.desk.people.undoing import reverse
from tbdesk.desk.people.writer import Writer
from tbdesk.desk.worklist.records import Records, Study
from tbdesk.domain.annotations import PERSON_FIELDS, Change
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import RecordChange
from tbdesk.domain.study import Source
from tbdesk.workspace.edits import EditConflict, FieldEdit, mask_value

Step = Sequence[Change | RecordChange]


class Editor:
    def __init__(self, records: Records, after_saving: Callable[[], None]) -> None:
        self._records = records
        self._after_saving = after_saving
        self._reader = records.settings.reader or _account_name()
        self._done: list[Step] = []
        self._undone: list[Step] = []

    @property
    def reader(self) -> str:
        return self._reader

    def sign_as(self, name: str) -> None:
        """Only for this desk: another window on the workspace keeps its own reader."""
        self._reader = name.strip() or _account_name()

    @contextlib.contextmanager
    def edit(self, dry_run: bool = False) -> Iterator[Edit]:
        """All or nothing, and one step to undo. A dry run keeps nothing, and may run in any thread."""
        with self._writing(dry_run) as writer:
            yield Edit(writer)
        if writer.changes and not dry_run:
            self._done.append(writer.changes)
            self._undone.clear()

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
        """Changes fields of studies, as one edit. A film that is first seen here belongs to a collection."""
        if step := [change for change in changes if change.old != change.new]:
            with self.edit() as edit:
                edit.annotate(step, masks, sightings)

    def undo(self) -> Step:
        """Returns the changes that it made, which are none if there was nothing to undo."""
        return self._reverse(self._done, self._undone)

    def redo(self) -> Step:
        return self._reverse(self._undone, self._done)

    def history(self, study: Study) -> list[FieldEdit]:
        """Returns the edits to a study's labels, lesions and masks, newest first."""
        return self._records.edits.history(study.id)

    def restore_to_before(self, study: Study, edits: Sequence[FieldEdit]) -> None:
        """Takes back `edits`, the newest part of the study's history, as one new edit."""
        before = {edit.change.field: edit.change.old for edit in edits}
        if study.state.facts:  # What an older release kept here is in its person's records now, with their own history.
            before = {field: value for field, value in before.items() if field not in PERSON_FIELDS}
        self.apply(Change(study.id, field, study.fields.get(field, ""), value) for field, value in before.items())

    def forget_steps(self) -> None:
        self._done.clear()
        self._undone.clear()

    def _reverse(self, source: list[Step], target: list[Step]) -> Step:
        if not source:
            return ()
        step = source[-1]
        try:
            with self._writing() as writer:
                reverse(writer, step)
        except EditConflict:
            if source:
                source.pop()  # It can never be taken back now, and would block the steps before it.
            raise
        source.pop()
        target.append(writer.changes)
        return writer.changes

    @contextlib.contextmanager
    def _writing(self, dry_run: bool = False) -> Iterator[Writer]:
        database = self._records.database
        try:
            with database.transaction():
                if self._records.is_outdated:
                    raise EditConflict(Message("Not saved: the workspace was changed in another window. Look again"))
                settle(database)
                with database.savepoint(keep=not dry_run):
                    yield Writer(database, self._reader, self._records.settings.site)
                settle(database)
        finally:
            if not dry_run:
                self._after_saving()


def _account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "Reader"
