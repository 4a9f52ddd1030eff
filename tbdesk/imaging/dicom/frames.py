"""One frame of a DICOM file as a film: its values, curves, spacing and place in the patient."""

import functools
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
from pydicom import Dataset

from tbdesk.domain.language import Message, to_translate
from tbdesk.imaging.dicom.graphics import with_graphics
from tbdesk.imaging.dicom.parsing import open_image
from tbdesk.imaging.dicom.pixels import check_pixels, decode_frame, frame_count, frame_shape
from tbdesk.imaging.dicom.remarks import header_doubts, header_notes, is_linear, left_out
from tbdesk.imaging.dicom.tags import items, number, numbers, text, values
from tbdesk.imaging.dicom.views import named_view
from tbdesk.imaging.film import Film
from tbdesk.imaging.tones import skew
from tbdesk.imaging.volume import direction_letter
from tbdesk.imaging.windowing import Curve, Function, TableCurve, Window

_FUNCTIONS: dict[str, Function] = {"SIGMOID": "SIGMOID", "LINEAR_EXACT": "LINEAR_EXACT"}
# US is "unspecified". Whether the values are Hounsfield units is then seen from the values themselves.
_HU_TYPES = ("", "HU", "US", "HOUNSFIELD", "HOUNSFIELD UNIT", "HOUNSFIELD UNITS", "HU_MOD")
_RAW_SKEW = 0.4  # Above 19 in 20 raw films, and below most processed ones.


@dataclass(frozen=True, eq=False)
class Frame:
    dataset: Dataset
    index: int

    @property
    def shape(self) -> tuple[int, int]:
        return frame_shape(self.dataset)

    @functools.cached_property
    def position_mm(self) -> list[float]:
        return numbers(self._group("PlanePositionSequence"), "ImagePositionPatient")

    @functools.cached_property
    def cosines(self) -> list[float]:
        """Along a row, then down a column."""
        return numbers(self._group("PlaneOrientationSequence"), "ImageOrientationPatient")

    @property
    def is_localizer(self) -> bool:
        return "LOCALIZER" in text(self.dataset, "ImageType") + text(
            self._group("CTImageFrameTypeSequence"), "FrameType"
        )

    def film(self) -> Film:
        """Returns the frame with how to show and measure it."""
        dataset, film = self.dataset, self.values()
        spacing, spacing_note = self.spacing_mm()
        rescale_type = text(self._group("PixelValueTransformationSequence"), "RescaleType").upper()
        has_table = bool(items(dataset, "ModalityLUTSequence"))
        curves, unread = self._curves(signed=(self._is_signed and not has_table) or film.intercept < 0)
        film = replace(
            film,
            # INVERSE restates what MONOCHROME1 says: together they invert once.
            low_is_white=text(dataset, "PhotometricInterpretation").upper() == "MONOCHROME1"
            or text(dataset, "PresentationLUTShape").upper() == "INVERSE",
            curves=curves,
            is_hu=text(dataset, "Modality").upper() == "CT" and rescale_type in _HU_TYPES,
            spacing_mm=spacing,
            spacing_note=spacing_note,
            directions=self._directions(),
            notes=film.notes + unread,
        )
        return with_graphics(film, dataset)

    def radiograph(self) -> Film:
        """Returns the frame as a film to screen, with what its header gives a reader to know."""
        dataset, film = self.dataset, self.film()
        doubts = [*header_doubts(dataset), *film.doubts]
        # Some machines leave LIN in the header of a processed film, so the pixels have a say.
        sign = number(dataset, "PixelIntensityRelationshipSign", 1)
        if is_linear(dataset) and skew(film.pixels[::4, ::4] * sign) < _RAW_SKEW:
            doubts.append(Message("The film may be unprocessed: its header says that its values are linear"))
        notes = tuple(dict.fromkeys((*header_notes(dataset, film), *film.notes)))
        return replace(film, view=named_view(dataset).view, notes=notes, doubts=tuple(doubts))

    def values(self) -> Film:
        """Returns the frame without how to show it, which a scan needs from only one slice."""
        dataset = self.dataset
        pixels = decode_frame(dataset, self.index)
        rescale = self._group("PixelValueTransformationSequence")
        slope, intercept = number(rescale, "RescaleSlope"), number(rescale, "RescaleIntercept")
        is_usable = 1e-12 < abs(slope or 1) < 1e12 and abs(intercept) < 1e12
        film = Film(
            pixels, (slope or 1.0) if is_usable else 1.0, intercept if is_usable else 0.0, padding=self._padding()
        )
        if not is_usable:
            return replace(film, notes=(left_out("RescaleSlope"),))
        if not values(dataset, "ModalityLUTSequence"):
            return film
        if not (table := _table(next(iter(items(dataset, "ModalityLUTSequence")), Dataset()), self._is_signed)):
            return replace(film, doubts=(left_out("ModalityLUTSequence"),))
        first, entries, _ = table
        return Film(entries[np.clip(pixels.astype(np.int32) - first, 0, len(entries) - 1)])

    def spacing_mm(self) -> tuple[tuple[float, float] | None, str]:
        """The spacing, and where it holds if not in the patient (DICOM PS3.3 10.7)."""
        stated = _pair(numbers(self._group("PixelMeasuresSequence"), "PixelSpacing"))
        detector = _pair(numbers(self.dataset, "ImagerPixelSpacing"))
        if stated and stated != detector:
            is_certain = detector or self.position_mm or "PixelSpacingCalibrationType" in self.dataset
            return stated, "" if is_certain else to_translate("uncalibrated")
        magnification = number(self.dataset, "EstimatedRadiographicMagnificationFactor")
        if detector and magnification > 0:
            return (detector[0] / magnification, detector[1] / magnification), to_translate("estimated")
        return detector, to_translate("at the detector") if detector else ""

    @property
    def _is_signed(self) -> bool:
        return bool(number(self.dataset, "PixelRepresentation"))

    def _group(self, sequence: str) -> Dataset:
        """Where an enhanced file keeps a frame's tags. A plain file keeps them at the top."""
        for keyword, index in (("PerFrameFunctionalGroupsSequence", self.index), ("SharedFunctionalGroupsSequence", 0)):
            for groups in items(self.dataset, keyword)[index : index + 1]:
                if found := items(groups, sequence):
                    return found[0]
        return self.dataset

    def _padding(self) -> tuple[float, float] | None:
        ends = [*numbers(self.dataset, "PixelPaddingValue"), *numbers(self.dataset, "PixelPaddingRangeLimit")]
        ends = [_reread(int(end), self._is_signed) for end in ends]
        return (min(ends), max(ends)) if ends else None

    def _curves(self, signed: bool) -> tuple[tuple[Curve, ...], tuple[Message, ...]]:
        """The file's curves, and a note of those that cannot be read."""
        group = self._group("FrameVOILUTSequence")
        curves: list[Curve] = []
        for count, item in enumerate(items(group, "VOILUTSequence"), start=1):
            if table := _table(item, signed):
                first, entries, bits = table
                span, top = max(1, len(entries) - 1), max(2**bits - 1, int(entries.max()))
                name = text(item, "LUTExplanation") or Message("File's curve {number}", number=count)
                curves.append(TableCurve(first + span / 2, span, name, (entries / top).astype(np.float32)))
        unread = [left_out("VOILUTSequence")] if len(curves) < len(values(group, "VOILUTSequence")) else []
        names = text(group, "WindowCenterWidthExplanation").split("\\")
        function = _FUNCTIONS.get(text(group, "VOILUTFunction").upper(), "LINEAR")
        windows = zip(numbers(group, "WindowCenter"), numbers(group, "WindowWidth"), strict=False)
        for index, (level, width) in enumerate(windows):
            if 1e-12 < width < 1e12 and abs(level) < 1e12:
                name = names[index] if index < len(names) else ""
                curves.append(
                    Window(level, width, name or Message("File's window {number}", number=index + 1), function)
                )
        return tuple(curves), tuple(unread)

    def _directions(self) -> tuple[str, str] | None:
        if len(cosines := self.cosines) == 6:
            return direction_letter(cosines[:3]), direction_letter(cosines[3:])
        letters = [word.strip()[:1] for word in text(self.dataset, "PatientOrientation").upper().split("\\")]
        return (letters[0], letters[1]) if len(letters) == 2 and set(letters) <= set("LRAPHF") else None


