"""From the networks' maps to named findings, the heart ratio and advice to retake."""

import dataclasses

import cv2
import numpy as np
import pytest

from tbdesk.domain.findings import KINDS
from tbdesk.domain.thresholds import Thresholds, logit
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import POSES, Box, resized
from tbdesk.imaging.phantoms import chest, lung_field
from tbdesk.imaging.preparation import prepare
from tbdesk.models.bundle import WEIGHTS, FindingThresholds, packed, write_bundle
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.graph import Graph
from tbdesk.models.lungs import Lungs
from tbdesk.models.maps import MAP_PX
from tbdesk.screening import retake, screener
from tbdesk.screening.screener import FilmScreener
from tbdesk.selftest.drawn_models import fitted_to_drawings

NAMED = dict.fromkeys(("shadowing", "effusion", "nodule"), FindingThresholds(0.5, 0.5))
RIGHT_HALF = np.arange(512) < 256


def disc(across, down, radius=30):
    return cv2.circle(np.zeros((512, 512), np.uint8), (across, down), radius, 1, -1) > 0


def block(rows, columns):
    mask = np.zeros((512, 512), bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


class Seer:
    """Stands in for the networks, and sees on the drawn film just what it is told."""

    def __init__(self, masks):
        lungs = {"right_lung": lung_field() & RIGHT_HALF, "left_lung": lung_field() & ~RIGHT_HALF}
        nothing = dict.fromkeys((*NAMED, "cavity"), block((0, 0), (0, 0)))
        self.masks = nothing | lungs | {"heart": block((260, 380), (205, 365))} | masks

    def maps(self, picture, crop):
        on_picture = prepare(Film(chest())).from_film_grid
        cuts = {name: on_picture(mask)[crop.slices(picture.shape)] for name, mask in self.masks.items()}
        return {name: 12 * resized(cut, MAP_PX) - 6 for name, cut in cuts.items()}


@pytest.fixture(scope="module")
def seeing(models):
    seer, bundle = Seer({}), dataclasses.replace(models.findings, findings=NAMED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(screener, "load_mapper", lambda *_: seer)
        patch.setattr(screener, "OrganMapper", lambda *_: seer)
        film_screener = FilmScreener(dataclasses.replace(models, findings=bundle))

    def screen(film=None, **masks):
        seer.masks = Seer(masks).masks
        return film_screener.screen(Film(chest()) if film is None else film)

    return screen


def phrases(result):
    return [phrase for finding in result.present(None) for phrase in finding.describe()]


def filled(outline, shape):
    points = np.rint(np.multiply(outline, shape[::-1])).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [points], 1) > 0


def test_a_healthy_film_has_a_score_for_each_named_kind_and_nothing_present(seeing):
    result = seeing().result
    assert [finding.kind for finding in result.findings] == ["shadowing", "nodule", "effusion", "large_heart"]
    assert (phrases(result), result.affected_share, result.retake) == ([], 0, ())


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({"shadowing": disc(170, 130)}, ["Shadowing in the right upper zone"]),
        ({"nodule": disc(370, 230)}, ["Nodule or mass in the left middle zone"]),
        ({"shadowing": disc(130, 330)}, ["Shadowing in the right lower zone"]),
        ({"shadowing": lung_field() & ~RIGHT_HALF}, ["Shadowing in several zones of the left lung"]),
        (
            {"shadowing": block((90, 150), (150, 360))},
            ["Shadowing in the left upper zone", "Shadowing in the right upper zone"],
        ),
        ({"effusion": block((400, 450), (90, 190))}, ["Fluid around the right lung"]),
        ({"shadowing": block((400, 450), (120, 220))}, ["Shadowing"]),
        ({"cavity": disc(170, 130)}, []),
    ],
    ids=["upper", "middle", "lower", "a whole lung", "both", "below a lung", "off the lungs", "a kind not named"],
)
def test_a_finding_is_named_with_its_side_and_zone(seeing, masks, expected):
    assert sorted(phrases(seeing(**masks).result)) == expected


