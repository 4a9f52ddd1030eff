"""What a file lays over its pixels: shutters, which hide a part, and overlay planes, which are for people to read."""

from dataclasses import replace

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from tbdesk.domain.language import Message
from tbdesk.imaging.dicom.pixels import stored_words
from tbdesk.imaging.dicom.tags import number, numbers, text
from tbdesk.imaging.film import SHUTTERED, Film
from tbdesk.imaging.geometry import Box

_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
_ROWS, _COLUMNS, _ORIGIN, _BITS_ALLOCATED, _BIT_POSITION, _DATA = 0x10, 0x11, 0x50, 0x100, 0x102, 0x3000
_FARTHEST_PX = 2**16
_CHEST, _LEAST_OPEN = Box(0.2, 0.15, 0.8, 0.7), 0.9


def with_graphics(film: Film, dataset: Dataset) -> Film:
    """Returns the film with its shutters closed and its overlay planes drawn."""
    groups = [group for group in _OVERLAY_GROUPS if Tag(group, _ROWS) in dataset]
    shapes = [shape.strip() for shape in text(dataset, "ShutterShape").upper().split("\\") if shape.strip()]
    if not groups and not shapes:
        return film
    notes, pixels, (black, white) = list(film.notes), film.pixels.copy(), _black_and_white(film)
    for shape in shapes:
        if (opening := _opening(dataset, shape, pixels.shape)) is None or not opening.any():
            notes.append(Message("The file's shutter could not be read, and was left open"))
        else:
            pixels[~opening] = black
            if opening[_CHEST.slices(opening.shape)].mean() < _LEAST_OPEN:
                notes.append(SHUTTERED)
    shown = pixels.copy() if groups else pixels
    for group in groups:
        if "BITMAP" in shapes and group == number(dataset, "ShutterOverlayGroup"):
            continue
        if (plane := _overlay_plane(dataset, group, pixels.shape)) is None:
            notes.append(Message("An overlay plane of the file could not be read, and is not shown"))
        else:
            shown[plane] = white
    return replace(film, pixels=shown, under_overlay=pixels if groups else None, notes=tuple(dict.fromkeys(notes)))


def _black_and_white(film: Film) -> tuple[float, float]:
    """The film's own darkest and brightest pixels, so that its range of values stays as it was."""
    exposed = film.pixels[~film.is_padding(film.pixels)] if film.padding else film.pixels
    ends = np.array([exposed.min(), exposed.max()] if exposed.size else [0, 0])
    values = film.values(ends)
    low, high = film.curves[0].brightness(values) if film.curves else values
    return (ends[0], ends[1]) if (low <= high) != film.low_is_white else (ends[1], ends[0])


def _opening(dataset: Dataset, shape: str, size: tuple[int, ...]) -> np.ndarray | None:
    """What a shutter leaves in view (DICOM PS3.3 C.7.6.11). Its places are a row and a column, counted from 1."""

    def places(*keywords: str) -> list[int]:
        found = [value for keyword in keywords for value in numbers(dataset, keyword)]
        return [int(np.clip(value, -_FARTHEST_PX, _FARTHEST_PX)) - 1 for value in found]

    opening = np.zeros(size, np.uint8)
    if shape == "BITMAP":
        hidden = _overlay_plane(dataset, int(number(dataset, "ShutterOverlayGroup")), size)
        return None if hidden is None else ~hidden
    edges = places(
        "ShutterLeftVerticalEdge",
        "ShutterRightVerticalEdge",
        "ShutterUpperHorizontalEdge",
        "ShutterLowerHorizontalEdge",
    )
    circle = places("CenterOfCircularShutter", "RadiusOfCircularShutter")
    corners = places("VerticesOfThePolygonalShutter")
    if shape == "RECTANGULAR" and len(edges) == 4:
        left, right, upper, lower = (max(0, edge) for edge in edges)
        if left < right and upper < lower:
            opening[upper : lower + 1, left : right + 1] = 1
    elif shape == "CIRCULAR" and len(circle) == 3 and circle[2] > 0:
        cv2.circle(opening, (circle[1], circle[0]), circle[2] + 1, (1,), cv2.FILLED)
    elif shape == "POLYGONAL" and len(corners) >= 6 and len(corners) % 2 == 0:
        cv2.fillPoly(opening, [np.array(corners, np.int32).reshape(-1, 2)[:, ::-1]], (1,))
    return opening.view(bool)


def _overlay_plane(dataset: Dataset, group: int, size: tuple[int, ...]) -> np.ndarray | None:
    """One plane on the film's grid (DICOM PS3.3 C.9.2). Old machines keep it in a spare bit of the pixels."""
    try:
        if Tag(group, _DATA) not in dataset:
            bit = int(dataset[group, _BIT_POSITION].value)
            is_spare = dataset[group, _BITS_ALLOCATED].value > 1 and bit >= number(dataset, "BitsStored")
            return (stored_words(dataset, 0)[0] >> bit & 1).astype(bool).reshape(size) if is_spare else None
        plane = dataset.overlay_array(group)
        row, column = dataset[group, _ORIGIN].value if Tag(group, _ORIGIN) in dataset else (1, 1)
        shift = np.array([[1.0, 0, column - 1], [0, 1, row - 1]])
        first = plane.reshape(-1, dataset[group, _ROWS].value, dataset[group, _COLUMNS].value)[0]
        return cv2.warpAffine(first, shift, (size[1], size[0]), flags=cv2.INTER_NEAREST) > 0
    except Exception:  # pydicom raises every kind of error for a tag that is missing or spoiled.
        return None
