"""A grid of thumbnails, for labelling many studies at once."""

from functools import partial

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QDialog, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from tbdesk.desk.worklist.records import Row
from tbdesk.desk.worklist.thumbnails import Thumbnails
from tbdesk.domain.annotations import LESIONS
from tbdesk.domain.language import tr
from tbdesk.ui import icons, widgets
from tbdesk.ui.actions import Action, ActionSet
from tbdesk.ui.annotate.labeller import LABEL_KEYS, Labeller
from tbdesk.ui.session import Session
from tbdesk.ui.studies import lines
from tbdesk.ui.studies.rows import Index, RowModel, paint_thumbnail
from tbdesk.ui.theme import ACCENT, DEEP, LESION_COLOUR, QUIET, SELECTED, TEXT

_PICTURE_PX, _PAD_PX, _TEXT_PX = 202, 5, 18
_MOST_IN_SIGHT = 120


class _View(QListView):
    def keyboardSearch(self, search: str) -> None:
        """Letters give labels."""


class GridDialog(QDialog):
    """Shows the list as it was when the grid opened, so that no picture moves under the annotator's hand."""

    def __init__(self, parent: QWidget, session: Session, labeller: Labeller) -> None:
        super().__init__(parent)
        self._session, self._labeller = session, labeller
        self.setWindowTitle(tr("Label many at once"))
        self.model = RowModel(lambda row: lines.describe(session.desk, session.query, row, shows_label=True))
        self.view = _View(uniformItemSizes=True)
        self.view.setStyleSheet(f"QListView {{ background: {DEEP}; border: none; }}")
        self.view.setFlow(QListView.Flow.LeftToRight)
        self.view.setWrapping(True)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setSelectionRectVisible(True)
        self.view.setModel(self.model)
        side_px = round(_PICTURE_PX * parent.devicePixelRatioF())
        thumbnails = Thumbnails(session.desk, self.view.viewport().update, side_px, _MOST_IN_SIGHT)
        self.view.setItemDelegate(_Painter(self.model, thumbnails))
        self.status = widgets.label(role="strong", wrap=False)
        self.only_unlabelled = widgets.button(tr("Only unlabelled"), self._fill)
        self.only_unlabelled.setCheckable(True)
        self.action = ActionSet(self)
        self._add_actions()
        self.addActions(list(self.action.values()))
        labels = [widgets.action_button(self.action[name]) for name in (*labeller.task.labels, "unlabel")]
        undo = widgets.action_button(self.action["undo"])
        select_all = widgets.button(tr("Select all"), self.view.selectAll)
        hint = widgets.label(
            tr("Drag, or click with Shift or Ctrl, and then choose a label. Enter opens a study."), "quiet"
        )
        top = widgets.row(self.status, hint, self.only_unlabelled, select_all, undo, spacing=12)
        top.setStretch(1, 1)
        bottom = widgets.row(*labels, None, widgets.button(tr("Close"), self.reject))
        self.setLayout(widgets.column(top, self.view, bottom, margin=10, spacing=8))
        self.resize(parent.window().size() - QSize(24, 40))
        self.view.selectionModel().selectionChanged.connect(self._show_status)
        self.view.activated.connect(self._open)
        session.content_changed.connect(self._show_status)
        making = session.spawn(thumbnails.run())
        self.finished.connect(lambda: making.cancel())
        self.finished.connect(self.deleteLater)
        self._fill()

    @property
    def selected(self) -> list[Row]:
        return [self.model.rows[number] for number in self._positions()]

    def _add_actions(self) -> None:
        def offer(name: str, title: str, label: str, key: str, button: str) -> None:
            has_selection = self.view.selectionModel().hasSelection
            self.action.add(
                None, Action(name, title, partial(self._label, label), key, button=button, is_enabled=has_selection)
            )

        for (label, title), key in zip(self._labeller.task.labels.items(), LABEL_KEYS, strict=False):
            offer(label, tr(title), label, key, tr("{title} ({key})", title=tr(title), key=key))
        offer("unlabel", tr("Remove the label"), "", "Backspace", "")
        self.action.add(
            None,
            Action("undo", tr("Undo"), self._session.undo, "Ctrl+Z", "undo"),
            Action("redo", tr("Redo"), partial(self._session.undo, redo=True), "Ctrl+Y"),
        )

    def _positions(self) -> list[int]:
        return sorted(index.row() for index in self.view.selectionModel().selectedIndexes())

    def _fill(self) -> None:
        rows, hides = self._session.rows, self.only_unlabelled.isChecked()
        self.model.beginResetModel()
        self.model.rows = [row for row in rows if not (hides and self._labeller.label_of(row))]
        self.model.endResetModel()
        self.view.setCurrentIndex(self.model.index(0))
        self.view.setFocus()
        self._show_status()

    def _label(self, label: str) -> None:
        def move_on() -> None:
            rows = self.model.rows
            following = next((at for at in range(last + 1, len(rows)) if not self._labeller.label_of(rows[at])), None)
            if label:
                self.view.clearSelection()
                if following is not None:
                    flag = self.view.selectionModel().SelectionFlag.ClearAndSelect
                    self.view.selectionModel().setCurrentIndex(self.model.index(following), flag)

        last = self._positions()[-1]
        self._labeller.label(self, self.selected, label, move_on)

    def _open(self, index: Index) -> None:
        row = self.model.rows[index.row()]
        self.accept()
        if row in self._session.rows:
            self._session.select(self._session.rows.index(row))
        elif row.study:
            self._session.show_study(row.study.id)

    def _show_status(self) -> None:
        left = sum(not self._labeller.label_of(row) for row in self.model.rows)
        self.status.setText(
            tr("Selected: {count:,}. Without a label: {left:,}", count=len(self._positions()), left=left)
        )
        self.action.refresh()
        self.view.viewport().update()


class _Painter(QStyledItemDelegate):
    def __init__(self, model: RowModel, thumbnails: Thumbnails) -> None:
        super().__init__(model)
        self._model, self._thumbnails = model, thumbnails

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(_PICTURE_PX + 2 * _PAD_PX + 2, _PICTURE_PX + 2 * _PAD_PX + 2 * _TEXT_PX + 2)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, area = self._model.rows[index.row()], option.rect.adjusted(1, 1, -1, -1)
        line = self._model.describe(row)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(SELECTED))
            painter.setPen(QPen(QColor(ACCENT), 2))
            painter.drawRect(area.adjusted(1, 1, -1, -1))
        frame = QRect(area.left() + _PAD_PX, area.top() + _PAD_PX, _PICTURE_PX, _PICTURE_PX)
        paint_thumbnail(painter, frame, self._thumbnails.of(row), line.stand_in)
        name = QRect(frame.left(), frame.bottom() + 2, _PICTURE_PX, _TEXT_PX)
        painter.setPen(QColor(TEXT))
        painter.drawText(name, painter.fontMetrics().elidedText(line.name, Qt.TextElideMode.ElideMiddle, name.width()))
        label = name.translated(0, _TEXT_PX)
        painter.setPen(QColor(ACCENT if line.decision else QUIET))
        painter.drawText(label, line.decision.text if line.decision else tr("No label"))
        if row.field(LESIONS):
            painter.drawPixmap(label.right() - 16, label.top(), icons.pixmap("vector-rectangle", LESION_COLOUR, 16))
        painter.restore()
