"""Takes back an edit. Films may have joined its people since, and those are filed again."""

from collections.abc import Sequence
from dataclasses import fields, replace

from tbdesk.desk.people.filing import unfile
from tbdesk.desk.people.writer import Writer
from tbdesk.domain.annotations import Change
from tbdesk.domain.language import Message
from tbdesk.domain.people.identity import Likeness, compare, person_in
from tbdesk.domain.people.records import (
    Decision,
    Ending,
    Filing,
    LabTest,
    Person,
    Record,
    RecordChange,
    Visit,
    owner_of,
)
from tbdesk.workspace.cases import CaseStore, StudyState
from tbdesk.workspace.edits import EditConflict


def reverse(writer: Writer, step: Sequence[Change | RecordChange]) -> None:
    """Refuses if any value that the step wrote has been changed since."""
    labels = [change.reversed() for change in reversed(step) if isinstance(change, Change)]
    writer.edits.save(labels, writer.reader, {})
    writer.changes += labels
    records = [change.reversed() for change in reversed(step) if isinstance(change, RecordChange)]
    person_ids = {owner_of(record) for change in records for record in change if record}
    before = {person_id: writer.store.get(Person, person_id) for person_id in person_ids}
    for change in records:
        held = writer.store.get(type(change.record), change.record.id)
        wanted = _applied(change, held)
        if held != wanted:
            writer.write(RecordChange(held, wanted))
        if isinstance(held, Filing) and wanted is None:
            CaseStore(writer.database).put_states([(held.id, StudyState())])
    for person_id in person_ids:
        _refile_strays(Writer(writer.database, "", writer.site), person_id, before[person_id])


def _applied(change: RecordChange, held: Record | None) -> Record | None:
    """Changes only the fields that `change` does, since a film may have filled in others."""
    old, new = change
    if new is None:
        if held not in (old, None) and isinstance(held, LabTest | Decision | Ending):
            raise _conflict()
        return None
    if old is None:
        if held is not None and isinstance(held, Filing) and held.is_confirmed:
            raise _conflict()
        return new
    if held is None:
        raise _conflict()
    changed = [each.name for each in fields(new) if getattr(old, each.name) != getattr(new, each.name)]
    if any(getattr(held, name) not in (getattr(old, name), getattr(new, name)) for name in changed):
        raise _conflict()
    return replace(held, **{name: getattr(new, name) for name in changed})


def _refile_strays(writer: Writer, person_id: str, before: Person | None) -> None:
    store = writer.store
    person, visit_ids = store.get(Person, person_id), {visit.id for visit in store.owned_by(Visit, person_id)}
    entries: list[LabTest | Decision] = [*store.owned_by(LabTest, person_id), *store.owned_by(Decision, person_id)]
    if any(person is None or entry.visit_id not in visit_ids for entry in entries):
        raise _conflict()
    if person is None and store.owned_by(Ending, person_id):
        raise _conflict()
    for filing in store.owned_by(Filing, person_id):
        if person is None or filing.visit_id not in visit_ids or _no_longer_fits(writer, filing, before, person):
            if any(isinstance(entry, Decision) and entry.study_id == filing.id for entry in entries):
                raise _conflict()
            unfile(writer, filing)
            writer.studies.mark_arrived([filing.id])
    if person is None:
        if store.owned_by(Visit, person_id):
            raise _conflict()
        for pair in store.pairs_of(person_id):
            writer.delete(pair)
    elif person := store.get(Person, person_id):
        writer.find_pairs(person)


def _no_longer_fits(writer: Writer, filing: Filing, before: Person | None, person: Person) -> bool:
    """Whether the film joined the person only through an ID or a spelling that the undo has taken away."""
    if filing.is_confirmed or before is None or (header := writer.studies.header(filing.id)) is None:
        return False
    stated = person_in(header)
    return compare(before, stated) is Likeness.SAME and compare(person, stated) is not Likeness.SAME


def _conflict() -> EditConflict:
    return EditConflict(Message("This cannot be taken back: the record has been changed since"))
