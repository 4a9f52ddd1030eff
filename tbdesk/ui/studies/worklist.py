"""The list of studies, with its filters and the screening's progress."""

from functools import partial

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QSize, Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QProgressBar, QWidget

from tbdesk.desk.worklist.lists import Scope
from tbdesk.desk.worklist.records import Row
from tbdesk.desk.worklist.thumbnails import Thumbnails
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.triage import Outcome
from tbdesk.ui import icons, widgets
from tbdesk.ui.session import Session
from tbdesk.ui.studies import lines
from tbdesk.ui.studies.rows import RowModel, RowView
from tbdesk.ui.theme import ACCENT, OUTCOME_COLOURS, QUIET, TEXT

ORDERS = {
    "outcome": tr("Most urgent first"),
    "name": tr("By name"),
    "id": tr("By ID"),
    "date": tr("By date"),
    "age": tr("By age"),
    "sex": tr("By sex"),
    "score": tr("By score"),
    "mdr": tr("By chance of drug resistance"),
    "reading": tr("By decision"),
    "label": tr("By label"),
}
_LONGEST_COUNT = 9999  # The most that fits on a button.


class WorklistPanel(QWidget):
    left = Signal()
    """The user has finished with the search box."""
    thumbnail_made = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._is_following = self._shows_labels = False
        self.scope = widgets.Choice({scope: tr(scope.value) for scope in Scope if scope is not Scope.CHOSEN})
        self.scope.setPlaceholderText(tr(Scope.CHOSEN.value))
        self.scope.setToolTip(tr("Which studies are listed"))
        self.scope.chosen.connect(lambda scope: session.change_query(scope=scope, column="outcome", descending=False))
        self.order_menu = QMenu(self)
        self.order_menu.aboutToShow.connect(self._offer_orders)
        self.order = widgets.menu_button(tr("Sort and filter"), "sort", self.order_menu)
        self.search = QLineEdit(placeholderText=tr("Name, ID or date"), clearButtonEnabled=True)
        self.search.addAction(icons.icon("magnify", QUIET), QLineEdit.ActionPosition.LeadingPosition)
        self.search.textChanged.connect(self._search)
        self.search.returnPressed.connect(self._leave_search)
        self.outcomes = self._build_outcomes()
        self.thumbnails = Thumbnails(session.desk, self.thumbnail_made.emit)
        session.spawn(self.thumbnails.run())
        self.model = RowModel(self.describe)
        self.table = RowView(self.model, self.thumbnails.of)
        self.table.selectionModel().selectionChanged.connect(self._take_selection)
        self.thumbnail_made.connect(self.table.viewport().update)
        self.progress = QProgressBar(textVisible=False)
        self.status = widgets.label(role="quiet")
        self.pause = widgets.button("", session.toggle_pause, role="flat")
        top, footer = widgets.row(self.scope, self.order, spacing=2), widgets.row(self.status, self.pause)
        top.setStretch(0, 1)
        footer.setStretch(0, 1)
        self.setLayout(
            widgets.column(
                widgets.column(top, self.search, self.outcomes, margin=6, spacing=5),
                self.table,
                widgets.column(self.progress, footer, margin=6, spacing=2),
                spacing=0,
            )
        )
        session.rows_changed.connect(self._show_rows)
        session.current_changed.connect(self._follow_current)
        session.content_changed.connect(self.table.fit_rows)
        self._show_rows()

    def describe(self, row: Row) -> lines.Line:
        return lines.describe(self._session.desk, self._session.query, row, self._shows_labels)

    def show_labels(self, shows_labels: bool) -> None:
        self._shows_labels = shows_labels
        self.table.fit_rows()

    def _build_outcomes(self) -> widgets.Segments:
        outcomes = widgets.Segments({outcome.name: "" for outcome in Outcome}, spacing=3)
        outcomes.chosen.connect(lambda name: self._session.change_query(outcome=Outcome[name] if name else None))
        for outcome in Outcome:
            button = outcomes.buttons[outcome.name]
            button.setIcon(icons.icon(lines.OUTCOME_ICONS[outcome], OUTCOME_COLOURS[outcome], 14))
            button.setIconSize(QSize(14, 14))
            button.setStyleSheet("QPushButton { font-size: 12px; padding: 4px 0; min-width: 30px; }")
        return outcomes

    def _offer_orders(self) -> None:
        def offer(title: str, is_checked: bool, **changes: object) -> None:
            action = self.order_menu.addAction(title, partial(self._session.change_query, **changes))
            action.setCheckable(True)
            action.setChecked(is_checked)

        query = self._session.query
        self.order_menu.clear()
        offer(tr("Only those not yet read"), query.unread_only, unread_only=not query.unread_only)
        self.order_menu.addSeparator()
        for column, title in ORDERS.items():
            offer(title, query.column == column, column=column, descending=False)
        self.order_menu.addSeparator()
        offer(tr("In reverse"), query.descending, descending=not query.descending)

    def _search(self, text: str) -> None:
        if text != self._session.query.text:
            self._session.change_query(text=text)

    def _leave_search(self) -> None:
        self.left.emit()
        if self._session.current is None:
            self._session.step(1)

    def _show_rows(self) -> None:
        session, table = self._session, self.table
        scrolled = table.verticalScrollBar().value()
        was_in_sight = table.viewport().rect().intersects(table.visualRect(table.currentIndex()))
        self._is_following = True
        self.model.beginResetModel()
        self.model.rows = session.rows
        self.model.endResetModel()
        self._is_following = False
        self._follow_current(scroll=False)
        table.updateGeometries()
        table.verticalScrollBar().setValue(scrolled)
        table.fit_rows()
        if was_in_sight:
            table.scrollTo(table.currentIndex())
        self._show_query()
        self._show_progress()

    def _show_query(self) -> None:
        query = self._session.query
        self.scope.show_value(query.scope)
        if self.search.text() != query.text:
            self.search.setText(query.text)
        is_usual = query.column == "outcome" and not (query.descending or query.unread_only)
        self.order.setIcon(icons.icon("sort" if is_usual else "filter", TEXT if is_usual else ACCENT))
        self.outcomes.setVisible(not query.is_blind)
        self.outcomes.show_value("" if query.outcome is None else query.outcome.name)
        for outcome in Outcome:
            button, count = self.outcomes.buttons[outcome.name], self._session.counts[outcome]
            button.setText(str(count) if count <= _LONGEST_COUNT else tr("{thousands}k", thousands=count // 1000))
            button.setToolTip(tr("{outcome}: {count:,}. Click to list only these", outcome=outcome.title, count=count))

    def _show_progress(self) -> None:
        session, screening = self._session, self._session.desk.screening
        total = max(session.desk.opened.count, screening.left)
        done = total - screening.left
        self.progress.setRange(0, total)
        self.progress.setValue(done)
        self.progress.setVisible(bool(screening.left))
        self.pause.setVisible(bool(screening.left) or screening.is_paused)
        self.pause.setIcon(icons.icon("play" if screening.is_paused else "pause"))
        self.pause.setToolTip(tr("Resume screening") if screening.is_paused else tr("Pause screening"))
        listed, in_all = len(session.rows), session.counts.total()
        if screening.left and screening.is_paused:
            texts = [tr("Paused: {done:,} of {total:,}", done=done, total=total)]
        elif screening.left:
            texts = [tr("Screening: {done:,} of {total:,}", done=done, total=total)]
        elif session.is_listing:
            texts = [tr("Looking for images…")]
        elif listed < in_all:
            texts = [tr_n("{listed:,} of {count:,} study", "{listed:,} of {count:,} studies", in_all, listed=listed)]
        else:
            texts = [tr_n("{count:,} study", "{count:,} studies", listed)]
        if (skipped := session.desk.opened.skipped) and session.query.scope is Scope.FOLDER:
            texts.append(tr_n("{count:,} file is not an image", "{count:,} files are not images", skipped))
        self.status.setText("\n".join(texts))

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
                    selection.select(self.model.index(start), self.model.index(position - 1))
                    start = None
        elif session.current:
            selection.select(self.model.index(session.position), self.model.index(session.position))
        self._is_following = True
        self.table.setAutoScroll(scroll)
        self.table.selectionModel().setCurrentIndex(
            self.model.index(session.position), QItemSelectionModel.SelectionFlag.NoUpdate
        )
        self.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if scroll:  # Rows that have come into sight may have grown.
            self.table.scrollTo(self.table.currentIndex())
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
