"""The X-ray machine's feed and the PACS, against DCMTK on loopback."""

import collections
import contextlib
import itertools
import os
import shutil
import subprocess
import sys

import pydicom
import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

from tbdesk.domain.errors import UserError
from tbdesk.domain.peers import Peer
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.drawn_files import ct_series, dicom, picture
from tbdesk.imaging.phantoms import chest, chest_ct
from tbdesk.pacs import receiver, sender
from tests.files import sheet
from tests.loopback import answers, free_port, pacs, sending, serving, wait_until
from tests.printouts import code_in, dicom_errors, film


@pytest.mark.slow
def test_200_films_and_a_ct_arrive_once_and_are_screened_and_reported_though_tbdesk_is_killed(
    command, desk, tmp_path, home
):
    port, pacs_port, inbox = free_port(), free_port(), home / "inbox"
    for number in range(200):
        dicom(
            tmp_path / "films" / f"{number}.dcm",
            chest(number % 4, number % 4 == 0),
            PatientID=f"P{number}",
            StudyInstanceUID=f"1.2.{number + 1}",
            SeriesInstanceUID="1.3",
        )
    slices = ct_series(tmp_path / "ct", chest_ct()[0], PatientID="CT", StudyInstanceUID="1.4")
    assert (
        command(
            "settings",
            "senders=XRAY@127.0.0.1",
            "receive=yes",
            f"port={port}",
            f"pacs=PACS@127.0.0.1:{pacs_port}",
            "send_results=yes",
        )
        == 0
    )

    def studies():
        desk.catch_up()
        return [
            desk.records.studies[study_id]
            for (study_id,) in desk.database.query("SELECT DISTINCT study_id FROM sources")
            if study_id in desk.records.studies
        ]

    # The first life takes half of the CT and screens it, and is killed among the films. The PACS is down meanwhile.
    with serving(port):
        assert sending(port, *slices[:45]).wait() == 0
        wait_until(lambda: any(study.summary for study in studies()))
        interrupted = sending(port, tmp_path / "films")
        wait_until(lambda: len(list(inbox.glob("??/*.dcm"))) > 30)
    assert interrupted.wait() != 0
    with pacs(tmp_path / "pacs", pacs_port), serving(port):
        assert sending(port, tmp_path / "ct", tmp_path / "films").wait() == 0
        wait_until(lambda: [len(study.row.source.files) for study in studies() if study.summary].count(1) == 200)
        wait_until(lambda: any(len(study.row.source.files) == len(slices) and study.summary for study in studies()))
        told = "SELECT count(*) FROM deliveries JOIN sources USING (study_id) WHERE outcome IS NOT NULL"
        wait_until(lambda: desk.database.query(told) == [(201,)])
    assert sum(path.is_file() for path in inbox.rglob("*")) == 200 + len(slices)
    assert sorted(study.header.patient_id for study in studies()) == sorted(
        ["CT", *(f"P{number}" for number in range(200))]
    )
    assert Outcome.NOT_SCREENED not in {study.outcome for study in studies() if study.header.patient_id in ("CT", "P1")}
    received = {path: pydicom.dcmread(path, stop_before_pixels=True) for path in (tmp_path / "pacs").iterdir()}
    counts = collections.Counter(made.PatientID for made in received.values())
    assert {counts[f"P{number}"] for number in range(200)} == {2}
    assert [
        error for path, made in received.items() if made.PatientID in ("CT", "P0", "P1") for error in dicom_errors(path)
    ] == []


@pytest.fixture
def listening(tmp_path):
    port = free_port()
    senders = [Peer("XRAY", "127.0.0.1"), Peer("ELSEWHERE", "127.0.0.2")]
    with contextlib.closing(receiver.Receiver(tmp_path / "inbox", "TBDESK", port, senders)) as made:
        yield made, port


def test_only_a_listed_title_from_its_own_address_is_heard(listening, tmp_path):
    made, port = listening
    path = film(tmp_path / "a.dcm", 1)
    for titles in ({"title": "STRANGER"}, {"called": "OTHER"}, {"title": "ELSEWHERE"}):
        assert not answers(port, **titles)
        assert sending(port, path, **titles).wait() != 0
    assert "ELSEWHERE@127.0.0.1 was turned away" in made.problem
    assert not list((tmp_path / "inbox").iterdir())
    with pytest.raises(UserError, match="cannot listen"):
        receiver.Receiver(tmp_path / "inbox", "TBDESK", port, [Peer("XRAY", "127.0.0.1")])


def test_a_senders_text_is_no_path_and_two_films_with_one_uid_are_both_kept(listening, tmp_path):
    odd = {
        "PatientID": "../../out",
        "PatientName": "/a/b",
        "SOPInstanceUID": "1.2.3",
        "StudyDescription": "..",
        "Modality": "CT",
    }
    assert sending(listening[1], film(tmp_path / "a.dcm", 1, **odd), film(tmp_path / "b.dcm", 2, **odd)).wait() == 0
    stored = [path.relative_to(tmp_path / "inbox").as_posix() for path in (tmp_path / "inbox").glob("*/*")]
    assert len(stored) == 2
    assert set("".join(stored)) <= set("0123456789abcdef/.dcmseries-")
    assert sorted(os.listdir(tmp_path)) == ["a.dcm", "b.dcm", "inbox"]


