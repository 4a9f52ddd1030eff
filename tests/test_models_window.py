"""From labels to a better model and a threshold, through the real window and real child processes."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tbdesk.domain.thresholds import Bands
from tbdesk.imaging.drawn_files import picture
from tbdesk.imaging.phantoms import chest
from tbdesk.ui.models.train import smoothed
from tests.files import sheet, site
from tests.test_calibration import strand


def outcomes(app):
    return [study.outcome.code for study in app.desk.records.studies.values()]


def opened(app, command, labels):
    assert command("labels", "import", labels) == 0
    app.open(labels.parent)
    app.desk.catch_up()
    return app.go("models")


def odd_site(folder):
    """Here the films with a drawn lesion are the healthy ones, so the shipped model has all to learn."""
    rows = [f"{picture(folder / f'{n}.png', chest(n, n < 22)).name},{'normal' if n < 22 else 'tb'}" for n in range(30)]
    return sheet(folder / "labels.csv", "\n".join(["path,label", *rows]))


@pytest.mark.slow
def test_fit_to_my_clinic_tunes_compares_and_proposes_and_a_person_applies(app, command, tmp_path):
    page = opened(app, command, odd_site(tmp_path)).fit
    shipped = app.desk.models.tb.name
    app.click(page.start.button)
    app.until(lambda: page.panel.isVisible() or app.failures)
    assert not app.failures
    assert page.headline.text().startswith("The tuned model, clinic-")
    assert app.desk.models.tb.name == shipped

    app.pick(page.panel.method, "From known cases")
    assert "These 8 cases support 68%" in page.panel.verdict.text()
    assert not page.panel.apply.isEnabled()
    page.panel.slider.setValue(page.panel.slider.minimum())
    assert page.panel.method.currentText() == "Your own choice"
    assert [page.panel.change.text(2, column) for column in (1, 2)] == ["8 of 8", "0 of 8"]
    lowest = page.panel.films.text(0, 0)
    QTest.mouseClick(
        page.panel.films.viewport(),
        Qt.MouseButton.LeftButton,
        pos=page.panel.films.visualItemRect(page.panel.films.item(0, 0)).center(),
    )
    assert app.names() == [lowest]

    app.go("models")
    app.click(page.panel.apply)
    assert "Known cases ruled out: from 8 of 8 to 0 of 8" in app.dialog().text()
    app.answer("Apply")
    tuned = app.desk.models.tb
    app.until(
        lambda: {app.desk.records.result(study).model for study in app.desk.records.studies.values()} == {tuned.name}
    )
    assert tuned.name.startswith("clinic-")
    assert app.desk.choices.calibration(tuned.hash).basis.method == "chosen"
    assert len(tuned.out_of_fold()) == 30


def test_new_weights_bring_a_proposal_without_being_asked(desk, new_window, command, tmp_path):
    strand(desk, 1e-6, Bands([0, 1, 3], [2, 2, 0]))
    app = new_window()
    page = opened(app, command, site(tmp_path, 4)).fit
    app.until(page.panel.isVisible)
    assert "rules nobody out" in page.notice.text()
    assert outcomes(app).count("normal") == 0
    app.click(page.panel.apply)
    app.answer("Apply")
    assert (outcomes(app).count("normal"), page.notice.isVisible()) == (2, False)
    app.click(page.undo)
    app.answer("Undo")
    assert outcomes(app).count("normal") == 0
    app.click(page.history)
    assert app.dialog().windowTitle().startswith("Past thresholds")


@pytest.mark.slow
def test_train_from_the_form_compare_activate_and_go_back(app, command, tmp_path):
    models = opened(app, command, site(tmp_path, 6))
    models.tabs.setCurrentWidget(page := models.train)
    app.pick(page.recipe, "svm-pixels")
    page.name.setText("ours")
    page.form.fields["input_px"].setText("32")
    app.click(page.start.button)
    app.until(lambda: "ours is " in page.report.text or app.failures)
    assert not app.failures
    assert "calls nobody normal" in page.report.text
    assert app.desk.models.tb.name != "ours"

    models.tabs.setCurrentWidget(models.library)
    assert models.library.chosen.name == "ours"
    app.click(models.library.activate)
    app.answer("Activate")
    assert app.desk.models.tb.recipe["input_px"] == 32
    app.until(lambda: not app.desk.screening.left and "normal" not in outcomes(app))
    app.click(models.library.back)
    app.until(lambda: outcomes(app).count("normal") == 6)


@pytest.mark.slow
def test_a_stopped_job_goes_on_after_a_restart(app, new_window, command, tmp_path):
    models = opened(app, command, site(tmp_path, 6))
    models.tabs.setCurrentWidget(page := models.train)
    app.pick(page.recipe, "baseline")
    for name, text in (("steps", "300"), ("batch", "2"), ("input_px", "54")):
        page.form.fields[name].setText(text)
    app.click(page.start.button)
    app.until(lambda: page.chosen and page.chosen.losses and page.stop.isEnabled())
    app.click(page.stop)
    app.until(lambda: page.chosen.state == "stopped")
    done, name = len(page.chosen.losses), page.chosen.name
    assert "Training on the " in page.chosen.notes[0]
    app.window.close()

    later = new_window()
    models = later.go("models")
    models.tabs.setCurrentWidget(page := models.train)
    assert [page.jobs.text(0, column) for column in (0, 1)] == [name, "Stopped"]
    later.click(page.resume)
    later.until(lambda: page.jobs.text(0, 1) in ("Done", "Failed"))
    assert (page.chosen.message, len(page.loss_curve.getData()[1])) == ("", 300 - done)


@pytest.mark.slow
def test_evaluation_opens_a_cells_films(app, command, tmp_path):
    labels = site(tmp_path, 3)
    models = opened(app, command, sheet(labels, labels.read_text().replace("0.png,normal", "0.png,tb")))
    models.tabs.setCurrentWidget(page := models.evaluate)
    app.click(page.runner.button)
    app.until(lambda: page.table.rowCount() or app.failures)
    assert ([button.text()[-1] for button in page.cells.values()], app.failures) == (["3", "1", "0", "2"], [])
    assert all(len(curve.getData()[0]) for curve in page.curves.values())
    app.click(page.cells["fn"])
    assert app.names() == ["0.png"]


def test_the_loss_curve_is_smoothed():
    losses = np.linspace(1, 0, 200) + np.random.default_rng(0).normal(0, 0.2, 200)
    assert np.abs(np.diff(smoothed(losses))[20:]).mean() < 0.1 * np.abs(np.diff(losses)).mean()
    assert smoothed([3.0, 1.0]).tolist() == [3, 2]
