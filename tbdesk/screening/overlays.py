"""The pictures that explain a film's result: its lung mask and its heatmap."""

import cv2
import numpy as np

from tbdesk.domain.findings import Effect, Finding
from tbdesk.imaging.geometry import Overlay, resized
from tbdesk.models.chest import GRID_PX
from tbdesk.models.classifiers import MAP_PX, Opinion
from tbdesk.models.graph import sigmoid
from tbdesk.screening.analysers.lesions import field_of
from tbdesk.screening.examination import Examination

_SIGNS_OF_TB = ("shadowing", "effusion", "nodule", "cavity")


def heatmap(examination: Examination, tb: Opinion) -> Overlay | None:
    """Shows what the TB model saw, in the lungs and pleura only. A model that judges the whole film has none."""
    chest, maps = examination.chest, examination.opinion.maps
    kinds = [kind for kind in _SIGNS_OF_TB if kind in maps]
    if tb is examination.opinion and kinds:
        heat = np.max([_kept_to(field_of(kind, chest), maps[kind]) for kind in kinds], axis=0)
    elif tb.lesion_logits is not None:
        # Its one map does not tell fluid from lung, so it may leave the lungs only where the shipped ones see a sign.
        signs = [field_of(kind, chest) & (resized(maps[kind], GRID_PX) > 0) for kind in kinds]
        heat = _kept_to(np.any([chest.lung_field, *signs], axis=0), tb.lesion_logits)
    else:
        return None
    return examination.prepared.overlay(heat, examination.crop)


def affected_share(findings: tuple[Finding, ...], lungs: Overlay) -> float | None:
    """Returns the share of the lungs inside any outline, counting what an outline covers as lung."""
    looked_for = [finding for finding in findings if finding.effect is Effect.REVIEW]
    outlines = [region.outline for finding in looked_for for region in finding.regions]
    if not outlines:
        return 0.0 if looked_for and not any(finding.is_present for finding in looked_for) else None
    affected, corner, size = np.zeros_like(lungs.levels), lungs.box[:2], (lungs.box.width, lungs.box.height)
    for outline in outlines:
        points = np.subtract(outline, corner) / size * affected.shape[::-1]
        cv2.fillPoly(affected, [points.astype(np.int32)], (255,))
    return np.count_nonzero(affected) / np.count_nonzero(np.maximum(affected, lungs.levels) > 127)


def _kept_to(field: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return sigmoid(resized(logits, MAP_PX)) * resized(field.astype(np.float32), MAP_PX)
