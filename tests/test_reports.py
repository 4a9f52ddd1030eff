"""Printed reports, DICOM results, settings and the self-test."""

import dataclasses
import os
import shutil
import signal
import sqlite3
import subprocess

import cv2
import numpy as np
import pydicom
import pytest
from PySide6.QtPrintSupport import QPrinter
from PySide6.QtWidgets import QFileDialog

from tbdesk.desk.reports import programme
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
from tbdesk.workspace import database, schema
from tbdesk.workspace.choices import Calibration
from tests.conftest import rows_of
from tests.files import sheet
from tests.scans import scan

NAMES = ("Иванова^Мария", "王^小明", "김^민수", "አበበ^ቢቂላ", "<b>O'Neil</b>^&amp;")


def film(path, seed, sick=False, **tags):
    usual = {"StudyInstanceUID": f"1.2.{seed + 1}", "SeriesInstanceUID": f"1.3.{seed + 1}", "PatientID": f"P{seed}"}
    return dicom(path, chest(seed, sick), **usual | tags)


def text_of(pdf):
    return subprocess.run(["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True, check=True).stdout


def dicom_errors(path):
    found = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
    assert "SCImage" in found or "ComprehensiveSR" in found
    return [line for line in found.splitlines() if line.startswith("Error")]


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
        "TB likely",
        "clinical risk factor",
        "40.0%, from treatment history (this clinic's",
        "Rule-out",
        "Not read yet",
        rows["0.dcm"]["model"],
    )
    assert [part for part in wanted if part not in sick] == []
    assert "other disease not assessed" in texts["2.dcm"]
    assert "cannot be shown" in texts["cut.png"]


def test_a_name_that_no_font_can_print_is_said_to_be_so(qapp):
    assert "no font" in printing.document(pages.page("T", "\U0010ff00", [])).toPlainText()
    assert "no font" not in printing.document(pages.page("T", "محمد अनिता", [])).toPlainText()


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
    assert warmth[::2, ::2][heat > 128].min() > 30
    assert warmth[::2, ::2][heat < 5].max() == 0
    triage, score, *_, film_item, _ = report.ContentSequence
    assert triage.ConceptCodeSequence[0].CodeValue == "tb"
    assert score.MeasuredValueSequence[0].NumericValue == pytest.approx(float(rows["a.dcm"]["tb_score"]), abs=1e-6)
    assert film_item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == pydicom.dcmread(source).SOPInstanceUID
    again = screen(tmp_path / "in", "--dicom", tmp_path / "again")
    assert again.keys() == rows.keys()
    assert pydicom.dcmread(again["a.dcm"]["dicom_sr"]).SOPInstanceUID == report.SOPInstanceUID
    assert source.read_bytes() == before


@pytest.fixture
def field_days(screen, tmp_path):
    """Six people over two days, one of them filmed twice, and one whom the model misses."""
    days = ["20260301"] * 4 + ["20260402"] * 3
    for seed, day in enumerate(days):
        film(
            tmp_path / "in" / f"{seed}.dcm",
            seed,
            seed in (0, 4),
            StudyDate=day,
            PatientID=f"P{min(seed, 5)}",
            PatientName=f"+Name{min(seed, 5)}",
        )
    screen(
        tmp_path / "in",
        "--patients",
        sheet(tmp_path / "p.csv", "patient_id,lab_result,symptoms\nP0,positive,\nP1,positive,\nP2,negative,\nP3,,yes"),
    )
    return tmp_path / "in"


def test_the_summary_counts_people_and_the_referral_list_loses_no_one(field_days, command, desk, tmp_path, capsys):
    studies = {os.path.basename(study.row.source.path)[0]: study for study in desk.records.studies.values()}
    for name, reading in {"0": "refer", "2": "refer", "5": "clear"}.items():
        desk.editor.set([studies[name]], "reading", reading)
    found = programme.summary(desk, by_day=False)
    assert found.table[1:] == [
        ("All", "6", "0", "2", "2", "2", "2 of 3", "4", "2", "1"),
        ("2026-04", "2", "0", "1", "0", "0", "1 of 1", "1", "0", "0"),
        ("2026-03", "4", "0", "1", "2", "2", "1 of 2", "3", "2", "1"),
    ]
    assert "Tested: 2 of the 4 people" in found.notes[0]
    assert command("report", "referrals", "--out", tmp_path / "r.csv") == 0
    assert sorted(row["Name"] for row in rows_of(tmp_path / "r.csv")) == ["'+Name0", "'+Name1", "'+Name2", "'+Name4"]
    assert "still to be read or retaken: 1" in capsys.readouterr().out
    assert command("report", "summary", "--by", "day", "--out", tmp_path / "s.pdf") == 0
    assert "2026-04-02" in text_of(tmp_path / "s.pdf")


def test_a_long_list_runs_over_sheets_with_every_row_once(qapp, tmp_path):
    printing.write_pdf(
        pages.page("T", "", [pages.table([("Who",), *((f"row{n}x",) for n in range(200))])]), tmp_path / "l.pdf"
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


def test_the_window_previews_saves_and_prints_a_report_with_the_readers_decision(
    field_days, app, tmp_path, monkeypatch
):
    app.open(field_days)
    app.window.action["settings"].trigger()
    fields = app.dialog().fields
    for name, text in {"clinic": "Hill Clinic", "reader": "Reader One", "prevalence": "200"}.items():
        app.type_in(fields[name], text)
    app.answer("Save")
    assert ("not a share" in app.dialog().message.text(), app.desk.settings.clinic) == (True, "")
    app.type_in(fields["prevalence"], "2,5")
    app.answer("Save")
    assert app.desk.settings.prevalence == 0.025
    app.choose("4.dcm")
    app.press("R")
    app.choose("4.dcm")
    app.press("Ctrl+Shift+P")
    printer = QPrinter(QPrinter.PrinterMode.HighResolution)
    printer.setOutputFileName(str(tmp_path / "printed.pdf"))
    printing.paint(app.dialog().page, printer)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "saved.pdf"), ""))
    app.answer("Save as PDF…")
    for name in ("printed", "saved"):
        assert all(part in text_of(tmp_path / f"{name}.pdf") for part in ("Hill Clinic", "+Name4", "Refer (Reader One"))
    app.window.action["referral_list"].trigger()
    assert "+Name4" in app.dialog().sheet.toPlainText()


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


