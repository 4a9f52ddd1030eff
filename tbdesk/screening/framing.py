"""One picture, one chest. Finds the film in a photo or a screenshot, and refuses a picture that holds two.

A plain film costs one look by the inspector. Only a picture that the inspector turns away, or whose shape or seams
suggest panels, is searched: the lung finder looks through windows of several sizes, and the inspector judges a
frame round each pair of lungs.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.film import SHUTTERED, Film
from tbdesk.imaging.geometry import Box, halved, resized
from tbdesk.imaging.preparation import MIN_FILM_PX, WORKING_PX, Prepared, prepare
from tbdesk.imaging.tones import body_range, middle_of
from tbdesk.imaging.windowing import window_between
from tbdesk.models.inspector import Inspector
from tbdesk.models.lungs import LungFinder

_WIDEST_FILM = 1.45  # A 43 by 35 cm cassette is 1.23.
_SEAM_STEP = 0.04
_SEAM_LENGTH = 0.4
_FLAT = 0.012
_NECK_ROWS, _CHEST_ROWS = slice(16, 112, 4), slice(128, 320, 4)
_TWO_NECKS, _FAINT_NECK, _TWO_SPINES = 0.05, -0.18, 0.35
_WINDOW_SIDES = (1.0, 0.72, 0.5)  # Of the picture's shorter side.
_MOST_WINDOWS_A_SIDE = 7
_MARGINS = ((0.16, 0.16, 0.28), (0.1, 0.1, 0.12))  # Beside, above and below the lungs, as shares of their size.
_LUNGS_HEIGHT = (0.3, 2.6)  # Of their width.
_SAME, _INNER, _APART = 0.7, 0.5, 0.15  # Shares of area that two pairs of lungs have in common.
_EDGE = 0.03  # Of a window's side.
_HALF_WIDTH = 0.6
_THUMBNAIL = 0.1  # Of the largest film's area.
_SMALLER_FILM = 0.2  # Of the main film's side. Anything smaller is taken for its thumbnail.
_STRIP_PX = 96  # For the main film's side.
_SMALL_FILM, _WHOLE_FILM = 0.3, 0.65  # Of the picture's area.
_NEIGHBOUR_PX = 128
_LEAST_SHADING = 0.003
_MOSTLY_SHADED = 0.7
_SQUEEZED = 0.15  # Of the greys, held by the middle of a picture. Films' is 0.28 or more.

SEVERAL_FILMS = Message("The picture holds more than one chest film; save or crop each as its own file")
_FOUND = Message("The film was found inside a larger picture, such as a photo or a screenshot")
_SOMETHING_BESIDE = Message("The picture shows more than this film; crop it to one film, and open that")
_ODD = Message("The picture looks like a chest film only when it is cropped")
_GREYS_TAKEN = Message("A label or a border takes up most of the picture's greys")
_NO_FILM = Message(
    "This does not look like a frontal chest film. If it is a photo or a screenshot of one, crop it to the film"
)


class _Frame(NamedTuple):
    lungs: Box
    prepared: Prepared


class Framer:
    def __init__(self, inspector: Inspector, lungs: LungFinder) -> None:
        self._inspector, self._lungs = inspector, lungs

    def upright(self, film: Film) -> Prepared:
        """Returns the picture's one chest film, upright and positive."""
        film, as_it_lies = _past_labels(film)
        found = self._largest(film, as_it_lies)
        if _SOMETHING_BESIDE not in found.doubts and self._has_smaller_film(film, found.field):
            return _doubted(found, _SOMETHING_BESIDE)
        return found

    def _has_smaller_film(self, film: Film, main: Box) -> bool:
        """A viewer may show earlier films small beside the main one, where cropping would drop them unseen."""
        for strip in _shaded_strips(film, main):
            with contextlib.suppress(UnusableImage):
                frames = self._search(film, prepare(film, strip).field)
                if any(_area(frame.prepared.field) > _SMALLER_FILM**2 * _area(main) for frame in frames):
                    return True
        return False

    def _largest(self, film: Film, as_it_lies: Prepared) -> Prepared:
        whole, is_squeezed = None, _is_squeezed(as_it_lies)
        with contextlib.suppress(UnusableImage):
            whole = self._inspector.upright(as_it_lies)
        if whole and not is_squeezed and not _may_hold_panels(as_it_lies, film.pixels.shape):
            return whole
        frames = self._search(film, as_it_lies.field)
        if any(_overlap(one.lungs, other.lungs) < _APART for one, other in itertools.combinations(frames, 2)):
            raise UnusableImage(SEVERAL_FILMS)
        # Two films can pass for the two lungs of one, so a much narrower pair of lungs is believed before a large one.
        inner = [frame for frame in frames if frame.lungs.width < _HALF_WIDTH * frames[0].lungs.width]
        found = next((frame.prepared for frame in inner + frames), None)
        share = _area(found.field) / _area(as_it_lies.field) if found else 1
        neighbour = found and share < _WHOLE_FILM and _neighbour(as_it_lies, found.field)
        if found and (neighbour or inner):
            if neighbour and self._accepted(film, neighbour):
                raise UnusableImage(SEVERAL_FILMS)
            return _doubted(found, _SOMETHING_BESIDE)
        if found and (whole is None or is_squeezed or share < _SMALL_FILM):
            # A picture that is nearly all film was turned away for something else than its surroundings.
            is_odd = share >= _WHOLE_FILM and not is_squeezed
            return _doubted(found, _ODD) if is_odd else replace(found, notes=(*found.notes, _FOUND))
        if whole is None:
            raise UnusableImage(SHUTTERED if SHUTTERED in film.notes else _NO_FILM)
        if found and self._has_smaller_film(film, found.field):
            return _doubted(found, _SOMETHING_BESIDE)
        return _doubted(whole, _GREYS_TAKEN) if is_squeezed else whole

    def _search(self, film: Film, field: Box) -> list[_Frame]:
        """Finds the chest films, largest first, leaving out thumbnails."""
        small = _reduced(film)
        tried: list[Box] = []
        frames: list[_Frame] = []
        for window in _windows(field, small.pixels.shape):
            rough, is_cut = self._lungs_in(small, window)
            if rough is None or any(_likeness(rough, other) > _SAME for other in tried):
                continue
            # A window may cut the lungs off, so they are looked for again with room all round.
            lungs, is_still_cut = self._lungs_in(small, rough.grown(0.25))
            if lungs is None or is_still_cut or (not is_cut and _likeness(lungs, rough) < _INNER):
                if is_cut:
                    continue
                lungs = rough  # That room took in a second film.
            is_new = all(_likeness(lungs, other) <= _SAME for other in tried)
            tried.append(lungs)
            if is_new and (prepared := self._film_around(film, lungs)):
                frames.append(_Frame(lungs, prepared))
        frames.sort(key=lambda frame: -_area(frame.lungs))
        return [frame for frame in frames if _area(frame.lungs) > _THUMBNAIL * _area(frames[0].lungs)]

    def _lungs_in(self, film: Film, window: Box) -> tuple[Box | None, bool]:
        """Returns the box round a pair of lungs, and whether they reach an edge of the window inside the picture."""
        with contextlib.suppress(UnusableImage):
            prepared = prepare(film, window)
            if (lungs := self._lungs.find(prepared.picture)).are_both_clear:
                found, (rows, columns) = prepared.box_on_film(lungs.extent), film.pixels.shape
                if _LUNGS_HEIGHT[0] < found.height * rows / (found.width * columns) < _LUNGS_HEIGHT[1]:
                    sides = (window.width, window.height) * 2
                    edges = zip(found, window, sides, strict=True)
                    return found, any(0.01 < at < 0.99 and abs(edge - at) < _EDGE * side for edge, at, side in edges)
        return None, False

    def _film_around(self, film: Film, lungs: Box) -> Prepared | None:
        frames = (Box(-beside, -above, 1 + beside, 1 + below).within(lungs) for beside, above, below in _MARGINS)
        return next(filter(None, (self._accepted(film, frame.clipped()) for frame in frames)), None)

    def _accepted(self, film: Film, frame: Box) -> Prepared | None:
        with contextlib.suppress(UnusableImage):
            return self._inspector.upright(prepare(film, frame))
        return None


