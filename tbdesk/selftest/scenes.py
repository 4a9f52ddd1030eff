"""Drawn pictures that hold more than one film's pixels: a pair, a photo of a light box, a viewer's screenshot."""

from collections.abc import Sequence

import cv2
import numpy as np


def side_by_side(films: Sequence[np.ndarray], columns: int, gap_px: int = 0, ground: int = 0) -> np.ndarray:
    """Lays films of one size out in a grid."""
    framed = [np.pad(film, gap_px, constant_values=ground) for film in films]
    return np.vstack([np.hstack(framed[start : start + columns]) for start in range(0, len(framed), columns)])


def light_box_photo(film: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A film on a light box in a dim room, taken a little askew, with a camera's tone curve, glare and noise."""
    rows, columns = (1200, 1600) if rng.random() < 0.5 else (1600, 1200)
    room = cv2.resize(rng.uniform(10, 90, (5, 5)), (columns, rows), interpolation=cv2.INTER_CUBIC)
    height = round(rng.uniform(0.5, 0.85) * min(rows, columns))
    width = round(height * rng.uniform(0.85, 1.05))
    top, left = (round((side - size) * rng.uniform(0.3, 0.7)) for side, size in ((rows, height), (columns, width)))
    above, below, before, after = (rng.uniform(0.03, 0.35, 4) * height).astype(int)
    room[max(0, top - above) : top + height + below, max(0, left - before) : left + width + after] = rng.uniform(
        225, 255
    )
    shown = cv2.resize(film, (width, height)) / 255
    room[top : top + height, left : left + width] = 12 + 215 * shown ** rng.uniform(0.8, 1.3)
    corners = np.array([[0, 0], [columns, 0], [columns, rows], [0, rows]], np.float32)
    askew = cv2.getPerspectiveTransform(corners, corners + rng.uniform(-50, 50, (4, 2)).astype(np.float32))
    photo = cv2.warpPerspective(room, askew, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
    photo = photo + cv2.resize(rng.uniform(0, 18, (3, 3)), (columns, rows)) + rng.normal(0, 2.5, photo.shape)
    return np.clip(cv2.GaussianBlur(photo, (0, 0), 0.9), 0, 255).astype(np.uint8)


def screenshot(films: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A viewer with a toolbar, a list, a thumbnail and corner text, in a light or a dark theme."""
    rows, columns = ((768, 1366), (1080, 1920), (1024, 1280))[rng.integers(3)]
    ground = int(rng.choice([45, 70, 225, 245]))
    screen, ink = np.full((rows, columns), ground, np.uint8), (230 if ground < 128 else 20,)
    top, left, right = int(rng.integers(50, 130)), int(rng.integers(140, 330)), columns - int(rng.integers(0, 260))
    for x in range(10, columns - 200, 46):
        cv2.rectangle(screen, (x, 12), (x + 30, 42), (int(rng.integers(0, 255)),), cv2.FILLED)
    for y in range(top + 150, rows - 40, 24):
        for x in (8, right + 8):
            cv2.putText(screen, f"Study {rng.integers(99999)} CHEST", (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink)
    screen[top + 10 : top + 120, 12:122] = cv2.resize(films[0], (110, 110), interpolation=cv2.INTER_AREA)
    screen[top : rows - 36, left:right] = 0
    pane = (right - left) // len(films)
    side = round(min(pane, rows - 36 - top) * rng.uniform(0.8, 1))
    for number, film in enumerate(films):
        y, x = (top + rows - 36 - side) // 2, left + number * pane + (pane - side) // 2
        screen[y : y + side, x : x + side] = cv2.resize(film, (side, side))
    for x, y in ((left + 6, top + 20), (left + 6, rows - 50), (right - 150, top + 20), (right - 150, rows - 50)):
        cv2.putText(screen, "W 4096 L 2048", (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,))
    return screen
