"""What is printed of one person: their page, a referral slip and a specimen request."""

import dataclasses
import subprocess

import cv2
import pydicom
import pytest
import zxingcpp

from tbdesk.desk.reports import line_list, lists, programme, reporting, results
from tbdesk.domain.findings import Finding, HeartRatio, Region
from tbdesk.domain.people.records import Decision, Ending
from tbdesk.reports import barcodes, printing
from tbdesk.reports.cascade import Selection
from tests.conftest import rows_of
from tests.printouts import add_result, decide, dicom_errors, film, register, study_of, words_of

pytestmark = pytest.mark.usefixtures("qapp")

DAY = {"StudyDate": "20260302"}
VISIT = {"date": "2026-03-02"}
SQUARE = ((0.2, 0.2), (0.4, 0.2), (0.4, 0.4), (0.2, 0.4))


def in_order(words, *parts):
    places = [words.find(part) for part in parts]
    return -1 not in places and places == sorted(places)


def with_findings(desk, monkeypatch, *findings, **fields):
    stored = desk.records.result
    monkeypatch.setattr(
        desk.records, "result", lambda study: dataclasses.replace(stored(study), findings=findings, **fields)
    )


def test_a_page_leads_with_the_laboratory_then_the_reader_then_the_software(screen, desk, tmp_path):
    screen(film(tmp_path / "a.dcm", 1, PatientAge="030Y", **DAY))
    study = study_of(desk, "P1")

    def page():
        return words_of(reporting.patient_page_of(desk, study))

    assert in_order(page(), "Software: No TB signs", "Next step: Read the study", "No test yet", "Not read yet")
    decide(desk, study, "refer", findings="Apical <shadow>", note="Private")
    assert in_order(page(), "Referred by the reader", "Next step: Take a specimen", "Apical <shadow>", "No TB signs")
    add_result(desk, study.person_id, "positive", rifampicin="resistant", grade="low", reported="2026-03-04")
    assert in_order(page(), "Confirmed TB, resistant", "Refer for resistant TB", "(Low)", "Apical", "No TB signs")
    with desk.people.edit() as edit:
        edit.end(Ending(person_id=study.person_id, kind="treatment", for_resistant_tb=True, register_number="R7"))
    last = page()
    assert in_order(last, "Confirmed TB, resistant", "Nothing is due", "Treatment for resistant TB started", "R7")
    assert "Private" not in last
    assert "if TB is confirmed" not in last


def test_a_referral_slip_has_the_readers_words_and_names_whoever_may_be_the_same(screen, desk, tmp_path):
    register(desk, "P1", VISIT | {"cough": True}, name="Sam Okello", age=60, age_date="2026-03-02", phone="0700 1")
    screen(film(tmp_path / "a.dcm", 1, True, PatientName="Okello^Sam", PatientAge="025Y", **DAY))
    study = study_of(desk, "P1")
    decide(desk, study, "refer", findings="Cavity", note="Six weeks", destination="Hill Hospital", urgency="urgent")
    words = words_of(reporting.referral_slip(desk, study.person_id))
    assert in_order(words, "25 years", "Referred by the reader", "same person as: Sam Okello", "60 years")
    assert in_order(words, "Hill Hospital", "Today", "Cavity", "Six weeks", "Suggests TB")


def test_someone_with_no_film_can_be_referred(desk):
    person = register(desk, "Q1", {"cough": True, "fever": True}, name="Imara Test", age=30)
    [visit] = desk.people.chart(person.id).visits
    with desk.people.edit() as edit:
        edit.decide(Decision(person_id=person.id, visit_id=visit.id, verdict="diagnose", destination="TB clinic"))
    words = words_of(reporting.referral_slip(desk, person.id))
    assert in_order(words, "Imara Test", "TB, by clinical diagnosis", "Start treatment", "TB clinic", "Cough, Fever")


