"""Copies of the workspace: making, rotating and restoring them, and erasing a person from all of them."""

import contextlib
import itertools
import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from tbdesk.domain.errors import WorkspaceError
from tbdesk.domain.files import replacing
from tbdesk.domain.language import Message
from tbdesk.workspace.database import (
    BACKUPS,
    CACHE,
    FILE_NAME,
    Connection,
    DamagedWorkspace,
    Database,
    checked_version,
    connect,
    explained,
    immediate,
    migrate,
    new_generation,
)
from tbdesk.workspace.erasing import erase_rows

KEPT_HOURLY = 4
KEPT_DAILY = 7
_INTERVAL_S = 3600
_LOCK_WAIT_S = 120
# The backups of 0.2.1 and earlier have no number.
_AUTOMATIC_NAME = re.compile(r"auto-(?:(?P<number>\d{6,})-)?(?P<stamp>.*)")


def automatic_backups(folder: Path) -> list[Path]:
    """Returns the automatic backups, newest first. They are numbered, since a clock can be set back."""
    return sorted((folder / BACKUPS).glob("auto-*.sqlite"), key=_number_and_stamp, reverse=True)


def back_up(database: Database, target: Path) -> None:
    if target.resolve() == database.path.resolve():
        raise WorkspaceError(Message("A backup cannot replace the workspace itself"))
    # This keeps damage from pushing out the good backups. It also reads every page, so a later fault is the target's.
    with explained(database.path):
        _check_sound(database.connection, database.path)
    with replacing(target) as partial, explained(target):
        partial.touch(0o600)
        with contextlib.closing(connect(partial)) as copy:
            database.connection.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")


def back_up_if_due(database: Database) -> None:
    """Backs up at most hourly, and only when something is new. Keeps the latest few, and the last of each day."""
    finish_erasures(database)
    with _backups_locked(database.folder):
        latest = next(iter(automatic_backups(database.folder)), None)
        if latest and 0 <= time.time() - latest.stat().st_mtime < _INTERVAL_S:
            return
        state = _state(database.connection, database.path)
        if not state or (latest and state == _state_of_file(latest)):
            return
        number = _number_and_stamp(latest)[0] + 1 if latest else 1
        back_up(database, _new_name(database.folder, f"auto-{number:06}"))
        backups = automatic_backups(database.folder)
        for backup in set(backups) - {*backups[:KEPT_HOURLY], *_last_of_each_day(backups)[:KEPT_DAILY]}:
            backup.unlink(missing_ok=True)


def restore(folder: Path, backup: Path) -> Path | None:
    """Puts `backup` in the workspace's place, and returns where the workspace as it was is kept."""
    with explained(backup), contextlib.closing(connect(backup, read_only=True)) as source:
        try:
            with explained(backup):
                checked_version(source, backup)
                _check_sound(source, backup)
        except DamagedWorkspace as error:
            raise WorkspaceError(
                Message("{path} is damaged, or is not a tbdesk backup. Nothing was changed", path=backup)
            ) from error
        kept = _set_aside(folder)
        revisions = _revisions_in(kept) if kept else []
        path = folder / FILE_NAME
        path.touch(0o600)
        with explained(path), contextlib.closing(connect(path)) as live:
            source.backup(live)
            live.execute("PRAGMA journal_mode = WAL")
            migrate(live, path)
            with immediate(live):
                # A PACS still holds what it was sent since the backup, so the next revision must follow that.
                live.executemany("REPLACE INTO revisions VALUES (?, ?, ?, ?, ?)", revisions)
                new_generation(live)
    return kept


def erase(
    database: Database, study_ids: Collection[str], person_ids: Collection[str] = (), files: Collection[Path] = ()
) -> None:
    """Erases studies and people from the workspace, its cache and its backups, and deletes `files`, which lie in it.

    What is left to do is recorded with the first step, so that `finish_erasures` can go on after a crash.
    """
    inside = [file.relative_to(database.folder).as_posix() for file in files]
    targets = json.dumps({"studies": list(study_ids), "people": list(person_ids), "files": inside})
    with database.transaction() as connection:
        erase_rows(connection, study_ids, person_ids)
        connection.execute("INSERT INTO erasures VALUES (NULL, ?)", [targets])
    finish_erasures(database)


