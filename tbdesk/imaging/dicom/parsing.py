"""Opens the files of a long series quickly.

One slice's header repeats nearly all of the last one's, byte for byte, and parsing it again would take longer than
reading the pixels. So each element that pydicom has parsed is remembered, and is used again where the same bytes come.
"""

import contextlib
import functools
import io
from collections import defaultdict
from typing import Any, BinaryIO

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.filereader import data_element_generator
from pydicom.tag import BaseTag, Tag

from tbdesk.imaging.dicom.header import open_dataset

_Element = RawDataElement | DataElement
_HEADER_BYTES = (16_384, 262_144)
_PREAMBLE_BYTES = 132
_PIXEL_DATA = Tag("PixelData")
_SYNTAX, _CLASS = Tag("TransferSyntaxUID"), Tag("MediaStorageSOPClassUID")
_PIXEL_DATA_BYTES, _CHARACTER_SET_BYTES = b"\xe0\x7f\x10\x00", b"\x08\x00\x05\x00"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MOST_REMEMBERED = 5_000
_remembered: defaultdict[tuple[bool, tuple[str, ...]], dict[bytes, tuple[bytes, _Element]]] = defaultdict(dict)
"""By how a file is encoded, and then by a tag's four bytes: the last such element's bytes, and the element."""


def open_image(file: str | BinaryIO, with_pixels: bool = True) -> Dataset:
    """Is like `open_dataset`, but the result shares parts with others, and must not be changed or saved."""
    with open(file, "rb", buffering=0) if isinstance(file, str) else contextlib.nullcontext(file) as stream:
        for size in _HEADER_BYTES:
            stream.seek(0)
            start = stream.read(size)
            # Whatever is unusual is left to pydicom's whole reader.
            with contextlib.suppress(Exception):
                dataset, pixels = _parse(start)
                if with_pixels and isinstance(file, str):
                    dataset.filename, dataset[_PIXEL_DATA] = file, pixels
                elif with_pixels:
                    dataset[_PIXEL_DATA] = pixels._replace(value=_value(stream, pixels))
                return dataset
            if len(start) < size:
                break
        stream.seek(0)
    return open_dataset(file, with_pixels)


def pixel_element(dataset: Dataset, keyword: str, keep: bool) -> Any:
    """Returns the element with its value. Unless `keep`, the data set forgets it, or a series would be held twice."""
    element = dataset.get_item(keyword, keep_deferred=True)
    if not isinstance(element, RawDataElement) or element.value is not None:
        return element
    if dataset.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        return dataset[keyword]
    with open(str(dataset.filename), "rb", buffering=0) as file:
        element = element._replace(value=_value(file, element))
    if keep:
        dataset[element.tag] = element
    return element


def _value(file: BinaryIO, element: RawDataElement) -> bytes:
    file.seek(element.value_tell)
    if element.length == _UNDEFINED_LENGTH:
        return file.read()  # pydicom stops at the delimiter when it looks for a frame.
    parts, missing = [], element.length
    while missing and (part := file.read(min(missing, 2**30))):
        parts.append(part)
        missing -= len(part)
    return b"".join(parts)


def _parse(start: bytes) -> tuple[Dataset, RawDataElement]:
    """Returns the header, and the pixels' element without its value. It raises unless `start` reaches the pixels."""
    if start[128:_PREAMBLE_BYTES] != b"DICM":
        raise ValueError("No preamble")
    stream, place, is_implicit = io.BytesIO(start), _PREAMBLE_BYTES, False
    encodings: tuple[str, ...] = (default_encoding,)
    elements: dict[BaseTag, _Element] = {}
    known, meta = _remembered[is_implicit, encodings], None
    while (tag_bytes := start[place : place + 4]) != _PIXEL_DATA_BYTES:
        if meta is None and not tag_bytes.startswith(b"\x02\x00"):
            meta = _file_meta(elements[_SYNTAX].value, elements[_CLASS].value)
            is_implicit, elements = meta.TransferSyntaxUID == uid.ImplicitVRLittleEndian, {}
            if is_implicit == (start[place + 4 : place + 6].isalpha() and start[place + 4 : place + 6].isupper()):
                raise ValueError("Not encoded as it says")
            known = _remembered[is_implicit, encodings]
        written, element = known.get(tag_bytes, (b"", None))
        if element is None or not start.startswith(written, place):
            stream.seek(place)
            element = next(data_element_generator(stream, is_implicit, True, encoding=list(encodings)))
            if stream.tell() >= len(start):
                raise EOFError
            if len(known) > _MOST_REMEMBERED:
                known.clear()
            known[tag_bytes] = (written := start[place : stream.tell()]), element
        elements[element.tag] = element
        place += len(written)
        if tag_bytes == _CHARACTER_SET_BYTES and isinstance(element, RawDataElement):
            encodings = _encodings(element._replace(value_tell=0))
            known = _remembered[is_implicit, encodings]
    assert meta is not None
    dataset = Dataset(elements)
    dataset.file_meta = meta
    dataset.set_original_encoding(is_implicit, True, list(encodings))
    kind, value_place = (None, place + 8) if is_implicit else (start[place + 4 : place + 6].decode(), place + 12)
    if value_place > len(start) or kind not in (None, "OB", "OW"):
        raise EOFError
    length = int.from_bytes(start[value_place - 4 : value_place], "little")
    return dataset, RawDataElement(_PIXEL_DATA, kind, length, None, value_place, is_implicit, True)


@functools.lru_cache(64)
def _file_meta(syntax: bytes, sop_class: bytes) -> FileMetaDataset:
    meta = FileMetaDataset()
    meta.TransferSyntaxUID = uid.UID(syntax.decode().rstrip("\0 "))
    meta.MediaStorageSOPClassUID = uid.UID(sop_class.decode().rstrip("\0 "))
    if not meta.TransferSyntaxUID.is_little_endian or meta.TransferSyntaxUID.is_deflated:
        raise ValueError("Not plain little endian")
    return meta


@functools.lru_cache(64)
def _encodings(element: RawDataElement) -> tuple[str, ...]:
    return tuple(convert_encodings(convert_raw_data_element(element).value))
