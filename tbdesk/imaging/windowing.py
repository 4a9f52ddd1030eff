"""Curves from pixel values to screen greys. Only a file's own curve ever reaches a model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tbdesk.domain.language import to_translate

Function = Literal["LINEAR", "LINEAR_EXACT", "SIGMOID"]


@dataclass(frozen=True)
class Window:
    """The VOI functions of DICOM PS3.3 C.11.2."""

    level: float
    width: float
    name: str = "Custom"
    function: Function = "LINEAR_EXACT"

    def brightness(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1."""
        offsets = values.astype(np.float32) - self.level
        if self.function == "SIGMOID":
            return np.asarray(0.5 + 0.5 * np.tanh(2 * offsets / self.width))
        if self.function == "LINEAR":
            return np.clip((offsets + 0.5) / max(self.width - 1, 1e-6) + 0.5, 0, 1)
        return np.clip(offsets / self.width + 0.5, 0, 1)


@dataclass(frozen=True, eq=False)
class TableCurve:
    """A VOI LUT, with entries from 0 to 1, laid over the values from level - width/2 to level + width/2."""

    level: float
    width: float
    name: str
    entries: np.ndarray

    def brightness(self, values: np.ndarray) -> np.ndarray:
        position = Window(self.level, self.width).brightness(values) * (len(self.entries) - 1)
        return np.asarray(self.entries[np.rint(position).astype(np.intp)])


Curve = Window | TableCurve

CT_PRESETS = (
    Window(-600, 1500, to_translate("Lung")),
    Window(40, 400, to_translate("Mediastinum")),
    Window(350, 2000, to_translate("Bone")),
)


def window_between(low: float, high: float, name: str) -> Window:
    return Window((low + high) / 2, (high - low) or 1.0, name)
