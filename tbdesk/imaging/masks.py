"""Lung masks that people drew: how they are stored, and laid over the computed ones."""

import io
from collections.abc import Mapping
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.discovery import describe_image
from tbdesk.imaging.film import Film
from tbdesk.imaging.reading import Image, read_film
from tbdesk.imaging.volume import Volume

DrawnMasks = Mapping[str, bytes]
"""By annotation field."""
CORRECTED = "The corrected lung mask was used"


def pack_mask(mask: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(mask, np.uint8))
    return bytes(imagecodecs.zstd_encode(buffer.getvalue(), level=1))


def unpack_mask(data: bytes) -> np.ndarray:
    return np.asarray(np.load(io.BytesIO(imagecodecs.zstd_decode(data))))


def import_mask(image: Image, path: Path) -> np.ndarray:
    """A user's mask file on the grid of `image`: 1 in a film's lungs; 1 and 2 in a CT's right and left."""
    source = describe_image(path)
    if isinstance(image, Volume) and source.kind == "volume":
        from tbdesk.imaging.ct.lungs import by_side  # SciPy and SimpleITK are slow to load.
        from tbdesk.imaging.volume_files import read_labels_onto

        return by_side(read_labels_onto(source.path, image.grid, image.voxels.shape))
    if source.kind != "unreadable" and not (isinstance(image, Film) and source.kind == "picture"):
        raise UnusableImage("A film's mask must be a picture, and a CT's a NIfTI, NRRD or MetaImage file")
    drawn = read_film(source).pixels
    assert isinstance(image, Film)
    rows, columns = image.pixels.shape
    if abs(drawn.shape[0] / drawn.shape[1] * columns / rows - 1) > 0.01:
        raise UnusableImage(f"The mask is {drawn.shape[1]} x {drawn.shape[0]} px, but the film is {columns} x {rows}")
    if not drawn.any():
        raise UnusableImage("The lung mask is empty")
    # Labels count from 1, while a picture's edges may be blurred by JPEG.
    inside = drawn > (drawn.max() / 2 if drawn.max() > 16 else 0)
    return cv2.resize(inside.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)


def ct_mask(volume: Volume, drawn: DrawnMasks) -> np.ndarray:
    """The user's whole mask or else the computed one, with corrected slices laid over it."""
    from tbdesk.imaging.ct.lungs import mask_lungs  # SciPy is slow to load.

    try:
        mask = unpack_mask(drawn[MASK]) if MASK in drawn else mask_lungs(volume)
    except UnusableImage:
        if not drawn:
            raise
        mask = np.zeros(volume.voxels.shape, np.uint8)
    for field, data in drawn.items():
        if field != MASK:
            mask[int(field.partition(":")[2])] = unpack_mask(data)
    return mask
