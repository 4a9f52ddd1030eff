"""NIfTI, NRRD and MetaImage files, through SimpleITK."""

import gzip
import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.files import replacing
from tbdesk.imaging.film import workable
from tbdesk.imaging.limits import check_size
from tbdesk.imaging.volume import Grid, Volume, as_hu, looks_like_hu

sitk.ProcessObject.SetGlobalWarningDisplay(False)


def read_volume(path: str) -> Volume:
    image, is_oriented = _read(path)
    direction = np.reshape(image.GetDirection(), (3, 3))
    grid = Grid(np.array(image.GetOrigin()), (direction * image.GetSpacing()).T[::-1])
    voxels = sitk.GetArrayFromImage(image)
    del image
    voxels = workable(voxels)
    is_hu = looks_like_hu(voxels)
    return Volume(grid.to_standard(as_hu(voxels) if is_hu else voxels), grid, is_hu, is_oriented)


def read_labels_onto(path: str, grid: Grid, standard_shape: tuple[int, ...]) -> np.ndarray:
    """A mask file on a scan's standard axes, wherever the two share a place in the patient."""
    image, _ = _read(path)
    scan = _image(np.zeros(standard_shape, np.uint8), grid)
    labels = sitk.Cast(sitk.Clamp(image, lowerBound=0, upperBound=255), sitk.sitkUInt8)
    placed = sitk.GetArrayFromImage(sitk.Resample(labels, scan, sitk.Transform(), sitk.sitkNearestNeighbor))
    drawn_mm3 = np.count_nonzero(sitk.GetArrayViewFromImage(labels)) * np.prod(labels.GetSpacing())
    if not drawn_mm3:
        raise UnusableImage("The lung mask is empty")
    if np.count_nonzero(placed) * np.prod(scan.GetSpacing()) < 0.8 * drawn_mm3:
        raise UnusableImage("The mask does not lie on this scan: its position or size differs")
    return grid.to_standard(placed)


def write_labels(labels: np.ndarray, grid: Grid, path: str) -> None:
    """On the scan's own grid, so that it lines up in any other program."""
    with replacing(Path(path)) as partial:
        try:
            sitk.WriteImage(_image(labels, grid), str(partial), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise OSError("the folder is read-only or full") from error


def _image(standard: np.ndarray, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(grid.from_standard(standard))
    steps = grid.steps_mm[::-1].T
    spacing = np.linalg.norm(steps, axis=0)
    image.SetOrigin(grid.origin_mm.tolist())
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    return image


def _read(path: str) -> tuple[sitk.Image, bool]:
    reader = sitk.ImageFileReader()
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        if len(size) < 3 or size[2] < 2 or np.prod(size[3:]) > 1 or reader.GetNumberOfComponents() > 1:
            raise UnusableImage("The file is not one three-dimensional grey scan")
        check_size(size[1], size[0], size[2])
        is_nifti = reader.HasMetaDataKey("qform_code")
        if is_nifti:
            _check_whole(path, reader)
        image = reader.Execute()
    except RuntimeError as error:
        raise UnusableImage("The scan's file is cut short or damaged") from error
    while image.GetDimension() > 3:
        image = image[..., 0]
    return image, not is_nifti or any(reader.GetMetaData(f"{form}form_code") != "0" for form in "qs")


def _check_whole(path: str, reader: sitk.ImageFileReader) -> None:
    """The NIfTI library fills what is missing with zeros, which in HU is water."""
    expected = (
        float(reader.GetMetaData("vox_offset")) + np.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    )
    with open(path, "rb") as file:
        held = file.seek(0, os.SEEK_END)
        if path.lower().endswith(".gz"):
            file.seek(-4, os.SEEK_END)
            # A gzip file ends with its length. One made of several parts does not, and has to be read through.
            if (held := int.from_bytes(file.read(), "little")) != expected:
                with gzip.open(path) as unpacked:
                    held = unpacked.seek(int(expected))
    if held < expected:
        raise UnusableImage("The scan's file is cut short")
