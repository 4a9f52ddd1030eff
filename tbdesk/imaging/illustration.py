"""A study as one colour picture, for a report."""

import cv2
import numpy as np

from tbdesk.domain.findings import Point
from tbdesk.domain.results import Cavity, Screened
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Overlay, halved
from tbdesk.imaging.reading import Image, Stack
from tbdesk.imaging.rendering import HEAT, greys
from tbdesk.imaging.volume import Volume

LONG_SIDE_PX = 1024
_AMBER = (255, 160, 30)
_BLUE = (0, 130, 255)
_TICK_PX = 9


def illustrate(
    image: Image, heatmap: Overlay | None, cavity: Cavity | None, result: Screened | None = None
) -> np.ndarray:
    """Returns an RGB picture in true proportions.

    A film shows the outlines of its lung findings, numbered from 1 in their order, or else its heatmap.
    A scan shows its widest possible cavity, ringed, or else its middle from the front.
    """
    if isinstance(image, Volume):
        film = _plane(image, cavity)
    else:
        film = image.films[len(image.films) // 2] if isinstance(image, Stack) else image
    extent = np.multiply(film.pixels.shape, film.spacing_mm or 1)
    rows, columns = np.maximum(1, np.rint(extent * LONG_SIDE_PX / extent.max())).astype(int).tolist()
    pixels = film.pixels
    while pixels.shape[0] >= 2 * rows and pixels.shape[1] >= 2 * columns:
        pixels = halved(pixels)
    shown = cv2.resize(greys(film, pixels, film.presets()[0]), (columns, rows), interpolation=cv2.INTER_CUBIC)
    picture = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB)
    if result and result.heart:
        for line in (result.heart.heart, result.heart.chest):
            _draw_measure(picture, _pixels_at(line, shown.shape))
    if result and any(finding.regions for finding in result.lung_findings):
        _draw_outlines(picture, result)
    elif heatmap:
        heat = cv2.LUT(cv2.cvtColor(heatmap.on_grid(shown.shape), cv2.COLOR_GRAY2RGB), HEAT[:, None, :3].copy())
        cover = cv2.LUT(heatmap.on_grid(shown.shape), HEAT[:, 3] / np.float32(255))
        picture = cv2.blendLinear(picture, heat, 1 - cover, cover)
    if cavity:
        down, across = np.multiply(cavity.place[1:], shown.shape) // film.pixels.shape
        radius = (cavity.diameter_mm / 2 + 8) * LONG_SIDE_PX / extent.max()
        cv2.circle(picture, (int(across), int(down)), int(radius), _AMBER, 2, cv2.LINE_AA)
    return picture


def _draw_measure(picture: np.ndarray, ends: np.ndarray) -> None:
    across, down = ends[1] - ends[0]
    tick = np.rint(np.array([down, -across]) * _TICK_PX / max(1, np.hypot(across, down))).astype(np.int32)
    cv2.polylines(picture, [ends, *(np.array([end - tick, end + tick]) for end in ends)], False, _BLUE, 2, cv2.LINE_AA)


def _draw_outlines(picture: np.ndarray, result: Screened) -> None:
    # Numbers stand for the names, which OpenCV could not draw in every script.
    for number, finding in enumerate(result.lung_findings, start=1):
        for region in finding.regions:
            outline = _pixels_at(region.outline, picture.shape)
            cv2.polylines(picture, [outline], True, _AMBER, 2, cv2.LINE_AA)
            # Kinds often share a place, so each takes another part of its outline.
            across, down = outline[(number - 1) * len(outline) // len(result.lung_findings)].tolist()
            cv2.circle(picture, (across, down), 15, _AMBER, cv2.FILLED, cv2.LINE_AA)
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(picture, str(number), (across - 7, down + 7), font, 0.7, (0, 0, 0), 2, cv2.LINE_AA)


def _pixels_at(points: tuple[Point, ...], shape: tuple[int, ...]) -> np.ndarray:
    return np.rint(np.multiply(points, (shape[1], shape[0]))).astype(np.int32)


def _plane(volume: Volume, cavity: Cavity | None) -> Film:
    up, back, across = volume.grid.spacing_mm
    if cavity:
        return Film(volume.voxels[cavity.place[0]], is_hu=volume.is_hu, spacing_mm=(back, across))
    coronal = np.ascontiguousarray(volume.voxels[::-1, volume.voxels.shape[1] // 2])
    return Film(coronal, is_hu=volume.is_hu, spacing_mm=(up, across))
