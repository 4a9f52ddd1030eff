"""Keeps a patient's films, and all copies of a film, on one side of every split."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
import xxhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import network_input
from tbdesk.training.films import TrainingFilm

_COPY_CORRELATION = 0.97
_BLOCK = 1000


def patient_groups(films: Sequence[TrainingFilm]) -> dict[TrainingFilm, str]:
    """A name for each film's group. A film saved again at another size or quality is found by its fine detail."""
    if not films:
        return {}
    details = np.stack([_detail(film) for film in films])
    first_of: dict[str, int] = {}
    pairs = [(index, first_of.setdefault(film.sample.patient, index)) for index, film in enumerate(films)]
    for start in range(0, len(films), _BLOCK):
        alike = np.argwhere(details[start : start + _BLOCK] @ details.T > _COPY_CORRELATION)
        pairs += [(start + row, column) for row, column in alike.tolist()]
    _, numbers = connected_components(
        coo_array((np.ones(len(pairs)), tuple(np.array(pairs).T)), (len(films),) * 2), directed=False
    )
    names: dict[int, str] = {}
    for film, number in zip(films, numbers, strict=True):
        names[number] = min(names.get(number, film.sample.patient), film.sample.patient)
    return {film: names[number] for film, number in zip(films, numbers, strict=True)}


def folds(
    films: Sequence[TrainingFilm], groups: dict[TrainingFilm, str], count: int, seed: int = 0
) -> list[list[TrainingFilm]]:
    """With each class spread evenly. The same films always give the same folds."""
    members: defaultdict[str, list[TrainingFilm]] = defaultdict(list)
    for film in films:
        members[groups[film]].append(film)

    def order(name: str) -> tuple[bool, bool, int]:
        classed = [film for film in members[name] if film.has_class]
        return (
            not classed,
            any(film.is_positive for film in classed),
            xxhash.xxh3_64_intdigest(name.encode(errors="replace"), seed),
        )

    ordered = sorted(members, key=order)
    return [[film for name in ordered[start::count] for film in members[name]] for start in range(count)]


def _detail(film: TrainingFilm) -> np.ndarray:
    small = network_input(film.picture, Box(0.1, 0.1, 0.9, 0.9), 40, "equalise")[..., 0]
    fine = (small - cv2.GaussianBlur(small, (0, 0), 1)).ravel()
    return fine / (np.linalg.norm(fine) + 1e-9)
