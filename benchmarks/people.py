"""How fast a large workspace opens and is searched. It needs no data: python -m benchmarks.people [PEOPLE]"""

import contextlib
import multiprocessing
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from tbdesk.desk.desk import Desk
from tbdesk.domain.people.records import Decision, LabTest
from tbdesk.domain.results import Screened
from tbdesk.domain.study import Header, Source
from tbdesk.imaging.findings import Findings

T = TypeVar("T")
SYLLABLES = [first + second for first in "bdjklmnorstw" for second in "aeiou"]


def timed(title: str, work: Callable[[], T]) -> T:
    wall, processor = time.perf_counter(), time.process_time()
    result = work()
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"  {title}: {1000 * wall:,.0f} ms ({1000 * processor:,.0f} ms of processor time)", flush=True)
    return result


def write(home: Path, patient_ids: Iterable[str]) -> None:
    """Gives each ID a screened film, under an invented name."""
    rng = random.Random(0)
    with contextlib.closing(Desk(home)) as desk:
        store, model = desk.records.store, desk.models.tb
        assert model.thresholds
        with desk.database.transaction():
            for number, patient_id in enumerate(patient_ids):
                name = " ".join("".join(rng.choices(SYLLABLES, k=3)).title() for _ in range(2))
                day = f"2025-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
                header = Header("xray", patient_id, name, "", rng.choice("FM"), float(rng.randint(1, 90)), day)
                study_id, path = f"{number:020x}", f"/films/{number}.dcm"
                store.remember([(study_id, Source(path, "", "dicom", (path,), "", header))], admit=True)
                result = Screened(rng.random() ** 6, model.name, model.hash, model.thresholds)
                store.store(study_id, desk.models.key, "", Findings(result))
        timed("filing them all, as an upgrade does once", desk.catch_up)


def measure(home: Path) -> None:
    with contextlib.closing(timed("opening", lambda: Desk(home))) as desk:
        people, study = desk.people, next(iter(desk.records.studies.values()))
        for text in (study.header.name, "ka", "P77", "nobody at all"):
            timed(f"searching for “{text}”", lambda text=text: people.search(text))  # type: ignore[misc]
        timed("counting the open cases", people.count_open)
        timed("listing the first 1,000", lambda: people.open_cases(limit=1000))

        def enter() -> None:
            with people.edit() as edit:
                edit.decide(Decision(person_id="", study_id=study.id, verdict="refer"))
                edit.add_result(LabTest(person_id=study.person_id, result="positive"))

        timed("saving a decision and a result", enter)


def main(count: int) -> None:
    for title, patient_ids in (
        (f"{count:,} people, each with a film", [f"P{number}" for number in range(count)]),
        ("6,000 studies under their own IDs", [f"P{number}" for number in range(6000)]),
        ("6,000 studies under the ID ANONYMOUS", ["ANONYMOUS"] * 6000),
        ("6,000 studies under one ID that is not a known placeholder", ["CAMP"] * 6000),
    ):
        print(title, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for work, arguments in ((write, (Path(folder), patient_ids)), (measure, (Path(folder),))):
                # Each in a process of its own, so that opening finds nothing in memory.
                process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
                process.start()
                process.join()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
