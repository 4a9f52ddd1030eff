"""A scan's possible cavities, which the reader accepts or dismisses, and after them its other lesions."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from tbdesk.desk.worklist.context import ACCEPTED, DISMISSED, cavities_of, judge_cavity
from tbdesk.domain.language import tr
from tbdesk.domain.results import Cavity, Measured, Result
from tbdesk.domain.scans import Lesion
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.theme import FINDING_COLOUR, QUIET
from tbdesk.ui.viewer.viewer import ALL_PLANES

_ICONS = {
    "": ("help-circle-outline", FINDING_COLOUR),
    ACCEPTED: ("check-circle", FINDING_COLOUR),
    DISMISSED: ("close-circle-outline", QUIET),
}
_MOST_IN_SIGHT = 3


class Cavities(QWidget):
    def __init__(self, session: Session, case: CasePanel, actions: ActionSet) -> None:
        super().__init__()
        self._session, self._case, self._actions = session, case, actions
        self._listed: list[tuple[Cavity, str]] = []
        self._lesions: tuple[Lesion, ...] = ()
        self.list = QListWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setWordWrap(True)
        self.list.setIconSize(QSize(16, 16))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.clicked.connect(lambda index: self._go_to(index.row()))

        def is_chosen() -> bool:
            return 0 <= self.list.currentRow() < len(self._listed)

        actions.add(
            Menu.STUDY,
            Action("next_cavity", tr("Show the next place to check"), self._next, "F3", is_enabled=self.list.count),
            Action(
                "accept_cavity",
                tr("Accept this cavity"),
                partial(self._judge, ACCEPTED),
                "F4",
                "check",
                button=tr("Accept"),
                is_enabled=is_chosen,
            ),
            Action(
                "dismiss_cavity",
                tr("Dismiss this cavity"),
                partial(self._judge, DISMISSED),
                "F5",
                "close",
                button=tr("Dismiss"),
                is_enabled=is_chosen,
            ),
        )
        self._buttons = buttons = widgets.holder(
            widgets.row(*(widgets.action_button(actions[name]) for name in ("accept_cavity", "dismiss_cavity")))
        )
        self.setLayout(
            widgets.column(widgets.heading(tr("Places to check: click to see")), self.list, buttons, spacing=4)
        )
        session.current_changed.connect(lambda: self.list.setCurrentRow(-1))

    def refresh(self, result: Result | None) -> None:
        study = self._session.study
        listed = cavities_of(self._session.desk, study) if study and isinstance(result, Measured) else []
        lesions = result.lesions if isinstance(result, Measured) else ()
        self.setVisible(bool(listed or lesions))
        if (listed, lesions) == (self._listed, self._lesions):
            return
        are_the_same = [cavity for cavity, _ in listed] == [cavity for cavity, _ in self._listed]
        self._listed, self._lesions, chosen = listed, lesions, self.list.currentRow() if are_the_same else -1
        self.list.clear()
        for cavity, verdict in listed:
            item = QListWidgetItem(icons.icon(*_ICONS[verdict], 16), _text(cavity), self.list)
            font = item.font()
            font.setStrikeOut(verdict == DISMISSED)
            item.setFont(font)
        for lesion in lesions:
            QListWidgetItem(icons.icon("blur", QUIET, 16), tr(lesion.describe()), self.list)
        self.list.setCurrentRow(chosen)
        self.list.setFixedHeight(min(self.list.count(), _MOST_IN_SIGHT) * 2 * self.fontMetrics().lineSpacing() + 16)
        self._buttons.setVisible(bool(listed))
        self._actions.refresh()

    def _next(self) -> None:
        self._go_to((self.list.currentRow() + 1) % self.list.count())

    def _go_to(self, number: int) -> None:
        places = [*(cavity.place for cavity, _ in self._listed), *(lesion.place for lesion in self._lesions)]
        self.list.setCurrentRow(number)
        self._case.layers.crosshair = number >= len(self._listed) or self._case.viewer.planes == ALL_PLANES
        self._case.go_to(places[number])
        self._actions.refresh()

    def _judge(self, verdict: str) -> None:
        """Giving the same verdict again takes it back."""
        cavity, before = self._listed[self.list.currentRow()]
        if study := self._session.study:
            with self._session.attempt():
                judge_cavity(self._session.desk, study, cavity, "" if verdict == before else verdict)


def _text(cavity: Cavity) -> str:
    side = tr("Right lung") if cavity.is_right else tr("Left lung")
    return tr(
        "{side}: possible cavity, {size:.0f} mm, slice {number}",
        side=side,
        size=cavity.diameter_mm,
        number=cavity.place[0] + 1,
    )
