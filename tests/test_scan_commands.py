"""From labelled CTs to the worklist, through the commands and the window."""

import json
import shutil

import numpy as np
import pytest

from tbdesk.desk.models.modelling import Modelling
from tbdesk.domain.tasks import MDR
from tbdesk.imaging.ct.lungs import RIGHT
from tbdesk.imaging.drawn_files import ct_slice, dicom, picture, volume_file
from tbdesk.imaging.masks import ct_mask
from tbdesk.imaging.phantoms import chest, chest_ct
from tbdesk.imaging.windowing import CT_PRESETS
from tbdesk.sheets.label_sheets import read_labels
from tests.files import opened, sheet
from tests.scans import clinic, scan
from tests.test_window import visible_text
from tools import non_chest


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return clinic(tmp_path_factory.mktemp("scans"), {"ds": "", "mdr": "cavity"}, 11)


@pytest.fixture
def new_scans(tmp_path):
    for seed, lesion in ((100, ""), (101, "cavity")):
        volume_file(tmp_path / "new" / f"{lesion or 'clear'}.nii.gz", scan(seed, lesion)[0])
    return tmp_path / "new"


@pytest.mark.slow
def test_labelled_scans_become_an_mdr_probability_in_the_worklist(
    command, screen, labels, new_scans, tmp_path, home, capsys, monkeypatch
):
    assert command("train", "--task", "mdr", "--name", "ours", "--labels", labels) == 0
    assert "passed its validation" in capsys.readouterr().out
    assert {row["mdr_basis"] for row in screen(new_scans).values()} == {""}
    assert command("models", "use", "ours") == 0
    rows = screen(new_scans)
    assert {(row["mdr_basis"], row["triage"]) for row in rows.values()} == {("ours", "review")}
    clear, cavity = (float(rows[f"{name}.nii.gz"]["mdr_probability"]) for name in ("clear", "cavity"))
    assert clear < 0.033 < 0.177 < cavity
    treated = screen(new_scans, "--patients", sheet(tmp_path / "p.csv", "path,previous_tb\nnew/cavity.nii.gz,yes"))
    assert float(treated["cavity.nii.gz"]["mdr_probability"]) > cavity

    fresh = sheet(new_scans / "labels.csv", "path,label\nclear.nii.gz,ds\ncavity.nii.gz,mdr")
    assert (
        command("evaluate", "--model", "ours", "--labels", labels, "--labels", fresh, "--json", tmp_path / "e.json")
        == 0
    )
    report = json.loads((tmp_path / "e.json").read_text())
    assert (report["n"], report["auc"], report["accuracy"]) == (2, 1, 1)
    assert any("Left out: 22" in note for note in report["notes"])
    assert command("imageclef", new_scans, "--model", "ours", "--out", tmp_path / "run.txt") == 0
    run = [line.split(",") for line in (tmp_path / "run.txt").read_text().splitlines()]
    assert [(name, float(score) > 0.5) for name, score in run] == [("cavity", True), ("clear", False)]

    # The same scans under other labels are measured already, and teach nothing.
    lines = [f"{labels.parent / f'{number}.nii'},{'ds' if number % 4 < 2 else 'mdr'}" for number in range(22)]
    cached = {path: path.stat().st_mtime_ns for path in (home / "cache").rglob("*.npy")}
    assert (
        command(
            "train",
            "--task",
            "mdr",
            "--name",
            "noise",
            "--labels",
            sheet(tmp_path / "n.csv", "\n".join(["path,label", *lines])),
        )
        == 0
    )
    assert cached == {path: path.stat().st_mtime_ns for path in (home / "cache").rglob("*.npy")}
    for name in ("ours", "noise"):
        assert command("models", "export", name, tmp_path / f"{name}.zip") == 0
    assert command("models", "back", "--task", "mdr") == 0
    assert screen(new_scans)["cavity.nii.gz"]["mdr_basis"] == "history"

    monkeypatch.setenv("TBDESK_HOME", str(tmp_path / "elsewhere"))
    assert [command("models", "import", tmp_path / f"{name}.zip") for name in ("ours", "noise")] == [0, 0]
    assert [command("models", "use", name) for name in ("ours", "noise")] == [0, 1]
    assert "noise cannot be activated" in capsys.readouterr().err
    assert float(screen(new_scans)["cavity.nii.gz"]["mdr_probability"]) == cavity


