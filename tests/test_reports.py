"""Printed reports, DICOM results, settings and the self-test."""

import os
import shutil
import signal

import cv2
import numpy as np
import pydicom
import pytest

from tbdesk.domain.errors import UserError
from tbdesk.domain.thresholds import Bands, Thresholds
from tbdesk.evaluation import drift
from tbdesk.imaging.drawn_files import ct_series, dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.models.bundle import GRAPH
from tbdesk.reports import pages, printing
from tbdesk.selftest import checks
from tbdesk.selftest import run as selftest
from tbdesk.training import trial
from tests.files import sheet
from tests.printouts import code_in, dicom_errors, film, item_in, text_of
from tests.scans import scan

NAMES = ("Иванова^Мария", "王^小明", "김^민수", "አበበ^ቢቂላ", "<b>O'Neil</b>^&amp;")


def test_each_patient_gets_one_page_that_says_it_all_and_never_names_hiv(command, screen, tmp_path):
    for seed, name in enumerate(NAMES):
        film(tmp_path / "in" / f"{seed}.dcm", seed, seed == 0, PatientName=name)
    (tmp_path / "in" / "cut.png").write_bytes(picture(tmp_path / "whole.png", chest()).read_bytes()[:999])
    assert command("settings", "clinic=" + "Clinique <Étoile> " * 100, "mdr_if_treated=40%") == 0
    facts = sheet(tmp_path / "p.csv", "patient_id,hiv,previous_tb\nP0,yes,yes\nP1,yes,")
    rows = screen(tmp_path / "in", "--patients", facts, "--pdf", tmp_path / "pdf")
    texts = {name: text_of(row["pdf"]) for name, row in rows.items()}
    for seed, name in enumerate(NAMES):
        assert name.replace("^", "") in texts[f"{seed}.dcm"].replace(" ", "")
    for text in texts.values():
        assert (text.count("\f"), "HIV" in text, "no font" in text) == (1, False, False)
    sick = " ".join(texts["0.dcm"].split())
    wanted = (
        "Clinique <Étoile>",
        "Suggests TB",
        "risk factor",
        "40.0%, from treatment history (this clinic's",
        "Rule-out",
        "Not read yet",
        rows["0.dcm"]["model"],
    )
    assert [part for part in wanted if part not in sick] == []
    assert "Other disease is not ruled out" in texts["2.dcm"]
    assert "cannot be shown" in texts["cut.png"]


def test_a_name_that_no_font_can_print_is_said_to_be_so(qapp):
    assert "no font" in printing.document(pages.page("T", "t", "\U0010ff00", [])).toPlainText()
    assert "no font" not in printing.document(pages.page("T", "t", "محمد अनिता", [])).toPlainText()


def test_results_are_valid_dicom_inside_the_sources_study_and_are_not_screened_again(screen, tmp_path):
    source = film(
        tmp_path / "in" / "a.dcm",
        1,
        True,
        PatientName=NAMES[0],
        SpecificCharacterSet="ISO_IR 144",
        StudyDate="20260301",
        AccessionNumber="A7",
        IssuerOfPatientID="H",
    )
    dicom(tmp_path / "in" / "bare.dcm", chest(2), PatientSex="unknown", StudyDate="1.3.2026")
    picture(tmp_path / "in" / "c.png", chest(3))
    ct_series(tmp_path / "in" / "ct", scan(1, "cavity")[0], StudyInstanceUID="1.9")
    before = source.read_bytes()
    rows = screen(tmp_path / "in", "--dicom", tmp_path / "in" / "out", "--heatmaps", tmp_path / "heat")
    for row in rows.values():
        assert dicom_errors(row["dicom_sc"]) + dicom_errors(row["dicom_sr"]) == []
    scan_report = str([item.get("TextValue") for item in pydicom.dcmread(rows["ct"]["dicom_sr"]).ContentSequence])
    volumes = [float(rows["ct"][f"{side}_lung_consolidation_ml"]) for side in ("right", "left")]
    assert (max(volumes) > 1, "possible consolidation" in scan_report) == (True, True)
    capture, report = (pydicom.dcmread(rows["a.dcm"][column]) for column in ("dicom_sc", "dicom_sr"))
    for made in (capture, report):
        assert (
            made.StudyInstanceUID,
            made.PatientID,
            made.IssuerOfPatientID,
            made.PatientName,
            made.AccessionNumber,
        ) == ("1.2.2", "P1", "H", NAMES[0], "A7")
    warmth = capture.pixel_array[:1024, :, 0].astype(int) - capture.pixel_array[:1024, :, 2]
    heat = cv2.imread(rows["a.dcm"]["heatmap"], cv2.IMREAD_GRAYSCALE)
    outline, hottest = np.argwhere(warmth[::2, ::2] > 100), np.argwhere(heat == heat.max()).mean(axis=0)
    assert (outline.min(axis=0) < hottest).all()
    assert (outline.max(axis=0) > hottest).all()
    score, film_item = item_in(report, "tb_score"), item_in(report, "121112")
    assert code_in(report, "triage") == "tb"
    assert score.MeasuredValueSequence[0].NumericValue == pytest.approx(float(rows["a.dcm"]["tb_score"]), abs=1e-6)
    assert film_item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == pydicom.dcmread(source).SOPInstanceUID
    again = screen(tmp_path / "in", "--dicom", tmp_path / "again")
    assert again.keys() == rows.keys()
    assert pydicom.dcmread(again["a.dcm"]["dicom_sr"]).SOPInstanceUID == report.SOPInstanceUID
    assert source.read_bytes() == before


