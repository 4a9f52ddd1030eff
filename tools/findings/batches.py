"""Batches for training and for measuring, made in worker processes that do not load Keras."""

import functools
import itertools
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.preparation import WORKING_PX, network_input
from tools.findings.examples import Drawer, Films
from tools.findings.films import Lesson, PublicFilm
from tools.findings.plans import PLANS, SMOOTHING, Network, Plan

Batch = dict[str, np.ndarray]


def is_trained_on(plan: Plan, film: PublicFilm, number: int) -> bool:
    if film.part != "train" or (film.source == "kermany" and not plan.teachers):
        return False
    # NIH has several films of some patients, so its training films stay together.
    return not (plan.is_trial and film.source in ("shenzhen", "tbx11k", "rsna") and number % 4 == 0)


def input_name(network: Network) -> str:
    return f"{network.tone}-{network.input_px}"


def training_batch(runs: Path, plan: Plan, step: int) -> Batch:
    rng = np.random.default_rng([plan.seed, len(plan.teachers), step])
    examples = [_drawer(runs, plan).draw(rng) for _ in range(plan.batch)]
    batch = {name: np.stack([getattr(each.lesson, name) for each in examples]) for name in Lesson._fields}
    batch["planes"] = np.stack([each.planes for each in examples])
    networks = [plan.network, *(PLANS[teacher].network for teacher in plan.teachers)]
    for name, network in {input_name(network): network for network in networks}.items():
        batch[name] = _inputs(network, [(each.picture, Box()) for each in examples])
    return batch


def measuring_batch(runs: Path, network: Network, is_rough: bool, numbers: Sequence[int]) -> np.ndarray:
    films = _films(runs)
    pictures = (_roughened(films.picture(number)) if is_rough else films.picture(number) for number in numbers)
    return _inputs(network, zip(pictures, (films.index[number].crop for number in numbers), strict=True))


class Workers:
    def __init__(self, count: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pool, self._ahead = ProcessPoolExecutor(count, context, cv2.setNumThreads, (1,)), 4 * count

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In order, and only a little ahead of the caller."""
        futures = (self._pool.submit(function, item) for item in items)
        waiting: deque[Future[Any]] = deque(itertools.islice(futures, self._ahead))
        while waiting:
            waiting.extend(itertools.islice(futures, 1))
            yield waiting.popleft().result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _inputs(network: Network, crops: Iterable[tuple[np.ndarray, Box]]) -> np.ndarray:
    inputs = [network_input(picture, box, network.input_px, network.tone, SMOOTHING) for picture, box in crops]
    return np.stack(inputs).astype(np.float16)


def _roughened(picture: np.ndarray) -> np.ndarray:
    """A small, hazy copy with another tone curve."""
    small = resized(picture, 224) ** 1.4
    return resized(0.6 * small + 0.4 * cv2.GaussianBlur(small, (0, 0), 12), WORKING_PX)


_films = functools.cache(Films)


@functools.cache
def _drawer(runs: Path, plan: Plan) -> Drawer:
    films = _films(runs)
    numbers = [number for number, film in enumerate(films.index) if is_trained_on(plan, film, number)]
    return Drawer(films, numbers, plan.paste_share)