def test_a_childs_page_and_slip_doubt_the_score_and_name_pneumonia(screen, desk, tmp_path, monkeypatch):
    screen(film(tmp_path / "a.dcm", 1, PatientAge="003Y", **DAY))
    heart = HeartRatio(0.58, SQUARE[:2], SQUARE[2:])
    with_findings(desk, monkeypatch, Finding("pneumonia", 0.9, 0.5), Finding("large_heart", 0.58, 0.5), heart=heart)
    study = study_of(desk, "P1")
    for page in (reporting.patient_page_of(desk, study), reporting.referral_slip(desk, study.person_id)):
        words = words_of(page)
        assert in_order(words, "not validated under 15", "Pneumonia Likely", "0.58. It is not judged in a child")
        assert "Large heart" not in words
    decide(desk, study, "refer")
    assert "Pneumonia is likely" in words_of(lists.referrals(desk, [study]).page())


def test_findings_reach_the_page_the_csv_and_a_valid_structured_report(screen, desk, tmp_path, monkeypatch):
    screen(film(tmp_path / "a.dcm", 1, True, PatientAge="030Y", **DAY))
    study = study_of(desk, "P1")
    decide(desk, study, "refer", findings="Two\nlines")
    found = [
        Finding("cavity", 0.9, 0.5, (Region("right", "upper", SQUARE),)),
        Finding("nodule", 0.25, 0.5),
        Finding("effusion", 0.75, 0.5, (Region("left", "lower", SQUARE),)),
        Finding("large_heart", 0.61, 0.5),
    ]
    with_findings(desk, monkeypatch, *found, heart=HeartRatio(0.61, SQUARE[:2], SQUARE[2:]))
    words = words_of(reporting.patient_page_of(desk, study))
    assert in_order(words, "1. Cavity in the right upper zone", "2. Fluid around the left lung", "Large heart", "0.61")
    assert "Outlines: 1. Cavity, 2. Fluid" in words
    results.write_results(desk, [study.row], tmp_path / "r.csv", dicoms=tmp_path / "out")
    [row] = rows_of(tmp_path / "r.csv")
    assert (row["findings"], row["next_step"]) == ("cavity effusion large_heart", "test")
    columns = ("cavity_score", "nodule_score", "effusion_score", "heart_ratio")
    assert [float(row[column]) for column in columns] == [0.9, 0.25, 0.75, 0.61]
    assert dicom_errors(row["dicom_sr"]) + dicom_errors(row["dicom_sc"]) == []
    items = pydicom.dcmread(row["dicom_sr"]).ContentSequence
    assert items[0].ConceptCodeSequence[0].CodeValue == "referred"
    cavity, *others = (item.ContentSequence for item in items if item.ValueType == "CONTAINER")
    assert [own[0].ConceptCodeSequence[0].CodeValue for own in (cavity, *others)] == row["findings"].split()
    across, down = map(round, cavity[3].GraphicData[:2])
    red, _, blue = pydicom.dcmread(row["dicom_sc"]).pixel_array[down, across + 100].astype(int)
    assert red - blue > 150


@pytest.mark.slow
def test_nothing_that_leaves_the_window_tells_hiv_from_a_contact(screen, new_desk, tmp_path, monkeypatch):
    """The same person is put through two workspaces, and all that is written of them is compared."""
    source, said = film(tmp_path / "a.dcm", 1, PatientAge="030Y", **DAY), []
    for has_hiv in (True, False):
        monkeypatch.setenv("TBDESK_HOME", str(home := tmp_path / f"home-{len(said)}"))
        desk = new_desk(home)
        person = register(desk, "P1", VISIT | {"contact": not has_hiv}, hiv=has_hiv, previous_tb=False)
        [row] = screen(source, "--dicom", home / "out").values()
        study, everyone = study_of(desk, "P1"), Selection()
        tables = [lists.open_cases(desk), line_list.line_list(desk, everyone), programme.summary(desk, everyone, True)]
        with desk.people.edit() as edit:
            test = edit.take_specimen(person.id, specimen="1")
        tables += [lists.referrals(desk, [study]), lists.awaited_specimens(desk)]
        pages = [reporting.patient_page_of(desk, study), reporting.referral_slip(desk, person.id)]
        pages += [reporting.specimen_slip(desk, test), *(table.page() for table in tables if table.page)]
        texts = [item.get("TextValue") for item in pydicom.dcmread(row.pop("dicom_sr")).ContentSequence]
        del row["dicom_sc"]
        assert row["triage"] == "review"
        assert all(table.rows for table in tables)
        said.append([row, texts, [each.rows for each in tables], [words_of(p).split("Made on")[0] for p in pages]])
    assert said[0] == said[1]
    assert "hiv" not in str(said).casefold().replace(str(tmp_path).casefold(), "")


