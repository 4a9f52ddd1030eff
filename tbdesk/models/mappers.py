"""Chooses what draws the maps: the shipped network, or its stand-in for the drawn films of the practice set."""

from functools import partial

import numpy as np

from tbdesk.domain.findings import KINDS
from tbdesk.imaging.geometry import Box, resized
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import Network, OpenGraph
from tbdesk.models.maps import MAP_PX, Mapper, Maps

FOR_DRAWINGS = "maps-for-drawings"
"""No bundle on disk has this kind."""
_NOTHING = np.full((MAP_PX, MAP_PX), -10, np.float32)


class _DrawingMapper(Mapper):
    """The maps see disease all over any drawing. The first TB network tells the drawn lesion from the rest."""

    def __init__(self, bundle: Bundle, open_graph: OpenGraph) -> None:
        super().__init__(bundle, open_graph)
        self._network = Network(bundle.member_bundles()[0], open_graph)

    def maps(self, picture: np.ndarray, crop: Box) -> Maps:
        maps = {name: _NOTHING if name in KINDS else logits for name, logits in super().maps(picture, crop).items()}
        return maps | {"shadowing": resized(self._network.cells(picture, crop)[..., 0], MAP_PX)}


def load_mapper(bundle: Bundle, open_graph: OpenGraph) -> Mapper:
    kinds = {"maps": Mapper, FOR_DRAWINGS: _DrawingMapper}
    return bundle.load({kind: partial(make, open_graph=open_graph) for kind, make in kinds.items()})