def test_a_workspace_and_a_backup_of_the_first_release_open_whole(screen, tmp_path, home, new_desk):
    ct_series(tmp_path / "in" / "ct", scan()[0], PatientID="P1")
    film(tmp_path / "in" / "a.dcm", 2)
    screen(tmp_path / "in", "--patients", sheet(tmp_path / "p.csv", "patient_id,contact\nP1,yes"))
    old = tmp_path / "old" / database.FILE_NAME
    (old.parent / "backups").mkdir(parents=True)
    with sqlite3.connect(old) as connection:
        connection.executescript(
            f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 1;"
            + ";".join(schema.MIGRATIONS[0])
        )
        connection.execute("ATTACH ? AS new", [str(home / database.FILE_NAME)])
        for table in ("sources", "results", "overlays", "annotations", "edits"):
            connection.execute(f"INSERT INTO {table} SELECT * FROM new.{table}")
        connection.execute(
            "UPDATE results SET result = json_remove(result, '$.cavities', '$.regions', '$.mdr', '$.tb_type')"
        )
        connection.execute("INSERT INTO settings VALUES ('prevalence', '0.02'), ('reader', 'Reader One')")
    connection.close()
    backup = shutil.copy(old, old.parent / "backups" / "auto-1.sqlite")
    desk = new_desk(old.parent)
    [scanned] = desk.records.with_patient_id("P1")
    assert desk.records.result(scanned).right.volume_ml > 1000
    assert (scanned.facts.contact, desk.settings.prevalence, desk.editor.reader) == (True, 0.02, "Reader One")
    assert programme.summary(desk, by_day=True).table[1][1] == "2"
    desk.erase_patient(scanned)
    assert sqlite3.connect(backup).execute("SELECT patient_id FROM sources").fetchall() == [("P2",)]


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


def test_a_calibration_of_weights_that_an_upgrade_replaced_is_not_dropped_in_silence(desk, new_desk):
    calibration = Calibration(Thresholds(0.001, 0.9), Bands([1, 1, 1], [1, 1, 1]), "Reader", "2026-01-01")
    assert not desk.notice
    desk.choices.calibrate(dataclasses.replace(desk.models.tb, files={GRAPH: "older"}), calibration)
    assert "Calibrate it again" in new_desk().notice
    desk.choices.calibrate(desk.models.tb, calibration)
    assert not new_desk().notice
