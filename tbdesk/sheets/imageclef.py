"""The files of the ImageCLEF tuberculosis challenges, which name a scan by its file's name without the suffix."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tbdesk.domain.annotations import TASKS
from tbdesk.domain.errors import UserError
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
        if len(found) > 1:
            raise ValueError(f"{len(found)} {'masks' if is_mask else 'scans'} are named {name}; give its folder too")
        return next(iter(found), None)


def run_ids(paths: Iterable[str]) -> list[str]:
    ids = list(map(scan_id, paths))
    if len(set(ids)) < len(ids):
        raise UserError("Two of the scans have the same name, so a run file could not tell them apart")
    return ids


def write_run(target: Path, task: str, ids: Sequence[str], chances: np.ndarray) -> None:
    """`chances` has a column for each of the task's labels. TB types count from 1."""
    answers = chances[:, 1].round(6) if task == "mdr" else chances[:, : len(TASKS[task])].argmax(axis=1) + 1
    texts = [f"{answer:.6f}" if task == "mdr" else str(answer) for answer in answers]
    write_sheet(target, (), sorted(zip(ids, texts, strict=True)), line_end="\n")
