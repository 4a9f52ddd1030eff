"""A list of people, with two lines in each cell."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tbdesk.domain.language import tr
from tbdesk.domain.people.records import LabTest, Person
from tbdesk.domain.people.steps import Case, NextStep
from tbdesk.ui import icons, widgets
from tbdesk.ui.people import wording
from tbdesk.ui.people.fields import ENTER_KEYS
from tbdesk.ui.theme import ACCENT, DANGER, QUIET, RAISED, SELECTED, SURFACE, TEXT

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_ROW_PX, _PAD_PX, _ICON_PX = 46, 8, 18


class Line(NamedTuple):
    """A row: a person's case, with the specimen or the other person that it is listed for."""

    case: Case
    test: LabTest | None = None
    other: Person | None = None

    @property
    def key(self) -> tuple[str, str]:
        listed_for = self.test or self.other
        return self.case.person.id, listed_for.id if listed_for else ""


class Cell(NamedTuple):
    text: str
    under: str = ""
    colour: str = TEXT
    icon: str = ""
    under_colour: str = QUIET


class Column(NamedTuple):
    title: str
    share: int
    """Its width, against the other columns'."""
    cell: Callable[[Line], Cell]


def person_cell(person: Person) -> Cell:
    return Cell(wording.name_of(person), wording.identity_line(person))


def _step_cell(line: Line) -> Cell:
    due = line.case.due
    return Cell(due.step.title, wording.joined(*due.why), *wording.STEP_LOOKS[due.step])


def since_cell(day: str, is_overdue: bool) -> Cell:
    if is_overdue:
        return Cell(tr("Overdue"), wording.joined(day, wording.days_ago(day)), DANGER, under_colour=DANGER)
    return Cell(wording.days_ago(day), day)


def _due_cell(line: Line) -> Cell:
    due = line.case.due
    return Cell("") if due.step is NextStep.NONE else since_cell(due.since, line.case.is_overdue)


PERSON = Column(
    tr("Person"), 34, lambda line: Cell(wording.case_name(line.case), wording.identity_line(line.case.person))
)
STEP = Column(tr("Next step"), 31, _step_cell)
SINCE = Column(tr("Due since"), 23, _due_cell)
CONTACT = Column(tr("Phone and village"), 19, lambda line: Cell(line.case.person.phone, line.case.person.village))


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self.columns: Sequence[Column] = ()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.lines)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def cell(self, index: Index) -> Cell:
        return self.columns[index.column()].cell(self.lines[index.row()])

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = "\n".join(filter(None, self.cell(index)[:2]))
        return widgets.tooltip(text) if text and role == Qt.ItemDataRole.ToolTipRole else text

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_title = orientation is Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.columns[section].title if is_title and section < len(self.columns) else None


class _Painter(QStyledItemDelegate):
    def __init__(self, model: _Model) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cell, area = self._model.cell(index), option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(SELECTED))
            if index.column() == 0:
                painter.fillRect(area.left(), area.top(), 3, area.height(), QColor(ACCENT))
        painter.fillRect(area.left(), area.bottom(), area.width(), 1, QColor(RAISED))
        left = area.left() + _PAD_PX
        if cell.icon:
            top = area.center().y() - _ICON_PX // 2
            painter.drawPixmap(left, top, icons.pixmap(cell.icon, cell.colour, _ICON_PX))
            left += _ICON_PX + _PAD_PX
        strong, small = QFont(option.font), QFont(option.font)
        strong.setWeight(QFont.Weight.DemiBold if index.column() == 0 or cell.icon else QFont.Weight.Normal)
        small.setPixelSize(12)
        first = 4 if cell.under else 13
        for text, font, colour, down in (
            (cell.text, strong, cell.colour, first),
            (cell.under, small, cell.under_colour, 23),
        ):
            place = QRect(left, area.top() + down, area.right() - left - 2, 19)
            painter.setFont(font)
            painter.setPen(QColor(colour))
            shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, place.width())
            painter.drawText(place, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, shown)
        painter.restore()


class PeopleTable(QTableView):
    """A new list never moves the selection to another person."""

    chosen = Signal(object)
    """With the line that the user selected."""
    entered = Signal()
    """The user pressed Enter or double-clicked."""
    typed = Signal(str)
    """With a character that was typed at the list."""

    def __init__(self) -> None:
        super().__init__(showGrid=False)
        self.setTabKeyNavigation(False)
        self._model = _Model()
        self.empty_text = ""
        self._is_filling = False
        self.setModel(self._model)
        self.setItemDelegate(_Painter(self._model))
        self.setStyleSheet(
            f"QTableView {{ background: {SURFACE}; border: 1px solid {RAISED}; }}"
            f"QTableView:focus {{ border-color: {ACCENT}; }}"
            f"QHeaderView::section {{ background: {SURFACE}; padding-left: {_PAD_PX}px; }}"
        )
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(_ROW_PX)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionsClickable(False)
        self.horizontalHeader().setStretchLastSection(True)
        self.selectionModel().selectionChanged.connect(self._announce)
        self.doubleClicked.connect(lambda: self.entered.emit())

    @property
    def lines(self) -> Sequence[Line]:
        return self._model.lines

    @property
    def line(self) -> Line | None:
        rows = self.selectionModel().selectedRows()
        return self.lines[rows[0].row()] if rows else None

    def fill(self, columns: Sequence[Column], lines: Sequence[Line], empty_text: str, person_id: str = "") -> None:
        """Shows `lines`, with the row of `person_id` selected if they have one."""
        key, scrolled = self.line.key if self.line else None, self.verticalScrollBar().value()
        self._is_filling, self.empty_text = True, empty_text
        self._model.beginResetModel()
        self._model.columns, self._model.lines = columns, lines
        self._model.endResetModel()
        self._fit_columns()
        theirs = [number for number, line in enumerate(lines) if line.case.person.id == person_id]
        if theirs:
            self.selectRow(next((number for number in theirs if lines[number].key == key), theirs[0]))
        self.updateGeometries()
        if not theirs or (key and key[0] == person_id):
            self.verticalScrollBar().setValue(scrolled)
        self._is_filling = False

    def keyboardSearch(self, search: str) -> None:
        self.typed.emit(search)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            if self.line and not event.isAutoRepeat():
                self.entered.emit()
        elif event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up) and self.line is None:
            self.selectRow(0)
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.lines:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(QUIET))
                area = self.viewport().rect().adjusted(40, 0, -40, 0)
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.empty_text)

    def _fit_columns(self) -> None:
        total = sum(column.share for column in self._model.columns)
        for number, column in enumerate(self._model.columns):
            self.setColumnWidth(number, self.viewport().width() * column.share // total)

    def _announce(self) -> None:
        if not self._is_filling and self.line:
            self.chosen.emit(self.line)
