"""Takes dense disease back into a lung. A threshold leaves it out, and against the pleura it is a dent, not a hole."""

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.imaging.ct.cells import CELL_MM

_DISC_MM = 24
_LESION_DEPTH_MM = 4.5
_BULGE_MM = 10
_HILUM_MM = 50
# How far back, as a share of the lung's depth, the mediastinum reaches. On the left the aorta lies further back.
_MEDIASTINUM_DEPTH = {"right": 0.6, "left": 0.75}
_FAT_HU, _BONE_HU = -30, 200


def with_dense_tissue(lung: np.ndarray, hu: np.ndarray, midline: int) -> np.ndarray:
    whole = np.zeros_like(lung)
    if not lung.any():
        return whole
    margin = round(_BULGE_MM / CELL_MM) + 1
    box = tuple(
        slice(max(0, axis.start - margin), axis.stop + margin) for axis in ndimage.find_objects(lung.view(np.uint8))[0]
    )
    lung, hu, midline = np.ascontiguousarray(lung[box]), hu[box], midline - box[2].start

    # A lesion is a pit, which a disc closes in two planes or three. The aorta and the spine lie in grooves,
    # which close in one; the heart and the diaphragm are wider than the disc.
    soft = (hu > _FAT_HU) & (hu < _BONE_HU)
    votes = sum(_closed_along(lung, axis) for axis in range(3))
    filled = (np.asarray(votes) >= 2) | _large_lesions(lung, soft, midline)

    # Closing cuts straight across a dent, but the pleura curves on behind it.
    depth_mm = ndimage.distance_transform_edt(~lung, CELL_MM)
    lesions = filled & (depth_mm > _LESION_DEPTH_MM) & (hu > _FAT_HU)
    if lesions.any():
        filled |= (soft | (depth_mm <= CELL_MM)) & (ndimage.distance_transform_edt(~lesions, CELL_MM) <= _BULGE_MM)
    whole[box] = lung | (ndimage.uniform_filter(filled.astype(np.float32), 3) > 0.45)
    return whole


def _closed_along(lung: np.ndarray, axis: int) -> np.ndarray:
    radius = _DISC_MM / CELL_MM
    pad = int(radius) + 2
    closed = np.zeros(lung.shape, np.uint8)
    for plane, result in zip(np.moveaxis(lung, axis, 0), np.moveaxis(closed, axis, 0), strict=True):
        if plane.any():
            outside = cv2.copyMakeBorder((~plane).view(np.uint8), pad, pad, pad, pad, cv2.BORDER_CONSTANT, value=(1,))
            near = cv2.distanceTransform(outside, cv2.DIST_L2, 5) <= radius
            result[:] = cv2.distanceTransform(near.view(np.uint8), cv2.DIST_L2, 5)[pad:-pad, pad:-pad] > radius
    return closed


def _large_lesions(lung: np.ndarray, soft: np.ndarray, midline: int) -> np.ndarray:
    """Dents too wide for the disc: those that open towards the ribs, and those with lung above and below."""
    hulls, costal = np.zeros(lung.shape, np.uint8), np.zeros(lung.shape, np.uint8)
    centre = np.array([midline, lung.shape[1] / 2])
    for plane, hull, dents in zip(lung.view(np.uint8), hulls, costal, strict=True):
        contours, _ = cv2.findContours(plane, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        if not contours:
            continue
        cv2.fillConvexPoly(hull, cv2.convexHull(np.vstack(contours)), (1,))
        outline = max(contours, key=len)[:, 0]
        corners = np.sort(cv2.convexHull(outline, returnPoints=False).ravel())
        for start, stop in zip(corners, [*corners[1:], corners[0] + len(outline)], strict=True):
            if stop - start > 8:
                dent = outline.take(np.arange(start, stop + 1), axis=0, mode="wrap")
                mouth, chord = (dent[0] + dent[-1]) / 2, dent[-1] - dent[0]
                outwards, away = np.array([-chord[1], chord[0]]), mouth - centre
                faces_ribs = outwards @ away > 0.6 * np.linalg.norm(outwards) * np.linalg.norm(away)
                if faces_ribs and abs(away[0]) * CELL_MM > _HILUM_MM / 2:
                    cv2.fillPoly(dents, [dent], (1,))
    between = np.logical_or.accumulate(lung) & np.logical_or.accumulate(lung[::-1])[::-1]
    depth = _MEDIASTINUM_DEPTH["left" if 2 * midline < lung.shape[2] else "right"]
    beside_spine = (np.arange(lung.shape[1]) > depth * lung.shape[1])[:, None] & soft
    return np.asarray(
        costal.view(bool) | (between & (beside_spine | (hulls.view(bool) & ~_mediastinum(lung, midline))))
    )


def _mediastinum(lung: np.ndarray, midline: int) -> np.ndarray:
    """What lies between the midline and the lung, with no lung in its way."""
    outwards = 1 if 2 * midline < lung.shape[2] else -1
    passed_lung = np.logical_or.accumulate(lung[..., ::outwards], axis=2)[..., ::outwards]
    is_central = np.abs(np.arange(lung.shape[2]) - midline) * CELL_MM < _HILUM_MM
    return np.asarray(~passed_lung & (lung.any(axis=2, keepdims=True) | is_central))
