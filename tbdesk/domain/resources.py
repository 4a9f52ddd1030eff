"""Where the shipped models, splits and icon are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds them inside the package, a checkout beside it.
RESOURCES = _PACKAGE / "_resources" if (_PACKAGE / "_resources").is_dir() else _PACKAGE.parent / "resources"
