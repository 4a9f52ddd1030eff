"""What stands in the viewer's place until there is a list to show."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from tbdesk.desk.worklist.lists import Scope
from tbdesk.domain.language import tr
from tbdesk.ui import icons, widgets
from tbdesk.ui.screen import Shell
from tbdesk.ui.theme import ACCENT
from tbdesk.ui.wording import DISCLAIMER


class Welcome(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        session = shell.session
        picture = QLabel()
        picture.setPixmap(icons.pixmap("lungs", ACCENT, 88))
        lines = [
            picture,
            widgets.label(tr("Screen chest films for tuberculosis"), "title"),
            widgets.label(
                tr(
                    "Drop a folder of films or CT scans here, or open one.\n"
                    "The most urgent come first, and your files are never changed."
                )
            ),
        ]
        notes = [
            widgets.label(tr("DICOM, PNG, JPEG, TIFF, BMP, NIfTI, NRRD and MetaImage. F1 lists the keys."), "quiet"),
            widgets.label(DISCLAIMER, "quiet"),
        ]
        for line in (*lines, *notes):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = [
            widgets.button(tr("Open a folder…"), shell.action["open_folder"].trigger, "folder-open-outline", "primary"),
            widgets.button(tr("Show all studies"), lambda: session.change_query(scope=Scope.EVERYONE), "view-list"),
            widgets.button(shell.action["practise"].text(), shell.action["practise"].trigger, "school-outline"),
        ]
        if open_cases := session.desk.people.count_open().total():
            title = tr("Open cases ({count:,})", count=open_cases)
            show = partial(session.change_query, scope=Scope.OPEN_CASES)
            buttons.insert(1, widgets.button(title, show, "account-clock-outline"))
        for button in buttons:
            button.setStyleSheet("font-size: 15px; padding: 10px 20px;")
        self.setLayout(
            widgets.column(
                None,
                *lines,
                widgets.row(None, *buttons, None, spacing=10),
                notes[0],
                None,
                notes[1],
                margin=14,
                spacing=16,
            )
        )
