"""Reads single tags as real machines write them. A tag that cannot be read counts as absent."""

import functools
import math
from typing import Any

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag, Tag

_SHORT_BYTES = 256
_REMEMBERED = 2048


def has(dataset: Dataset, keyword: str) -> bool:
    return _tag(keyword) in dataset


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """Returns each of a tag's values."""
    if (element := dataset.get_item(_tag(keyword), keep_deferred=True)) is None:
        return []
    try:
        return _listed(dataset[element.tag].value)
    except Exception:  # pydicom raises every kind of error for a value that does not fit its type.
        return _listed(element.value)


def text(dataset: Dataset, keyword: str) -> str:
    """Returns a tag's values as DICOM writes them, with a backslash between two."""
    if (element := dataset.get_item(_tag(keyword), keep_deferred=True)) is None:
        return ""
    if isinstance(element, RawDataElement) and element.value and element.length <= _SHORT_BYTES and _is_plain(keyword):
        encodings = dataset.original_character_set
        return _raw_text(
            element._replace(value_tell=0), (encodings,) if isinstance(encodings, str) else tuple(encodings)
        )
    return _joined(values(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Returns a tag's numbers; none if any of its values is not a number."""
    try:
        # Some machines write the decimal comma of their language.
        found = [float(part) for part in text(dataset, keyword).replace(",", ".").split("\\") if part.strip()]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str, default: float = 0.0) -> float:
    return next(iter(numbers(dataset, keyword)), default)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """The items of a sequence."""
    return [item for item in values(dataset, keyword) if isinstance(item, Dataset)]


@functools.cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


@functools.cache
def _is_plain(keyword: str) -> bool:
    """False if other tags decide how it is read."""
    return " or " not in dictionary_VR(keyword)


@functools.lru_cache(_REMEMBERED)
def _raw_text(element: RawDataElement, encodings: tuple[str, ...]) -> str:
    """A series repeats nearly all its tags in each slice, and converting them would take most of the time."""
    try:
        return _joined(_listed(convert_raw_data_element(element, encoding=[each for each in encodings if each]).value))
    except Exception:  # As in `values`.
        return _joined([element.value])


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, MultiValue | Sequence | list) else [value]


def _joined(found: list[Any]) -> str:
    parts = (value.decode("latin-1") if isinstance(value, bytes) else str(value) for value in found)
    return "\\".join(parts).replace("\0", " ").strip()
