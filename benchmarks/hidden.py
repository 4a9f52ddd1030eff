"""Films on which part of the lungs is painted out: `python -m benchmarks.hidden`."""

import argparse
import functools
from collections import Counter
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.common import data_folder
from benchmarks.films import HELD_OUT, is_under_rule_out, screened_after
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box
from tbdesk.models.catalogue import DEFAULTS, Catalogue
from tbdesk.screening.screener import Locator
from tools.public_sets import public_set

RIGHT, LEFT, BOTH = (-0.1, 0.5), (0.5, 1.1), (-0.1, 1.1)  # The patient's, as shares of the lungs' width.


@functools.cache
def _locator() -> Locator:
    return Locator(Catalogue().model_set())


def _lungs(film: np.ndarray) -> np.ndarray:
    prepared, lungs = _locator().locate(Film(film), None)
    return prepared.overlay(lungs.shares, lungs.box).mask_on_grid(film.shape, 1)


def _part(lungs: np.ndarray, part: Box) -> np.ndarray:
    inside = np.zeros(lungs.shape, np.float32)
    inside[part.within(Box.around(lungs)).clipped().slices(lungs.shape)] = 1
    return inside


def dense(film: np.ndarray, side: tuple[float, float], top: float, bottom: float, fade_px: float = 7) -> np.ndarray:
    """Fills that part of the lungs with the tone of the mediastinum, as fluid or a collapse does."""
    lungs = _lungs(film)
    tone = np.median(film[(_part(lungs, Box(0.4, 0.2, 0.6, 0.9)) > 0) & (lungs == 0)])
    near = cv2.GaussianBlur(cv2.dilate(lungs, np.ones((21, 21), np.uint8)).astype(np.float32), (0, 0), 7)
    weight = near * cv2.GaussianBlur(_part(lungs, Box(side[0], top, side[1], bottom)), (0, 0), 7, sigmaY=fade_px)
    coarse = cv2.GaussianBlur(film, (0, 0), 8)
    return np.asarray(film + weight * (np.maximum(tone, coarse) + 0.15 * (film - coarse) - film))


def covered(film: np.ndarray, part: Box, level: int, text: str = "") -> np.ndarray:
    """A label, a shield or a collimator's edge."""
    inside = _part(_lungs(film), part)
    left, top, _, height = cv2.boundingRect(inside.astype(np.uint8))
    cover = np.full(film.shape, level, np.uint8)
    cv2.putText(cover, text, (left + 8, top + height // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255 - level,), 2)
    return np.where(inside > 0, cover + np.random.default_rng(0).normal(0, 1, film.shape), film)


_APEX, _APICES = Box(0.03, -0.05, 0.45, 0.3), Box(-1, -1, 2, 0.25)
PAINTINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "nothing": lambda film: film,
    "lower half of the right lung dense": lambda film: dense(film, RIGHT, 0.5, 1.2),
    "the same, fading upwards": lambda film: dense(film, RIGHT, 0.5, 1.2, 25),
    "lower half of the left lung dense, fading": lambda film: dense(film, LEFT, 0.5, 1.2, 25),
    "lower half of both dense, fading": lambda film: dense(film, BOTH, 0.5, 1.2, 25),
    "lower 70% of both dense, fading": lambda film: dense(film, BOTH, 0.3, 1.2, 25),
    "upper 40% of both dense": lambda film: dense(film, BOTH, -0.1, 0.4),
    "the whole right lung dense": lambda film: dense(film, RIGHT, -0.1, 1.2),
    "a white label over an apex": lambda film: covered(film, _APEX, 255),
    "a grey label over an apex": lambda film: covered(film, _APEX, 128),
    "a black label with text over an apex": lambda film: covered(film, _APEX, 0, "No. 20417"),
    "a small white label under a collarbone": lambda film: covered(film, Box(0.2, 0.17, 0.32, 0.25), 255),
    "both apices collimated off": lambda film: covered(film, _APICES, 0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULTS["tb"])
    model = parser.parse_args().model
    examples = [film for source in ("montgomery", "shenzhen") for film in public_set(data_folder(), source, *HELD_OUT)]
    for name, painting in PAINTINGS.items():
        rows = screened_after(painting, examples, model)
        low = sum(map(is_under_rule_out, rows.values()))
        cleared = Counter(example.label for example in examples if rows[example.path]["triage"] == "normal")
        print(f"{name}: {low} of {len(rows)} under rule-out; called normal {dict(cleared)}", flush=True)


if __name__ == "__main__":
    main()
