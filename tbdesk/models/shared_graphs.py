"""Lets several models that hold the same network run it once for each film."""

import json

import numpy as np

from tbdesk.imaging.geometry import Box
from tbdesk.models.bundle import GRAPH, Bundle
from tbdesk.models.graph import Graph


class _RememberingGraph(Graph):
    _last: tuple[np.ndarray, Box, np.ndarray] | None = None

    def run(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        if not (self._last and self._last[0] is picture and self._last[1] == crop):
            self._last = picture, crop, super().run(picture, crop)
            self._last[2].flags.writeable = False
        return self._last[2]


class SharedGraphs:
    """Opens each network once. Its graphs belong to one thread."""

    def __init__(self) -> None:
        self._graphs: dict[tuple[str, str], Graph] = {}

    def open(self, bundle: Bundle) -> Graph:
        key = bundle.files.get(GRAPH, ""), json.dumps(bundle.recipe, sort_keys=True)
        if key not in self._graphs:
            self._graphs[key] = _RememberingGraph(bundle)
        return self._graphs[key]
