"""The Read screen: the list, the film, and what to do next."""

from functools import partial

from PySide6.QtWidgets import QTabWidget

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
                    partial(session.record_reading, kind),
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
        self.action.add(
            Menu.STUDY,
            *(
                Action(name, title, partial(self._report, name), key)
                for name, title, key in (
                    ("patient_report", tr("Print this patient's report…"), "Ctrl+P"),
                    ("referral_list", tr("Referral list from this list…"), ""),
                    ("save_pdfs", tr("Save this list's reports as PDF…"), ""),
                    ("save_dicoms", tr("Save this list's results as DICOM…"), ""),
                    ("send_study", tr("Send this result to the PACS"), ""),
                    ("send_list", tr("Send this list's results to the PACS…"), ""),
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

    def _report(self, name: str) -> None:
        from tbdesk.ui.reports.preview import Reports  # Slow to load.

        getattr(Reports(self, self.session), name)()
