"""Stacks DICOM slices into a volume."""

import functools
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.dicom.frames import Frame
from tbdesk.imaging.film import Film
from tbdesk.imaging.limits import check_size
from tbdesk.imaging.volume import AIR_HU, Grid, Volume, looks_like_hu
from tbdesk.jobs.cores import core_count

_FEWEST_SLICES = 3
_SAME_PLACE_MM = 0.02
_UNEVEN_SHARE = 0.1
_WIDEST_FILLED_GAP_MM = 10.5


class NotAVolume(UnusableImage):
    """The images can still be shown one by one."""


def stack(frames: Sequence[Frame]) -> Volume:
    slices = _main_stack(frames)
    along_row, down_column = np.reshape(slices[0].cosines, (2, 3))
    normal = np.cross(along_row, down_column)
    spacing, _ = slices[0].spacing_mm()
    if spacing is None or not 0.9 < np.linalg.norm(normal) < 1.1:
        raise NotAVolume(Message("The slices do not give their pixel size and direction"))
    slices, positions = _one_at_each_place(slices, normal)
    heights = (positions - positions[0]) @ normal
    even_heights, notes = _even_heights(heights)

    # A tilted gantry slides each slice along its own plane.
    shifts_px = (positions - positions[0]) @ np.array([down_column / spacing[0], along_row / spacing[1]]).T
    corner_px = shifts_px.min(axis=0)
    shifts_px -= corner_px
    if shifts_px.max() < 0.5:
        shifts_px[:] = corner_px[:] = 0
    else:
        notes.append(Message("The gantry tilt was corrected"))
    rows, columns = (int(size) for size in slices[0].shape + np.ceil(shifts_px.max(axis=0)))
    check_size(rows, columns, max(len(slices), len(even_heights)))

    first, is_tilted = slices[0].film(), shifts_px.any()
    voxels = np.empty((len(slices), rows, columns), np.int16 if first.is_hu else np.float32)

    def place(index: int) -> None:
        film = slices[index].values() if index else first
        if not is_tilted:
            _put_values(film, first.is_hu, voxels[index])
            return
        plane = np.empty(film.pixels.shape, voxels.dtype)
        _put_values(film, first.is_hu, plane)
        shift = np.array([[1, 0, shifts_px[index, 1]], [0, 1, shifts_px[index, 0]]])
        voxels[index] = cv2.warpAffine(plane, shift, (columns, rows), borderValue=(AIR_HU if first.is_hu else 0,))

    with ThreadPoolExecutor(core_count()) as threads:
        list(threads.map(place, range(len(slices))))
    steps = np.array([normal * even_heights[1], down_column * spacing[0], along_row * spacing[1]])
    grid = Grid(positions[0] + corner_px @ steps[1:], steps)
    standard = grid.to_standard(_resampled(voxels, heights, even_heights))
    return Volume(standard, grid, first.is_hu and looks_like_hu(standard), curves=first.curves, notes=tuple(notes))


def _put_values(film: Film, is_hu: bool, plane: np.ndarray) -> None:
    if film.pixels.shape != plane.shape:
        raise ValueError("The slice is not the size that its header gives")
    if not is_hu:
        plane[:] = film.values(film.pixels)
        return
    cv2.addWeighted(film.pixels, film.slope, film.pixels, 0, film.intercept, plane, cv2.CV_16S)
    np.maximum(plane, _air(plane.shape), out=plane)  # Against one number, NumPy is ten times slower.
    if film.padding and film.values(np.array(film.padding)).max() > AIR_HU:
        plane[film.is_padding(film.pixels)] = AIR_HU


@functools.lru_cache(1)
def _air(shape: tuple[int, ...]) -> np.ndarray:
    return np.full(shape, AIR_HU, np.int16)


def _main_stack(frames: Sequence[Frame]) -> list[Frame]:
    """The most frames that share a size and a direction, which leaves out localizers and dose reports."""
    placed = [
        frame for frame in frames if len(frame.cosines) == 6 and len(frame.position_mm) == 3 and not frame.is_localizer
    ]
    if len(placed) < _FEWEST_SLICES:
        if all(frame.is_localizer for frame in frames):
            raise NotAVolume(Message("A localizer (scout) image, not a scan"))
        raise NotAVolume(
            _too_few(len(frames)) if len(frames) < _FEWEST_SLICES else Message("The slices do not give their positions")
        )
    cosines = np.array([frame.cosines for frame in placed])
    layouts = [(frame.shape, tuple(direction.round(1))) for frame, direction in zip(placed, cosines, strict=True)]
    chosen = layouts.index(Counter(layouts).most_common(1)[0][0])
    parallel = np.abs(cosines - cosines[chosen]).max(axis=1) < 0.01
    kept = [frame for frame, fits in zip(placed, parallel, strict=True) if fits and frame.shape == placed[chosen].shape]
    if len(kept) < max(_FEWEST_SLICES, len(placed) / 2):
        raise NotAVolume(Message("The images of this series differ in size or direction, so they are not one scan"))
    return kept


def _one_at_each_place(slices: list[Frame], normal: np.ndarray) -> tuple[list[Frame], np.ndarray]:
    positions = np.array([frame.position_mm for frame in slices])
    order = np.argsort(positions @ normal, kind="stable")
    is_new = np.diff(positions[order] @ normal, prepend=-np.inf) > _SAME_PLACE_MM
    kept = order[is_new]
    if len(kept) < _FEWEST_SLICES:
        raise NotAVolume(_too_few(len(kept)))
    repeats = np.flatnonzero(~is_new)
    differing = sum(not _are_copies(slices[order[place - 1]], slices[order[place]]) for place in repeats)
    if differing > len(kept) / 4:
        raise NotAVolume(Message("The series holds different images at the same places; export one phase of it"))
    return [slices[index] for index in kept], positions[kept]


def _are_copies(first: Frame, second: Frame) -> bool:
    return np.array_equal(first.values().pixels, second.values().pixels)


def _even_heights(heights: np.ndarray) -> tuple[np.ndarray, list[Message]]:
    gaps = np.diff(heights)
    usual = float(np.median(gaps))
    if np.abs(gaps - usual).max() <= _UNEVEN_SHARE * usual:
        return np.linspace(0, heights[-1], len(heights)), []
    if gaps.max() > max(_WIDEST_FILLED_GAP_MM, 2.1 * usual):
        raise NotAVolume(
            Message(
                "Slices are missing: there is a gap of {gap:.0f} mm, where {usual:.3g} mm is usual",
                gap=gaps.max(),
                usual=usual,
            )
        )
    count = round(heights[-1] / usual) + 1
    check_size(1, 1, count)
    return np.linspace(0, heights[-1], count), [
        Message("Slices are missing or uneven; gaps of up to {gap:.3g} mm were interpolated", gap=gaps.max())
    ]


def _resampled(voxels: np.ndarray, heights: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if len(wanted) == len(heights) and np.abs(wanted - heights).max() < wanted[1] / 4:
        return voxels
    even = np.empty((len(wanted), *voxels.shape[1:]), voxels.dtype)
    for index, place in enumerate(np.interp(wanted, heights, np.arange(len(heights)))):
        below = min(int(place), len(heights) - 2)
        even[index] = cv2.addWeighted(voxels[below], 1 - (place - below), voxels[below + 1], place - below, 0)
    return even


def _too_few(count: int) -> Message:
    if count == 1:
        return Message("A single slice, not a whole scan")
    return Message("Only {count} slices, not a whole scan", count=count)
