"""Training, measuring, calibrating and moving models, with real child processes."""

import asyncio
import json
import os
import zipfile

import numpy as np
import pytest

from tbdesk.desk.models.modelling import Modelling
from tbdesk.desk.models.sampling import Purpose, gather
from tbdesk.desk.models.training_queue import TrainingQueue
from tbdesk.domain.tasks import TB
from tbdesk.imaging.drawn_files import dicom, picture
from tbdesk.imaging.phantoms import chest, lung_field
from tbdesk.training import job
from tests.files import little_films, sheet, site


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return site(tmp_path_factory.mktemp("site"), 8)


def test_a_tune_that_changes_nothing_keeps_its_bases_thresholds(tmp_path, command, screen, labels, capsys):
    assert command("train", "--name", "ours", "--labels", labels, "--set", "base=tb-cnn") == 0
    assert "keeps its base's thresholds" in capsys.readouterr().out
    picture(tmp_path / "a.png", chest(0))
    assert command("calibrate", "--model", "tb-cnn", "--labels", labels, "--threshold", 0.000123, "--apply") == 0
    ours, base = (screen(tmp_path, "--model", name)["a.png"] for name in ("ours", "tb-cnn"))
    assert ours | {"model": "tb-cnn"} == base
    capsys.readouterr()
    assert command("models", "list") == 0
    assert capsys.readouterr().out.count("0.000123 (calibrated)") == 2


@pytest.mark.slow
def test_a_tuned_model_clears_nobody_until_it_is_calibrated_on_the_labels_that_trained_it(
    tmp_path, command, screen, labels, capsys
):
    text = labels.read_text().replace(",tb", ",x").replace(",normal", ",tb").replace(",x", ",normal")
    odd = sheet(labels.with_name("odd.csv"), text)  # The shipped model has all to learn here.
    assert command("train", "--task", "tb", "--name", "ours", "--labels", odd, "--folds", 4) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("same 16 films of 16", "in 4 folds", "calls nobody normal"))
    assert command("evaluate", "--model", "ours", "--labels", odd, "--json", tmp_path / "e.json") == 0
    report = json.loads((tmp_path / "e.json").read_text())
    assert (report["n"], "a fit that did not see it" in report["notes"][-1]) == (16, True)
    assert all(len(report[f"{name}_ci"]) == 2 for name in ("auc", "accuracy", "sensitivity", "specificity"))

    assert command("models", "use", "ours") == 0
    picture(tmp_path / "a.png", chest(0))
    row = screen(tmp_path)["a.png"]
    assert (row["model"], row["triage"] != "normal", row["member_scores"].count("=")) == ("ours", True, 2)
    assert command("calibrate", "--model", "ours", "--labels", odd, "--match", "--apply") == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("and 8 only labelled", "Applied"))
    assert command("models", "delete", "ours") == 1
    assert command("models", "back") == 0
    assert screen(tmp_path)["a.png"]["triage"] == "normal"


@pytest.mark.slow
def test_the_segmenter_is_fine_tuned_on_corrected_masks(tmp_path, command, screen, labels, capsys):
    picture(labels.with_name("mask.png"), lung_field().astype(np.uint8))
    masks = sheet(
        labels.with_name("masks.csv"), "\n".join(["path,mask", *(f"{number}.png,mask.png" for number in range(8))])
    )
    assert (
        command(
            "train", "--task", "lungs", "--name", "our-lungs", "--labels", masks, "--set", "steps=3", "--set", "batch=2"
        )
        == 0
    )
    assert "our-lungs is no better than lungs: Dice" in capsys.readouterr().out
    picture(tmp_path / "a.png", chest(0))
    before = screen(tmp_path)["a.png"]["tb_score"]
    assert command("models", "use", "our-lungs") == 0
    assert screen(tmp_path)["a.png"]["tb_score"] not in ("", before)


def test_what_cannot_work_is_refused_before_a_run_starts(tmp_path, home, command, labels, capsys):
    rows = labels.read_text().splitlines()
    one_class = sheet(labels.with_name("one.csv"), "\n".join(row for row in rows if ",tb" not in row))
    missing = sheet(labels.with_name("missing.csv"), "\n".join([*rows, "gone.png,tb"]))
    for words, cause in (
        (["--labels", one_class], "6 patients labelled tb, and there are 0"),
        (["--labels", missing], "there is no file"),
        ([], "there are 0"),
        (["--labels", labels, "--name", "TB-Default"], "already a model"),
        (["--labels", labels, "--name", "../x"], "cannot name a model"),
        (["--labels", labels, "--recipe", "magic"], "no recipe"),
        (["--labels", labels, "--recipe", "svm-pixels", "--set", "degree=9"], "from 2 to 8"),
        (["--labels", labels, "--set", "degree=3"], "not a setting of this recipe"),
        (["--labels", labels, "--recipe", "vote"], "two or more"),
        (["--labels", labels, "--task", "bones"], "no task bones"),
        (["--resume"], "no stopped job"),
    ):
        assert command("train", "--name", "x", *words) == 1
        assert cause in capsys.readouterr().err, words
    assert not list(home.glob("models/*"))


