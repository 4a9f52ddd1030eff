"""Backups and deletion, through a clock that is set back, a kill, a full stick and a network path."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import urllib.parse
from pathlib import PureWindowsPath

import pytest

from tbdesk.desk.feed import service
from tbdesk.domain.errors import WorkspaceError
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.workspace import backups, database
from tbdesk.workspace.revisions import Revisions


def change(desk):
    """Makes something new for a backup to hold, and returns it."""
    desk.database.query("INSERT INTO edits VALUES (NULL, 'study', 'note', '', '', '', '')")
    return desk.database.query("SELECT max(id) FROM edits")


def held_in(backup):
    with contextlib.closing(database.connect(backup, read_only=True)) as connection:
        return list(connection.execute("SELECT max(id) FROM edits"))


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def received(desk, home):
    """Two people whose films lie in the inbox, and a backup. Returns the study of the one to delete."""
    for seed, name in enumerate(("Secretname", "Stays")):
        dicom(home / "inbox" / "ab" / f"{seed}.dcm", chest(seed), PatientID=f"P{seed}", PatientName=name)
    desk.open([home / "inbox"])
    asyncio.run(desk.screen_all())
    backups.back_up_if_due(desk.database)
    return next(row.study for row in desk.rows if row.header.name == "Secretname")


def test_backups_go_on_when_the_clock_is_set_back(desk, home, monkeypatch):
    change(desk)
    (home / "backups").mkdir(exist_ok=True)
    for day in range(10, 22):  # As 0.2.1 named them, and all later than what follows.
        backups.back_up(desk.database, old := home / "backups" / f"auto-2040-01-{day}-120000-000000.sqlite")
        os.utime(old, (2.3e9, 2.3e9))
    for hour in range(10, 16):
        monkeypatch.setattr(backups, "_stamp", lambda hour=hour: f"2001-01-01-{hour}0000-000000")
        newest = change(desk)
        backups.back_up_if_due(desk.database)
        latest = backups.automatic_backups(home)[0]
        assert held_in(latest) == newest
        os.utime(latest, (1e9, 1e9))
    days = [backup.stem[-24:-14] for backup in backups.automatic_backups(home)]
    assert days == ["2001-01-01"] * 4 + [f"2040-01-{day}" for day in range(21, 15, -1)]


def test_a_clock_that_starts_at_the_same_hour_each_morning_still_keeps_a_backup_of_each_day(desk, home, monkeypatch):
    stamps = iter(f"2000-01-01-0{hour}0000" for _ in range(5) for hour in range(3))
    monkeypatch.setattr(backups, "_stamp", lambda: next(stamps))
    monkeypatch.setattr(backups, "_INTERVAL_S", 0)
    for _ in range(15):
        change(desk)
        backups.back_up_if_due(desk.database)
    assert [int(backup.name[5:11]) for backup in backups.automatic_backups(home)] == [15, 14, 13, 12, 9, 6, 3]


def killed_at(function, statement):
    """Runs `statement` on the workspace in a process that dies when it calls `function`."""
    program = (
        "import os, pathlib; from tbdesk.workspace import backups, database\n"
        "workspace = database.Database(pathlib.Path(os.environ['TBDESK_HOME']))\n"
        f"backups._INTERVAL_S = 0; {function} = lambda *_, **__: os._exit(9)\n{statement}"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9


def test_what_a_killed_or_damaged_backup_left_does_not_stop_a_deletion(received, desk, home):
    change(desk)
    killed_at("os.replace", "backups.back_up_if_due(workspace)")
    [unfinished] = (home / "backups").glob("._*")
    unfinished.write_bytes(cut := unfinished.read_bytes()[:-5000])
    (home / "backups" / "auto-2001-01-01.sqlite").write_bytes(cut)
    assert b"Secretname" in cut
    desk.erase_person(received.person_id)
    assert not desk.database.query("SELECT * FROM erasures")
    assert b"Secretname" not in everything_in(home)
    assert b"Stays" in everything_in(home / "backups")


@pytest.mark.parametrize("function", ["pathlib.Path.unlink", "backups._erase_from_backup"])
def test_a_deletion_finishes_after_a_crash(received, desk, home, new_desk, function):
    files = f"[pathlib.Path({received.row.source.path!r})]"
    desk.close()
    killed_at(function, f"backups.erase(workspace, [{received.id!r}], [{received.person_id!r}], {files})")
    assert b"Secretname" in everything_in(home / "backups")
    new_desk()
    assert b"Secretname" not in everything_in(home)
    assert b"Stays" in everything_in(home / "inbox")


def test_deleting_takes_the_results_that_came_back_to_the_inbox(received, desk, home, screen, tmp_path):
    shutil.copytree(home / "inbox", tmp_path / "films")
    rows = screen(tmp_path / "films", "--dicom", tmp_path / "results")
    shutil.copytree(tmp_path / "results", home / "inbox" / "cd")
    desk.catch_up()
    desk.erase_person(received.person_id)
    left = {path.name for path in (home / "inbox").glob("*/*")}
    assert left == {"1.dcm", *(os.path.basename(rows["1.dcm"][column]) for column in ("dicom_sc", "dicom_sr"))}
    assert b"Secretname" not in everything_in(home)


def test_a_backup_to_a_full_stick_names_the_stick(desk, home, tmp_path, monkeypatch):
    def connect_to_a_small_disk(path):
        connection = database.connect(path)
        connection.execute("PRAGMA max_page_count = 3")
        return connection

    monkeypatch.setattr(backups, "connect", connect_to_a_small_disk)
    with pytest.raises(WorkspaceError, match="full") as failure:
        backups.back_up(desk.database, tmp_path / "stick" / "b.sqlite")
    assert str(tmp_path / "stick" / "b.sqlite") in str(failure.value)
    assert str(home) not in str(failure.value)
    assert not os.listdir(tmp_path / "stick")


def test_backup_and_restore_take_any_path(desk, home, tmp_path):
    then = change(desk)
    backups.back_up(desk.database, target := tmp_path / "José #1 ?100%" / "b.sqlite")
    change(desk)
    backups.restore(home, target)
    assert held_in(desk.database.path) == then


def test_a_network_path_reaches_sqlite_whole(monkeypatch):
    """SQLite refuses an address with a host in it, such as file://nas/share."""

    def record(address, *_, **__):
        raise KeyError(urllib.parse.urlsplit(address))

    class NetworkPath(PureWindowsPath):
        def absolute(self):
            return self

    monkeypatch.setattr(database.sqlcipher3, "connect", record)
    with pytest.raises(KeyError) as called:
        database.connect(path := NetworkPath(r"\\nas\clinic\b.sqlite"))
    address = called.value.args[0]
    assert (address.netloc, PureWindowsPath(urllib.parse.unquote(address.path))) == ("", path)


def test_the_background_service_backs_up_and_says_when_it_cannot(desk, home, monkeypatch):
    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)

    async def run(background):
        running = asyncio.ensure_future(background.run())
        await until(lambda: "No automatic backup was made" in background.status)
        (home / "backups").unlink()
        await until(lambda: backups.automatic_backups(home) and not background.problems)
        running.cancel()

    monkeypatch.setattr(service, "_SETTLING_S", 0)
    monkeypatch.setattr(service, "_CHORES_S", 0.01)
    newest = change(desk)
    (home / "backups").write_text("A file is in the folder's way")
    with contextlib.closing(service.BackgroundService(desk)) as background:
        asyncio.run(run(background))
    assert held_in(backups.automatic_backups(home)[0]) == newest


def test_revisions_go_on_after_a_restore(desk, home, tmp_path):
    revisions = Revisions(desk.database)
    revisions.revise("study", "normal")
    backups.back_up(desk.database, tmp_path / "b.sqlite")
    sent = revisions.revise("study", "resistant")
    backups.restore(home, tmp_path / "b.sqlite")
    newest, *replaced = revisions.revise("study", "sensitive")
    assert (newest.number, replaced) == (3, sent)
