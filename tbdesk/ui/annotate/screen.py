"""The Annotate screen: labels, lesions and lung masks."""

from functools import partial

from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.annotate.commands import LabelCommands
from tbdesk.ui.annotate.grid import GridDialog
from tbdesk.ui.annotate.labeller import LABEL_KEYS, Labeller
from tbdesk.ui.annotate.lesions import LesionPanel
from tbdesk.ui.annotate.panel import LabelPanel
from tbdesk.ui.screen import Shell
from tbdesk.ui.studies.pane import StudyScreen


class AnnotateScreen(StudyScreen):
    shows_labels = True

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.labeller = Labeller(self.session)
        self._add_label_actions()
        self.lesions = LesionPanel(self.session, self.pane, self.action)
        self._add_mask_actions()
        LabelCommands(self, self.session).add_to(self.action)
        actions = {**shell.action, **self.pane.action, **self.action}
        self.labels = LabelPanel(self.session, self.labeller, self.lesions, actions)
        self.set_panel(widgets.scrolling(self.labels))

    def leave(self) -> None:
        super().leave()
        self.pane.case.drawing.choose(-1)

    def _add_label_actions(self) -> None:
        session = self.session

        def has_study() -> bool:
            return session.current is not None

        self.action.add(
            Menu.LABEL,
            *(
                Action(f"label{number}", "", partial(self._label, number), key, is_enabled=has_study)
                for number, key in enumerate(LABEL_KEYS)
            ),
            Action(
                "unlabel",
                tr("Remove the label"),
                partial(self.labeller.label_selected, self, ""),
                "Backspace",
                "tag-off-outline",
                is_enabled=has_study,
            ),
            Action(
                "grid",
                tr("Label many at once…"),
                self._show_grid,
                "Ctrl+G",
                "view-grid-outline",
                is_enabled=lambda: session.rows,
            ),
        )
        for number in range(len(LABEL_KEYS)):
            self.action[f"label{number}"].setCheckable(True)

    def _add_mask_actions(self) -> None:
        resize, tool = self.pane.case.drawing.resize_brush, self.pane.tool_action
        self.action.add(
            Menu.LABEL,
            tool("brush", tr("Brush"), "B", "brush"),
            tool("eraser", tr("Eraser"), "E", "eraser"),
            Action("smaller", tr("Smaller brush"), partial(resize, 0.8), "[", "minus-circle-outline", repeats=True),
            Action("larger", tr("Larger brush"), partial(resize, 1.25), "]", "plus-circle-outline", repeats=True),
        )

    def _label(self, number: int) -> None:
        self.labeller.label_selected(self, list(self.labeller.task.labels)[number])
        self.labels.refresh()

    def _show_grid(self) -> None:
        self.session.leaving.emit()
        GridDialog(self, self.session, self.labeller).open()
