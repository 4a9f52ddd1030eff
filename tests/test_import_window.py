"""The window's preview of an import."""

import pytest
from PySide6.QtWidgets import QFileDialog

from tbdesk.desk.importing.plan import choices_of
from tbdesk.desk.people.importing import plan_people
from tbdesk.ui.importing.commands import import_people
from tests.test_sheets import workbook


@pytest.fixture
def preview(app, monkeypatch):
    def show(path):
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
        import_people(app.window, app.session)
        return read(app, app.dialog())

    return show


def read(app, dialog):
    app.until(lambda: dialog.summary.text() != "Reading…")
    return dialog


def test_a_column_is_assigned_in_the_preview_and_remembered(app, preview, new_desk, tmp_path):
    header = ["Folio", "Kikohozi", "Age", "Date"]
    path = workbook(tmp_path / "s.xlsx", {"Help": [["Ask the nurse"]], "Mon": [header, ["A", "yes", 30, "04/03/2026"]]})
    dialog = preview(path)
    assert ("no header row" in dialog.warning.text(), dialog.confirm.isEnabled()) == (True, False)
    app.pick(dialog.choosers["Folio"], "Patient ID")
    assert read(app, dialog).warning.text() == "1 entry cannot be used. 1 column is left out. 1 tab is left out."
    assert "Tabs used: Mon\nTabs left out, since no header was found: Help" in dialog.tabs_used.text()
    assert [dialog.columns.text(0, 0), dialog.choosers["Kikohozi"].currentText()] == ["Folio", "Left out"]
    app.pick(dialog.choosers["Kikohozi"], "Cough")
    app.pick(dialog.dates, "Day first: 25/03/2024")
    assert read(app, dialog).summary.text() == "People: 1 new · Visits: 1 new"
    assert app.desk.people.with_id("A") == []
    app.click(dialog.confirm)
    [(visit, case)] = app.desk.people.visits_on("2026-03-04")
    assert (visit.cough, case.person.patient_id) == (True, "A")

    later, desk = workbook(tmp_path / "t.xlsx", {"Tue": [["KIKOHOZI", "Folio"], ["yes", "B"]]}), new_desk()
    assert "Cough: yes" in " ".join(plan_people(desk, later, (), choices_of(desk)).details())


def test_a_file_that_cannot_be_read_is_named_and_cancelling_keeps_nothing(app, preview, tmp_path):
    (tmp_path / "s.xlsx").write_bytes(b"PK junk")
    dialog = preview(tmp_path / "s.xlsx")
    assert ("is damaged" in dialog.warning.text(), dialog.confirm.isEnabled()) == (True, False)
    app.answer("Cancel")
    dialog = preview(workbook(tmp_path / "t.xlsx", {"Mon": [["ID", "Age", "Other"], ["A", 30, "yes"]]}))
    app.pick(dialog.choosers["Other"], "Fever")
    read(app, dialog)
    app.answer("Cancel")
    assert (app.desk.people.with_id("A"), choices_of(app.desk).columns) == ([], {})
