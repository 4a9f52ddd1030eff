"""What a PACS is told, and when: revisions, refusals, and a clock that is set back."""

import contextlib
import socket
from datetime import UTC, datetime

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, evt

from tbdesk.desk.feed.sending import Courier, check_pacs, why_not_sent
from tbdesk.desk.reports.reporting import write_reports
from tbdesk.domain.errors import UserError
from tbdesk.domain.peers import Peer
from tbdesk.pacs import receiver, sender
from tbdesk.workspace import revisions, studies
from tests.files import sheet
from tests.loopback import free_port
from tests.printouts import add_result, code_in, decide, film, study_of

PICTURE, REPORT = uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage


@pytest.fixture
def new_pacs(command, monkeypatch):
    """Starts a PACS and enters it in the settings. Returns the list of what it stores."""
    monkeypatch.setattr(sender, "PAUSES_S", (0, 0, 0))
    archive = AE("PACS")

    def start(classes=(PICTURE, REPORT), status_of=lambda dataset: 0):
        def store(event):
            if not (status := status_of(event.dataset)):
                stored.append(event.dataset)
            return status

        stored, port = [], free_port()
        for sop_class in classes:
            archive.add_supported_context(sop_class)
        archive.start_server(("127.0.0.1", port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
        assert command("settings", f"pacs=PACS@127.0.0.1:{port}") == 0
        return stored

    yield start
    archive.shutdown()


def replaced_by(report):
    return [
        series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", ())
        for series in study.ReferencedSeriesSequence
    ]


def test_a_result_that_changes_back_is_a_new_revision_and_names_what_it_replaces(
    new_pacs, screen, tmp_path, monkeypatch
):
    class SetBack(datetime):
        @classmethod
        def now(cls, _):
            return datetime(2001, 1, 1, tzinfo=UTC)

    stored, source = new_pacs(), film(tmp_path / "a.dcm", 1)
    for answer in ("no", "yes", "no", "no"):
        screen(source, "--send", "--patients", sheet(tmp_path / "p.csv", f"patient_id,symptoms\nP1,{answer}"))
        monkeypatch.setattr(revisions, "datetime", SetBack)
    pictures, reports = stored[::2], stored[1::2]
    triage = [code_in(report, "triage") for report in reports]
    assert triage == ["normal", "review", "normal", "normal"]
    first, second, third, repeat = (report.SOPInstanceUID for report in reports)
    assert (len({made.SOPInstanceUID for made in stored}), repeat) == (6, third)
    assert [replaced_by(report) for report in reports[:3]] == [[], [first], [second, first]]
    assert pictures[1].SOPInstanceUID in pictures[2].DerivationDescription
    times = [report.ContentDate + report.ContentTime for report in reports]
    assert times[0] < times[1] < times[2]


@pytest.mark.parametrize(
    ("pacs", "taken", "refusal"),
    [
        ({"classes": [PICTURE]}, PICTURE, "refuses structured reports"),
        ({"classes": [REPORT]}, REPORT, "refuses pictures"),
        ({"status_of": lambda dataset: 0x0122 if dataset.SOPClassUID == PICTURE else 0}, REPORT, "refuses pictures"),
    ],
)
def test_a_pacs_that_refuses_one_sop_class_gets_the_other_of_everyone(
    new_pacs, screen, desk, tmp_path, pacs, taken, refusal
):
    stored = new_pacs(**pacs)
    screen(film(tmp_path / "a.dcm", 1), film(tmp_path / "b.dcm", 2))
    desk.catch_up()
    with contextlib.closing(Courier(desk)) as courier:
        courier.request(desk.records.studies.values())
        first, second = courier.send_owed(), courier.send_owed()
    assert sorted((made.PatientID, made.SOPClassUID) for made in stored) == [("P1", taken), ("P2", taken)]
    assert (first[:2], second[:2]) == ((2, 0), (0, 0))
    assert refusal in courier.refusal
    if "classes" in pacs:
        assert refusal in check_pacs("TBDESK", desk.settings.pacs)


def test_a_result_that_the_pacs_will_not_store_holds_up_nobody_else(new_pacs, command, tmp_path, capsys):
    stored = new_pacs(status_of=lambda made: 0xC000 if (made.PatientID, made.SOPClassUID) == ("P1", PICTURE) else 0)
    films = [film(tmp_path / f"{seed}.dcm", seed) for seed in (1, 2)]
    assert command("screen", *films, "--out", tmp_path / "r.csv", "--send") == 1
    assert "status C000" in capsys.readouterr().err
    kept = {(made.PatientID, made.SOPClassUID) for made in stored}
    assert kept == {("P1", REPORT), ("P2", PICTURE), ("P2", REPORT)}


def test_the_pacs_test_fails_where_only_an_echo_is_answered(new_pacs, desk):
    new_pacs(classes=["1.2.840.10008.1.1"])
    desk.catch_up()
    with pytest.raises(UserError, match="takes neither"):
        check_pacs("TBDESK", desk.settings.pacs)


def test_new_results_are_sent_though_the_clock_was_set_back(new_pacs, screen, desk, tmp_path, monkeypatch):
    stored = new_pacs()
    screen(film(tmp_path / "before.dcm", 1))
    desk.change_settings({"send_results": "yes"})
    monkeypatch.setattr(studies, "now", lambda: "2001-01-01T00:00:00+00:00")
    screen(film(tmp_path / "after.dcm", 2))
    desk.catch_up()
    with contextlib.closing(Courier(desk)) as courier:
        courier.request_new(desk.records.studies)
        courier.send_owed()
    assert [made.PatientID for made in stored] == ["P2", "P2"]


def test_on_windows_the_receiver_asks_for_its_port_alone(tmp_path, monkeypatch):
    """There, SO_REUSEADDR would let two receivers listen on one port. Elsewhere another option stands in."""
    if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):
        monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_KEEPALIVE, raising=False)
    arguments = (tmp_path / "inbox", "TBDESK", free_port(), [Peer("XRAY", "127.0.0.1")])
    with contextlib.closing(receiver.Receiver(*arguments)) as first:
        [server] = first._entity._servers
        options = (socket.SO_EXCLUSIVEADDRUSE, socket.SO_REUSEADDR)
        assert [bool(server.socket.getsockopt(socket.SOL_SOCKET, option)) for option in options] == [True, False]
        with pytest.raises(UserError, match="cannot listen"):
            receiver.Receiver(*arguments)


