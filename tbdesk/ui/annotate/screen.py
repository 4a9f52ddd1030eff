"""The Annotate screen: labels, lesions and lung masks."""

from functools import partial

from tbdesk.domain.language import tr
from tbdesk.ui import widgets
from tbdesk.ui.actions import Action, Menu
from tbdesk.ui.annotate.commands import LabelCommands
from tbdesk.ui.annotate.panel import LABEL_KEYS, LabelPanel
from tbdesk.ui.screen import Shell
from tbdesk.ui.studies.pane import StudyScreen


class AnnotateScreen(StudyScreen):
    shows_labels = True

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._add_actions()
        LabelCommands(self, self.session).add_to(self.action)
        self.labels = LabelPanel(self.session, self.pane.case, {**shell.action, **self.pane.action, **self.action})
        self.set_panel(widgets.scrolling(self.labels))

    def _add_actions(self) -> None:
        session, drawing, tool = self.session, self.pane.case.drawing, self.pane.tool_action

        def has_study() -> bool:
            return session.current is not None

        self.action.add(
            Menu.LABEL,
            *(
                Action(f"label{number}", "", partial(self._label, number), key, is_enabled=has_study)
                for number, key in enumerate(LABEL_KEYS)
            ),
            Action(
                "unlabel", tr("Remove the label"), partial(session.record_label, ""), "Backspace", is_enabled=has_study
            ),
        )
        for number in range(len(LABEL_KEYS)):
            self.action[f"label{number}"].setCheckable(True)
        self.action.add(
            Menu.LABEL,
            tool("box", tr("Box"), "X", "vector-rectangle"),
            tool("polygon", tr("Polygon"), "P", "vector-polygon"),
            Action("close_polygon", tr("Close the polygon"), drawing.finish_polygon, "Ctrl+Return"),
            Action("delete_lesion", tr("Delete lesion"), self._delete_lesion, "Del", is_enabled=has_study),
        )
        self.action.add(
            Menu.LABEL,
            tool("brush", tr("Brush"), "B", "brush"),
            tool("eraser", tr("Eraser"), "E", "eraser"),
            Action("smaller", tr("Smaller brush"), partial(drawing.resize_brush, 0.8), "[", repeats=True),
            Action("larger", tr("Larger brush"), partial(drawing.resize_brush, 1.25), "]", repeats=True),
        )

    def _label(self, number: int) -> None:
        self.labels.press_label(number)

    def _delete_lesion(self) -> None:
        self.labels.delete_lesion()
