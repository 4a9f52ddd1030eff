"""Reading scans, and masking their lungs."""

import asyncio
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.ct.lungs import mask_lungs, measure_lungs
from tbdesk.imaging.dicom.header import open_dataset
from tbdesk.imaging.dicom.parsing import open_image
from tbdesk.imaging.dicom.pixels import decode_frame
from tbdesk.imaging.dicom.tags import text
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.drawn_files import ct_series, ct_slice, dicom, volume_file
from tbdesk.imaging.masks import import_mask
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest_ct
from tbdesk.imaging.reading import Stack, read
from tests.files import item, opened, sheet
from tests.scans import volume

HU, PARTS = chest_ct()
SLAB = HU[30:42]


def test_slices_out_of_order_with_copies_and_a_localizer_are_one_volume(tmp_path):
    ct_series(tmp_path, SLAB)
    ct_series(tmp_path, SLAB[:8], prefix="copy")
    ct_slice(tmp_path / "scout.dcm", HU[:, 70], 0, ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    ct_slice(tmp_path / "scout2.dcm", HU[0], 2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    volume = opened(tmp_path)
    assert np.array_equal(volume.voxels, SLAB)
    assert (volume.grid.spacing_mm, volume.notes, volume.is_hu) == (CT_SPACING_MM, (), True)


def test_series_and_patients_in_one_folder_are_never_merged(tmp_path):
    ct_series(tmp_path, SLAB, "a", PatientID="A")
    ct_series(tmp_path, SLAB + 1, "b", PatientID="B")
    ct_series(tmp_path, SLAB + 2, "c", PatientID="B", SeriesInstanceUID="1.2.4")
    assert sorted(int((read(source).voxels - SLAB).max()) for source in Finder().find([tmp_path])) == [0, 1, 2]


def spread(folders, hu, first_number=1, lift_mm=0, **tags):
    """Slices in order, as many to each folder."""
    for z, plane in enumerate(hu):
        folder = folders[z * len(folders) // len(hu)]
        ct_slice(folder / f"{z}.dcm", plane, 4 * z + lift_mm, InstanceNumber=first_number + z, **tags)


@pytest.mark.parametrize("names", [("8", "9", "10"), ("a/x", "b/x"), (".", "more"), tuple(map(str, range(12)))])
def test_a_series_that_runs_on_through_folders_is_one_volume(tmp_path, monkeypatch, names):
    spread([tmp_path / "disc" / name for name in names], SLAB)
    ct_series(tmp_path / "disc" / "70", SLAB, SeriesInstanceUID="1.2.9")
    [whole] = [source for source in Finder().find([tmp_path]) if source.path == str(tmp_path / "disc")]
    assert np.array_equal(read(whole).voxels, SLAB)
    known = list(Finder().find([tmp_path]))
    monkeypatch.setattr("tbdesk.imaging.dicom.parsing.open_image", None)
    assert list(Finder(known).find([tmp_path])) == known


def test_a_long_listing_gives_each_series_once_and_the_first_early(tmp_path):
    for patient in range(40):
        spread([tmp_path / str(patient) / part for part in "ab"], SLAB[:4, :8, :8], PatientID=str(patient))
    listing = Finder().find([tmp_path])
    first = next(listing)
    shutil.rmtree(tmp_path / "39" / "b")
    found = [(Path(each.path).name, len(each.files)) for each in (first, *listing)]
    assert found == [*((str(patient), 4) for patient in range(39)), ("a", 2)]


@pytest.mark.parametrize(("first_number", "lift_mm"), [(1, 0), (13, 0), (1, 48)], ids=["copy", "phase", "reused UIDs"])
def test_folders_that_repeat_a_slices_number_or_place_stay_apart(tmp_path, first_number, lift_mm):
    spread([tmp_path / "a"], SLAB)
    spread([tmp_path / "b"], SLAB + 1, first_number, lift_mm)
    assert [int((read(source).voxels - SLAB).max()) for source in Finder().find([tmp_path])] == [0, 1]


def test_a_labelled_part_of_a_series_stays_beside_the_whole(tmp_path, screen, command, new_desk):
    disc = tmp_path / "disc"
    spread([disc / "1", disc / "2"], HU)
    screen(disc / "1"), screen(disc / "2")
    assert command("labels", "import", sheet(tmp_path / "labels.csv", "path,label\ndisc/1,tb\n")) == 0
    desk = new_desk()
    desk.open([disc])
    asyncio.run(desk.screen_all())
    rows = {row.source.path: (len(row.source.files), row.field("label:tb"), row.is_missing) for row in desk.rows}
    assert rows == {str(disc): (len(HU), "", False), str(disc / "1"): (len(HU) // 2, "tb", False)}


def test_two_phases_in_one_series_are_not_mixed(tmp_path):
    ct_series(tmp_path, SLAB, "a")
    ct_series(tmp_path, SLAB + 9, "b")
    assert "same places" in opened(tmp_path).why


@pytest.mark.parametrize("padding", [-2048, -3024])
def test_each_slice_has_its_own_rescale_and_padding_is_air(tmp_path, padding):
    expected = SLAB // 2 * 2
    for z, plane in enumerate(expected):
        stored = plane.copy()
        stored[:5] = padding
        ct_slice(
            tmp_path / f"{z}.dcm",
            (stored + 100 * z) // (1 + z % 2),
            4 * z,
            RescaleSlope=1 + z % 2,
            RescaleIntercept=-100 * z,
        )
    expected[:, :5] = -1024
    assert np.array_equal(opened(tmp_path).voxels, expected)


def test_a_feet_first_prone_series_is_turned_to_the_standard_axes(tmp_path):
    for z, plane in enumerate(SLAB):
        ct_slice(tmp_path / f"{z}.dcm", plane[::-1], 4 * z, ImageOrientationPatient=[1, 0, 0, 0, -1, 0])
    assert np.array_equal(opened(tmp_path).voxels, SLAB)


def test_a_missing_slice_is_filled_with_a_note_and_a_wide_gap_is_named(tmp_path):
    files = ct_series(tmp_path, SLAB)
    files[5].unlink()
    volume = opened(tmp_path)
    assert np.array_equal(np.delete(volume.voxels, 5, 0), np.delete(SLAB, 5, 0))
    assert np.abs(volume.voxels[5] - (SLAB[4] + SLAB[6]) / 2).max() <= 1
    assert "missing" in volume.notes[0]
    files[6].unlink()
    files[7].unlink()
    stack = opened(tmp_path)
    assert isinstance(stack, Stack)
    assert "gap of 16 mm" in stack.why


def test_gantry_tilt_is_undone(tmp_path):
    down, normal = np.array([0, 0.8, 0.6]), np.array([0, -0.6, 0.8])
    for z in range(6):
        plane = np.full((60, 40), -1000, np.int16)
        plane[40 - 3 * z, 20] = 1000  # A rod along the slices' normal.
        ct_slice(
            tmp_path / f"{z}.dcm",
            plane,
            0,
            ImageOrientationPatient=[1, 0, 0, *down],
            ImagePositionPatient=[0, 0, 10 * z],
        )
    volume = opened(tmp_path)
    assert len({tuple(place) for place in np.argwhere(volume.voxels > 900)[:, 1:]}) == 1
    assert (volume.voxels > 900).sum() == 6
    assert np.allclose(volume.grid.steps_mm[0], normal * 8)


def test_enhanced_multi_frame(tmp_path):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[2, 2])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024, RescaleType="HU")],
    )
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -4 * z])]) for z in range(len(SLAB))]
    tags = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
        "NumberOfFrames": len(SLAB),
    }
    path = dicom(tmp_path / "a.dcm", SLAB[::-1] + 1024, Modality="CT", SOPClassUID=uid.EnhancedCTImageStorage, **tags)
    assert np.array_equal(opened(path).voxels, SLAB)


