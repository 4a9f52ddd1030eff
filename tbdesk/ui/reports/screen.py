"""The Reports screen: choose a report and its dates, see it, and print or save it."""

import asyncio
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QDate, QSize, Qt
from PySide6.QtWidgets import QCheckBox, QDateEdit, QFormLayout, QListWidget, QListWidgetItem, QStackedWidget, QWidget

from tbdesk.desk.reports import lists, programme
from tbdesk.desk.reports.line_list import line_list
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr, tr_n
from tbdesk.reports.cascade import Selection
from tbdesk.reports.pages import Page
from tbdesk.reports.tables import Table
from tbdesk.ui import files, icons, widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.reports.preview import Sheet
from tbdesk.ui.screen import Screen, Shell

_SHOWN_ROWS = 200
_SIDE_PX = 310


class Report(NamedTuple):
    title: str
    about: str
    icon: str
    options: tuple[str, ...]
    """The names of the controls that apply to it."""
    maker: Callable[[], Callable[[], Table]]
    """Reads the controls, and returns the slow part, which runs in a thread."""


class ReportsScreen(Screen):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.table: Table | None = None
        self._making: asyncio.Task[None] | None = None
        self._made_from: object = None
        self._reports = self._list_reports()
        self.kind = QListWidget()
        self.kind.setIconSize(QSize(icons.SIZE_PX, icons.SIZE_PX))
        self.kind.setStyleSheet("QListWidget { outline: none; } QListWidget::item { padding: 7px 4px; }")
        self.kind.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for report in self._reports:
            QListWidgetItem(icons.icon(report.icon), report.title, self.kind)
        self.kind.setFixedHeight(len(self._reports) * 36 + 12)
        self.kind.setCurrentRow(0)
        self.kind.currentRowChanged.connect(self.refresh)
        self.about = widgets.label(role="quiet")
        self._form = self._build_form()
        self._add_actions()
        buttons = [
            widgets.button_for(self.action[name], self.action[name].text(), icon, role)
            for name, icon, role in (
                ("print", "printer-outline", "primary"),
                ("save_pdf", "file-pdf-box", ""),
                ("save_csv", "file-delimited-outline", ""),
            )
        ]
        side = widgets.holder(
            widgets.column(
                widgets.label(tr("Reports"), "title"), self.kind, self.about, self._form, None, *buttons, spacing=8
            )
        )
        side.setFixedWidth(_SIDE_PX)
        self.sheet, self.rows, self.message = Sheet(self.session), widgets.Table(), widgets.label(role="strong")
        self.rows.setTabKeyNavigation(False)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._count = widgets.label(role="quiet")
        self._paper = widgets.holder(widgets.row(None, self.sheet, None))
        self._grid = widgets.holder(widgets.column(self._count, self.rows))
        self._shown = QStackedWidget()
        for part in (self.message, self._paper, self._grid):
            self._shown.addWidget(part)
        self.setLayout(widgets.row(side, self._shown, margin=16, spacing=16))
        self.session.ticked.connect(self._follow_changes)

    @property
    def report(self) -> Report:
        return self._reports[self.kind.currentRow()]

    def enter(self) -> None:
        chosen = self.site.value
        self.site.offer({"": tr("Every site"), **{site: site for site in self.session.desk.people.sites()}})
        self.site.show_value(chosen)
        self.site.setCurrentIndex(max(self.site.currentIndex(), 0))
        self.kind.setFocus()
        self.refresh()

    def leave(self) -> None:
        if self._making:
            self._making.cancel()

    def refresh(self) -> None:
        report = self.report
        self.about.setText(report.about)
        for name, control in self._controls.items():
            is_a_date = name in ("start", "end")
            applies = (
                "period" in report.options and self.period.value == "chosen" if is_a_date else name in report.options
            )
            self._form.setRowVisible(control, applies)
        self._say(tr("Making the report…"))
        self.leave()
        self._made_from = self.session.desk.people.revision
        self._making = self.session.spawn(self._make(report))

    def _list_reports(self) -> list[Report]:
        desk = self.session.desk
        return [
            Report(
                tr("Programme summary"),
                tr("How many were screened, tested, confirmed and treated, by sex and age group."),
                "chart-bar",
                ("period", "site", "by"),
                lambda: partial(programme.summary, desk, self._selection(), self.by.value == "day"),
            ),
            Report(
                tr("Open cases"),
                tr("Everyone with a step due, most urgent first, with phone numbers."),
                "account-clock-outline",
                ("overdue",),
                lambda: partial(lists.open_cases, desk, None, self.overdue.isChecked()),
            ),
            Report(
                tr("Specimens awaited"),
                tr("Specimens that have no result yet, to take to the laboratory."),
                "test-tube",
                (),
                lambda: partial(lists.awaited_specimens, desk),
            ),
            Report(
                tr("Line list"),
                tr("One row for each visit, with names, for a spreadsheet. Keep the file private."),
                "table",
                ("period", "site", "with_hiv"),
                lambda: partial(line_list, desk, self._selection(), self.with_hiv.isChecked()),
            ),
        ]

    def _build_form(self) -> QFormLayout:
        self.period = widgets.Choice(
            {
                "all": tr("All dates"),
                "today": tr("Today"),
                "week": tr("The last 7 days"),
                "month": tr("This month"),
                "last_month": tr("Last month"),
                "year": tr("This year"),
                "chosen": tr("Choose the dates"),
            }
        )
        self.start, self.end = (QDateEdit(QDate.currentDate().addDays(-days)) for days in (30, 0))
        for day in (self.start, self.end):
            day.setDisplayFormat("yyyy-MM-dd")
            day.setCalendarPopup(True)
            day.setKeyboardTracking(False)
            day.dateChanged.connect(self.refresh)
        self.site = widgets.Choice({"": tr("Every site")})
        self.by = widgets.Choice({"month": tr("By month"), "day": tr("By day")})
        self.overdue, self.with_hiv = QCheckBox(tr("Only those overdue")), QCheckBox(tr("Include HIV status"))
        for choice in (self.period, self.site, self.by):
            choice.chosen.connect(self.refresh)
        titles = {"period": tr("Dates"), "start": tr("From"), "end": tr("To"), "site": tr("Site"), "by": tr("Count")}
        self._controls: dict[str, QWidget] = {name: getattr(self, name) for name in (*titles, "overdue", "with_hiv")}
        form = QFormLayout(verticalSpacing=8)
        for name, title in titles.items():
            form.addRow(title, self._controls[name])
        for box in (self.overdue, self.with_hiv):
            box.toggled.connect(self.refresh)
            form.addRow(box)
        return form

    def _add_actions(self) -> None:
        def has_page() -> bool:
            return bool(self.table and self.table.page)

        self.action.add(
            Menu.FILE,
            Action(
                "print", tr("Print…"), lambda: self.sheet.print_out(), "Ctrl+P", "printer-outline", is_enabled=has_page
            ),
            Action(
                "save_pdf", tr("Save as PDF…"), lambda: self.sheet.save(), "Ctrl+S", "file-pdf-box", is_enabled=has_page
            ),
            Action(
                "save_csv",
                tr("Save as CSV…"),
                self._save_csv,
                "Ctrl+Shift+S",
                "file-delimited-outline",
                is_enabled=lambda: self.table,
            ),
        )

    def _selection(self) -> Selection:
        today = date.today()
        last_month = today.replace(day=1) - timedelta(days=1)
        start, end = {
            "all": ("", ""),
            "today": (today, today),
            "week": (today - timedelta(days=6), today),
            "month": (today.replace(day=1), today),
            "last_month": (last_month.replace(day=1), last_month),
            "year": (today.replace(month=1, day=1), today),
            "chosen": (self.start.date().toPython(), self.end.date().toPython()),
        }[self.period.value]
        return programme.select(self.session.desk, str(start), str(end), self.site.value)

    async def _make(self, report: Report) -> None:
        def with_page(make: Callable[[], Table]) -> tuple[Table, Page | None]:
            table = make()
            return table, table.page() if table.page else None

        try:
            self.table, page = await self.session.desk.run(with_page, report.maker())
        except UserError as error:
            self._say(str(error))
            return
        if page:
            self.sheet.show_page(page)
        else:
            rows = self.table.rows
            self.rows.fill([self.table.columns, *([str(cell) for cell in row] for row in rows[:_SHOWN_ROWS])])
            count = tr_n("{count:,} row.", "{count:,} rows.", len(rows))
            cut = tr("The first {count} are shown here, and the file has them all.", count=_SHOWN_ROWS)
            self._count.setText(f"{count} {cut}" if len(rows) > _SHOWN_ROWS else count)
        self._shown.setCurrentWidget(self._paper if page else self._grid)
        self.action.refresh()

    def _say(self, text: str) -> None:
        """Takes the report away, so that an outdated one cannot be printed."""
        self.table = None
        self.message.setText(text)
        self._shown.setCurrentWidget(self.message)
        self.action.refresh()

    def _follow_changes(self) -> None:
        desk = self.session.desk
        if self.isVisible() and self.table and not desk.screening.left and desk.people.revision != self._made_from:
            self.refresh()

    def _save_csv(self) -> None:
        if table := self.table:
            stem = self.sheet.page.name if table.page and self.sheet.page else "line-list"
            files.save_as(self, self.session, f"{stem}.csv", partial(lists.save, table))
