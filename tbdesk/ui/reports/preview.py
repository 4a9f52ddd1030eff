"""A page is shown first, and can then be printed or saved."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QTextBrowser, QWidget

from tbdesk.domain.language import tr
from tbdesk.reports import pages, printing
from tbdesk.ui import files, widgets
from tbdesk.ui.session import Session

_MARGIN_PX = 24


class Sheet(QTextBrowser):
    """A page, as wide as it is on paper."""

    def __init__(self, session: Session) -> None:
        super().__init__(openLinks=False)
        self.setTabChangesFocus(True)
        self._session = session
        self.page: pages.Page | None = None
        self.setStyleSheet(
            f"QTextBrowser {{ background: white; color: black; border: none; padding-left: {_MARGIN_PX}px; }}"
        )
        self.setViewportMargins(0, _MARGIN_PX // 2, 0, _MARGIN_PX // 2)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setLineWrapMode(QTextBrowser.LineWrapMode.FixedPixelWidth)
        self.setLineWrapColumnOrWidth(pages.WIDTH_PX)
        self.setFixedWidth(pages.WIDTH_PX + 2 * _MARGIN_PX + 10)

    def show_page(self, page: pages.Page) -> None:
        self.page, document = page, printing.document(page)
        self.setDocument(document)
        self._document = document  # Qt does not keep it alive.

    def save(self) -> bool:
        with self._session.attempt():
            if (page := self.page) and (target := files.choose_target(self, f"{page.name}.pdf")):
                printing.write_pdf(page, target)
                self._session.said.emit(tr("Saved {target}", target=target))
                return True
        return False

    def print_out(self) -> bool:
        from PySide6.QtPrintSupport import QPrintDialog, QPrinter  # It looks for printers as it loads.

        printer = QPrinter(QPrinter.PrinterMode.HighResolution)
        if not (self.page and QPrintDialog(printer, self).exec()):
            return False
        printing.paint(self.page, printer)
        if printer.printerState() == QPrinter.PrinterState.Error:
            self._session.failed.emit(tr("The printer did not take the page"))
            return False
        return True


class Preview(QDialog):
    def __init__(self, parent: QWidget, session: Session, page: pages.Page) -> None:
        super().__init__(parent)
        self.page = page
        self.setWindowTitle(page.title)
        self.sheet = Sheet(session)
        self.sheet.show_page(page)
        print_button = widgets.button(tr("Print…"), self._print, "printer-outline", "primary")
        print_button.setDefault(True)
        buttons = widgets.row(
            None,
            widgets.button(tr("Close"), self.reject),
            widgets.button(tr("Save as PDF…"), self._save, "file-pdf-box"),
            print_button,
        )
        QShortcut(QKeySequence("Ctrl+P"), self, self._print)
        QShortcut(QKeySequence("Ctrl+S"), self, self._save)
        self.setLayout(widgets.column(self.sheet, buttons, margin=10, spacing=10))
        self.resize(self.sheet.width() + 20, max(480, parent.window().height() - 40))
        self.finished.connect(self.deleteLater)

    def _save(self) -> None:
        if self.sheet.save():
            self.accept()

    def _print(self) -> None:
        if self.sheet.print_out():
            self.accept()


def show_page(parent: QWidget, session: Session, make_page: Callable[[], pages.Page]) -> None:
    """Makes a page in a thread, and shows it."""

    async def run() -> None:
        page = await session.desk.run(make_page)
        session.said.emit("")
        Preview(parent.window(), session, page).open()

    session.leaving.emit()
    session.said.emit(tr("Making the page…"))
    session.spawn(run())
