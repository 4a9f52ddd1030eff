"""The window's language. Commands never choose one, so their files read the same everywhere."""

import gettext
from collections.abc import Iterable
from pathlib import Path

from tbdesk.domain.resources import RESOURCES

LOCALE = "locale"
_catalogues = [gettext.NullTranslations()]


def use_language(languages: Iterable[str], workspace: Path) -> bool:
    """Before the window's modules are loaded. True if there is a catalogue; a clinic's own comes first."""
    wanted = [language.replace("-", "_") for language in languages]
    for folder in (workspace / LOCALE, RESOURCES / LOCALE):
        if gettext.find("tbdesk", folder, wanted):
            _catalogues[0] = gettext.translation("tbdesk", folder, wanted)
            return True
    return False


def tr(text: str) -> str:
    return _catalogues[0].gettext(text) if text else ""


def to_translate(text: str) -> str:
    """Marks text that also has a use in English, and is given to `tr` where it is shown."""
    return text
