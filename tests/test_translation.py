"""A made-up language, from the template to the window."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIST_TEXTS = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import *
from PySide6.QtGui import QAction
from tbdesk.ui import app

def list_texts():
    [window] = (widget for widget in QApplication.topLevelWidgets() if isinstance(widget, QMainWindow))
    window.show_models(0)
    window.action["settings"].trigger()
    texts = [each.text() for kind in (QLabel, QAbstractButton, QAction) for each in window.findChildren(kind)]
    texts += [tabs.tabText(index) for tabs in window.findChildren(QTabWidget) for index in range(tabs.count())]
    texts += [box.itemText(index) for box in window.findChildren(QComboBox) for index in range(box.count())]
    print(*(text.replace("\\n", " ") for text in texts), sep="\\n")
    QApplication.closeAllWindows()
    QApplication.quit()

theme = app.apply_theme
app.apply_theme = lambda application: (theme(application), QTimer.singleShot(0, list_texts))
app.run_window([])
"""


def test_a_catalogue_in_the_workspace_translates_the_windows_text(tmp_path, home):
    subprocess.run([ROOT / "packaging" / "extract-text.sh", tmp_path / "t.pot"], check=True)
    (folder := home / "locale" / "sw" / "LC_MESSAGES").mkdir(parents=True)
    script = "sed s/CHARSET/UTF-8/ t.pot | msgen - | msgfilter --keep-header sed 's/^./¤&/' | "
    script += f"msgfmt -o '{folder}/tbdesk.mo' -"
    subprocess.run(script, shell=True, check=True, cwd=tmp_path, env=os.environ | {"LC_ALL": "C.UTF-8"})
    swahili = os.environ | {"LANGUAGE": "sw", "LC_ALL": "sw_KE.UTF-8"}
    texts = subprocess.run(
        [sys.executable, "-c", LIST_TEXTS], env=swahili, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert sum("¤" in text for text in texts) > 250
    # Names of models and recipes are in lower case. Qt and pyqtgraph have texts of their own.
    english = {text for text in texts if "¤" not in text and re.search("[A-Z][a-z]|[A-Z]{4}", text)}
    assert english <= {"Cancel", "Save", "Export..."}
