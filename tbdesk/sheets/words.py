"""Looks up what people type in resources/sheet-words.toml."""

import functools
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tbdesk.domain.resources import RESOURCES

_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
# A dash that parts two words means nothing. Elsewhere it stays, since "TB-" is not "TB".
_PARTING_DASH = re.compile(r"(?<=\w)(-+|\s+-+\s+)(?=\w)")
_WORD = re.compile(r"[^\W\d_]+|\d+|[^\w\s.,;:/\\|()\[\]{}'\u2019\"°!*]")
_STEM = "\ua66e"  # A letter that no sheet holds. It carries a spelling's star through `split_words`.


@functools.cache
def section(name: str) -> Any:
    return _all_words()[name]


@functools.cache
def _all_words() -> dict[str, Any]:
    return tomllib.loads((RESOURCES / "sheet-words.toml").read_text(encoding="utf-8"))


@functools.lru_cache(maxsize=4096)
def split_words(text: str) -> tuple[str, ...]:
    """Returns the words, numbers and signs of a text, without letter case, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_DASHES)
    plain = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return tuple(_WORD.findall(_PARTING_DASH.sub(" ", plain)))


class Vocabulary:
    """Gives the meanings of words and phrases. Of two meanings with one spelling, the first wins."""

    def __init__(self, *tables: Mapping[str, str]) -> None:
        entries = [
            (split_words(spelling.replace("*", _STEM)), meaning)
            for table in tables
            for meaning, spellings in table.items()
            for spelling in spellings.split(",")
        ]
        entries.sort(key=lambda entry: (-len(entry[0]), -len("".join(entry[0]).replace(_STEM, ""))))
        self._by_initial: defaultdict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for phrase, meaning in entries:
            self._by_initial[phrase[0][0]].append((phrase, meaning))

    def meaning(self, text: str) -> str | None:
        """Returns the meaning of a text that is one known word or phrase, and nothing more."""
        words = split_words(text)
        length, meaning = self._phrase_at(words, 0) if words else (0, None)
        return meaning if length == len(words) else None

    def meanings(self, words: Sequence[str]) -> list[str | None]:
        """Returns each phrase's meaning in turn. A number stands for itself, and None for an unknown word."""
        found, start = [], 0
        while start < len(words):
            length, meaning = self._phrase_at(words, start)
            if meaning != "filler":
                found.append(meaning or (words[start] if words[start].isdecimal() else None))
            start += length
        return found

    def _phrase_at(self, words: Sequence[str], start: int) -> tuple[int, str | None]:
        for phrase, meaning in self._by_initial.get(words[start][0], ()):
            typed = words[start : start + len(phrase)]
            if len(typed) == len(phrase) and all(map(_is_spelled, typed, phrase)):
                return len(phrase), meaning
        return 1, None


@functools.cache
def vocabulary(*names: str) -> Vocabulary:
    return Vocabulary(*map(section, names))


@functools.cache
def answers(*meanings: str, column: str = "") -> Vocabulary:
    """Returns the general answers with these meanings, after those that only one column takes."""
    own = section("answers_for").get(column, {})
    return Vocabulary(own, {meaning: section("answers")[meaning] for meaning in meanings})


def mentions_hiv(text: str) -> bool:
    return "hiv" in text.casefold() or "hiv" in vocabulary("headers").meanings(split_words(text))


def _is_spelled(word: str, spelling: str) -> bool:
    return word == spelling or (spelling[-1] == _STEM and word.startswith(spelling[:-1]))
