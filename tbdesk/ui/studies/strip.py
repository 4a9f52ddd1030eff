"""The person's other studies, as small pictures beside the film. A click puts one next to it."""

import textwrap
from functools import partial

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QFrame

from tbdesk.desk.worklist.context import Context
from tbdesk.desk.worklist.records import Study
from tbdesk.desk.worklist.thumbnails import SIDE_PX, Thumbnails
from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.studies.lines import stand_in, view_text
from tbdesk.ui.studies.rows import paint_thumbnail
from tbdesk.ui.wording import score_text

_MOST = 4
_LETTERS = 12
_PICTURE_PX, _WIDTH_PX = 60, 76


class Strip(QFrame):
    chosen = Signal(object)

    def __init__(self, thumbnails: Thumbnails) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._thumbnails = thumbnails
        self.studies: list[Study] = []
        self.buttons = [widgets.ToolButton() for _ in range(_MOST)]
        for number, button in enumerate(self.buttons):
            button.setCheckable(True)
            button.setProperty("role", "flat")
            button.setStyleSheet("QToolButton { font-size: 11px; padding: 2px 0; }")
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setIconSize(QSize(_PICTURE_PX, _PICTURE_PX))
            button.setFixedWidth(_WIDTH_PX - 4)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(partial(self._choose, number))
        self.setLayout(widgets.column(*self.buttons, None, margin=2, spacing=4))
        self.setFixedWidth(_WIDTH_PX)
        self.hide()

    def show_studies(self, context: Context, beside: Study | None, is_blind: bool) -> None:
        self.studies = [*context.same_visit, *context.earlier][:_MOST]
        self.setVisible(bool(self.studies))
        for button in self.buttons[len(self.studies) :]:
            button.hide()
        for button, study in zip(self.buttons, self.studies, strict=False):
            is_earlier = study in context.earlier
            title = (
                (study.header.date or tr("Earlier")) if is_earlier else textwrap.fill(view_text(study.row), _LETTERS)
            )
            score = "" if is_blind else score_text(study.row.score)
            button.setText(f"{title}\n{score} / 100" if score else title)
            button.setToolTip(
                tr("Show this earlier study beside the film")
                if is_earlier
                else tr("Show this study of the same visit beside the film")
            )
            button.setChecked(study is beside)
            button.show()
        self.show_pictures()

    def show_pictures(self) -> None:
        for button, study in zip(self.buttons, self.studies, strict=False):
            picture = QPixmap(SIDE_PX, SIDE_PX)
            with QPainter(picture) as painter:
                frame = QRect(0, 0, SIDE_PX, SIDE_PX)
                paint_thumbnail(painter, frame, self._thumbnails.of(study.row), stand_in(study.row))
            button.setIcon(QIcon(picture))

    def _choose(self, number: int) -> None:
        self.chosen.emit(self.studies[number] if self.buttons[number].isChecked() else None)
