"""Speed and memory of the commands: `python -m benchmarks.speed`. Run it when nothing else does."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.common import data_folder, memory_mb
from tbdesk.imaging.ct.lungs import mask_lungs
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.training.examples import public_set
from tests.files import opened


def large_films(data: Path, folder: Path, suffix: str, count: int) -> None:
    """3000 px and 12 bits, with a detector's noise, which is what makes a PNG slow to read."""
    rng = np.random.default_rng(0)
    for number, example in enumerate(public_set(data, "shenzhen", "test")[:count]):
        pixels = cv2.resize(example.film().pixels.astype(np.uint16) * 15, (3000, 3000), interpolation=cv2.INTER_CUBIC)
        (dicom if suffix == ".dcm" else picture)(
            folder / f"{number}{suffix}", pixels + rng.integers(0, 16, pixels.shape, np.uint16)
        )


def run(home: Path, *words: str | Path) -> tuple[float, float]:
    """Seconds from a cold start to the exit, and the most memory."""
    began, peak = time.perf_counter(), 0.0
    process = psutil.Popen(
        [sys.executable, "-m", "tbdesk", *words],
        env=os.environ | {"TBDESK_HOME": str(home)},
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    while process.poll() is None:
        if (time.perf_counter() - began) % 0.5 < 0.01:
            peak = max(peak, memory_mb(process))
        time.sleep(0.01)
    assert process.returncode == 0
    return time.perf_counter() - began, peak


def report_screening(title: str, paths: Sequence[Path], count: int, *options: str | Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        words = ("screen", *paths, "--out", Path(home) / "r.csv", *options)
        (seconds, peak), (again, _) = run(Path(home), *words), run(Path(home), *words)
    print(f"{title}: {seconds:.2f} s, {1000 * seconds / count:.0f} ms each, {peak:.0f} MB; again {again:.2f} s")


def main() -> None:
    data = data_folder()
    report_screening("700 films of 512 px, JPEG", [data / "xray" / "tbx11k" / "images"], 700)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for suffix in (".dcm", ".png"):
            large_films(data, scratch / suffix, suffix, 100)
            report_screening(f"100 films of 3000 px, {suffix}", [scratch / suffix], 100)
        report_screening(
            "the DICOM films, with masks and heatmaps written",
            [scratch / ".dcm"],
            100,
            "--masks",
            scratch / "m",
            "--heatmaps",
            scratch / "h",
        )
        report_screening("one film of 3000 px", [scratch / ".dcm" / "0.dcm"], 1)
        for source in ("tbx11k", "shenzhen"):
            home, sheet = scratch / source, data / "xray" / source / "labels.csv"
            imported, exported = (
                run(home, "labels", "import", sheet)[0],
                run(home, "labels", "export", scratch / f"{source}-out" / "l.csv")[0],
            )
            print(f"{source}'s labels, with boxes or masks: import {imported:.2f} s, export {exported:.2f} s")
    report_screening("a CT of 134 slices, JPEG-LS", [data / "ct" / "lung1-001"], 1)
    volume, began = opened(data / "ct" / "lung1-001"), time.perf_counter()
    mask_lungs(volume)
    print(f"its lung mask alone: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main()
