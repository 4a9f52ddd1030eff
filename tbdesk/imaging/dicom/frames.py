"""One frame of a DICOM file as a film: its values, curves, spacing and place in the patient."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from pydicom import Dataset

from tbdesk.imaging.dicom.header import open_dataset
from tbdesk.imaging.dicom.pixels import check_pixels, decode_frame, frame_count
from tbdesk.imaging.dicom.tags import numbers, text, values
from tbdesk.imaging.film import Film
from tbdesk.imaging.volume import direction_letter
from tbdesk.imaging.windowing import Curve, Function, TableCurve, Window

_FUNCTIONS: dict[str, Function] = {"SIGMOID": "SIGMOID", "LINEAR_EXACT": "LINEAR_EXACT"}


@dataclass(frozen=True, eq=False)
class Frame:
    dataset: Dataset
    index: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.Rows, self.dataset.Columns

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
        dataset, film = self.dataset, self.values()
        spacing, spacing_note = self.spacing_mm()
        rescale = self._group("PixelValueTransformationSequence")
        return replace(
            film,
            # INVERSE restates what MONOCHROME1 says: together they invert once.
            low_is_white=text(dataset, "PhotometricInterpretation") == "MONOCHROME1"
            or text(dataset, "PresentationLUTShape") == "INVERSE",
            curves=self._curves(
                signed=(self._is_signed and not dataset.get("ModalityLUTSequence")) or film.intercept < 0
            ),
            is_hu=text(dataset, "Modality") == "CT" and text(rescale, "RescaleType") in ("", "HU"),
            spacing_mm=spacing,
            spacing_note=spacing_note,
            directions=self._directions(),
        )

    def values(self) -> Film:
        """Without how to show it, which a scan needs from only one slice."""
        dataset = self.dataset
        on_disk = dataset.get_item("PixelData", keep_deferred=True)
        pixels = decode_frame(dataset, self.index)
        if on_disk is not None and frame_count(dataset) == 1:
            dataset[on_disk.tag] = on_disk  # Forgets the bytes, or a series would be held twice.
        rescale = self._group("PixelValueTransformationSequence")
        slope = next(iter(numbers(rescale, "RescaleSlope")), 1.0) or 1.0
        intercept = next(iter(numbers(rescale, "RescaleIntercept")), 0.0)
        padding = self._padding()
        if tables := dataset.get("ModalityLUTSequence"):
            first, entries = _table(tables[0], signed=self._is_signed)
            pixels = entries[np.clip(pixels.astype(np.int32) - first, 0, len(entries) - 1)]
            slope, intercept, padding = 1.0, 0.0, None
        return Film(pixels, slope, intercept, padding=padding)

    def spacing_mm(self) -> tuple[tuple[float, float] | None, str]:
        """The spacing, and where it holds if not in the patient (DICOM PS3.3 10.7)."""
        stated = _pair(numbers(self._group("PixelMeasuresSequence"), "PixelSpacing"))
        detector = _pair(numbers(self.dataset, "ImagerPixelSpacing"))
        if stated and stated != detector:
            is_certain = detector or self.position_mm or "PixelSpacingCalibrationType" in self.dataset
            return stated, "" if is_certain else "uncalibrated"
        magnification = next(iter(numbers(self.dataset, "EstimatedRadiographicMagnificationFactor")), 0)
        if detector and magnification > 0:
            return (detector[0] / magnification, detector[1] / magnification), "estimated"
        return detector, "at the detector" if detector else ""

    @property
    def _is_signed(self) -> bool:
        return bool(self.dataset.get("PixelRepresentation"))

    def _group(self, sequence: str) -> Dataset:
        """Where an enhanced file keeps a frame's tags. A plain file keeps them at the top."""
        for keyword, index in (("PerFrameFunctionalGroupsSequence", self.index), ("SharedFunctionalGroupsSequence", 0)):
            if (groups := self.dataset.get(keyword)) and (items := groups[index].get(sequence)):
                group: Dataset = items[0]
                return group
        return self.dataset

    def _padding(self) -> tuple[float, float] | None:
        ends = [*numbers(self.dataset, "PixelPaddingValue"), *numbers(self.dataset, "PixelPaddingRangeLimit")]
        ends = [_reread(int(end), self._is_signed) for end in ends]
        return (min(ends), max(ends)) if ends else None

    def _curves(self, signed: bool) -> tuple[Curve, ...]:
        group = self._group("FrameVOILUTSequence")
        curves: list[Curve] = []
        for number, item in enumerate(group.get("VOILUTSequence") or (), start=1):
            if item.get("LUTData") and item.get("LUTDescriptor"):
                first, entries = _table(item, signed)
                span, top = max(1, len(entries) - 1), max(2 ** item.LUTDescriptor[2] - 1, int(entries.max()))
                name = text(item, "LUTExplanation") or f"File's curve {number}"
                curves.append(TableCurve(first + span / 2, span, name, (entries / top).astype(np.float32)))
        names = [str(name) for name in values(group, "WindowCenterWidthExplanation")]
        function = _FUNCTIONS.get(text(group, "VOILUTFunction"), "LINEAR")
        for index, (level, width) in enumerate(
            zip(numbers(group, "WindowCenter"), numbers(group, "WindowWidth"), strict=False)
        ):
            if width > 0:
                name = names[index] if index < len(names) and names[index] else f"File's window {index + 1}"
                curves.append(Window(level, width, name, function))
        return tuple(curves)

    def _directions(self) -> tuple[str, str] | None:
        if len(cosines := self.cosines) == 6:
            return direction_letter(cosines[:3]), direction_letter(cosines[3:])
        letters = [str(value)[:1] for value in values(self.dataset, "PatientOrientation")]
        return (letters[0], letters[1]) if len(letters) == 2 and set(letters) <= set("LRAPHF") else None


def read_frames(path: str) -> list[Frame]:
    dataset = open_dataset(path)
    check_pixels(dataset)
    return [Frame(dataset, index) for index in range(frame_count(dataset))]


def _table(item: Dataset, signed: bool) -> tuple[int, np.ndarray]:
    """A LUT's first input and its entries (DICOM PS3.3 C.11.1.1)."""
    count, first, _ = item.LUTDescriptor
    count = _reread(count, signed=False) or 65_536
    if isinstance(item.LUTData, bytes):
        entries = np.frombuffer(item.LUTData, "<u2" if len(item.LUTData) >= 2 * count else "u1")
    else:
        entries = np.array(values(item, "LUTData"))
    return _reread(first, signed), entries[:count].astype(np.uint16)


def _reread(number: int, signed: bool) -> int:
    """Files often give a 16-bit tag the wrong sign."""
    return (number + 32_768) % 65_536 - 32_768 if signed else number % 65_536


def _pair(spacing: list[float]) -> tuple[float, float] | None:
    return (spacing[0], spacing[1]) if len(spacing) == 2 and min(spacing) > 0 else None
