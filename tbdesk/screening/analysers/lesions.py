"""Findings in the lungs and pleura, each scored and outlined on its own map from the shipped networks."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from tbdesk.domain.findings import KINDS, Finding, Region, Side
from tbdesk.domain.thresholds import logit
from tbdesk.imaging.geometry import resized
from tbdesk.models.bundle import FindingThresholds
from tbdesk.models.catalogue import ModelSet
from tbdesk.models.chest import GRID_PX
from tbdesk.models.graph import sigmoid
from tbdesk.models.maps import finding_logit
from tbdesk.screening.examination import Examination

_SIDES: tuple[Side, ...] = ("right", "left")
_MOST_REGIONS = 6
_SMALLEST_REGION_PX = 24
_MARGIN_LOGITS = 1.0
_OUTLINE_ERROR_PX = 0.7
_SMOOTHING_PX = 1.2  # On the map, whose grain would make an outline ragged.


class _Piece(NamedTuple):
    peak: float
    side: Side
    contour: np.ndarray
    inside: np.ndarray


class LesionAnalyser:
    def __init__(self, models: ModelSet) -> None:
        self._bundle = models.findings

    def analyse(self, examination: Examination) -> Iterator[Finding]:
        for kind in KINDS:
            if thresholds := self._bundle.findings.get(kind):
                score = float(sigmoid(np.array(finding_logit(examination.maps[kind]))))
                regions = _regions(examination, kind, thresholds) if score >= thresholds.score else ()
                yield Finding(kind, score, thresholds.score, regions, self._bundle.name)


def _regions(examination: Examination, kind: str, thresholds: FindingThresholds) -> tuple[Region, ...]:
    chest = examination.chest
    field = chest.pleural_field if KINDS[kind].is_pleural else chest.lung_field
    smooth = cv2.GaussianBlur(examination.maps[kind], (0, 0), _SMOOTHING_PX)
    logits = np.where(field, resized(smooth, GRID_PX), -np.inf)
    peak, least = float(logits.max()), logit(thresholds.score) - _MARGIN_LOGITS
    if peak < least:  # What was seen lies off the lungs, so it is given no place in them.
        return ()
    # A slight finding may never reach the usual level, and must still be pointed out.
    above = logits >= min(logit(thresholds.outline), peak - _MARGIN_LOGITS)
    pieces = []
    for side in _SIDES:
        mask = (above & chest.half(side)).view(np.uint8)
        for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            inside = cv2.drawContours(np.zeros_like(mask), [contour], 0, (1,), cv2.FILLED).view(bool)
            pieces.append(_Piece(float(logits[inside].max()), side, contour, inside))
    pieces.sort(key=lambda piece: -piece.peak)
    # Beside the strongest, a piece is shown only if it could nearly have been named by itself.
    others = [piece for piece in pieces[1:] if piece.peak >= least and piece.inside.sum() >= _SMALLEST_REGION_PX]
    return tuple(
        Region(side, chest.zone_of(inside), examination.on_film(_polygon(contour)))
        for _, side, contour, inside in [pieces[0], *others][:_MOST_REGIONS]
    )


def _polygon(contour: np.ndarray) -> np.ndarray:
    points = cv2.approxPolyDP(contour, _OUTLINE_ERROR_PX, closed=True)[:, 0] + 0.5
    if len(points) >= 3:
        return points
    left, top, width, height = cv2.boundingRect(contour)
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) + np.array([left, top])
