"""Keeps a patient's films, and all copies of a film, on one side of every split."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import cv2
import numpy as np
import xxhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tbdesk.domain.annotations import FOLDED_TASKS, LUNGS_TASK, SCAN_TASKS, TASKS
from tbdesk.domain.errors import UserError
from tbdesk.domain.samples import NEGATIVE
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import network_input
from tbdesk.training.films import TrainingFilm

if TYPE_CHECKING:
    from tbdesk.training.subjects import Pupil

Item = TypeVar("Item")
FEWEST_PATIENTS = 6
"""Of each class."""
_COPY_CORRELATION = 0.97
_BLOCK = 1000


def patient_groups(films: Sequence[TrainingFilm]) -> dict[TrainingFilm, str]:
    """A name for each film's group. A film saved again at another size or quality is found by its fine detail."""
    if not films:
        return {}
    details, copies = np.stack([_detail(film) for film in films]), []
    for start in range(0, len(films), _BLOCK):
        alike = np.argwhere(details[start : start + _BLOCK] @ details.T > _COPY_CORRELATION)
        copies += [(start + row, column) for row, column in alike.tolist()]
    return dict(zip(films, _group_names([film.sample.patient for film in films], copies), strict=True))


def with_copies_joined(pupils: Sequence["Pupil"]) -> list["Pupil"]:
    """Patients who share a copy of a study become one."""
    first: dict[bytes, int] = {}
    copies = [(index, first.setdefault(pupil.likeness, index)) for index, pupil in enumerate(pupils) if pupil.likeness]
    names = _group_names([pupil.patient for pupil in pupils], copies) if pupils else []
    return [replace(pupil, patient=name) for pupil, name in zip(pupils, names, strict=True)]


def folds(
    films: Sequence[TrainingFilm], groups: dict[TrainingFilm, str], count: int, seed: int = 0
) -> list[list[TrainingFilm]]:
    """With each class spread evenly. The same films always give the same folds."""

    def stratum(members: list[TrainingFilm]) -> tuple[bool, bool]:
        classed = [film for film in members if film.has_class]
        return not classed, any(film.is_positive for film in classed)

    return _dealt(films, groups.__getitem__, stratum, count, seed)


def pupil_folds(pupils: Sequence["Pupil"], count: int) -> list[list["Pupil"]]:
    dealt = _dealt(pupils, lambda pupil: pupil.patient, lambda members: max(pupil.label for pupil in members), count, 0)
    return list(filter(None, dealt))


def check_enough(task: str, pairs: Sequence[tuple[str, str]], fold_count: int = 0, notes: Sequence[str] = ()) -> None:
    """`pairs` are each study's patient and label. A task with more than two labels needs enough of any two."""
    fewest = max(FEWEST_PATIENTS, fold_count)
    labels = ("",) if task == LUNGS_TASK else TASKS[task] if task in FOLDED_TASKS else (NEGATIVE, task)
    counts = {label: len({patient for patient, given in pairs if label in ("", given)}) for label in labels}
    for label in sorted(counts, key=lambda label: -counts[label] * (len(counts) > 2))[:2]:
        if counts[label] < fewest:
            what = f"labelled {label}" if label else "with a corrected lung mask"
            studies = "CT scans" if task in SCAN_TASKS else "films"
            needs = (
                f"Training needs usable {studies} of at least {fewest} patients {what}, and there are {counts[label]}"
            )
            raise UserError(". ".join([needs, *notes]))


def _group_names(patients: Sequence[str], copies: Sequence[tuple[int, int]]) -> list[str]:
    first_of: dict[str, int] = {}
    pairs = [*copies, *((index, first_of.setdefault(patient, index)) for index, patient in enumerate(patients))]
    _, numbers = connected_components(
        coo_array((np.ones(len(pairs)), tuple(np.array(pairs).T)), (len(patients),) * 2), directed=False
    )
    names: dict[int, str] = {}
    for patient, number in zip(patients, numbers, strict=True):
        names[number] = min(names.get(number, patient), patient)
    return [names[number] for number in numbers]


def _dealt(
    items: Sequence[Item], group_of: Callable[[Item], str], stratum: Callable[[list[Item]], Any], count: int, seed: int
) -> list[list[Item]]:
    members: defaultdict[str, list[Item]] = defaultdict(list)
    for item in items:
        members[group_of(item)].append(item)

    def order(name: str) -> tuple[Any, int]:
        return stratum(members[name]), xxhash.xxh3_64_intdigest(name.encode(errors="replace"), seed)

    ordered = sorted(members, key=order)
    return [[item for name in ordered[start::count] for item in members[name]] for start in range(count)]


def _detail(film: TrainingFilm) -> np.ndarray:
    small = network_input(film.picture, Box(0.1, 0.1, 0.9, 0.9), 40, "equalise")[..., 0]
    fine = (small - cv2.GaussianBlur(small, (0, 0), 1)).ravel()
    return fine / (np.linalg.norm(fine) + 1e-9)
