"""Icons, by their names in Material Design Icons 6.

They are drawn from the one font of qtawesome's that has them. Importing qtawesome loads all twelve of its fonts,
which would hold up the first paint by a quarter of a second.
"""

import functools
import importlib.util
import json
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QIcon, QPainter, QPixmap

from tbdesk.ui.theme import DISABLED, TEXT

SIZE_PX = 20


def icon(name: str, colour: str = TEXT, size: int = SIZE_PX, gap: int = 0) -> QIcon:
    made = QIcon(pixmap(name, colour, size, gap))
    made.addPixmap(pixmap(name, DISABLED, size, gap), QIcon.Mode.Disabled)
    return made


@functools.cache
def pixmap(name: str, colour: str = TEXT, size: int = SIZE_PX, gap: int = 0) -> QPixmap:
    family, characters = _font()
    density = max((screen.devicePixelRatio() for screen in QGuiApplication.screens()), default=1.0)
    made = QPixmap(round((size + gap) * density), round(size * density))
    made.setDevicePixelRatio(density)
    made.fill(Qt.GlobalColor.transparent)
    font = QFont(family)
    font.setPixelSize(size)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    with QPainter(made) as painter:
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(QRect(0, 0, size, size), Qt.AlignmentFlag.AlignCenter, chr(int(characters[name], 16)))
    return made


@functools.cache
def _font() -> tuple[str, dict[str, str]]:
    package = importlib.util.find_spec("qtawesome")
    assert package and package.origin  # noqa: PT018
    folder = Path(package.origin).with_name("fonts")
    [font], [names] = (folder.glob(f"materialdesignicons6-*.{suffix}") for suffix in ("ttf", "json"))
    number = QFontDatabase.addApplicationFontFromData(font.read_bytes())
    return QFontDatabase.applicationFontFamilies(number)[0], json.loads(names.read_bytes())
