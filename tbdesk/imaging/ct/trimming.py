"""Takes the mediastinum, the large vessels and the chest wall out of a generous lung mask, and keeps its lesions.

Without contrast they have a lesion's density, so only shape and place tell them apart. Against the ribs, whatever is
thick is a lesion. Against the mediastinum and the diaphragm, and at the hilum, a lesion must also have air on most
sides of it, as a pit has and the aorta's groove has not.
"""

import cv2
import numpy as np
from scipy import ndimage

from tbdesk.imaging.ct.cells import BALL, CELL_MM, CROSS, box_around, grown

_AIR_HU = -400  # Halfway between lung and soft tissue.
_FAT_HU, _BONE_HU = -40, 200
_AROUND_MM = 12.5
_FREE_DEPTH_MM = 4.9
# Depth from the air, and the share of air around. A little of a hilum passes too, which is better than a lost lesion.
_ENCLOSED = ((8.5, 0.38), (7, 0.68))
_LEAST_REACH_MM = 12.5
_HILUM_MM = 70
# How far back, as a share of the lung's depth, the mediastinum reaches. On the left the aorta lies further back.
_MEDIASTINUM_DEPTH = {True: 0.68, False: 0.85}
_FRONT_TIP = 0.2  # Of the lung's depth. It lies against the ribs on two sides.
_MEDIAL = 0.35  # A surface faces the midline when this much of its normal points there.
_LARGEST_DENT_ML = 80
_ROUNDS, _INSIDE_CELLS, _SLACK_CELLS = 8, 0.7, 0.8
_MOST_CUT = 0.3  # Of a lesion. A small error in the surface would otherwise cost a flat one much of itself.
_APEX_SLACK_CELLS = 1.6  # The apex is more pointed than a quadric.


def trimmed(generous: np.ndarray, hu: np.ndarray, midline: float, is_right: bool) -> np.ndarray:
    """Returns the cells of one lung. `midline` is a column."""
    whole = np.zeros_like(generous)
    if not generous.any():
        return whole
    box = box_around(generous, 4)
    generous, hu, midline = generous[box], hu[box], midline - box[2].start
    air = generous & (hu < _AIR_HU)
    aerated = air | (generous & ndimage.binary_closing(air, BALL))  # With its small vessels.
    thick = ndimage.binary_opening(generous & ~air, BALL)
    lesions = _lesions(thick, air, hu, midline, is_right)
    lesions = ndimage.binary_dilation(lesions, BALL, iterations=2, mask=generous & ~air)  # With a cavity's thin wall.
    labels, _ = ndimage.label(lesions)
    for label, place in enumerate(ndimage.find_objects(labels), start=1):
        near = grown(place, 5)
        lesion = labels[near] == label
        lesions[near] &= ~(lesion & _beyond_the_pleura(lesion, aerated[near], is_right))
    whole[box] = aerated | _with_holes_filled(lesions, aerated)
    return whole


def _lesions(thick: np.ndarray, air: np.ndarray, hu: np.ndarray, midline: float, is_right: bool) -> np.ndarray:
    if not (thick.any() and air.any()):
        return thick
    depth_mm = ndimage.distance_transform_edt(~air, CELL_MM)
    around = ndimage.gaussian_filter(air.astype(np.float32), _AROUND_MM / CELL_MM, mode="constant", truncate=3)
    is_free = ~_is_central(around, air, midline, is_right)
    seeds = is_free & (depth_mm >= _FREE_DEPTH_MM) & (hu > _FAT_HU) & (hu < _BONE_HU)
    for least_depth_mm, least_air in _ENCLOSED:
        seeds |= (depth_mm >= least_depth_mm) & (around >= least_air)
    labels, _ = ndimage.label(thick)
    lesions = np.zeros_like(thick)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        patch = labels[box] == label
        if count := np.count_nonzero(starts := patch & seeds[box]):
            # A lesion that touches the hilum would run on along its vessels, so it reaches only as far as it is wide.
            reach_mm = max(_LEAST_REACH_MM, CELL_MM * count ** (1 / 3))
            lesions[box] |= patch & (ndimage.distance_transform_edt(~starts, CELL_MM) <= reach_mm)
    return lesions


