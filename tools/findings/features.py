"""The TB networks' features of augmented films. They are computed once, and kept in 8 bits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tbdesk.imaging.geometry import Box
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import Network
from tbdesk.training.data.parallel import in_parallel
from tools.findings.augmenting import Drawer
from tools.findings.films import Lesson

LEVELS_A_DEVIATION = 20
_TB_HEAD = 129  # A cell's logit and hidden units, which come before its backbone's features.
_SCALING_FILMS = 40
_EXAMPLES = 7000


class Scaling(NamedTuple):
    mean: np.ndarray
    gain: np.ndarray


class Features(NamedTuple):
    scalings: list[Scaling]
    grids: list[np.ndarray]
    """For each network, examples by rows by columns by features."""
    planes: np.ndarray
    lessons: list[Lesson]


def backbone_features(cells: Any) -> Any:
    return cells[..., _TB_HEAD:]


def write_features(drawer: Drawer, networks: Sequence[Bundle], path: Path, reporter: Reporter) -> None:
    def grids_of(loaded: list[Network], picture: np.ndarray) -> list[np.ndarray]:
        return [backbone_features(network.cells(picture, Box())) for network in loaded]

    def load() -> list[Network]:
        return [Network(bundle) for bundle in networks]

    loaded, rng = load(), np.random.default_rng(0)
    samples = zip(*(grids_of(loaded, drawer.draw(rng).picture) for _ in range(_SCALING_FILMS)), strict=True)
    axes = (0, 1, 2)
    scalings = [Scaling(np.mean(each, axes), LEVELS_A_DEVIATION / (np.std(each, axes) + 1e-3)) for each in samples]

    def example(loaded: list[Network], seed: int) -> tuple[np.ndarray, ...]:
        picture, planes, lesson = drawer.draw(np.random.default_rng([1, seed]))
        levels = [(grid - mean) * gain for grid, (mean, gain) in zip(grids_of(loaded, picture), scalings, strict=True)]
        return planes, *lesson, *(np.rint(each).clip(-127, 127).astype(np.int8) for each in levels)

    columns = zip(*in_parallel(load, example, range(_EXAMPLES), reporter, "Features"), strict=True)
    np.savez(path, *map(np.stack, columns), **{f"scaling_{at}": np.array(each) for at, each in enumerate(scalings)})


def read_features(path: Path) -> Features:
    with np.load(path) as saved:
        planes, outside, truth, weight, *grids = (saved[name] for name in sorted(saved) if name.startswith("arr"))
        scalings = [Scaling(*saved[f"scaling_{at}"]) for at in range(len(grids))]
    return Features(scalings, grids, planes, list(map(Lesson, outside, truth, weight)))
