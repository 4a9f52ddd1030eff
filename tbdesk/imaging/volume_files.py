"""Scans and their masks as NIfTI, NRRD and MetaImage files."""

import contextlib
from pathlib import Path

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.files import write_whole
from tbdesk.domain.language import Message
from tbdesk.domain.study import Source
from tbdesk.imaging.film import workable
from tbdesk.imaging.formats.volumes import Voxels, encode_nifti, read_voxels
from tbdesk.imaging.formats.zips import opener, parts
from tbdesk.imaging.volume import Grid, Volume, as_hu, looks_like_hu

EMPTY_MASK = Message("The lung mask is empty")


def read_volume(source: Source) -> Volume:
    voxels, grid, is_oriented = _read(source)
    voxels = workable(voxels)
    is_hu = looks_like_hu(voxels)
    return Volume(grid.to_standard(as_hu(voxels) if is_hu else voxels), grid, is_hu, is_oriented)


def read_labels_onto(source: Source, grid: Grid, standard_shape: tuple[int, ...]) -> np.ndarray:
    """Returns a mask file on a scan's standard axes, wherever the two share a place in the patient."""
    from scipy import ndimage  # Slow to load.

    drawn, drawn_grid, _ = _read(source)
    labels = np.rint(np.clip(workable(drawn), 0, 255)).astype(np.uint8) if drawn.dtype != np.uint8 else drawn
    if not labels.any():
        raise UnusableImage(EMPTY_MASK)
    to_index = np.linalg.inv(drawn_grid.steps_mm.T)
    matrix, offset = to_index @ grid.steps_mm.T, to_index @ (grid.origin_mm - drawn_grid.origin_mm)
    placed = ndimage.affine_transform(
        labels, matrix, offset, grid.own_shape(standard_shape), order=0, mode="grid-constant"
    )
    if np.count_nonzero(placed) * grid.voxel_ml < 0.8 * np.count_nonzero(labels) * drawn_grid.voxel_ml:
        raise UnusableImage(Message("The mask does not lie on this scan: its position or size differs"))
    return grid.to_standard(placed)


def write_labels(labels: np.ndarray, grid: Grid, path: str) -> None:
    """Writes NIfTI on the scan's own grid, so that it lines up in any other program."""
    write_whole(Path(path), encode_nifti(grid.from_standard(labels), grid, path.lower().endswith(".gz")))


def _read(source: Source) -> Voxels:
    with opener(source) as open_part, contextlib.ExitStack() as stack:
        return read_voxels(source.path, [stack.enter_context(open_part(name)) for name in parts(source)])