@pytest.mark.slow
def test_a_sweep_ranking_and_an_svm_that_holds_pixels(tmp_path, command, labels, capsys, new_desk):
    assert command("labels", "import", labels) == 0
    assert (
        command(
            "train",
            "--name",
            "px",
            "--recipe",
            "svm-pixels",
            "--set",
            "kernel=linear,rbf",
            "--set",
            "input_px=32",
            "--folds",
            2,
        )
        == 0
    )
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Settings: kernel=rbf", "4 held-out films of 16", "Cross-validated on 16"))
    assert command("models", "rank", "px-1", "px-2", "tb-cnn", "--specificity", "0.9") == 0
    assert capsys.readouterr().out.splitlines()[1].split()[1:4] == ["16", "1.000", "100.0%"]
    assert command("models", "export", "px-1", tmp_path / "m.tbmodel") == 1
    assert "cannot be exported" in capsys.readouterr().err
    assert command("models", "use", "px-1") == 0
    desk = new_desk()
    Modelling(desk).erase_patient(desk.records.studies[min(desk.models.tb.trained_on())])
    assert not {"px-1", "px-2"} & set(desk.choices.catalogue.names())
    assert desk.models.tb.name.startswith("tb-")


def test_a_model_moves_by_file_and_a_damaged_or_foreign_one_is_refused(tmp_path, home, command, screen, capsys):
    packed = tmp_path / "m.tbmodel"
    assert command("models", "export", "tb-svm", packed) == 0
    assert command("models", "import", packed) == 1
    assert command("models", "import", packed, "--name", "theirs") == 0
    picture(tmp_path / "films" / "a.png", chest(0))
    ours, theirs = (screen(tmp_path / "films", "--model", name)["a.png"] for name in ("tb-svm", "theirs"))
    assert (theirs["model"], theirs["tb_score"], theirs["model_hash"]) == (
        "theirs",
        ours["tb_score"],
        ours["model_hash"],
    )

    with zipfile.ZipFile(packed) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(contents["tb-svm/manifest.json"])
    changes = [
        {"format": 2},
        {"kind": "oracle"},
        {"files": {"../x": ""}},
        {"thresholds": {"rule_out": 0.9, "upper": 0.1}},
        {"members": {}},
    ]
    broken = [{"tb-svm/manifest.json": json.dumps(manifest | change)} for change in changes]
    for change in (*broken, {"tb-svm/members/tb-cnn/graph.tflite": b"junk"}):
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in (contents | change).items():
                archive.writestr(name, data)
        assert command("models", "import", packed, "--name", "bad") == 1, change
    assert command("models", "import", sheet(tmp_path / "x.keras", "junk")) == 1
    assert "not a tbdesk model" in capsys.readouterr().err
    assert os.listdir(home / "models") == ["theirs"]


def test_pneumonia_is_judged_for_young_children_only_and_apart_from_triage(tmp_path, screen):
    for number, age in enumerate(("011M", "001Y", "005Y", "006Y")):
        dicom(tmp_path / f"{age}.dcm", chest(number), PatientAge=age)
    picture(tmp_path / "later.png", chest(4))
    assert {name for name, row in screen(tmp_path).items() if row["pneumonia"]} == {"001Y.dcm", "005Y.dcm"}
    rows = screen(tmp_path, "--patients", sheet(tmp_path / "p.csv", "path,age\nlater.png,3"))
    assert 0 <= float(rows["later.png"]["pneumonia_score"]) <= 1
    assert {row["triage"] for row in rows.values()} == {"review"}


def test_a_negative_test_alone_does_not_make_an_unread_film_normal(tmp_path, desk):
    little_films(tmp_path, 2)
    labels = sheet(tmp_path / "l.csv", "path,label,lab_result\n0.png,normal,negative\n1.png,,negative")
    samples = gather(desk.records, TB, Purpose.TRAINING, [labels]).examples
    assert [(os.path.basename(sample.source.path), sample.label) for sample in samples] == [("0.png", "normal")]


def faulty_training(folder, *more):
    if folder.name == "crash":
        os.abort()
    if folder.name == "memory":
        with job.child_process():
            raise MemoryError
    return job.train(folder, *more)


@pytest.mark.slow
def test_a_crash_or_a_lack_of_memory_fails_that_job_alone(desk, labels, monkeypatch):
    async def run():
        for name in ("crash", "memory", "fine"):
            queue.write(
                queue.plan(
                    name,
                    TB,
                    "svm-pixels",
                    {"input_px": ["32"]},
                    gather(desk.records, TB, Purpose.TRAINING, [labels]).examples,
                )
            )
            queue.start(name)
        await queue.finish()

    queue = TrainingQueue(desk)
    monkeypatch.setattr(job, "train", faulty_training)
    asyncio.run(run())
    assert [(queued.state, queued.message[:27]) for queued in queue.jobs] == [
        ("failed", "The job crashed"),
        ("failed", "There was not enough memory"),
        ("done", ""),
    ]
