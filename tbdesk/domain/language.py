"""Puts text into the user's language."""

import contextlib
import functools
import gettext
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

import polib

from tbdesk.domain.resources import RESOURCES, workspace_folder

LOCALE = "locale"
LANGUAGES = {"en": "English", "fr": "Français", "es": "Español", "pt": "Português", "ru": "Русский"}
"""Those that ship, each under its own name."""
_ENGLISH = gettext.NullTranslations()
_language = ""
_wants_english = ContextVar("wants_english", default=False)


def use_language(wanted: Iterable[str]) -> bool:
    """Takes the first of these that tbdesk has, such as "pt-BR" or "fr". Returns whether text is now translated.

    Text that a module translates as it loads keeps the language of that moment.
    """
    global _language
    tags = [re.split("[.@]", tag)[0].replace("-", "_") for tag in wanted if tag]
    codes = (code for tag in tags for code in (tag, tag.partition("_")[0].lower()))
    _language = next((code for code in codes if code == "en" or _catalogue_file(code)), "")
    _catalogue.cache_clear()
    return _language not in ("", "en")


def current_language() -> str:
    """Returns the code of the chosen language, or nothing while none is chosen."""
    return _language


def available_languages() -> dict[str, str]:
    """Returns the name of each language by its code, with those of the clinic's own catalogues."""
    own = (path.parents[1].name for path in (workspace_folder() / LOCALE).glob("*/LC_MESSAGES/tbdesk.mo"))
    return {code: LANGUAGES.get(code, code) for code in (*LANGUAGES, *own) if code == "en" or _catalogue_file(code)}


@contextlib.contextmanager
def in_english() -> Iterator[None]:
    """Keeps this thread's text in English, for files that programs read."""
    token = _wants_english.set(True)
    try:
        yield
    finally:
        _wants_english.reset(token)


def tr(text: str, /, **values: object) -> str:
    """Returns the text, or a `Message`, in the current language, with its named placeholders filled."""
    if isinstance(text, Message):
        return str(text)
    words = _current().gettext(text) if text else ""
    return words.format(**values) if values else words


def tr_n(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Returns the form that suits `count`, which also fills the placeholder {count}."""
    return _current().ngettext(singular, plural, count).format(count=count, **values)


def to_translate(text: str) -> str:
    """Marks text that also has a use in English, and is given to `tr` where it is shown."""
    return text


class Message(str):
    """Text that is raised, stored or sent to another process, and translated only when it is shown.

    As a string it is the English sentence. `tr(message)` and `str(message)` give it in the current language.
    """

    template: str
    values: dict[str, Any]
    plural: str

    def __new__(cls, template: str, /, **values: object) -> Self:
        return cls._of(template, {name: _storable(value) for name, value in values.items()}, "")

    @classmethod
    def counted(cls, singular: str, plural: str, count: int, /, **values: object) -> Self:
        """Makes a message whose form follows `count`, which also fills the placeholder {count}."""
        return cls._of(singular, {name: _storable(value) for name, value in values.items()} | {"count": count}, plural)

    @classmethod
    def _of(cls, template: str, values: dict[str, Any], plural: str) -> Self:
        with in_english():
            message = super().__new__(cls, _words(template, values, plural))
        message.template, message.values, message.plural = template, values, plural
        return message

    def __str__(self) -> str:
        return _words(self.template, self.values, self.plural)

    def __reduce__(self) -> tuple[Any, ...]:
        return Message.from_builtins, (self.to_builtins(),)

    def to_builtins(self) -> str | dict[str, Any]:
        """Returns the message as JSON's types. One with no values is just its English text."""
        if not self.values:
            return self.template
        values = {
            name: [value.to_builtins()] if isinstance(value, Message) else value for name, value in self.values.items()
        }
        return {"template": self.template, "values": values, "plural": self.plural}

    @classmethod
    def from_builtins(cls, stored: str | dict[str, Any]) -> Self:
        if isinstance(stored, str):
            return cls(stored)
        values = {
            name: cls.from_builtins(value[0]) if isinstance(value, list) else value
            for name, value in stored["values"].items()
        }
        return cls._of(stored["template"], values, stored["plural"])


def as_message(text: str) -> Message:
    return text if isinstance(text, Message) else Message(text)


def pack_message(text: str) -> str:
    """Returns a message as text for a database column. Plain text stays as it is."""
    stored = as_message(text).to_builtins()
    return stored if isinstance(stored, str) else json.dumps(stored)


def unpack_message(packed: str) -> Message:
    return Message.from_builtins(json.loads(packed) if packed.startswith('{"template": ') else packed)


def _current() -> gettext.NullTranslations:
    return _ENGLISH if _wants_english.get() else _catalogue()


def _catalogue_file(code: str) -> Path | None:
    """The clinic's own comes first."""
    own, shipped = workspace_folder() / LOCALE / code / "LC_MESSAGES" / "tbdesk.mo", RESOURCES / LOCALE / f"{code}.po"
    return next(filter(os.path.isfile, (own, shipped)), None)


@functools.cache
def _catalogue() -> gettext.NullTranslations:
    if not (path := _language and _catalogue_file(_language)):
        return _ENGLISH
    # Compiling here costs a few hundredths of a second, and a checkout, a wheel and the app then hold the same file.
    compiled = polib.pofile(str(path)).to_binary() if path.suffix == ".po" else path.read_bytes()
    return gettext.GNUTranslations(io.BytesIO(compiled))


def _words(template: str, values: dict[str, Any], plural: str) -> str:
    if plural:
        return _current().ngettext(template, plural, values["count"]).format(**values)
    return tr(template, **values)


def _storable(value: object) -> object:
    if isinstance(value, Message):
        return value
    if isinstance(value, Exception) and isinstance(message := getattr(value, "message", None), Message):
        return message
    number = value.item() if hasattr(value, "item") else value  # NumPy's numbers are not JSON's.
    return number if isinstance(number, int | float) else str(value)
