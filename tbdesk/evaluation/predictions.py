"""A model's answers beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each array has a row for each study."""

    classes: Sequence[str]
    truth: np.ndarray
    """Each study's place in `classes`."""
    outputs: np.ndarray
    """Has a column for each class. The highest of a row is the model's verdict."""
    patients: np.ndarray
    study_ids: np.ndarray
    ages: np.ndarray
    """NaN where the age is not known."""
    sexes: np.ndarray

    @classmethod
    def of_scores(cls, positive: Sequence[float], negative: Sequence[float]) -> "Predictions":
        """Makes predictions of two classes from bare scores, each of a patient of its own."""
        scores = np.array([*positive, *negative], float)
        count, names = len(scores), np.arange(len(scores)).astype(str)
        truth, outputs = (np.arange(count) < len(positive)).astype(int), np.column_stack([1 - scores, scores])
        return cls(("negative", "positive"), truth, outputs, names, names, np.full(count, np.nan), np.full(count, ""))

    def __len__(self) -> int:
        return len(self.truth)

    def where(self, rows: np.ndarray) -> "Predictions":
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def joined(self, other: "Predictions") -> "Predictions":
        return Predictions(
            self.classes, *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in _ARRAYS)
        )

    @property
    def scores(self) -> np.ndarray:
        """The positive class's column, where there are two classes."""
        return self.outputs[:, 1]

    @property
    def is_positive(self) -> np.ndarray:
        return self.truth == 1

    @property
    def positive_scores(self) -> np.ndarray:
        return self.scores[self.is_positive]

    @property
    def negative_scores(self) -> np.ndarray:
        return self.scores[~self.is_positive]

    def patient_counts(self) -> list[int]:
        """Returns how many patients there are of each class."""
        return [len(set(self.patients[self.truth == place])) for place in range(len(self.classes))]


_ARRAYS = [field.name for field in fields(Predictions)[1:]]
