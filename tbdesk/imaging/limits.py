"""Sizes past which an image is refused before it is decoded."""

from tbdesk.domain.errors import UnusableImage

MAX_FILM_PIXELS = 100_000_000  # A large detector has 18 million.
MAX_SLICES = 4_000
MAX_VOXELS = 1_100_000_000  # 4,000 slices of 512 px, or 1,000 of 1,024 px.
MAX_FILE_BYTES = 4 * 2**30


def check_size(rows: int, columns: int, slices: int = 1) -> None:
    if min(rows, columns, slices) < 1:
        raise UnusableImage("The image has no pixels")
    if rows * columns > MAX_FILM_PIXELS:
        raise UnusableImage(f"The image is {columns} x {rows} px, over the limit of {MAX_FILM_PIXELS:,} pixels")
    if slices > MAX_SLICES:
        raise UnusableImage(f"The scan has {slices:,} slices, over the limit of {MAX_SLICES:,}")
    if rows * columns * slices > MAX_VOXELS:
        raise UnusableImage(f"The scan is {columns} x {rows} x {slices}, over the limit of {MAX_VOXELS:,} voxels")
