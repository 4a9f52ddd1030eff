import asyncio
import csv
import os
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import pytest
import qasync

from tbdesk.cli.commands import run_command
from tbdesk.cli.parser import parse
from tbdesk.desk.desk import Desk
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULTS
from tbdesk.selftest.drawn_models import fitted_to_drawings
from tbdesk.ui.theme import apply_theme
from tests.driver import Driver
from tests.van import Van


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home") / "workspace"
    monkeypatch.setenv("TBDESK_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TBDESK_DATA"):
        pytest.skip("TBDESK_DATA is not set")
    return Path(os.environ["TBDESK_DATA"]).absolute()


@pytest.fixture(scope="session")
def models():
    return fitted_to_drawings()


@pytest.fixture
def drawn_models(models, monkeypatch):
    """Makes `models` the ones that a desk starts with."""
    open_bundle = Bundle.open
    fitted = {bundle.folder: bundle for bundle in (models.inspector, models.tb, models.findings)}
    monkeypatch.setattr(Bundle, "open", lambda folder: fitted.get(folder) or open_bundle(folder))
    monkeypatch.setitem(DEFAULTS, "tb", models.tb.name)


@pytest.fixture
def command(drawn_models, monkeypatch):
    """Runs a command line in this process, and returns its exit code."""
    monkeypatch.setattr("tbdesk.desk.desk._QUIET_S", 0)
    return lambda *words: run_command(parse([str(word) for word in words]))


@pytest.fixture
def screen(command, tmp_path_factory):
    """Runs `tbdesk screen`, and returns its rows by file name."""

    def run(*words):
        out = tmp_path_factory.mktemp("out") / "r.csv"
        assert command("screen", *words, "--out", out) == 0
        rows = rows_of(out)
        by_name = {Path(row["path"]).name: row for row in rows}
        return by_name if len(by_name) == len(rows) else dict(enumerate(rows))

    return run


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def new_desk(home, drawn_models):
    desks = []

    def make(folder=home):
        desks.append(Desk(folder))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()


@pytest.fixture
def desk(new_desk):
    return new_desk()


@pytest.fixture
def van(desk):
    return Van(desk)


@pytest.fixture
def new_window(qapp, qtbot, new_desk):
    apply_theme(qapp)
    loop = qasync.QEventLoop(qapp, already_running=True)
    asyncio.set_event_loop(loop)
    asyncio.events._set_running_loop(loop)
    faults, drivers = [], []
    loop.set_exception_handler(lambda _, context: faults.append(context))

    def make():
        drivers.append(Driver(qtbot, new_desk()))
        return drivers[-1]

    yield make
    for driver in drivers:
        driver.window.close()
    qtbot.wait(20)
    for driver in drivers:
        driver.window.deleteLater()
    asyncio.events._set_running_loop(None)
    asyncio.set_event_loop(None)
    assert not faults


@pytest.fixture
def app(new_window):
    return new_window()
