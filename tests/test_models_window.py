"""From labels to a better model, through the real window and real child processes."""

from tests.files import site


def test_label_train_compare_activate_and_screen_again(app, tmp_path):
    site(tmp_path, 6)
    app.open(tmp_path).press("F7", *"SSSSSS", *"AAAAAA", "F5", "Ctrl+T")
    models = app.window.models
    models.train.name.setText("ours")
    app.click(models.train.start.button)
    app.until(lambda: "ours is " in models.train.report.toPlainText() or app.failures)
    assert not app.failures
    assert len(models.train.loss_curve.getData()[1]) > 1
    assert len(models.train.auc_curve.getData()[1]) == 1
    assert app.desk.models.tb.name != "ours"

    models.tabs.setCurrentIndex(0)
    assert (models.library.chosen, "calls nobody normal" in models.library.details.toPlainText()) == ("ours", True)
    app.click(models.library.activate)
    app.answer("Activate")
    app.until(
        lambda: not app.desk.screening.left and not app.session.counts[3] and "ours" in app.window.triage.meaning.text()
    )
    assert {app.desk.records.result(row.study).model for row in app.desk.rows} == {"ours"}
    app.click(models.library.back)
    app.until(lambda: app.session.counts[3] == 6)


def test_a_stopped_job_goes_on_after_a_restart(app, new_window, tmp_path):
    site(tmp_path, 6)
    app.open(tmp_path).press("F7", *"SSSSSS", *"AAAAAA", "Ctrl+T")
    page = app.window.models.train
    app.pick(page.recipe, "baseline")
    page.settings.setText("steps=400 batch=4 input_px=54")
    app.click(page.start.button)
    app.until(lambda: page.chosen and page.chosen.losses and page.stop.isEnabled())
    app.click(page.stop)
    app.until(lambda: page.chosen.state == "stopped")
    done, name = len(page.chosen.losses), page.chosen.name
    assert "Training on the " in page.chosen.notes[0]
    app.window.close()

    later = new_window()
    later.press("Ctrl+T")
    page = later.window.models.train
    assert page.jobs.item(0).text() == f"{name}: stopped"
    later.click(page.resume)
    later.until(lambda: page.chosen.state in ("done", "failed"))
    assert (page.chosen.message, len(page.chosen.losses)) == ("", 400 - done)


def test_evaluation_opens_a_cells_films_and_calibration_is_applied_by_a_person(app, tmp_path):
    site(tmp_path, 6)
    app.open(tmp_path).press("F7", *"SSSSSA", *"ASSSSS", "F5")
    app.window.action["models2"].trigger()
    page = app.window.models.evaluate
    app.click(page.runner.button)
    app.until(lambda: page.table.rowCount() or app.failures)
    assert ([button.text()[-1] for button in page.cells.values()], app.failures) == (["5", "5", "1", "1"], [])
    assert all(len(curve.getData()[0]) for curve in page.curves.values())
    app.click(page.cells["fn"])
    assert {(app.cell(row, "Outcome"), app.cell(row, "Label")) for row in range(len(app.session.rows))} == {
        ("Normal", "TB")
    }
    assert len(app.session.rows) == 5

    app.window.action["models3"].trigger()
    page = app.window.models.calibrate
    app.pick(page.truth, "Results, else labels")
    app.click(page.runner.button)
    app.until(lambda: "49 more are needed" in page.verdict.text())
    assert not page.apply.isEnabled()
    page.slider.setValue(page.slider.minimum())
    assert page.table.text(0, 2) == "100.0%"
    page.sensitivity.setValue(70)
    app.click(page.apply)
    app.until(lambda: {app.cell(row, "Outcome") for row in range(5)} == {"Needs review"})
    app.click(page.undo)
    app.until(lambda: {app.cell(row, "Outcome") for row in range(5)} == {"Normal"})
