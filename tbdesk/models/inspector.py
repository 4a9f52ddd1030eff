"""Turns away what is not a frontal chest film, and sets right a film that lies turned or negative."""

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.geometry import POSES, Box, Pose
from tbdesk.imaging.preparation import Prepared
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import Graph, softmax

NOT_A_CHEST = len(POSES)
"""The network gives a logit for each pose, one for "not a chest film", and then the distance from chest films."""


class Inspector:
    def __init__(self, bundle: Bundle) -> None:
        self._graph = Graph(bundle)
        self._least_confidence = bundle.settings["least_confidence"]
        self._greatest_distance = bundle.settings["greatest_distance"]

    def upright(self, prepared: Prepared) -> Prepared:
        chances, distance = self._look(prepared)
        if 0 < (likeliest := int(chances.argmax())) < NOT_A_CHEST:
            prepared = prepared.corrected(POSES[likeliest])
            chances, distance = self._look(prepared)
        # The classes catch near misses, such as a lateral. The distance catches kinds that were never shown.
        if chances[0] < self._least_confidence or distance > self._greatest_distance:
            raise UnusableImage(Message("This does not look like a frontal chest film"))
        return prepared

    def _look(self, prepared: Prepared) -> tuple[np.ndarray, float]:
        output = self._graph.run(prepared.picture, Box())
        return softmax(output[:-1]), float(output[-1])


def pose_notes(pose: Pose) -> list[Message]:
    notes = []
    if pose.quarter_turns == 2:
        notes.append(Message("The film lies upside down and was scored upright"))
    elif pose.quarter_turns:
        notes.append(Message("The film lies on its side and was scored upright"))
    if pose.negative:
        notes.append(Message("The film is a negative and was scored as a positive"))
    return notes
