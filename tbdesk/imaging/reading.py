"""The one way from files to pixels, for the viewer, screening and training."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.study import Source
from tbdesk.imaging.discovery import cannot_open
from tbdesk.imaging.film import Film
from tbdesk.imaging.limits import check_size
from tbdesk.imaging.pictures import decode_picture
from tbdesk.imaging.volume import Volume


@dataclass(frozen=True, eq=False)
class Stack:
    """Images that can be paged through, but are neither one film nor a volume."""

    films: tuple[Film, ...]
    why: str


Image = Film | Stack | Volume


def read(source: Source) -> Image:
    with _plain_causes():
        match source.kind:
            case "picture":
                return decode_picture(Path(source.path).read_bytes())
            case "volume":
                from tbdesk.imaging.volume_files import read_volume  # SimpleITK is slow to load.

                return read_volume(source.path)
            case "dicom" | "slices":
                return _read_dicom(source)
    raise UnusableImage(source.problem)


def read_film(source: Source) -> Film:
    image = read(source)
    if not isinstance(image, Film):
        raise UnusableImage(f"{source.path} is not a single film")
    return image


def shape_of(image: Image) -> tuple[int, int, int]:
    """Slices, rows and columns."""
    if isinstance(image, Volume):
        slices, rows, columns = image.voxels.shape
        return slices, rows, columns
    films = image.films if isinstance(image, Stack) else (image,)
    rows, columns = films[0].pixels.shape
    return len(films), rows, columns


def _read_dicom(source: Source) -> Image:
    from tbdesk.imaging.dicom.frames import read_frames  # pydicom is slow to load.
    from tbdesk.imaging.dicom.series import NotAVolume, stack

    check_size(1, 1, len(source.files))
    frames = []
    for path in source.files:
        with _plain_causes(f"{Path(path).name}: " if source.series else ""):
            frames += read_frames(path)
    if source.kind == "dicom" and len(frames) == 1:
        return frames[0].film()
    why = f"The file holds {len(frames)} frames, not one film"
    if source.header.modality == "ct":
        try:
            return stack(frames)
        except NotAVolume as error:
            why = str(error)
    check_size(*max((frame.shape for frame in frames), key=lambda shape: shape[0] * shape[1]), len(frames))
    frames.sort(key=lambda frame: int(frame.dataset.get("InstanceNumber") or 0))
    return Stack(tuple(frame.film() for frame in frames), why)


@contextlib.contextmanager
def _plain_causes(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except UnusableImage as error:
        raise type(error)(f"{prefix}{error}") from error
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise every kind of error for a damaged file.
        if isinstance(error, OSError) and error.errno:
            raise cannot_open(error) from error
        raise UnusableImage(f"{prefix}The file is cut short or damaged") from error
