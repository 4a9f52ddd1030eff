"""Files that get a row in the results, and stand for nobody."""

import shutil

from tbdesk.desk.worklist import screening
from tbdesk.domain.people.records import Decision
from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.phantoms import chest


def steps(desk):
    return [case.due.step.code for case in desk.people.open_cases()]


def test_files_from_a_pulled_stick_that_return_under_another_path_are_counted_once(
    tmp_path, screen, new_desk, monkeypatch
):
    dicom(tmp_path / "F" / "a.dcm", chest(0), PatientID="A")
    shutil.copytree(tmp_path / "F", tmp_path / "E")
    identified = screening.identified

    def pulled_out(source):
        (tmp_path / "E" / "a.dcm").unlink(missing_ok=True)
        return identified(source)

    monkeypatch.setattr(screening, "identified", pulled_out)
    row = screen(tmp_path / "E")["a.dcm"]
    assert (row["triage"], row["reason"], row["next_step"]) == ("not_screened", "The file is missing", "")
    screen(tmp_path / "F")
    desk = new_desk()
    assert ([chart.person.patient_id for chart in desk.people.charts()], steps(desk)) == (["A"], ["read"])


def test_a_damaged_film_is_retaken_and_a_document_or_an_archive_is_not(tmp_path, screen, new_desk):
    damaged = {"empty.png": b"", "garbled.jpg": b"no picture", "cut.dcm": bytes(128) + b"DICM\x02\x00\x01"}
    others = {"a.pdf": b"%PDF-1.4 1 0 obj /Subtype /Image /Width 900", "a.rar": b"Rar!\x1a\x07", "a.zip": b"PK\x03\x04"}
    for name, content in (damaged | others).items():
        (tmp_path / name).write_bytes(content)
    rows = screen(tmp_path)
    assert {row["triage"] for row in rows.values()} == {"not_screened"}
    expected = dict.fromkeys(damaged, "retake") | dict.fromkeys(others, "")
    assert {name: row["next_step"] for name, row in rows.items()} == expected
    desk = new_desk()
    desk.move_folder([tmp_path], to_collection=False)
    assert (len(list(desk.people.charts())), steps(desk)) == (3, ["retake"] * 3)
    with desk.people.edit() as edit:
        edit.decide(Decision(person_id="", study_id=rows["a.pdf"]["study_id"], verdict="refer"))
    assert steps(desk) == ["test", *["retake"] * 3]
