"""How one study is being looked at: its window, its slices, and what lies over it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tbdesk.domain.findings import Finding, HeartRatio
from tbdesk.domain.language import to_translate
from tbdesk.domain.results import Cavity
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Overlay
from tbdesk.imaging.reading import Image, Stack, shape_of
from tbdesk.imaging.rendering import Filter
from tbdesk.imaging.volume import Volume
from tbdesk.imaging.windowing import CT_PRESETS, Curve

AXIAL, CORONAL, SAGITTAL = range(3)
PLANE_NAMES = (to_translate("Axial"), to_translate("Coronal"), to_translate("Sagittal"))
Slab = Literal["none", "mip", "minip"]
SLABS: dict[Slab, str] = {
    "none": to_translate("Single slice"),
    "mip": to_translate("MIP"),
    "minip": to_translate("MinIP"),
}
_DIRECTIONS = (("L", "P"), ("L", "F"), ("P", "F"))


class Viewing:
    """A film is a study with one axial slice."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.shape = shape_of(image)
        self.is_volume = isinstance(image, Volume)
        self.cursor = [size // 2 for size in self.shape] if self.is_volume else [0, 0, 0]
        self.chosen_curve: Curve | None = None
        self.is_inverted = False
        self.filter: Filter = "none"
        self.slab: Slab = "none"
        self.slab_mm = 10.0
        self.mask: np.ndarray | None = None
        """Slices by rows by columns."""
        self.heatmap: Overlay | None = None
        self.lesions: np.ndarray | None = None
        """A scan's ground glass and consolidation, labelled 1 and 2."""
        self.findings: Sequence[Finding] = ()
        self.heart: HeartRatio | None = None
        self.large_heart_from: float | None = None
        """The ratio that counts as large. There is none for a child or an AP film."""
        self.cavities: Sequence[tuple[Cavity, bool]] = ()
        """The candidates that have not been dismissed, each with whether it has been accepted."""
        self._presets: dict[int, list[Curve]] = {}
        self._films: dict[int, tuple[object, Film]] = {}

    @property
    def presets(self) -> list[Curve]:
        index = 0 if self.is_volume else self.cursor[AXIAL]
        if index not in self._presets:
            presets = self.film(AXIAL).presets()
            # A chest scan opens on the lung window, and 1, 2 and 3 mean the same in every scan.
            self._presets[index] = sorted(presets, key=lambda curve: self.is_volume and curve not in CT_PRESETS)
        return self._presets[index]

    @property
    def curve(self) -> Curve:
        return self.chosen_curve or self.presets[0]

    def reset(self) -> None:
        self.chosen_curve, self.is_inverted, self.filter, self.slab = None, False, "none", "none"

    def go_to(self, axis: int, index: int) -> None:
        self.cursor[axis] = min(max(index, 0), self.shape[axis] - 1)

    def film(self, axis: int) -> Film:
        """The same object for as long as it shows the same pixels."""
        image = self.image
        if not isinstance(image, Volume):
            return image.films[self.cursor[AXIAL]] if isinstance(image, Stack) else image
        state = (self.cursor[axis], self.slab, self.slab_mm)
        if self._films.get(axis, (None,))[0] != state:
            self._films[axis] = state, self._cut(image, axis)
        return self._films[axis][1]

    def plane_of(self, labels: np.ndarray, axis: int) -> np.ndarray:
        """Cuts `mask` or `lesions` where the plane on show cuts the study."""
        return np.ascontiguousarray(_upright(labels.swapaxes(0, axis)[self.cursor[axis]], axis))

    def in_plane(self, axis: int, voxel: Sequence[int]) -> tuple[float, float]:
        """Returns where a voxel lies in the plane's pixels."""
        down, across = (other for other in range(3) if other != axis)
        row = voxel[down] if axis == AXIAL else self.shape[down] - 1 - voxel[down]
        return voxel[across] + 0.5, row + 0.5

    def distance_mm(self, axis: int, voxel: Sequence[int]) -> float:
        """Returns how far a scan's voxel is from the plane on show."""
        assert isinstance(self.image, Volume)
        return abs(voxel[axis] - self.cursor[axis]) * self.image.grid.spacing_mm[axis]

    def move_crosshair(self, axis: int, x: float, y: float) -> None:
        down, across = (other for other in range(3) if other != axis)
        self.go_to(across, int(x))
        self.go_to(down, int(y) if axis == AXIAL else self.shape[down] - 1 - int(y))

    def _cut(self, volume: Volume, axis: int) -> Film:
        spacing, index = volume.grid.spacing_mm, self.cursor[axis]
        reach = 0 if self.slab == "none" else round((self.slab_mm / spacing[axis] - 1) / 2)
        # Copied first, since reducing across a volume's memory order is many times slower.
        slab = np.ascontiguousarray(volume.voxels.swapaxes(0, axis)[max(0, index - reach) : index + reach + 1])
        plane = slab.min(axis=0) if self.slab == "minip" else slab.max(axis=0)
        between_rows, between_columns = (spacing[other] for other in range(3) if other != axis)
        return Film(
            np.ascontiguousarray(_upright(plane, axis)),
            curves=volume.curves,
            is_hu=volume.is_hu,
            spacing_mm=(between_rows, between_columns),
            directions=_DIRECTIONS[axis] if volume.is_oriented else None,
        )


def _upright(plane: np.ndarray, axis: int) -> np.ndarray:
    """Takes a plane of `swapaxes(0, axis)`, and puts the head at the top."""
    return plane if axis == AXIAL else (plane.T if axis == SAGITTAL else plane)[::-1]
