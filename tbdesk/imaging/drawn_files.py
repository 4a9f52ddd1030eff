"""Writes phantoms in the forms that clinics have their images in."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from tbdesk.imaging.phantoms import CT_SPACING_MM
from tbdesk.imaging.volume import Grid
from tbdesk.imaging.volume_files import write_labels


def picture(path: Path, pixels: np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def dataset(pixels: np.ndarray | None, **tags: Any) -> Dataset:
    made = Dataset()
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    made.SpecificCharacterSet = "ISO_IR 192"
    made.SOPClassUID = uid.ComputedRadiographyImageStorage
    made.SOPInstanceUID = uid.generate_uid()
    made.Modality = "CR"
    if pixels is not None:
        made.Rows, made.Columns = pixels.shape[-2:]
        made.SamplesPerPixel, made.PhotometricInterpretation = 1, "MONOCHROME2"
        made.BitsAllocated = made.BitsStored = 8 * pixels.itemsize
        made.HighBit = tags.get("BitsStored", made.BitsStored) - 1
        made.PixelRepresentation = int(pixels.dtype.kind == "i")
        made.PixelData = pixels.tobytes()
    for keyword, value in tags.items():
        if keyword == "PixelPaddingValue":
            made.add_new(keyword, "SS" if value < 0 else "US", value)
        else:
            setattr(made, keyword, value)
    return made


def dicom(
    path: Path, pixels: np.ndarray | None, syntax: uid.UID | None = None, frame: bytes | None = None, **tags: Any
) -> Path:
    made = dataset(pixels, **tags)
    if syntax:
        made.file_meta.TransferSyntaxUID = syntax
    if frame:
        made.PixelData = encapsulate([frame])
        made["PixelData"].VR, made["PixelData"].is_undefined_length = "OB", True
    path.parent.mkdir(parents=True, exist_ok=True)
    made.save_as(path, enforce_file_format=True)
    return path


def ct_slice(path: Path, plane: np.ndarray, z_mm: float, **tags: Any) -> Path:
    usual: dict[str, Any] = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "SeriesInstanceUID": "1.2.3",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [0, 0, z_mm],
        "PixelSpacing": list(CT_SPACING_MM[1:]),
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
    }
    return dicom(path, np.ascontiguousarray(plane), **usual | tags)


def ct_series(folder: Path, hu: np.ndarray, prefix: str = "", **tags: Any) -> list[Path]:
    """Named out of order."""
    names = np.random.default_rng(1).permutation(len(hu))
    return [
        ct_slice(folder / f"{prefix}{names[z]}.dcm", plane, z * CT_SPACING_MM[0], **tags) for z, plane in enumerate(hu)
    ]


def volume_file(path: Path, voxels: np.ndarray, orientation: str = "LPS") -> Path:
    """Writes NIfTI. `orientation` gives the patient's direction along a row, down a column and through the slices."""
    steps = np.zeros((3, 3))
    for axis, letter in enumerate(reversed(orientation)):
        along, is_positive = divmod("RLAPIS".index(letter), 2)
        steps[axis, along] = CT_SPACING_MM[2 - along] * (1 if is_positive else -1)
    far_corner = (np.array(voxels.shape[::-1]) - 1) * CT_SPACING_MM[::-1]
    write_labels(voxels, Grid(np.where(steps.sum(axis=0) < 0, far_corner, 0), steps), str(path))
    return path
