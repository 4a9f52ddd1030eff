"""The pages about people that can be printed. Their makers are slow to load, so each is imported when asked for."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from tbdesk.domain.people.records import LabTest
from tbdesk.domain.people.steps import NextStep
from tbdesk.reports.pages import Page
from tbdesk.reports.tables import Table
from tbdesk.ui.session import Session


def print_request(parent: QWidget, session: Session, test: LabTest) -> None:
    from tbdesk.desk.reports.reporting import specimen_slip
    from tbdesk.ui.reports.preview import show_page

    show_page(parent, session, lambda: specimen_slip(session.desk, test))


def print_referral(parent: QWidget, session: Session, person_id: str) -> None:
    from tbdesk.desk.reports.reporting import referral_slip
    from tbdesk.ui.reports.preview import show_page

    show_page(parent, session, lambda: referral_slip(session.desk, person_id))


def print_open_cases(parent: QWidget, session: Session, step: NextStep | None, only_overdue: bool) -> None:
    from tbdesk.desk.reports.lists import open_cases

    _print_list(parent, session, lambda: open_cases(session.desk, step, only_overdue))


def print_awaited(parent: QWidget, session: Session) -> None:
    from tbdesk.desk.reports.lists import awaited_specimens

    _print_list(parent, session, lambda: awaited_specimens(session.desk))


def _print_list(parent: QWidget, session: Session, make_table: Callable[[], Table]) -> None:
    from tbdesk.ui.reports.preview import show_page

    def make_page() -> Page:
        table = make_table()
        assert table.page
        return table.page()

    show_page(parent, session, make_page)
