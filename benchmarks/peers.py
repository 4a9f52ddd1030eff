"""tbdesk beside its peers: `xvfb-run python -m benchmarks.peers`. Run it when nothing else does."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.common import FIRST_PAINT, data_folder, tbdesk
from benchmarks.speed import large_films
from tbdesk.imaging.ct.lungs import mask_lungs
from tbdesk.imaging.dicom.header import open_dataset
from tbdesk.imaging.dicom.pixels import decode_frame
from tests.files import opened

JOBS = Path(__file__).with_name("peer_jobs.py")
_BARE_WINDOW = """
import os, pyqtgraph
application = pyqtgraph.mkQApp()
pyqtgraph.GraphicsView.paintEvent = lambda *_: os._exit(0)
window = pyqtgraph.plot()
application.exec()
"""


def peers_python(folder: Path) -> Path:
    if not (python := folder / "bin" / "python").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "torchxrayvision", "lungmask"], check=True)
    return python


def seconds(act: Callable[[], object], repeats: int = 1) -> float:
    """The best of `repeats`."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        act()
        times.append(time.perf_counter() - began)
    return min(times)


def output(*words: str | Path) -> str:
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"TBDESK_HOME": home}
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stdout


def show(job: str, peer_s: float, own_s: float) -> None:
    print(f"{job}: peer {1000 * peer_s:.0f} ms, tbdesk {1000 * own_s:.1f} ms, {peer_s / own_s:.2f}x", flush=True)


def compare_films(python: Path, model: str, title: str, paths: Sequence[Path]) -> tuple[float, float]:
    """Each film's time is the whole command's, less that for one film. Returns the times for one."""

    def own(chosen: Sequence[Path]) -> None:
        with tempfile.TemporaryDirectory() as home:
            tbdesk(Path(home), "screen", *chosen, "--out", Path(home, "r.csv"), "--model", model)

    def peer(chosen: Sequence[Path]) -> None:
        output(python, JOBS, "films", *chosen)

    peer_one, own_one = seconds(lambda: peer(paths[:1]), 2), seconds(lambda: own(paths[:1]), 2)
    peer_all, own_all = seconds(lambda: peer(paths)), seconds(lambda: own(paths))
    show(f"{title}, each", (peer_all - peer_one) / (len(paths) - 1), (own_all - own_one) / (len(paths) - 1))
    return peer_one, own_one


def compare_scans(python: Path, compressed: Path, plain: Path) -> None:
    plain.mkdir()
    for path in compressed.iterdir():
        dataset = open_dataset(str(path))
        dataset.set_pixel_data(decode_frame(dataset, 0), "MONOCHROME2", dataset.BitsStored)
        dataset.save_as(plain / path.name)
    for title, folder in (("plain", plain), ("JPEG-LS", compressed)):
        own = seconds(lambda folder=folder: opened(folder), 3)
        show(f"Opening a CT series, {title}", float(output(python, JOBS, "series", folder)), own)
    volume = opened(plain)
    show(
        "CT lung mask, a slice",
        float(output(python, JOBS, "lung_mask")),
        seconds(lambda: mask_lungs(volume), 3) / len(volume.voxels),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["films", "scans", "window"])
    parser.add_argument("--model", default="tb-default")
    parser.add_argument("--environment", type=Path, default=Path("build/peers"), help="the peers' own; made if missing")
    arguments, data = parser.parse_args(), data_folder()
    python = peers_python(arguments.environment)
    with tempfile.TemporaryDirectory() as name:
        if "films" in arguments.parts:
            small = sorted((data / "xray" / "tbx11k" / "images").iterdir())[:300]
            compare_films(python, arguments.model, "512 px JPEG", small)
            for suffix in (".png", ".dcm"):
                large_films(data, folder := Path(name, suffix[1:]), suffix, 60)
                cold = compare_films(python, arguments.model, f"3000 px {suffix}", sorted(folder.iterdir()))
            show("One DICOM film from a cold start", *cold)
        if "scans" in arguments.parts:
            compare_scans(python, data / "ct" / "lung1-001", Path(name, "plain"))
    if "window" in arguments.parts:
        bare, own = (
            seconds(lambda code=code: output(sys.executable, "-c", code), 5) for code in (_BARE_WINDOW, FIRST_PAINT)
        )
        show("Window ready", bare, own)


if __name__ == "__main__":
    main()
