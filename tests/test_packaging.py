"""The installers' own scripts, around a stand-in for the app. packaging/check-clean-root.sh tries the real one."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[1] / "packaging"


@pytest.fixture
def app(tmp_path):
    (folder := tmp_path / "unpacked" / "app" / "_internal").mkdir(parents=True)
    (folder / "old.so").touch()
    (folder.parent / "tbdesk").touch()
    return folder.parent


def test_makensis_compiles_the_windows_installer(app, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PACKAGING)
    build = runpy.run_path(str(PACKAGING / "build.py"))
    assert build["build_windows_installer"](app, tmp_path / "tbdesk-setup.exe").read_bytes()[:2] == b"MZ"


def test_installing_upgrading_and_removing_leave_the_workspace_and_nothing_else(app, tmp_path):
    home = tmp_path / "a user"
    (workspace := home / ".local/share/tbdesk/workspace.sqlite").parent.mkdir(parents=True)
    workspace.write_text("kept")
    shutil.copytree(PACKAGING / "linux", app.parent, dirs_exist_ok=True)
    installed, environment = home / ".local/lib/tbdesk", {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    subprocess.run([app.parent / "install.sh"], env=environment, check=True)
    (app / "_internal" / "old.so").rename(app / "_internal" / "new.so")
    subprocess.run([app.parent / "install.sh"], env=environment, check=True)
    assert [path.name for path in (installed / "_internal").iterdir()] == ["new.so"]
    assert f'Exec="{installed}/tbdesk" %F' in (home / ".local/share/applications/tbdesk.desktop").read_text()
    subprocess.run([installed / "uninstall.sh"], env=environment, check=True)
    assert [path for path in home.rglob("*") if not path.is_dir()] == [workspace]
    assert workspace.read_text() == "kept"
