"""Real films inside drawn photos, screenshots and pairs: `python -m benchmarks.framing [--films N]`."""

import argparse
from collections import Counter
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.common import data_folder
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.triage import image_outcome
from tbdesk.imaging.film import Film
from tbdesk.models.catalogue import Catalogue
from tbdesk.screening.screener import FilmScreener
from tbdesk.selftest.scenes import light_box_photo, screenshot, side_by_side

Scene = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""Makes a picture of a film, and perhaps of a healthy one with it."""
SINGLE: dict[str, Scene] = {
    "as it is": lambda film, _, rng: film,
    "photo of a light box": lambda film, _, rng: light_box_photo(film, rng),
    "screenshot": lambda film, _, rng: screenshot([film], rng),
}
PAIRED: dict[str, Scene] = {
    "beside or above a healthy film": lambda film, healthy, rng: side_by_side(
        rng.permutation([film, healthy]), rng.integers(1, 3), rng.choice([0, 12]), rng.choice([0, 255])
    ),
    "in a screenshot with a healthy film": lambda film, healthy, rng: screenshot(rng.permutation([film, healthy]), rng),
}


def outcome(screener: FilmScreener, picture: np.ndarray) -> str:
    try:
        return image_outcome(screener.screen(Film(picture)).result).name.lower()
    except UnusableImage:
        return "not_screened"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=int, default=40, help="of each class")
    count, rng = parser.parse_args().films, np.random.default_rng(7)
    screener = FilmScreener(Catalogue().model_set())
    cv2.setNumThreads(1)
    films = {}
    for label, ending in (("TB", 1), ("healthy", 0)):
        paths = [
            path
            for source in ("montgomery", "shenzhen")
            for path in rng.permutation(sorted(data_folder().glob(f"xray/{source}/images/*_{ending}.jpg")))[
                : count // 2
            ]
        ]
        films[label] = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
    for label, scenes in (("TB", SINGLE | PAIRED), ("healthy", SINGLE)):
        for name, scene in scenes.items():
            pictures = (scene(film, healthy, rng) for film, healthy in zip(films[label], films["healthy"], strict=True))
            print(f"{label} films, {name}:", dict(Counter(outcome(screener, each) for each in pictures)), flush=True)


if __name__ == "__main__":
    main()
