"""Reads single tags as real machines write them. A tag that cannot be read counts as absent."""

import math
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """Each of a tag's values."""
    try:
        value = dataset.get(keyword)
    except Exception:  # pydicom raises every kind of error for a value that does not fit its type.
        raw = dataset.get_item(keyword, keep_deferred=True)
        value = None if raw is None else raw.value
    if value is None:
        return []
    return list(value) if isinstance(value, MultiValue | Sequence | list) else [value]


def text(dataset: Dataset, keyword: str) -> str:
    """A tag's values as DICOM writes them, with a backslash between two."""
    parts = (value.decode("latin-1") if isinstance(value, bytes) else str(value) for value in values(dataset, keyword))
    return "\\".join(parts).replace("\0", " ").strip()


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """A tag's numbers; none if any of its values is not a number."""
    try:
        # Some machines write the decimal comma of their language.
        found = [float(part.replace(",", ".")) for part in text(dataset, keyword).split("\\") if part.strip()]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str, default: float = 0.0) -> float:
    return next(iter(numbers(dataset, keyword)), default)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """The items of a sequence."""
    return [item for item in values(dataset, keyword) if isinstance(item, Dataset)]
