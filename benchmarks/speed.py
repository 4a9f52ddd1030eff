"""Speed and memory of the commands: `python -m benchmarks.speed [PART...]`. Run it when nothing else does."""

import os
import shutil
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
from benchmarks.papers import labels_sheet
from tbdesk.domain.tasks import MDR, MODALITY, TB
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.training.named_recipes import RECIPES
from tests.scans import clinic
from tools.public_sets import not_chest, public_set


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


def many(data: Path, scratch: Path) -> None:
    films = [path.read_bytes() for path in sorted((data / "xray" / "tbx11k" / "images").iterdir())]
    for count in (1000, 10_000):
        (folder := scratch / str(count)).mkdir()
        for number in range(count):  # A JPEG comment makes each file another study.
            film, comment = films[number % len(films)], b"\xff\xfe\x00\x0a%08d" % number
            (folder / f"{number}.jpg").write_bytes(film[:2] + comment + film[2:])
        report_screening(f"{count:,} films of 512 px, JPEG", [folder], count)


def outputs(data: Path, scratch: Path) -> None:
    large_films(data, scratch / "films", ".dcm", 60)
    report_screening("60 DICOM films of 3000 px", [scratch / "films"], 60)
    for options in (("--masks", "--heatmaps"), ("--pdf",), ("--dicom",)):
        words = [word for option in options for word in (option, scratch / "out")]
        report_screening(f"the same with {' '.join(options)}", [scratch / "films"], 60, *words)


def sheets(data: Path, scratch: Path) -> None:
    for source in ("tbx11k", "shenzhen"):
        home, sheet = scratch / source, data / "xray" / source / "labels.csv"
        imported = run(home, "labels", "import", sheet)[0]
        exported = run(home, "labels", "export", scratch / f"{source}-out" / "l.csv")[0]
        print(f"{source}'s labels, with boxes or masks: import {imported:.2f} s, export {exported:.2f} s")
    words = ("evaluate", "--model", "tb-default", "--labels", data / "xray" / "montgomery" / "labels.csv")
    print(f"evaluating on 138 films: {run(scratch, *words)[0]:.1f} s")


def scan(data: Path, scratch: Path) -> None:
    """The model is trained on drawings, only to be timed."""
    home, words = (
        scratch / "home",
        ("train", "--task", "mdr", "--labels", clinic(scratch, {"ds": "", "mdr": "mass"}, 11)),
    )
    first, second = (run(home, *words, "--name", name)[0] for name in ("first", "second"))
    print(f"the default MDR recipe on 22 drawn scans: {first:.1f} s; once they are measured, {second:.1f} s")
    run(home, "models", "use", "first")
    seconds, peak = run(home, "screen", data / "ct" / "lung1-001", "--out", scratch / "r.csv")
    assert ",first," in (scratch / "r.csv").read_text()
    print(f"a CT of 134 slices in JPEG-LS, read, masked, measured and scored: {seconds:.2f} s, {peak:.0f} MB")


def recipes(data: Path, scratch: Path) -> None:
    """Each at its full size, cut to five steps and two folds: mostly starting, reading and exporting."""
    films = public_set(data, "montgomery", "test")
    for label, pictures in (("xray", films[:20]), ("ct", not_chest(data, "ct-slice")[:20])):
        (scratch / "kinds" / label).mkdir(parents=True)
        for example in pictures:
            shutil.copy(example.path, scratch / "kinds" / label)
    options = {
        TB: ("--labels", labels_sheet(scratch / "films.csv", films[::3])),
        MDR: ("--labels", clinic(scratch, {"ds": "", "mdr": "mass"}, 6), "--folds", "2"),
        MODALITY: ("--labels", scratch / "kinds"),
    }
    for task, words in options.items():
        for name, (recipe, _) in RECIPES[task].items():
            if name != "vgg19":  # Its weights cannot be downloaded everywhere.
                settings = ["--set", "steps=5"] if hasattr(recipe, "steps") else []
                if recipe.method == "ensemble":
                    settings = ["--set", "members=tb-cnn+tb-svm"]
                seconds, peak = run(
                    scratch, "train", "--task", task.name, "--recipe", name, "--name", name, *words, *settings
                )
                print(f"{task.name}, {name}: {seconds:.1f} s, {peak:.0f} MB", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (many, outputs, sheets, scan, recipes)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](data_folder(), Path(scratch))


if __name__ == "__main__":
    main()
