"""Trains one of the plans: `python -m tools.findings.train PLAN`. The first run also caches the films."""

import argparse
import contextlib
import os
from pathlib import Path

from tools.findings.batches import Workers
from tools.findings.examples import cache_films
from tools.findings.plans import PLANS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", choices=PLANS)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--weights", type=Path, help="a folder of published backbones, in place of downloading them")
    parser.add_argument("--precision", choices=["float32", "mixed_bfloat16"], default="mixed_bfloat16")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if not (arguments.runs / "planes.npy").exists():
        cache_films(Path(os.environ["TBDESK_DATA"]), arguments.runs)

    import keras  # Each worker loads this module, and must not load Keras.

    from tools.findings import fitting

    keras.config.set_dtype_policy(arguments.precision)
    with contextlib.closing(Workers(arguments.workers)) as workers:
        network = fitting.train(arguments.plan, arguments.runs, arguments.weights, workers)
        fitting.score(arguments.plan, network, arguments.runs, workers)


if __name__ == "__main__":
    main()