def read_frames(file: str | BinaryIO) -> list[Frame]:
    dataset = open_image(file)
    check_pixels(dataset)
    return [Frame(dataset, index) for index in range(frame_count(dataset))]


def _table(item: Dataset, signed: bool) -> tuple[int, np.ndarray, int] | None:
    """A LUT's first input, its entries and their bits (DICOM PS3.3 C.11.1.1); None if it cannot be read."""
    descriptor, data = numbers(item, "LUTDescriptor"), values(item, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    count, first, bits = map(int, descriptor)
    count = _reread(count, signed=False) or 65_536
    if isinstance(data[0], bytes):
        word = ">u2" if item.original_encoding[1] is False else "<u2"
        kind = np.dtype(word if len(data[0]) >= 2 * count or bits > 8 else "u1")
        entries = np.frombuffer(data[0], kind, len(data[0]) // kind.itemsize)
    else:
        entries = np.array(numbers(item, "LUTData")).astype(np.int64)
    if len(entries) < max(2, count - 1) or not np.ptp(entries):
        return None
    return _reread(first, signed), entries[:count].astype(np.uint16), min(max(bits, 1), 16)


def _reread(number: int, signed: bool) -> int:
    """Files often give a 16-bit tag the wrong sign."""
    return (number + 32_768) % 65_536 - 32_768 if signed else number % 65_536


def _pair(spacing: list[float]) -> tuple[float, float] | None:
    return (spacing[0], spacing[1]) if len(spacing) == 2 and min(spacing) > 0 else None
