"""The table of screens. Each is imported only when it is first shown, so that the window opens at once."""

from collections.abc import Callable
from typing import NamedTuple

from tbdesk.domain.language import tr
from tbdesk.ui.screen import Screen, Shell


class Entry(NamedTuple):
    title: str
    icon: str
    build: Callable[[Shell], Screen]


def _read(shell: Shell) -> Screen:
    from tbdesk.ui.read.screen import ReadScreen

    return ReadScreen(shell)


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
    "read": Entry(tr("Read"), "lungs", _read),
    "annotate": Entry(tr("Annotate"), "draw", _annotate),
    "reports": Entry(tr("Reports"), "file-chart-outline", _reports),
    "models": Entry(tr("Models"), "brain", _models),
}
