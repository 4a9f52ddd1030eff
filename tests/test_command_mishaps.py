"""Commands whose output has nowhere to go."""

import os
import subprocess
import sys

import pytest


def test_a_backup_into_a_missing_folder_is_refused_and_makes_none(command, tmp_path, capsys):
    stick = tmp_path / "stick"
    assert (command("backup", stick / "b.sqlite"), stick.exists()) == (1, False)
    assert f"There is no folder {stick}" in capsys.readouterr().err
    stick.mkdir()
    assert (command("backup", stick / "b.sqlite"), (stick / "b.sqlite").is_file()) == (0, True)


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_closed_pipe_ends_a_command_without_a_traceback(unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with open(writing, "wb") as pipe:
        words = [sys.executable, "-m", "tbdesk", "report", "summary"]
        done = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE, text=True, env=environment, check=False)
    assert (done.returncode, done.stderr) == (1, "")