def _past_labels(film: Film) -> tuple[Film, Prepared]:
    """Prepares a film. If it has no window, and a far whiter label leaves the chest almost no greys, it gets one."""
    with contextlib.suppress(UnusableImage):
        if not _is_squeezed(prepared := prepare(film)):
            return film, prepared
    values = film.values(film.pixels[::4, ::4])
    least, most = body_range(values, middle_of(values))
    if 0 < most - least < _SQUEEZED * 2 * np.ptp(values):
        film = replace(film, curves=(window_between(least, most, ""),))
    return film, prepare(film)


def _is_squeezed(prepared: Prepared) -> bool:
    return bool(np.ptp(np.percentile(middle_of(prepared.picture)[::8, ::8], (5, 95))) < _SQUEEZED)


def _may_hold_panels(prepared: Prepared, shape: tuple[int, ...]) -> bool:
    """True of a long picture, of one with two spines, and of one with an edge or a blank strip through its middle."""
    sides = prepared.field.height * shape[0], prepared.field.width * shape[1]
    if max(sides) > _WIDEST_FILM * min(sides) or _may_show_two_spines(prepared.picture):
        return True
    first, last = round(0.28 * WORKING_PX), round(0.72 * WORKING_PX)
    for picture in (prepared.picture[::4], prepared.picture[:, ::4].T):
        middle = picture[:, first:last]
        steps, wide_steps = np.abs(middle[:, 5:-3] - middle[:, 3:-5]), np.abs(middle[:, 8:] - middle[:, :-8])
        is_seam = (steps > np.maximum(_SEAM_STEP, 0.6 * wide_steps)).mean(axis=0) > _SEAM_LENGTH
        is_blank = np.ptp(picture[6:-6], axis=0) < _FLAT
        # A blank margin has a film on only one side.
        is_between_films = min(np.mean(~is_blank[:first]), np.mean(~is_blank[last:])) > 0.5
        if is_between_films and (is_seam.any() or is_blank[first:last].any()):
            return True
    return False