@pytest.mark.slow
def test_the_window_trains_on_test_results_and_sorts_by_mdr(command, app, labels, new_scans, tmp_path, home):
    tested = (
        labels.read_text().replace("label", "resistance").replace(",ds", ",sensitive").replace(",mdr", ",resistant")
    )
    assert command("labels", "import", sheet(labels.with_name("tested.csv"), tested), "--task", "mdr") == 0
    app.desk.catch_up()
    models = app.go("models")
    models.tabs.setCurrentWidget(page := models.train)
    app.pick(page.task, MDR.title)
    page.name.setText("ours")
    app.click(page.start.button)
    app.until(lambda: "passed its validation" in page.report.text or app.failures)
    assert not app.failures
    models.tabs.setCurrentWidget(models.library)
    app.click(models.library.activate)
    app.answer("Activate")
    app.go("read")
    app.open(new_scans)
    app.session.change_query(column="mdr")
    assert app.names() == ["cavity.nii.gz", "clear.nii.gz"]
    app.choose("cavity.nii.gz")
    app.action("details").trigger()
    assert "from the scan (model ours) and treatment history" in visible_text(app.window)

    taught = next(study for study in app.desk.records.studies.values() if study.facts.labs)
    assert (home / "cache" / taught.id).is_dir()
    Modelling(app.desk).erase_patient(taught)
    assert not (home / "cache" / taught.id).exists()


@pytest.mark.slow
def test_tb_type_gives_five_probabilities_and_a_run_file(command, screen, labels, new_scans, tmp_path):
    typed = (
        labels.read_text().replace("path,label", "Filename;Class").replace(".nii,ds", ";2").replace(".nii,mdr", ";5")
    )
    assert (
        command("train", "--task", "tb-type", "--name", "types", "--labels", sheet(labels.with_name("t.csv"), typed))
        == 0
    )
    assert command("models", "use", "types") == 0
    row = screen(new_scans)["cavity.nii.gz"]
    chances = [float(pair.split("=")[1]) for pair in row["tb_type_probabilities"].split()]
    assert (row["tb_type"], len(chances), sum(chances)) == ("fibro-cavernous", 5, pytest.approx(1, abs=0.001))
    assert command("imageclef", new_scans, "--model", "types", "--out", tmp_path / "run.txt") == 0
    assert (tmp_path / "run.txt").read_bytes() == b"cavity,5\nclear,2\n"
    volume_file(new_scans / "half.nii", scan(102)[0][45:])
    assert command("imageclef", new_scans, "--model", "types", "--out", tmp_path / "run.txt") == 1
    half = screen(new_scans)["half.nii"]
    assert (half["triage"], half["tb_type"]) == ("review", "")


def test_an_imageclef_release_brings_its_scans_masks_and_facts(command, desk, tmp_path):
    hu, parts = chest_ct()
    scan_path = volume_file(tmp_path / "TrainingSet_1_of_2" / "MDR_TRN_001.nii.gz", hu, "RAS")
    volume_file(
        tmp_path / "TrainingSet_Masks" / "MDR_TRN_001.nii.gz", np.uint8(2 * parts["right"] + parts["left"]), "RAS"
    )
    listed = sheet(tmp_path / "metaData.csv", "Filename,Gender,Age,Class\nMDR_TRN_001.nii.gz,M,41,1")
    assert command("labels", "import", listed, "--task", "mdr") == 0
    desk.catch_up()
    [study] = desk.records.studies.values()
    assert (study.row.source.path, study.fields["label:mdr"], study.header.age, study.header.sex) == (
        str(scan_path),
        "mdr",
        41,
        "M",
    )

    mask = ct_mask(opened(scan_path), desk.records.edits.masks(study.id, study.mask_values))
    assert ((mask == RIGHT) == parts["right"]).all()
    shutil.copytree(scan_path.parent, tmp_path / "again")
    assert "2 scans are named" in read_labels(listed, "mdr").problems[0]


def slice_picture(seed):
    return np.uint8(255 * CT_PRESETS[0].brightness(scan(seed, "mass")[0][40 + seed % 12]))


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["cnn-svm", "texture-svm", "texture-network"])
def test_a_modality_model_names_a_ct_slice_whatever_its_header_says(command, screen, tmp_path, recipe):
    for seed in range(16):
        picture(tmp_path / "taught" / "ct" / f"{seed}.png", slice_picture(seed))
        picture(tmp_path / "taught" / "xray" / f"{seed}.png", chest(seed))
    assert (
        command("train", "--task", "modality", "--recipe", recipe, "--name", "m", "--labels", tmp_path / "taught") == 0
    )
    assert command("models", "use", "m") == 0
    picture(tmp_path / "new" / "bare.png", slice_picture(20))
    dicom(tmp_path / "new" / "wrong.dcm", slice_picture(21))
    ct_slice(tmp_path / "new" / "film.dcm", chest(22), 0)
    rows = screen(tmp_path / "new")
    assert {row["triage"] for row in rows.values()} == {"not_screened"}
    assert (rows["bare.png"]["modality"], rows["bare.png"]["reason"].split("; ")[-1]) == (
        "ct",
        "this looks like a CT slice",
    )
    assert rows["wrong.dcm"]["reason"].endswith("this looks like a CT slice, though its header says an X-ray")
    assert rows["film.dcm"]["reason"].endswith("this looks like an X-ray, though its header says a CT slice")


def test_the_shipped_modality_model_gives_no_name_to_a_scribble(screen, tmp_path):
    for seed in range(100, 106):
        picture(tmp_path / f"{seed}.png", np.uint8(255 * non_chest.drawn(np.random.default_rng(seed))))
    assert {row["modality"] for row in screen(tmp_path).values()} == {""}
