"""The log and the support file."""

import contextlib
import ctypes
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tbdesk.domain.errors import TransientError
from tbdesk.jobs import log
from tbdesk.jobs.worker import Worker
from tbdesk.selftest import support
from tbdesk.selftest.run import CheckResult

NAME = "Amina Okoro"


@pytest.fixture
def worker(home):
    home.mkdir()
    with contextlib.closing(Worker()) as worker:
        yield worker


def logged():
    return "".join(path.read_text("utf-8") for path in log.log_files())


def fail_on(name):
    try:
        open(f"/no folder/{name}.dcm").close()
    except OSError as error:
        raise KeyError(name) from error


def crash():
    ctypes.string_at(0)


def hang():
    time.sleep(60)


def test_a_childs_faults_leave_their_frames_and_no_name(worker, tmp_path, monkeypatch):
    with pytest.raises(TransientError, match="KeyError in fail_on"):
        worker.call(60, fail_on, NAME)
    with pytest.raises(TransientError, match="hung"):
        worker.call(1, hang)
    with pytest.raises(TransientError, match="crashed"):
        worker.call(60, crash)
    monkeypatch.setattr(support, "run_checks", lambda: [CheckResult("Models", "FAILED", "Damaged")])
    support.write_support_file(tmp_path / "support.zip")
    with zipfile.ZipFile(tmp_path / "support.zip") as archive:
        assert sorted(archive.namelist()) == ["computer.txt", "crashes.log", "faults.log", "selftest.txt"]
        text = "".join(archive.read(name).decode() for name in archive.namelist())
    for expected in ("in fail_on", "caused by FileNotFoundError ENOENT", "in hang", "in crash", "work: Models"):
        assert expected in text
    assert NAME not in text
    assert 'File "tests/test_log.py"' in text


def test_the_log_rotates_and_loses_no_line_to_other_writers(home, monkeypatch):
    home.mkdir()
    monkeypatch.setattr(log, "_MOST_BYTES", 2000)
    with ThreadPoolExecutor(4) as writers:
        list(writers.map(lambda number: log.log_event("Counted", number=number), range(60)))
    assert sorted(int(line.split("=")[1]) for line in logged().splitlines()) == list(range(60))
    for number in range(200):
        log.log_event("Counted", number=number)
    assert len(log.log_files()) == 4
    assert len(logged()) <= 4 * 2000


def test_an_event_takes_no_text_but_its_phrase_and_makes_no_workspace(home):
    log.log_event("Opened")
    assert not home.exists()
    home.mkdir()
    log.log_event("Opened", files=3, name=NAME)
    assert logged().endswith("Opened files=3\n")
