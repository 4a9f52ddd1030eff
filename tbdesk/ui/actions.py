"""The one table that feeds the menus, the keys, the buttons and the sheet of keys."""

from typing import NamedTuple

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

LABEL_KEYS = "ASDFGH"
MODEL_PAGES = {"Choose a model": "Ctrl+M", "Train": "Ctrl+T", "Evaluate": "", "Calibrate": ""}
PRESET_KEYS = "123456789"


class Entry(NamedTuple):
    name: str
    title: str
    key: str = ""
    button: str = ""
    """The text on a button, where the title is too long."""
    checkable: bool = False
    repeats: bool = False
    """Whether holding the key repeats it. A held key must never clear or label one patient after another."""


MENUS: dict[str, tuple[Entry | None, ...]] = {
    "&File": (
        Entry("open_folder", "Open folder…", "Ctrl+O"),
        Entry("open_files", "Open files…", "Ctrl+Shift+O"),
        Entry("pause", "Pause or resume screening", "Ctrl+P"),
        None,
        Entry("import_patients", "Import patient facts…"),
        Entry("import_labels", "Import labels…"),
        Entry("import_folder", "Import labels from folder names…"),
        Entry("merge_labels", "Merge a second annotator's labels…"),
        Entry("load_mask", "Load a lung mask…"),
        None,
        Entry("export_results", "Export this list's results…", "Ctrl+S"),
        Entry("export_labels", "Export labels…"),
        Entry("export_shared", "Export labels, de-identified…"),
        Entry("export_coco", "Export lesions as COCO…"),
        Entry("export_masks", "Export corrected masks…"),
        None,
        Entry("back_up", "Back up the workspace…"),
        Entry("restore", "Restore a backup…"),
        None,
        Entry("quit", "Quit", "Ctrl+Q"),
    ),
    "&Edit": (
        Entry("undo", "Undo", "Ctrl+Z"),
        Entry("redo", "Redo", "Ctrl+Shift+Z; Ctrl+Y"),
        Entry("history", "History of this study…", "Ctrl+H", "History…"),
        Entry("erase_patient", "Delete this patient…"),
        None,
        Entry("switch_reader", "Switch reader…"),
        Entry("set_prevalence", "Prevalence at this clinic…"),
    ),
    "&Case": (
        Entry("refer", "Refer", "R", checkable=True),
        Entry("clear", "Clear", "C", checkable=True),
        Entry("retake", "Retake", "T", checkable=True),
        None,
        Entry("next", "Next case", "PgDown", repeats=True),
        Entry("previous", "Previous case", "PgUp", repeats=True),
        Entry("search", "Search", "Ctrl+F"),
        None,
        *(
            Entry(f"tab{number}", f"{title} tab", f"F{number + 5}")
            for number, title in enumerate(("Triage", "Patient", "Label", "View"))
        ),
    ),
    "&Label": (
        *(Entry(f"label{number}", "", key, checkable=True) for number, key in enumerate(LABEL_KEYS)),
        Entry("unlabel", "Remove the label", "Backspace"),
        Entry("blind", "Blind reading", "Ctrl+B", "Blind reading", checkable=True),
        None,
        Entry("box", "Box", "X", checkable=True),
        Entry("polygon", "Polygon", "P", checkable=True),
        Entry("close_polygon", "Close the polygon", "Ctrl+Return"),
        Entry("delete_lesion", "Delete lesion", "Del"),
        None,
        Entry("brush", "Brush", "B", checkable=True),
        Entry("eraser", "Eraser", "E", checkable=True),
        Entry("smaller", "Smaller brush", "[", "Smaller [", repeats=True),
        Entry("larger", "Larger brush", "]", "Larger ]", repeats=True),
    ),
    "&View": (
        Entry("mask", "Lungs", "M", checkable=True),
        Entry("fill", "Fill lungs", "N", checkable=True),
        Entry("heatmap", "Heatmap", "O", checkable=True),
        Entry("text", "Corner text", "U", checkable=True),
        Entry("compare", "Earlier study", "K", checkable=True),
        Entry("worklist", "Worklist", "F9", checkable=True),
        None,
        Entry("window", "Window tool", "Esc; W", checkable=True),
        Entry("ruler", "Ruler", "L", checkable=True),
        None,
        Entry("invert", "Invert", "I"),
        Entry("filter", "Next filter", "Q"),
        Entry("rotate", "Rotate", "Ctrl+R"),
        Entry("flip_across", "Flip left and right", "Shift+H", "Flip ↔"),
        Entry("flip_down", "Flip up and down", "Shift+V", "Flip ↕"),
        Entry("zoom_in", "Zoom in", "+; =", repeats=True),
        Entry("zoom_out", "Zoom out", "-", repeats=True),
        Entry("reset", "Reset", "Space", "Reset"),
        None,
        Entry("planes", "Next plane, or all three", "V"),
        Entry("slab", "Next slab: MIP, MinIP, none", "J"),
        Entry("up", "Slice up, or previous case", "Up", repeats=True),
        Entry("down", "Slice down, or next case", "Down", repeats=True),
        Entry("first", "Top slice, or first case", "Home"),
        Entry("last", "Bottom slice, or last case", "End"),
    ),
    "&Models": tuple(
        Entry(f"models{number}", f"{title}…", key) for number, (title, key) in enumerate(MODEL_PAGES.items())
    ),
    "&Help": (Entry("keys", "Keys", "F1"), Entry("about", "About tbdesk")),
}
_UNLISTED = tuple(Entry(f"preset{number}", f"Window preset {key}", key) for number, key in enumerate(PRESET_KEYS))


def build_actions(window: QMainWindow) -> dict[str, QAction]:
    actions = {
        entry.name: _action(window, entry) for entries in (*MENUS.values(), _UNLISTED) for entry in entries if entry
    }
    window.addActions(list(actions.values()))
    for title, entries in MENUS.items():
        menu: QMenu = window.menuBar().addMenu(title)
        for entry in entries:
            if entry:
                menu.addAction(actions[entry.name])
            else:
                menu.addSeparator()
    return actions


def key_sheet(actions: dict[str, QAction]) -> list[tuple[str, str, str]]:
    listed = [(title, entry) for title, entries in MENUS.items() for entry in entries if entry and entry.key]
    keys = [
        (title.replace("&", ""), entry.key.replace(";", " or"), actions[entry.name].text())
        for title, entry in listed
        if actions[entry.name].isVisible()
    ]
    return [*keys, ("View", "1 to 9", "Window presets")]


def _action(window: QMainWindow, entry: Entry) -> QAction:
    action = QAction(entry.title, window, checkable=entry.checkable, autoRepeat=entry.repeats)
    action.setShortcuts([QKeySequence(key) for key in entry.key.split("; ") if key])
    action.setIconText(entry.button or (f"{entry.title} ({entry.key})" if 0 < len(entry.key) < 4 else entry.title))
    action.setToolTip(f"{entry.title} ({entry.key})" if entry.key and entry.title else entry.title)
    return action
