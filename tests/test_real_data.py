"""On the public sets, when TBDESK_DATA names them."""

import asyncio
import random
import shutil
import subprocess

import cv2
import numpy as np
import pydicom
import pytest

from benchmarks import films, scans
from benchmarks.common import screen
from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.lists import Query, Scope, arrange
from tbdesk.domain.annotations import Change
from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.tasks import PNEUMONIA
from tbdesk.imaging.dicom.frames import read_frames
from tbdesk.imaging.discovery import describe, describe_image, identify
from tbdesk.imaging.rendering import greys
from tbdesk.imaging.windowing import window_between
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.lungs import LungFinder
from tbdesk.training.context import TrainingContext
from tbdesk.training.methods.holding_out import thresholds_for
from tbdesk.training.predicting import predict
from tests.files import opened
from tools.public_sets import NOT_CHEST_KINDS, not_chest, public_set

pytestmark = pytest.mark.slow


def test_montgomery_which_no_model_trained_on(data, tmp_path):
    examples = public_set(data, "montgomery", "test")
    rows = screen([data / "xray" / "montgomery" / "images"], "--masks", tmp_path)
    called_normal = [example.label for example in examples if rows[example.path]["triage"] == "normal"]
    assert len(rows) == 138
    assert films.auc(films.scores(examples, rows, "tb"), films.scores(examples, rows, "normal")) >= 0.93
    assert np.mean(films.lung_dice(examples, rows)) >= 0.965
    assert called_normal.count("normal") >= 0.6 * 80
    assert called_normal.count("tb") <= 3


def test_no_held_out_film_trained_the_model(data):
    trained = Catalogue().model_set().trained_on
    assert identify(describe_image(public_set(data, "shenzhen", "train")[0].path)) in trained
    held_out = [example for source in films.SETS for example in public_set(data, source, *films.HELD_OUT)]
    assert trained.isdisjoint(identify(describe_image(example.path)) for example in held_out)


def test_the_pneumonia_model_and_its_threshold_come_from_the_official_training_set(data):
    bundle, finder = Catalogue().open("pneumonia-default"), LungFinder(Catalogue().open("lungs"))
    parts = {part: public_set(data, "kermany", part) for part in ("train", "validation", "test")}
    train, validation, test = ({identify(describe_image(each.path)) for each in part} for part in parts.values())
    assert bundle.trained_on() == train
    assert train.isdisjoint(validation)
    assert test.isdisjoint(train | validation)
    ill = [example.ready(finder) for example in parts["validation"] if example.label == "pneumonia"]
    predictions = predict(bundle, ill, TrainingContext(PNEUMONIA))
    assert thresholds_for(PNEUMONIA, predictions).upper == pytest.approx(bundle.thresholds.upper, abs=0.01)


def test_the_inspector_turns_away_other_pictures_and_keeps_sick_chests(data):
    """The shipped inspector has seen these other pictures; benchmarks/films.py leaves each kind out."""
    others = [example for kind in NOT_CHEST_KINDS for example in not_chest(data, kind)]
    assert all(films.turned_away(Catalogue().model_set(), others))
    sick = public_set(data, "rsna", "test") + public_set(data, "tbx11k", "test")
    assert np.mean(films.turned_away(Catalogue().model_set(), sick)) <= 0.01


def test_a_film_scores_the_same_in_every_form_and_size(data):
    assert max(films.spread_over_forms(public_set(data, "montgomery", "test")[::12])) <= 0.05


def test_real_dicom_chests_are_scored_and_nothing_else_is(data):
    rows = screen([data / "dicom"])
    assert {path.parent.name for path, row in rows.items() if row["triage"] != "not_screened"} == {"chest"}
    assert sum(bool(row["tb_score"]) for row in rows.values()) == 8
    assert not any("failed" in row["reason"] or "damaged" in row["reason"] for row in rows.values())


def test_flipped_labels_come_first_in_check_these(data, home):
    truth = {str(example.path): example.label for example in public_set(data, "montgomery", "test")}
    desk = Desk(home)
    desk.open([data / "xray" / "montgomery" / "images"])
    asyncio.run(desk.screen_all())
    caught = []
    for seed in range(20):
        flipped = set(random.Random(seed).sample(desk.rows, 7))
        labels = {row: "tb" if (truth[row.source.path] == "tb") != (row in flipped) else "normal" for row in desk.rows}
        desk.editor.apply(
            Change(row.study.id, "label:tb", row.field("label:tb"), label) for row, label in labels.items()
        )
        caught.append(len(flipped & set(arrange(desk, desk.rows, Query(Scope.CHECK_THESE))[:14])) / 7)
    desk.close()
    print(f"flips in the first tenth: {np.mean(caught):.1%}")
    assert np.mean(caught) >= 0.7