def test_a_long_list_runs_over_sheets_with_every_row_once(qapp, tmp_path):
    printing.write_pdf(
        pages.page("T", "t", "", [pages.table(["Who"], [[f"row{n}x"] for n in range(200)])]), tmp_path / "l.pdf"
    )
    text = text_of(tmp_path / "l.pdf")
    assert {text.count(f"row{n}x") for n in range(200)} == {1}
    assert text.count("Who") == text.count("\f") > 2


def test_drift_is_called_when_scores_move_and_seldom_when_they_do_not():
    rng, thresholds = np.random.default_rng(0), Thresholds(0.7, 0.97)

    def is_called(shift, before):
        return drift.check(
            rng.random(200) ** shift, rng.random(before), thresholds, Bands([1, 9, 90], [210, 81, 9]), 0.01
        ).is_alarming

    for before in (0, 300):
        assert sum(is_called(1, before) for _ in range(100)) <= 3
        assert all(is_called(shift, before) for shift in (0.3, 8) for _ in range(10))


@pytest.mark.parametrize(
    "change",
    [
        "prevalence=5",
        "port=70000",
        "receive=yes",
        "senders=XRAY@example.org",
        "pacs=PACS@host",
        "send_results=yes",
        "ae_title=far too long a title",
        "watched_folder=/no/such",
        "colour=red",
        "receive",
    ],
)
def test_a_bad_setting_changes_nothing(command, desk, change):
    assert command("settings", "clinic=New", change) == 1
    desk.catch_up()
    assert desk.settings.clinic == ""


def crash_as_an_old_processor_does(_):
    os.kill(os.getpid(), signal.SIGILL)


def test_on_an_old_processor_the_self_test_fails_only_the_training_of_networks(monkeypatch, home):
    monkeypatch.setattr(trial, "with_tensorflow", crash_as_an_old_processor_does)
    *others, last = selftest.run_checks()
    assert [finding for finding in others if finding.state != "OK"] == []
    assert (last.state, "too old" in last.text) == ("FAILED", True)
    assert not home.exists()


def test_the_self_test_finds_a_damaged_model_a_wrong_answer_and_a_broken_decoder(monkeypatch, tmp_path):
    monkeypatch.setattr(checks, "model_outputs", lambda bundle: [99.0])
    with pytest.raises(UserError, match="wrong answers"):
        checks.models(tmp_path)
    shutil.copytree(checks.SHIPPED / "inspector", tmp_path / "inspector")
    shutil.copy(checks.SHIPPED / checks.EXPECTED, tmp_path)
    (tmp_path / "inspector" / GRAPH).write_bytes(b"cut")
    monkeypatch.setattr(checks, "SHIPPED", tmp_path)
    with pytest.raises(UserError, match="damaged"):
        checks.models(tmp_path)
    monkeypatch.setattr("imagecodecs.jpegls_decode", lambda data: np.zeros((128, 128), np.uint16))
    with pytest.raises(UserError, match="JPEG-LS Lossless"):
        checks.decoders(tmp_path)
