"""Works out whom a row of a sheet means."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from tbdesk.desk.people.people import People
from tbdesk.domain.annotations import AGE, PATIENT_ID, SEX
from tbdesk.domain.errors import UserError
from tbdesk.domain.facts import LAB_DAYS
from tbdesk.domain.language import Message
from tbdesk.domain.people.identity import Likeness, compare, compare_names, is_placeholder, share_an_id
from tbdesk.domain.people.records import Chart, Identifier, Person, days_between, today
from tbdesk.sheets.statements import Statement

_MOST_ZEROS = 12
_ANY_ID = (Identifier("1"),)


class UnsettledRow(UserError):
    """The row may be about any of `people`, and is used for none."""

    def __init__(self, message: Message, people: Iterable[Person]) -> None:
        super().__init__(message)
        self.people = list(people)


def stated_person(statement: Statement, day: str) -> Person:
    """Returns who the row says that they are. A stated age is taken to be that on `day`."""
    fields = statement.fields
    value, born = fields.get(PATIENT_ID, ""), fields.get("birth_date", "")
    ages = [float(fields[AGE])] if AGE in fields else []
    if len(born) == 4:  # With only the year, the lowest age that it allows keeps a child a child.
        ages.append(float(max(int(day[:4]) - int(born) - 1, 0)))
        born = ""
    elif born and ages and 0 <= ages[0] - (Person(birth_date=born).age_on(day) or 0) < 1:
        ages = []  # It adds nothing to the birth date.
    return Person(
        identifiers=() if is_placeholder(value) else (Identifier(value, fields.get("issuer", "")),),
        name=fields.get("name", ""),
        birth_date=born,
        age=min(ages, default=None),
        age_date=day if ages else "",
        sex=fields.get(SEX, ""),
    )


def row_date(statement: Statement) -> str:
    """Returns the date of the row's visit, or else of its first test."""
    days = [day for test in statement.tests for day in (test.taken, test.date) if day]
    return statement.fields.get("date") or min(days, default="")


def described(person: Person) -> str:
    """Returns enough to tell two people apart."""
    age = person.age_on(person.age_date or today())
    born = person.birth_date or ("" if age is None else str(Message("age {age:g}", age=age)))
    issuer = person.identifiers[0].issuer if person.identifiers else ""
    details = ", ".join(filter(None, (person.patient_id if person.name else "", issuer, person.sex, born)))
    title = person.name or person.patient_id or str(Message("someone with no name or ID"))
    return f"{title} ({details})" if details else title


class Matcher:
    """Finds the known person whom a row without a path means."""

    def __init__(self, people: People, in_folders: Collection[str]) -> None:
        self._people = people
        self.in_folders = set(in_folders)
        """The IDs of the people whose studies are open."""

    def person_of(self, statement: Statement) -> Chart | None:
        """Returns None if the row is the same as nobody. Raises UnsettledRow if it could be several."""
        said = stated_person(statement, today())
        owner = self._specimens_owner(statement)
        if owner:
            has_their_id = not said.identifiers or share_an_id(said, owner.person)
            if has_their_id and self.likeness(statement, owner) is Likeness.SAME:
                return owner
            raise UnsettledRow(
                Message(
                    "its specimen was taken from {owner}, but it names {other}",
                    owner=described(owner.person),
                    other=described(said),
                ),
                [owner.person, *(chart.person for chart in self.holders(said))],
            )
        same = [chart for chart in self.holders(said) if self.likeness(statement, chart) is Likeness.SAME]
        if len(same) > 1:
            same = [chart for chart in same if _is_named_alike(said, chart.person)] or same
            same = [chart for chart in same if chart.person.id in self.in_folders] or same
        if len(same) > 1:
            same = _with_visit_near(same, row_date(statement))
        if len(same) > 1:
            raise UnsettledRow(
                Message(
                    "the ID {id} belongs to {first} and to {second}; add a name, a birth date or a path to the row",
                    id=said.patient_id,
                    first=described(same[0].person),
                    second=described(same[1].person),
                ),
                [chart.person for chart in same],
            )
        return next(iter(same), None)

    def holders(self, said: Person) -> list[Chart]:
        return self._charts(self._people.sharing_an_id(said))

    def likeness(self, statement: Statement, chart: Chart) -> Likeness:
        """Compares all but the IDs. An age on a row with no date may be that at the latest visit, or today's."""
        days = [statement.fields["date"]] if "date" in statement.fields else [latest_day(chart), today()]
        held = replace(chart.person, identifiers=_ANY_ID)
        found = {compare(replace(stated_person(statement, day), identifiers=_ANY_ID), held) for day in days}
        return next(likeness for likeness in (Likeness.SAME, Likeness.UNSURE, Likeness.DIFFERENT) if likeness in found)

    def with_other_zeros(self, value: str) -> list[Chart]:
        """Returns those whose ID differs only by the leading zeros, which Excel drops from a CSV file."""
        if not value.isdecimal():
            return []
        widths = range(len(value) + 1, _MOST_ZEROS + 1)
        return self._charts(person for width in widths for person in self._people.with_id(value.zfill(width)))

    def _charts(self, people: Iterable[Person]) -> list[Chart]:
        return [chart for person in people if (chart := self._people.chart(person.id))]

    def _specimens_owner(self, statement: Statement) -> Chart | None:
        tests = (self._people.test_with_specimen(test.specimen) for test in statement.tests if test.specimen)
        test = next(filter(None, tests), None)
        return self._people.chart(test.person_id) if test else None


def latest_day(chart: Chart) -> str:
    return max((visit.date for visit in chart.visits), default=today())


def _is_named_alike(said: Person, held: Person) -> bool:
    return compare_names(said, held) is Likeness.SAME or "" != said.birth_date == held.birth_date


def _with_visit_near(charts: list[Chart], day: str) -> list[Chart]:
    """Prefers a visit on the day itself."""
    for within in (0, LAB_DAYS) if day else ():
        near = [
            chart for chart in charts if any(abs(days_between(visit.date, day)) <= within for visit in chart.visits)
        ]
        if near:
            return near
    return charts
