"""Speed and memory of the window, with real events and each frame painted: `xvfb-run python -m benchmarks.window`."""

import asyncio
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import qasync
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks.common import FIRST_PAINT, data_folder, memory_mb
from tbdesk.desk.desk import Desk
from tbdesk.desk.labelling.importing import plan_labels
from tbdesk.desk.reports import programme
from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.annotations import Change
from tbdesk.domain.results import Screened
from tbdesk.domain.study import Header, Source
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.findings import Findings
from tbdesk.sheets.headers import Choices
from tbdesk.ui.studies.worklist import ORDERS
from tbdesk.ui.theme import apply_theme
from tbdesk.ui.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
LONG_LIST = int(os.environ.get("TBDESK_ROWS", "100000"))


def milliseconds(act: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    QApplication.processEvents()
    return 1000 * (time.perf_counter() - began)


def report(title: str, times: list[float]) -> None:
    print(
        f"{title}: median {np.median(times):.1f} ms ({1000 / np.median(times):.0f} a second), "
        f"slowest {max(times):.0f} ms"
    )


def until(condition: Callable[[], object], meanwhile: Callable[[], object] = lambda: None) -> None:
    while not condition():
        meanwhile()
        QApplication.processEvents()
        time.sleep(0.001)


def rest(seconds: float) -> None:
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end)


def new_window(home: Path) -> MainWindow:
    window = MainWindow(Desk(home))
    window.show()
    window.activateWindow()
    until(window.isActiveWindow)
    return window


def press(window: MainWindow, key: str) -> None:
    QTest.keySequence(window, QKeySequence(key))


def report_drag(window: MainWindow, title: str) -> None:
    canvas = window.studies.case.viewer.canvases[0]
    path = [
        canvas.rect().center() + QPoint(round(90 * np.sin(step / 9)), round(90 * np.cos(step / 7)))
        for step in range(200)
    ]
    QTest.mousePress(canvas, LEFT, pos=path[0])
    report(title, [milliseconds(lambda place=place: QTest.mouseMove(canvas, place)) for place in path])
    print(f"  letting go: {milliseconds(lambda: QTest.mouseRelease(canvas, LEFT, pos=path[-1])):.0f} ms")


def report_advance(window: MainWindow, title: str, key: str, needs_film: bool = True) -> None:
    times = []
    for _ in range(15):
        rest(0.5)  # A quick reader's pace.
        times.append(
            milliseconds(
                lambda: (press(window, key), until(lambda: window.studies.case.viewer.viewing or not needs_film))
            )
        )
    report(title, times)


def films(scratch: Path) -> None:
    from benchmarks.speed import large_films

    large_films(data_folder(), scratch / "films", ".dcm", 40)
    window = new_window(scratch / "home")
    window.session.open([scratch / "films"])
    until(lambda: window.studies.case.viewer.viewing)
    report_advance(window, "next film of 3000 px", "PgDown")
    report_drag(window, "windowing it")
    report_advance(window, "refer and advance", "Ctrl+R")
    window.show_screen("annotate")
    report_advance(window, "label and advance", "S")
    press(window, "B")
    report_drag(window, "the brush")
    window.close()


def in_another_process(write: Callable[[Path], None], folder: Path) -> None:
    writer = multiprocessing.get_context("spawn").Process(target=write, args=(folder,))
    writer.start()
    writer.join()


