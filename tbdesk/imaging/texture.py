"""A picture as the modality paper sees it: 227 px a side, and six features."""

import cv2
import numpy as np

from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import halved
from tbdesk.imaging.reading import Image, Stack
from tbdesk.imaging.volume import Volume

SIDE_PX = 227
_CO_OCCURRENCE_LEVELS = 8


def small_picture(image: Image) -> np.ndarray:
    """In the file's own values, bright where it is shown bright. A series gives its middle slice."""
    if isinstance(image, Volume):
        image = Film(image.voxels[len(image.voxels) // 2])
    film = image.films[len(image.films) // 2] if isinstance(image, Stack) else image
    pixels = film.pixels
    while min(pixels.shape) >= 3 * SIDE_PX:
        pixels = halved(pixels)
    values = cv2.resize(film.values(pixels), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)
    return values.max() - values if film.low_is_white else values


def unit_range(picture: np.ndarray) -> np.ndarray:
    low, high = np.percentile(picture, (0.5, 99.5))
    return np.clip((picture - low) / (high - low + 1e-6), 0, 1).astype(np.float32)


def six_features(picture: np.ndarray) -> np.ndarray:
    """Median, entropy, area over Otsu's threshold, and the contrast, energy and homogeneity of neighbours."""
    greys = np.rint(unit_range(picture) * 255).astype(np.uint8)
    shares = np.bincount(greys.ravel()) / greys.size
    entropy = -(shares[shares > 0] * np.log2(shares[shares > 0])).sum()
    area = cv2.threshold(greys, 0, 1, cv2.THRESH_OTSU)[1].mean()
    count = _CO_OCCURRENCE_LEVELS
    levels = greys // (256 // count)
    pairs = np.bincount((levels[:, :-1] * count + levels[:, 1:]).ravel(), minlength=count**2) / levels[:, 1:].size
    gaps = np.abs(np.subtract.outer(np.arange(count), np.arange(count))).ravel()
    return np.array([np.median(picture), entropy, area, pairs @ gaps**2, pairs @ pairs, pairs @ (1 / (1 + gaps))])
