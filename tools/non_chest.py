"""Pictures that are not frontal chest films, to teach the inspection step what to turn away."""

import cv2
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Box, resized
from tbdesk.imaging.volume import Volume
from tbdesk.imaging.windowing import Window
from tbdesk.training.augmentation import compressed, smooth_noise


def disguised(rng: Generator, picture: np.ndarray) -> Film:
    """At a random size, shape and JPEG quality, since in the public sets those give the kind away."""
    width = int(rng.integers(200, 700))
    size = (width, round(width * rng.uniform(0.75, 1.33)))
    reshaped = cv2.resize(np.clip(picture, 0, 1).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return Film(compressed(rng, reshaped))


def made_from_film(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """A radiograph's texture, without two whole lungs in their places."""
    size = picture.shape[0]
    choice = rng.random()
    if choice < 0.3:  # One side of the chest.
        side = Box(rng.uniform(0, 0.12), rng.uniform(0, 0.15), rng.uniform(0.42, 0.56), rng.uniform(0.75, 1))
        picture = _cut(picture[:, :: rng.choice([-1, 1])], side)
    elif choice < 0.55:  # One lung over the other, as a side view has them.
        left, right = (_cut(picture[:, ::step], Box(0, 0, rng.uniform(0.5, 0.62), 1)) for step in (1, -1))
        picture = (left + right[:, :: rng.choice([-1, 1])]) / 2
    elif choice < 0.65:  # The abdomen.
        return _cut(picture, Box(0, rng.uniform(0.68, 0.8), 1, 1))
    elif choice < 0.85:
        side_share = rng.uniform(0.15, 0.4)
        left_edge, top = rng.uniform(0, 1 - side_share, 2)
        picture = _cut(picture, Box(left_edge, top, left_edge + side_share, top + side_share))
    elif choice < 0.93:
        tiles = picture.reshape(4, size // 4, 4, size // 4).swapaxes(1, 2).reshape(16, size // 4, size // 4)
        return rng.permutation(tiles).reshape(4, 4, size // 4, size // 4).swapaxes(1, 2).reshape(size, size)
    else:
        return cv2.warpPolar(
            picture, (size, size), (size / 2, size / 2), size / 2, cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS
        )
    return picture * _outline(rng) if rng.random() < 0.6 else picture


def drawn(rng: Generator, size: int = 256) -> np.ndarray:
    """Noise, gradients, shapes and lines of text."""
    picture = 0.5 + smooth_noise(rng, int(2 ** rng.uniform(1, 8)), size) * rng.uniform(0.02, 0.25)
    ink = (np.clip(picture, 0, 1) * 255).astype(np.uint8)
    for _ in range(int(rng.choice([0, 2, 3, 8, 25]))):
        x, y, width, height = (int(value) for value in rng.integers(0, size, 4))
        grey = (int(rng.integers(256)),)
        match rng.integers(3):
            case 0:
                cv2.ellipse(ink, (x, y), (width // 3, height // 3), rng.uniform(0, 180), 0, 360, grey, -1)
            case 1:
                cv2.rectangle(ink, (x, y), (width, height), grey, int(rng.choice([-1, 2])))
            case _:
                cv2.putText(
                    ink, str(rng.integers(10**15)), (x // 4, y), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 1), grey
                )
    return ink.astype(np.float32) / 255


def ct_slice(rng: Generator, volume: Volume) -> np.ndarray:
    """In any plane. Coronal slices matter most: they show two lungs where a film has them."""
    axis = int(rng.choice([0, 1, 1, 2]))
    plane = np.take(volume.voxels, int(volume.voxels.shape[axis] * rng.uniform(0.3, 0.72)), axis)
    window = Window(-600, 1500) if rng.random() < 0.7 else Window(40, 400)
    margins = rng.uniform(0, 0.18, 4)
    return _cut(
        window.brightness(plane[::-1] if axis else plane),
        Box(margins[0], margins[1] / 2, 1 - margins[2], 1 - margins[3] / 2),
    )


def _cut(picture: np.ndarray, box: Box) -> np.ndarray:
    return resized(np.ascontiguousarray(picture[box.slices(picture.shape)]), 256)


def _outline(rng: Generator) -> np.ndarray:
    """A body's soft edge against the dark of the air."""
    body = np.zeros((256, 256), np.float32)
    centre = (int(rng.integers(110, 146)), int(rng.integers(140, 190)))
    cv2.ellipse(
        body, centre, (int(rng.integers(80, 135)), int(rng.integers(150, 220))), rng.uniform(-15, 15), 0, 360, (1,), -1
    )
    return cv2.GaussianBlur(body, (0, 0), rng.uniform(3, 14))
