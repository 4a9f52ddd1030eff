"""Dark and calm. Colour only ever repeats what the text says."""

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from tbdesk.domain.triage import Outcome

BACKGROUND, SURFACE, RAISED, LINE = "#15181d", "#1c2027", "#282e38", "#39414e"
TEXT, QUIET, ACCENT, SELECTED = "#e4e8ee", "#9ba5b3", "#6db3f2", "#2b4766"
OUTCOME_COLOURS = {
    Outcome.TB: "#ff8a80",
    Outcome.REVIEW: "#f5c462",
    Outcome.NOT_SCREENED: "#bfb0f5",
    Outcome.NORMAL: "#84d2a4",
    None: QUIET,
}
LUNG_COLOURS = ("#4fc3f7", "#9ccc65")
LESION_COLOUR = "#ff7ad9"
RULER_COLOUR = "#ffe66d"

_STYLE = f"""
QWidget {{ font-size: 13px; }}
QLabel[role="title"] {{ font-size: 20px; font-weight: 600; }}
QLabel[role="strong"] {{ font-size: 15px; font-weight: 600; }}
QLabel[role="heading"] {{ color: {QUIET}; font-size: 11px; font-weight: 600; padding-top: 6px; }}
QLabel[role="quiet"] {{ color: {QUIET}; font-size: 12px; }}
QLabel[role="warning"] {{ color: {OUTCOME_COLOURS[Outcome.REVIEW]}; }}
QPushButton, QToolButton {{ background: {RAISED}; border: 1px solid {LINE}; border-radius: 4px; padding: 4px 6px; }}
QPushButton:hover, QToolButton:hover {{ border-color: {ACCENT}; }}
QPushButton:checked, QToolButton:checked {{ background: {SELECTED}; border-color: {ACCENT}; }}
QPushButton:disabled, QToolButton:disabled {{ background: {SURFACE}; border-color: {RAISED}; }}
QLineEdit, QPlainTextEdit, QListWidget {{ border: 1px solid {LINE}; border-radius: 4px; padding: 3px; }}
QLineEdit:focus, QPlainTextEdit:focus {{ border-color: {ACCENT}; }}
QListWidget::indicator, QCheckBox::indicator {{
    border: 1px solid {QUIET}; border-radius: 2px; width: 11px; height: 11px;
}}
QListWidget::indicator:checked, QCheckBox::indicator:checked {{ background: {ACCENT}; }}
QTableView {{ border: none; font-size: 12px; }}
QHeaderView::section {{ background: {BACKGROUND}; color: {QUIET}; border: none; padding: 4px 3px; font-size: 12px; }}
QTabWidget::pane {{ border: none; border-top: 1px solid {LINE}; }}
QTabBar::tab {{ color: {QUIET}; padding: 8px 12px; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {TEXT}; border-color: {ACCENT}; }}
QProgressBar {{ background: {RAISED}; border: none; max-height: 6px; }}
QProgressBar::chunk {{ background: {ACCENT}; }}
QStatusBar::item, QScrollArea {{ border: none; }}
"""


def apply_theme(app: QApplication) -> None:
    app.setStyle("Fusion")
    palette, role = QPalette(QColor(RAISED), QColor(BACKGROUND)), QPalette.ColorRole
    texts = (role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText)
    colours = {role.Base: SURFACE, role.Highlight: SELECTED, role.PlaceholderText: QUIET, role.ToolTipBase: RAISED}
    for part, colour in (colours | dict.fromkeys(texts, TEXT)).items():
        palette.setColor(part, QColor(colour))
    for part in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor("#69727f"))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)
