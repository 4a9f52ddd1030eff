"""The list of studies, with its filters and the screening's progress."""

import os
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLineEdit,
    QProgressBar,
    QTableView,
    QWidget,
)

from tbdesk.desk.worklist.lists import Scope, display_name
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.annotations import FOLLOW_UP, FOLLOW_UP_STAGES, READING, READINGS, TASKS, label_field
from tbdesk.domain.language import tr
from tbdesk.domain.triage import Outcome
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.theme import OUTCOME_COLOURS, QUIET
from tbdesk.ui.wording import age_text, outcome_text, percent, score_text

# Each column's title and width.
COLUMNS = {
    "name": (tr("Name"), 0),
    "id": (tr("ID"), 62),
    "age": (tr("Age"), 32),
    "sex": (tr("Sex"), 30),
    "date": (tr("Date"), 78),
    "outcome": (tr("Outcome"), 88),
    "score": (tr("Score"), 42),
    "mdr": (tr("MDR"), 42),
    "reading": (tr("Reading"), 56),
    "label": (tr("Label"), 80),
    "follow_up": (tr("Follow-up"), 90),
}
# A small screen has no room for them all, so each kind of work leaves some out.
_LEFT_OUT = {
    "reading": ("label", "follow_up"),
    "follow_up": ("label", "score", "sex", "mdr"),
    "label": ("reading", "follow_up", "sex", "mdr"),
}
_KEYS = list(COLUMNS)
_ROOT = QModelIndex()
Index = QModelIndex | QPersistentModelIndex