@pytest.mark.parametrize("number", ["", "9912345", "LAB/2026/0001234-b"])
def test_the_barcodes_of_a_printed_specimen_request_scan(desk, tmp_path, number):
    person = register(desk, "Q1", {"cough": True}, name="Imara Test", age=30)
    with desk.people.edit() as edit:
        test = edit.take_specimen(person.id, specimen=number)
    printing.write_pdf(reporting.specimen_slip(desk, test), tmp_path / "slip.pdf")
    # As the cheapest printer would draw it: black or white, at 300 dots to the inch.
    subprocess.run(["pdftoppm", "-r", "300", "-gray", "-singlefile", tmp_path / "slip.pdf", tmp_path / "s"], check=True)
    sheet = cv2.threshold(cv2.imread(str(tmp_path / "s.pgm"), cv2.IMREAD_GRAYSCALE), 127, 255, cv2.THRESH_BINARY)[1]
    assert [found.text for found in zxingcpp.read_barcodes(sheet, try_downscale=False)] == [test.specimen] * 3


def test_a_number_that_no_barcode_can_hold_gets_none():
    assert (barcodes.bars_of("Мокрота-1"), barcodes.bars_of("")) == (None, None)


def test_batch_pdfs_are_named_by_patient_id_and_date_and_never_collide(screen, tmp_path):
    for seed in (1, 2):
        film(tmp_path / "in" / f"{seed}.dcm", seed, PatientID="../K:7", **DAY)
    rows = screen(tmp_path / "in", "--pdf", tmp_path / "pdf")
    wanted = {f"K-7_2026-03-02_{row['study_id'][:8]}.pdf" for row in rows.values()}
    assert {path.name for path in (tmp_path / "pdf").iterdir()} == wanted
    assert len(wanted) == 2


def test_a_page_of_someone_with_no_name_or_id_names_their_file(van, desk):
    words = words_of(reporting.patient_page_of(desk, van.film()))
    assert in_order(words, "File film0", "Software: No TB signs", "cannot be shown")


def test_a_negative_test_from_an_earlier_visit_does_not_lead(van, desk):
    van.result(van.film("P1", "tb"), "negative")
    later = van.film("P1", date="2026-04-20")
    van.decide(later, "refer")
    report = reporting.report_of(desk, later)
    assert (report.headline.code, len(report.state.tests)) == ("referred", 1)


def test_ordinary_treatment_does_not_pass_for_treatment_of_resistant_tb(van, desk):
    person = van.register("Q1", age=30)
    van.result(person, "positive", rifampicin="sensitive")
    van.end(person, "treatment")
    van.result(person, "positive", rifampicin="resistant", kind="Culture", reported="2026-04-20")
    words = words_of(reporting.referral_slip(desk, person.id))
    assert in_order(words, "none yet for resistant TB", "Resistant to rifampicin", "Sensitive to rifampicin")

    def treated():
        table = programme.summary(desk, Selection(), by_day=False)
        assert "of those with resistant TB" in words_of(table.page())
        row = dict(zip(table.columns, table.rows[0], strict=True))
        return row["Started on treatment"], row["Treated for resistant TB"]

    assert treated() == (1, 0)
    van.end(person, "treatment", for_resistant_tb=True, date="2026-04-22")
    assert treated() == (1, 1)
