"""Tells when a film is cut off, rotated or badly exposed, and what to do better.

Each limit lies beyond 99% of the healthy adults' films in the training sets. `benchmarks/retake.py` measures them.
"""

import cv2
import numpy as np

from tbdesk.domain.language import Message
from tbdesk.imaging.geometry import Box
from tbdesk.models.lungs import Lungs

TOP_CUT_OFF = Message("The tops of the lungs are cut off: retake with the detector higher")
BASE_CUT_OFF = Message("The bases of the lungs are cut off: retake with the detector lower")
SIDE_CUT_OFF = Message("The side of a lung is cut off: retake with the person in the middle")
TILTED = Message("The chest leans to one side: retake with the person upright")
ROTATED = Message("The person seems rotated: retake with both shoulders against the detector")
TOO_DARK = Message("The lungs are too dark to read: retake with less exposure, or export the film again")
TOO_WHITE = Message("The film is too white to read: retake with more exposure, or export the film again")
GRAINY = Message("The film is very grainy: retake with more exposure")

_MOST_AT_AN_EDGE = 0.2  # Of the length of the picture's edge.
_MOST_TILT_DEGREES = 8
_USUAL_ASYMMETRY, _MOST_ASYMMETRY = 0.035, 0.18  # The aorta makes the left upper zone a little narrower.
_MOST_BLACK = 0.15  # Of the lungs' area.
_MOST_WHITE = 0.25  # Of the box around the lungs.
_MOST_NOISE = 0.06  # Of the contrast between the lungs and the mediastinum.
_NOISE_FILTER = np.array([[1, -2, 1], [-2, 4, -2], [1, -2, 1]], np.float32) / 6


def retake_advice(picture: np.ndarray, lungs: Lungs, is_misshapen: bool) -> tuple[Message, ...]:
    """Disease or a cover can change a lung's shape just as rotation does, and then the posture is not judged."""
    advice = _cut_off(lungs)
    if lungs.are_both_clear and not (advice or is_misshapen):
        advice += _posture(lungs)
    return (*advice, *_exposure(picture, lungs))


def _cut_off(lungs: Lungs) -> list[Message]:
    shares = lungs.shares
    edges = {
        TOP_CUT_OFF: (shares[1],),
        BASE_CUT_OFF: (shares[-2],),
        SIDE_CUT_OFF: (shares[:, 1], shares[:, -2]),
    }
    return [advice for advice, lines in edges.items() if any((line > 0.5).mean() > _MOST_AT_AN_EDGE for line in lines)]


def _posture(lungs: Lungs) -> list[Message]:
    right, left = lungs.right_and_left
    rows = np.flatnonzero(right.any(axis=1) & left.any(axis=1))
    if len(rows) < len(right) / 10:
        return []
    # One measure alone would take a high diaphragm or a small apex for a tilt.
    apices, walls = _slope_of_apices(right, left), _lean_of_walls(right, left, _part(rows, 0.15, 0.75))
    if apices * walls > 0 and abs(apices + walls) / 2 > _MOST_TILT_DEGREES:
        return [TILTED]
    # Rotation moves the mediastinum over one lung and off the other.
    right_area, left_area = (np.count_nonzero(lung[_part(rows, 0.1, 0.4)]) for lung in (right, left))
    asymmetry = (right_area - left_area) / (right_area + left_area)
    return [ROTATED] if abs(asymmetry - _USUAL_ASYMMETRY) > _MOST_ASYMMETRY else []


def _part(rows: np.ndarray, start: float, stop: float) -> np.ndarray:
    return rows[int(start * len(rows)) : int(stop * len(rows))]


def _slope_of_apices(right: np.ndarray, left: np.ndarray) -> float:
    """In degrees, clockwise."""
    apices = []
    for lung in (right, left):
        _, top, _, height = cv2.boundingRect(lung.view(np.uint8))
        widths = np.count_nonzero(lung[top : top + 1 + height // 5], axis=0)
        apices.append((np.average(np.arange(len(widths)), weights=widths), top))
    across, down = np.subtract(apices[1], apices[0])
    return float(np.degrees(np.arctan2(down, across)))


def _lean_of_walls(right: np.ndarray, left: np.ndarray, rows: np.ndarray) -> float:
    """In degrees, clockwise, of the line midway between the lungs' outer edges."""
    middles = (right[rows].argmax(axis=1) - left[rows, ::-1].argmax(axis=1)) / 2
    offsets = rows - rows.mean()
    return -float(np.degrees(np.arctan(offsets @ middles / (offsets @ offsets))))


def _exposure(picture: np.ndarray, lungs: Lungs) -> list[Message]:
    """The picture's range has been stretched, so what is left of a bad exposure is clipping or noise."""
    part = picture[lungs.box.slices(picture.shape)]
    inside = cv2.resize((lungs.shares > 0.5).view(np.uint8), part.shape[::-1], interpolation=cv2.INTER_NEAREST)
    box = Box.around(inside).slices(part.shape)
    chest, inside = part[box], inside[box]
    tones = chest[::4, ::4]
    in_lungs = tones[inside[::4, ::4] > 0]
    if not in_lungs.size:
        return []
    if (in_lungs < 0.01).mean() > _MOST_BLACK:
        return [TOO_DARK]
    if (tones > 0.99).mean() > _MOST_WHITE:
        return [TOO_WHITE]
    contrast = _tone_at(tones.ravel(), 0.9) - _tone_at(in_lungs, 0.1)
    noise = cv2.mean(np.abs(cv2.filter2D(chest, -1, _NOISE_FILTER)), inside)[0]
    return [GRAINY] if noise > _MOST_NOISE * contrast else []


def _tone_at(tones: np.ndarray, share: float) -> float:
    rank = int(share * len(tones))
    return float(np.partition(tones, rank)[rank])