def _is_central(around: np.ndarray, air: np.ndarray, midline: float, is_right: bool) -> np.ndarray:
    """The hilum, and whatever has its lung above it, as the diaphragm has, or to its side, as the mediastinum has."""
    up, back, left = np.gradient(around)
    length = np.sqrt(up**2 + back**2 + left**2)
    heights, depths = (
        (index - axis.start) / (axis.stop - axis.start)
        for index, axis in zip(np.ogrid[tuple(map(slice, air.shape))], box_around(air, 0)[:2], strict=False)
    )
    is_in_front = depths < _MEDIASTINUM_DEPTH[is_right]
    is_medial = (-left if is_right else left) > _MEDIAL * length
    is_near_midline = np.abs(np.arange(air.shape[2]) - midline) * CELL_MM < _HILUM_MM
    is_hilum = is_near_midline & (depths > 0.3) & is_in_front & (heights > 0.25) & (heights < 0.8)
    return np.asarray(
        (is_medial & is_in_front & (depths > _FRONT_TIP)) | is_hilum | ((up > 0.5 * length) & (heights < 0.5))
    )


def _beyond_the_pleura(lesion: np.ndarray, aerated: np.ndarray, is_right: bool) -> np.ndarray:
    """Carries the lung's surface on across a dent, as a quadric through the edge of the lung around it."""
    nothing = np.zeros_like(lesion)
    shell = ndimage.binary_dilation(lesion, CROSS) & ~lesion
    if lesion.sum() * CELL_MM**3 / 1000 > _LARGEST_DENT_ML or not 0.1 < aerated[shell].mean() < 0.85:
        return nothing
    outwards = np.argwhere(shell & ~aerated).mean(axis=0) - np.argwhere(shell & aerated).mean(axis=0)
    is_edge = ndimage.binary_dilation(aerated, CROSS) & ~ndimage.binary_erosion(aerated, CROSS, border_value=1)
    edge = np.argwhere(is_edge & ndimage.binary_dilation(lesion, BALL, iterations=2))
    if len(edge) < 30 or not outwards.any():
        return nothing
    axes = np.linalg.svd(outwards[None])[2]
    axes[0] = outwards / np.linalg.norm(outwards)
    if (axes[0, 2] if is_right else -axes[0, 2]) > _MEDIAL:  # The mediastinum's surface is too uneven to carry on.
        return nothing
    middle = edge.mean(axis=0)

    def terms(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        height, u, v = axes @ (points - middle).T
        return np.column_stack([u * u + height**2 / 2, v * v + height**2 / 2, u * v, u, v, np.ones(len(u))]), height

    # The dent's own wall lies inside the surface, and is left out round by round.
    features, heights = terms(edge)
    is_kept = ~ndimage.binary_erosion(lesion | aerated, BALL)[tuple(edge.T)]
    weights = np.zeros(6)
    for _ in range(_ROUNDS):
        if is_kept.sum() < 20:
            return nothing
        weights = np.linalg.lstsq(features[is_kept], heights[is_kept], rcond=None)[0]
        is_kept = heights - features @ weights > -_INSIDE_CELLS
    features, heights = terms(np.argwhere(lesion))
    beyond = np.zeros_like(lesion)
    excess = heights - features @ weights
    slack = _SLACK_CELLS + _APEX_SLACK_CELLS * max(0, axes[0, 0]) ** 4
    beyond[lesion] = excess > max(slack, np.quantile(excess, 1 - _MOST_CUT))
    return beyond


def _with_holes_filled(lesions: np.ndarray, aerated: np.ndarray) -> np.ndarray:
    """Fills what a large consolidation encloses in a slice. The diaphragm's dome is ringed by air, and stays out."""
    for plane, lung in zip(lesions, aerated, strict=True):
        if plane.any():
            holes = (ndimage.binary_fill_holes(plane | lung) & ~plane & ~lung).view(np.uint8)
            count, labels = cv2.connectedComponents(holes, connectivity=4)
            for label in range(1, count):
                hole = labels == label
                if plane[ndimage.binary_dilation(hole) & ~hole].mean() > 0.5:
                    plane |= hole
    return lesions
