"""A study with the truth about it, to train a model or to measure one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tbdesk.domain.annotations import Lesion
from tbdesk.domain.study import Header, Source
from tbdesk.domain.tasks import NORMAL, TASKS
from tbdesk.evaluation.predictions import Predictions
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import WORKING_PX
from tbdesk.models.protocol import Inputs, person_values

_SIDE_LABELS = frozenset(label for task in TASKS.values() for label in task.side_labels)


@dataclass(frozen=True, eq=False)
class Example:
    study_id: str
    patient: str
    """Keeps a patient's studies on one side of every split. Once loaded, patients who share a copy have one name."""
    label: str
    source: Source | None = None
    age: float | None = None
    sex: str = ""
    previous_tb: bool | None = None
    lesions: tuple[Lesion, ...] = ()
    masks: dict[str, bytes] = field(default_factory=dict)
    """Corrected lung masks, by annotation field."""
    regions: tuple[float, ...] = ()
    """A scan's measurements, if screening has made them with these masks."""
    origin: Literal["test", "label", "reader"] = "label"
    """Says whether the label comes from a laboratory test, from an annotator, or from a reader who cleared the film."""

    # Loading fills in the rest.
    stored: Any = None
    """What a model reads, as an array or as the path of one. A film's array is in half precision."""
    crop: Box = field(default_factory=Box)
    packed_lesions: Any = None
    packed_lungs: Any = None

    @property
    def has_class(self) -> bool:
        """Is false of a film, such as one with healed TB, that teaches only through its boxes."""
        return self.label not in _SIDE_LABELS

    @property
    def is_abnormal(self) -> bool:
        return self.label != NORMAL

    @property
    def values(self) -> np.ndarray:
        values = np.load(self.stored) if isinstance(self.stored, Path) else self.stored
        return values.astype(np.float32) if values.dtype == np.float16 else values

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.values, self.person, self.crop, self.previous_tb)

    @property
    def person(self) -> np.ndarray:
        return person_values(Header(age=self.age, sex=self.sex))

    @property
    def lesion_mask(self) -> np.ndarray:
        return _unpacked(self.packed_lesions)

    @property
    def lung_mask(self) -> np.ndarray:
        return _unpacked(self.packed_lungs)


def truth_of(examples: Sequence[Example], classes: Sequence[str]) -> np.ndarray:
    return np.array([classes.index(example.label) for example in examples], int)


def predictions_of(examples: Sequence[Example], classes: Sequence[str], outputs: np.ndarray) -> Predictions:
    """Takes a column of outputs for each class, or for two classes one score for each example."""
    return Predictions(
        classes,
        truth_of(examples, classes),
        np.column_stack([1 - outputs, outputs]) if outputs.ndim == 1 else outputs,
        np.array([example.patient for example in examples], object),
        np.array([example.study_id for example in examples], object),
        np.array([np.nan if example.age is None else example.age for example in examples], float),
        np.array([example.sex for example in examples], object),
    )


def _unpacked(bits: np.ndarray | None) -> np.ndarray:
    shape = (WORKING_PX, WORKING_PX)
    return np.zeros(shape, np.float32) if bits is None else np.unpackbits(bits).reshape(shape).astype(np.float32)
