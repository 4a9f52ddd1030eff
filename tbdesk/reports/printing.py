"""Draws a page on paper or in a PDF. Qt does it, since it shapes every script and finds a font for each."""

import functools
import os
import re
import sys
from pathlib import Path

from PySide6.QtCore import QBuffer, QLoggingCategory, QMarginsF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QFont,
    QFontDatabase,
    QGuiApplication,
    QImage,
    QPagedPaintDevice,
    QPageLayout,
    QPageSize,
    QPainter,
    QPdfWriter,
    QTextDocument,
    QTextLayout,
)

from tbdesk.domain.files import write_whole
from tbdesk.domain.language import tr
from tbdesk.domain.resources import RESOURCES
from tbdesk.reports.pages import WIDTH_PX, Page, notice

_FONT = "DejaVu Sans" if sys.platform == "linux" else "Segoe UI"
_NUMBER_PX = 24


def load_fonts() -> None:
    """The installer brings fonts for the scripts that an offline PC may lack."""
    QLoggingCategory.setFilterRules("qt.text.font.db=false")  # It tells of each font that it passes over.
    for path in sorted((RESOURCES / "fonts").glob("*")):
        QFontDatabase.addApplicationFont(str(path))


def lacks_font(text: str) -> bool:
    layout = QTextLayout(" ".join(re.findall(r"[^\x00-\xff]+", text)), QFont(_FONT))
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    return any(0 in run.glyphIndexes() for run in layout.glyphRuns())


def document(page: Page) -> QTextDocument:
    made = QTextDocument()
    made.setDefaultFont(QFont(_FONT))
    made.setUseDesignMetrics(True)
    made.setDocumentMargin(0)
    for name, picture in page.pictures.items():
        rows, columns = picture.shape[:2]
        image = QImage(picture.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
        made.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image.copy())
    warning = tr("This computer has no font for some of the letters here. Check each name by hand.")
    made.setHtml(notice(warning) + page.html if lacks_font(page.html) else page.html)
    made.setTextWidth(WIDTH_PX)
    return made


def paint(page: Page, device: QPagedPaintDevice) -> None:
    device.setPageMargins(QMarginsF(16, 14, 16, 14), QPageLayout.Unit.Millimeter)
    laid_out, scale = document(page), device.width() / WIDTH_PX
    sheet = QSizeF(WIDTH_PX, device.height() / scale - _NUMBER_PX)
    if page.fits_one_sheet:
        sheet = laid_out.size()
        scale = min(device.width() / sheet.width(), device.height() / sheet.height())
    else:
        laid_out.setPageSize(sheet)
    count, width, height = laid_out.pageCount(), round(sheet.width()), sheet.height()
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        font = QFont(_FONT)
        font.setPixelSize(10)
        for number in range(count):
            if number:
                device.newPage()
            painter.save()
            painter.translate(0, -number * height)
            laid_out.drawContents(painter, QRectF(0, number * height, width + 1, height))
            painter.restore()
            if count > 1:
                painter.setFont(font)
                place = QRectF(0, height, width, _NUMBER_PX)
                painter.drawText(place, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom, page.running_title)
                painter.drawText(
                    place, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom, f"{number + 1} / {count}"
                )


def write_pdf(page: Page, target: Path) -> None:
    _application()
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setTitle(page.title)
    writer.setCreator("tbdesk")
    paint(page, writer)
    write_whole(target, bytes(buffer.data().data()))


@functools.cache
def _application() -> object:
    """A command has no window, and perhaps no screen."""
    if running := QGuiApplication.instance():
        return running
    os.environ["QT_QPA_PLATFORMTHEME"] = "none"  # A desktop's theme would look for its screen.
    application = QGuiApplication(["tbdesk", "-platform", "offscreen"] if sys.platform == "linux" else ["tbdesk"])
    load_fonts()
    return application
