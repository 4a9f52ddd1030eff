"""Dark and calm, so that the film is the brightest thing in the room. Colour only ever repeats what the text says."""

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

from tbdesk.domain.resources import RESOURCES
from tbdesk.domain.triage import Outcome

DEEP, BACKGROUND, SURFACE, RAISED, LINE = "#0d1014", "#14181e", "#1b2028", "#272e39", "#363f4d"
TEXT, QUIET, DISABLED = "#e7ebf1", "#9da8b7", "#667080"
ACCENT, SELECTED, PRIMARY = "#6db3f2", "#23405f", "#2b6cb0"
DANGER, WARNING, GOOD = "#ff8a80", "#f5c462", "#84d2a4"
OUTCOME_COLOURS = {
    Outcome.TB: DANGER,
    Outcome.REVIEW: WARNING,
    Outcome.NOT_SCREENED: "#bfb0f5",
    Outcome.NORMAL: GOOD,
    None: QUIET,
}
LUNG_COLOURS = ("#4fc3f7", "#9ccc65")
SCAN_LESION_COLOURS = ("#ffe66d", "#ff8a50")
LESION_COLOUR = "#ff7ad9"
RULER_COLOUR = "#ffe66d"
FINDING_COLOUR = "#ffb454"
_KIND_COLOURS = {"cavity": "#ff8fa3", "nodule": "#f3e37c", "effusion": "#82b8ff", "pneumothorax": "#c7a6ff"}
HEART_COLOUR = "#7fdbda"
_CONTROLS = (RESOURCES / "controls").as_posix()
_FAMILIES = ["Segoe UI", "Noto Sans", "DejaVu Sans"]

