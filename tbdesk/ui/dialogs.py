"""Dialogs. None blocks, so screening goes on behind them."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QMessageBox,
    QWidget,
)

from tbdesk.ui import widgets

_Standard = QDialogButtonBox.StandardButton


def tell(parent: QWidget | None, text: str, icon: QMessageBox.Icon = QMessageBox.Icon.Warning) -> QMessageBox:
    box = QMessageBox(icon, "tbdesk", "", QMessageBox.StandardButton.Ok, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.finished.connect(box.deleteLater)
    return box


def confirm(parent: QWidget, text: str, verb: str, then: Callable[[], object]) -> None:
    ask(parent, text, {verb: then})


def ask(parent: QWidget, text: str, answers: Mapping[str, Callable[[], object]]) -> None:
    """Offers a button for each answer. Enter cancels."""
    box = tell(parent, text, QMessageBox.Icon.Question)
    box.setStandardButtons(QMessageBox.StandardButton.Cancel)
    for verb, then in answers.items():
        box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole).clicked.connect(lambda _=False, then=then: then())
    box.setDefaultButton(QMessageBox.StandardButton.Cancel)
    box.open()


def show(
    parent: QWidget, title: str, parts: Sequence[QWidget], verb: str = "", then: Callable[[], object] = lambda: None
) -> QDialog:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    buttons = QDialogButtonBox(_Standard.Cancel if verb else _Standard.Close)
    if verb:
        buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    dialog.accepted.connect(lambda: then())
    dialog.finished.connect(dialog.deleteLater)
    dialog.setLayout(widgets.column(*parts, buttons, margin=12))
    dialog.resize(720, 480)
    dialog.open()
    return dialog
