"""From a film to a network's input. Training and screening both come through here."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import POSES, Box, Overlay, Pose, halved, resized
from tbdesk.imaging.tones import file_toning

WORKING_PX = 512
MIN_FILM_PX = 128
WHOLE = Box()
_FLAT_SHARE = 0.02
_ISLAND_PX = 256
_ISLAND_CONTRAST = 0.06
_ISLAND_AREA = 0.6
_RANK_BINS = 2048
_RANK_SOFTNESS = 0.08
# From the finest band up, against the spread of what is coarser still: about the median of the training films.
_BAND_STRENGTHS = (0.05, 0.08, 0.13, 0.21, 0.35)
_GREATEST_GAIN = 2.5
_BLANK = Message("The picture is blank, or nearly so")

Tone = Literal[
    "standardise",
    "equalise",
    "soft-equalise",
    "even-bands",
    "clahe-1-2",
    "clahe-1-4",
    "clahe-2-4",
    "clahe-2-8",
    "clahe-3-8",
    "clahe-3-16",
    "clahe-4-16",
    "clahe-4-32",
]
"""CLAHE's two numbers are its clip limit and its tiles a side."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A film without its borders, squashed to a square, from 0 (dark) to 1."""

    picture: np.ndarray
    field: Box
    pose: Pose = POSES[0]
    is_mirrored: bool = False
    """Whether the field was flipped from left to right, before the pose turned it."""
    notes: tuple[Message, ...] = ()
    doubts: tuple[Message, ...] = ()
    """Why the file, or the way that the film was found in it, keeps the film from being called normal."""

    def corrected(self, pose: Pose) -> "Prepared":
        return replace(self, picture=pose.correct(self.picture), pose=pose)

    def box_on_film(self, box: Box) -> Box:
        """Returns where a box of the picture lies on the film. A point is a box with no size."""
        box = box.turned(-self.pose.quarter_turns)
        if self.is_mirrored:
            box = Box(1 - box.right, box.top, 1 - box.left, box.bottom)
        return box.within(self.field)

    def overlay(self, shares: np.ndarray, box: Box) -> Overlay:
        """Puts a map from 0 to 1, which covers `box` of the picture, back on the film as it lies."""
        levels = np.rot90(np.rint(shares * 255).astype(np.uint8), -self.pose.quarter_turns)
        return Overlay(np.ascontiguousarray(levels[:, ::-1] if self.is_mirrored else levels), self.box_on_film(box))

    def from_film_grid(self, mask: np.ndarray) -> np.ndarray:
        """Returns a map drawn on the film, cut and turned as the picture was."""
        cut = resized(mask[self.field.slices(mask.shape)].astype(np.float32), WORKING_PX)
        return np.ascontiguousarray(np.rot90(cut[:, ::-1] if self.is_mirrored else cut, self.pose.quarter_turns))


