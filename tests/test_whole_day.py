"""One day of a screening van, and the days after it, through the real window."""

from datetime import date

import pytest
from PySide6.QtWidgets import QMessageBox

from tbdesk.imaging.drawn_files import dicom
from tbdesk.imaging.phantoms import chest
from tbdesk.ui.reports.preview import Preview
from tests.nurse import click_on, click_person, front, listed, no_dialog, shown_text, type_lines


@pytest.mark.slow
def test_register_film_read_specimen_late_resistance_treatment_and_summary(app, tmp_path):
    today = app.go("today")
    for name, patient_id, age, sex, answers in (
        ("Ama Boateng", "V1", "34", "f", "ynnynnn"),
        ("Kofi Mensah", "V2", "51", "m", "nnnnnnn"),
    ):
        type_lines(app, name, patient_id, age)
        app.type(sex)
        type_lines(app, "0244 555 010", "Tafo", answers)
    assert (listed(today), listed(today, 1)) == (["Ama Boateng", "Kofi Mensah"], ["Take a specimen", "Take a film"])

    day = f"{date.today():%Y%m%d}"
    dicom(tmp_path / "a.dcm", chest(1, sick=True), PatientID="V1", PatientName="BOATENG^AMA", StudyDate=day)
    dicom(tmp_path / "k.dcm", chest(0), PatientID="V2", PatientName="MENSAH^KOFI", StudyDate=day)
    app.go("read")
    app.open(tmp_path)
    assert (app.column("Name"), app.column("Outcome")) == (listed(today), ["Suggests TB", "No TB signs"])
    app.decide("Ctrl+R")
    app.decide("Ctrl+N")
    assert app.column("Reading") == ["Refer", "No referral"]

    app.go("today")
    assert (today.count.text(), listed(today, 1)[1]) == ("2 people today, 1 waiting", "Nothing is due")
    click_person(today, "Ama Boateng")
    app.press("Return")
    front(app)
    type_lines(app, "LAB-77")
    slip = front(app, Preview)
    assert all(word in slip.sheet.toPlainText() for word in ("Ama Boateng", "LAB-77"))
    app.press("Esc")
    no_dialog(app)

    follow_up = app.go("follow_up")
    assert listed(follow_up, 1) == ["Await the result"]
    type_lines(app, "LAB-77")
    front(app)
    type_lines(app, "phi")
    no_dialog(app)
    assert "Positive · High · Rifampicin indeterminate" in shown_text(follow_up.panel)
    click_on(app, follow_up.panel, "Record the treatment…")
    front(app)
    type_lines(app, "TB/27/014")
    click_on(app, front(app, QMessageBox), "Yes, save")
    no_dialog(app)
    app.press("Esc")
    assert (listed(follow_up), follow_up.table.empty_text) == ([], "All done: nothing is due for anyone.")

    type_lines(app, "boateng")
    app.press("Ctrl+L")
    result = front(app)
    app.pick(result.kind, "Culture")
    type_lines(app, "pr")
    no_dialog(app)
    app.press("Esc")
    assert listed(follow_up, 1) == ["Refer for resistant TB"]
    app.press("Return")
    front(app)
    type_lines(app, "Regional hospital")
    assert "Regional hospital" in front(app, Preview).sheet.toPlainText()
    app.press("Esc")
    no_dialog(app)
    click_on(app, follow_up.panel, "Record the treatment…")
    ending = front(app)
    type_lines(app, "DR/27/002")
    assert "Say whether this treatment is for resistant TB" in ending.problem.text()
    app.click(ending.resistant.buttons[True])
    app.press("Return")
    click_on(app, front(app, QMessageBox), "Yes, save")
    no_dialog(app)
    assert listed(follow_up) == []

    reports = app.go("reports")
    app.until(lambda: reports.table)
    # Registered, screened, presumptive, tested, confirmed, resistant, clinically diagnosed, and on treatment.
    assert "All 2 2 1 1 1 1 0 1 " in " ".join(reports.sheet.toPlainText().split())
    assert app.failures == []
