"""Shows what an import would do, and lets the user say what each column holds."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QHeaderView, QPlainTextEdit, QTabWidget, QWidget

from tbdesk.desk.importing.plan import Plan, choices_of, remember_columns
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr, tr_n
from tbdesk.sheets.columns import DATE_FIELDS
from tbdesk.sheets.headers import FIELD_TITLES, Choices, Column, header_key
from tbdesk.sheets.layout import Layout, Table, UnusableSheet
from tbdesk.sheets.tabs import column_letter
from tbdesk.ui import widgets
from tbdesk.ui.session import Session

_MOST_LINES = 5000
_MOST_COLUMNS = 200
_EXAMPLES = 3


class ImportPreview(QDialog):
    """`make_plan` runs in a thread, and again after each choice."""

    def __init__(self, parent: QWidget, session: Session, name: str, make_plan: Callable[[Choices], Plan]) -> None:
        super().__init__(parent)
        self._session, self._make_plan = session, make_plan
        self._choices = choices_of(session.desk)
        self._work: asyncio.Task[None] | None = None
        self.plan: Plan | None = None
        self.choosers: dict[str, widgets.Choice] = {}
        self.summary, self.warning = widgets.label(role="strong"), widgets.label(role="danger")
        self.tabs_used = widgets.label(role="quiet")
        self.columns = widgets.Table()
        self.problems, self.changes, self.notes = (QPlainTextEdit(readOnly=True) for _ in range(3))
        self.dates = widgets.Choice(
            {None: tr("As the sheet shows"), True: tr("Day first: 25/03/2024"), False: tr("Month first: 03/25/2024")}
        )
        self.dates.setMinimumContentsLength(24)
        self.dates.chosen.connect(lambda day_first: self._choose(day_first=day_first))
        self._dates_row = widgets.holder(widgets.row(widgets.label(tr("Dates"), wrap=False), self.dates))
        self.allow_moves = QCheckBox(tr("Move these studies to the people whom the sheet names"))
        self.allow_moves.clicked.connect(lambda allow: self._choose(allow_moves=allow))
        self.confirm = widgets.button(tr("Import"), self._import, role="primary")
        self._pages = QTabWidget()
        self._pages.addTab(widgets.holder(widgets.column(self.tabs_used, self.columns, margin=6)), tr("Columns"))
        for page in (self.problems, self.changes, self.notes):
            self._pages.addTab(page, "")
        title = widgets.clipped_label("title")
        title.setText(tr("Import {name}", name=name))
        buttons = widgets.row(self._dates_row, None, widgets.button(tr("Cancel"), self.reject), self.confirm)
        self.setLayout(
            widgets.column(title, self.summary, self.warning, self._pages, self.allow_moves, buttons, margin=16)
        )
        self.setWindowTitle(tr("Import"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.finished.connect(self._stop)
        self.resize(860, 600)
        self._show(Plan())
        self._read(is_first=True)

    def _read(self, is_first: bool = False) -> None:
        async def run(choices: Choices) -> None:
            try:
                plan = await self._session.desk.run(self._make_plan, choices)
            except UserError as error:
                self._show(Plan(error.layout if isinstance(error, UnusableSheet) else Layout()), str(error))
            else:
                self._show(plan)
                if is_first and plan.problems:
                    self._pages.setCurrentWidget(self.problems)
                self.plan = plan

        self._stop()
        self.plan = None
        self.confirm.setEnabled(False)
        self.summary.setText(tr("Reading…"))
        self._work = self._session.spawn(run(self._choices))

    def _stop(self) -> None:
        if self._work:
            self._work.cancel()

    def _choose(self, **changes: object) -> None:
        self._choices = replace(self._choices, **changes)  # type: ignore[arg-type]
        self._read()

    def _assign(self, key: str, field: str) -> None:
        self._choose(columns={**self._choices.columns, key: field})

    def _import(self) -> None:
        if plan := self.plan:
            self.summary.setText(tr("Importing…"))
            self.summary.repaint()
            with self._session.attempt():
                plan.apply()
                remember_columns(self._session.desk, self._choices.columns)
                if plan.changes:
                    self._session.said.emit(
                        tr_n(
                            "Imported {count:,} change. Ctrl+Z takes it back",
                            "Imported {count:,} changes. Ctrl+Z takes them back",
                            len(plan.changes),
                        )
                    )
                self.accept()
                return
            self._read()  # The workspace has changed since the preview.

    def _show(self, plan: Plan, refusal: str = "") -> None:
        self.summary.setText(tr("Nothing can be imported yet") if refusal else " · ".join(plan.summary()))
        widgets.show_text(self.warning, refusal or _warning(plan))
        self._show_columns(plan.layout)
        conflicts = [tr("Conflict, sent to “Check these”: {conflict}", conflict=line) for line in plan.conflicts]
        for index, page, title, lines in (
            (1, self.problems, tr("Cannot be used ({count:,})"), plan.problems),
            (2, self.changes, tr("Changes ({count:,})"), [*conflicts, *plan.details()]),
            (3, self.notes, tr("Notes ({count:,})"), plan.notes),
        ):
            shown = [str(line) for line in lines[:_MOST_LINES]]
            if len(lines) > _MOST_LINES:
                shown.append(tr("…and {count:,} more", count=len(lines) - _MOST_LINES))
            page.setPlainText("\n".join(shown))
            self._pages.setTabText(index, title.format(count=len(lines)))
            self._pages.setTabVisible(index, bool(lines) or page is self.changes)
        self._dates_row.setVisible(any(table.having(*DATE_FIELDS) for table in plan.layout.used))
        self.allow_moves.setVisible(bool(plan.moves) or self._choices.allow_moves)
        self.confirm.setText(tr("Import the usable rows") if plan.problems else tr("Import"))
        has_assigned = self._choices.columns != choices_of(self._session.desk).columns
        self.confirm.setEnabled(not refusal and (bool(plan.changes) or has_assigned))

    def _show_columns(self, layout: Layout) -> None:
        listed = _distinct_columns(layout)[:_MOST_COLUMNS]
        scroll = self.columns.verticalScrollBar().value()
        rows = [
            (" ".join(column.title.split()) or _untitled(column), _examples(table, column), "")
            for table, column in listed
        ]
        self.columns.fill([(tr("In the sheet"), tr("For example"), tr("Read as")), *rows])
        self.columns.verticalHeader().setDefaultSectionSize(32)
        self.columns.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        options = {"": tr("Left out")} | {
            name: tr(title) for name, title in FIELD_TITLES.items() if name in layout.fields
        }
        self.choosers = {}
        for number, (_, column) in enumerate(listed):
            chooser = self.choosers[column.title] = widgets.Choice(
                options | {column.field: options.get(column.field, column.field)}
            )
            chooser.show_value(column.field)
            chooser.setEnabled(bool(header_key(column.title)) and layout.is_assignable)
            chooser.chosen.connect(partial(self._assign, header_key(column.title)))
            self.columns.setCellWidget(number, 2, chooser)
        self.columns.verticalScrollBar().setValue(scroll)
        self.tabs_used.setText(_tabs_used(layout))
        self._pages.setTabVisible(0, bool(listed))
        if listed and not self._pages.isTabVisible(self._pages.currentIndex()):
            self._pages.setCurrentIndex(0)


def _distinct_columns(layout: Layout) -> list[tuple[Table, Column]]:
    """Returns each header once, with those that are left out first, since those are the ones to check."""
    found: dict[tuple[object, str], tuple[Table, Column]] = {}
    for table in layout.tables:
        for column in table.columns if table.is_used or len(table.columns) > 1 else ():
            shown = column if table.is_used or not layout.used else column.left_out()
            key = header_key(column.title) or column.position
            if table.is_used or not any(key == other for other, _ in found):
                found.setdefault((key, shown.field), (table, shown))
    return sorted(found.values(), key=lambda pair: bool(pair[1].field) and not pair[1].is_assigned)


def _examples(table: Table, column: Column) -> str:
    texts = (row.cells.get(column.position, "") for row in table.rows[:200] if row.number > table.header_row)
    return ", ".join(" ".join(text.split())[:40] for text in list(dict.fromkeys(filter(None, texts)))[:_EXAMPLES])


def _untitled(column: Column) -> str:
    return tr("Column {letter}, which has no header", letter=column_letter(column.position))


def _tabs_used(layout: Layout) -> str:
    used = dict.fromkeys(table.tab.name for table in layout.used if table.tab.name)
    left_out = [table.tab.name for table in layout.tables if not table.is_used and table.tab.name]
    lines = []
    if used:
        lines.append(tr("Tabs used: {tabs}", tabs=", ".join(used)))
    if left_out:
        lines.append(tr("Tabs left out, since no header was found: {tabs}", tabs=", ".join(left_out)))
    if layout.is_assignable:
        lines.append(tr("If a column is read wrongly or left out, choose what it holds. tbdesk remembers it."))
    return "\n".join(lines)


def _warning(plan: Plan) -> str:
    lines = []
    if count := len(plan.problems):
        lines.append(tr_n("{count:,} entry cannot be used.", "{count:,} entries cannot be used.", count))
    if count := len(
        {column.title or column.position for table in plan.layout.used for column in table.columns if not column.field}
    ):
        lines.append(tr_n("{count} column is left out.", "{count} columns are left out.", count))
    if count := len(plan.layout.tables) - len(plan.layout.used):
        lines.append(tr_n("{count} tab is left out.", "{count} tabs are left out.", count))
    return " ".join(lines)
