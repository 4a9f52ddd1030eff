"""Makes the manual's pictures from drawn films and made-up records: `python -m tools.make_pictures`."""

import asyncio
import os
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import qasync
from PIL import Image
from PySide6.QtWidgets import QApplication, QDialog, QWidget

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.reporting import page_of
from tbdesk.domain.annotations import LESIONS, Lesion, label_field, pack
from tbdesk.imaging.drawn_files import ct_series, dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.reports.printing import write_pdf
from tbdesk.ui.theme import apply_theme
from tbdesk.ui.window import MainWindow
from tests.drawn_models import fitted_to_drawings
from tests.scans import scan

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


def draw_studies(folder: Path) -> None:
    for seed in range(8):
        tags = {"PatientID": f"D{seed + 1}", "PatientAge": f"0{23 + 6 * seed}Y", "PatientSex": "FM"[seed % 2]}
        dicom(
            folder / f"{seed}.dcm",
            chest(seed, seed in (2, 5)),
            PatientName=f"Drawing {seed + 1}",
            StudyDate="20260301",
            **tags,
        )
    ct_series(folder / "ct", scan(1, "cavity")[0], PatientName="Drawn scan", PatientID="D9", StudyDate="20260301")


async def save(widget: QWidget, name: str) -> None:
    await asyncio.sleep(1.5)
    widget.grab().save(str(PICTURES / f"{name}.png"))


async def take_pictures(desk: Desk, scratch: Path) -> None:
    desk.change_settings({"clinic": "Example Clinic", "reader": "Reader"})
    window = MainWindow(desk)
    session = window.session
    window.show()
    session.open([scratch / "Field day"])
    while session.is_listing or desk.screening.left or not session.current:
        await asyncio.sleep(0.2)
    session.set_field("previous_tb", "no")
    await save(window, "screening")
    write_pdf(await desk.run(page_of, desk.records, session.study), scratch / "report.pdf")
    subprocess.run(
        ["pdftoppm", "-r", "75", "-png", "-singlefile", scratch / "report.pdf", PICTURES / "report"], check=True
    )
    window.show_labels()
    session.set_field(label_field("tb"), "tb")
    session.set_field(LESIONS, pack([Lesion("consolidation", ((110, 100), (210, 200)))]))
    await save(window, "annotating")
    window.tabs.setCurrentIndex(0)
    session.select(next(place for place, row in enumerate(session.rows) if row.header.modality == "ct"))
    await asyncio.sleep(4)
    window.case.go_to(desk.records.result(session.study).cavities[0].place)
    await save(window, "scan")
    window.show_models(1)
    await save(window.models, "training")
    window.action["settings"].trigger()
    (settings := window.findChild(QDialog)).tabs.setCurrentIndex(1)
    await save(settings, "settings")
    window.close()


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    apply_theme(application)
    models = fitted_to_drawings()
    with tempfile.TemporaryDirectory() as name, mock.patch.object(Desk, "_choose_models", return_value=models):
        draw_studies(Path(name, "Field day"))
        asyncio.set_event_loop(loop := qasync.QEventLoop(application))
        with loop:
            loop.run_until_complete(take_pictures(Desk(Path(name, "workspace")), Path(name)))
    for path in PICTURES.glob("*.png"):  # A palette makes each a third of the size.
        Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    main()
