"""Where the shipped files and the user's workspace are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds them inside the package, a checkout beside it.
RESOURCES = _PACKAGE / "_resources" if (_PACKAGE / "_resources").is_dir() else _PACKAGE.parent / "resources"


def workspace_folder() -> Path:
    return Path(os.environ.get("TBDESK_HOME") or platformdirs.user_data_dir("tbdesk", appauthor=False)).absolute()
