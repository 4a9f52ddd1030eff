"""Writing a file whole or not at all, and noticing that one has changed."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

from tbdesk.domain.errors import UserError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which then takes the place of `path`."""
    # Folder walks pass over names that start with "._".
    partial = path.with_name(f"._{secrets.token_hex(4)}{''.join(path.suffixes[-2:])}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        os.replace(partial, path)
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error.strerror or error})") from error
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
    """Before long work, so that it is not done for nothing."""
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write {path}: it is not an ordinary file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UserError(f"Cannot write in {path.parent} ({error.strerror})") from error


def fingerprint(files: Iterable[str]) -> str:
    """Changes when any of the files is written to."""
    digest = xxhash.xxh3_64()
    for file in files:
        try:
            status = os.stat(file)
            # The change time catches a copy that kept the old file's size and date.
            digest.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};".encode())
        except OSError:
            digest.update(b"missing;")
    return digest.hexdigest()
