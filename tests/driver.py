"""Works the real window with real key and mouse events."""

import os

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog

from tbdesk.ui.read import deciding
from tbdesk.ui.studies import lines
from tbdesk.ui.window import MainWindow

NO_KEY = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier
LEFT = Qt.MouseButton.LeftButton


class Driver:
    def __init__(self, qtbot, desk):
        self.qtbot, self.desk = qtbot, desk
        self.window = MainWindow(desk)
        self.session, self.pane = self.window.session, self.window.studies
        self.case, self.worklist = self.pane.case, self.pane.worklist
        self.canvas = self.case.viewer.canvases[0]
        self.worklist.thumbnails._make = lambda *_: None  # Or each test would start one more process.
        self.failures = []
        self.session.failed.connect(self.failures.append)
        self.window.show()
        self.focus()

    def focus(self):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)

    def go(self, name):
        """Clicks a screen on the rail, and returns it."""
        self.click(self.window.rail.buttons[name])
        return self.window.screens[name]

    def action(self, name):
        """An action of the screen on show, or of the window."""
        return next(action for action in self.window.actions() if action.objectName() == name)

    def until(self, condition):
        self.qtbot.waitUntil(
            lambda: bool(condition()), timeout=1000 * int(os.environ.get("TBDESK_TEST_PATIENCE_S", "180"))
        )

    def open(self, *paths):
        self.session.open(paths)
        self.until(lambda: not self.session.is_listing and not self.desk.screening.left and self.session.current)
        self.shown()
        return self

    def look_at(self, path):
        """Shows a study without screening it, which is quicker."""
        self.desk.screening.pause(True)
        self.session.open([path])
        self.until(lambda: self.session.rows and not self.session.is_listing)
        self.session.select(0)
        self.shown()
        return self

    def shown(self):
        self.until(lambda: self.viewing or "cannot be shown" in self.canvas.message)

    @property
    def read(self):
        return self.window.screens["read"]

    def column(self, title):
        return [self.cell(position, title) for position in range(len(self.session.rows))]

    @property
    def viewing(self):
        return self.case.viewer.viewing

    @property
    def name(self):
        return os.path.basename(self.session.current.source.path)

    def names(self):
        return [os.path.basename(row.source.path) for row in self.session.rows]

    def cell(self, position, column):
        """What a line of the list says. The last column is "Reading" on Read, and "Label" on Annotate."""
        line = lines.describe(self.desk, self.session.query, self.session.rows[position], column == "Label")
        decision = line.decision.text if line.decision else ""
        texts = {"Name": line.name, "ID": line.patient_id, "Outcome": line.outcome.text, "Score": line.score}
        return (texts | {"Reading": decision, "Label": decision})[column]

    def choose(self, name, modifier=NO_KEY):
        table = self.worklist.table
        table.scrollTo(index := table.model().index(self.names().index(name), 0))
        place = table.visualRect(index).center()
        QTest.mouseClick(table.viewport(), LEFT, modifier, place)
        self.shown()

    def pick(self, choice, text):
        choice.setCurrentIndex(choice.findText(text))
        choice.activated.emit(choice.currentIndex())

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(
                QApplication.focusWidget() or self.window, combination.key(), combination.keyboardModifiers()
            )

    def decide(self, key):
        """Presses a decision's key at a reader's pace, with the film on show."""
        self.shown()
        self.qtbot.wait(round(1100 * deciding.SETTLE_S))
        self.press(key)

    def type(self, text):
        """Types wherever the keyboard is."""
        for letter in text:
            QTest.keyClicks(QApplication.focusWidget(), letter, SHIFT if letter.isupper() else NO_KEY)

    def tab_to(self, widget):
        for _ in range(80):
            if widget.hasFocus():
                return
            self.press("Tab")
        raise AssertionError("Tab does not reach it")

    def type_in(self, widget, text):
        widget.setFocus()
        widget.selectAll()
        QTest.keyClicks(widget, text)

    def click(self, button):
        QTest.mouseClick(button, LEFT)

    def dialog(self):
        self.until(lambda: any(dialog.isVisible() for dialog in self.window.findChildren(QDialog)))
        return next(dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible())

    def answer(self, text):
        self.click(
            next(
                button
                for button in self.dialog().findChildren(QAbstractButton)
                if button.text().replace("&", "") == text
            )
        )
        self.focus()

    def at(self, x, y, canvas=None):
        """The screen position of a point of the plane."""
        QApplication.processEvents()
        return (canvas or self.canvas).to_screen().map(QPointF(x, y)).toPoint()

    def drag(self, start, end, button=LEFT, modifier=NO_KEY, canvas=None):
        canvas = canvas or self.canvas
        QTest.mousePress(canvas, button, modifier, start)
        for place in ((start + end) / 2, end):
            QTest.mouseMove(canvas, place)
        QTest.mouseRelease(canvas, button, modifier, end)

    def wheel(self, steps, modifier=NO_KEY, at=None):
        place = QPointF(at or self.canvas.rect().center())
        event = QWheelEvent(
            place,
            place,
            QPoint(),
            QPoint(0, 120 * steps),
            Qt.MouseButton.NoButton,
            modifier,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(self.canvas, event)

    def pixels(self, canvas=None):
        """What is on screen, as RGB."""
        QApplication.processEvents()
        image = (canvas or self.canvas).grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)

    def colour(self, point, canvas=None):
        return self.pixels(canvas)[point.y(), point.x()]

    def grey(self, x, y):
        return self.colour(self.at(x, y))[0]
