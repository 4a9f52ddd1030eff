"""The annotator's panel: progress, labels, doubts, the note, lesions and the mask tools."""

from collections.abc import Mapping

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QProgressBar, QWidget

from tbdesk.desk.labelling.opinions import other_labels
from tbdesk.desk.worklist.lists import Scope, in_scope
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.annotations import NOTE
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.tasks import LABELLED_TASKS
from tbdesk.ui import widgets
from tbdesk.ui.actions import with_key
from tbdesk.ui.annotate.labeller import LABEL_KEYS, Labeller
from tbdesk.ui.annotate.lesions import LesionPanel, button_text, compact
from tbdesk.ui.layouts import two_columns
from tbdesk.ui.session import Session

_NOTE_PAUSE_MS = 800
_COUNT_PAUSE_MS = 200


class NoteEdit(QPlainTextEdit):
    """Saves when typing pauses, to the study that it was showing."""

    def __init__(self, session: Session) -> None:
        super().__init__(placeholderText=tr("Note"), tabChangesFocus=True)
        self._session = session
        self._row: Row | None = None
        self._pause = QTimer(self, singleShot=True, interval=_NOTE_PAUSE_MS)
        self._pause.timeout.connect(self._save)
        self.setFixedHeight(40)
        self.textChanged.connect(self._pause.start)
        session.leaving.connect(self._save)
        session.current_changed.connect(self.clearFocus)
        session.current_changed.connect(self._show)
        session.content_changed.connect(self._show)

    def _show(self) -> None:
        is_same_row, self._row = self._row is self._session.current, self._session.current
        stored = self._row.field(NOTE) if self._row else ""
        if not (is_same_row and self.document().isModified()) and stored != self.toPlainText().strip():
            self.setPlainText(stored)
            self.document().setModified(False)

    def _save(self) -> None:
        # A note that cannot be saved stays in the box, to be tried again.
        if (
            self.document().isModified()
            and self._row
            and self._session.set_field(NOTE, self.toPlainText().strip(), self._row)
        ):
            self.document().setModified(False)


class Progress(QWidget):
    """How much of the list is labelled, and how long the rest will take."""

    def __init__(self, session: Session, labeller: Labeller) -> None:
        super().__init__()
        self._session, self._labeller = session, labeller
        self.count, self.pace = widgets.label(role="strong"), widgets.label(role="quiet")
        self.bar = QProgressBar(textVisible=False)
        self.setLayout(widgets.column(self.count, self.bar, self.pace, spacing=3))
        # Counting a long list must not delay the next film.
        self._counting = QTimer(self, singleShot=True, interval=_COUNT_PAUSE_MS)
        self._counting.timeout.connect(self.refresh)
        session.rows_changed.connect(self._count_soon)
        session.content_changed.connect(self._count_soon)

    def refresh(self) -> None:
        session, labeller = self._session, self._labeller
        rows = in_scope(session.desk, session.query)
        if session.query.scope is Scope.CHECK_THESE:
            doubted = len(labeller.critic.check_these(rows))
            self.count.setText(tr_n("{count:,} label is in doubt", "{count:,} labels are in doubt", doubted))
            self.pace.setText(tr("Label a study again to settle it."))
            self.bar.hide()
            return
        done = sum(map(bool, map(labeller.label_of, rows)))
        self.count.setText(tr("{done:,} done, {left:,} left", done=done, left=len(rows) - done))
        self.bar.setRange(0, max(len(rows), 1))
        self.bar.setValue(done)
        self.bar.show()
        self.pace.setText(_pace_text(labeller.pace.per_hour, len(rows) - done))

    def _count_soon(self) -> None:
        if self.isVisible() and not self._counting.isActive():
            self._counting.start()


def _pace_text(per_hour: float | None, left: int) -> str:
    if per_hour is None:
        return tr("Your pace shows after a few labels.")
    if not left:
        return tr("{pace:,.0f} an hour", pace=per_hour)
    hours, minutes = divmod(max(round(60 * left / per_hour), 1), 60)
    if hours:
        return tr("{pace:,.0f} an hour: {hours} h {minutes} min to go", pace=per_hour, hours=hours, minutes=minutes)
    return tr("{pace:,.0f} an hour: {minutes} min to go", pace=per_hour, minutes=minutes)


class LabelPanel(QWidget):
    def __init__(
        self, session: Session, labeller: Labeller, lesions: LesionPanel, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._session, self._labeller, self.lesions = session, labeller, lesions
        self._label_actions = [actions[f"label{number}"] for number in range(len(LABEL_KEYS))]
        self._buttons = [compact(widgets.action_button(action)) for action in self._label_actions]
        self.task = widgets.Choice({name: tr(task.title) for name, task in LABELLED_TASKS.items()})
        self.task.setAccessibleName(tr("What is being labelled"))
        self.task.chosen.connect(lambda task: session.change_query(task=task))
        self.progress = Progress(session, labeller)
        self.doubt, self.others = widgets.label(), widgets.label(role="quiet")
        self._doubt_card = widgets.card(self.doubt, role="alert", margin=6)
        self.note = NoteEdit(session)

        def titled(title: str, *names: str) -> widgets.Part:
            buttons = (widgets.icon_button(actions[name]) for name in names)
            return widgets.row(widgets.heading(title), None, *buttons, spacing=2)

        top = widgets.row(self.task, *(widgets.icon_button(actions[name]) for name in ("grid", "blind")), spacing=2)
        top.setStretch(0, 1)
        layout = widgets.column(
            top,
            self.progress,
            titled(tr("Label"), "unlabel", "undo", "redo", "history"),
            two_columns(self._buttons, 4),
            self._doubt_card,
            self.others,
            self.note,
            lesions,
            titled(tr("Lung mask"), "brush", "eraser", "smaller", "larger"),
            margin=10,
            spacing=5,
        )
        layout.setStretchFactor(lesions, 1)
        self.setLayout(layout)
        session.current_changed.connect(self.refresh)
        session.content_changed.connect(self.refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()
        self.progress.refresh()
        self.lesions.refresh()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        row, study, labeller = self._session.current, self._session.study, self._labeller
        labels = list(labeller.task.labels.items())
        self.task.show_value(labeller.task.name)
        for number, (action, button) in enumerate(zip(self._label_actions, self._buttons, strict=True)):
            action.setVisible(number < len(labels))
            button.setVisible(number < len(labels))
            if number < len(labels):
                label, title = labels[number]
                action.setText(tr(title))
                action.setIconText(button_text(tr(title), f"({LABEL_KEYS[number]})"))
                action.setToolTip(with_key(tr(title), action))
                action.setChecked(bool(row and labeller.label_of(row) == label))
        doubts = labeller.critic.open_doubts(study) if study and study.fields else []
        self.doubt.setText("\n".join(doubt.text for doubt in doubts))
        self._doubt_card.setVisible(bool(doubts))
        widgets.show_text(self.others, self._others_text(study) if study and not doubts else "")
        self.note.setEnabled(row is not None)

    def _others_text(self, study: Study) -> str:
        task = self._labeller.task
        others = {} if self._session.query.is_blind else other_labels(study.fields, task.name)
        return "\n".join(
            tr(
                "{annotator} labelled it {label}",
                annotator=name or tr("Another annotator"),
                label=tr(task.labels.get(label, label)),
            )
            for name, label in others.items()
        )
