"""The pictures that explain a film's result: its lung mask and its heatmap."""

import cv2
import numpy as np

from tbdesk.domain.findings import Effect, Finding
from tbdesk.imaging.geometry import Overlay, resized
from tbdesk.models.chest import GRID_PX
from tbdesk.models.graph import sigmoid
from tbdesk.models.maps import MAP_PX
from tbdesk.screening.examination import Examination

_SIGNS_IN_LUNGS = ("shadowing", "nodule", "cavity")


def heatmap_of_findings(examination: Examination) -> Overlay:
    """Shows every sign of TB, in the lungs and pleura only."""
    chest, maps = examination.chest, examination.maps
    in_lungs = np.maximum.reduce([maps[kind] for kind in _SIGNS_IN_LUNGS])
    heat = np.maximum(_kept_to(chest.lung_field, in_lungs), _kept_to(chest.pleural_field, maps["effusion"]))
    return examination.prepared.overlay(heat, examination.crop)


def heatmap_of_model(examination: Examination, logits: np.ndarray) -> Overlay:
    """Shows a clinic's model's own map. That does not tell fluid from lung, so the shipped map of fluid is asked."""
    chest = examination.chest
    fluid = chest.pleural_field & (resized(examination.maps["effusion"], GRID_PX) > 0)
    return examination.prepared.overlay(_kept_to(chest.lung_field | fluid, logits), examination.crop)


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
