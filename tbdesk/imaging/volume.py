"""A scan on a regular grid, turned to one orientation whatever its file's was."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from tbdesk.domain.language import Message
from tbdesk.imaging.windowing import Curve

AIR_HU = -1024


def direction_letter(cosines: Sequence[float]) -> str:
    axis = int(np.argmax(np.abs(cosines)))
    return ("RL", "AP", "FH")[axis][bool(cosines[axis] > 0)]


@dataclass(frozen=True, eq=False)
class Grid:
    """Where a file's own voxels lie, in DICOM's patient coordinates (x left, y back, z head)."""

    origin_mm: np.ndarray
    steps_mm: np.ndarray
    """Three rows: the move from one slice, one row and one column to the next."""

    @property
    def _axes(self) -> tuple[int, ...]:
        """The file's axes that run most nearly along z, y and x."""
        unit = np.abs(self.steps_mm) / np.linalg.norm(self.steps_mm, axis=1, keepdims=True)
        return max(permutations(range(3)), key=lambda axes: unit[axes[0], 2] + unit[axes[1], 1] + unit[axes[2], 0])

    @property
    def _reversed(self) -> tuple[int, ...]:
        return tuple(place for place, axis in enumerate(self._axes) if self.steps_mm[axis, 2 - place] < 0)

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        """Along the standard axes. Between tilted slices it is the shortest distance, so that volumes hold."""
        z, y, x = (float(np.linalg.norm(self.steps_mm[axis])) for axis in self._axes)
        squareness = self.voxel_ml * 1000 / (z * y * x)
        return z * round(squareness, 6), y, x

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps_mm))) / 1000

    def own_shape(self, standard_shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(standard_shape[place] for place in np.argsort(self._axes))

    def to_standard(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.flip(array.transpose(self._axes), self._reversed))

    def from_standard(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.flip(array, self._reversed).transpose(np.argsort(self._axes)))


@dataclass(frozen=True, eq=False)
class Volume:
    voxels: np.ndarray
    """The standard axes: feet to head, front to back, the patient's right to left."""
    grid: Grid
    is_hu: bool
    is_oriented: bool = True
    curves: tuple[Curve, ...] = ()
    notes: tuple[Message, ...] = ()


def filled_slices(mask: np.ndarray) -> np.ndarray:
    """The heights at which a mask holds anything."""
    return np.flatnonzero(mask.reshape(len(mask), -1).max(axis=1))


def looks_like_hu(voxels: np.ndarray) -> bool:
    """A CT of a person has much air near -1000, and much soft tissue near 0."""
    sample = voxels[:: max(1, len(voxels) // 16), ::4, ::4]
    air, tissue = np.mean((sample >= -1100) & (sample < -700)), np.mean((sample > -200) & (sample < 200))
    return bool(air > 0.01 and tissue > 0.01)


def as_hu(values: np.ndarray) -> np.ndarray:
    """Whole numbers, with the padding outside the scan circle raised to air."""
    if values.dtype.kind == "f":
        values = np.rint(np.clip(values, AIR_HU, 32_767))
    elif values.dtype != np.int16:
        values = np.clip(values, AIR_HU, 32_767)
    hu = values.astype(np.int16, copy=False)
    return np.asarray(np.maximum(hu, AIR_HU, out=hu if hu.flags.writeable else None))
