"""What Today and Follow-up share: a list of people, a search of everyone, and the chosen person's record."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.records import today
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.layouts import two_columns
from tbdesk.ui.people import specimens, table
from tbdesk.ui.people.actions import PersonActions
from tbdesk.ui.people.fields import Text
from tbdesk.ui.people.panel import PersonPanel
from tbdesk.ui.screen import Screen, Shell
from tbdesk.ui.theme import QUIET

_PANEL_PX = 330
_MOST_FOUND = 200
_TYPING_MS = 120
_REFRESH_MS = 150
_REFRESH_SHARE = 1 / 20  # Of the window's time, while results pour in.


class Listing(NamedTuple):
    columns: Sequence[table.Column]
    lines: Sequence[table.Line]
    summary: str
    """The sentence above the list. It must be true of `lines`."""
    empty: str


class PeopleScreen(Screen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.people = self.session.desk.people
        self._listed: object = None
        self.search = Text(hint=tr("Search everyone: name, ID, phone or specimen"))
        self.search.undoes_typing = False  # It keeps the keyboard while results are scanned.
        self.search.setClearButtonEnabled(True)
        self.search.addAction(icons.icon("magnify", QUIET), QLineEdit.ActionPosition.LeadingPosition)
        self.count = widgets.label(role="strong")
        self.table = table.PeopleTable()
        self.panel = PersonPanel(self.session, self._show_study)
        self._refreshing = QTimer(self, singleShot=True)
        self._refreshing.timeout.connect(self.refresh)
        self._refresh_ms = _REFRESH_MS
        self.person_actions = PersonActions(self, self.session, self.action, lambda: self.person_id)
        self.action.add(Menu.GO, Action("search", tr("Search everyone"), self._focus_search, "Ctrl+F", "magnify"))
        self.search.textChanged.connect(lambda: self._refreshing.start(_TYPING_MS))
        self.search.returnPressed.connect(self._finish_search)
        self.table.chosen.connect(lambda line: self.choose(line.case.person.id))
        self.table.entered.connect(self.take_step)
        self.table.typed.connect(self._type_in_search)
        self.session.content_changed.connect(self._catch_up)
        self.session.ticked.connect(self._catch_up)

    @property
    def person_id(self) -> str:
        return self.panel.person_id if self.panel.chart else ""

    def listing(self) -> Listing:
        """Returns the screen's own list, which shows while nothing is searched for."""
        raise NotImplementedError

    def found_columns(self) -> Sequence[table.Column]:
        return table.PERSON, table.STEP, table.CONTACT

    def record_side(self) -> QWidget:
        """Builds the right of the screen: the record, and under it what can be done."""
        names = ("specimen", "result", "assess", "ending", "facts")
        buttons = [widgets.action_button(self.action[name]) for name in names]
        menu = QMenu(self)
        menu.addActions([self.action[name] for name in ("slip", "identity", "person_history", "delete_person")])
        more = widgets.menu_button(tr("More"), "dots-horizontal", menu)
        more.setText(tr("More"))
        more.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        undo = widgets.icon_button(self.shell.action["undo"])
        side = widgets.holder(widgets.column(self.panel, two_columns([*buttons, widgets.row(more, None, undo)], 5)))
        side.setFixedWidth(_PANEL_PX)
        return side

    def enter(self) -> None:
        self.refresh()

    def choose(self, person_id: str) -> None:
        self.panel.show_person(person_id)
        self.action.refresh()

    def take_step(self) -> None:
        """Opens what is due for the chosen line."""
        if self.panel.step_button:
            self.panel.step_button.click()

    def refresh(self) -> None:
        began = time.perf_counter()
        self._refreshing.stop()
        self._listed = self._state()
        listing = self._found() if self.search.value else self.listing()
        self.table.fill(listing.columns, listing.lines, listing.empty, self.panel.person_id)
        self.count.setText(listing.summary)
        self.choose(self.panel.person_id)
        self._refresh_ms = max(_REFRESH_MS, round(1000 * (time.perf_counter() - began) / _REFRESH_SHARE))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.search.clear()
            self.refresh()
            self.table.setFocus()
        elif event.key() == Qt.Key.Key_Down and self.search.hasFocus():
            self._go_to_list()
        else:
            super().keyPressEvent(event)

    def _state(self) -> object:
        return self.people.revision, today(), self.session.desk.settings

    def _catch_up(self) -> None:
        if self.isVisible() and self._state() != self._listed:
            self.choose(self.panel.person_id)
            if not self._refreshing.isActive():
                self._refreshing.start(self._refresh_ms if self.session.desk.screening.left else 0)

    def _found(self) -> Listing:
        cases = self.people.search(self.search.value, _MOST_FOUND + 1)
        if len(cases) > _MOST_FOUND:
            count = tr("The first {count} found. Type more to narrow them", count=_MOST_FOUND)
        else:
            count = tr_n("{count} person found", "{count} people found", len(cases))
        empty = tr("Nobody in the workspace fits “{text}”.", text=self.search.value)
        return Listing(self.found_columns(), [table.Line(case) for case in cases[:_MOST_FOUND]], count, empty)

    def _focus_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _type_in_search(self, text: str) -> None:
        self.search.setFocus()
        self.search.setText(text)

    def _finish_search(self) -> None:
        """A specimen's number, typed or scanned, opens its result."""
        if self.search.value and (test := self.people.test_with_specimen(self.search.value)):
            self.panel.show_person(test.person_id)
            self.refresh()
            self.search.selectAll()  # The next scan takes its place.
            specimens.enter_result(self, self.session, test.person_id, test.id)
        else:
            self._go_to_list()

    def _go_to_list(self) -> None:
        self.refresh()
        if self.table.lines:
            self.table.setFocus()
            if self.table.line is None:
                self.table.selectRow(0)
        else:
            self.search.selectAll()

    def _show_study(self, study_id: str) -> None:
        self.shell.show_screen("read")
        self.session.show_study(study_id)
