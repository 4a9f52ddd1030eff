"""The workspace's SQLite file: creating it, opening it from any thread, and saying what went wrong."""

import contextlib
import os
import secrets
import tempfile
import threading
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import sqlcipher3

from tbdesk.domain.errors import WorkspaceError
from tbdesk.domain.files import check_writable
from tbdesk.domain.language import Message
from tbdesk.workspace.schema import APPLICATION_ID, MIGRATIONS

FILE_NAME = "workspace.sqlite"
BACKUPS = "backups"
INBOX = "inbox"
"""Images as the receiver took them."""
CACHE = "cache"
"""Scans as training prepared them, a folder to each study."""
GENERATION = "generation"
"""The setting that changes when rows vanish or the models change, so that every window loads all again."""
_BUSY_S = 20
# sqlcipher3 is used without a key, for the SQLite that it brings. Versions before 3.51.3 can lose a commit when
# several connections write in WAL mode (sqlite.org/wal.html, "The WAL-Reset Bug").
Connection: TypeAlias = sqlcipher3.Connection


class DamagedWorkspace(WorkspaceError):
    pass


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._connections: dict[int, Connection] = {}
        try:
            with explained(self.path):
                if not self.path.exists():
                    self._create()
                migrate(self.connection, self.path)
        except WorkspaceError:
            self.close()
            raise

    @property
    def connection(self) -> Connection:
        """This thread's own, so that a slow write in the background never holds up the window."""
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = connect(self.path)
        return self._connections[thread]

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with explained(self.path):
            return self.connection.execute(sql, parameters).fetchall()

    @contextlib.contextmanager
    def transaction(self, durable: bool = True) -> Iterator[Connection]:
        """All or nothing. What is not `durable` survives a kill, but perhaps not a power cut."""
        with explained(self.path):
            connection = self.connection
            if connection.in_transaction:
                yield connection
                return
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with immediate(connection):
                yield connection

    @contextlib.contextmanager
    def savepoint(self, keep: bool = True) -> Iterator[None]:
        """Takes back one part of a transaction if that part fails, or unless `keep`."""
        self.query("SAVEPOINT part")
        is_kept = False
        try:
            yield
            is_kept = keep
        finally:
            if self.connection.in_transaction:  # A full disk has rolled all of it back.
                if not is_kept:
                    self.query("ROLLBACK TO part")
                self.query("RELEASE part")

    def setting(self, name: str) -> str:
        return next((value for (value,) in self.query("SELECT value FROM settings WHERE name = ?", [name])), "")

    def set_setting(self, name: str, value: str) -> None:
        with self.transaction() as connection:
            connection.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _create(self) -> None:
        if any((self.folder / BACKUPS).glob("*.sqlite")):
            raise DamagedWorkspace(
                Message("The workspace {path} is missing. Restore a backup with: tbdesk restore", path=self.path)
            )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.folder.iterdir()):
            self.folder.chmod(0o700)
        check_writable(self.path)
        # Built aside and then put in place, so that a file without its schema is always a damaged one.
        handle, name = tempfile.mkstemp(dir=self.folder, prefix="new-")
        os.close(handle)
        try:
            with contextlib.closing(connect(Path(name))) as connection:
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                migrate(connection, self.path)
                connection.execute("PRAGMA journal_mode = WAL")
            # Neither replaces a workspace that another process has just made.
            with contextlib.suppress(FileExistsError):
                (os.rename if os.name == "nt" else os.link)(name, self.path)
        finally:
            Path(name).unlink(missing_ok=True)


def connect(path: Path, read_only: bool = False) -> Connection:
    # Every slash is quoted, so that a Windows share's name is not taken for the address's host.
    address = f"file:{urllib.parse.quote(os.fsencode(path.absolute()), safe='')}?mode={'ro' if read_only else 'rw'}"
    connection = sqlcipher3.connect(address, _BUSY_S, uri=True, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA secure_delete = ON")
    return connection


@contextlib.contextmanager
def immediate(connection: Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def new_generation(connection: Connection) -> None:
    connection.execute("REPLACE INTO settings VALUES (?, ?)", (GENERATION, secrets.token_hex(8)))


def checked_version(connection: Connection, path: Path) -> int:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _damaged(path)
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise WorkspaceError(Message("{path} was written by a newer tbdesk; install that version", path=path))
    return version


def migrate(connection: Connection, path: Path) -> None:
    if checked_version(connection, path) < len(MIGRATIONS):
        with immediate(connection):
            for statements in MIGRATIONS[checked_version(connection, path) :]:
                for statement in statements:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlcipher3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlcipher3.SQLITE_CORRUPT, sqlcipher3.SQLITE_NOTADB):
            raise _damaged(path) from error
        if code in (sqlcipher3.SQLITE_FULL, sqlcipher3.SQLITE_IOERR):
            raise WorkspaceError(
                Message(
                    "Not saved: the disk that holds {path} is full or failing. What was saved before is safe", path=path
                )
            ) from error
        if code in (sqlcipher3.SQLITE_BUSY, sqlcipher3.SQLITE_LOCKED):
            raise WorkspaceError(
                Message("Not saved: another tbdesk is keeping the workspace busy. Try again")
            ) from error
        raise WorkspaceError(Message("Cannot use {path} ({cause})", path=path, cause=error)) from error
    except OSError as error:
        raise WorkspaceError(Message("Cannot use {path} ({cause})", path=path, cause=error.strerror)) from error


def _damaged(path: Path) -> DamagedWorkspace:
    return DamagedWorkspace(
        Message(
            "{path} is damaged, or is not a tbdesk workspace. It was left as it is. "
            "Restore a backup with: tbdesk restore",
            path=path,
        )
    )
