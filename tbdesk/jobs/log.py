"""The log that every process of tbdesk writes in the workspace, so that a fault in the field can be traced.

It holds no patient's data, because it takes no text from outside the source code: a file's name or an exception's
message may name a person. It has fixed phrases, numbers, the types of exceptions and their stack frames.
"""

import contextlib
import errno
import faulthandler
import logging
import multiprocessing
import os
import threading
import traceback
from collections.abc import Iterator
from logging.handlers import RotatingFileHandler
from pathlib import Path, PurePath
from typing import IO, LiteralString

from filelock import FileLock

from tbdesk import __version__
from tbdesk.domain.resources import workspace_folder

LOG = "faults.log"
CRASHES = "crashes.log"
"""What Python itself writes when a library crashes or hangs, and no handler can run."""
_MOST_BYTES = 2**20
_OLDER_FILES = 3
_LOCK_WAIT_S = 2
_FORMAT = logging.Formatter(f"%(asctime)s tbdesk {__version__} %(processName)s %(levelname)s %(message)s")
_crashes: IO[str] | None = None


class _PrivateHandler(RotatingFileHandler):
    def _open(self) -> IO[str]:  # type: ignore[override]
        return _open_private(Path(self.baseFilename))

    def handleError(self, record: logging.LogRecord) -> None:
        """Stays silent, since a full disk is reported by the work that it stops."""


def log_event(text: LiteralString, **numbers: float | None) -> None:
    """Records a fixed phrase, with counts or codes."""
    details = [f"{name}={value}" for name, value in numbers.items() if isinstance(value, int | float)]
    _write(logging.INFO, " ".join([text, *details]))


def log_fault(error: BaseException) -> Path:
    """Records the type and stack frames of an exception and of its causes, and returns the log's path."""
    _write(logging.ERROR, "\n".join(_describe(error, set())))
    return workspace_folder() / LOG


def log_files() -> list[Path]:
    return sorted(path for name in (LOG, CRASHES) for path in workspace_folder().glob(f"{name}*"))


def watch_for_faults() -> None:
    """Logs this process's crashes, and the exceptions that end its threads."""
    global _crashes
    threading.excepthook = lambda failure: log_fault(failure.exc_value or failure.exc_type())
    path = workspace_folder() / CRASHES
    if not multiprocessing.parent_process():
        with contextlib.suppress(OSError):  # Windows cannot rename it while another tbdesk runs.
            if path.stat().st_size > _MOST_BYTES:
                path.replace(path.with_name(f"{CRASHES}.1"))
    with contextlib.suppress(OSError):
        _crashes = _open_private(path)
        faulthandler.enable(_crashes)


@contextlib.contextmanager
def logging_a_hang(after_s: float | None) -> Iterator[None]:
    """Records where every thread is, if the block still runs after that long."""
    if _crashes and after_s:
        faulthandler.dump_traceback_later(after_s, file=_crashes)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _write(level: int, text: str) -> None:
    folder = workspace_folder()
    if not folder.is_dir():  # The log never makes a workspace.
        return
    record = logging.LogRecord("tbdesk", level, "", 0, text, None, None)
    # Several processes write, and Windows cannot rotate an open file, so each holds it for one record.
    with (
        contextlib.suppress(OSError),
        FileLock(folder / "log.lock", _LOCK_WAIT_S, mode=0o600),
        contextlib.closing(_PrivateHandler(folder / LOG, "a", _MOST_BYTES, _OLDER_FILES)) as handler,
    ):
        handler.setFormatter(_FORMAT)
        handler.emit(record)


def _open_private(path: Path) -> IO[str]:
    return open(path, "a", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600))


def _describe(error: BaseException, seen: set[int]) -> list[str]:
    seen.add(id(error))
    code = errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None
    code = code or getattr(error, "sqlite_errorname", None)
    lines = [f"{type(error).__name__} {code}" if code else type(error).__name__]
    for frame, line in traceback.walk_tb(error.__traceback__):
        # A module's name stands for its path, which holds the name of the computer's user.
        module = frame.f_globals.get("__name__") or PurePath(frame.f_code.co_filename).name
        lines.append(f"  {module}:{line} in {frame.f_code.co_name}")
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (error.__cause__ or error.__context__, *grouped):
        if cause is not None and id(cause) not in seen:
            first, *frames = _describe(cause, seen)
            lines += [f"caused by {first}", *frames]
    return lines
