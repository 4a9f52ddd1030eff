"""Plans an import of any kind: what goes to studies, and what goes to people."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from tbdesk.desk.desk import Desk
from tbdesk.desk.importing.annotations import RISKS, Annotation, Annotator
from tbdesk.desk.importing.identities import described
from tbdesk.desk.importing.plan import Plan, PlannedChange
from tbdesk.desk.importing.results import lab_test
from tbdesk.desk.importing.writer import PersonRow, Refusal, RowWriter
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.annotations import Change
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.checks import check_test
from tbdesk.domain.people.records import (
    Filing,
    LabTest,
    Pair,
    Person,
    Record,
    RecordChange,
    Visit,
    any_yes,
    days_between,
    owner_of,
    today,
)
from tbdesk.domain.people.wording import describe_change
from tbdesk.domain.tasks import Task
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.statements import Statement, Statements

_BOOKED_AHEAD_DAYS = 31
"""A queue may be imported before its day."""


def refuse_impossible(statements: Statements) -> Statements:
    """Moves the rows that cannot be true, such as a result dated tomorrow, among the problems."""
    possible, day = [], today()
    for statement in statements.rows:
        try:
            for test in statement.tests:
                check_test(lab_test(test))
            if (born := statement.fields.get("birth_date", "")) > day:
                raise UserError(Message("{date} is in the future", date=born))
            if days_between(day, visit := statement.fields.get("date", day)) > _BOOKED_AHEAD_DAYS:
                raise UserError(Message("{date} is in the future", date=visit))
        except UserError as error:
            statements.problems.append(Message("{place}: {cause}", place=statement.place, cause=error))
        else:
            possible.append(statement)
    return replace(statements, rows=possible)


class Planner:
    """Takes rows one by one, and then tries them in a transaction that is rolled back."""

    def __init__(self, desk: Desk, statements: Statements, task: Task, choices: Choices) -> None:
        self._desk, self._choices = desk, choices
        self.plan = Plan(statements.layout, problems=list(statements.problems), notes=list(statements.notes))
        self.annotator = Annotator(desk.records, self.plan, task)
        self.annotations: list[Annotation] = []
        self.rows: list[PersonRow] = []
        self.refusals: list[Refusal] = []

    @contextlib.contextmanager
    def trying(self, statement: Statement) -> Iterator[None]:
        """Makes a failure that row's problem."""
        try:
            yield
        except UserError as error:
            problem = Message("{place}: {cause}", place=statement.place, cause=error)
            self.plan.problems.append(problem)
            self.refusals.append(Refusal(statement, problem))

    def finish(self, opened: Collection[Study] = (), registers: bool = True, second: str = "") -> Plan:
        desk, plan, annotator = self._desk, self.plan, self.annotator
        in_folders = {study.person_id for study in opened}
        refused: set[int] = set()
        record_changes: list[PlannedChange] = []
        rows, must_try = self.rows, bool(self.rows)
        while must_try:
            with desk.people.edit(dry_run=True) as edit:
                writer = RowWriter(desk, edit, in_folders, registers, self._choices.allow_moves)
                writer.write(rows)
                if not (must_try := writer.has_half_rows):
                    record_changes = list(self._described(edit.changes))
                    self._add_masks_by_id(rows, writer, opened)
                    plan.notes += writer.notes
            self.refusals += writer.refusals
            refused |= {id(refusal.statement) for refusal in writer.refusals}
            plan.problems += [refusal.problem for refusal in writer.refusals]
            plan.moves += sum(refusal.would_move for refusal in writer.refusals)
            rows = [row for row in rows if id(row.statement) not in refused]
        annotator.settle((each for each in self.annotations if id(each.statement) not in refused), second=second)
        annotator.close()
        changes = annotator.changes()
        plan.changes = [*record_changes, *map(annotator.describe, changes)]

        def apply() -> None:
            with desk.people.edit() as edit:
                writer = RowWriter(desk, edit, in_folders, registers, self._choices.allow_moves)
                writer.write(rows)
                if writer.refusals:
                    raise UserError(Message("Nothing was imported: {cause}", cause=writer.refusals[0].problem))
                unknown = annotator.sources.keys() - desk.records.studies.keys()
                edit.annotate(changes, plan.masks, [(key, annotator.sources[key]) for key in sorted(unknown)])

        plan.apply = apply
        return plan

    def _add_masks_by_id(self, rows: Sequence[PersonRow], writer: RowWriter, opened: Collection[Study]) -> None:
        """A mask on a row without a path is for that person's one study."""
        for index, person_id in writer.people_of.items():
            statement, named = rows[index]
            if statement.mask and not named:
                with self.trying(statement):
                    chart = self._desk.people.chart(person_id)
                    filed = [self._desk.records.studies.get(each.id) for each in chart.studies] if chart else []
                    studies = [study for study in filed if study and (not opened or study in opened)]
                    if len(studies) != 1:
                        raise UserError(Message("its mask was left out; give the path of the study that it is for"))
                    self.annotations.append(
                        self.annotator.check(statement, studies[0].id, studies[0].row.source, False)
                    )

    def _described(self, changes: Iterable[Change | RecordChange]) -> Iterator[PlannedChange]:
        kinds = {
            Person: tr("People"),
            Visit: tr("Visits"),
            LabTest: tr("Tests"),
            Filing: tr("Studies"),
            Pair: tr("Unsure pairs"),
        }
        risks: defaultdict[str, list[tuple[bool, bool]]] = defaultdict(list)
        for change in _net_changes([change for change in changes if isinstance(change, RecordChange)]):
            chart = self._desk.people.chart(owner_of(change.record))
            if chart is None:  # The record only stood for a film, which has now joined its person.
                continue
            subject, (old, new) = described(chart.person), change
            if detail := describe_change(RecordChange(_without_risks(old), _without_risks(new))):
                yield PlannedChange(subject, kinds.get(type(change.record), tr("Other records")), detail, bool(old))
            for name in RISKS:
                if (answer := getattr(new, name, None)) not in (None, before := getattr(old, name, None)):
                    risks[subject].append((answer, before is not None))
        # One line for each person, whichever risk it is and whichever record holds it.
        for subject, answers in risks.items():
            is_yes = any_yes(answer for answer, _ in answers)
            detail = tr("Clinical risk factor: yes") if is_yes else tr("Clinical risk factor: no")
            yield PlannedChange(subject, tr("Clinical risk factor"), detail, any(replaces for _, replaces in answers))


def _without_risks(record: Record | None) -> Record | None:
    if isinstance(record, Person):
        return replace(record, hiv=None, previous_tb=None, other_risk=None)
    return replace(record, contact=None) if isinstance(record, Visit) else record


def _net_changes(changes: Sequence[RecordChange]) -> list[RecordChange]:
    net: dict[tuple[type, str], RecordChange] = {}
    for change in changes:
        key = type(change.record), change.record.id
        net[key] = RecordChange(net.get(key, change).old, change.new)
    return [change for change in net.values() if change.old != change.new]
