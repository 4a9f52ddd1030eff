"""The sheet of keys, made from the actions of the screen on show."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from tbdesk.domain.language import tr
from tbdesk.ui import dialogs, widgets
from tbdesk.ui.actions import ActionSet, Menu, key_text
from tbdesk.ui.theme import ACCENT

_COLUMNS = 3
_ORDER = (Menu.STUDY, Menu.LABEL, Menu.PERSON, Menu.VIEW, Menu.GO, Menu.FILE, Menu.EDIT, Menu.HELP)


def show_keys(window: QWidget, action_sets: Sequence[ActionSet]) -> None:
    lines = [line for menu in _ORDER for line in _lines(menu, action_sets)]
    grids = [widgets.grid(10, 2) for _ in range(_COLUMNS)]
    for number, (key, title) in enumerate(lines):
        # A heading goes into the column of the line under it.
        grid = grids[min((number if key else number + 1) * _COLUMNS // len(lines), _COLUMNS - 1)]
        row = grid.rowCount()
        if key:
            label = widgets.label(key, wrap=False)
            label.setStyleSheet(f"color: {ACCENT};")
            grid.addWidget(label, row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(widgets.label(title.removesuffix("…")), row, 1)
        else:
            grid.addWidget(widgets.heading(title), row, 0, 1, 2)
        grid.setColumnStretch(1, 1)
    columns = widgets.row(spacing=24)
    for grid in grids:
        columns.addLayout(widgets.column(grid, None), 1)
    sheet = widgets.scrolling(widgets.holder(columns))
    sheet.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    dialogs.show(window, tr("Keys of this screen"), [sheet]).resize(
        min(1180, window.width() - 40), window.height() - 30
    )


def _lines(menu: Menu, action_sets: Sequence[ActionSet]) -> list[tuple[str, str]]:
    """Returns the menu's heading, which has no key, and then its keys."""
    lines = []
    for actions in action_sets:
        listed = [action for kind, group in actions.groups if kind is menu for action in group]
        lines += [(key_text(action), action.text()) for action in listed if action.shortcuts() and action.isVisible()]
        lines += [(keys, title) for kind, keys, title in actions.families if kind is menu]
    return [("", tr(menu.value).replace("&", "")), *lines] if lines else []
