"""Sizes past which an image is refused before it is decoded."""

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message

MAX_FILM_PIXELS = 100_000_000  # A large detector has 18 million.
MAX_SLICES = 4_000
MAX_VOXELS = 1_100_000_000  # 4,000 slices of 512 px, or 1,000 of 1,024 px.
MAX_FILE_BYTES = 4 * 2**30
MAX_ZIP_FILES = 50_000
MAX_ZIP_BYTES = 64 * 2**30  # Unpacked.
MAX_ZIPPED_STUDY_BYTES = 2**30  # Unpacked; it is held in memory.


def check_size(rows: int, columns: int, slices: int = 1) -> None:
    if min(rows, columns, slices) < 1:
        cause = Message("The image has no pixels")
    elif rows * columns > MAX_FILM_PIXELS:
        cause = Message(
            "The image is {columns} x {rows} px, over the limit of {limit:,} pixels",
            columns=columns,
            rows=rows,
            limit=MAX_FILM_PIXELS,
        )
    elif slices > MAX_SLICES:
        cause = Message("The scan has {slices:,} slices, over the limit of {limit:,}", slices=slices, limit=MAX_SLICES)
    elif rows * columns * slices > MAX_VOXELS:
        cause = Message(
            "The scan is {columns} x {rows} x {slices}, over the limit of {limit:,} voxels",
            columns=columns,
            rows=rows,
            slices=slices,
            limit=MAX_VOXELS,
        )
    else:
        return
    raise UnusableImage(cause)
