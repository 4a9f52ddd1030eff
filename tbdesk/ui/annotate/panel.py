"""Labels, the note, lesions and the mask tools."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QListWidget, QPlainTextEdit, QWidget

from tbdesk.desk.worklist.lists import Critic
from tbdesk.desk.worklist.records import Row
from tbdesk.desk.worklist.viewing import AXIAL
from tbdesk.domain.annotations import LESION_KINDS, LESIONS, NOTE, TASK_TITLES, TASKS, label_field, pack
from tbdesk.domain.language import tr
from tbdesk.screening.calls import is_volume
from tbdesk.ui import widgets
from tbdesk.ui.session import Session
from tbdesk.ui.studies.case import CasePanel
from tbdesk.ui.wording import WORDS, titles

LABEL_KEYS = "ASDFGH"
_NOTE_PAUSE_MS = 800


class NoteEdit(QPlainTextEdit):
    """Saves when typing pauses, to the study that it was showing."""

    def __init__(self, session: Session) -> None:
        super().__init__(placeholderText=tr("Note"), tabChangesFocus=True)
        self._session = session
        self._row: Row | None = None
        self._pause = QTimer(self, singleShot=True, interval=_NOTE_PAUSE_MS)
        self._pause.timeout.connect(self._save)
        self.setFixedHeight(52)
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


class LabelPanel(QWidget):
    def __init__(self, session: Session, case: CasePanel, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, self._case = session, case
        self._label_actions = [actions[f"label{number}"] for number in range(len(LABEL_KEYS))]
        self._buttons = [widgets.action_button(action) for action in self._label_actions]
        self.task = widgets.Choice(titles(TASK_TITLES))
        self.task.chosen.connect(lambda task: session.change_query(task=task))
        self.doubt = widgets.label(role="warning")
        self.note = NoteEdit(session)
        self.kind = widgets.Choice({kind: WORDS[kind] for kind in LESION_KINDS})
        self.kind.chosen.connect(self._choose_kind)
        self.lesions = QListWidget()
        self.lesions.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.lesions.setFixedHeight(66)
        self.lesions.currentRowChanged.connect(self._choose_lesion)
        self._listed: object = None
        grid = QGridLayout()
        grid.setSpacing(5)
        for number, button in enumerate(self._buttons):
            grid.addWidget(button, *divmod(number, 2))

        def buttons(*names: str) -> widgets.Part:
            return widgets.row(*(widgets.action_button(actions[name]) for name in names))

        self.setLayout(
            widgets.column(
                widgets.row(self.task, widgets.action_button(actions["blind"])),
                grid,
                self.doubt,
                self.note,
                widgets.heading(tr("Lesions")),
                widgets.row(self.kind, buttons("box", "polygon")),
                self.lesions,
                buttons("delete_lesion"),
                widgets.heading(tr("Lung mask")),
                buttons("brush", "eraser"),
                buttons("smaller", "larger"),
                widgets.heading(tr("Changes")),
                buttons("undo", "redo", "history"),
                None,
                margin=10,
            )
        )
        session.current_changed.connect(self._show)
        session.content_changed.connect(self._show)
        self._show()

    def press_label(self, number: int) -> None:
        self._session.record_label(list(TASKS[self._session.query.task])[number])
        self._show()

    def delete_lesion(self) -> None:
        """The chosen one, or else the last that was drawn."""
        if lesions := list(self._case.drawing.lesions):
            del lesions[self.lesions.currentRow()]
            self._session.set_field(LESIONS, pack(lesions))

    def _choose_kind(self, kind: str) -> None:
        drawing, index = self._case.drawing, self.lesions.currentRow()
        drawing.kind = kind
        if index >= 0:
            self._session.set_field(
                LESIONS,
                pack(
                    lesion._replace(kind=kind) if number == index else lesion
                    for number, lesion in enumerate(drawing.lesions)
                ),
            )

    def _choose_lesion(self, index: int) -> None:
        self._case.drawing.chosen = index
        if index >= 0 and (viewing := self._case.viewer.viewing):
            viewing.go_to(AXIAL, self._case.drawing.lesions[index].slice)
        self._case.refresh()

    def _show(self) -> None:
        session, row, study = self._session, self._session.current, self._session.study
        task = session.query.task
        labels = list(titles(TASKS[task]).items())
        for number, (action, button) in enumerate(zip(self._label_actions, self._buttons, strict=True)):
            action.setVisible(number < len(labels))
            button.setVisible(number < len(labels))
            if number < len(labels):
                action.setText(labels[number][1])
                action.setIconText(f"{labels[number][1].replace('abnormality', 'abnormal')} ({LABEL_KEYS[number]})")
                action.setChecked(bool(row and row.field(label_field(task)) == labels[number][0]))
        doubt = Critic(session.desk, task).objection(study) if study and not session.query.is_blind else None
        widgets.show_text(self.doubt, doubt[1] if doubt else "")
        self.note.setEnabled(row is not None)
        lesions = self._case.drawing.lesions
        if self._listed != (row, lesions):
            self._listed = row, list(lesions)
            self.lesions.setCurrentRow(-1)
            self.lesions.clear()
            is_scan = bool(row and is_volume(row.source))
            self.lesions.addItems(
                [
                    f"{lesion.kind}, {tr('polygon') if len(lesion.points) > 2 else tr('box')}"
                    + tr(", slice {slice}").format(slice=lesion.slice + 1) * is_scan
                    for lesion in lesions
                ]
            )
