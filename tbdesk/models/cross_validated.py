"""Models of a scan or of a picture's modality: one member for each fold, and a calibration of their mean."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.study import Header
from tbdesk.imaging.ct.inputs import volume_input
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import KernelMachine
from tbdesk.models.graph import Graph, softmax

FOLDED = "folded"
FOLD_PREFIX = "fold-"
HISTORIES = (False, True, None)
FACT_COUNT = 5
USUAL_AGE, AGE_SPREAD = 40, 20


class Subject(NamedTuple):
    """What a model is given."""

    values: np.ndarray
    """Measurements, or a prepared volume."""
    person: np.ndarray
    """From `person_values`."""


def person_values(header: Header) -> np.ndarray:
    """Age and sex, each zero where it is not known."""
    age = 0 if header.age is None else (header.age - USUAL_AGE) / AGE_SPREAD
    return np.array([age, {"F": -1, "M": 1}.get(header.sex, 0)], np.float32)


def fact_values(person: np.ndarray, previous_tb: bool | None) -> np.ndarray:
    """What is known without the scan."""
    return np.array([*person, person[0] ** 2, previous_tb is False, previous_tb is True], np.float32)


class Member(Protocol):
    def margins(self, subject: Subject) -> np.ndarray:
        """One for each label."""


class VectorSvm:
    def __init__(self, bundle: Bundle) -> None:
        self._machine = KernelMachine(bundle)

    def margins(self, subject: Subject) -> np.ndarray:
        return self._machine.margins(np.concatenate(subject))


class Perceptron:
    def __init__(self, bundle: Bundle) -> None:
        self._arrays = bundle.arrays()

    def margins(self, subject: Subject) -> np.ndarray:
        arrays = self._arrays
        scaled = (subject.values - arrays["mean"]) / arrays["scale"]
        return np.tanh(scaled @ arrays["hidden"] + arrays["hidden_bias"]) @ arrays["weights"] + arrays["bias"]


class VolumeNetwork:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def margins(self, subject: Subject) -> np.ndarray:
        # A graph for a large volume holds hundreds of megabytes, so only one lives at a time.
        return Graph(self._bundle).invoke(volume_input(subject.values), subject.person)


class Tree:
    """On a network's verdict, age and sex."""

    def __init__(self, bundle: Bundle) -> None:
        self._network, self._arrays = VolumeNetwork(*bundle.member_bundles()), bundle.arrays()

    def margins(self, subject: Subject) -> np.ndarray:
        arrays, node = self._arrays, 0
        given = (self._network.margins(subject).argmax(), *subject.person)
        while arrays["left"][node] > node:
            node = arrays["left" if given[arrays["feature"][node]] <= arrays["threshold"][node] else "right"][node]
        return np.log(arrays["counts"][node] + 1) - np.log(arrays["counts"][node] + 1).mean()


_MEMBERS: dict[str, Callable[[Bundle], Member]] = {
    "vector-svm": VectorSvm,
    "perceptron": Perceptron,
    "volume-network": VolumeNetwork,
    "tree": Tree,
}


def load_member(bundle: Bundle) -> Member:
    return bundle.load(_MEMBERS)


class Folded:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.labels: list[str] = bundle.recipe["labels"]
        self._members = [load_member(part) for part in bundle.member_bundles() if part.name.startswith(FOLD_PREFIX)]
        self._arrays = bundle.arrays()

    def chances(self, subject: Subject) -> np.ndarray:
        """For each of HISTORIES, each label's chance among people like those who trained the model."""
        margins = np.mean([member.margins(subject) for member in self._members], axis=0)
        given = [np.concatenate([margins, fact_values(subject.person, history)]) for history in HISTORIES]
        logits = np.array(given) @ self._arrays["weights"] + self._arrays["bias"]
        if not np.isfinite(logits).all():
            raise UnusableImage(f"The model {self.bundle.name} gave no number for this study")
        return softmax(logits)

    def evidence(self, subject: Subject) -> np.ndarray:
        """For each of HISTORIES, the log of how much the subject multiplies the odds of the second label."""
        ratios = np.log(self.chances(subject) + 1e-9) - np.log(self._arrays["usual"])
        return ratios[:, 1] - ratios[:, 0]


def base_of(bundle: Bundle) -> Bundle | None:
    """The network whose features a folded model reads."""
    return next((part for part in bundle.member_bundles() if not part.name.startswith(FOLD_PREFIX)), None)
