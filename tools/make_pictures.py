"""Makes the manual's pictures from drawn films and made-up records: `python -m tools.make_pictures`."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import qasync
from PIL import Image
from PySide6.QtWidgets import QApplication, QDialog, QTableView, QWidget

from tbdesk.desk.practice import PracticeDesk, prepare_practice
from tbdesk.desk.reports.reporting import patient_page_of
from tbdesk.domain.annotations import LESIONS, Lesion, label_field, pack
from tbdesk.domain.people.records import Identifier, Person, Visit
from tbdesk.imaging.drawn_files import ct_series
from tbdesk.reports.printing import write_pdf
from tbdesk.ui.theme import apply_theme
from tbdesk.ui.window import MainWindow
from tests.scans import scan

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.2)


async def save(widget: QWidget, name: str) -> None:
    await asyncio.sleep(3)  # For the thumbnails.
    widget.grab().save(str(PICTURES / f"{name}.png"))


def make_up_records(window: MainWindow) -> None:
    desk = window.session.desk
    first, second = (desk.people.with_id(patient_id)[0] for patient_id in ("D001", "D002"))
    visits = desk.people.chart(first.id).visits
    with desk.people.edit() as edit:
        edit.update(replace(first, hiv=False, previous_tb=False, phone="555 0101", village="Riverside"))
        edit.update(replace(visits[-1], cough=True, night_sweats=True, contact=False))
        edit.take_specimen(second.id)
        waiting = Person(identifiers=(Identifier("D007"),), name="Drawing 7", age=38, sex="F", village="Hilltop")
        edit.register(waiting, Visit(person_id="", date="", cough=False))


def show(window: MainWindow, is_wanted: Callable[[object], bool]) -> None:
    window.session.select(next(place for place, row in enumerate(window.session.rows) if is_wanted(row.header)))


async def take_pictures(desk: PracticeDesk, scratch: Path) -> None:
    desk.change_settings({"clinic": "Example Clinic", "reader": "Reader"})
    window = MainWindow(desk)
    session, case = window.session, window.studies.case
    window.show()
    session.open([desk.films])
    await until(lambda: not (session.is_listing or desk.screening.left) and session.current)
    make_up_records(window)
    show(window, lambda header: header.patient_id == "D001")
    await until(lambda: case.viewer.viewing)
    await save(window, "screening")
    write_pdf(await desk.run(patient_page_of, desk, session.study), scratch / "report.pdf")
    subprocess.run(
        ["pdftoppm", "-r", "75", "-png", "-singlefile", scratch / "report.pdf", PICTURES / "report"], check=True
    )
    window.show_screen("annotate")
    session.set_field(label_field("tb"), "tb")
    session.set_field(LESIONS, pack([Lesion("consolidation", ((110, 100), (210, 200)))]))
    await save(window, "annotating")
    read = window.show_screen("read")
    show(window, lambda header: header.modality == "ct")
    await until(lambda: case.viewer.viewing and case.viewer.viewing.mask is not None)
    read.action["next_cavity"].trigger()
    await save(window, "scan")
    for screen, name in (("today", "today"), ("follow_up", "follow-up")):
        window.show_screen(screen).findChild(QTableView).selectRow(0)
        await save(window, name)
    window.show_screen("models")
    await save(window, "training")
    window.action["settings"].trigger()
    (settings := window.findChild(QDialog)).tabs.setCurrentIndex(3)
    await save(settings, "settings")
    window.close()


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    apply_theme(application)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TBDESK_HOME"] = scratch
        asyncio.set_event_loop(loop := qasync.QEventLoop(application))
        desk = PracticeDesk(*prepare_practice())
        ct_series(desk.films / "ct", scan(1, "cavity")[0], PatientName="Drawn scan", PatientID="D009")
        with loop:
            loop.run_until_complete(take_pictures(desk, Path(scratch)))
    for path in PICTURES.glob("*.png"):
        Image.open(path).convert("RGB").save(path, optimize=True)


if __name__ == "__main__":
    main()
