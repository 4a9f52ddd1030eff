"""Enters the tests that a sheet states of one person, and takes those that correct an earlier result as such."""

from collections.abc import Sequence
from dataclasses import replace

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.facts import are_close
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import Chart, LabTest
from tbdesk.sheets.laboratory import kind_of_test
from tbdesk.sheets.row_tests import StatedTest


def lab_test(stated: StatedTest, person_id: str = "", visit_id: str = "") -> LabTest:
    return LabTest(
        person_id=person_id,
        visit_id=visit_id,
        specimen=stated.specimen,
        kind=stated.kind,
        taken=stated.taken,
        result=stated.result or "pending",
        grade=stated.grade,
        reported=stated.date,
        rifampicin=stated.rifampicin,
    )


def in_order(test: LabTest) -> tuple[bool, bool, str, bool]:
    """Sorts a specimen before its result, and what has a number or a date before what must be fitted to it."""
    day = test.taken or test.reported
    return not (test.specimen or day), not day and not test.is_awaited, day, not test.is_awaited


def enter_test(edit: Edit, chart: Chart, test: LabTest, in_sheet: Sequence[LabTest]) -> Message | None:
    """Returns a note if the result meets another that it does not replace. `in_sheet` are all the person's."""
    spellings = {kind_of_test(held.kind): held.kind for held in chart.tests}
    test = replace(test, kind=spellings.get(kind_of_test(test.kind), test.kind))
    if any(_says_all_of(chart, held, test) for held in chart.tests):
        return None
    results = [held for held in chart.tests if not (held.is_awaited or test.is_awaited) and _is_same_test(held, test)]
    if agreeing := next((held for held in results if _agrees(held, test)), None):
        edit.update(_with_blanks_filled(agreeing, test))
        return None
    # A result that the sheet itself repeats is not one that it corrects.
    earlier = next((held for held in results if not any(_agrees(held, each) for each in in_sheet)), None)
    if earlier and earlier.specimen and test.specimen:
        if "" < test.reported < earlier.reported or (test.result == "invalid" and earlier.is_valid):
            return Message("its result was left out, since that specimen has a later one")
        edit.update(_corrected(earlier, test))
        return None
    edit.add_result(test)
    if earlier and earlier.is_valid:
        return Message("that day has another result, and both are kept. To correct one, give its specimen number")
    return None


def _says_all_of(chart: Chart, held: LabTest, stated: LabTest) -> bool:
    """Returns whether the record makes the row needless, as it does when a sheet is imported again."""
    if stated.specimen or stated.taken or stated.reported:
        is_same = _is_same_test(held, stated) and bool(held.specimen or not stated.specimen)
    else:
        visit = chart.visit(stated.visit_id) or chart.visits[-1]
        is_recent = held.visit_id == visit.id or are_close(chart.day_of(held), visit.date)
        is_same = is_recent and _is_same_kind(held, stated)
    if stated.is_awaited:
        return is_same and bool(held.kind or not stated.kind or not held.is_awaited)
    return is_same and _states_no_other_result(held, stated) and _with_blanks_filled(held, stated) == held


def _is_same_kind(held: LabTest, stated: LabTest) -> bool:
    return _agree(kind_of_test(held.kind), kind_of_test(stated.kind))


def _agree(first: str, second: str) -> bool:
    return not (first and second) or first.casefold() == second.casefold()


def _is_same_test(held: LabTest, stated: LabTest) -> bool:
    """Goes by the specimen's number where both have one, and otherwise by the dates."""
    if not (_agree(held.specimen, stated.specimen) and _is_same_kind(held, stated)):
        return False
    is_same_day = not ({held.taken, held.reported} - {""}).isdisjoint((stated.taken, stated.reported))
    return bool(held.specimen and stated.specimen) or is_same_day


def _agrees(held: LabTest, stated: LabTest) -> bool:
    return _is_same_test(held, stated) and _states_no_other_result(held, stated)


def _states_no_other_result(held: LabTest, stated: LabTest) -> bool:
    gives_only_rifampicin = stated.result == "pending" and stated.confirms_tb and held.confirms_tb
    return (
        (held.result == stated.result or gives_only_rifampicin)
        and _agree(held.grade, stated.grade)
        and _agree(held.rifampicin, stated.rifampicin)
    )


def _with_blanks_filled(held: LabTest, stated: LabTest) -> LabTest:
    is_new_day = stated.reported > held.taken
    return replace(
        held,
        specimen=held.specimen or stated.specimen,
        kind=held.kind or stated.kind,
        reported=held.reported or (stated.reported if is_new_day else ""),
        grade=held.grade or stated.grade,
        rifampicin=held.rifampicin or stated.rifampicin,
    )


def _corrected(held: LabTest, stated: LabTest) -> LabTest:
    """An empty cell changes nothing, but a grade and a resistance go with a positive result that is taken back."""
    result = stated.result
    if result == "pending":  # The row gives only a resistance, which there is none of without bacteria.
        result = held.result if held.result in ("positive", "trace") else "positive"
    return replace(
        held,
        kind=held.kind or stated.kind,
        taken=stated.taken or held.taken,
        reported=stated.reported or held.reported,
        result=result,
        grade=stated.grade or (held.grade if result == "positive" else ""),
        rifampicin=stated.rifampicin or (held.rifampicin if result in ("positive", "trace") else ""),
    )
