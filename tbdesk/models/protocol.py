"""What every kind of model is given, and what it gives back."""

from typing import NamedTuple, Protocol

import numpy as np

from tbdesk.domain.study import Header
from tbdesk.imaging.geometry import Box

USUAL_AGE, AGE_SPREAD = 40, 20


def person_values(header: Header) -> np.ndarray:
    """Returns age and sex as numbers, each zero where it is not known."""
    age = 0 if header.age is None else (header.age - USUAL_AGE) / AGE_SPREAD
    return np.array([age, {"F": -1, "M": 1}.get(header.sex, 0)], np.float32)


class Inputs(NamedTuple):
    """All that a model may read of one study. Each kind takes what it needs."""

    values: np.ndarray
    """A prepared film, a prepared volume, or measurements."""
    person: np.ndarray = person_values(Header())
    crop: Box = Box()
    previous_tb: bool | None = None


class Model(Protocol):
    def margins(self, inputs: Inputs) -> np.ndarray:
        """Returns a number for each class, the highest for the likeliest. Those of a whole model are logits."""
