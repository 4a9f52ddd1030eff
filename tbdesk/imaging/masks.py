"""Lung masks that people drew: how they are stored, and laid over the computed ones."""

import contextlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np

from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message, as_message
from tbdesk.imaging.discovery import describe_image
from tbdesk.imaging.film import Film
from tbdesk.imaging.pictures import decode_colours
from tbdesk.imaging.reading import Image, plain_causes, read_bytes
from tbdesk.imaging.volume import Volume
from tbdesk.imaging.volume_files import EMPTY_MASK, read_labels_onto

DrawnMasks = Mapping[str, bytes]
"""By annotation field."""
CORRECTED = Message("The corrected lung mask was used")


class DamagedMask(UnusableImage):
    """A mask or a heatmap in the workspace cannot be read. It costs its own study, and no other."""


class ScanMasks(NamedTuple):
    """What screening drew on a scan. Both are packed, since a scan's masks are as large as the scan."""

    lungs: bytes
    """As computed, before anyone's corrections. Empty if none was computed."""
    lesions: bytes

    def lesion_labels(self) -> np.ndarray | None:
        """Returns `LESION_LABELS` on the scan's voxels."""
        with contextlib.suppress(DamagedMask):
            return unpack_mask(self.lesions)
        return None


def pack_mask(mask: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(mask, np.uint8))
    return bytes(imagecodecs.zstd_encode(buffer.getvalue(), level=1))


def unpack_mask(data: bytes) -> np.ndarray:
    try:
        return np.asarray(np.load(io.BytesIO(imagecodecs.zstd_decode(data))))
    except Exception as error:  # zstd and NumPy raise many kinds of error for damaged bytes.
        raise DamagedMask(Message("A stored mask is damaged; draw or load it again, or restore a backup")) from error


def import_mask(image: Image, path: Path) -> np.ndarray:
    """A user's mask file on the grid of `image`: 1 in a film's lungs; 1 and 2 in a CT's right and left."""
    source = describe_image(path)
    if source.kind == "unreadable":
        raise UnusableImage(as_message(source.problem))
    if isinstance(image, Volume) and source.kind == "volume":
        from tbdesk.imaging.ct.lungs import by_side  # SciPy is slow to load.

        with plain_causes():
            return by_side(read_labels_onto(source, image.grid, image.voxels.shape))
    if not (isinstance(image, Film) and source.kind == "picture"):
        raise UnusableImage(Message("A film's mask must be a picture, and a CT's a NIfTI, NRRD or MetaImage file"))
    with plain_causes():
        inside = _drawn_part(decode_colours(read_bytes(source)))
    rows, columns = image.pixels.shape
    if abs(inside.shape[0] / inside.shape[1] * columns / rows - 1) > 0.01:
        raise UnusableImage(
            Message(
                "The mask is {mask_columns} x {mask_rows} px, but the film is {columns} x {rows}",
                mask_columns=inside.shape[1],
                mask_rows=inside.shape[0],
                columns=columns,
                rows=rows,
            )
        )
    if not inside.any():
        raise UnusableImage(EMPTY_MASK)
    return cv2.resize(inside.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)


def _drawn_part(colours: np.ndarray) -> np.ndarray:
    """Whatever differs from the background, in any colour or grey. The background is what most of the edge has."""
    edge = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    background = np.median(edge, axis=0).astype(np.float32)
    contrast = np.abs(colours - background).max(axis=2)
    # JPEG and smoothing blur a lung's edge and speckle the ground beside it, so each lung is cut at half its own tone.
    side = max(3, min(contrast.shape) // 50)
    square = np.ones((side, side), np.uint8)
    faintest = contrast[(cv2.erode(contrast, square) > 0.9 * cv2.dilate(contrast, square)) & (contrast > 0)]
    if not faintest.size:
        return np.asarray(contrast > contrast.max() / 2)
    return np.asarray(contrast > np.percentile(faintest, 5) / 2)


def ct_mask(volume: Volume, drawn: DrawnMasks, stored: ScanMasks | None = None) -> np.ndarray:
    """Returns the user's whole mask or else the computed one, with corrected slices laid over it."""
    if MASK in drawn:
        return with_corrections(None, drawn)
    if stored and stored.lungs:
        with contextlib.suppress(DamagedMask):  # It can be computed again.
            return with_corrections(unpack_mask(stored.lungs), drawn)
    from tbdesk.imaging.ct.lungs import mask_lungs  # SciPy is slow to load.

    try:
        return with_corrections(mask_lungs(volume), drawn)
    except UnusableImage:
        if not drawn:
            raise
        return with_corrections(np.zeros(volume.voxels.shape, np.uint8), drawn)


def with_corrections(computed: np.ndarray | None, drawn: DrawnMasks) -> np.ndarray:
    """Lays corrected slices over `computed`, in place, or over the user's whole mask if there is one."""
    mask = unpack_mask(drawn[MASK]) if MASK in drawn else computed
    assert mask is not None
    for field, data in drawn.items():
        if field != MASK:
            mask[int(field.partition(":")[2])] = unpack_mask(data)
    return mask
