"""The models of a chest film: networks, SVMs and ensembles."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.domain.thresholds import logit
from tbdesk.imaging.geometry import Box, resized
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import Graph, recipe_input, sigmoid
from tbdesk.models.protocol import Inputs

HEATMAP_PX = 48
_TOP_SHARE = 0.025
OpenGraph = Callable[[Bundle], Graph]


@dataclass(frozen=True, eq=False)
class Opinion:
    logit: float
    lesion_logits: np.ndarray | None
    """Over the lung crop. A model that judges the film as a whole has none."""
    features: np.ndarray
    """What an SVM can be trained on."""
    members: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not np.isfinite(self.logit):
            raise UnusableImage(Message("The model gave no number for this film"))

    @property
    def score(self) -> float:
        return float(sigmoid(np.array(self.logit)))


class Classifier(ABC):
    """A model of a film, which can also say where it sees disease."""

    @abstractmethod
    def assess(self, picture: np.ndarray, crop: Box) -> Opinion: ...

    def margins(self, inputs: Inputs) -> np.ndarray:
        return np.array([0, self.assess(inputs.values, inputs.crop).logit])


def top_cells(cells: int, share: float = _TOP_SHARE) -> int:
    """Returns how many of the highest cells are averaged into a film's logit."""
    return max(1, round(cells * share))


def pooled(cell_logits: np.ndarray, share: float = _TOP_SHARE) -> np.ndarray:
    """Returns the mean of the highest cells, which lie along the last axis."""
    return np.sort(cell_logits)[..., -top_cells(cell_logits.shape[-1], share) :].mean(axis=-1)


