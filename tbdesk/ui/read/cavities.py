"""A scan's possible cavities, for the reader to see, and to accept or dismiss."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from tbdesk.desk.worklist.context import ACCEPTED, DISMISSED, cavities_of, judge_cavity
from tbdesk.domain.language import tr
from tbdesk.domain.results import Cavity
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.theme import FINDING_COLOUR, QUIET

_ICONS = {
    "": ("help-circle-outline", FINDING_COLOUR),
    ACCEPTED: ("check-circle", FINDING_COLOUR),
    DISMISSED: ("close-circle-outline", QUIET),
}
_MOST_IN_SIGHT = 4


class Cavities(QWidget):
    def __init__(self, session: Session, case: CasePanel, actions: ActionSet) -> None:
        super().__init__()
        self._session, self._case, self._actions = session, case, actions
        self._listed: list[tuple[Cavity, str]] = []
        self.list = QListWidget(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.clicked.connect(lambda index: self._go_to(index.row()))

        def is_chosen() -> bool:
            return self.list.currentRow() >= 0

        actions.add(
            Menu.STUDY,
            Action(
                "next_cavity", tr("Show the next possible cavity"), self._next, "F3", is_enabled=lambda: self._listed
            ),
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
        buttons = widgets.row(*(widgets.action_button(actions[name]) for name in ("accept_cavity", "dismiss_cavity")))
        self.setLayout(
            widgets.column(widgets.heading(tr("Possible cavities: click to see")), self.list, buttons, spacing=4)
        )
        session.current_changed.connect(lambda: self.list.setCurrentRow(-1))

    def refresh(self) -> None:
        session = self._session
        listed = cavities_of(session.desk, session.study) if session.study and not session.query.is_blind else []
        self.setVisible(bool(listed))
        if listed == self._listed:
            return
        are_the_same = [cavity for cavity, _ in listed] == [cavity for cavity, _ in self._listed]
        self._listed, chosen = listed, self.list.currentRow() if are_the_same else -1
        with QSignalBlocker(self.list):
            self.list.clear()
            for cavity, verdict in listed:
                item = QListWidgetItem(icons.icon(*_ICONS[verdict], 16), _text(cavity), self.list)
                font = item.font()
                font.setStrikeOut(verdict == DISMISSED)
                item.setFont(font)
            self.list.setCurrentRow(chosen)
        self.list.setFixedHeight(min(len(listed), _MOST_IN_SIGHT) * max(self.list.sizeHintForRow(0), 0) + 12)

    def _next(self) -> None:
        self._go_to((self.list.currentRow() + 1) % len(self._listed))

    def _go_to(self, number: int) -> None:
        self.list.setCurrentRow(number)
        self._case.go_to(self._listed[number][0].place)
        self._actions.refresh()

    def _judge(self, verdict: str) -> None:
        """Giving the same verdict again takes it back."""
        cavity, before = self._listed[self.list.currentRow()]
        if study := self._session.study:
            with self._session.attempt():
                judge_cavity(self._session.desk, study, cavity, "" if verdict == before else verdict)


def _text(cavity: Cavity) -> str:
    side = tr("Right lung") if cavity.is_right else tr("Left lung")
    return tr("{side}, {size:.0f} mm, slice {number}", side=side, size=cavity.diameter_mm, number=cavity.place[0] + 1)
