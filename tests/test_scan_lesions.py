"""What is said of a chest CT: ground glass, consolidation and cavities."""

import asyncio

import numpy as np
import pytest

from tbdesk.domain.annotations import MASK
from tbdesk.domain.scans import LESION_LABELS, describe_zones, lung_totals
from tbdesk.domain.triage import reason
from tbdesk.imaging.drawn_files import volume_file
from tbdesk.imaging.masks import ct_mask, pack_mask, unpack_mask
from tbdesk.imaging.phantoms import CT_SPACING_MM, chest_ct
from tbdesk.screening.scans import Scan
from tests.scans import ball, scan, volume

HU, PARTS = chest_ct()
LUNGS = PARTS["right"] | PARTS["left"]
VOXEL_ML = np.prod(CT_SPACING_MM) / 1000


def with_lesion(lesion, density=35):
    return Scan(volume(np.where(lesion, np.int16(density), HU)), {})


def test_clear_lungs_have_no_lesion():
    clear = Scan(volume(scan()[0]), {})
    assert (clear.lesions.largest, describe_zones(clear.lesions.zones), clear.cavities) == ((), [], ())
    assert lung_totals(clear.lesions.zones, True)[0] == pytest.approx(clear.lungs[0].volume_ml, rel=0.03)


@pytest.mark.parametrize(("kind", "density"), [("consolidation", 35), ("ground_glass", -520)])
@pytest.mark.parametrize(
    ("centre_mm", "is_right", "zone"),
    [((250, 140, 105), True, "upper"), ((180, 140, 50), True, "middle"), ((115, 165, 252), False, "lower")],
    ids=["inside", "against the ribs", "low"],
)
def test_a_planted_lesion_is_placed_and_measured(kind, density, centre_mm, is_right, zone):
    planted = ball(centre_mm, 18) & LUNGS
    found = with_lesion(planted, density).lesions
    [lesion] = found.largest
    assert (lesion.kind, lesion.is_right, lesion.zone) == (kind, is_right, zone)
    assert lesion.volume_ml == pytest.approx(planted.sum() * VOXEL_ML, rel=0.2)
    assert planted[lesion.place]
    assert (found.labels[planted] == LESION_LABELS[kind]).mean() > 0.8
    assert sum(lung_totals(found.zones, is_right)[1:]) == pytest.approx(lesion.volume_ml, abs=0.2)


def test_a_large_vessel_along_the_mediastinum_is_left_out():
    heights, rows, columns = np.ogrid[tuple(map(slice, HU.shape))]
    edge = np.flatnonzero(PARTS["left"][45, 70]).min()
    vessel = ((rows - 70) ** 2 + (columns - edge + 1) ** 2 <= 6**2) & (heights >= 0)
    found = with_lesion(vessel)
    assert found.lesions.largest == ()
    assert (found.mask[vessel & LUNGS] > 0).mean() < 0.25


def test_a_large_consolidation_has_no_hole():
    planted = ball((180, 140, 105), 48) & LUNGS
    assert (with_lesion(planted).lesions.labels[planted] == LESION_LABELS["consolidation"]).mean() > 0.95


def test_an_apex_that_disease_cuts_off_is_no_cavity():
    top = np.flatnonzero(PARTS["right"].any(axis=(1, 2))).max()
    band = PARTS["right"].copy()
    band[top - 5 :] = band[: top - 8] = False
    found = with_lesion(band)
    assert found.regions.cavities
    assert found.cavities == ()
    assert len(Scan(volume(scan(1, "cavity")[0]), {}).cavities) == 1


def test_stored_models_read_what_they_read_in_release_0_2():
    measures = Scan(volume(scan(3, "cavity")[0]), {}).regions.measures
    assert (len(measures), sum(measures)) == (47, pytest.approx(33.9596, abs=0.001))


def test_a_stored_mask_is_used_under_corrections(monkeypatch):
    clear, blank = volume(HU), pack_mask(np.zeros(HU.shape[1:]))
    found = Scan(clear, {f"{MASK}:45": blank})
    assert not found.mask[45].any()
    monkeypatch.setattr("tbdesk.imaging.ct.lungs.mask_lungs", None)
    assert ct_mask(clear, {}, found.packed_masks)[45].any()
    assert np.array_equal(ct_mask(clear, {f"{MASK}:45": blank}, found.packed_masks), found.mask)


def test_screening_stores_the_masks_and_names_the_zone(tmp_path, desk):
    planted = ball((250, 140, 105), 18) & LUNGS
    desk.open([volume_file(tmp_path / "a.nii", np.where(planted, np.int16(35), HU))])
    asyncio.run(desk.screen_all())
    [study] = desk.records.studies.values()
    stored = desk.records.scan_masks(study)
    assert (unpack_mask(stored.lungs)[planted] == 1).all()
    assert (stored.lesion_labels()[planted] == LESION_LABELS["consolidation"]).mean() > 0.8
    assert desk.records.overlays(study) is None
    assert "right upper zone: possible consolidation" in reason(desk.records.result(study), study.facts)
