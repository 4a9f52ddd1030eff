"""The table of screens. Each is imported only when it is first shown, so that the window opens at once."""

from collections.abc import Callable
from typing import NamedTuple

from tbdesk.domain.language import tr
from tbdesk.ui.screen import Screen, Shell


class Entry(NamedTuple):
    title: str
    icon: str
    build: Callable[[Shell], Screen]


def _today(shell: Shell) -> Screen:
    from tbdesk.ui.today.screen import TodayScreen

    return TodayScreen(shell)


def _read(shell: Shell) -> Screen:
    from tbdesk.ui.read.screen import ReadScreen

    return ReadScreen(shell)


def _follow_up(shell: Shell) -> Screen:
    from tbdesk.ui.follow_up.screen import FollowUpScreen

    return FollowUpScreen(shell)


def _annotate(shell: Shell) -> Screen:
    from tbdesk.ui.annotate.screen import AnnotateScreen

    return AnnotateScreen(shell)


def _reports(shell: Shell) -> Screen:
    from tbdesk.ui.reports.screen import ReportsScreen

    return ReportsScreen(shell)


def _models(shell: Shell) -> Screen:
    from tbdesk.ui.models.screen import ModelsScreen

    return ModelsScreen(shell)


SCREENS = {
    "today": Entry(tr("Today"), "clipboard-account-outline", _today),
    "read": Entry(tr("Read"), "lungs", _read),
    "follow_up": Entry(tr("Follow-up"), "calendar-clock", _follow_up),
    "annotate": Entry(tr("Annotate"), "draw", _annotate),
    "reports": Entry(tr("Reports"), "file-chart-outline", _reports),
    "models": Entry(tr("Models"), "brain", _models),
}
