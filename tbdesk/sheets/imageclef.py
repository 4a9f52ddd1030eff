"""The files of the ImageCLEF tuberculosis challenges, which name a scan by its file's name without the suffix."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import task_named
from tbdesk.sheets.tables import write_sheet


def scan_id(path: str | Path) -> str:
    name = Path(path).name
    return next((name[: -len(suffix)] for suffix in (".nii.gz", ".nii") if name.lower().endswith(suffix)), name)


class Release:
    """The NIfTI files under a sheet's folder. Those in a folder with "mask" in its name are lung masks."""

    def __init__(self, top: Path) -> None:
        self._files: defaultdict[tuple[str, bool], list[Path]] = defaultdict(list)
        for folder, _, names in os.walk(top):
            is_mask = "mask" in os.path.relpath(folder, top).casefold()
            for name in names:
                if scan_id(name) != name:
                    self._files[scan_id(name), is_mask].append(Path(folder, name))

    def find(self, name: str, is_mask: bool = False) -> Path | None:
        found = self._files[scan_id(name), is_mask]
        if len(found) > 1 and is_mask:
            raise ValueError(
                Message("{count} masks are named {name}; give its folder too", count=len(found), name=name)
            )
        if len(found) > 1:
            raise ValueError(
                Message("{count} scans are named {name}; give its folder too", count=len(found), name=name)
            )
        return next(iter(found), None)


def run_ids(paths: Iterable[str]) -> list[str]:
    ids = list(map(scan_id, paths))
    if len(set(ids)) < len(ids):
        raise UserError(Message("Two of the scans have the same name, so a run file could not tell them apart"))
    return ids


def write_run(target: Path, task: str, ids: Sequence[str], chances: np.ndarray) -> None:
    """`chances` has a column for each of the task's labels. TB types count from 1."""
    if (record := task_named(task)).is_binary:
        texts = [f"{chance:.6f}" for chance in chances[:, 1]]
    else:
        texts = [str(index + 1) for index in chances[:, : len(record.labels)].argmax(axis=1)]
    write_sheet(target, (), sorted(zip(ids, texts, strict=True)), line_end="\n")
