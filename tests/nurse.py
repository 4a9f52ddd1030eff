"""What a nurse does at the window, for the tests of Today, Follow-up and the person's dialogs."""

from datetime import date, timedelta

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from tbdesk.domain.people.records import Identifier, Person, Visit, today
from tests.driver import LEFT


def days_ago(days):
    return (date.today() - timedelta(days)).isoformat()


def enrol(desk, name, patient_id, day="", age=40, phone="", hiv=None, **answers):
    """Puts someone in the workspace without the window."""
    person = Person(name=name, identifiers=(Identifier(patient_id),), age=age, phone=phone, hiv=hiv)
    with desk.people.edit() as edit:
        return edit.register(person, Visit(person_id="", date=day or today(), **answers))


def step_of(desk, person):
    return desk.people.case(person.id).due.step.code


def type_lines(app, *lines):
    """Types each line, and Enter after it."""
    for line in lines:
        app.type(line)
        app.press("Return")


def front(app, kind=None):
    """Waits for a dialog, gives it the keyboard, and returns it."""
    app.until(lambda: (dialog := QApplication.activeModalWidget()) and (kind is None or isinstance(dialog, kind)))
    dialog = QApplication.activeModalWidget()
    dialog.activateWindow()
    app.until(dialog.isActiveWindow)
    return dialog


def no_dialog(app):
    assert QApplication.activeModalWidget() is None, shown_text(QApplication.activeModalWidget())
    app.focus()


def click_on(app, widget, text):
    [button] = [each for each in widget.findChildren(QAbstractButton) if each.isVisible() and each.text() == text]
    app.click(button)


def shown_text(widget):
    QApplication.processEvents()
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def listed(screen, column=0):
    QApplication.processEvents()
    model = screen.table.model()
    return [model.cell(model.index(row, column)).text for row in range(model.rowCount())]


def click_person(screen, name):
    table = screen.table
    place = table.visualRect(table.model().index(listed(screen).index(name), 0)).center()
    QTest.mouseClick(table.viewport(), LEFT, pos=place)
