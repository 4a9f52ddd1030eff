"""The Read screen: the list, the film, and what to do next."""

from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.people.actions import PersonActions
from tbdesk.ui.read.commands import ReadCommands
from tbdesk.ui.read.deciding import Deciding, DecisionBar, LastDecision
from tbdesk.ui.read.panel import ReadPanel
from tbdesk.ui.read.typing import TypingGuard
from tbdesk.ui.screen import Shell
from tbdesk.ui.studies.pane import StudyScreen


class ReadScreen(StudyScreen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        session, case = self.session, self.pane.case
        commands = ReadCommands(self, session)
        self.deciding = Deciding(self, session, case, commands.print_slip)
        self.deciding.add_to(self.action)
        commands.add_to(self.action)
        self.person = PersonActions(
            self,
            session,
            self.action,
            person_id=lambda: session.study.person_id if session.study else "",
            study_id=lambda: session.study.id if session.study else "",
        )
        self.panel = ReadPanel(session, case, self.action)
        self.action.add(
            Menu.VIEW,
            Action(
                "details",
                tr("Details"),
                self.panel.toggle_details,
                "F7",
                is_checked=lambda: not self.panel.details.isHidden(),
            ),
        )
        self.bar = DecisionBar(self.deciding, case, self.action)
        area = widgets.scrolling(self.panel)
        self.panel.unfolded.connect(lambda: area.ensureWidgetVisible(self.panel.details, 0, 8))
        session.current_changed.connect(lambda: area.verticalScrollBar().setValue(0))  # The next step comes first.
        self.set_panel(widgets.holder(widgets.column(area, self.bar, spacing=0)))
        # The full screen has no panel, so the last decision moves to the banner.
        self.last_in_banner = LastDecision(self.deciding)
        self.last_in_banner.text.setWordWrap(False)
        self.last_in_banner.hide()
        case.banner.top.insertWidget(1, self.last_in_banner)
        self.pane.full_screen_changed.connect(
            lambda is_full: self.last_in_banner.setVisible(is_full and self.isVisible())
        )
        self._guard = TypingGuard(self.pane)
        case.banner.identity_wanted.connect(self.action["identity"].trigger)
        case.banner.person_wanted.connect(self.action["move_study"].trigger)
        case.shown.connect(self._refresh)

    def enter(self) -> None:
        super().enter()
        self._guard.is_on = True
        self._refresh()

    def leave(self) -> None:
        super().leave()
        self._guard.is_on = False

    def _refresh(self) -> None:
        if self._guard.is_on:
            self.panel.refresh()
            self.bar.refresh()
            if self.pane.is_full_screen:
                self.last_in_banner.refresh()
