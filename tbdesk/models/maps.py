"""Fine maps of each kind of finding, and of the lungs and the heart, drawn from the shipped TB networks' features."""

from collections.abc import Mapping

import numpy as np

from tbdesk.imaging.geometry import Box
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import Network, OpenGraph
from tbdesk.models.graph import Graph

MAP_PX = 96
TOP_POINTS = 92
"""A finding's logit is the mean of this many of its map's highest points, which is 1% of them."""
Maps = Mapping[str, np.ndarray]
"""Logits over the lung crop, by the kind of finding or the organ."""


class Mapper:
    def __init__(self, bundle: Bundle, open_graph: OpenGraph = Graph) -> None:
        self._networks = [Network(member, open_graph) for member in bundle.member_bundles()]
        self._graph, self._names = Graph(bundle), bundle.maps

    def maps(self, picture: np.ndarray, crop: Box) -> Maps:
        cells = np.concatenate([network.cells(picture, crop).ravel() for network in self._networks])
        return dict(zip(self._names, self._graph.invoke(cells), strict=True))


def finding_logit(logits: np.ndarray) -> float:
    """Returns the film's logit for the finding that a map shows."""
    return float(np.partition(logits.ravel(), -TOP_POINTS)[-TOP_POINTS:].mean())
