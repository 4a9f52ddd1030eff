"""Writing a file whole or not at all, and noticing that one has changed."""

import contextlib
import os
import secrets
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which then takes the place of `path`."""
    partial = _hidden_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        os.replace(partial, path)
    except OSError as error:
        raise UserError(Message("Cannot write {path} ({cause})", path=path, cause=error.strerror or error)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_durably(path: Path, data: bytes) -> None:
    """Returns only when a power cut can no longer lose the file."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":  # Windows has no way to flush a folder.
        for folder in path.parents[:2]:
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


def check_writable(path: Path) -> None:
    """Raises unless `path` could be written. Call it before long work, and before `tempfile` is given a folder.

    On Windows, `tempfile` tries name after name without end in a folder that may not be written.
    """
    if path.exists() and not path.is_file():
        raise UserError(Message("Cannot write {path}: it is not an ordinary file", path=path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (probe := _hidden_beside(path)).touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise UserError(
            Message("Cannot write in {folder} ({cause})", folder=path.parent, cause=error.strerror)
        ) from error


def fingerprint(files: Iterable[str]) -> str:
    """Changes when any of the files is written to."""
    digest = xxhash.xxh3_64()
    for file in files:
        try:
            status = os.stat(file)
            # The change time catches a copy that kept the old file's size and date.
            digest.update(f"{status.st_size} {status.st_mtime_ns} {_change_time(file, status)};".encode())
        except OSError:
            digest.update(b"missing;")
    return digest.hexdigest()


def _hidden_beside(path: Path) -> Path:
    # Folder walks pass over names that start with "._".
    return path.with_name(f"._{secrets.token_hex(4)}{''.join(path.suffixes[-2:])}")


def _change_time(file: str, status: os.stat_result) -> int:
    if sys.platform == "win32":  # There st_ctime is the time of creation, and only Windows itself gives the other.
        import _winapi
        import ctypes

        read_attributes, share_everything, basic_info = 0x80, 7, 0
        # FILE_BASIC_INFO begins with the times of creation, access, writing and change.
        info = ctypes.create_string_buffer(40)
        with contextlib.suppress(OSError):
            handle = _winapi.CreateFile(file, read_attributes, share_everything, 0, _winapi.OPEN_EXISTING, 0, 0)
            ask = ctypes.windll.kernel32.GetFileInformationByHandleEx
            is_known = ask(ctypes.c_void_p(handle), basic_info, info, len(info))
            _winapi.CloseHandle(handle)
            if is_known:
                return struct.unpack_from("4q", info)[3]
    return status.st_ctime_ns
