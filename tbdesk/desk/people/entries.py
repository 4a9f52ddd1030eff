"""Enters tests, decisions and endings."""

from dataclasses import replace
from datetime import date

from tbdesk.desk.people.writer import Writer
from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import are_close
from tbdesk.domain.language import Message
from tbdesk.domain.people.next_step import known_now
from tbdesk.domain.people.records import Chart, Decision, Ending, LabTest, Person, Visit, today

_SPECIMEN_COUNT = "specimen_count"


def add_test(writer: Writer, test: LabTest) -> LabTest:
    """A result completes its pending specimen. One that is there already is not added twice, and none is replaced."""
    test = replace(test, result=test.result or "pending", specimen=test.specimen.strip())
    check_specimen_is_theirs(writer, test)
    chart = writer.chart(test.person_id)
    visit = chart.visit(test.visit_id) or _visit_for(writer, chart, test.taken or test.reported)
    test, chart = replace(test, visit_id=visit.id), writer.chart(test.person_id)
    alike = [held for held in reversed(chart.tests) if _may_be_one_test(chart, held, test)]
    repeated = [held for held in alike if _is_repeated(held, test)]
    pending = [held for held in alike if held.result == "pending" and (test.confirms_tb or not held.confirms_tb)]
    if repeated:
        return writer.put(_filled(repeated[0], test))
    if pending and not test.is_awaited:
        held = next((each for each in pending if each.specimen == test.specimen != ""), pending[0])
        if _agree(held.rifampicin, test.rifampicin):
            return writer.put(replace(_filled(held, test), result=test.result))
    return writer.put(test)


def check_specimen_is_theirs(writer: Writer, test: LabTest) -> None:
    for other in writer.store.tests_of_specimen(test.specimen) if test.specimen else ():
        if other.person_id != test.person_id:
            owner = writer.need(Person, other.person_id)
            raise UserError(
                Message(
                    "The specimen number {number} belongs to someone else: {person}",
                    number=test.specimen,
                    person=f"{owner.name} {owner.patient_id}".strip(),
                )
            )


def next_specimen_number(writer: Writer) -> str:
    """Counts on through an undo, since the number may be on a pot by then."""
    count = int(writer.database.setting(_SPECIMEN_COUNT) or 0)
    while True:
        count += 1
        if not writer.store.tests_of_specimen(number := f"{date.today():%y%m%d}-{count:03}"):
            writer.database.set_setting(_SPECIMEN_COUNT, str(count))
            return number


def add_decision(writer: Writer, decision: Decision) -> Decision:
    chart = writer.chart(decision.person_id)
    visit = chart.visit(decision.visit_id) or _visit_for(writer, chart, "")
    decision = replace(
        decision,
        visit_id=visit.id,
        reader=decision.reader or writer.reader,
        date=decision.date or today(),
        order=max((each.order for each in chart.decisions), default=0) + 1,
    )
    return writer.put(replace(decision, known=known_now(writer.chart(decision.person_id), decision)))


def add_ending(writer: Writer, ending: Ending) -> Ending:
    known = known_now(writer.chart(ending.person_id))
    return writer.put(replace(ending, reader=ending.reader or writer.reader, date=ending.date or today(), known=known))


def _visit_for(writer: Writer, chart: Chart, day: str) -> Visit:
    """Returns the latest visit up to that day, or else the first after it. Someone with none is given one."""
    if not chart.visits:
        return writer.put(Visit(person_id=chart.person.id, date=day or today(), is_dated=False, site=writer.site))
    earlier = [visit for visit in chart.visits if not day or visit.date <= day]
    return earlier[-1] if earlier else chart.visits[0]


def _agree(first: str, second: str) -> bool:
    return not (first and second) or first.casefold() == second.casefold()


def _may_be_one_test(chart: Chart, held: LabTest, new: LabTest) -> bool:
    if not (_agree(held.specimen, new.specimen) and _agree(held.kind, new.kind)):
        return False
    if new.reported and new.reported < held.taken:
        return False
    is_near = not (held.taken or held.reported) or are_close(held.reported or held.taken, chart.day_of(new))
    if held.specimen and new.specimen:
        # Laboratories start their numbers again each year.
        return is_near or held.result == "pending" or not (new.taken or new.reported) or "" != held.taken == new.taken
    return _agree(held.taken, new.taken) and is_near


def _is_repeated(held: LabTest, new: LabTest) -> bool:
    """Whether `new` says nothing against `held`, as when a sheet is imported again."""
    held_days, new_days = {held.taken, held.reported} - {""}, {new.taken, new.reported} - {""}
    is_named = bool(held.specimen and new.specimen)
    if new.is_awaited:
        is_same_day = bool(held_days & new_days) or (held.is_awaited and not (held_days and new_days))
        return is_named or (is_same_day and not new.specimen)
    is_same_day = bool(held_days & new_days) or (not new_days and held.visit_id == new.visit_id)
    return (
        (is_named or is_same_day)
        and held.result == new.result
        and _agree(held.rifampicin, new.rifampicin)
        and _agree(held.grade, new.grade)
    )


def _filled(held: LabTest, new: LabTest) -> LabTest:
    return replace(
        held,
        specimen=held.specimen or new.specimen,
        kind=held.kind or new.kind,
        taken=held.taken or new.taken,
        reported=held.reported if new.is_awaited else new.reported or held.reported,
        grade=held.grade or new.grade,
        rifampicin=held.rifampicin or new.rifampicin,
    )
