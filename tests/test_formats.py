"""Zips, documents, pictures with several pages, masks in colours, and scans' files."""

import base64
import io
import os
import tarfile
import zipfile
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.imaging.discovery import Finder, describe_image, identified
from tbdesk.imaging.drawn_files import ct_series, ct_slice, dicom, picture, volume_file
from tbdesk.imaging.film import Film
from tbdesk.imaging.masks import import_mask, pack_mask, unpack_mask
from tbdesk.imaging.phantoms import chest, chest_ct
from tbdesk.imaging.reading import read
from tbdesk.imaging.volume_files import write_labels
from tests.files import opened

FILM = chest()[:, :400]
SLAB = chest_ct()[0][30:36]


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return path


def problems(*paths):
    return {Path(source.path).name: source.problem for source in Finder().find(paths)}


def test_a_zip_gives_the_studies_of_its_folder(tmp_path):
    folder = tmp_path / "day"
    dicom(folder / "DICOM" / "IM1", FILM, PatientID="P1")
    picture(folder / "José.png", FILM)
    picture(folder / "__MACOSX" / "x.png", FILM)
    volume_file(folder / "scan.nii.gz", SLAB)
    (folder / "readme.txt").write_text("Films")
    for z, plane in enumerate(SLAB):
        ct_slice(folder / "ct" / str(z % 2) / str(z), plane, 4 * z, InstanceNumber=z)

    def studies(top):
        found = [identified(source) for source in Finder().find([top])]
        return {os.path.relpath(each.path, top): (study, each.image_key, each.header) for study, each in found}

    archive = zipped(folder, tmp_path / "day.ZIP")
    assert studies(archive) == studies(folder)
    assert np.array_equal(opened(archive / "DICOM" / "IM1").pixels, FILM)
    assert np.array_equal(opened(archive / "José.png").pixels, FILM)
    for name in ("scan.nii.gz", "ct"):
        assert np.array_equal(opened(archive / name).voxels, SLAB)
    known = list(Finder().find([archive]))
    assert list(Finder(known[:1]).find([archive])) == known
    with pytest.raises(UnusableImage, match="4 studies"):
        describe_image(archive)


