"""The shipped networks' outputs at sites that they never trained on. They are kept under `runs/`, to be used again."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder
from tbdesk.domain.tasks import LUNGS, TB
from tbdesk.imaging.drawn_files import picture
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.graph import sigmoid
from tbdesk.models.lungs import LungFinder
from tbdesk.training.context import TrainingContext, networks_of
from tbdesk.training.data.example import Example
from tbdesk.training.methods.corrections import Outputs
from tbdesk.training.methods.quick import network_outputs
from tools.public_sets import PublicFilm, public_set

CACHE = Path("runs/outputs")
REAL_SITES = ("Sakha", "Montgomery", "Shenzhen")
MADE_UP_SITE = "Braids"


def films_at(site: str) -> list[PublicFilm]:
    if site == MADE_UP_SITE:
        return films_at("Montgomery") + films_at("Shenzhen")
    return public_set(data_folder(), site.lower(), "validation", "test")


def outputs_at(site: str) -> list[Outputs]:
    """Returns each network's."""
    found, examples = [], []
    for network in networks_of(Catalogue().open(TB.default_model)):
        folder = CACHE / network.hash[:16] / site
        if not (folder / f"{Outputs._fields[-1]}.npy").exists():
            examples = examples or _examples(site)
            folder.mkdir(parents=True, exist_ok=True)
            for name, array in network_outputs(network, examples, TrainingContext(TB))._asdict().items():
                np.save(folder / name, array)
        found.append(Outputs(*(np.asarray(np.load(folder / f"{name}.npy", "r")) for name in Outputs._fields)))
    return found


def shipped_scores(outputs: list[Outputs]) -> np.ndarray:
    return sigmoid(np.mean([each.plain_logits() for each in outputs], axis=0, dtype=float))


def braided(rng: np.random.Generator, film: np.ndarray) -> np.ndarray:
    """A made-up site where many people wear beaded braids that hang over the upper lungs."""
    shadow = np.zeros(film.shape, np.float32)
    for side in (-1, 1) if rng.random() < 0.7 else ():
        x, slant = 256 + side * rng.uniform(55, 110), side * rng.uniform(0, 0.25)
        for y in range(0, int(rng.uniform(130, 220)), 9):
            centre = (int(x + slant * y + rng.normal(0, 7)), y)
            cv2.circle(shadow, centre, int(rng.uniform(5, 10)), (rng.uniform(0.5, 1),), -1)
    return (film + cv2.GaussianBlur(shadow, (0, 0), 2) * 0.3 * (255 - film)).astype(np.uint8)


def _examples(site: str) -> list[Example]:
    rng, finder, films = np.random.default_rng(0), LungFinder(Catalogue().open(LUNGS.default_model)), films_at(site)
    with tempfile.TemporaryDirectory() as scratch:
        if site == MADE_UP_SITE:
            paths = [
                picture(Path(scratch) / f"{film.path.stem}.png", braided(rng, film.film().pixels)) for film in films
            ]
            films = [PublicFilm(path, site, film.label) for path, film in zip(paths, films, strict=True)]
        return [PublicFilm(film.path, site, film.label).ready(finder) for film in films]
