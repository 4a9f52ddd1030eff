"""From pixels to a score, with the shipped networks."""

import dataclasses
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tbdesk.domain.errors import DamagedModel, UnusableImage
from tbdesk.domain.thresholds import logit
from tbdesk.domain.triage import Outcome, image_outcome
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import POSES, Box
from tbdesk.imaging.phantoms import chest, chest_ct, lung_field
from tbdesk.imaging.preparation import prepare
from tbdesk.models.bundle import GRAPH, Bundle
from tbdesk.models.catalogue import SHIPPED, Catalogue
from tbdesk.models.classifiers import load_classifier
from tbdesk.models.lungs import Lungs
from tbdesk.models.visibility import COVERED, DENSE, SHORT
from tbdesk.screening.screener import FilmScreener
from tests.files import opened


@pytest.fixture(scope="module")
def screener(models):
    return FilmScreener(models)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("name", ["tb-default", "tb-cnn", "tb-transformer", "tb-svm"])
def test_every_tb_model_finds_the_lesion(name):
    bundle = Catalogue().open(name)
    model = load_classifier(bundle)
    healthy, sick = (model.assess(prepare(Film(chest(0, sick))).picture, Box()) for sick in (False, True))
    if name != "tb-svm":  # It takes every drawing for TB. The tests on real films measure it.
        assert 0 <= healthy.score < sick.score <= 1
    row, column = np.unravel_index(sick.lesion_logits.argmax(), sick.lesion_logits.shape)
    assert np.hypot(column * 512 / 48 - 160, row * 512 / 48 - 150) < 60
    assert 0 < bundle.thresholds.rule_out <= bundle.thresholds.upper < 1
    assert len(bundle.trained_on()) > 1000


def test_the_shipped_bundles_are_whole_and_within_their_size():
    for folder in filter(Path.is_dir, SHIPPED.iterdir()):
        bundle = Bundle.open(folder)
        assert all(0 < len(bundle.read(name)) < 50e6 for name in bundle.files)
        assert "## Limits" in (folder / "CARD.md").read_text(encoding="utf-8")
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 130e6


def test_a_damaged_model_is_refused(tmp_path, models):
    copy = shutil.copytree(SHIPPED / "lungs", tmp_path / "lungs")
    (copy / GRAPH).write_bytes((copy / GRAPH).read_bytes()[:-1] + b"x")
    with pytest.raises(DamagedModel, match="damaged"):
        FilmScreener(dataclasses.replace(models, lungs=Bundle.open(copy)))


def test_every_form_of_a_film_scores_the_same(tmp_path, screener):
    film = chest()
    deep, large = (
        film.astype(np.uint16),
        cv2.resize(film.astype(np.uint16) * 16, (2500, 3000), interpolation=cv2.INTER_CUBIC),
    )
    Image.fromarray(film).convert("P").save(tmp_path / "palette.png")
    lossless = [
        picture(tmp_path / "16.png", deep * 257),
        picture(tmp_path / "12.tif", deep * 16),
        picture(tmp_path / "a.bmp", film),
        picture(tmp_path / "rgb.png", cv2.cvtColor(film, cv2.COLOR_GRAY2BGR)),
        picture(tmp_path / "rgb12.png", cv2.cvtColor(deep * 16, cv2.COLOR_GRAY2BGR)),
        picture(tmp_path / "rgba.png", cv2.cvtColor(film, cv2.COLOR_GRAY2BGRA)),
        tmp_path / "palette.png",
        dicom(
            tmp_path / "1.dcm",
            4095 - deep * 16,
            PhotometricInterpretation="MONOCHROME1",
            PresentationLUTShape="INVERSE",
        ),
        dicom(tmp_path / "2.dcm", deep.astype(np.int16) - 300, WindowCenter=0, WindowWidth=10),
    ]
    expected = screener.screen(Film(film)).result
    for path in lossless:
        result = screener.screen(opened(path)).result
        assert (logit(result.score), result.notes) == (pytest.approx(logit(expected.score), abs=0.1), ()), path
    assert screener.screen(opened(dicom(tmp_path / "large.dcm", large))).result.score == pytest.approx(
        expected.score, abs=0.05
    )


@pytest.mark.parametrize("pose", POSES)
def test_a_turned_or_negative_film_is_scored_upright_and_drawn_as_it_lies(screener, pose):
    def as_it_lies(array):
        return np.ascontiguousarray(np.rot90(np.pad(array, ((0, 90), (40, 0))), -pose.quarter_turns))

    upright = chest(0, sick=True)
    result, overlays = screener.screen(Film(255 - as_it_lies(upright) if pose.negative else as_it_lies(upright)))
    assert logit(result.score) == pytest.approx(logit(screener.screen(Film(upright)).result.score), abs=0.3)
    assert len(result.notes) == bool(pose.quarter_turns) + pose.negative
    assert dice(overlays.lungs.mask_on_grid(overlays.shape) > 0, as_it_lies(lung_field())) > 0.9
    heat = overlays.heatmap.on_grid(overlays.shape)
    patch = as_it_lies(cv2.circle(np.zeros_like(upright), (160, 150), 50, 1, -1)) > 0
    assert heat[patch].max() == heat.max() > heat[~patch].mean() * 2