def _may_show_two_spines(picture: np.ndarray) -> bool:
    """Two films that meet with no seam can pass for two lungs, but each has a neck and a spine of its own."""
    top, chest = (
        picture[rows].reshape(-1, 32, WORKING_PX // 32).mean(axis=(0, 2)) for rows in (_NECK_ROWS, _CHEST_ROWS)
    )
    necks = min(top[6:10].max(), top[22:26].max()) - top[14:18].mean()
    halves = chest[:16], chest[:15:-1]
    spines = min(half[6:10].max() - max(half[2:7].min(), half[9:14].min()) for half in halves)
    # One film's chest walls are as bright as two spines, so these count only where its own neck does not stand out.
    return bool(necks > _TWO_NECKS or (necks > _FAINT_NECK and spines > _TWO_SPINES))


def _shaded_strips(film: Film, main: Box) -> Iterator[Box]:
    """Yields each strip beside the main film that is wide enough for another, and is more than a blank or text."""
    rows, columns = film.pixels.shape
    side = min(main.height * rows, main.width * columns)
    step = max(1, round(side / _STRIP_PX))
    for strip in (Box(right=main.left), Box(left=main.right), Box(bottom=main.top), Box(top=main.bottom)):
        if min(strip.height * rows, strip.width * columns) >= max(MIN_FILM_PX, _SMALLER_FILM * side):
            beside, inside = (
                film.pixels[box.slices((rows, columns))][::step, ::step].astype(np.float32) for box in (strip, main)
            )
            smooth, around = cv2.medianBlur(beside, 3), np.ones((3, 3), np.uint8)
            is_shaded = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, around) > 0.2 * inside.std()
            # An edge shades only a thin line.
            if cv2.erode(is_shaded.view(np.uint8), around).sum() > 0.2 * (_SMALLER_FILM * side / step) ** 2:
                yield strip


