"""Drawn films and scans, for the self-test, the tests and the manual's pictures."""

import functools
from typing import Any

import cv2
import numpy as np

SIZE = 512


def _blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)


def _shape(*points: tuple[int, int]) -> np.ndarray:
    canvas = np.zeros((SIZE, SIZE), np.float32)
    cv2.fillPoly(canvas, [np.array(points, np.int32)], (1,))
    return canvas


def _both_sides(half: np.ndarray) -> np.ndarray:
    return np.maximum(half, half[:, ::-1])


def _curve(points: list[Any], thickness: int) -> np.ndarray:
    """A smooth line through `points`."""
    steps = np.linspace(0, 1, 60)
    fitted = [
        np.polyval(np.polyfit(np.linspace(0, 1, len(points)), axis, len(points) - 1), steps)
        for axis in np.array(points).T
    ]
    canvas = np.zeros((SIZE, SIZE), np.float32)
    cv2.polylines(canvas, [np.array(fitted).T.astype(np.int32)], False, (1,), thickness)
    return canvas


@functools.cache
def lung_field() -> np.ndarray:
    """True inside the drawn lungs."""
    right = _shape(
        (200, 62),
        (165, 68),
        (122, 115),
        (92, 200),
        (76, 300),
        (70, 405),
        (100, 372),
        (150, 356),
        (205, 368),
        (208, 300),
        (226, 230),
        (232, 150),
        (230, 85),
    )
    left = _shape(
        (312, 62),
        (347, 68),
        (390, 115),
        (420, 200),
        (436, 300),
        (443, 425),
        (415, 395),
        (375, 382),
        (368, 335),
        (330, 280),
        (300, 225),
        (302, 170),
        (284, 140),
        (283, 85),
    )
    return _blur(right + left, 5) > 0.5


@functools.cache
def chest(seed: int = 0, sick: bool = False) -> np.ndarray:
    """An 8-bit frontal chest film. A sick one has a mottled patch in the right upper lobe, at the picture's left."""
    rng = np.random.default_rng(seed)
    lungs = _blur(lung_field(), 2.5)
    body = _both_sides(
        _shape((256, 0), (200, 0), (185, 28), (70, 58), (0, 85), (0, 200), (16, 260), (26, 340), (22, 512), (256, 512))
    )
    rows, columns = np.indices((SIZE, SIZE))
    film = _blur(body, 16) * (0.42 + 0.26 * rows / SIZE + 0.2 * np.exp(-(((columns - 256) / 75) ** 2)))
    film -= 0.17 * lungs + 0.2 * _blur(lung_field(), 16)
    film += 0.08 * _blur(_both_sides(_curve([(175, 58), (98, 135), (66, 280), (58, 450)], 13)), 6)
    for number in range(10):
        top, reach = 56 + 33 * number, 256 - min(192, 85 + 34 * number**0.8)
        behind = _curve([(244, top + 6), ((244 + reach) / 2, top), (reach, top + 32 + 2 * number)], 13)
        before = _curve([(reach, top + 32 + 2 * number), (reach + 28, top + 82), (min(205, reach + 90), top + 112)], 14)
        film += _blur(_both_sides(0.075 * behind + 0.035 * before), 1.8) * (0.35 + 0.65 * lungs)
    film += 0.07 * _blur(_both_sides(_curve([(232, 122), (150, 92), (55, 66)], 15)), 2.5)
    film += 0.06 * _blur(_both_sides(_curve([(18, 105), (8, 150), (-10, 215)], 48)), 4)
    film += _blur((np.abs(columns - 256) < 22) * (0.01 + 0.025 * (rows % 31 > 6)), 4)
    film -= 0.09 * _blur(_curve([(256, 0), (255, 90), (252, 180)], 17), 3)
    vessels = np.zeros_like(film)
    for side in (-1, 1):
        for _ in range(45):
            angle, length = rng.uniform(-1.4, 1.4), rng.uniform(25, 150)
            start = np.array([256 + side * 48, 222 + 22 * angle])
            end = start + length * np.array([side * np.cos(angle), 1.2 * np.sin(angle)])
            vessels += _curve([start, (start + end) / 2 + rng.normal(0, 7, 2), end], 5 if length < 60 else 2)
    film += 0.02 * _blur(np.minimum(vessels, 7), 1.6) * lungs
    hila = _blur(_both_sides(_curve([(212, 185), (200, 235), (182, 300)], 22)), 10)
    film += lungs * (0.1 * hila + (0.1 + 0.3 * hila) * _blur(rng.standard_normal(film.shape), 2.5))
    film -= 0.14 * _blur(cv2.ellipse(np.zeros_like(film), (345, 425), (34, 17), 10, 0, 360, (1,), -1), 6)
    film += 0.45 * body * _blur(rng.standard_normal(film.shape), 12)
    if sick:
        patch = _blur(cv2.circle(np.zeros_like(film), (160, 150), 50, (1,), -1), 10)
        film += patch * lungs * (0.22 + 0.45 * _blur(rng.standard_normal(film.shape), 3))
    film += 0.02 * _blur(rng.standard_normal(film.shape), 1.2)
    # No two people have the same ribs.
    bend_x, bend_y = (
        cv2.resize(rng.normal(0, 4, (6, 6)).astype(np.float32), film.shape, interpolation=cv2.INTER_CUBIC)
        for _ in range(2)
    )
    film = cv2.remap(
        film.astype(np.float32),
        (columns + bend_x).astype(np.float32),
        (rows + bend_y).astype(np.float32),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.clip(film * 255, 0, 255).astype(np.uint8)


CT_SPACING_MM = (4.0, 2.0, 2.0)


@functools.cache
def chest_ct() -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """HU on the standard axes, and each part's truth. The right lung is the larger, and lies at low x."""
    z, y, x = (axis * step for axis, step in zip(np.ogrid[:80, :150, :180], CT_SPACING_MM, strict=True))

    def ball(centre: tuple[float, ...], radii: tuple[float, ...]) -> Any:
        return (
            sum(((axis - middle) / radius) ** 2 for axis, middle, radius in zip((z, y, x), centre, radii, strict=True))
            <= 1
        )

    everywhere = 1e6
    parts = {
        "right": ball((180, 140, 105), (110, 75, 58)),
        "left": ball((185, 140, 252), (100, 70, 50)),
        "trachea": ball((0, 125, 180), (everywhere, 9, 9)) & (z > 205),
        "gas": ball((35, 110, 240), (25, 28, 28)),
        "table": (y > 270) & (y < 290) & (x > 40) & (x < 320) & (z >= 0),
    }
    hu = np.where(ball((0, 145, 180), (everywhere, 110, 160)), 40, -1000)
    hu[ball((0, 205, 180), (everywhere, 18, 18))] = 500
    hu[(y > 266) & (y < 294) & (x > 36) & (x < 324) & (z >= 0)] = 200
    for name, inside in parts.items():
        hu[inside] = -820 if name in ("right", "left") else -990
    return (hu + np.random.default_rng(0).normal(0, 12, hu.shape)).clip(-1024).astype(np.int16), parts
