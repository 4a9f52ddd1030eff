"""Random changes that stand for other machines, exposures and patients. Pictures run from 0 to 1."""

import cv2
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.geometry import Box


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Generator, cells: int, size_px: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (size_px, size_px), interpolation=cv2.INTER_CUBIC)


def moved(
    rng: Generator, planes: list[np.ndarray], degrees: float, zoom: tuple[float, float] = (1, 1), shift: float = 0
) -> list[np.ndarray]:
    """One flip, tilt, zoom, stretch and shift for a picture and its masks."""
    size = planes[0].shape[0]
    centre = np.full(2, (size - 1) / 2)
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(-degrees, degrees), _log_uniform(rng, *zoom))[:, :2]
    stretch = _log_uniform(rng, 0.88, 1.14) if shift else 1.0
    linear = linear @ np.diag([rng.choice([-1, 1]) * stretch, 1 / stretch])
    matrix = np.column_stack([linear, centre - linear @ centre + rng.uniform(-shift, shift, 2) * size])
    border = cv2.BORDER_REPLICATE if rng.random() < 0.5 else cv2.BORDER_CONSTANT
    picture = cv2.warpAffine(planes[0], matrix, (size, size), borderMode=border)
    return [picture, *(cv2.warpAffine(plane, matrix, (size, size)) for plane in planes[1:])]


def jittered(rng: Generator, box: Box, share: float) -> Box:
    steps = rng.uniform(-share, share, 4) * (box.width, box.height, box.width, box.height)
    return Box(*(np.add(box, steps)).tolist()).clipped()


def retoned(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """Another machine's tone curve, processing, scatter, sharpness and noise."""
    size = picture.shape[0]
    picture = np.clip(picture, 0, 1)
    if rng.random() < 0.8:
        picture = picture ** _log_uniform(rng, 0.5, 2.0)
    if rng.random() < 0.35:  # Film and screen have an S-shaped response.
        picture = _unit_range(np.tanh((picture - rng.uniform(0.35, 0.7)) * rng.uniform(1.5, 4.0)))
    if rng.random() < 0.5:  # Digital machines even out large areas, and scatter does the reverse.
        broad = cv2.resize(cv2.GaussianBlur(cv2.resize(picture, (64, 64)), (0, 0), rng.uniform(1, 6)), (size, size))
        picture = _unit_range(picture - broad * rng.uniform(-0.9, 0.55))
    if rng.random() < 0.15:
        clahe = cv2.createCLAHE(rng.uniform(1, 3), (int(rng.integers(2, 9)),) * 2)
        picture = clahe.apply((picture * 255).astype(np.uint8)).astype(np.float32) / 255
    if rng.random() < 0.6:
        blurred = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.6, 2.5) * size / 512 + 0.1)
        picture = picture + (picture - blurred) * (rng.uniform(0, 1.8) if rng.random() < 0.55 else -rng.uniform(0.3, 1))
    if rng.random() < 0.4:
        picture = picture + smooth_noise(rng, 3, size) * rng.uniform(0, 0.05)
    if rng.random() < 0.4:
        picture = picture + rng.standard_normal(picture.shape, np.float32) * rng.uniform(0, 0.025)
    picture = _unit_range(picture)
    return compressed(rng, picture) if rng.random() < 0.25 else picture


def rich(rng: Generator, planes: list[np.ndarray], crop: Box) -> tuple[list[np.ndarray], Box]:
    """All of the above for a picture and its masks, with where its crop now lies."""
    picture = lettered(rng, planes[0]) if rng.random() < 0.3 else planes[0]
    region = np.zeros_like(picture)
    region[crop.slices(region.shape)] = 1
    picture, *masks, region = moved(rng, [picture, *planes[1:], region], degrees=11)
    # A tilted box has a larger box around it, which `grown` takes back on average.
    crop = Box() if rng.random() < 0.05 else jittered(rng, Box.around(region > 0.5).grown(-0.03), 0.07)
    return [retoned(rng, picture), *masks], crop


def noisy(rng: Generator, picture: np.ndarray, chance: float, deviation: float) -> np.ndarray:
    return picture + rng.standard_normal(picture.shape, np.float32) * deviation if rng.random() < chance else picture


def compressed(rng: Generator, picture: np.ndarray) -> np.ndarray:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))]
    data = cv2.imencode(".jpg", (picture * 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE), np.float32) / 255


def lettered(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """A side marker near an upper corner, so that its style says nothing about the hospital."""
    size = picture.shape[0]
    ink = np.zeros(picture.shape, np.uint8)
    origin = (int(size * rng.choice([0.02, 0.75]) + size * rng.uniform(0, 0.15)), int(size * rng.uniform(0.04, 0.18)))
    text = str(rng.choice(["L", "R", "PA", "AP", "ERECT", "PORTABLE"]))
    cv2.putText(ink, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size / 512 * rng.uniform(0.5, 1.2), (255,), 2)
    return np.maximum(picture, ink.astype(np.float32) / 255)


def with_opacity(rng: Generator, picture: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Whitens part of a lung, so that a segmenter learns to keep diseased lung."""
    size = picture.shape[0]
    inside = np.argwhere(lungs > 0.5)
    if not len(inside):
        return picture
    row, column = inside[rng.integers(len(inside))]
    patch = np.zeros_like(picture)
    axes = (int(size * rng.uniform(0.04, 0.18)), int(size * rng.uniform(0.04, 0.3)))
    cv2.ellipse(patch, (int(column), int(row)), axes, rng.uniform(-30, 30), 0, 360, (1,), -1)
    patch = cv2.GaussianBlur(patch, (0, 0), size * rng.uniform(0.01, 0.04)) * cv2.GaussianBlur(lungs, (0, 0), size / 80)
    mottle = 1 + smooth_noise(rng, int(rng.integers(12, 60)), size) * rng.uniform(0, 0.3)
    share = np.clip(patch * mottle * rng.uniform(0.35, 0.95), 0, 1)
    return np.asarray(picture + share * np.maximum(float(np.percentile(picture[::4, ::4], 80)) - picture, 0))


def _unit_range(picture: np.ndarray) -> np.ndarray:
    low, high = float(picture.min()), float(picture.max())
    return np.asarray((picture - low) / (high - low + 1e-6), np.float32)