@pytest.mark.parametrize(
    ("name", "orientation"),
    [("a.nii", "RAS"), ("a.nii.gz", "ASL"), ("a.nrrd", "LPI"), ("a.mha", "IRP"), ("a.mhd", "RPS"), ("a.nhdr", "LPS")],
)
def test_volume_files_in_any_orientation(tmp_path, name, orientation):
    image, folder = sitk.GetImageFromArray(SLAB), tmp_path / "José 胸"
    image.SetSpacing(CT_SPACING_MM[::-1])
    sitk.WriteImage(sitk.DICOMOrient(image, orientation), str(tmp_path / name), useCompression=name == "a.mha")
    files = list(tmp_path.iterdir())
    folder.mkdir()
    files = [file.rename(folder / file.name) for file in files]
    volume = opened(folder / name)
    assert np.allclose(volume.grid.origin_mm, sitk.DICOMOrient(image, orientation).GetOrigin())
    assert np.array_equal(volume.voxels, SLAB)
    assert volume.grid.spacing_mm == CT_SPACING_MM
    largest = max(files, key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size * 9 // 10])
    with pytest.raises(UnusableImage, match="cut short"):
        opened(folder / name)


def test_the_mask_holds_each_lung_and_no_other_air(tmp_path):
    volume = opened(volume_file(tmp_path / "a.nii", HU))
    mask = mask_lungs(volume)
    for side, name in enumerate(("right", "left"), start=1):
        assert 2 * ((mask == side) & PARTS[name]).sum() / ((mask == side).sum() + PARTS[name].sum()) > 0.98
    assert not any(mask[PARTS[name]].any() for name in ("trachea", "gas", "table"))
    assert measure_lungs(volume, mask)[0].volume_ml == pytest.approx(4 / 3 * np.pi * 11 * 7.5 * 5.8, rel=0.04)


@pytest.mark.parametrize("centre_mm", [(285, 140, 105), (180, 140, 47), (180, 140, 60), (185, 205, 252)])
@pytest.mark.parametrize("cavity_mm", [0, 8])
def test_a_dense_lesion_against_the_pleura_stays_inside(tmp_path, centre_mm, cavity_mm):
    axes = np.ogrid[: HU.shape[0], : HU.shape[1], : HU.shape[2]]
    distance = np.sqrt(
        sum((axis * step - middle) ** 2 for axis, step, middle in zip(axes, CT_SPACING_MM, centre_mm, strict=True))
    )
    lesion = (distance <= 15) & (PARTS["right"] | PARTS["left"])
    sick = np.where(lesion & (distance >= cavity_mm), 40, HU).astype(np.int16)
    kept = (mask_lungs(opened(volume_file(tmp_path / "a.nii", sick)))[lesion] > 0).mean()
    assert kept >= 0.9


@pytest.mark.parametrize("numbers", [(1, 2), (2, 1), (1, 1), (255, 128)])
def test_a_users_mask_is_numbered_by_side(tmp_path, numbers):
    volume = opened(volume_file(tmp_path / "a.nii", HU))
    drawn = (PARTS["right"] * numbers[0] + PARTS["left"] * numbers[1]).astype(np.uint8)
    assert np.array_equal(
        import_mask(volume, volume_file(tmp_path / "m.nii.gz", drawn, "RAS")), PARTS["right"] + 2 * PARTS["left"]
    )


def test_an_empty_mask_or_another_scans_is_refused(tmp_path):
    volume = opened(volume_file(tmp_path / "a.nii", SLAB))
    with pytest.raises(UnusableImage, match="empty"):
        import_mask(volume, volume_file(tmp_path / "m.nii", np.zeros(SLAB.shape, np.uint8)))
    with pytest.raises(UnusableImage, match="does not lie on this scan"):
        import_mask(volume, volume_file(tmp_path / "m.nii", PARTS["right"].astype(np.uint8)))


def test_screening_scans(tmp_path, screen):
    scans = tmp_path / "scans"
    ct_series(scans / "series", HU, PatientID="P18")
    ct_series(scans / "mr", np.abs(SLAB), Modality="MR", SOPClassUID=uid.MRImageStorage)
    ct_slice(scans / "one.dcm", HU[40], 0)
    volume_file(scans / "turned.nii.gz", HU, "RAI")
    volume_file(scans / "shifted.nii", HU + 1024)
    volume_file(scans / "head.nii", np.where(PARTS["right"] | PARTS["left"], 30, HU).astype(np.int16))
    volume_file(scans / "abdomen.nii", np.concatenate([HU[:10]] * 5 + [HU[10:32]]))
    screen(scans)
    rows = screen(scans, "--masks", tmp_path / "masks")
    for name in ("series", "turned.nii.gz"):
        row = rows[name]
        assert (row["triage"], row["modality"], row["tb_score"], row["model"]) == ("review", "ct", "", "")
        assert float(row["right_lung_ml"]) > float(row["left_lung_ml"]) > 1000
        written = sitk.GetArrayFromImage(sitk.DICOMOrient(sitk.ReadImage(row["mask"]), "LPS"))
        assert (np.median(written[PARTS["right"]]), np.median(written[PARTS["left"]])) == (1, 2)
    assert (
        sitk.ReadImage(rows["turned.nii.gz"]["mask"]).GetDirection()
        == sitk.ReadImage(scans / "turned.nii.gz").GetDirection()
    )
    causes = {
        "mr": "MR scan",
        "one.dcm": "single slice",
        "shifted.nii": "Hounsfield",
        "head.nii": "Not a chest CT",
        "abdomen.nii": "bases",
    }
    for name, cause in causes.items():
        assert (rows[name]["triage"], rows[name]["mask"]) == ("not_screened", "")
        assert cause in rows[name]["reason"]


def test_air_in_a_thick_table_that_touches_the_back_is_not_lung():
    hu, parts = chest_ct()
    hu = hu.copy()
    hu[:, 120:148, 30:150] = np.maximum(hu[:, 120:148, 30:150], 100)
    hu[:, 132:140, 40:80] = -990
    mask = mask_lungs(volume(hu))
    assert not mask[:, 120:].any()
    assert (mask[parts["right"]] > 0).mean() > 0.98


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_header_is_read_alike_whatever_was_read_before_it(tmp_path, syntax):
    """The same bytes are another name in another character set, and a long header is more than is read at first."""
    variants = [
        {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Àá", "PatientID": "P1"},
        {"SpecificCharacterSet": "ISO_IR 144", "PatientName": "\u0420\u0441", "PatientID": "P11"},
        {"PatientID": "P1", "ImageComments": "x" * 9000, "PatientComments": "y" * 9000},
        {"ReferencedImageSequence": [item(ReferencedSOPInstanceUID="1.2")], "EncapsulatedDocument": bytes(300_000)},
    ]
    for number, tags in enumerate(variants * 2):
        path = str(ct_slice(tmp_path / f"{number}.dcm", SLAB[number], number, syntax=syntax, **tags))
        quick, whole = open_image(path, with_pixels=False), open_dataset(path, with_pixels=False)
        assert [(each.tag, each.value) for each in quick] == [(each.tag, each.value) for each in whole]
        assert text(open_image(path), "PatientName") == tags.get("PatientName", "")
        assert np.array_equal(decode_frame(open_image(path), 0), SLAB[number])
