"""The one table that feeds the menus, the keys, the buttons and the sheet of keys."""

from typing import NamedTuple

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from tbdesk.domain.language import tr

LABEL_KEYS = "ASDFGH"
MODEL_PAGES = {tr("Choose a model"): "Ctrl+M", tr("Train"): "Ctrl+T", tr("Evaluate"): "", tr("Calibrate"): ""}
REPORTS = tr("&Reports")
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
    tr("&File"): (
        Entry("open_folder", tr("Open folder…"), "Ctrl+O"),
        Entry("open_files", tr("Open files…"), "Ctrl+Shift+O"),
        Entry("pause", tr("Pause or resume screening"), "Ctrl+P"),
        None,
        Entry("import_patients", tr("Import patient facts…")),
        Entry("import_labels", tr("Import labels…")),
        Entry("import_folder", tr("Import labels from folder names…")),
        Entry("merge_labels", tr("Merge a second annotator's labels…")),
        Entry("load_mask", tr("Load a lung mask…")),
        None,
        Entry("export_results", tr("Export this list's results…"), "Ctrl+S"),
        Entry("export_labels", tr("Export labels…")),
        Entry("export_shared", tr("Export labels, de-identified…")),
        Entry("export_coco", tr("Export lesions as COCO…")),
        Entry("export_masks", tr("Export corrected masks…")),
        None,
        Entry("back_up", tr("Back up the workspace…")),
        Entry("restore", tr("Restore a backup…")),
        None,
        Entry("quit", tr("Quit"), "Ctrl+Q"),
    ),
    tr("&Edit"): (
        Entry("undo", tr("Undo"), "Ctrl+Z"),
        Entry("redo", tr("Redo"), "Ctrl+Shift+Z; Ctrl+Y"),
        Entry("history", tr("History of this study…"), "Ctrl+H", tr("History…")),
        Entry("erase_patient", tr("Delete this patient…")),
        None,
        Entry("switch_reader", tr("Switch reader…")),
        Entry("settings", tr("Settings…"), "Ctrl+,"),
    ),
    tr("&Case"): (
        Entry("refer", tr("Refer"), "R", checkable=True),
        Entry("clear", tr("Clear"), "C", checkable=True),
        Entry("retake", tr("Retake"), "T", checkable=True),
        None,
        Entry("next", tr("Next case"), "PgDown", repeats=True),
        Entry("previous", tr("Previous case"), "PgUp", repeats=True),
        Entry("search", tr("Search"), "Ctrl+F"),
        None,
        *(
            Entry(f"tab{number}", tr("{title} tab").format(title=title), f"F{number + 5}")
            for number, title in enumerate((tr("Triage"), tr("Patient"), tr("Label"), tr("View")))
        ),
    ),
    tr("&Label"): (
        *(Entry(f"label{number}", "", key, checkable=True) for number, key in enumerate(LABEL_KEYS)),
        Entry("unlabel", tr("Remove the label"), "Backspace"),
        Entry("blind", tr("Blind reading"), "Ctrl+B", tr("Blind reading"), checkable=True),
        None,
        Entry("box", tr("Box"), "X", checkable=True),
        Entry("polygon", tr("Polygon"), "P", checkable=True),
        Entry("close_polygon", tr("Close the polygon"), "Ctrl+Return"),
        Entry("delete_lesion", tr("Delete lesion"), "Del"),
        None,
        Entry("brush", tr("Brush"), "B", checkable=True),
        Entry("eraser", tr("Eraser"), "E", checkable=True),
        Entry("smaller", tr("Smaller brush"), "[", tr("Smaller ["), repeats=True),
        Entry("larger", tr("Larger brush"), "]", tr("Larger ]"), repeats=True),
    ),
    tr("&View"): (
        Entry("mask", tr("Lungs"), "M", checkable=True),
        Entry("fill", tr("Fill lungs"), "N", checkable=True),
        Entry("heatmap", tr("Heatmap"), "O", checkable=True),
        Entry("text", tr("Corner text"), "U", checkable=True),
        Entry("compare", tr("Earlier study"), "K", checkable=True),
        Entry("worklist", tr("Worklist"), "F9", checkable=True),
        None,
        Entry("window", tr("Window tool"), "Esc; W", checkable=True),
        Entry("ruler", tr("Ruler"), "L", checkable=True),
        None,
        Entry("invert", tr("Invert"), "I"),
        Entry("filter", tr("Next filter"), "Q"),
        Entry("rotate", tr("Rotate"), "Ctrl+R"),
        Entry("flip_across", tr("Flip left and right"), "Shift+H", tr("Flip ↔")),
        Entry("flip_down", tr("Flip up and down"), "Shift+V", tr("Flip ↕")),
        Entry("zoom_in", tr("Zoom in"), "+; =", repeats=True),
        Entry("zoom_out", tr("Zoom out"), "-", repeats=True),
        Entry("reset", tr("Reset"), "Space", tr("Reset")),
        None,
        Entry("planes", tr("Next plane, or all three"), "V"),
        Entry("slab", tr("Next slab: MIP, MinIP, none"), "J"),
        Entry("up", tr("Slice up, or previous case"), "Up", repeats=True),
        Entry("down", tr("Slice down, or next case"), "Down", repeats=True),
        Entry("first", tr("Top slice, or first case"), "Home"),
        Entry("last", tr("Bottom slice, or last case"), "End"),
    ),
    REPORTS: (
        Entry("patient_report", tr("This patient's report…"), "Ctrl+Shift+P"),
        Entry("referral_list", tr("Referral list from this list…")),
        Entry("summary_by_day", tr("Programme summary by day…")),
        Entry("summary_by_month", tr("Programme summary by month…")),
        None,
        Entry("save_pdfs", tr("Save this list's reports as PDF…")),
        Entry("save_dicoms", tr("Save this list's results as DICOM…")),
        None,
        Entry("send_study", tr("Send this result to the PACS")),
        Entry("send_list", tr("Send this list's results to the PACS…")),
    ),
    tr("&Models"): tuple(
        Entry(f"models{number}", f"{title}…", key) for number, (title, key) in enumerate(MODEL_PAGES.items())
    ),
    tr("&Help"): (
        Entry("keys", tr("Keys"), "F1"),
        Entry("selftest", tr("Self-test")),
        Entry("about", tr("About tbdesk")),
    ),
}
_UNLISTED = tuple(
    Entry(f"preset{number}", tr("Window preset {key}").format(key=key), key) for number, key in enumerate(PRESET_KEYS)
)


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
    return [*keys, (tr("View"), "1 to 9", tr("Window presets"))]


def _action(window: QMainWindow, entry: Entry) -> QAction:
    action = QAction(entry.title, window, checkable=entry.checkable, autoRepeat=entry.repeats)
    action.setShortcuts([QKeySequence(key) for key in entry.key.split("; ") if key])
    action.setIconText(entry.button or (f"{entry.title} ({entry.key})" if 0 < len(entry.key) < 4 else entry.title))
    action.setToolTip(f"{entry.title} ({entry.key})" if entry.key and entry.title else entry.title)
    return action
