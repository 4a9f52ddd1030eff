"""Times the lists and the summary of a large programme: python -m benchmarks.reports [PEOPLE]"""

import contextlib
import random
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports import lists, programme
from tbdesk.desk.reports.line_list import line_list
from tbdesk.domain.people.records import Identifier, Person, Visit
from tbdesk.reports.cascade import Selection


def register(desk: Desk, count: int) -> None:
    """Everyone stays open, which is the worst case for the list of open cases."""
    chance = random.Random(0)
    with desk.people.edit() as edit:
        for number in range(count):
            day = (date.today() - timedelta(chance.randrange(365))).isoformat()
            person = Person(
                identifiers=(Identifier(f"P{number + 1}"),),
                name=f"Person {number}",
                age=chance.randrange(1, 90),
                sex=chance.choice("FM"),
            )
            person = edit.register(person, Visit(person_id="", date=day, cough=number % 10 == 0))
            if number % 20 == 0:
                edit.take_specimen(person.id)


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Desk(Path(name) / "workspace")) as desk:
        register(desk, count)
        jobs = {
            "summary.pdf": lambda: programme.summary(desk, Selection(), by_day=False),
            "line-list.csv": lambda: line_list(desk, Selection()),
            "open-cases.csv": lambda: lists.open_cases(desk),
            "open-cases.pdf": lambda: lists.open_cases(desk),
            "specimens.pdf": lambda: lists.awaited_specimens(desk),
        }
        for file, make in jobs.items():
            began, began_cpu = time.perf_counter(), time.process_time()
            lists.save(make(), Path(name) / file)
            seconds, cpu = time.perf_counter() - began, time.process_time() - began_cpu
            print(f"{file:<16}{count:,} people: {seconds:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
