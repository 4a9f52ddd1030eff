"""Backing a workspace up and restoring it, for callers that touch no storage themselves."""

from pathlib import Path

from tbdesk.desk.desk import Desk
from tbdesk.workspace import backups
from tbdesk.workspace.database import BACKUPS, DamagedWorkspace

__all__ = ["DamagedWorkspace", "back_up", "backups_folder", "newest_backup", "restore_backup", "restore_desk"]


def back_up(desk: Desk, target: Path) -> None:
    backups.back_up(desk.database, target)


def backups_folder(desk: Desk) -> Path:
    return desk.database.folder / BACKUPS


def newest_backup(workspace: Path) -> Path | None:
    return next(iter(backups.automatic_backups(workspace)), None)


def restore_backup(workspace: Path, backup: Path) -> Path | None:
    """Returns where the workspace as it was is kept."""
    return backups.restore(workspace, backup)


async def restore_desk(desk: Desk, backup: Path) -> Path | None:
    kept = await desk.run(restore_backup, desk.database.folder, backup)
    desk.catch_up()
    return kept
