"""The log of tbdesk's own faults."""

from pathlib import Path

from tbdesk.jobs import log


def log_fault(folder: Path, error: BaseException) -> Path:
    return log.log_fault(error)
