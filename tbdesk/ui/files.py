"""Asking the user for a file or a folder."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from tbdesk.domain.language import tr
from tbdesk.ui.session import Session


def choose_file(parent: QWidget, title: str, kinds: str, folder: Path | str = "") -> Path | None:
    name = QFileDialog.getOpenFileName(parent, title, str(folder), kinds)[0]
    return Path(name) if name else None


def choose_sheet(parent: QWidget, title: str) -> Path | None:
    return choose_file(parent, title, tr("Sheets (*.csv *.xlsx *.tsv *.txt);;All files (*)"))


def choose_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def choose_target(parent: QWidget, suggestion: str) -> Path | None:
    suffix = Path(suggestion).suffix
    name = QFileDialog.getSaveFileName(parent, tr("Save as"), suggestion, f"*{suffix}")[0]
    if not name:
        return None
    # Qt's own dialog adds no suffix. One is added only where that replaces no file unasked.
    target, completed = Path(name), Path(name + suffix)
    return target if target.suffix or completed.exists() else completed


def save_as(
    parent: QWidget, session: Session, suggestion: str, write: Callable[[Path], object], meanwhile: str = ""
) -> None:
    """Asks where to save, and runs `write` in a thread."""

    async def run(target: Path) -> None:
        await session.desk.run(write, target)
        session.said.emit(tr("Saved {target}", target=target))

    session.leaving.emit()
    if target := choose_target(parent, suggestion):
        session.said.emit(meanwhile or tr("Saving…"))
        session.spawn(run(target))
