"""One two-dimensional image, with what is needed to show and measure it."""

from dataclasses import dataclass

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message, tr
from tbdesk.domain.study import View
from tbdesk.imaging.windowing import CT_PRESETS, Curve, window_between

_SAMPLE_PX = 256
SHUTTERED = Message("The file's shutter hides much of the picture: export the film again without it")


@dataclass(frozen=True, eq=False)
class Film:
    pixels: np.ndarray
    """Rows by columns, before `slope` and `intercept`: a large film stays in its compact type."""
    slope: float = 1.0
    intercept: float = 0.0
    low_is_white: bool = False
    padding: tuple[float, float] | None = None
    """The range of `pixels` that lies outside the exposure."""
    curves: tuple[Curve, ...] = ()
    is_hu: bool = False
    spacing_mm: tuple[float, float] | None = None
    """Between rows, then between columns."""
    spacing_note: str = ""
    directions: tuple[str, str] | None = None
    """The patient's directions towards the right edge and the bottom edge, such as ("L", "F")."""
    view: View = ""
    under_overlay: np.ndarray | None = None
    """The pixels before the file's overlay planes were drawn on them, if it has any. A model reads these."""
    notes: tuple[Message, ...] = ()
    doubts: tuple[Message, ...] = ()
    """Why the file alone keeps the film from being called normal."""

    @property
    def is_mirrored(self) -> bool:
        """Whether the file says that the film is seen from the patient's back, however it is turned."""
        return self.directions in (("R", "F"), ("L", "H"), ("F", "L"), ("H", "R"))

    def values(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(pixels.astype(np.float32) * self.slope + self.intercept)

    def is_padding(self, pixels: np.ndarray) -> np.ndarray:
        if self.padding is None:
            return np.zeros(pixels.shape, bool)
        return (pixels >= self.padding[0]) & (pixels <= self.padding[1])

    def sample(self) -> np.ndarray:
        """An even sample of the values, without padding."""
        pixels = self.pixels[
            :: max(1, self.pixels.shape[0] // _SAMPLE_PX), :: max(1, self.pixels.shape[1] // _SAMPLE_PX)
        ]
        exposed = pixels[~self.is_padding(pixels)]
        return self.values(exposed if exposed.size else pixels.ravel())

    def presets(self) -> list[Curve]:
        """The curves to offer. The first is the default."""
        sample = self.sample()
        low, high = np.percentile(sample, (0.5, 99.5))
        automatic = window_between(float(low), float(high), tr("Automatic"))
        whole = window_between(float(sample.min()), float(sample.max()), tr("Full range"))
        return [*self.curves, *(CT_PRESETS if self.is_hu else ()), automatic, whole]


def workable(pixels: np.ndarray) -> np.ndarray:
    """The same values, in a type that OpenCV and the viewer's tables take."""
    if pixels.dtype.kind in "ui" and pixels.dtype.itemsize <= 2:
        return np.ascontiguousarray(pixels, np.int16 if pixels.dtype.kind == "i" else pixels.dtype.newbyteorder("="))
    if not np.isfinite(pixels).all():
        raise UnusableImage(Message("Some of the image's pixels are not numbers"))
    return np.ascontiguousarray(pixels, np.float32)
