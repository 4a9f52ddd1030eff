"""Enters the tests that a sheet states of one person, and takes those that correct an earlier result as such."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tbdesk.desk.people.edit import Edit
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import LabTest
from tbdesk.sheets.laboratory import kind_of_test
from tbdesk.sheets.row_tests import StatedTest


class Stated(NamedTuple):
    place: str
    test: LabTest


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


def enter_tests(edit: Edit, held: Sequence[LabTest], stated: Sequence[Stated]) -> Iterator[Message]:
    """Yields a note wherever a result meets another that it does not replace."""
    spellings = {kind_of_test(test.kind): test.kind for test in held}
    tests = [
        Stated(place, replace(test, kind=spellings.setdefault(kind_of_test(test.kind), test.kind)))
        for place, test in stated
    ]
    # A result that the sheet itself repeats is not one that it corrects.
    results = [test for test in held if not test.is_awaited]
    disputed = [test for test in results if not any(_agrees(test, each.test) for each in tests)]
    has_result = any(not test.is_awaited for _, test in tests)
    for place, test in sorted(
        tests, key=lambda each: (each.test.taken or each.test.reported, not each.test.is_awaited)
    ):
        if test.is_awaited and has_result and not (test.specimen or test.taken):
            continue  # The result on the other row answers it.
        is_new = not (test.is_awaited or any(_agrees(each, test) for each in results))
        earlier = next((each for each in disputed if _is_same_test(each, test)), None) if is_new else None
        if earlier and test.specimen and earlier.specimen:
            disputed.remove(earlier)
            if "" < test.reported < earlier.reported or (test.result == "invalid" and earlier.is_valid):
                yield Message("{place}: its result was left out, since that specimen has a later one", place=place)
            else:
                edit.update(_corrected(earlier, test))
            continue
        if earlier and earlier.is_valid:
            yield Message(
                "{place}: that day has another result, and both are kept. To correct one, give its specimen number",
                place=place,
            )
        if test.result == "pending" and test.confirms_tb and (found := _found_by(results, test)):
            test = replace(test, result=found.result, kind=found.kind)
        edit.add_result(test)


def _agree(first: str, second: str) -> bool:
    return not (first and second) or first.casefold() == second.casefold()


def _is_same_test(held: LabTest, stated: LabTest) -> bool:
    """Goes by the specimen's number where both have one, and otherwise by the dates."""
    if not (_agree(held.specimen, stated.specimen) and _agree(held.kind, stated.kind)):
        return False
    is_same_day = not ({held.taken, held.reported} - {""}).isdisjoint((stated.taken, stated.reported))
    return bool(held.specimen and stated.specimen) or is_same_day


def _agrees(held: LabTest, stated: LabTest) -> bool:
    gives_only_rifampicin = stated.result == "pending" and stated.confirms_tb and held.confirms_tb
    return (
        _is_same_test(held, stated)
        and (held.result == stated.result or gives_only_rifampicin)
        and _agree(held.grade, stated.grade)
        and _agree(held.rifampicin, stated.rifampicin)
    )


def _found_by(results: Sequence[LabTest], stated: LabTest) -> LabTest | None:
    """Returns the positive test that a row with only a resistance adds to."""
    return next((test for test in results if _agrees(test, stated)), None)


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
