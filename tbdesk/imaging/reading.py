"""The one way from files to pixels, for the viewer, screening and training."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message, as_message
from tbdesk.domain.study import Source
from tbdesk.imaging.discovery import cannot_open
from tbdesk.imaging.film import Film
from tbdesk.imaging.formats.zips import opener, parts
from tbdesk.imaging.limits import check_size
from tbdesk.imaging.pictures import decode_picture
from tbdesk.imaging.volume import Volume
from tbdesk.imaging.volume_files import read_volume

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True, eq=False)
class Stack:
    """Images that can be paged through, but are neither one film nor a volume."""

    films: tuple[Film, ...]
    why: Message


Image = Film | Stack | Volume


def read(source: Source) -> Image:
    with plain_causes():
        match source.kind:
            case "picture":
                return decode_picture(read_bytes(source))
            case "volume":
                return read_volume(source)
            case "dicom" | "slices":
                return _read_dicom(source)
    raise UnusableImage(as_message(source.problem))


def read_film(source: Source) -> Film:
    image = read(source)
    if not isinstance(image, Film):
        raise UnusableImage(Message("{path} is not a single film", path=source.path))
    return image


def read_bytes(source: Source) -> bytes:
    """Returns the source's first file, which may lie in a zip."""
    with plain_causes(), opener(source) as open_part, open_part(parts(source)[0]) as file:
        return file.read()


def header_dataset(source: Source) -> "Dataset":
    """Returns the tags of a DICOM study's first file, without its pixels."""
    from tbdesk.imaging.dicom.header import open_dataset  # pydicom is slow to load.

    with plain_causes(), opener(source) as open_part, open_part(parts(source)[0]) as file:
        return open_dataset(file, with_pixels=False)


def shape_of(image: Image) -> tuple[int, int, int]:
    """Returns the slices, rows and columns."""
    if isinstance(image, Volume):
        slices, rows, columns = image.voxels.shape
        return slices, rows, columns
    films = image.films if isinstance(image, Stack) else (image,)
    rows, columns = films[0].pixels.shape
    return len(films), rows, columns


@contextlib.contextmanager
def plain_causes(slice_name: str = "") -> Iterator[None]:
    """Turns whatever a decoder raises into a cause in plain words."""

    def named(cause: Message) -> Message:
        return Message("{name}: {cause}", name=slice_name, cause=cause) if slice_name else cause

    try:
        yield
    except UnusableImage as error:
        raise type(error)(named(error.message)) from error
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise every kind of error for a damaged file.
        if isinstance(error, OSError) and error.errno:
            raise cannot_open(error) from error
        raise UnusableImage(named(Message("The file is cut short or damaged"))) from error


def _read_dicom(source: Source) -> Image:
    # pydicom is slow to load.
    from tbdesk.imaging.dicom.frames import read_frames
    from tbdesk.imaging.dicom.series import NotAVolume, stack
    from tbdesk.imaging.dicom.tags import number

    check_size(1, 1, len(parts(source)))
    frames = []
    with opener(source) as open_part:
        for name in parts(source):
            with plain_causes(os.path.basename(name) if source.series else ""):
                frames += read_frames(open_part(name) if source.members else name)
    if source.kind == "dicom" and len(frames) == 1:
        return frames[0].radiograph()
    why = Message("The file holds {count} frames, not one film", count=len(frames))
    if source.header.modality == "ct":
        try:
            return stack(frames)
        except NotAVolume as error:
            why = error.message
    check_size(*max((frame.shape for frame in frames), key=lambda shape: shape[0] * shape[1]), len(frames))
    frames.sort(key=lambda frame: number(frame.dataset, "InstanceNumber"))
    return Stack(tuple(frame.film() for frame in frames), why)