_STYLE = f"""
QLabel[role="title"] {{ font-size: 20px; font-weight: 600; }}
QLabel[role="strong"] {{ font-size: 15px; font-weight: 600; }}
QLabel[role="heading"] {{ color: {QUIET}; font-size: 11px; font-weight: 600; padding-top: 6px; }}
QLabel[role="quiet"] {{ color: {QUIET}; font-size: 12px; }}
QLabel[role="small"] {{ color: {QUIET}; font-size: 10px; }}
QLabel[role="warning"] {{ color: {WARNING}; }}
QLabel[role="danger"] {{ color: {DANGER}; }}
QFrame[role="card"] {{ background: {SURFACE}; border: 1px solid {RAISED}; border-radius: 8px; }}
QFrame[role="bar"] {{ background: {DEEP}; }}
QFrame[role="alert"] {{ background: #33290f; border: 1px solid #6b5420; border-radius: 6px; }}

QPushButton, QToolButton {{ background: {RAISED}; border: 1px solid {LINE}; border-radius: 6px; padding: 5px 10px; }}
QToolButton {{ padding: 4px 6px; }}
QToolButton::menu-indicator {{ image: none; }}
QPushButton[role="primary"], QToolButton[role="primary"], QPushButton:default {{
    background: {PRIMARY}; border-color: {PRIMARY}; color: white;
}}
QPushButton[role="flat"], QToolButton[role="flat"] {{ background: transparent; border-color: transparent; }}
QToolButton[role="flat"] {{ padding: 3px; }}
QPushButton[role="link"] {{
    background: transparent; border-color: transparent; color: {ACCENT}; font-size: 12px; padding: 1px 3px;
}}
QPushButton[role="link"]:disabled {{ background: transparent; border-color: transparent; color: {DISABLED}; }}
QPushButton[role="link"]:focus {{ border-color: {TEXT}; }}
QPushButton:hover, QToolButton:hover {{ border-color: {ACCENT}; }}
QPushButton:checked, QToolButton:checked {{ background: {SELECTED}; border-color: {ACCENT}; }}
QToolButton[role="flat"]:checked {{ border-color: {SELECTED}; }}
QPushButton:focus, QToolButton:focus, QToolButton[role="flat"]:focus {{ border-color: {TEXT}; outline: none; }}
QPushButton:disabled, QToolButton:disabled {{ background: {SURFACE}; border-color: {RAISED}; color: {DISABLED}; }}
QPushButton[role="flat"]:disabled, QToolButton[role="flat"]:disabled {{
    background: transparent; border-color: transparent;
}}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QDialogButtonBox QPushButton {{ min-width: 64px; padding: 6px 14px; }}

QLineEdit, QPlainTextEdit, QListWidget {{
    background: {SURFACE}; border: 1px solid {LINE}; border-radius: 6px; padding: 4px;
}}
QLineEdit:focus, QPlainTextEdit:focus, QListWidget:focus {{ border-color: {ACCENT}; }}
QAbstractSpinBox QLineEdit, QComboBox QLineEdit {{ border: none; padding: 0; background: transparent; }}
QComboBox, QAbstractSpinBox {{
    background: {SURFACE}; border: 1px solid {LINE}; border-radius: 6px; padding: 4px 6px; min-height: 19px;
}}
QComboBox {{ background: {RAISED}; combobox-popup: 0; }}
QComboBox:hover, QComboBox:focus, QAbstractSpinBox:focus {{ border-color: {ACCENT}; }}
QComboBox:disabled, QAbstractSpinBox:disabled, QLineEdit:disabled {{
    background: {BACKGROUND}; border-color: {RAISED}; color: {DISABLED};
}}
QComboBox QAbstractItemView {{ background: {RAISED}; border: 1px solid {LINE}; outline: none; }}
QComboBox::drop-down, QDateEdit::drop-down, QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{
    border: none; width: 20px;
}}
QComboBox::down-arrow, QAbstractSpinBox::down-arrow {{ image: url("{_CONTROLS}/down.png"); }}
QAbstractSpinBox::up-arrow {{ image: url("{_CONTROLS}/up.png"); }}
QListWidget::indicator, QCheckBox::indicator, QRadioButton::indicator {{
    border: 1px solid {QUIET}; border-radius: 3px; width: 13px; height: 13px;
}}
QRadioButton::indicator {{ border-radius: 8px; width: 14px; height: 14px; }}
QListWidget::indicator:checked, QCheckBox::indicator:checked, QRadioButton::indicator:checked {{
    background: {ACCENT}; border-color: {ACCENT};
}}
QListWidget::indicator:checked, QCheckBox::indicator:checked {{ image: url("{_CONTROLS}/tick.png"); }}
QCheckBox:focus, QRadioButton:focus {{ color: {ACCENT}; }}

QTableView {{ border: none; outline: none; }}
QHeaderView {{ background: {BACKGROUND}; }}
QHeaderView::section {{
    background: {BACKGROUND}; color: {QUIET}; border: none; border-bottom: 1px solid {LINE};
    padding: 5px 3px; font-size: 12px;
}}
QTabWidget::pane {{ border: none; border-top: 1px solid {LINE}; }}
QTabBar::tab {{ color: {QUIET}; padding: 8px 14px; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {TEXT}; border-color: {ACCENT}; }}
QProgressBar {{ background: {RAISED}; border: none; border-radius: 2px; max-height: 5px; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 2px; }}
QScrollArea {{ border: none; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: #4a5566; border-radius: 3px; margin: 2px; min-height: 28px; min-width: 6px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; min-height: 6px; }}
QScrollBar::handle:hover {{ background: {QUIET}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
QSplitter::handle {{ background: {RAISED}; }}
QToolTip {{ background: {RAISED}; color: {TEXT}; border: 1px solid {LINE}; padding: 4px; }}

QMenuBar {{ background: transparent; }}
QMenuBar::item {{ padding: 4px 8px; border-radius: 4px; background: transparent; }}
QMenuBar::item:selected {{ background: {RAISED}; }}
#top, #rail {{ background: {DEEP}; }}
#rail QToolButton {{
    background: transparent; border: 1px solid transparent; border-radius: 8px; color: {QUIET}; padding: 7px 0 5px 0;
}}
#rail QToolButton:hover {{ background: {SURFACE}; color: {TEXT}; }}
#rail QToolButton:checked {{ background: {SELECTED}; color: {TEXT}; }}
#rail QToolButton:focus {{ border-color: {TEXT}; }}
#top QPushButton, #top QToolButton {{ padding: 2px 6px; font-size: 12px; }}
"""


def finding_colour(kind: str) -> str:
    """Outlines often overlap, so each kind has a colour of its own."""
    return _KIND_COLOURS.get(kind, FINDING_COLOUR)


def apply_theme(app: QApplication) -> None:
    app.setStyle("Fusion")
    font = QFont(_FAMILIES)
    font.setPixelSize(13)
    app.setFont(font)
    palette, role = QPalette(QColor(RAISED), QColor(BACKGROUND)), QPalette.ColorRole
    texts = (role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText)
    colours = {
        role.Base: SURFACE,
        role.AlternateBase: BACKGROUND,
        role.Highlight: SELECTED,
        role.PlaceholderText: QUIET,
        role.ToolTipBase: RAISED,
        role.Link: ACCENT,
    }
    for part, colour in (colours | dict.fromkeys(texts, TEXT)).items():
        palette.setColor(part, QColor(colour))
    for part in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor(DISABLED))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)