def write_long_scan(folder: Path) -> None:
    from tbdesk.imaging.drawn_files import ct_slice
    from tests.files import opened  # Here, so that their libraries do not count as the window's memory.

    voxels = opened(data_folder() / "ct" / "lung1-001").voxels
    for index in range(500):
        ct_slice(
            folder / f"{index}.dcm",
            voxels[index * len(voxels) // 500],
            round(index * 0.8, 1),
            PixelSpacing=[0.98, 0.98],
        )


def scan(scratch: Path) -> None:
    in_another_process(write_long_scan, scratch / "ct")
    window, peak = new_window(scratch / "home"), [0.0]
    window.session.open([scratch / "ct"])
    viewer = window.studies.case.viewer
    until(lambda: window.session.rows)
    window.session.step(1)
    until(
        lambda: viewer.viewing and viewer.viewing.mask is not None and window.session.current.outcome is Outcome.REVIEW,
        lambda: peak.append(memory_mb(psutil.Process())),
    )
    print(
        f"a CT of 500 slices opened, masked and screened at once: at most {max(peak):.0f} MB in all "
        f"processes, {memory_mb(psutil.Process()):.0f} MB afterwards"
    )
    for title, keys in (
        ("one plane", ()),
        ("three planes", ("V",) * 3),
        ("three planes, 10 mm MIP", ("J",)),
    ):
        for key in keys:
            press(window, key)
        viewer.viewing.go_to(0, 150)
        report(f"scrolling it, {title}", [milliseconds(lambda: press(window, "Up")) for _ in range(200)])
    window.close()


def write_long_list(scratch: Path) -> None:
    desk, rng = Desk(scratch / "home"), np.random.default_rng(0)
    (scratch / "films").mkdir()
    tb, store = desk.models.tb, desk.records.store
    with desk.database.transaction():
        for number in range(LONG_LIST):
            path = str(scratch / "films" / f"{number}.dcm")
            header = Header(
                "xray",
                f"P{number * 9 // 10}",
                f"Name {rng.integers(10**9)}",
                "",
                "F",
                float(rng.integers(90)),
                "2024-03-01",
            )
            store.remember([(f"{number:020x}", Source(path, "", "dicom", (path,), "", header))], admit=True)
            store.store(
                f"{number:020x}",
                desk.models.key,
                "",
                Findings(Screened(rng.random() ** 4, tb.name, tb.hash, tb.thresholds)),
            )
    desk.editor.apply(Change(f"{number:020x}", "label:tb", "", "normal") for number in range(0, LONG_LIST, 2))
    desk.close()


def long_list(scratch: Path) -> None:
    in_another_process(write_long_list, scratch)
    began = time.perf_counter()
    window = new_window(scratch / "home")
    window.session.desk.open([scratch / "films"])
    window.session.change_query(scope=Scope.FOLDER)
    QApplication.processEvents()
    print(
        f"{len(window.session.rows):,} rows, from opening the workspace to the list on screen: "
        f"{time.perf_counter() - began:.2f} s"
    )
    worklist = window.studies.worklist
    report(
        "sorting by each column",
        [milliseconds(lambda column=column: window.session.change_query(column=column)) for column in reversed(ORDERS)],
    )
    report(
        "filtering by outcome",
        [
            milliseconds(button.click)
            for button in (*worklist.outcomes.buttons.values(), worklist.outcomes.buttons["NORMAL"])
        ],
    )
    report(
        "searching",
        [
            milliseconds(lambda text=text: worklist.search.setText(text))
            for text in ("n", "name", "name 1", "name 12", "")
        ],
    )
    report(
        "changing list",
        [milliseconds(lambda scope=scope: window.session.change_query(scope=scope)) for scope in reversed(Scope)],
    )
    desk = window.session.desk
    report(
        "its programme summary", [milliseconds(lambda: programme.summary(desk, programme.select(desk), by_day=True))]
    )
    window.show_screen("annotate")
    report_advance(window, "label and advance in it", "S", needs_film=False)
    window.show_screen("read")
    report_advance(window, "refer and advance in it", "Ctrl+R", needs_film=False)
    window.close()


def training(scratch: Path) -> None:
    data, window = data_folder(), new_window(scratch / "home")
    desk = window.session.desk
    plan_labels(desk, data / "xray" / "montgomery" / "labels.csv", "tb", Choices()).apply()
    window.session.open([data / "xray" / "montgomery" / "images"])
    until(lambda: window.studies.case.viewer.viewing)
    page = window.show_screen("models").train
    read = window.show_screen("read")
    rest(1)
    for recipe, settings in (("quick", {}), ("full", {"steps": "8"})):
        page.recipe.show_value(recipe)
        page.name.setText(recipe)
        page.recipe.chosen.emit(recipe)
        for name, text in settings.items():
            page.form.fields[name].setText(text)
        page.start.button.click()
        turns, pressed = [], time.monotonic()
        while not (page.chosen and page.chosen.name == recipe and page.chosen.state in ("done", "failed")):
            turns.append(milliseconds(lambda: time.sleep(0.001)))
            if time.monotonic() - pressed > 0.5:
                pressed = time.monotonic()
                turns.append(milliseconds(read.pane.action["next"].trigger))
        print(
            f"{recipe} fine-tune, paging through films: {page.chosen.state}; "
            f"the window's longest stall {max(turns):.0f} ms in {sum(turns) / 1000:.0f} s"
        )
    window.close()


def start(scratch: Path) -> None:
    def first_paint() -> None:
        subprocess.run([sys.executable, "-c", FIRST_PAINT], env=os.environ | {"TBDESK_HOME": str(scratch)}, check=True)

    with contextlib.closing(Desk(scratch)) as desk:
        desk.change_settings({"reader": "Reader"})  # Or the first launch's questions would be timed.
    report("from the command to the first paint", [milliseconds(first_paint) for _ in range(5)])


def main() -> None:
    parts = {part.__name__: part for part in (start, films, scan, long_list, training)}
    if len(sys.argv) == 1:  # Each in a process of its own, so that none inherits another's memory.
        for name in parts:
            subprocess.run([sys.executable, "-m", "benchmarks.window", name], check=True)
        return
    app = QApplication([])
    apply_theme(app)
    loop = qasync.QEventLoop(app, already_running=True)
    asyncio.set_event_loop(loop)
    asyncio.events._set_running_loop(loop)
    with tempfile.TemporaryDirectory() as scratch:
        parts[sys.argv[1]](Path(scratch))


if __name__ == "__main__":
    main()