@pytest.mark.parametrize("border", [0, 255])
@pytest.mark.parametrize("width", [30, 500])
def test_borders_change_nothing(screener, border, width):
    framed = np.pad(chest(), ((width, 2 * width), (width // 2, width)), constant_values=border)
    assert screener.screen(Film(framed)).result.score == pytest.approx(
        screener.screen(Film(chest())).result.score, abs=0.05
    )


def test_a_small_chest_in_a_noisy_field_with_a_marker(screener):
    field = np.random.default_rng(0).integers(0, 12, (1500, 1400), np.uint8)
    field[300:812, 600:1112] = chest(0, sick=True)
    cv2.putText(field, "R", (40, 90), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 4)
    result = screener.screen(Film(field)).result
    assert result.score >= result.thresholds.upper


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((600, 600), np.uint8),
        np.full((600, 600), 255, np.uint8),
        np.random.default_rng(0).integers(0, 255, (600, 600), np.uint8),
        np.add.outer(np.arange(600), np.arange(600)).astype(np.uint16),
        np.ascontiguousarray(chest()[:, :256]),
        np.ascontiguousarray(chest()[::8, ::8]),
        chest_ct()[0][45],
    ],
    ids=["black", "white", "noise", "gradient", "half", "thumbnail", "slice"],
)
def test_what_is_not_a_chest_film_gets_no_score(screener, pixels):
    with pytest.raises(UnusableImage):
        screener.screen(Film(pixels))


def test_a_nan_is_a_failure_and_not_a_low_score(models):
    with pytest.raises(UnusableImage, match="no number"):
        load_classifier(models.tb).assess(np.full((512, 512), np.nan, np.float32), Box())


def test_a_hidden_lung_keeps_the_whole_film_in_the_crop_and_bars_normal(screener):
    one_lung = lung_field() & (np.arange(512) < 256)
    assert Lungs.from_shares(one_lung.astype(np.float32), Box()).crop == Box()
    assert screener.screen(Film(chest()), one_lung.astype(np.uint8)).result.doubts == ("Only one lung shows clearly",)
    with pytest.raises(UnusableImage, match="empty"):
        screener.screen(Film(chest()), np.zeros((512, 512), np.uint8))


@pytest.mark.parametrize(
    ("pieces", "doubt"),
    [
        ([np.s_[80:200, 120:220], np.s_[230:420, 70:220]], "Only one lung shows clearly"),
        ([np.s_[80:200, 290:390], np.s_[230:420, 350:440]], "Only one lung shows clearly"),
        ([np.s_[330:420, 70:130], np.s_[80:170, 330:390]], "Little of the lungs shows clearly"),
    ],
    ids=["the right lung in two", "the left lung in two", "a scrap of each"],
)
def test_two_pieces_that_are_not_two_lungs_keep_the_whole_film_and_bar_normal(screener, pieces, doubt):
    mask = np.zeros((512, 512), np.uint8)
    for piece in pieces:
        mask[piece] = 1
    assert Lungs.from_shares(mask.astype(np.float32), Box()).crop == Box()
    assert screener.screen(Film(chest()), mask).result.doubts == (doubt,)


def painted(part, level, only_lungs=False):
    """The healthy drawing with a part of it, or of its lungs, at one level, give or take some noise."""
    where = np.zeros((512, 512), bool)
    where[part] = True
    paint = np.random.default_rng(0).normal(level, 6 if only_lungs else 0.5, where.shape).clip(0, 255)
    return np.where(where & lung_field() if only_lungs else where, paint, chest()).astype(np.uint8)


def lungs_without(part):
    mask = lung_field().astype(np.uint8)
    mask[part] = 0
    return mask


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize(
    ("film", "mask", "doubts"),
    [
        (chest(), lung_field(), ()),
        (chest(0, sick=True), lung_field(), ()),
        (painted(np.s_[440:], 255), lung_field(), ()),
        (painted(np.s_[10:50, 420:490], 255), lung_field(), ()),
        (painted(np.s_[230:, :256], 200, only_lungs=True), lung_field(), (DENSE,)),
        (painted(np.s_[:220], 200, only_lungs=True), lung_field(), (DENSE,)),
        (painted(np.s_[50:150, 100:240], 0), lung_field(), (COVERED,)),
        (painted(np.s_[50:150, 270:410], 90), lung_field(), (COVERED,)),
        (painted(np.s_[130:158, 150:186], 255), lung_field(), (COVERED,)),
        (painted(np.s_[40:120, 100:240], 255), lungs_without(np.s_[:120, :256]), (COVERED,)),
        (chest(), lungs_without(np.s_[260:, :256]), (SHORT,)),
        (chest(), lungs_without(np.s_[200:]), (SHORT,)),
    ],
    ids=[
        "healthy",
        "a lesion",
        "a blank abdomen",
        "a label on the shoulder",
        "fluid on one side",
        "both upper lobes dense",
        "a black label",
        "a grey label",
        "a small white one",
        "a mask that stops at a label",
        "a mask that stops at fluid",
        "the same on both sides",
    ],
)
def test_a_hidden_part_of_a_lung_is_named(screener, film, mask, doubts, turns):
    film, mask = (np.ascontiguousarray(np.rot90(array, turns), np.uint8) for array in (film, mask))
    assert screener.screen(Film(film), mask).result.doubts == doubts


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_film_with_a_covered_apex_is_not_normal_however_low_its_score(screener, level):
    def outcome(film):
        return image_outcome(dataclasses.replace(screener.screen(Film(film)).result, score=0.0, members=()))

    assert outcome(chest()) is Outcome.NORMAL
    assert outcome(painted(np.s_[50:170, 90:240], level)) is Outcome.REVIEW
