"""NIfTI, NRRD and MetaImage. They are read from open files, so that any path will do, and so will a zip."""

import gzip
import io
import zlib
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
from tbdesk.imaging.limits import check_size
from tbdesk.imaging.volume import Grid

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_COORDINATES = 1
_METAIMAGE_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"},
}
_NOT_A_SCAN = Message("The file is not one three-dimensional grey scan")
_NO_DATA = Message("The file that holds this scan's voxels is missing, or there is one for each slice")


class Voxels(NamedTuple):
    array: np.ndarray
    """Slices, rows and columns, in the file's own order."""
    grid: Grid
    is_oriented: bool = True


def read_voxels(name: str, files: Sequence[BinaryIO]) -> Voxels:
    """`files` are the header's, and then the voxels' if they lie apart."""
    name = name.lower()
    if name.endswith((".nii", ".nii.gz")):
        return _read_nifti(files[0])
    return _read_nrrd(files) if name.endswith((".nrrd", ".nhdr")) else _read_metaimage(files)


def encode_nifti(array: np.ndarray, grid: Grid, is_compressed: bool = True) -> bytes:
    import nibabel  # Slow to load.

    affine = np.eye(4)
    affine[:3] = np.column_stack([grid.steps_mm[::-1].T, grid.origin_mm]) * _RAS_TO_LPS[:, None]
    image = nibabel.Nifti1Image(array.T, affine)
    image.set_qform(affine, _SCANNER_COORDINATES)
    image.set_sform(affine, _SCANNER_COORDINATES)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), 1, mtime=0) if is_compressed else bytes(image.to_bytes())


def _read_nifti(file: BinaryIO) -> Voxels:
    import nibabel  # Slow to load.

    is_compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream: Any = gzip.GzipFile(fileobj=file) if is_compressed else file
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = nibabel.Nifti2Header if nibabel.Nifti2Header.may_contain_header(start) else nibabel.Nifti1Header
    if not kind.may_contain_header(start):
        raise ValueError("No NIfTI header")
    header = kind(start[: kind.sizeof_hdr], check=False)
    shape = _scan_shape(header.get_data_shape(), header.get_data_dtype().kind in "uif")
    stream.seek(max(header.get_data_offset(), kind.single_vox_offset))
    array = _filled(stream, shape, header.get_data_dtype())
    stream.read(1)  # At its end, gzip checks its checksum.
    slope, intercept = header.get_slope_inter()
    if (slope or 1, intercept or 0) != (1, 0):
        array = array.astype(np.float32) * np.float32(slope or 1) + np.float32(intercept or 0)
    qform_code, sform_code = int(header["qform_code"]), int(header["sform_code"])
    if sform_code == _SCANNER_COORDINATES or (sform_code > 0 and qform_code <= 0):
        affine = header.get_sform()
    elif qform_code > 0:
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
        header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
        affine = header.get_qform()
    else:
        affine = np.diag([*header["pixdim"][1:4] * _RAS_TO_LPS, 1])
    in_lps = affine[:3] * _RAS_TO_LPS[:, None] * _MM_PER_NIFTI_UNIT.get(int(header["xyzt_units"]) & 0b111, 1)
    return Voxels(array, _grid(in_lps[:, 3], in_lps[:, :3].T), qform_code > 0 or sform_code > 0)


def _read_nrrd(files: Sequence[BinaryIO]) -> Voxels:
    import nrrd

    header = nrrd.read_header(files[0])
    steps = header.get("space directions")
    is_grey = steps is None or np.isfinite(np.array(steps, float)[:3]).all()
    shape = _scan_shape(header["sizes"].tolist(), bool(is_grey))
    if [header.pop(key) for key in ("data file", "datafile") if key in header] and len(files) < 2:
        raise UnusableImage(_NO_DATA)
    array = nrrd.read_data(header, files[-1], index_order="C").reshape(shape)
    space = header.get("space", "").lower()
    letters = "".join(word[:1] for word in space.split("-"))[:3] if "-" in space else space[:3]
    signs = np.array([-1 if letter in letters else 1 for letter in "rai"])
    steps = np.diag(header.get("spacings", np.ones(3))[:3]) if steps is None else np.array(steps, float)[:3, :3]
    origin = header.get("space origin", np.zeros(3))[:3]
    return Voxels(array, _grid(origin * signs, steps * signs), letters in ("ras", "las", "lps"))


def _read_metaimage(files: Sequence[BinaryIO]) -> Voxels:
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:  # Always the last line.
        if not (line := files[0].readline(4096)) or len(header) > 10_000:
            raise ValueError("No MetaImage header")
        key, _, value = line.decode("latin-1").partition("=")
        header[key.strip()] = value.strip()

    def field(*keys: str, default: str = "") -> str:
        return next((header[key] for key in keys if key in header), default)

    def vector(*keys: str, default: str) -> np.ndarray:
        return np.array(field(*keys, default=default).split(), float)

    sizes = [int(size) for size in header["DimSize"].split()]
    shape = _scan_shape(sizes, field("ElementNumberOfChannels", default="1") == "1")
    is_big_endian = field("BinaryDataByteOrderMSB", "ElementByteOrderMSB").lower() == "true"
    kind = np.dtype((">" if is_big_endian else "<") + _METAIMAGE_TYPES[header["ElementType"].removeprefix("MET_")])
    if header["ElementDataFile"].upper() != "LOCAL" and len(files) < 2:
        raise UnusableImage(_NO_DATA)
    data, size = files[-1], int(np.prod(shape)) * kind.itemsize
    if skipped := int(field("HeaderSize", default="0")):
        data.seek(*((skipped, io.SEEK_SET) if skipped > 0 else (-size, io.SEEK_END)))
    if field("CompressedData").lower() == "true":
        data = io.BytesIO(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data.read(), size))
    directions = vector("TransformMatrix", "Rotation", "Orientation", default="1 0 0 0 1 0 0 0 1")
    directions = directions.reshape(round(len(directions) ** 0.5), -1)[:3, :3]
    steps = directions * vector("ElementSpacing", "ElementSize", default="1 1 1")[:3, None]
    return Voxels(_filled(data, shape, kind), _grid(vector("Offset", "Origin", "Position", default="0 0 0")[:3], steps))


def _scan_shape(sizes: Sequence[int], is_grey: bool) -> tuple[int, int, int]:
    """From sizes that begin with the fastest axis."""
    if len(sizes) < 3 or sizes[2] < 2 or np.prod(sizes[3:]) > 1 or not is_grey:
        raise UnusableImage(_NOT_A_SCAN)
    check_size(sizes[1], sizes[0], sizes[2])
    return sizes[2], sizes[1], sizes[0]


def _filled(stream: Any, shape: tuple[int, int, int], kind: np.dtype[Any]) -> np.ndarray:
    array = np.empty(shape, kind)
    for plane in array:  # A slice at a time, since gzip would hold a second copy of all that is asked for.
        if stream.readinto(plane.view(np.uint8).data.cast("B")) < plane.nbytes:
            raise UnusableImage(Message("The scan's file is cut short"))
    return array


def _grid(origin_mm: np.ndarray, steps_mm: np.ndarray) -> Grid:
    """`steps_mm` has a row for each axis, the fastest first. A rounded or tilted matrix is kept as it is."""
    lengths = np.linalg.norm(steps_mm, axis=1)
    if not (np.isfinite([*origin_mm, *lengths]).all() and abs(np.linalg.det(steps_mm)) > 0.3 * lengths.prod()):
        raise UnusableImage(Message("The scan's file gives no usable voxel size or direction"))
    return Grid(np.array(origin_mm, float), np.array(steps_mm[::-1], float))
