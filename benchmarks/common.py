"""What the benchmarks share. They read the public sets from the folder that TBDESK_DATA names."""

import csv
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import psutil

from tbdesk.evaluation.figures import exact_interval

Rows = dict[Path, dict[str, str]]
FIRST_PAINT = """
import os, sys
from PySide6.QtWidgets import QMainWindow
QMainWindow.paintEvent = lambda *_: os._exit(0)
from tbdesk.__main__ import main
main()
"""


def data_folder() -> Path:
    if "TBDESK_DATA" not in os.environ:
        sys.exit("Set TBDESK_DATA to the folder of public data")
    return Path(os.environ["TBDESK_DATA"]).absolute()


def tbdesk(home: Path, *words: str | Path) -> None:
    environment = os.environ | {"TBDESK_HOME": str(home)}
    done = subprocess.run([sys.executable, "-m", "tbdesk", *words], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])


def screen(paths: Sequence[Path], *options: str | Path) -> Rows:
    """Through the real command, with an empty workspace."""
    with tempfile.TemporaryDirectory() as home:
        out = Path(home) / "results.csv"
        tbdesk(Path(home), "screen", *paths, "--out", out, *options)
        with out.open(encoding="utf-8", newline="") as file:
            return {Path(row["path"]): row for row in csv.DictReader(file)}


def memory_mb(process: psutil.Process) -> float:
    """Of the process and its children, with shared pages counted once."""
    try:
        return sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 1e6
    except psutil.Error:
        return 0


def rate(outcomes: Sequence[bool]) -> str:
    """With its exact 95% interval."""
    hits = int(sum(outcomes))
    low, high = exact_interval(hits, len(outcomes) - hits)
    return f"{hits}/{len(outcomes)}, {hits / len(outcomes):.1%} ({100 * low:.0f} to {100 * high:.0f})"
