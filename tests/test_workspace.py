import asyncio
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tbdesk.desk.worklist.records import Row
from tbdesk.domain.errors import WorkspaceError
from tbdesk.imaging.discovery import Finder
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.jobs.log import log_fault
from tbdesk.workspace import backups
from tbdesk.workspace.database import FILE_NAME, DamagedWorkspace, Database, connect
from tbdesk.workspace.edits import EditConflict
from tests.files import little_films


def studies_in(desk, folder):
    """Known to the workspace, but not screened."""
    rows = [desk.records.rows.setdefault(source.key, Row(source)) for source in Finder().find([folder])]
    return [desk.study_of(row) for row in rows]


def state(desk):
    return {study.id: dict(study.fields) for study in desk.records.studies.values()}


@pytest.mark.slow
def test_no_confirmed_edit_is_lost_to_200_kills(home):
    done = subprocess.run(
        [sys.executable, "-m", "tests.kill_loop", home, "200"],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "200 kills survived\n", done.stderr


@pytest.mark.parametrize("seed", range(5))
def test_undo_and_redo_restore_any_sequence_of_edits(tmp_path, desk, new_desk, seed):
    little_films(tmp_path, 3)
    studies, rng, editor = studies_in(desk, tmp_path), random.Random(seed), desk.editor
    values = {
        "label:tb": ["", "tb", "normal"],
        "note": ["", "a", "b"],
    }
    timeline, now = [state(desk)], 0
    for _ in range(120):
        move = rng.choice(["edit", "edit", "mask", "undo", "undo", "redo"])
        if move == "undo":
            editor.undo()
            now = max(now - 1, 0)
        elif move == "redo":
            editor.redo()
            now = min(now + 1, len(timeline) - 1)
        else:
            if move == "mask":
                editor.set_mask(rng.choice(studies), "mask", rng.randbytes(1))
            else:
                field = rng.choice(list(values))
                editor.set(rng.sample(studies, rng.randint(1, 3)), field, rng.choice(values[field]))
            if state(desk) != timeline[now]:
                timeline[now + 1 :], now = [state(desk)], now + 1
        assert state(desk) == timeline[now]
        assert all(
            len(desk.records.edits.masks(study.id, study.mask_values)) == len(study.mask_values) for study in studies
        )
    reopened = new_desk()
    assert state(reopened) == timeline[now]
    assert [reopened.records.studies[study.id].facts for study in studies] == [study.facts for study in studies]


def test_history_says_who_when_and_what_was_before_and_can_be_restored(tmp_path, desk):
    little_films(tmp_path, 1)
    [study] = studies_in(desk, tmp_path)
    for reader, field, value in (("One", "label:tb", "tb"), ("Two", "label:tb", "normal"), ("Two", "note", "x")):
        desk.change_settings({"reader": reader})
        desk.editor.set([study], field, value)
    history = desk.records.edits.history(study.id)
    assert [(edit.reader, *edit.change[2:]) for edit in history] == [
        ("Two", "", "x"),
        ("Two", "tb", "normal"),
        ("One", "", "tb"),
    ]
    assert history[0].made.endswith("+00:00")
    desk.editor.restore_to_before(study, history[:2])
    assert study.fields == {"label:tb": "tb"}


def test_labels_survive_renaming_and_moving_the_folder(tmp_path, desk, new_desk):
    little_films(tmp_path / "old", 2)
    desk.editor.set(studies_in(desk, tmp_path / "old")[:1], "label:tb", "tb")
    moved = Path(shutil.move(tmp_path / "old", tmp_path / "elsewhere"))
    (moved / "0.png").rename(moved / "renamed.png")
    later = new_desk()
    later.open([moved])
    asyncio.run(later.screen_all())
    assert {Path(row.source.path).name: row.field("label:tb") for row in later.rows} == {
        "renamed.png": "tb",
        "1.png": "",
    }
    assert len(later.records.studies) == 2


def test_a_second_window_sees_edits_and_cannot_overwrite_one_unseen(tmp_path, desk, new_desk):
    little_films(tmp_path, 1)
    [ours] = studies_in(desk, tmp_path)
    other = new_desk()
    theirs = other.records.studies[ours.id]
    desk.editor.set([ours], "note", "first")
    with pytest.raises(EditConflict):
        other.editor.set([theirs], "note", "second")
    assert theirs.fields == {"note": "first"}
    other.editor.set([theirs], "note", "second")
    with pytest.raises(EditConflict):
        desk.editor.undo()
    assert ours.fields == {"note": "second"}


@pytest.mark.slow
def test_commands_can_share_a_new_workspace(tmp_path):
    little_films(tmp_path / "films", 8)
    words = [sys.executable, "-m", "tbdesk", "screen", tmp_path / "films", "--out"]
    running = [
        subprocess.Popen([*words, tmp_path / f"{number}.csv"], cwd=Path(__file__).parent.parent) for number in range(3)
    ]
    assert [process.wait() for process in running] == [0] * 3
    assert len({(tmp_path / f"{number}.csv").read_text() for number in range(3)}) == 1


def test_a_full_disk_is_named_and_loses_nothing_that_was_saved(tmp_path, desk, new_desk):
    little_films(tmp_path, 1)
    [study] = studies_in(desk, tmp_path)
    desk.editor.set([study], "note", "kept")
    desk.database.query("PRAGMA max_page_count = 1")
    with pytest.raises(WorkspaceError, match=r"Not saved.*full"):
        desk.editor.set([study], "note", "x" * 100_000)
    assert state(desk) == state(new_desk()) == {study.id: {"note": "kept"}}
    desk.database.query("PRAGMA max_page_count = 100000")
    desk.editor.undo()
    assert study.fields == {}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: b"junk" * 999, lambda data: data[:5000], None],
    ids=["emptied", "overwritten", "cut", "deleted"],
)
def test_a_damaged_workspace_is_left_alone_until_a_backup_is_restored(
    tmp_path, home, desk, new_desk, command, capsys, damage
):
    little_films(tmp_path, 1)
    desk.editor.set(studies_in(desk, tmp_path), "label:tb", "tb")
    expected = state(desk)
    backups.back_up_if_due(desk.database)
    desk.close()
    path = home / FILE_NAME
    damaged = damage and damage(path.read_bytes())
    path.write_bytes(damaged) if damage else path.unlink()
    assert command("labels", "export", tmp_path / "l.csv") == 1
    assert "tbdesk restore" in capsys.readouterr().err
    assert (path.read_bytes() if path.exists() else None) == damaged
    assert command("restore") == 0
    assert state(new_desk()) == expected
    assert [kept.read_bytes() for kept in home.glob("damaged-*.sqlite")] == ([damaged] if damage else [])


