"""The first launch's questions. They come before the main window, whose text follows the answer."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFormLayout, QLabel, QLineEdit

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import available_languages, current_language, tr
from tbdesk.ui import icons, widgets
from tbdesk.ui.frame.dropping import DropWindow
from tbdesk.ui.theme import ACCENT


def is_first_launch(desk: Desk) -> bool:
    return not (desk.settings.clinic or desk.settings.reader or desk.records.studies)


class FirstLaunch(DropWindow):
    answered = Signal(list, bool)
    """With the folders that were dropped, and whether the user wants to practise."""

    def __init__(self, desk: Desk, speak: Callable[[str], None]) -> None:
        """`speak` changes the language of the whole program."""
        super().__init__()
        self._desk, self._speak = desk, speak
        self._first_language = current_language() or "en"
        self.language = widgets.Choice(available_languages())
        self.language.show_value(self._first_language)
        self.language.chosen.connect(self._change_language)
        self.clinic, self.site, self.reader = QLineEdit(), QLineEdit(), QLineEdit()
        self.start = widgets.button("", self._save, role="primary")
        self.practise = widgets.button("", lambda: self._save(wants_practice=True))
        self.dropped.connect(self._save)
        self._title, self._note = widgets.label(role="title"), widgets.label()
        self._caveat, self._hint = widgets.label(role="quiet"), widgets.label(role="quiet")
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._problem = widgets.label(role="warning")
        self._labels = [QLabel() for _ in range(4)]
        form = QFormLayout(verticalSpacing=10, horizontalSpacing=14)
        for label, field in zip(self._labels, (self.language, self.clinic, self.site, self.reader), strict=True):
            form.addRow(label, field)
        picture = QLabel()
        picture.setPixmap(icons.pixmap("lungs", ACCENT, 56))
        heading = widgets.row(picture, widgets.column(self._title, self._note, spacing=2), spacing=16)
        heading.setStretch(1, 1)
        buttons = widgets.row(self.practise, None, self.start)
        card = widgets.card(widgets.column(heading, form, self._caveat, self._problem, buttons, spacing=16), margin=28)
        card.setFixedWidth(600)
        self.start.setMinimumWidth(110)
        self.setCentralWidget(
            widgets.holder(widgets.column(None, widgets.row(None, card, None), self._hint, None, spacing=14))
        )
        self._problem.hide()
        self._show_texts()
        self.clinic.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return
        if self.focusWidget() in (self.language, self.clinic, self.site):
            self.focusNextChild()
        else:
            self._save(wants_practice=self.practise.hasFocus())

    def _change_language(self, code: str) -> None:
        self._speak(code)
        self._show_texts()

    def _show_texts(self) -> None:
        self._title.setText(tr("Welcome to tbdesk"))
        self._note.setText(tr("A few questions, and you can start. Settings can change each answer later."))
        for label, text in zip(
            self._labels, (tr("Language"), tr("Clinic's name"), tr("Today's site"), tr("Your name")), strict=True
        ):
            label.setText(text)
        self.clinic.setPlaceholderText(tr("Printed on every report"))
        self.site.setPlaceholderText(tr("Where you are screening; new visits take it"))
        self.reader.setPlaceholderText(tr("Recorded with each decision"))
        self._caveat.setText(tr("Translations were made by a language model, and nobody has reviewed them."))
        self._caveat.setVisible(self.language.value != "en")
        self._hint.setText(tr("Or drop a folder of films here to screen it at once."))
        self.start.setText(tr("Start"))
        self.practise.setText(tr("Practise on drawn films first"))
        widgets.set_icon(self.practise, "school-outline")

    def _save(self, paths: list[object] | None = None, wants_practice: bool = False) -> None:
        texts = {
            "clinic": self.clinic.text(),
            "site": self.site.text(),
            "reader": self.reader.text().strip() or self._desk.editor.reader,
        }
        if self.language.value != self._first_language:  # Otherwise it goes on following the computer's.
            texts["language"] = self.language.value
        try:
            self._desk.change_settings(texts)
        except UserError as error:
            widgets.show_text(self._problem, str(error))
        else:
            self.answered.emit(paths or [], wants_practice)