def prepare(film: Film, frame: Box = WHOLE) -> Prepared:
    """Returns the picture that the file defines in `frame`: through its own curve, and seen from the front."""
    whole = (film.pixels if film.under_overlay is None else film.under_overlay)[frame.slices(film.pixels.shape)]
    rows, columns = whole.shape
    if min(rows, columns) < MIN_FILM_PX:
        raise UnusableImage(
            Message("The picture is too small to screen ({columns} x {rows} px)", columns=columns, rows=rows)
        )
    step = max(1, min(rows, columns) // WORKING_PX)
    sample = whole[::step, ::step]
    toning = file_toning(film, sample[::4, ::4])
    field = _exposed_field(toning.apply(sample) if toning else sample.astype(np.float32))
    if toning and field != Box():  # Borders would pass for a part of the chest that the curve hides.
        toning = file_toning(film, sample[field.slices(sample.shape)][::4, ::4]) or toning
    pixels = whole[field.slices(whole.shape)]
    if min(pixels.shape) < MIN_FILM_PX // 2:
        raise UnusableImage(_BLANK)
    polarity = -1 if film.low_is_white else 1
    if film.padding is not None and not (padding := film.is_padding(pixels)).all():
        exposed = pixels[~padding]
        pixels = np.where(padding, exposed.min() if film.slope * polarity > 0 else exposed.max(), pixels)
    picture = _shrunk(pixels)
    picture = (toning.apply(picture) if toning else picture * np.float32(np.sign(film.slope))) * np.float32(polarity)
    low, high = np.percentile(picture[::4, ::4], (0.5, 99.5))
    if not high > low:
        raise UnusableImage(_BLANK)
    picture = np.clip((picture - np.float32(low)) / np.float32(high - low), 0, 1)
    notes, doubts = list(film.notes), film.doubts + (toning.doubts if toning else ())
    if film.is_mirrored:
        picture = np.ascontiguousarray(picture[:, ::-1])
        notes.append(Message("The header says that the film is mirrored, and it was scored the right way round"))
    return Prepared(picture, field.within(frame), POSES[0], film.is_mirrored, tuple(notes), doubts)


def network_input(
    picture: np.ndarray, box: Box, size_px: int, tone: Tone = "standardise", smoothing: float = 0
) -> np.ndarray:
    """`smoothing`, in output pixels, keeps a score from following a film's sharpness or a slight shift."""
    cut = (
        _smooth_cut(picture, box, size_px, smoothing)
        if smoothing
        else resized(picture[box.slices(picture.shape)], size_px)
    )
    if tone in ("equalise", "soft-equalise"):
        cut = _ranks(cut, is_soft=tone == "soft-equalise")
    elif tone == "even-bands":
        cut = _even_bands(_ranks(cut, is_soft=True))
    elif tone != "standardise":
        limit, tiles = map(int, tone.split("-")[1:])
        cut = cv2.createCLAHE(limit, (tiles, tiles)).apply(np.rint(np.clip(cut, 0, 1) * 255).astype(np.uint8))
    mean, deviation = cv2.meanStdDev(cut)
    return np.asarray((cut - mean.item()) / (deviation.item() + 1e-6), np.float32)[..., None]


def _smooth_cut(picture: np.ndarray, box: Box, size_px: int, smoothing: float) -> np.ndarray:
    rows, columns = picture.shape
    across, down = box.width * columns / size_px, box.height * rows / size_px
    blurred = cv2.GaussianBlur(picture, (0, 0), smoothing * max(across, 1), sigmaY=smoothing * max(down, 1))
    to_picture = np.array(
        [[across, 0, box.left * columns + (across - 1) / 2], [0, down, box.top * rows + (down - 1) / 2]]
    )
    how = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(blurred, to_picture, (size_px, size_px), flags=how, borderMode=cv2.BORDER_REPLICATE)


def _ranks(picture: np.ndarray, is_soft: bool) -> np.ndarray:
    """Each pixel's rank, which no machine's tone curve can change."""
    bins = (np.clip(picture, 0, 1) * (_RANK_BINS - 1)).astype(np.intp)
    counts = np.bincount(bins.ravel(), minlength=_RANK_BINS).astype(np.float32)
    if is_soft:  # Exact ranks would blow up the faintest noise in a large, saturated area.
        counts = cv2.GaussianBlur(
            counts[None], (0, 0), _RANK_SOFTNESS * _RANK_BINS, sigmaY=0.01, borderType=cv2.BORDER_REFLECT
        )[0]
    return ((np.cumsum(counts) - counts / 2) / bins.size).astype(np.float32)[bins]


def _even_bands(picture: np.ndarray) -> np.ndarray:
    """Gives each band of detail a fixed strength, which undoes haze and sharpening (after Philipsen et al. 2015)."""
    bands = []
    for _ in _BAND_STRENGTHS:
        coarser = cv2.pyrDown(picture)
        bands.append(picture - cv2.pyrUp(coarser, dstsize=picture.shape[::-1]))
        picture = coarser
    spread = float(picture.std())
    for band, wanted in zip(bands[::-1], _BAND_STRENGTHS[::-1], strict=True):
        margin = len(band) // 7  # Markers and the film's edge lie outside the lungs.
        strength = cv2.mean(np.abs(band[margin : len(band) - margin, margin : len(band) - margin]))[0]
        gain = min(max(wanted * spread / (strength + 1e-9), 1 / _GREATEST_GAIN), _GREATEST_GAIN)
        picture = cv2.scaleAdd(band, gain, cv2.pyrUp(picture, dstsize=band.shape[::-1]))
    return picture


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    while min(pixels.shape) >= 2 * WORKING_PX:
        pixels = halved(pixels)
    return resized(pixels.astype(np.float32), WORKING_PX)


def _exposed_field(sample: np.ndarray) -> Box:
    field = _without_flat_edges(sample)
    return _island(sample[field.slices(sample.shape)]).within(field)


def _island(sample: np.ndarray) -> Box:
    """A chest that fills little of a field which markers or noise keep from being flat. Otherwise the whole."""
    if min(sample.shape) < _ISLAND_PX:
        return Box()
    small = resized(sample, _ISLAND_PX)
    background = np.median(np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]))
    differs = np.abs(small - background) > _ISLAND_CONTRAST * np.ptp(np.percentile(small, (0.5, 99.5)))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(differs.view(np.uint8))
    if count == 1:
        return Box()
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0  # The background.
    island = Box.around((areas >= areas.max() / 10)[labels])
    return island if island.width * island.height < _ISLAND_AREA else Box()


def _without_flat_edges(sample: np.ndarray) -> Box:
    """What is left when flat rows and columns are peeled from the edges, frame by frame."""
    low, high = np.percentile(sample[::4, ::4], (0.5, 99.5))
    tolerance = _FLAT_SHARE * (high - low)
    top, left, (bottom, right) = 0, 0, sample.shape
    for _ in range(4):
        inside = sample[top:bottom, left:right]
        rows = np.flatnonzero(np.ptp(inside, axis=1) > tolerance)
        columns = np.flatnonzero(np.ptp(inside, axis=0) > tolerance)
        if not (rows.size and columns.size):
            break
        top, bottom, left, right = top + rows[0], top + rows[-1] + 1, left + columns[0], left + columns[-1] + 1
        if (bottom - top, right - left) == inside.shape:
            break
    height, width = sample.shape
    return Box(float(left / width), float(top / height), float(right / width), float(bottom / height))
