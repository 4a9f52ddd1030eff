"""Keeps a patient's studies, and all copies of a study, on one side of every split."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

import cv2
import numpy as np
import xxhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import network_input
from tbdesk.training.data.example import Example

FEWEST_PATIENTS = 6
"""Training needs this many of each class."""
_COPY_CORRELATION = 0.97
_BLOCK = 1000


def with_copies_joined(examples: Sequence[Example], are_films: bool) -> list[Example]:
    """Gives patients who share a copy of a study one name."""
    if not examples:
        return []
    first_of: dict[object, int] = {}
    pairs = [(index, first_of.setdefault(example.patient, index)) for index, example in enumerate(examples)]
    if are_films:
        pairs += _alike_films(examples)
    else:
        digests = (xxhash.xxh3_64_digest(example.values.tobytes()) for example in examples)
        pairs += [(index, first_of.setdefault(digest, index)) for index, digest in enumerate(digests)]
    links = coo_array((np.ones(len(pairs)), tuple(np.array(pairs).T)), (len(examples),) * 2)
    _, groups = connected_components(links, directed=False)
    names: dict[int, str] = {}
    for example, group in zip(examples, groups, strict=True):
        names[group] = min(names.get(group, example.patient), example.patient)
    return [replace(example, patient=names[group]) for example, group in zip(examples, groups, strict=True)]


def fold_numbers(examples: Sequence[Example], count: int, seed: int = 0) -> np.ndarray:
    """Returns each example's fold, with each class spread evenly. The same examples always get the same folds."""
    from sklearn.model_selection import StratifiedGroupKFold  # Slow to load.

    strata = np.array([example.label if example.has_class else "" for example in examples])
    numbers = np.zeros(len(examples), int)
    if not len(examples) or (count := min(count, np.unique(strata, return_counts=True)[1].max())) < 2:
        return numbers
    _, patients = np.unique(np.array([example.patient for example in examples], object), return_inverse=True)
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # A rare label may be missing from some folds.
        for number, (_, held) in enumerate(splitter.split(numbers, strata, patients)):
            numbers[held] = number
    return np.unique(numbers, return_inverse=True)[1]


def folds(examples: Sequence[Example], count: int, seed: int = 0) -> list[list[Example]]:
    """Leaves out a fold that would be empty."""
    numbers = fold_numbers(examples, count, seed)
    return [[examples[index] for index in np.flatnonzero(numbers == number).tolist()] for number in np.unique(numbers)]


def without_patients_of(examples: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    patients = {other.patient for other in others}
    return [example for example in examples if example.patient not in patients]


def new_to(examples: Sequence[Example], trained_on: Collection[str]) -> list[Example]:
    """Returns the examples of patients who have no study among those that trained a model."""
    return without_patients_of(examples, [example for example in examples if example.study_id in trained_on])


def check_enough(task: Task, examples: Sequence[Example], fold_count: int = 0, notes: Sequence[str] = ()) -> None:
    """A task with more than two classes needs enough patients of any two."""
    fewest = max(FEWEST_PATIENTS, fold_count)
    if task.learns_masks and (count := len({example.patient for example in examples})) < fewest:
        lack = Message(
            "Training needs at least {fewest} patients with a corrected lung mask, and there are {count}",
            fewest=fewest,
            count=count,
        )
        raise with_notes(lack, notes)
    counts = {name: len({example.patient for example in examples if example.label == name}) for name in task.classes}
    commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
    for label, count in counts.items():
        if label in commonest and count < fewest:
            lack = Message(
                "Training needs usable studies of at least {fewest} patients labelled {label}, and there are {count}",
                fewest=fewest,
                label=label,
                count=count,
            )
            raise with_notes(lack, notes)


def with_notes(message: Message, notes: Sequence[str]) -> UserError:
    """Makes an error that also says what was left out."""
    for note in notes:
        message = Message("{sentence}. {next}", sentence=message, next=note)
    return UserError(message)


def _alike_films(films: Sequence[Example]) -> list[tuple[int, int]]:
    """A film that was saved again at another size or quality is found by its fine detail."""
    details, pairs = np.stack([_detail(film) for film in films]), []
    for start in range(0, len(films), _BLOCK):
        alike = np.argwhere(details[start : start + _BLOCK] @ details.T > _COPY_CORRELATION)
        pairs += [(start + row, column) for row, column in alike.tolist()]
    return pairs


def _detail(film: Example) -> np.ndarray:
    small = network_input(film.values, Box(0.1, 0.1, 0.9, 0.9), 40, "equalise")[..., 0]
    fine = (small - cv2.GaussianBlur(small, (0, 0), 1)).ravel()
    return fine / (np.linalg.norm(fine) + 1e-9)