class WorklistModel(QAbstractTableModel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.rows: list[Row] = []

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return COLUMNS[_KEYS[section]][0] if role == _TEXT and orientation is Qt.Orientation.Horizontal else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (_TEXT, _COLOUR, _TIP):
            return None
        row, column = self.rows[index.row()], _KEYS[index.column()]
        if role == _TEXT:
            return self._text(row, column)
        if role == _TIP:
            return widgets.tooltip(row.source.path if column == "name" else self._text(row, column))
        if column == "outcome" and not self._session.query.is_blind:
            return QColor(OUTCOME_COLOURS[row.outcome])
        return QColor(QUIET) if row.is_missing else None

    def _text(self, row: Row, column: str) -> str:
        query = self._session.query
        match column:
            case "name":
                # A picture's suffix would push the telling part of its name out of a narrow column.
                name = os.path.splitext(display_name(row))[0] if row.source.kind == "picture" else display_name(row)
                return tr("(missing) {name}").format(name=name) if row.is_missing else name
            case "id":
                return row.header.patient_id
            case "age":
                return age_text(row.header.age, short=True)
            case "sex":
                return row.header.sex
            case "date":
                return row.header.date
            case "outcome":
                return tr("Hidden") if query.is_blind else outcome_text(row.outcome)
            case "score":
                return "" if query.is_blind else score_text(row.score)
            case "mdr":
                mdr = self._session.desk.records.mdr(row.study) if row.study and not query.is_blind else None
                return percent(mdr.probability) if mdr else ""
            case "reading":
                return tr(READINGS.get(row.field(READING), ""))
            case "label":
                return tr(TASKS[query.task].get(row.field(label_field(query.task)), ""))
        return tr(FOLLOW_UP_STAGES.get(row.field(FOLLOW_UP), ""))


_TEXT, _COLOUR, _TIP = (
    int(Qt.ItemDataRole.DisplayRole),
    int(Qt.ItemDataRole.ForegroundRole),
    int(Qt.ItemDataRole.ToolTipRole),
)


class _Table(QTableView):
    def keyboardSearch(self, search: str) -> None:
        """A stray letter must not move to another patient."""


class WorklistPanel(QWidget):
    left = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._is_following = False
        self.scope = widgets.Choice({scope: tr(scope.value) for scope in Scope if scope is not Scope.CHOSEN})
        self.scope.setMinimumContentsLength(10)
        self.scope.setPlaceholderText(tr(Scope.CHOSEN.value))
        self.scope.chosen.connect(lambda scope: session.change_query(scope=scope, column="outcome", descending=False))
        self.search = QLineEdit(placeholderText=tr("Search name, ID, date, note"), clearButtonEnabled=True)
        self.search.textChanged.connect(self._search)
        self.unread = widgets.button(tr("Unread"), lambda: session.change_query(unread_only=self.unread.isChecked()))
        self.unread.setCheckable(True)
        self.outcomes = widgets.Segments({outcome.name: "" for outcome in Outcome})
        self.outcomes.chosen.connect(lambda name: session.change_query(outcome=Outcome[name] if name else None))
        for outcome in Outcome:
            self.outcomes.buttons[outcome.name].setStyleSheet(f"color: {OUTCOME_COLOURS[outcome]}; font-size: 12px;")
        self.model = WorklistModel(session)
        self.table = self._build_table()
        self.search.returnPressed.connect(self._leave_search)
        self.progress = QProgressBar(textVisible=False)
        self.status = widgets.clipped_label("quiet")
        self.pause = widgets.button(tr("Pause"), session.toggle_pause)
        footer = widgets.row(self.status, self.pause)
        footer.setStretch(0, 1)
        self.setLayout(
            widgets.column(
                widgets.row(self.scope, self.search, self.unread),
                self.outcomes,
                self.table,
                self.progress,
                footer,
                margin=6,
            )
        )
        self.show_columns("reading")
        session.rows_changed.connect(self._show_rows)
        session.current_changed.connect(self._follow_current)
        session.content_changed.connect(self.table.viewport().update)

    def show_columns(self, work: str) -> None:
        for index, key in enumerate(COLUMNS):
            self.table.setColumnHidden(index, key in _LEFT_OUT[work])

    def show_labels(self, shows_labels: bool) -> None:
        self.show_columns("label" if shows_labels else "reading")

    def _build_table(self) -> QTableView:
        table = _Table(showGrid=False, wordWrap=False)
        table.setModel(self.model)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setTabKeyNavigation(False)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(24)
        header = table.horizontalHeader()
        header.setHighlightSections(False)
        header.setMinimumSectionSize(30)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for index, (_, width) in enumerate(COLUMNS.values()):
            header.resizeSection(index, width)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.sectionClicked.connect(self._sort)
        table.selectionModel().selectionChanged.connect(self._take_selection)
        return table

    def _sort(self, section: int) -> None:
        query = self._session.query
        self._session.change_query(
            column=_KEYS[section], descending=query.column == _KEYS[section] and not query.descending
        )

    def _search(self, text: str) -> None:
        if text != self._session.query.text:
            self._session.change_query(text=text)

    def _leave_search(self) -> None:
        self.table.setFocus()
        if self._session.current is None:
            self._session.step(1)

    def _show_rows(self) -> None:
        session, bar = self._session, self.table.verticalScrollBar()
        scrolled, was_in_sight = (
            bar.value(),
            self.table.viewport().rect().intersects(self.table.visualRect(self.table.currentIndex())),
        )
        self._is_following = True
        self.model.beginResetModel()
        self.model.rows = session.rows
        self.model.endResetModel()
        self._is_following = False
        self._follow_current(scroll=False)
        self.table.updateGeometries()
        bar.setValue(scrolled)
        if was_in_sight:
            self.table.scrollTo(self.table.currentIndex())
        self.scope.show_value(session.query.scope)
        if self.search.text() != session.query.text:
            self.search.setText(session.query.text)
        self.outcomes.setVisible(not session.query.is_blind)
        self.outcomes.show_value("" if session.query.outcome is None else session.query.outcome.name)
        for outcome in Outcome:
            self.outcomes.buttons[outcome.name].setText(f"{outcome.title}  {session.counts[outcome]:,}")
        self._show_progress()

    def _show_progress(self) -> None:
        session, desk = self._session, self._session.desk
        left, total = desk.screening.left, max(desk.opened.count, desk.screening.left)
        self.progress.setRange(0, total)
        self.progress.setValue(total - left)
        self.progress.setVisible(bool(left))
        self.pause.setVisible(bool(left) or desk.screening.is_paused)
        self.pause.setText(tr("Resume") if desk.screening.is_paused else tr("Pause"))
        if left:
            doing, done = tr("Paused") if desk.screening.is_paused else tr("Screening"), total - left
            state = tr("{doing}: {done:,} of {total:,}").format(doing=doing, done=done, total=total)
        else:
            state = (
                tr("Looking for images…")
                if session.is_listing
                else tr("{count:,} listed").format(count=len(session.rows))
            )
        skipped = (
            tr(" · {skipped:,} skipped as not images").format(skipped=desk.opened.skipped)
            if desk.opened.skipped and session.query.scope is Scope.FOLDER
            else ""
        )
        self.status.setText(state + skipped)

    def _follow_current(self, scroll: bool = True) -> None:
        session = self._session
        if self._is_following or self.model.rows is not session.rows:
            return
        selection = QItemSelection()
        if len(session.selected) > 1:
            chosen, start = set(session.selected), None
            for position, row in enumerate([*session.rows, None]):
                if row in chosen and start is None:
                    start = position
                elif row not in chosen and start is not None:
                    selection.select(self.model.index(start, 0), self.model.index(position - 1, len(COLUMNS) - 1))
                    start = None
        elif session.current:
            selection.select(
                self.model.index(session.position, 0), self.model.index(session.position, len(COLUMNS) - 1)
            )
        self._is_following = True
        self.table.setAutoScroll(scroll)
        self.table.selectionModel().setCurrentIndex(
            self.model.index(session.position, 0), QItemSelectionModel.SelectionFlag.NoUpdate
        )
        self.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self.table.setAutoScroll(True)
        self._is_following = False

    def _take_selection(self) -> None:
        if self._is_following:
            return
        selection = self.table.selectionModel().selection()
        spans = [range(span.top(), span.bottom() + 1) for span in map(selection.at, range(selection.count()))]
        current = self.table.currentIndex().row()
        position = current if any(current in span for span in spans) else spans[0][0] if spans else None
        self._is_following = True
        self._session.select(position, [self.model.rows[index] for span in spans for index in span])
        self._is_following = False
