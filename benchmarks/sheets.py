"""How the time and memory of `tbdesk people import` grow with the sheet: python -m benchmarks.sheets [ROWS...]"""

import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import openpyxl

from benchmarks.common import tbdesk
from tbdesk.sheets.tables import write_sheet

HEADER = ("Patient ID", "Name", "Age", "Sex", "Date", "Cough", "HIV result", "Lab no", "Xpert result")


def register(count: int) -> Iterator[tuple[object, ...]]:
    for number in range(count):
        test = (f"S{number}", "MTB NOT DETECTED") if number % 5 == 0 else ("", "")
        yield (
            f"P{number}",
            f"Person {number}",
            20 + number % 50,
            "FM"[number % 2],
            "2024-03-25",
            "no",
            "negative",
            *test,
        )


def report(title: str, home: Path, sheet: Path) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    tbdesk(home, "people", "import", sheet)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{title}: {seconds:.1f} s of CPU; the largest run so far took {after.ru_maxrss / 1024:.0f} MiB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, book = Path(name), openpyxl.Workbook()
        tab = book.worksheets[0]
        tab.append(HEADER[:3])
        for row in range(2, 15002):
            tab.cell(row, 16384, "x")
        book.save(folder / "wide.xlsx")
        report("15,000 cells in a workbook's last column", folder / "wide", folder / "wide.xlsx")
        for count in map(int, sys.argv[1:] or (1000, 10000)):
            write_sheet(folder / "register.csv", HEADER, register(count))
            for title in ("first import", "second import"):
                report(f"{count:,} rows, {title}", folder / str(count), folder / "register.csv")


if __name__ == "__main__":
    main()