def test_a_finding_is_placed_in_a_lung_that_no_mask_shows(models, monkeypatch):
    right = lung_field() & RIGHT_HALF
    seer = Seer({"left_lung": block((0, 0), (0, 0)), "effusion": block((150, 400), (310, 420))})
    monkeypatch.setattr(screener, "load_mapper", lambda *_: seer)
    monkeypatch.setattr(screener, "OrganMapper", lambda *_: seer)
    named = dataclasses.replace(models, findings=dataclasses.replace(models.findings, findings=NAMED))
    result = FilmScreener(named).screen(Film(chest()), right.astype(np.uint8)).result
    assert (phrases(result), result.heart) == (["Fluid around the left lung"], None)


@pytest.mark.parametrize("pose", POSES[:4])
def test_outlines_and_lines_lie_on_the_film_as_it_lies(seeing, pose):
    def as_it_lies(array):
        return np.ascontiguousarray(np.rot90(np.pad(array, ((0, 90), (40, 0))), -pose.quarter_turns))

    lesion = as_it_lies(disc(170, 130))
    result = seeing(Film(as_it_lies(chest())), shadowing=disc(170, 130)).result
    [region] = result.finding("shadowing").regions
    drawn = filled(region.outline, lesion.shape)
    assert (region.side, region.zone) == ("right", "upper")
    assert (drawn & lesion).sum() / (drawn | lesion).sum() > 0.8
    line = np.multiply(result.heart.heart, lesion.shape[::-1])
    assert np.linalg.norm(line[1] - line[0]) == pytest.approx(160, abs=5)
    assert as_it_lies(block((260, 380), (205, 365)))[tuple(line.mean(axis=0)[::-1].astype(int))]


def test_heat_is_kept_to_the_lungs_but_fluid_may_lie_below_them(seeing):
    everywhere, below = block((0, 512), (0, 512)), block((400, 450), (120, 190))
    heat = seeing(shadowing=everywhere).overlays.heatmap.on_grid((512, 512)) > 127
    assert heat[lung_field()].mean() > 0.99
    assert (heat & ~lung_field()).sum() < 0.25 * heat.sum()
    assert not heat[below].any()
    assert (seeing(effusion=below).overlays.heatmap.on_grid((512, 512))[below] > 127).mean() > 0.8


def test_the_affected_share_counts_an_overlap_once(seeing):
    lesion = disc(160, 200, 45)
    share = seeing(shadowing=lesion, nodule=lesion).result.affected_share
    assert share == pytest.approx(lesion.sum() / lung_field().sum(), rel=0.1)


@pytest.mark.parametrize(("width", "kinds"), [(160, []), (230, ["large_heart"])])
def test_the_heart_ratio_and_its_verdict(seeing, width, kinds):
    result = seeing(heart=block((260, 380), (170, 170 + width))).result
    assert result.heart.ratio == pytest.approx(
        width / lung_field().any(axis=0).nonzero()[0][[0, -1]].dot([-1, 1]), 0.03
    )
    assert [finding.kind for finding in result.present(40)] == kinds
    assert result.present(8) == result.lung_findings == []


@pytest.mark.parametrize(
    "masks",
    [
        {"heart": block((260, 380), (205, 260)) | block((260, 380), (300, 365))},
        {"right_lung": lung_field() & block((0, 200), (0, 256))},
    ],
    ids=["a heart in pieces", "lungs on which the masks disagree"],
)
def test_a_chest_that_is_seen_badly_gets_no_heart_ratio(seeing, masks):
    assert seeing(**masks).result.heart is None


def test_a_heart_on_the_right_warns_that_the_sides_may_be_swapped(seeing):
    assert seeing().result.notes == ()
    assert seeing(heart=block((260, 380), (147, 307))).result.notes == (screener.MIRRORED,)


def test_an_ap_film_gets_a_heart_ratio_and_no_verdict(seeing):
    result = seeing(Film(chest(), view="ap"), heart=block((260, 380), (170, 400))).result
    assert (result.heart.is_ap, result.heart.ratio > 0.6, result.finding("large_heart")) == (True, True, None)


def test_a_film_that_its_header_calls_mirrored_keeps_the_patients_sides(seeing):
    mirrored = Film(np.ascontiguousarray(chest()[:, ::-1]), directions=("R", "F"))
    [region] = seeing(mirrored, shadowing=disc(170, 130)).result.finding("shadowing").regions
    assert region.side == "right"
    assert np.mean(region.outline, axis=0) * 512 == pytest.approx((512 - 170, 130), abs=8)