def test_the_pacs_hears_of_a_referral_and_a_result_though_the_outcome_stays(new_pacs, screen, desk, tmp_path):
    stored = new_pacs()
    screen(film(tmp_path / "a.dcm", 1, True), "--send")
    study = study_of(desk, "P1")
    with contextlib.closing(Courier(desk)) as courier:
        assert courier.send_owed().sent == 0
        decide(desk, study, "refer")
        courier.send_owed()
        add_result(desk, study.person_id, "positive", rifampicin="resistant")
        courier.send_owed()
    assert [code_in(report, "state") for report in stored[1::2]] == ["tb", "referred", "resistant"]


def test_nothing_is_sent_while_a_headers_id_is_not_its_persons(new_pacs, screen, desk, tmp_path):
    stored = new_pacs()
    screen(film(tmp_path / "a.dcm", 1, PatientName="Wrong"), film(tmp_path / "b.dcm", 2, PatientName="Right"))
    misfiled, own = study_of(desk, "P1"), study_of(desk, "P2")
    with desk.people.edit() as edit:
        edit.move_study(misfiled.id, own.person_id)
    with contextlib.closing(Courier(desk)) as courier:
        assert courier.request([misfiled, own]) == 0
        assert (courier.send_owed().sent, courier.held_back, stored) == (0, 2, [])
        assert "another ID" in why_not_sent(own)
        saved = pydicom.dcmread(write_reports(desk, [misfiled], None, tmp_path / "out")[misfiled]["dicom_sr"])
        assert (saved.PatientID, saved.PatientName, saved.StudyInstanceUID == "1.2.2") == ("P2", "Right", False)
        desk.editor.undo()
        assert (courier.send_owed().sent, courier.held_back) == (2, 0)
    assert {(made.PatientID, str(made.PatientName)) for made in stored} == {("P1", "Wrong"), ("P2", "Right")}
