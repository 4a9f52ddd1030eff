"""A result, with the pictures that explain it."""

from typing import NamedTuple

from tbdesk.domain.errors import TransientError, UnusableImage
from tbdesk.domain.results import NotScreened, Result
from tbdesk.domain.study import Modality
from tbdesk.imaging.geometry import Overlay
from tbdesk.imaging.masks import ScanMasks


class Overlays(NamedTuple):
    shape: tuple[int, ...]
    """The film's."""
    lungs: Overlay
    heatmap: Overlay | None


class Findings(NamedTuple):
    result: Result
    overlays: Overlays | ScanMasks | None = None


def failure(error: UnusableImage, modality: Modality) -> Findings:
    return Findings(NotScreened(error.message, modality, may_pass=isinstance(error, TransientError)))
