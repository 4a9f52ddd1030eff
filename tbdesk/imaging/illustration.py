"""A study as one colour picture, for a report."""

import cv2
import numpy as np

from tbdesk.domain.results import Cavity
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Overlay, halved
from tbdesk.imaging.reading import Image, Stack
from tbdesk.imaging.rendering import HEAT, greys
from tbdesk.imaging.volume import Volume

LONG_SIDE_PX = 1024
_RING = (255, 160, 30)


def illustrate(image: Image, heatmap: Overlay | None, cavity: Cavity | None) -> np.ndarray:
    """RGB, in true proportions. A scan shows its widest possible cavity, ringed, or else its middle from the front."""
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
    if heatmap:
        heat = cv2.LUT(cv2.cvtColor(heatmap.on_grid(shown.shape), cv2.COLOR_GRAY2RGB), HEAT[:, None, :3].copy())
        cover = cv2.LUT(heatmap.on_grid(shown.shape), HEAT[:, 3] / np.float32(255))
        picture = cv2.blendLinear(picture, heat, 1 - cover, cover)
    if cavity:
        down, across = np.multiply(cavity.place[1:], shown.shape) // film.pixels.shape
        radius = (cavity.diameter_mm / 2 + 8) * LONG_SIDE_PX / extent.max()
        cv2.circle(picture, (int(across), int(down)), int(radius), _RING, 2, cv2.LINE_AA)
    return picture


def _plane(volume: Volume, cavity: Cavity | None) -> Film:
    up, back, across = volume.grid.spacing_mm
    if cavity:
        return Film(volume.voxels[cavity.place[0]], is_hu=volume.is_hu, spacing_mm=(back, across))
    coronal = np.ascontiguousarray(volume.voxels[::-1, volume.voxels.shape[1] // 2])
    return Film(coronal, is_hu=volume.is_hu, spacing_mm=(up, across))
