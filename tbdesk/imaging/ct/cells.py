"""A coarse grid of cubes, on which shapes are judged alike whatever the scan's own voxels are."""

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.imaging.volume import Volume

CELL_MM = 2.5
CROSS = ndimage.generate_binary_structure(3, 1)
BALL = ndimage.generate_binary_structure(3, 2)
"""7.5 mm across."""


class Cells:
    def __init__(self, volume: Volume) -> None:
        self._slices, rows, columns = volume.voxels.shape
        self._plane_size = columns, rows
        sizes_mm = np.multiply(volume.voxels.shape, volume.grid.spacing_mm)
        self.shape = tuple(np.maximum(1, np.rint(sizes_mm / CELL_MM)).astype(int).tolist())
        self.cell_ml = float(np.prod(sizes_mm / self.shape)) / 1000
        self.hu = self._shrunk(volume.voxels, cv2.INTER_AREA)

    def labels(self, mask: np.ndarray) -> np.ndarray:
        """Returns a mask of the scan on the cells."""
        return self._shrunk(mask, cv2.INTER_NEAREST_EXACT)

    def layer(self, z: int) -> int:
        """Returns the layer of cells that holds a slice."""
        return int((z + 0.5) * self.shape[0] / self._slices)

    def on_slice(self, plane: np.ndarray) -> np.ndarray:
        """Returns a layer of marked cells on a slice's own pixels, with a smooth edge."""
        return np.asarray(cv2.resize(plane.view(np.uint8) * np.uint8(255), self._plane_size) > 127)

    def place(self, cell: tuple[int, ...]) -> tuple[int, int, int]:
        """Returns the slice, row and column of a cell's middle."""
        sizes = (self._slices, *self._plane_size[::-1])
        z, y, x = (
            int((index + 0.5) * size / count) for index, size, count in zip(cell, sizes, self.shape, strict=True)
        )
        return z, y, x

    def _shrunk(self, planes: np.ndarray, how: int) -> np.ndarray:
        nearest = ((np.arange(self.shape[0]) + 0.5) * self._slices / self.shape[0]).astype(int)
        return np.stack([cv2.resize(planes[z], self.shape[:0:-1], interpolation=how) for z in nearest])


def box_around(mask: np.ndarray, margin: int) -> tuple[slice, ...]:
    [box] = ndimage.find_objects(mask.view(np.uint8))
    return grown(box, margin)


def grown(box: tuple[slice, ...], margin: int) -> tuple[slice, ...]:
    return tuple(slice(max(0, axis.start - margin), axis.stop + margin) for axis in box)