def test_a_clinics_model_gives_the_score_and_shares_the_shipped_network(models, tmp_path, monkeypatch):
    features = load_classifier(models.tb).assess(prepare(Film(chest())).picture, Box()).features
    arrays = packed({"weights": np.zeros_like(features), "bias": np.float32([2])})
    own = write_bundle(tmp_path / "own", "tb", "adjusted", {}, {WEIGHTS: arrays}, [models.tb])
    own = own.saved(thresholds=Thresholds(0.1, 0.2))
    runs, invoke = [], Graph.invoke
    monkeypatch.setattr(Graph, "invoke", lambda graph, *inputs: runs.append(graph) or invoke(graph, *inputs))
    shipped = FilmScreener(models).screen(Film(chest())).result
    shipped_runs = len(runs)
    clinics = FilmScreener(dataclasses.replace(models, tb=own)).screen(Film(chest())).result
    assert len(runs) == 2 * shipped_runs
    assert logit(clinics.score) == pytest.approx(logit(shipped.score) + 2, abs=0.01)
    assert (clinics.model, clinics.thresholds, clinics.findings) == ("own", own.thresholds, shipped.findings)


def test_a_sick_drawing_shows_its_shadowing_and_a_healthy_one_nothing(models):
    healthy, sick = (FilmScreener(models).screen(Film(chest(1, is_sick))).result for is_sick in (False, True))
    assert (phrases(healthy), phrases(sick)) == ([], ["Shadowing in the right upper zone"])
    assert healthy.heart.ratio == pytest.approx(160 / 374, abs=0.06)


def test_rescaled_drawings_lie_either_side_of_the_shipped_thresholds():
    film_screener = FilmScreener(fitted_to_drawings(1, rescale=True))
    healthy, sick = (film_screener.screen(Film(chest(0, is_sick))).result for is_sick in (False, True))
    assert healthy.score < healthy.thresholds.rule_out < 0.1
    assert sick.score > sick.thresholds.upper > 0.5


def test_every_kind_that_ships_is_in_the_table_and_has_a_map(models):
    assert models.findings.findings.keys() <= KINDS.keys() & set(models.findings.maps)


def rotated(film):
    across = np.arange(512, dtype=np.float32)
    across += 60 * (1 - np.clip((across - 256) / 190, -1, 1) ** 2)
    return cv2.remap(film, *np.meshgrid(across, np.arange(512, dtype=np.float32)), cv2.INTER_LINEAR)


def tilted(film):
    return cv2.warpAffine(film, cv2.getRotationMatrix2D((256, 256), 16, 0.9), (512, 512))


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda film: film[110:], retake.TOP_CUT_OFF),
        (lambda film: film[:340], retake.BASE_CUT_OFF),
        (lambda film: film[:, 110:], retake.SIDE_CUT_OFF),
        (tilted, retake.TILTED),
        (rotated, retake.ROTATED),
    ],
)
def test_a_badly_placed_film_gets_its_advice(spoil, advice):
    mask = spoil(lung_field().astype(np.float32))
    lungs = Lungs.from_shares(resized(mask, 256), Box())
    picture = resized(spoil(chest()) / np.float32(255), 512)
    assert retake.retake_advice(picture, lungs, is_misshapen=False) == (advice,)
    assert bool(retake.retake_advice(picture, lungs, is_misshapen=True)) == ("cut off" in advice)


@pytest.mark.parametrize(
    ("film", "advice"),
    [
        (chest(), ()),
        (np.maximum(chest(), np.median(chest()[lung_field()])), (retake.TOO_DARK,)),
        (np.minimum(chest(), np.percentile(chest()[60:420, 70:440], 60)), (retake.TOO_WHITE,)),
        (chest() + np.random.default_rng(0).normal(0, 14, (512, 512)), (retake.GRAINY,)),
    ],
)
def test_a_badly_exposed_film_gets_its_advice(film, advice):
    prepared = prepare(Film(film.astype(np.float32)))
    lungs = Lungs.from_shares(resized(prepared.from_film_grid(lung_field()), 256), Box())
    assert retake.retake_advice(prepared.picture, lungs, is_misshapen=False) == advice