@pytest.mark.parametrize("name", ["lung1-001", "lung1-002.nii.gz"])
def test_ct_masks(data, name):
    volume = opened(data / "ct" / name)
    mask, lesions = scans.read_lesions(volume)
    assert scans.aerated_dice(data, name.removesuffix(".nii.gz"), volume, mask)[0] >= 0.975
    for side in (1, 2):
        shares = scans.planted(volume, mask, lesions, side, "consolidation", 0)
        for site in ("apex", "lateral", "posterior"):
            assert shares[site][0] >= 0.9, (side, site)


def dicom_images(data):
    return [path for path in sorted((data / "dicom").rglob("*")) if path.is_file() and describe(str(path))]


@pytest.mark.skipif(not shutil.which("dcmj2pnm"), reason="DCMTK is not installed")
def test_grey_images_show_as_dcmtk_shows_them(data, tmp_path):
    compared = 0
    for path in dicom_images(data):
        dataset = pydicom.dcmread(path, force=True)
        syntax = dataset.file_meta.get("TransferSyntaxUID", "")
        if "PixelData" not in dataset:
            with pytest.raises(UnusableImage, match="no pixels"):
                opened(path)
            continue
        assert opened(path)
        if syntax in pydicom.uid.JPEG2000TransferSyntaxes or "MONOCHROME" not in dataset.PhotometricInterpretation:
            continue
        film = read_frames(str(path))[0].film()
        values = film.values(film.pixels)
        # DCMTK reads no rescale or window from an enhanced file's groups; the full range is the same either way.
        option = ["+Wl", "1"] if "VOILUTSequence" in dataset else ["+Wi", "1"] if "WindowCenter" in dataset else ["+Wm"]
        curve = film.curves[0] if len(option) > 1 else window_between(values.min(), values.max(), "")
        tool = "dcml2pnm" if syntax in pydicom.uid.JPEGLSTransferSyntaxes else "dcmj2pnm"
        subprocess.run([tool, "-q", "-O", "+opb", *option, path, tmp_path / "theirs.pgm"], check=True)
        pixels = film.pixels if film.under_overlay is None else film.under_overlay  # DCMTK was told to draw none.
        difference = np.abs(greys(film, pixels, curve).astype(int) - cv2.imread(str(tmp_path / "theirs.pgm"), 0))
        is_compared = ~film.is_padding(film.pixels)
        if syntax == pydicom.uid.JPEGExtended12Bit:  # DCMTK wraps a lossy overshoot round to zero, where tbdesk clips.
            is_compared &= film.pixels < 2**dataset.BitsStored - 1
        assert difference[is_compared].max() <= 2, path
        compared += 1
    assert compared > 150


@pytest.mark.parametrize(
    ("path", "twin", "tolerance"),
    [
        ("not-chest/RG3_J2KR", "not-chest/RG3_RLE", 0),
        ("not-chest/RG3_J2KI", "not-chest/RG3_RLE", 0.005),
        ("chest/RG1_J2KI", "chest/RG1_JLSN", 0.005),
        ("formats/pydicom/MR_small_jp2klossless.dcm", "formats/pydicom/MR_small.dcm", 0),
        ("formats/pydicom/emri_small_jpeg_2k_lossless.dcm", "formats/pydicom/emri_small.dcm", 0),
        ("formats/ct-transfer-syntaxes/*.4.90.dcm", "formats/ct-transfer-syntaxes/CTImage.dcm", 0),
        ("formats/ct-transfer-syntaxes/*.4.91.dcm", "formats/ct-transfer-syntaxes/CTImage.dcm", 0.005),
    ],
)
def test_jpeg_2000_matches_its_twin(data, path, twin, tolerance):
    first, second = (
        read_frames(str(next((data / "dicom").glob(name))))[0].film().pixels.astype(int) for name in (path, twin)
    )
    assert np.abs(first - second).mean() <= tolerance * np.ptp(second)


def test_names_in_every_character_set(data):
    names = {describe_image(path).header.name for path in (data / "dicom" / "formats" / "charsets").iterdir()}
    assert names >= {"Äneas Rüdiger", "Διονυσιος", "Wang XiaoDong = 王 小东", "Buc Jérôme"}


def test_the_shipped_svm_tells_tb_from_normal(data):
    examples = public_set(data, "montgomery", "test")
    rows = screen([example.path for example in examples], "--model", "tb-svm")
    assert films.auc(films.scores(examples, rows, "tb"), films.scores(examples, rows, "normal")) >= 0.93
