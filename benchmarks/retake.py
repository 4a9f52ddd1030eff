"""Advice to retake, on held-out healthy films as they are and spoiled: `python -m benchmarks.retake`."""

import contextlib
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.common import data_folder, rate
from benchmarks.films import HELD_OUT
from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.models.catalogue import Catalogue
from tbdesk.screening.retake import retake_advice
from tbdesk.screening.screener import Locator
from tools.public_sets import public_set


def cut(film: np.ndarray, lungs: Box, kept: Box) -> np.ndarray:
    return film[kept.within(lungs).clipped().slices(film.shape)]


def tilted(film: np.ndarray, degrees: float) -> np.ndarray:
    rows, columns = film.shape
    return cv2.warpAffine(film, cv2.getRotationMatrix2D((columns / 2, rows / 2), degrees, 0.9), (columns, rows))


def rotated(film: np.ndarray, lungs: Box, shift: float) -> np.ndarray:
    """Moves the mediastinum sideways by a share of the chest's width. It only imitates a person who is turned."""
    rows, columns = film.shape
    across = np.arange(columns) / columns
    from_middle = np.clip((2 * across - lungs.left - lungs.right) / lungs.width, -1, 1)
    moved = columns * (across + shift * lungs.width * (1 - from_middle**2))
    return cv2.remap(film, *np.float32(np.meshgrid(moved, np.arange(rows))), cv2.INTER_LINEAR)


def tone(film: np.ndarray, lungs: Box, percentile: float) -> float:
    return np.percentile(film[lungs.slices(film.shape)], percentile)


def grainy(film: np.ndarray, lungs: Box, share: float) -> np.ndarray:
    contrast = tone(film, lungs, 90) - tone(film, lungs, 10)
    return film + np.random.default_rng(0).normal(0, share * contrast, film.shape)


SPOILINGS: dict[str, Callable[[np.ndarray, Box], np.ndarray]] = {
    "nothing": lambda film, lungs: film,
    "the top 5% of the lungs cut off": lambda film, lungs: cut(film, lungs, Box(-9, 0.05, 9, 9)),
    "the lowest 15% cut off": lambda film, lungs: cut(film, lungs, Box(-9, -9, 9, 0.85)),
    "5% cut off one side": lambda film, lungs: cut(film, lungs, Box(0.05, -9, 9, 9)),
    "tilted by 15 degrees": lambda film, lungs: tilted(film, 15),
    "the mediastinum moved by 15% of the chest": lambda film, lungs: rotated(film, lungs, 0.15),
    "the darkest 15% of the chest burnt black": lambda film, lungs: np.maximum(film, tone(film, lungs, 15)),
    "the lightest 35% white": lambda film, lungs: np.minimum(film, tone(film, lungs, 65)),
    "noise of 10% of the contrast": lambda film, lungs: grainy(film, lungs, 0.1),
}


def main() -> None:
    locator, films = Locator(Catalogue().model_set()), []
    for source in ("montgomery", "shenzhen", "rsna"):
        for example in public_set(data_folder(), source, *HELD_OUT):
            with contextlib.suppress(UnusableImage):
                if example.label == "normal":
                    prepared, lungs = locator.locate(film := example.film(), None)
                    films.append((film.pixels, lungs.extent.within(prepared.field)))
    for name, spoil in SPOILINGS.items():
        advised, refused = [], 0
        for pixels, extent in films:
            try:
                prepared, lungs = locator.locate(Film(np.ascontiguousarray(spoil(pixels, extent), np.float32)), None)
                advised.append(bool(retake_advice(prepared.picture, lungs, is_misshapen=False)))
            except UnusableImage:
                refused += 1
        print(f"{name}: {refused} turned away; of the rest, advice for {rate(advised) if advised else 0}", flush=True)


if __name__ == "__main__":
    main()
