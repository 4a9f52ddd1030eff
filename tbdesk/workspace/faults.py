"""The log of tbdesk's own faults."""

import contextlib
import os
import traceback
from pathlib import Path

from tbdesk import __version__
from tbdesk.workspace.studies import now


def log_fault(folder: Path, error: BaseException) -> Path:
    """Records where the fault arose but not its message, which may quote a patient's name or a path."""
    path = folder / "faults.log"
    places = [
        f"  {Path(frame.filename).name}:{frame.lineno} in {frame.name}\n"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    with (
        contextlib.suppress(OSError),
        open(path, "a", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as log,
    ):
        log.writelines([f"{now()} tbdesk {__version__} {type(error).__name__}\n", *places])
    return path
