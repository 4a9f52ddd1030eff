"""What each release really wrote opens whole. `releases/write.py` made the fixtures, and says what they hold."""

import contextlib
import json
import tarfile
from pathlib import Path

import pytest

from tbdesk.desk.desk import Desk
from tbdesk.domain.annotations import unpack_lesions
from tbdesk.imaging.masks import unpack_mask
from tbdesk.workspace.database import FILE_NAME, connect
from tests.conftest import rows_of


@pytest.fixture(params=["0.1.0", "0.2.1"])
def release(request, tmp_path):
    with tarfile.open(Path(__file__).parent / "releases" / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def by_name(desk):
    return {Path(study.row.source.path).stem: study for study in desk.records.studies.values()}


@pytest.mark.parametrize("kind", ["workspace", "backup"])
def test_a_workspace_and_a_backup_open_whole(release, kind, command, new_desk, home):
    stored = release / "backup.sqlite" if kind == "backup" else release / "workspace" / FILE_NAME
    with contextlib.closing(connect(stored)) as old:
        edits = old.execute("SELECT * FROM edits").fetchall()
        results = old.execute("SELECT study_id, models, result FROM results").fetchall()
    if kind == "backup":
        assert command("restore", stored) == 0
    desk = new_desk(home if kind == "backup" else stored.parent)
    studies = by_name(desk)
    charts = {name: desk.people.chart_of(study.id) for name, study in studies.items()}

    assert desk.database.query("SELECT * FROM edits") == edits
    for study_id, models, text in results:
        assert desk.records.store.result(study_id, models).score == json.loads(text)["score"]
    assert desk.records.store.overlays(*results[0][:2]).lungs.levels.any()
    assert not desk.records.is_current(studies["treated"])

    steps = {
        name: study.next_step.code for name, study in studies.items() if name not in ("labelled", "young", "okello")
    }
    assert steps == {
        "treated": "none",
        "resistant": "refer_resistant",
        "cleared": "none",
        "reopened": "test",
        "awaited": "await_result",
        "okelo": "treat",
        "old": "test" if studies["old"].summary.outcome.code == "tb" else "assess",
        "child": "assess",
    }
    treated = charts["treated"]
    assert [(test.kind, test.reported, test.result, test.rifampicin) for test in treated.tests] == [
        ("Xpert", "2024-03-03", "positive", "sensitive")
    ]
    assert [(each.verdict, each.reader) for each in treated.decisions] == [("refer", "Nurse")]
    assert ([each.kind for each in treated.endings], treated.visits[0].symptoms) == (["treatment"], True)
    assert studies["treated"].fields == {"note": "Left apex", "label:tb": "tb"}
    assert (charts["resistant"].person.hiv, charts["cleared"].visits[0].contact) == (True, True)
    assert (studies["child"].header.patient_id, studies["child"].facts.age) == ("K6", 6)

    # Nobody is given another's facts, and nobody who may share them is let go.
    assert {frozenset((one.name or one.age, other.name or other.age)) for one, other in desk.people.unsure_pairs()} == {
        frozenset(("Okelo Sam", "Okello Sam")),
        frozenset((67, 19)),
    }
    for name in ("young", "okello"):
        facts = studies[name].facts
        assert (facts.hiv, facts.labs, facts.may_be_someone_at_risk) == (None, (), True)

    labelled = studies["labelled"]
    assert (labelled.is_in_collection, labelled.fields["label:tb"], labelled.facts.is_confirmed) == (True, "tb", True)
    assert [lesion.bounds for lesion in unpack_lesions(labelled.fields["lesions"])] == [(60, 50, 90, 80)]
    assert unpack_mask(desk.records.edits.masks(labelled.id, labelled.mask_values)["mask"]).shape == (256, 256)


@pytest.mark.slow
def test_the_films_keep_their_ids_and_people_when_they_are_screened_again(release, screen, monkeypatch):
    monkeypatch.setenv("TBDESK_HOME", str(release / "workspace"))
    rows = screen(release / "films")
    for old in rows_of(release / "results.csv"):
        new = rows[Path(old["path"]).name]
        assert (new["study_id"], new["patient_id"]) == (old["study_id"], old["patient_id"])
    assert (rows["resistant.dcm"]["triage"], rows["resistant.dcm"]["next_step"]) == ("tb", "refer_resistant")
    assert (rows["okello.dcm"]["triage"], rows["young.dcm"]["triage"]) == ("review", "review")


def test_a_person_is_erased_from_an_older_releases_backups(release, new_desk):
    desk = new_desk(release / "workspace")
    desk.erase_patient(by_name(desk)["resistant"])
    [backup] = (release / "workspace" / "backups").iterdir()
    assert (b"Baraka" in backup.read_bytes(), b"Amani" in backup.read_bytes()) == (False, True)


@pytest.mark.slow
def test_an_exported_model_is_imported_and_runs(release, command, screen, home):
    assert command("models", "import", release / "ours.tbmodel") == 0
    assert command("models", "show", "ours") == 0
    film = release / "films" / "treated.dcm"
    if (release / "ours.csv").exists():
        [old] = [row for row in rows_of(release / "ours.csv") if row["path"].endswith(film.name)]
        [new] = screen(film, "--model", "ours").values()
        assert new["model_hash"] == old["model_hash"]
        assert float(new["tb_score"]) == pytest.approx(float(old["tb_score"]), abs=1e-4)
    else:
        assert command("models", "use", "ours") == 0
        with contextlib.closing(Desk(home)) as desk:
            assert desk.models.modality.name == "ours"
        assert screen(film)[film.name]["modality"] == "xray"
