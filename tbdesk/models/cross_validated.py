"""Models of a scan or of a picture's modality: one member for each fold, and a calibration of their mean."""

from collections.abc import Callable

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.ct.inputs import volume_input
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import KernelMachine
from tbdesk.models.graph import Graph, softmax
from tbdesk.models.protocol import Inputs, Model

CROSS_VALIDATED = "folded"
"""The kind, as manifests store it."""
FOLD_PREFIX = "fold-"
HISTORIES = (False, True, None)
FACT_COUNT = 5


def fact_values(person: np.ndarray, previous_tb: bool | None) -> np.ndarray:
    """What is known without the scan."""
    return np.array([*person, person[0] ** 2, previous_tb is False, previous_tb is True], np.float32)


class VectorSvm:
    def __init__(self, bundle: Bundle) -> None:
        self._machine = KernelMachine(bundle)

    def margins(self, inputs: Inputs) -> np.ndarray:
        return self._machine.margins(np.concatenate([inputs.values, inputs.person]))


class Perceptron:
    def __init__(self, bundle: Bundle) -> None:
        self._arrays = bundle.arrays()

    def margins(self, inputs: Inputs) -> np.ndarray:
        arrays = self._arrays
        scaled = (inputs.values - arrays["mean"]) / arrays["scale"]
        return np.tanh(scaled @ arrays["hidden"] + arrays["hidden_bias"]) @ arrays["weights"] + arrays["bias"]


class VolumeNetwork:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def margins(self, inputs: Inputs) -> np.ndarray:
        # A graph for a large volume holds hundreds of megabytes, so only one lives at a time.
        return Graph(self._bundle).invoke(volume_input(inputs.values), inputs.person)


class Tree:
    """On a network's verdict, age and sex."""

    def __init__(self, bundle: Bundle) -> None:
        self._network, self._arrays = VolumeNetwork(*bundle.member_bundles()), bundle.arrays()

    def margins(self, inputs: Inputs) -> np.ndarray:
        arrays, node = self._arrays, 0
        given = (self._network.margins(inputs).argmax(), *inputs.person)
        while arrays["left"][node] > node:
            node = arrays["left" if given[arrays["feature"][node]] <= arrays["threshold"][node] else "right"][node]
        return np.log(arrays["counts"][node] + 1) - np.log(arrays["counts"][node] + 1).mean()


MEMBER_KINDS: dict[str, Callable[[Bundle], Model]] = {
    "vector-svm": VectorSvm,
    "perceptron": Perceptron,
    "volume-network": VolumeNetwork,
    "tree": Tree,
}


class CrossValidated:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.labels: list[str] = bundle.recipe["labels"]
        folds = [part for part in bundle.member_bundles() if part.name.startswith(FOLD_PREFIX)]
        self._members = [part.load(MEMBER_KINDS) for part in folds]
        self._arrays = bundle.arrays()

    def chances(self, inputs: Inputs) -> np.ndarray:
        """For each of HISTORIES, each label's chance among people like those who trained the model."""
        margins = np.mean([member.margins(inputs) for member in self._members], axis=0)
        given = [np.concatenate([margins, fact_values(inputs.person, history)]) for history in HISTORIES]
        logits = np.array(given) @ self._arrays["weights"] + self._arrays["bias"]
        if not np.isfinite(logits).all():
            raise UnusableImage(Message("The model {name} gave no number for this study", name=self.bundle.name))
        return softmax(logits)

    def margins(self, inputs: Inputs) -> np.ndarray:
        return np.log(self.chances(inputs)[HISTORIES.index(inputs.previous_tb)] + 1e-300)

    def evidence(self, inputs: Inputs) -> np.ndarray:
        """For each of HISTORIES, the log of how much the scan multiplies the odds of the second label."""
        ratios = np.log(self.chances(inputs) + 1e-9) - np.log(self._arrays["usual"])
        return ratios[:, 1] - ratios[:, 0]


def base_of(bundle: Bundle) -> Bundle | None:
    """The network whose features a cross-validated model reads."""
    return next((part for part in bundle.member_bundles() if not part.name.startswith(FOLD_PREFIX)), None)