def _windows(field: Box, shape: tuple[int, ...]) -> Iterator[Box]:
    """Squares that overlap by half, large ones first and from the middle outwards. Then halves, for squashed films."""
    height, width = field.height * shape[0], field.width * shape[1]
    yield field
    for share in _WINDOW_SIDES:
        if (side := share * min(height, width)) < MIN_FILM_PX:
            break
        tops, lefts = (
            np.linspace(0, 1 - side / size, min(_MOST_WINDOWS_A_SIDE, 1 + int(np.ceil(2 * (size / side - 1) - 0.1))))
            for size in (height, width)
        )
        boxes = [Box(x, y, x + side / width, y + side / height) for y, x in itertools.product(tops, lefts)]
        for box in sorted(boxes, key=lambda box: abs(box.left + box.right - 1) + abs(box.top + box.bottom - 1)):
            yield box.within(field)
    for half in (Box(right=0.5), Box(left=0.5), Box(bottom=0.5), Box(top=0.5)):
        yield half.within(field)


def _neighbour(whole: Prepared, frame: Box) -> Box | None:
    """Finds something as large and as shaded as a film beside the frame: a lateral, or lungs too ill to be found."""
    picture = whole.picture[:, ::-1] if whole.is_mirrored else whole.picture
    without_text = cv2.medianBlur(np.rint(picture * 255).astype(np.uint8), 13)
    smooth = resized(without_text.astype(np.float32) / 255, _NEIGHBOUR_PX)
    detail = np.abs(smooth - cv2.GaussianBlur(smooth, (0, 0), 1.5))
    is_shaded = cv2.medianBlur(detail, 5) > _LEAST_SHADING
    field = whole.field
    left, top = (frame.left - field.left) / field.width, (frame.top - field.top) / field.height
    width, height = frame.width / field.width, frame.height / field.height
    is_shaded[Box(left, top, left + width, top + height).grown(0.05).slices(is_shaded.shape)] = False
    size = [max(3, round(0.65 * side * _NEIGHBOUR_PX)) for side in (width, height)]
    shares = cv2.boxFilter(is_shaded.astype(np.float32), -1, size, borderType=cv2.BORDER_CONSTANT)
    if shares.max() < _MOSTLY_SHADED:
        return None
    y, x = (np.array(np.unravel_index(shares.argmax(), shares.shape)) + 0.5) / _NEIGHBOUR_PX
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2).clipped().within(field)


def _reduced(film: Film) -> Film:
    pixels = film.pixels if film.under_overlay is None else film.under_overlay
    while min(pixels.shape) >= 3 * WORKING_PX:
        pixels = halved(pixels)
    return replace(film, pixels=pixels, under_overlay=None)


def _doubted(prepared: Prepared, doubt: Message) -> Prepared:
    return replace(prepared, doubts=(*prepared.doubts, doubt))


def _area(box: Box) -> float:
    return box.width * box.height


def _overlap(one: Box, other: Box) -> float:
    return _shared(one, other) / min(_area(one), _area(other))


def _likeness(one: Box, other: Box) -> float:
    return _shared(one, other) / max(_area(one), _area(other))


def _shared(one: Box, other: Box) -> float:
    width = min(one.right, other.right) - max(one.left, other.left)
    return max(0, width) * max(0, min(one.bottom, other.bottom) - max(one.top, other.top))