def test_a_zip_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    picture(tmp_path / "in" / "a.png", FILM)
    whole = zipped(tmp_path / "in", tmp_path / "whole.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-200])
    entry = whole.rindex(b"PK\x01\x02")
    (tmp_path / "locked.zip").write_bytes(whole[: entry + 8] + b"\x01" + whole[entry + 9 :])
    (tmp_path / "odd.zip").write_bytes(whole[: entry + 10] + b"\x09" + whole[entry + 11 :])
    (tmp_path / "in" / "a.png").unlink()
    (tmp_path / "in" / "inner.zip").write_bytes(whole)
    zipped(tmp_path / "in", tmp_path / "outer.zip")
    for name, cause in {"cut": "damaged", "locked": "password", "odd": "compression", "outer": "unpack"}.items():
        assert [cause in problem for problem in problems(tmp_path / f"{name}.zip").values()] == [True]
    monkeypatch.setattr("tbdesk.imaging.formats.zips.MAX_ZIP_BYTES", 1000)
    assert "unpack" in problems(tmp_path / "whole.zip")["whole.zip"]
    monkeypatch.undo()
    (tmp_path / "flipped.zip").write_bytes(whole[:9000] + bytes(50) + whole[9050:])
    with pytest.raises(UnusableImage, match="damaged"):
        read(describe_image(tmp_path / "flipped.zip"))


def test_whatever_may_hold_a_film_gets_a_row(tmp_path):
    png = picture(tmp_path / "source" / "a.png", FILM)
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(FILM).save(folder / "film.pdf")
    Image.fromarray(FILM[:40, :90]).save(folder / "letter with a logo.pdf")
    Image.fromarray(FILM).save(folder / "no suffix", "GIF")
    for name in ("a.tar", "a.tar.gz"):
        with tarfile.open(folder / name, "w:gz" if name.endswith("gz") else "w") as archive:
            archive.add(png)
    (folder / "a.7z").write_bytes(b"7z\xbc\xaf\x27\x1c")
    zipped(png.parent, folder / "a.docx")
    pdf = (folder / "film.pdf").read_bytes()
    dicom(
        folder / "pdf.dcm",
        None,
        SOPClassUID="1.2.840.10008.5.1.4.1.1.104.1",
        EncapsulatedDocument=pdf + b" " * (len(pdf) % 2),
    )
    png.rename(png.with_suffix(".txt")).write_text("No film")
    for name in ("text.docx", "text.zip", "sheet.xlsx"):
        zipped(png.parent, folder / name)
    finder = Finder()
    found = {Path(source.path).name: source.problem for source in finder.find([folder])}
    assert set(found) == {"film.pdf", "no suffix", "a.tar", "a.tar.gz", "a.7z", "a.docx", "pdf.dcm"}
    assert all("does not" in problem for problem in found.values())
    assert finder.skipped == 4


def tiff(path, *pages):
    with TiffImagePlugin.AppendingTiffWriter(path, True) as file:
        for pixels, tags in pages:
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
    return path


@pytest.mark.parametrize("thumbnail", [(FILM[::8, ::8], {}), (FILM[::2, ::1], {254: 1}), (FILM[:400], {255: 2})])
@pytest.mark.parametrize("order", [1, -1])
def test_a_tiffs_thumbnail_is_passed_over(tmp_path, thumbnail, order):
    deep = FILM.astype(np.uint16) * 16
    assert np.array_equal(opened(tiff(tmp_path / "a.tif", *[(deep, {}), thumbnail][::order])).pixels, deep)


def test_a_file_with_two_films_is_refused(tmp_path):
    Image.fromarray(FILM).save(tmp_path / "a.webp", save_all=True, append_images=[Image.fromarray(255 - FILM)])
    for path in (tiff(tmp_path / "a.tif", (FILM, {}), (FILM[:400], {})), tmp_path / "a.webp"):
        with pytest.raises(UnusableImage, match="several"):
            opened(path)


def test_webp_is_read_and_turned(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(FILM)).save(tmp_path / "a.webp", lossless=True, exif=exif)
    assert np.array_equal(opened(tmp_path / "a.webp").pixels, FILM)


@pytest.mark.parametrize(
    ("ground", "right", "left"),
    [
        ((0, 0, 0), (0, 0, 128), (0, 128, 128)),
        ((0, 0, 0), (60, 0, 0), (255, 255, 255)),
        ((0, 0, 0), (1, 1, 1), (2, 2, 2)),
        ((0, 0, 0), (1, 1, 1), (255, 255, 255)),
        ((255, 255, 255), (0, 0, 255), (0, 255, 255)),
        ((84, 1, 68), (140, 145, 33), (37, 231, 253)),
    ],
)
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_mask_with_a_colour_for_each_lung_keeps_both(tmp_path, ground, right, left, suffix):
    if suffix == ".jpg" and right == (1, 1, 1):
        right, left = (100, 100, 100), (200, 200, 200)  # JPEG would lose such low numbers.
    drawn = np.full((*FILM.shape, 3), ground, np.uint8)
    cv2.ellipse(drawn, (110, 250), (60, 150), 0, 0, 360, right, cv2.FILLED)
    cv2.ellipse(drawn, (290, 250), (55, 140), 0, 0, 360, left, cv2.FILLED)
    lungs = (drawn != ground).any(axis=2)
    mask = import_mask(Film(FILM), picture(tmp_path / f"m{suffix}", drawn))
    assert np.count_nonzero(mask != lungs) <= (0.03 * lungs.sum() if suffix == ".jpg" else 0)


def test_a_damaged_stored_mask_is_named():
    packed = pack_mask(FILM > 100)
    for damaged in (packed[:-9], b"", packed[:20] + bytes(30) + packed[50:]):
        with pytest.raises(UnusableImage, match="stored mask is damaged"):
            unpack_mask(damaged)


@pytest.mark.parametrize("tilt", [0.0005, 0.3])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_nifti_with_a_rounded_or_tilted_matrix_keeps_its_volume(tmp_path, tilt, kind):
    affine = np.diag([-2.0, -2, 4, 1])
    affine[1, 2] = 4 * tilt
    kind(SLAB.T, affine).to_filename(tmp_path / "a.nii")
    volume = opened(tmp_path / "a.nii")
    assert np.array_equal(volume.voxels, SLAB)
    assert volume.grid.spacing_mm == pytest.approx((4, 2, 2), rel=1e-5)
    write_labels((SLAB > 0).view(np.uint8), volume.grid, str(tmp_path / "José" / "m.nii.gz"))
    assert np.allclose(nibabel.load(tmp_path / "José" / "m.nii.gz").affine, affine)


@pytest.mark.parametrize("rescale_type", ["US", "hu", ""])
def test_a_ct_is_in_hu_if_its_values_are(tmp_path, rescale_type):
    ct_series(tmp_path / "a", SLAB + 1024, RescaleIntercept=-1024, RescaleType=rescale_type)
    ct_series(tmp_path / "b", SLAB + 1024, RescaleType=rescale_type)
    assert (opened(tmp_path / "a").is_hu, opened(tmp_path / "b").is_hu) == (True, False)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_leaves_no_mask(tmp_path, monkeypatch):
    grid, really_open = opened(volume_file(tmp_path / "a.nii", SLAB)).grid, io.open

    def open_on_a_full_disk(path, *arguments, **options):
        really_open(path, "wb").close()
        return really_open("/dev/full", *arguments, **options)

    monkeypatch.setattr(io, "open", open_on_a_full_disk)
    with pytest.raises(UserError, match="Cannot write"):
        write_labels((SLAB > 0).view(np.uint8), grid, str(tmp_path / "masks" / "m.nii.gz"))
    assert not list((tmp_path / "masks").iterdir())


# No encoder of HEIC has a licence that suits, so this drawing is kept: 96 x 64 px, to be turned clockwise, with a
# square of 200 at the top left, 0 beside it, and 100 below.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9jAAAA"
    "AERAAAIAAQAAAAABxQABAAAAAAAAACsAAgAAAAAB8AABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZl"
    "AgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH/"
    "/wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoDCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNj"
    "b2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABgAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEFgQIDBIUA"
    "AAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAFdtZGF0AAAAJygBr1j4gZJfF/c8Le//6P/Vf//VO1J1cj2KoKJK9bBGZ1V8iI3nQAAAAAZFeGlm"
    "AABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA=="
)


def test_heic_is_read_and_turned(tmp_path):
    (tmp_path / "IMG_1").write_bytes(HEIC)
    assert np.abs(opened(tmp_path / "IMG_1").pixels[16::32, 16::32] - [[100, 200], [100, 0], [100, 0]]).max() < 5
    (tmp_path / "IMG_1").write_bytes(HEIC[:-40])
    with pytest.raises(UnusableImage, match="cut short"):
        opened(tmp_path / "IMG_1")
