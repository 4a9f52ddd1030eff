"""The model's own outlines, as lesions that an annotator can accept and then correct."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from tbdesk.domain.annotations import LESION_KINDS, Lesion
from tbdesk.domain.findings import Finding

_LESION_KINDS = {"shadowing": "consolidation"}
_TOLERANCE = 0.015  # Of an outline's length. It leaves few enough corners to move by hand.
_SAME_PLACE = 0.4


class Proposal(NamedTuple):
    lesion: Lesion
    title: str


def proposals(findings: Iterable[Finding], width: int, height: int, drawn: Sequence[Lesion]) -> list[Proposal]:
    """Leaves out an outline where a lesion of its kind is drawn already, or where it was accepted as another kind."""
    found = []
    for finding in findings:
        kind = _LESION_KINDS.get(finding.kind, finding.kind if finding.kind in LESION_KINDS else "other")
        for region in finding.regions:
            lesion = Lesion(kind, _simplified(np.clip(region.outline, 0, 1) * (width, height)))
            is_drawn = any(
                other.points == lesion.points or (other.kind == kind and _overlap(lesion, other) > _SAME_PLACE)
                for other in drawn
            )
            if lesion.area and not is_drawn:
                found.append(Proposal(lesion, finding.describe_region(region)))
    return found


def _simplified(points: np.ndarray) -> tuple[tuple[float, float], ...]:
    contour = points.astype(np.float32)
    corners = cv2.approxPolyDP(contour, _TOLERANCE * cv2.arcLength(contour, True), True).reshape(-1, 2)
    return tuple((round(x, 1), round(y, 1)) for x, y in (corners if len(corners) > 2 else contour).tolist())


def _overlap(first: Lesion, second: Lesion) -> float:
    """Returns the intersection over union of their bounding boxes."""
    one, other = np.reshape(first.bounds, (2, 2)), np.reshape(second.bounds, (2, 2))
    shared = np.prod(np.maximum(np.minimum(one[1], other[1]) - np.maximum(one[0], other[0]), 0))
    return float(shared / (np.prod(one[1] - one[0]) + np.prod(other[1] - other[0]) - shared or 1))
