"""A layout that forms and panels of buttons share."""

from collections.abc import Iterable

from PySide6.QtWidgets import QGridLayout, QLayout, QWidget


def two_columns(parts: Iterable[QWidget | QLayout], spacing: int, shares: tuple[int, int] = (1, 1)) -> QGridLayout:
    """Lays the parts out two to a row."""
    grid = QGridLayout()
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setSpacing(spacing)
    for number, part in enumerate(parts):
        if isinstance(part, QLayout):
            grid.addLayout(part, *divmod(number, 2))
        else:
            grid.addWidget(part, *divmod(number, 2))
    for column, share in enumerate(shares):
        grid.setColumnStretch(column, share)
    return grid
