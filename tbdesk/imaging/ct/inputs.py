"""From a CT to a 3D network's input, as the two CT papers do it. Training and screening both come through here."""

from typing import Literal

import cv2
import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.geometry import resized
from tbdesk.imaging.volume import AIR_HU, Volume, filled_slices

VolumePreparation = Literal["masked-slices", "lung-box", "lung-box-any-size"]
_BACKGROUND_HU = -300
_CLEAN_UP_PX = (100, 1000)  # In a slice of 512 px.
_BRIGHTEST_HU = 400
_WIDEST_LUNGS_MM = 400


def volume_levels(volume: Volume, mask: np.ndarray, preparation: str, size_px: int, slices: int) -> np.ndarray:
    """8-bit, so that many can be cached."""
    if preparation == "masked-slices":
        return _masked_slices(volume.voxels, filled_slices(mask), size_px, slices)
    return _lung_box(volume, mask, size_px, slices, is_fitted=preparation == "lung-box")


def volume_input(levels: np.ndarray) -> np.ndarray:
    """With a mean of zero."""
    scaled = levels.astype(np.float32) / 64
    scaled -= scaled.mean()
    return scaled[..., None]


def centred(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Padded with zeros or cropped, evenly at both ends of each axis."""
    result = np.zeros(shape, array.dtype)
    kept = np.minimum(shape, array.shape)
    target, source = (
        tuple(slice((size - count) // 2, (size + count) // 2) for size, count in zip(sizes, kept, strict=True))
        for sizes in (shape, array.shape)
    )
    result[target] = array[source]
    return result


def threshold_mask(plane: np.ndarray) -> np.ndarray:
    """The first paper's lungs: what lies under -300 HU inside the body, without small holes and objects."""
    tissue = plane >= _BACKGROUND_HU
    for area in _CLEAN_UP_PX:
        smallest = area * plane.size / 512**2
        tissue = _large_parts(~_large_parts(~tissue, smallest), smallest)
    tissue = _large_parts(tissue, np.count_nonzero(tissue) / 5)  # The table is hollow too.
    around = cv2.copyMakeBorder((~tissue).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(1,))
    return cv2.floodFill(around, None, (0, 0), (0,))[1][1:-1, 1:-1] > 0


def _large_parts(mask: np.ndarray, smallest: float) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return mask & (stats[:, cv2.CC_STAT_AREA] >= smallest).take(labels.astype(np.intp))


def _masked_slices(voxels: np.ndarray, lung_heights: np.ndarray, size_px: int, slices: int) -> np.ndarray:
    # The paper's slices were 2.5 mm of 512 px. Thinner ones are skipped, or the crop would be a sliver of the lungs.
    planes = []
    for plane in voxels[lung_heights[0] : lung_heights[-1] + 1 : max(1, len(lung_heights) // slices)]:
        levels = np.clip((plane - np.float32(AIR_HU)) * (255 / (_BRIGHTEST_HU - AIR_HU)), 0, 255)
        planes.append(np.rint(resized(levels * threshold_mask(plane), size_px)).astype(np.uint8))
    return centred(np.stack(planes), (slices, size_px, size_px))


def _lung_box(volume: Volume, mask: np.ndarray, size_px: int, slices: int, is_fitted: bool) -> np.ndarray:
    """The box fills a cube of `size_px` by `size_px` by `slices`; if it is not fitted, a cube of 400 mm would."""
    left, top, width, height = cv2.boundingRect(mask.max(axis=0))
    heights = filled_slices(mask)
    box = np.s_[heights[0] : heights[-1] + 1, top : top + height, left : left + width]
    voxels, inside = volume.voxels[box], mask[box]
    size_mm = np.multiply(voxels.shape, volume.grid.spacing_mm)
    cube = np.array([slices, size_px, size_px])
    depth, rows, columns = np.ceil(cube * size_mm / (size_mm.max() if is_fitted else _WIDEST_LUNGS_MM) - 1e-6).astype(
        int
    )
    # Scanners differ most in their darkest values, so all under the lungs' median is taken as noise. The background
    # is set one under that floor, as the paper sets it one under the second-smallest value.
    floor = float(np.median(voxels[::2][inside[::2] > 0]))
    if floor >= _BRIGHTEST_HU:
        raise UnusableImage(Message("The lung mask lies on bone"))
    planes = np.empty((len(voxels), rows * columns), np.float32)
    for plane, lungs, shrunk in zip(voxels, inside, planes, strict=True):
        levels = np.clip(1 + (plane - np.float32(floor)) * np.float32(254 / (_BRIGHTEST_HU - floor)), 1, 255)
        shrunk[:] = cv2.resize(levels * (lungs > 0), (columns, rows), interpolation=cv2.INTER_AREA).ravel()
    how = cv2.INTER_AREA if depth < len(planes) else cv2.INTER_LINEAR
    fitted = np.rint(cv2.resize(planes, (rows * columns, depth), interpolation=how)).astype(np.uint8)
    fitted = fitted.reshape(depth, rows, columns)
    return centred(fitted, tuple(cube)) if is_fitted else fitted
