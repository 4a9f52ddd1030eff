import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from pydicom import uid

from tbdesk.domain.errors import TransientError
from tbdesk.domain.people.steps import NextStep
from tbdesk.imaging import reading
from tbdesk.imaging.drawn_files import dataset, dicom, picture
from tbdesk.imaging.phantoms import chest
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls, screener
from tests.conftest import rows_of
from tests.files import little_films, sheet
from tests.van import Van


def test_the_real_command_with_the_shipped_models_needs_neither_tensorflow_nor_qt(tmp_path):
    for name in ("tensorflow", "keras", "PySide6", "huggingface_hub"):
        sheet(tmp_path / f"{name}.py", "raise SystemExit('imported')")
    picture(tmp_path / "films" / "a.png", chest(1, sick=True))
    done = subprocess.run(
        [sys.executable, "-m", "tbdesk", "screen", tmp_path / "films", "--out", tmp_path / "r.csv"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "1/1" in done.stderr
    assert (
        (tmp_path / "r.csv")
        .read_text()
        .startswith(
            "study_id,path,patient_id,modality,triage,tb_score,mdr_probability,mdr_basis,reason,model,mask,heatmap"
        )
    )
    [row] = rows_of(tmp_path / "r.csv")
    assert (row["triage"], row["model"], len(row["model_hash"])) == ("tb", "tb-default", 64)


def test_a_clinics_folder(tmp_path, screen, capsys):
    films = tmp_path / "día de campo 肺"
    dicom(films / "deep" / "er" / "NOEXT", chest(0, True), PatientID="Ж-17", PatientName="王^小东")
    dicom(films / "child.DCM", chest(1), PatientAge="009Y", PatientID="=1+1")
    picture(films / "well.JPEG", chest(2))
    shutil.copy(films / "well.JPEG", films / "copy.jpg")
    dataset(chest(3)).save_as(films / "no-preamble", implicit_vr=False, little_endian=True)
    dicom(films / "lateral.dcm", chest(4), ViewPosition="LL")
    dicom(films / "echo.dcm", chest(4), Modality="US")
    (films / "cut.png").write_bytes(picture(tmp_path / "whole.png", chest()).read_bytes()[:9000])
    (films / "cut.dcm").write_bytes((films / "child.DCM").read_bytes()[:200])
    (films / "empty.png").touch()
    (films / "empty.dcm").touch()
    sheet(films / "text.jpg", "not an image")
    sheet(films / "phone.heic", "....ftypheic")
    (films / "gone.dcm").symlink_to(films / "nowhere")
    (films / "loop").symlink_to(films)
    os.mkfifo(films / "pipe.png")
    for name in ("Thumbs.db", ".DS_Store", "._child.dcm", "letter.pdf"):
        sheet(films / name, "%PDF")
    for number, kind in enumerate(
        (uid.BasicTextSRStorage, uid.RTStructureSetStorage, uid.MediaStorageDirectoryStorage)
    ):
        dicom(films / f"other{number}.dcm", None, SOPClassUID=kind)
    before = {path: path.read_bytes() for path in films.iterdir() if path.is_file()}

    rows = screen(films)

    assert "7 other files skipped" in capsys.readouterr().err
    assert [row["triage"] for row in rows.values()] == ["tb", "review", *["not_screened"] * 10, *["normal"] * 3]
    assert (rows["NOEXT"]["patient_id"], rows["NOEXT"]["path"]) == ("Ж-17", str(films / "deep" / "er" / "NOEXT"))
    assert (rows["child.DCM"]["patient_id"], "age under 15" in rows["child.DCM"]["reason"]) == ("'=1+1", True)
    assert rows["copy.jpg"]["study_id"] == rows["well.JPEG"]["study_id"]
    assert rows["empty.png"]["study_id"] != rows["empty.dcm"]["study_id"]
    causes = {
        "cut.png": "cut short",
        "cut.dcm": "cut short",
        "empty.png": "empty",
        "text.jpg": "is not one",
        "gone.dcm": "missing",
    }
    for name, cause in (
        causes | {"lateral.dcm": "lateral", "echo.dcm": "US", "phone.heic": "damaged", "pipe.png": "ordinary"}
    ).items():
        assert (cause in rows[name]["reason"], rows[name]["tb_score"]) == (True, ""), name
    assert before == {path: path.read_bytes() for path in before}


def test_films_with_one_name_and_one_uid_keep_their_own_masks_and_heatmaps(tmp_path, screen):
    for number in range(2):
        dicom(
            tmp_path / str(number) / "a.dcm",
            cv2.resize(chest(number, sick=bool(number)), (600, 700)),
            SOPInstanceUID="1.2.3",
        )
    for _ in range(2):  # The second run finds the first one's pictures inside the folder.
        sick, healthy = screen(tmp_path, "--masks", tmp_path / "out", "--heatmaps", tmp_path / "out").values()
        pictures = [
            cv2.imread(row[kind], cv2.IMREAD_UNCHANGED) for kind in ("mask", "heatmap") for row in (sick, healthy)
        ]
        assert {picture.shape for picture in pictures} == {(700, 600)}
        assert np.unique(pictures[0]).tolist() == [0, 255]
        assert pictures[2].max() > pictures[3].max()


@pytest.fixture
def screened(monkeypatch):
    """The names of the files that were sent to be screened."""
    names, real = [], calls.screen

    def counting(worker, source, *more):
        names.append(Path(source.path).name)
        return real(worker, source, *more)

    monkeypatch.setattr(calls, "screen", counting)
    return names


def test_only_a_changed_file_or_model_is_screened_again(tmp_path, screen, screened, models):
    picture(tmp_path / "a.bmp", chest(0))
    picture(tmp_path / "b.bmp", chest(1))
    first = screen(tmp_path)
    assert screen(tmp_path) == first
    (tmp_path / "b.bmp").rename(tmp_path / "moved.bmp")
    status = (tmp_path / "a.bmp").stat()
    os.utime(picture(tmp_path / "a.bmp", chest(0, sick=True)), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert {name: row["triage"] for name, row in screen(tmp_path).items()} == {"a.bmp": "tb", "moved.bmp": "normal"}
    assert sorted(screened) == ["a.bmp", "a.bmp", "b.bmp"]

    assert {row["model"] for row in screen(tmp_path, "--model", "tb-cnn").values()} == {"tb-cnn"}
    assert (screen(tmp_path)["moved.bmp"]["model"], len(screened)) == (models.tb.name, 5)


def faulty_decoder(source, *more):
    if source.path.endswith("crash.png"):
        os.abort()
    if source.path.endswith("hang.png"):
        time.sleep(600)
    if source.path.endswith("bug.png"):
        raise ZeroDivisionError
    return screener.screen(source, *more)


@pytest.mark.slow
def test_a_decoder_that_crashes_or_hangs_costs_one_row_and_is_tried_again(tmp_path, screen, monkeypatch):
    for number, name in enumerate(("bug", "crash", "hang", "well", "zlast")):
        picture(tmp_path / f"{name}.png", chest(number))
    with monkeypatch.context() as patch:
        patch.setattr(screener, "screen", faulty_decoder)
        patch.setattr(calls, "_timeout_s", lambda source: 1 if source.path.endswith("hang.png") else 120)
        rows = screen(tmp_path)
    for name, cause in (("crash.png", "crashed"), ("hang.png", "hung"), ("bug.png", "ZeroDivisionError")):
        assert (rows[name]["triage"], cause in rows[name]["reason"]) == ("not_screened", True)
    assert rows["well.png"]["triage"] == rows["zlast.png"]["triage"] == "normal"
    assert {row["triage"] for row in screen(tmp_path).values()} == {"normal"}


def test_a_closed_worker_starts_no_child():
    worker = Worker()
    assert np.array_equal(worker.call(60, np.arange, 3_000_000), np.arange(3_000_000))
    worker.close()
    with pytest.raises(TransientError):
        worker.call(60, reading.shape_of, None)


def test_a_file_that_is_still_being_copied_is_waited_for(tmp_path, screen, monkeypatch, screened, new_desk):
    whole = picture(tmp_path / "a.png", chest(0, sick=True)).read_bytes()
    (tmp_path / "a.png").write_bytes(whole[:5000])

    def finish_copying(sources):
        if sources and threading.current_thread() is not threading.main_thread():
            (tmp_path / "a.png").write_bytes(whole)
        return 0

    monkeypatch.setattr("tbdesk.desk.desk._time_until_quiet", finish_copying)
    assert screen(tmp_path)["a.png"]["triage"] == "tb"
    assert (screened, len(new_desk().records.studies)) == (["a.png"] * 2, 1)


def test_a_patients_sheet_lifts_outcomes_but_never_across_people(tmp_path, screen, command, capsys):
    dicom(tmp_path / "hiv.dcm", chest(0), PatientID="P1")
    dicom(tmp_path / "ann.dcm", chest(1), PatientID="P2", PatientName="Ann")
    dicom(tmp_path / "bo.dcm", chest(2), PatientID="P2", PatientName="Bo")
    picture(tmp_path / "lab.png", chest(3))
    picture(tmp_path / "blank.png", chest(4))
    unclear, out = sheet(tmp_path / "p.csv", "patient_id,lab_result\nP2,positive"), tmp_path / "r.csv"
    assert (command("screen", tmp_path, "--patients", unclear, "--out", out), out.exists()) == (1, False)
    said = capsys.readouterr().err
    assert ("Ann" in said, "Bo" in said) == (True, True)

    facts = "path,patient_id,name,hiv,previous_tb,lab_result,resistance\n"
    facts += ",p1,,yes,no,,\n,P2,Ann,,,positive,\nlab.png,P9,,,,positive,resistant\n"
    rows = screen(tmp_path, "--patients", sheet(tmp_path / "p.csv", facts))
    assert {name: (row["triage"], row["next_step"]) for name, row in rows.items()} == {
        "lab.png": ("tb", "refer_resistant"),
        "ann.dcm": ("tb", "treat"),
        "hiv.dcm": ("review", "assess"),
        "bo.dcm": ("normal", "read"),
        "blank.png": ("normal", "read"),
    }
    assert [rows["lab.png"][column] for column in ("patient_id", "mdr_probability", "mdr_basis")] == ["P9", "1", "lab"]
    assert (rows["hiv.dcm"]["mdr_probability"], "clinical risk factor" in rows["hiv.dcm"]["reason"]) == ("0.033", True)
    assert "HIV" not in str(rows)


def test_a_header_corrected_and_saved_again_keeps_its_study_and_its_test(tmp_path, screen, screened):
    tags = {"SOPInstanceUID": "2.25.1", "PatientID": "P9"}
    dicom(tmp_path / "a.dcm", chest(0), PatientName="Okelo^Sam", **tags)
    [first] = screen(tmp_path, "--patients", sheet(tmp_path / "p.csv", "patient_id,lab_result\nP9,positive")).values()
    dicom(tmp_path / "a.dcm", chest(0), PatientName="Okello^Sam", ViewPosition="LL", **tags)
    for _ in range(2):
        [again] = screen(tmp_path).values()
        assert (again["study_id"], again["triage"], "lateral" in again["reason"]) == (first["study_id"], "tb", True)
    assert screened == ["a.dcm"] * 2


def test_a_stick_pulled_out_keeps_a_row_for_every_file_and_no_case_once_it_is_back(
    tmp_path, screen, monkeypatch, new_desk
):
    stick, real = tmp_path / "stick", calls.screen
    for number in range(5):
        picture(stick / f"{number}.png", chest(number))

    def pull_out(*arguments):
        with contextlib.suppress(FileNotFoundError):
            stick.rename(tmp_path / "pocket")
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(calls, "screen", pull_out)
        rows = screen(stick)
    assert {rows[f"{number}.png"]["triage"] for number in range(5)} == {"not_screened"}
    (tmp_path / "pocket").rename(stick)
    assert [row["triage"] for row in screen(stick).values()] == ["normal"] * 5
    assert new_desk().people.count_open() == {NextStep.READ: 5}


def test_older_results_of_open_cases_are_redone_and_a_missing_file_keeps_its_flag(tmp_path, screen, new_desk):
    for number, name in enumerate(("open", "closed", "gone")):
        picture(tmp_path / f"{name}.png", chest(number, sick=True))
    screen(tmp_path)
    desk = new_desk()
    desk.database.query("UPDATE results SET models = 'an older release'")
    (tmp_path / "gone.png").unlink()
    desk = new_desk()
    studies = {Path(study.row.source.path).stem: study for study in desk.records.studies.values()}
    Van(desk).decide(studies["closed"], "clear")

    async def redo():
        await desk.redo_outdated()
        desk.screening.add([studies["gone"].row])
        await desk.screening.finish()

    asyncio.run(redo())
    assert [name for name, study in studies.items() if desk.records.is_current(study)] == ["open"]
    assert (studies["gone"].outcome.code, studies["gone"].next_step) == ("tb", NextStep.TEST)


def test_films_imported_for_labelling_join_the_programme_only_when_they_are_screened(
    tmp_path, command, screen, new_desk
):
    picture(tmp_path / "tb" / "a.png", chest(0, sick=True))
    assert command("labels", "import", tmp_path) == 0
    desk = new_desk()
    assert not desk.people.open_cases()
    assert screen(tmp_path)["a.png"]["next_step"] == "test"
    desk.catch_up()
    desk.move_folder([tmp_path], to_collection=True)
    assert (screen(tmp_path)["a.png"]["triage"], desk.people.open_cases()) == ("tb", [])


def test_damage_inside_a_stored_mask_is_named(tmp_path, screen, command, new_desk, capsys):
    picture(tmp_path / "in" / "a.png", chest(0))
    screen(tmp_path / "in")
    desk = new_desk()
    desk.database.query("UPDATE overlays SET lungs = x'00'")
    assert screen(tmp_path / "in", "--masks", tmp_path / "masks")["a.png"]["triage"] == "normal"
    desk.editor.set_mask(*desk.records.studies.values(), "mask", b"damaged")
    row = screen(tmp_path / "in", "--masks", tmp_path / "masks")["a.png"]
    assert (row["triage"], "stored mask is damaged" in row["reason"]) == ("not_screened", True)


def test_mistakes_give_one_message_and_touch_nothing(tmp_path, command, capsys):
    [film] = little_films(tmp_path, 1)
    out, before = tmp_path / "r.csv", film.read_bytes()
    bad = sheet(tmp_path / "p.csv", "path,symptoms\n0.png,perhaps\n")
    for words, message in (
        ((tmp_path / "nowhere", "--out", out), "no file or folder"),
        ((tmp_path, "--out", film), "not replaced"),
        ((tmp_path, "--out", film / "r.csv"), "Cannot write"),
        ((tmp_path, "--out", out, "--masks", film), "Cannot write"),
        ((tmp_path, "--out", bad, "--patients", bad), "would replace"),
        ((tmp_path, "--out", out, "--patients", bad), "row 2, symptoms: “perhaps”"),
    ):
        assert command("screen", *words) == 1
        assert message in capsys.readouterr().err
    assert (out.exists(), film.read_bytes()) == (False, before)