def finish_erasures(database: Database) -> None:
    """Finishes every deletion that was begun. Each step can safely be done twice."""
    for number, text in database.query("SELECT id, targets FROM erasures ORDER BY id"):
        targets = json.loads(text)
        database.query("PRAGMA wal_checkpoint(TRUNCATE)")
        for name in targets["files"]:
            with explained(file := database.folder / name):
                file.unlink(missing_ok=True)
        for study_id in targets["studies"]:
            if (prepared := database.folder / CACHE / study_id).is_dir():
                with explained(prepared):
                    shutil.rmtree(prepared)
        with _backups_locked(database.folder):
            for backup in list((database.folder / BACKUPS).glob("*.sqlite")):
                _erase_from_backup(backup, targets["studies"], targets["people"])
        with database.transaction() as connection:
            connection.execute("DELETE FROM erasures WHERE id = ? AND targets = ?", (number, text))
        database.query("PRAGMA wal_checkpoint(TRUNCATE)")


def _erase_from_backup(backup: Path, study_ids: Collection[str], person_ids: Collection[str]) -> None:
    try:
        with explained(backup), contextlib.closing(connect(backup)) as connection:
            migrate(connection, backup)
            with immediate(connection):
                erase_rows(connection, study_ids, person_ids)
    except DamagedWorkspace:  # It could never be restored, and it may still hold the name.
        with explained(backup):
            backup.unlink()


@contextlib.contextmanager
def _backups_locked(folder: Path) -> Iterator[None]:
    """Keeps other threads and processes out of the backups' folder, and clears away what a killed one left there."""
    with explained(folder / BACKUPS):
        try:
            lock = FileLock(folder / "backups.lock", _LOCK_WAIT_S, mode=0o600).acquire()
        except Timeout as error:
            raise WorkspaceError(Message("Another tbdesk is making a backup. Try again")) from error
        with lock:
            for unfinished in (folder / BACKUPS).glob("._*"):
                unfinished.unlink()
            yield


def _set_aside(folder: Path) -> Path | None:
    path = folder / FILE_NAME
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists():
        with contextlib.suppress(DamagedWorkspace), contextlib.closing(Database(folder)) as database:
            finish_erasures(database)  # Or the backup would bring back someone who was deleted.
            with _backups_locked(folder):
                back_up(database, kept := _new_name(folder, "before-restore"))
            return kept
    kept = folder / f"damaged-{_stamp()}.sqlite"
    for suffix in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{kept}{suffix}")
    return kept if kept.exists() else None


def _revisions_in(kept: Path) -> list[tuple[object, ...]]:
    """A damaged workspace is not opened, so that it stays exactly as it was."""
    if kept.name.startswith("damaged-"):
        return []
    with explained(kept), contextlib.closing(connect(kept, read_only=True)) as connection:
        return list(connection.execute("SELECT * FROM revisions"))


def _check_sound(connection: Connection, path: Path) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise DamagedWorkspace(
            Message("{path} is damaged. Its backups were left as they are. Restore one with: tbdesk restore", path=path)
        )


def _state(connection: Connection, path: Path) -> list[tuple[str, int]]:
    with explained(path):
        return list(connection.execute("SELECT name, seq FROM sqlite_sequence ORDER BY name"))


def _state_of_file(backup: Path) -> list[tuple[str, int]]:
    with (
        contextlib.suppress(WorkspaceError),
        explained(backup),
        contextlib.closing(connect(backup, read_only=True)) as connection,
    ):
        return _state(connection, backup)
    return []


def _number_and_stamp(backup: Path) -> tuple[int, str]:
    match = _AUTOMATIC_NAME.fullmatch(backup.stem)
    assert match
    return int(match["number"] or 0), match["stamp"]


def _last_of_each_day(backups: list[Path]) -> list[Path]:
    """Takes and returns the newest first. A clock that went back also ends a day: a dead one does so each morning."""
    last = backups[:1]
    for later, backup in itertools.pairwise(backups):
        (later_number, later_stamp), (number, stamp) = _number_and_stamp(later), _number_and_stamp(backup)
        was_kept_before = later_number > number + 1
        if was_kept_before or stamp[:10] != later_stamp[:10] or stamp > later_stamp:
            last.append(backup)
    return last


def _new_name(folder: Path, kind: str) -> Path:
    with explained(folder):
        (folder / BACKUPS).mkdir(mode=0o700, exist_ok=True)
    return folder / BACKUPS / f"{kind}-{_stamp()}.sqlite"


def _stamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S-%f")
