"""The modality worklist, asked for by DCMTK's findscu on loopback."""

import asyncio
import contextlib
import subprocess
import tempfile
import threading
from datetime import date, timedelta
from pathlib import Path

import pydicom
import pytest

from tbdesk.desk.feed.service import BackgroundService
from tests.loopback import FINDSCU, addressed, answers, free_port, sending, wait_until
from tests.printouts import film, register, study_of

STEP = "ScheduledProcedureStepSequence[0]"
TODAY, YESTERDAY = date.today(), date.today() - timedelta(1)


@contextlib.contextmanager
def listening(desk, **settings):
    """Runs the background service on a thread, and gives its port."""
    port, is_stopping = free_port(), threading.Event()
    desk.change_settings({"senders": "XRAY@127.0.0.1", "port": str(port), **settings})

    async def run():
        with contextlib.closing(BackgroundService(desk)) as service:
            running = asyncio.ensure_future(service.run())
            await asyncio.to_thread(is_stopping.wait)
            running.cancel()

    (thread := threading.Thread(target=asyncio.run, args=[run()])).start()
    try:
        wait_until(lambda: answers(port), 60)
        yield port
    finally:
        is_stopping.set()
        thread.join()


def find(port, *keys, **titles):
    """Returns the answers by patient ID, or None if the query is refused."""
    options = [word for key in ("PatientID", "PatientName", *keys) for word in ("-k", key)]
    with tempfile.TemporaryDirectory() as folder:
        words = [FINDSCU, "-W", "-X", "-od", folder, *options, *addressed(port, **titles)]
        if subprocess.run(words, capture_output=True).returncode:
            return None
        return {found.PatientID: found for found in map(pydicom.dcmread, Path(folder).iterdir())}


@pytest.fixture
def queue(desk):
    register(desk, "Q1", name="José Núñez", birth_date="1986-04-02", sex="M", hiv=True)
    register(desk, "Q2", name="Мария Иванова", age=1.5, sex="F")
    register(desk, "Q3", {"date": YESTERDAY.isoformat()}, name="Came Yesterday")


def test_a_listed_machine_gets_todays_people_and_its_film_joins_them(queue, desk, screen, tmp_path):
    wanted = ("PatientBirthDate", "PatientSex", "PatientAge", "StudyInstanceUID", "AccessionNumber", "MedicalAlerts")
    with listening(desk, modality_worklist="yes") as port:
        found = find(port, *wanted, f"{STEP}.Modality=CR", f"{STEP}.ScheduledProcedureStepStartDate={TODAY:%Y%m%d}")
        assert find(port, "StudyInstanceUID")["Q1"].StudyInstanceUID == found["Q1"].StudyInstanceUID
        assert find(port, title="STRANGER") is None
        assert sending(port, film(tmp_path / "unwanted.dcm", 1)).wait() != 0
    first, second = found.pop("Q1"), found.pop("Q2")
    assert not found
    assert (first.PatientName, first.PatientBirthDate, first.PatientSex) == ("José Núñez", "19860402", "M")
    assert (second.PatientName, second.PatientAge, first.MedicalAlerts) == ("Мария Иванова", "018M", "")
    assert (first.SpecificCharacterSet, second.SpecificCharacterSet) == ("ISO_IR 100", "ISO_IR 192")
    assert first.ScheduledProcedureStepSequence[0].Modality == "CR"
    assert first.AccessionNumber != second.AccessionNumber
    tags = {key: first.get(key) for key in ("PatientID", "PatientName", *wanted[:5])}
    screen(film(tmp_path / "a.dcm", 1, StudyDate=f"{TODAY:%Y%m%d}", **tags))
    chart = desk.people.chart(study_of(desk, "Q1").person_id)
    assert (chart.person.hiv, len(chart.visits), chart.unsure) == (True, 1, ())


def test_a_query_narrows_the_worklist(queue, desk):
    start = f"{STEP}.ScheduledProcedureStepStartDate"
    queries = {
        "PatientID=Q2": ["Q2"],
        "PatientID=Q?": ["Q1", "Q2"],
        "PatientID=Q3": [],
        "PatientName=nunez^jos*": ["Q1"],
        "PatientName=*": ["Q1", "Q2"],
        "PatientSex=F": ["Q2"],
        f"{STEP}.Modality=CT": [],
        f"{STEP}.ScheduledStationAETitle=ROOM2": ["Q1", "Q2"],
        f"{start}={YESTERDAY:%Y%m%d}": [],
        f"{start}={YESTERDAY:%Y%m%d}-": ["Q1", "Q2"],
        f"{start}=-{YESTERDAY:%Y%m%d}": [],
    }
    with listening(desk, modality_worklist="yes") as port:
        assert {key: sorted(find(port, key)) for key in queries} == queries


def test_the_worklist_is_off_until_it_is_turned_on(queue, desk):
    with listening(desk, receive="yes") as port:
        assert find(port) is None
