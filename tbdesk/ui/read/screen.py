"""The Read screen: the list, the film, and what to do next."""

from functools import partial

from PySide6.QtWidgets import QTabWidget

from tbdesk.desk.worklist.controller import is_read
from tbdesk.domain.annotations import READING
from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.panels.patient import PatientPanel
from tbdesk.ui.read.panel import TriagePanel
from tbdesk.ui.screen import Shell
from tbdesk.ui.studies.pane import StudyScreen


class ReadScreen(StudyScreen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        session = self.session
        self.action.add(
            Menu.STUDY,
            *(
                Action(
                    kind,
                    title,
                    partial(self._decide, kind),
                    key,
                    is_enabled=lambda: session.current,
                    is_checked=partial(self._is_decided, kind),
                )
                for kind, title, key in (
                    ("refer", tr("Refer"), "Ctrl+R"),
                    ("clear", tr("No referral"), "Ctrl+N"),
                    ("retake", tr("Retake"), "Ctrl+T"),
                )
            ),
        )
        self.panel = TriagePanel(session, self.action)
        self.panel.place_chosen.connect(self.pane.case.go_to)
        self.patient = PatientPanel(session)
        tabs = QTabWidget()
        tabs.addTab(widgets.scrolling(self.panel), tr("Triage"))
        tabs.addTab(widgets.scrolling(self.patient), tr("Patient"))
        self.set_panel(widgets.holder(widgets.column(tabs, self.panel.footer)))

    def _is_decided(self, kind: str) -> bool:
        return bool(self.session.current and self.session.current.field(READING) == kind)

    def _decide(self, verdict: str) -> None:
        if self.session.set_field(READING, verdict):
            self.session.advance(is_read, tr("Saved. Every study in this list is read"))