class Network(Classifier):
    """Gives each cell of a grid a logit and then its features. A grid of one cell judges the whole film."""

    def __init__(self, bundle: Bundle, open_graph: OpenGraph = Graph) -> None:
        self._graph = open_graph(bundle)

    def cells(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        return self._graph.run(picture, crop)

    def assess(self, picture: np.ndarray, crop: Box) -> Opinion:
        grid = self.cells(picture, crop)
        cells = grid.reshape(-1, grid.shape[-1])
        features = cells[np.argsort(cells[:, 0])[-top_cells(len(cells)) :], 1:].mean(axis=0)
        lesion_logits = resized(grid[..., 0], HEATMAP_PX) if len(cells) > 1 else None
        return Opinion(self.film_logit(cells), lesion_logits, features)

    def film_logit(self, cells: np.ndarray) -> float:
        return float(pooled(cells[:, 0]))


class Rescaled(Network):
    """A network whose scores on the practice set's drawings are moved to where real films' would lie."""

    def __init__(self, bundle: Bundle, open_graph: OpenGraph = Graph) -> None:
        super().__init__(bundle, open_graph)
        self._gain, self._shift = bundle.settings["gain"], bundle.settings["shift"]

    def film_logit(self, cells: np.ndarray) -> float:
        return self._gain * super().film_logit(cells) + self._shift


class Adjusted(Network):
    """A network with a clinic's own corrections, to each cell's logit and to how the cells make the film's."""

    def __init__(self, bundle: Bundle, open_graph: OpenGraph = Graph) -> None:
        [network] = bundle.member_bundles()
        super().__init__(network, open_graph)
        self._arrays = bundle.arrays()

    def cells(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        grid = super().cells(picture, crop).copy()  # Other models may share it.
        grid[..., 0] += grid[..., 1:] @ self._arrays["weights"] + self._arrays["bias"]
        return grid

    def film_logit(self, cells: np.ndarray) -> float:
        arrays = self._arrays
        if "usual" not in arrays:  # Models that were tuned up to 0.2.1 correct only their cells.
            return super().film_logit(cells)
        return float(adjusted_logits(cells[:, 0], cells[:, 1:].mean(axis=0), arrays))


def adjusted_logits(cell_logits: np.ndarray, mean_features: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Judges each cell against what is usual there at the clinic, and adds what the whole film's features tell."""
    local = pooled((cell_logits - arrays["usual"]) * arrays["gains"], float(arrays["top_share"][0]))
    return local + mean_features @ arrays["film_weights"] + arrays["film_bias"][0]


class KernelMachine:
    def __init__(self, bundle: Bundle) -> None:
        self._recipe = bundle.recipe
        self._arrays = {name: array.astype(np.float32) for name, array in bundle.arrays().items()}
        self._lengths = np.einsum("ij,ij->i", self._arrays["support"], self._arrays["support"])

    def margins(self, features: np.ndarray) -> np.ndarray:
        arrays = self._arrays
        scaled = (features - arrays["mean"]) / arrays["scale"]
        similarity = kernel(self._recipe, arrays["support"] @ scaled, self._lengths + scaled @ scaled)
        return similarity @ arrays["weights"] + arrays["bias"]


class Svm(Classifier):
    """On another model's features, or on pixels."""

    def __init__(self, bundle: Bundle, open_graph: OpenGraph = Graph) -> None:
        self._recipe = bundle.recipe
        self._base = next((load_classifier(base, open_graph) for base in bundle.member_bundles()), None)
        self._machine = KernelMachine(bundle)

    def assess(self, picture: np.ndarray, crop: Box) -> Opinion:
        base = self._base.assess(picture, crop) if self._base else None
        features = base.features if base else recipe_input(self._recipe, picture, crop).ravel()
        return Opinion(float(self._machine.margins(features)[0]), base.lesion_logits if base else None, features)


def kernel(recipe: dict[str, Any], products: np.ndarray, summed_squares: np.ndarray) -> np.ndarray:
    """From dot products of vectors that are scaled to a mean squared length of 1."""
    match recipe["kernel"]:
        case "linear":
            return products
        case "polynomial":
            return (1 + products / 2) ** recipe["degree"]
        case "sigmoid":
            return np.tanh(products)
    return np.exp(2 * products - summed_squares)


def combined_logit(logits: Sequence[float], how: str) -> float:
    """Returns an ensemble's logit from its members'."""
    if how == "logit":
        return float(np.mean(logits))
    scores = sigmoid(np.array(logits))
    if how == "probability":
        return logit(float(scores.mean()))
    # A vote is over a half with a majority. The mean only orders films that have as many votes.
    return logit(float(((scores >= 0.5).sum() + scores.mean()) / (len(scores) + 1)))


class Ensemble(Classifier):
    def __init__(self, bundle: Bundle, open_graph: OpenGraph = Graph) -> None:
        self._members = {member.name: load_classifier(member, open_graph) for member in bundle.member_bundles()}
        self._combine = bundle.recipe["combine"]

    def assess(self, picture: np.ndarray, crop: Box) -> Opinion:
        opinions = [member.assess(picture, crop) for member in self._members.values()]
        scores = [opinion.score for opinion in opinions]
        heatmaps = [opinion.lesion_logits for opinion in opinions if opinion.lesion_logits is not None]
        return Opinion(
            combined_logit([opinion.logit for opinion in opinions], self._combine),
            np.mean(heatmaps, axis=0) if heatmaps else None,
            np.concatenate([opinion.features for opinion in opinions]),
            dict(zip(self._members, scores, strict=True)),
        )


FILM_KINDS: dict[str, Callable[..., Classifier]] = {
    "network": Network,
    "adjusted": Adjusted,
    "svm": Svm,
    "ensemble": Ensemble,
}


def load_classifier(bundle: Bundle, open_graph: OpenGraph = Graph) -> Classifier:
    """`open_graph` lets several models that hold the same network share it."""
    kinds = FILM_KINDS | {"rescaled": Rescaled}  # No bundle on disk has that kind.
    return bundle.load({kind: partial(make, open_graph=open_graph) for kind, make in kinds.items()})
