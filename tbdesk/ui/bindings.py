"""What each action does, and when it is available."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QTransform
from PySide6.QtWidgets import QMessageBox

from tbdesk import __version__
from tbdesk.domain.annotations import READING, READINGS
from tbdesk.domain.language import tr
from tbdesk.domain.triage import Outcome
from tbdesk.screening.calls import is_volume
from tbdesk.ui import dialogs
from tbdesk.ui.actions import LABEL_KEYS, MENUS, MODEL_PAGES, PRESET_KEYS, REPORTS, key_sheet
from tbdesk.ui.commands import Commands
from tbdesk.ui.viewer.drawing import TOOLS
from tbdesk.ui.wording import DISCLAIMER

if TYPE_CHECKING:
    from tbdesk.ui.window import MainWindow

_LAYERS = {"mask": "mask", "fill": "mask_filled", "heatmap": "heatmap", "text": "text"}
_ROOMY_PX = 1800  # Under this, two studies need the worklist's place.
_FAR = 10**9


class Bindings:
    def __init__(self, window: "MainWindow") -> None:
        self._window, self._session, self._case, self._actions = window, window.session, window.case, window.action
        for name, handler in self._handlers().items():
            self._actions[name].triggered.connect(lambda _=False, handler=handler: self._run(handler))
        for signal in (self._session.current_changed, self._session.content_changed, window.tabs.currentChanged):
            signal.connect(self.show_state)
        self.show_state()

    def show_state(self) -> None:
        window, session, actions = self._window, self._session, self._actions
        row, is_labelling = session.current, window.is_labelling
        # A slip of the finger must not clear a patient while labelling, nor label one while reading.
        for reading in READINGS:
            actions[reading].setEnabled(row is not None and not is_labelling)
            actions[reading].setChecked(bool(row and row.field(READING) == reading))
        for name in (*(f"label{number}" for number in range(len(LABEL_KEYS))), "unlabel", "delete_lesion"):
            actions[name].setEnabled(row is not None and is_labelling)
        for name in ("history", "erase_patient", "load_mask", "send_study"):
            actions[name].setEnabled(row is not None)
        for name, layer in _LAYERS.items():
            actions[name].setChecked(getattr(self._case.layers, layer))
        for tool in TOOLS:
            actions[tool].setChecked(tool == self._case.drawing.tool)
        actions["patient_report"].setEnabled(row is not None and not session.query.is_blind)
        actions["heatmap"].setEnabled(not session.query.is_blind)
        actions["blind"].setChecked(session.query.is_blind)
        actions["compare"].setChecked(self._case.is_comparing)
        actions["worklist"].setChecked(not window.worklist.isHidden())

    def _run(self, handler: Callable[[], object]) -> None:
        handler()
        self.show_state()

    def _handlers(self) -> dict[str, Callable[[], object]]:
        window, session, case = self._window, self._session, self._case
        commands = Commands(window, session)
        same_name = (
            *(
                "open_folder",
                "open_files",
                "import_patients",
                "import_labels",
                "import_folder",
                "load_mask",
                "export_results",
            ),
            *(
                "export_labels",
                "export_coco",
                "export_masks",
                "back_up",
                "restore",
                "erase_patient",
                "switch_reader",
                "settings",
                "selftest",
            ),
        )
        about = "\n\n".join(
            [
                " ".join(("tbdesk", __version__)),
                DISCLAIMER,
                tr("Workspace: {folder}").format(folder=session.desk.database.folder),
            ]
        )
        return {
            **{name: getattr(commands, name) for name in same_name},
            **{reading: partial(session.record_reading, reading) for reading in READINGS},
            **{f"label{number}": partial(window.labels.press_label, number) for number in range(len(LABEL_KEYS))},
            **{f"preset{number}": partial(window.presets.pick, number) for number in range(len(PRESET_KEYS))},
            **{f"tab{number}": partial(window.tabs.setCurrentIndex, number) for number in range(window.tabs.count())},
            **{name: partial(self._toggle_layer, layer) for name, layer in _LAYERS.items()},
            **{tool: partial(self._hold, tool) for tool in TOOLS},
            **{f"models{number}": partial(window.show_models, number) for number in range(len(MODEL_PAGES))},
            **{entry.name: partial(self._report, entry.name) for entry in MENUS[REPORTS] if entry},
            "merge_labels": partial(commands.import_labels, second_annotator=True),
            "export_shared": partial(commands.export_labels, de_identified=True),
            "history": commands.show_history,
            "pause": window.worklist.toggle_pause,
            "quit": window.close,
            "undo": session.undo,
            "redo": partial(session.undo, redo=True),
            "next": partial(session.step, 1),
            "previous": partial(session.step, -1),
            "search": window.worklist.search.setFocus,
            "unlabel": partial(session.record_label, ""),
            "blind": lambda: session.change_query(is_blind=not session.query.is_blind),
            "close_polygon": case.drawing.finish_polygon,
            "delete_lesion": window.labels.delete_lesion,
            "smaller": partial(case.drawing.resize_brush, 0.8),
            "larger": partial(case.drawing.resize_brush, 1.25),
            "compare": self._compare,
            "worklist": lambda: window.worklist.setVisible(window.worklist.isHidden()),
            "invert": self._invert,
            "filter": partial(window.view.cycle, window.view.filter),
            "planes": partial(window.view.cycle, window.view.planes),
            "slab": partial(window.view.cycle, window.view.slab),
            "rotate": lambda: case.active.active.turn(QTransform().rotate(90)),
            "flip_across": lambda: case.active.active.turn(QTransform.fromScale(-1, 1)),
            "flip_down": lambda: case.active.active.turn(QTransform.fromScale(1, -1)),
            "zoom_in": lambda: case.active.active.zoom_by(1.25),
            "zoom_out": lambda: case.active.active.zoom_by(0.8),
            "reset": self._reset,
            **{
                name: partial(self._step, up)
                for name, up in (("up", 1), ("down", -1), ("first", _FAR), ("last", -_FAR))
            },
            "keys": lambda: dialogs.show_keys(window, key_sheet(self._actions)),
            "about": lambda: dialogs.tell(window, about, QMessageBox.Icon.NoIcon).open(),
        }

    def _report(self, name: str) -> None:
        from tbdesk.ui.reports.preview import Reports  # Slow to load.

        getattr(Reports(self._window, self._session), name)()

    def _toggle_layer(self, layer: str) -> None:
        setattr(self._case.layers, layer, not getattr(self._case.layers, layer))
        self._case.refresh()

    def _hold(self, tool: str) -> None:
        drawing = self._case.drawing
        drawing.hold("window" if tool == drawing.tool else tool)
        self._case.layers.mask |= drawing.tool in ("brush", "eraser")
        if drawing.tool not in ("window", "ruler"):
            self._window.show_labels()
        self._case.viewer.active.setFocus()

    def _compare(self) -> None:
        self._case.compare(not self._case.is_comparing)
        if self._window.width() < _ROOMY_PX:
            self._window.worklist.setVisible(not self._case.is_comparing)

    def _invert(self) -> None:
        if viewing := self._case.active.viewing:
            viewing.is_inverted = not viewing.is_inverted
            self._case.refresh()

    def _reset(self) -> None:
        self._case.drawing.rulers.clear()
        self._case.active.reset()

    def _step(self, up: int) -> None:
        row, viewer = self._session.current, self._case.active
        # While a scan is still opening, an arrow must not run on to the next patient.
        has_slices = (
            viewer.viewing.shape[0] > 1
            if viewer.viewing
            else bool(row and is_volume(row.source) and row.outcome is not Outcome.NOT_SCREENED)
        )
        if has_slices:
            viewer.active.step(up)
        else:
            self._session.step(-up)