def test_restoring_keeps_the_present_and_reaches_an_open_window(tmp_path, home, desk, command):
    little_films(tmp_path, 1)
    [study] = studies_in(desk, tmp_path)
    desk.editor.set([study], "note", "then")
    assert command("backup", tmp_path / "b.sqlite") == 0
    desk.editor.set([study], "note", "now")
    assert command("restore", tmp_path / "0.png") == 1
    assert command("restore", tmp_path / "b.sqlite") == 0
    desk.catch_up()
    assert state(desk) == {study.id: {"note": "then"}}
    assert command("restore", *home.glob("backups/before-restore-*")) == 0
    desk.catch_up()
    assert state(desk) == {study.id: {"note": "now"}}


def test_backups_rotate_and_damage_never_pushes_out_a_good_one(tmp_path, home, desk, monkeypatch):
    little_films(tmp_path, 1)
    studies = studies_in(desk, tmp_path)
    stamps = iter(f"2030-01-{day:02}-{hour:02}" for day in range(1, 12) for hour in range(3))
    monkeypatch.setattr(backups, "_stamp", lambda: next(stamps))
    monkeypatch.setattr(backups, "_INTERVAL_S", 0)
    for number in range(30):
        desk.editor.set(studies, "note", f"note {number}")
        backups.back_up_if_due(desk.database)
        backups.back_up_if_due(desk.database)  # With nothing new.
    kept = backups.automatic_backups(home)
    assert [backup.stem[-5:] for backup in kept] == [
        "10-02",
        "10-01",
        "10-00",
        *(f"{day:02}-02" for day in range(9, 3, -1)),
    ]
    desk.editor.set(studies, "note", "last")
    [(page,)] = desk.database.query("SELECT rootpage FROM sqlite_master WHERE name = 'overlays'")
    desk.close()
    with open(home / FILE_NAME, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    database = Database(home)
    with pytest.raises(DamagedWorkspace):
        backups.back_up_if_due(database)
    database.close()
    assert backups.automatic_backups(home) == kept


def test_sqlite_is_new_enough_not_to_lose_commits_in_wal_mode(desk):
    [(version,)] = desk.database.query("SELECT sqlite_version()")
    assert tuple(map(int, version.split("."))) >= (3, 51, 3)


def test_a_newer_workspace_is_refused(home, desk):
    desk.close()
    connection = connect(home / FILE_NAME)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(WorkspaceError, match="newer tbdesk"):
        Database(home)


def test_a_patient_is_erased_whole_and_alone(tmp_path, home, desk):
    for number, (patient, name) in enumerate((("ERASEME", "Secretname"), ("ERASEME", "Secretname"), ("P2", "Stays"))):
        dicom(tmp_path / f"{number}.dcm", chest(number), PatientID=patient, PatientName=name)
    desk.open([tmp_path])
    asyncio.run(desk.screen_all())
    study = desk.rows[0].study
    desk.editor.set([study], "note", "Secretnote")
    backups.back_up_if_due(desk.database)
    desk.erase_patient(study)
    asyncio.run(desk.screen_all())
    assert [row.header.name for row in desk.rows] == ["Stays"]
    assert not desk.editor.undo()
    held = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"Stays" in held
    assert not any(secret in held for secret in (b"Secret", b"ERASEME", study.id.encode()))


def test_the_workspace_is_private_and_the_log_names_nobody(tmp_path, home, desk):
    little_films(tmp_path, 1)
    studies_in(desk, tmp_path)
    backups.back_up_if_due(desk.database)
    try:
        raise KeyError("Secretname")
    except KeyError as error:
        log = log_fault(error).read_text()
    assert ("KeyError" in log, "Secretname" in log) == (True, False)
    assert not any(os.stat(path).st_mode & 0o077 for path in (home, *home.rglob("*")))