def test_a_film_that_did_not_reach_the_disk_is_not_confirmed(listening, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = film(tmp_path / "a.dcm", 1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert sending(listening[1], path).wait() != 0
    assert (list((tmp_path / "inbox").glob("*/*")), listening[0].take_arrivals()) == ([], [])
    assert "No space" in listening[0].problem
    assert sending(listening[1], path).wait() == 0


def test_a_result_waits_for_the_pacs_is_tried_again_and_follows_a_change_of_outcome(
    command, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(sender, "PAUSES_S", (0, 0, 0))
    port, stored, statuses = free_port(), [], iter([0xA700, 0xA700])
    film(tmp_path / "in" / "a.dcm", 1)
    picture(tmp_path / "in" / "b.png", chest(2))
    (cut := film(tmp_path / "in" / "cut.dcm", 3)).write_bytes(cut.read_bytes()[:9999])
    words = ("screen", tmp_path / "in", "--out", tmp_path / "r.csv", "--send")
    assert command(*words) == 1
    assert command("settings", f"pacs=PACS@127.0.0.1:{port}") == 0
    assert command(*words) == 1
    assert "2 results wait" in capsys.readouterr().err

    def store(event):
        status = next(statuses, 0)
        if not status and "ContentSequence" in event.dataset:
            stored.append(code_in(event.dataset, "triage"))
        return status

    archive = AE("PACS")
    archive.supported_contexts = AllStoragePresentationContexts
    archive.start_server(("127.0.0.1", port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        others = ("screen", tmp_path / "in" / "b.png", *words[2:])
        assert (command(*others), command(*others), sorted(stored)) == (0, 0, ["normal", "not_screened"])
        assert command(*words[:-1], "--patients", sheet(tmp_path / "p.csv", "patient_id,symptoms\nP1,yes")) == 0
        assert (command(*others), stored[2:]) == (0, ["review"])
    finally:
        archive.shutdown()


def test_the_window_screens_a_watched_and_a_received_film_whatever_is_open(app, tmp_path, home):
    port = free_port()
    (watched := tmp_path / "watched").mkdir()
    app.open(picture(tmp_path / "other" / "x.png", chest(5)))
    assert not app.window.top.feed.isVisible()
    app.desk.change_settings(
        {"watched_folder": str(watched), "senders": "XRAY@127.0.0.1", "port": str(port), "receive": "yes"}
    )
    app.until(lambda: f"Receiving on port {port}" in app.window.top.feed.text())
    shutil.copy(film(tmp_path / "a.dcm", 1, PatientName="Watched"), watched)
    sending(port, film(tmp_path / "b.dcm", 2, True, PatientName="Received"))
    app.until(lambda: [row.outcome for row in app.desk.fed.rows].count(None) == 0 and app.desk.fed.count == 2)
    app.until(lambda: "From the X-ray machine" in app.window.top.message.text())
    assert app.names() == ["x.png"]
    app.click(app.window.top.feed)
    assert [(app.cell(row, "Name"), app.cell(row, "Outcome")) for row in (0, 1)] == [
        ("Received", "Suggests TB"),
        ("Watched", "No TB signs"),
    ]
    for row in list(app.session.rows):
        app.desk.erase_patient(row.study)
    assert (list((home / "inbox").glob("*/*")), os.listdir(watched)) == ([], ["a.dcm"])
    app.desk.change_settings({"receive": "no"})
    app.until(lambda: "Receiving" not in app.window.top.feed.text())
    app.until(lambda: not answers(port))


def test_screening_with_every_output_makes_no_connection(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, arguments):\n"
        "    if event in ('socket.getaddrinfo', 'socket.gethostbyname', 'socket.connect', 'socket.sendto'):\n"
        f"        open({str(tmp_path / 'opened')!r}, 'a').close()\n"
        "sys.addaudithook(note)\n"
    )
    film(tmp_path / "in" / "a.dcm", 1)
    words = ["screen", tmp_path / "in", "--out", tmp_path / "r.csv", "--pdf", tmp_path / "o", "--dicom", tmp_path / "o"]
    watched = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "tbdesk", *words], env=watched, check=True)
    assert (len(os.listdir(tmp_path / "o")), (tmp_path / "opened").exists()) == (3, False)
    subprocess.run([sys.executable, "-c", "import socket; socket.getaddrinfo('127.0.0.1', 0)"], env=watched, check=True)
    assert (tmp_path / "opened").exists()


@pytest.mark.parametrize("names", list(itertools.permutations(("receiver", "sender"))))
def test_the_receiver_and_the_sender_can_load_at_the_same_time(names):
    """They do when tbdesk starts with results waiting for the PACS."""
    program = (
        "import sys, importlib, concurrent.futures as futures, pydicom, tbdesk.imaging.dicom.pixels;"
        "sys.setswitchinterval(1e-5);"
        "list(futures.ThreadPoolExecutor(2).map(importlib.import_module, sys.argv[1:]))"
    )
    subprocess.run([sys.executable, "-c", program, *(f"tbdesk.pacs.{name}" for name in names)], check=True)
