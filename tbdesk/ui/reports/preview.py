"""The Reports menu: each report is shown first, and can then be printed or saved."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QTextBrowser, QWidget

from tbdesk.desk.reports import programme, reporting
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.reports import pages, printing
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.session import Session


class Preview(QDialog):
    def __init__(self, parent: QWidget, session: Session, page: pages.Page, name: str) -> None:
        super().__init__(parent)
        self._session, self.page, self._name = session, page, name
        self.setWindowTitle(page.title)
        self.sheet = QTextBrowser(openLinks=False)
        self.sheet.setStyleSheet("QTextBrowser { background: white; color: black; padding: 14px; }")
        self.sheet.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._document = printing.document(page)
        self.sheet.setDocument(self._document)
        buttons = [(tr("Print…"), self._print), (tr("Save as PDF…"), self._save), (tr("Close"), self.reject)]
        row = widgets.row(None, *(widgets.button(title, act) for title, act in buttons))
        self.setLayout(widgets.column(self.sheet, row, margin=10))
        self.resize(pages.WIDTH_PX + 80, max(480, parent.height() - 40))
        self.finished.connect(self.deleteLater)

    def _save(self) -> None:
        if name := QFileDialog.getSaveFileName(self, tr("Save as PDF…"), f"{self._name}.pdf", "*.pdf")[0]:
            with self._session.attempt():
                printing.write_pdf(self.page, Path(name))
                self._session.said.emit(tr("Saved {target}").format(target=name))
                self.accept()

    def _print(self) -> None:
        from PySide6.QtPrintSupport import QPrintDialog, QPrinter  # It looks for printers as it loads.

        printer = QPrinter(QPrinter.PrinterMode.HighResolution)
        if QPrintDialog(printer, self).exec():
            printing.paint(self.page, printer)
            if printer.printerState() == QPrinter.PrinterState.Error:
                self._session.failed.emit(tr("The printer did not take the page"))
            else:
                self.accept()


class Reports:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window, self._session, self._desk = window, session, session.desk

    def patient_report(self) -> None:
        if study := self._session.study:
            self._preview(lambda: reporting.page_of(self._desk.records, study), f"report-{study.id}")
        else:
            self._session.failed.emit(tr("This study has not been screened yet"))

    def referral_list(self) -> None:
        with self._session.attempt():
            studies, clinic = self._listed(), self._desk.settings.clinic
            self._preview(lambda: programme.referrals(self._desk, studies).page(clinic), "referrals")

    def summary_by_day(self) -> None:
        self._preview(lambda: programme.summary(self._desk, True).page(self._desk.settings.clinic), "summary")

    def summary_by_month(self) -> None:
        self._preview(lambda: programme.summary(self._desk, False).page(self._desk.settings.clinic), "summary")

    def save_pdfs(self) -> None:
        self._save_all(lambda folder: (folder, None))

    def save_dicoms(self) -> None:
        self._save_all(lambda folder: (None, folder))

    def send_study(self) -> None:
        self._send(list(filter(None, [self._session.study])))

    def send_list(self) -> None:
        with self._session.attempt():
            studies = self._listed()
            question = tr("Send the results of {count} studies to the PACS?").format(count=len(studies))
            dialogs.confirm(self._window, question, tr("Send"), lambda: self._send(studies))

    def _send(self, studies: list[Study]) -> None:
        with self._session.attempt():
            count = self._session.feed.send(studies)
            text = tr("Results on their way to the PACS: {count}").format(count=count)
            if count < len(studies):
                why = tr("Only DICOM studies can be sent: a picture file has no study in the PACS.")
                dialogs.tell(self._window, f"{text}\n\n{why}", QMessageBox.Icon.Information).open()
            self._session.said.emit(text)

    def _listed(self) -> list[Study]:
        if any(row.outcome is None and not row.is_missing for row in self._session.rows):
            raise UserError(tr("Let screening finish first, so that nobody is left out"))
        return list(dict.fromkeys(row.study for row in self._session.rows if row.study))

    def _preview(self, make: Callable[[], pages.Page], name: str) -> None:
        async def run() -> None:
            page = await self._desk.run(make)
            self._session.said.emit("")
            Preview(self._window, self._session, page, name).open()

        self._session.leaving.emit()
        self._session.said.emit(tr("Making the report…"))
        self._session.spawn(run())

    def _save_all(self, targets: Callable[[Path], tuple[Path | None, Path | None]]) -> None:
        async def run(studies: list[Study], folder: Path) -> None:
            written = await self._desk.run(reporting.write_reports, self._desk.records, studies, *targets(folder))
            text = tr("Saved the reports of {count} of {total} studies in {folder}")
            self._session.said.emit(
                text.format(count=sum(map(bool, written.values())), total=len(studies), folder=folder)
            )

        with self._session.attempt():
            studies = self._listed()
            if folder := QFileDialog.getExistingDirectory(self._window, tr("A folder for the reports")):
                self._session.said.emit(tr("Saving…"))
                self._session.spawn(run(studies, Path(folder)))
