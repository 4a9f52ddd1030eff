"""Copies of the workspace: making, rotating and restoring them, and erasing a patient from all."""

import contextlib
import os
import shutil
import sqlite3
import time
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from tbdesk.domain.errors import WorkspaceError
from tbdesk.domain.files import replacing
from tbdesk.workspace.database import (
    BACKUPS,
    CACHE,
    FILE_NAME,
    DamagedWorkspace,
    Database,
    checked_version,
    connect,
    explained,
    immediate,
    migrate,
    new_generation,
)
from tbdesk.workspace.schema import STUDY_TABLES

KEPT_HOURLY = 4
KEPT_DAILY = 7
_INTERVAL_S = 3600


def automatic_backups(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted((folder / BACKUPS).glob("auto-*.sqlite"), reverse=True)


def back_up(database: Database, target: Path) -> None:
    if target.resolve() == database.path.resolve():
        raise WorkspaceError("A backup cannot replace the workspace itself")
    with replacing(target) as partial, explained(target):
        partial.touch(0o600)
        with contextlib.closing(connect(partial)) as copy:
            with explained(database.path):
                database.connection.backup(copy)
                _check_sound(copy, database.path)  # Or damage would push out the good backups.
            copy.execute("PRAGMA journal_mode = DELETE")


def back_up_if_due(database: Database) -> None:
    """At most hourly, and only when something is new. Keeps the latest few, and each of the last days' last."""
    latest = automatic_backups(database.folder)[:1]
    if latest and 0 <= time.time() - latest[0].stat().st_mtime < _INTERVAL_S:
        return
    state = _state(database.connection, database.path)
    if not state or (latest and state == _state_of_file(latest[0])):
        return
    back_up(database, _new_name(database.folder, "auto"))
    backups = automatic_backups(database.folder)
    last_of_day = {backup.name[: len("auto-2000-01-01")]: backup for backup in reversed(backups)}
    for backup in set(backups) - {*backups[:KEPT_HOURLY], *sorted(last_of_day.values())[-KEPT_DAILY:]}:
        backup.unlink(missing_ok=True)


def restore(folder: Path, backup: Path) -> Path | None:
    """Puts `backup` in the workspace's place, and returns where the workspace as it was is kept."""
    with explained(backup), contextlib.closing(connect(backup, read_only=True)) as source:
        try:
            with explained(backup):
                checked_version(source, backup)
                _check_sound(source, backup)
        except DamagedWorkspace as error:
            raise WorkspaceError(f"{backup} is damaged, or is not a tbdesk backup. Nothing was changed") from error
        kept = _set_aside(folder)
        path = folder / FILE_NAME
        path.touch(0o600)
        with explained(path), contextlib.closing(connect(path)) as live:
            source.backup(live)
            live.execute("PRAGMA journal_mode = WAL")
            migrate(live, path)
            new_generation(live)
    return kept


def erase(database: Database, study_ids: Collection[str]) -> None:
    """From the workspace, its cache and the backups in its folder."""

    def erase_from(connection: sqlite3.Connection) -> None:
        with immediate(connection):
            for table in STUDY_TABLES:
                connection.executemany(
                    f"DELETE FROM {table} WHERE study_id = ?", [(study_id,) for study_id in study_ids]
                )
            new_generation(connection)

    with explained(database.path):
        erase_from(database.connection)
        database.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for study_id in study_ids:
        if (prepared := database.folder / CACHE / study_id).is_dir():
            with explained(prepared):
                shutil.rmtree(prepared)
    for backup in (database.folder / BACKUPS).glob("*.sqlite"):
        with explained(backup), contextlib.closing(connect(backup)) as connection:
            migrate(connection, backup)
            erase_from(connection)


def _set_aside(folder: Path) -> Path | None:
    path = folder / FILE_NAME
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists():
        with contextlib.suppress(DamagedWorkspace), contextlib.closing(Database(folder)) as database:
            back_up(database, kept := _new_name(folder, "before-restore"))
            return kept
    kept = folder / f"damaged-{_stamp()}.sqlite"
    for suffix in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{kept}{suffix}")
    return kept if kept.exists() else None


def _check_sound(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise DamagedWorkspace(
            f"{path} is damaged. Its backups were left as they are. Restore one with: tbdesk restore"
        )


def _state(connection: sqlite3.Connection, path: Path) -> list[tuple[str, int]]:
    with explained(path):
        return connection.execute("SELECT name, seq FROM sqlite_sequence ORDER BY name").fetchall()


def _state_of_file(backup: Path) -> list[tuple[str, int]]:
    with (
        contextlib.suppress(WorkspaceError, sqlite3.Error),
        contextlib.closing(connect(backup, read_only=True)) as connection,
    ):
        return _state(connection, backup)
    return []


def _new_name(folder: Path, kind: str) -> Path:
    with explained(folder):
        (folder / BACKUPS).mkdir(mode=0o700, exist_ok=True)
    return folder / BACKUPS / f"{kind}-{_stamp()}.sqlite"


def _stamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S-%f")
