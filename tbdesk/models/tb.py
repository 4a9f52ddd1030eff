"""TB models. Each gives a logit for every cell of the lung crop, which is both its heatmap and its score."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tbdesk.imaging.geometry import Box, resized
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import Graph, sigmoid

HEATMAP_PX = 48
_TOP_SHARE = 0.025


def top_cells(cells: int) -> int:
    """How many of the highest cells are averaged into a film's logit."""
    return max(1, round(cells * _TOP_SHARE))


@dataclass(frozen=True, eq=False)
class Opinion:
    logit: float
    lesion_logits: np.ndarray
    members: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return float(sigmoid(np.array(self.logit)))


class TbModel(Protocol):
    def assess(self, picture: np.ndarray, crop: Box) -> Opinion: ...


class LesionNetwork:
    def __init__(self, bundle: Bundle) -> None:
        self._graph = Graph(bundle)

    def assess(self, picture: np.ndarray, crop: Box) -> Opinion:
        cells = self._graph.run(picture, crop)[..., 0]
        highest = np.sort(cells, axis=None)[-top_cells(cells.size) :]
        return Opinion(float(highest.mean()), resized(cells, HEATMAP_PX))


class Ensemble:
    """The mean of its members' logits."""

    def __init__(self, bundle: Bundle) -> None:
        self._members = {member.name: load_tb_model(member) for member in bundle.member_bundles()}

    def assess(self, picture: np.ndarray, crop: Box) -> Opinion:
        opinions = {name: member.assess(picture, crop) for name, member in self._members.items()}
        return Opinion(
            float(np.mean([opinion.logit for opinion in opinions.values()])),
            np.mean([opinion.lesion_logits for opinion in opinions.values()], axis=0),
            {name: opinion.score for name, opinion in opinions.items()},
        )


def load_tb_model(bundle: Bundle) -> TbModel:
    return Ensemble(bundle) if bundle.members else LesionNetwork(bundle)
