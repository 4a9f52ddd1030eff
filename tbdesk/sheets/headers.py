"""Works out what a column holds from its header."""

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tbdesk.domain.language import Message, to_translate
from tbdesk.sheets.laboratory import TEST_NAMES
from tbdesk.sheets.tabs import column_letter
from tbdesk.sheets.words import mentions_hiv, section, split_words, vocabulary

FIELD_TITLES = {
    "patient_id": to_translate("Patient ID"),
    "issuer": to_translate("Issuer of the ID"),
    "name": to_translate("Name"),
    "given_name": to_translate("Given name"),
    "family_name": to_translate("Family name"),
    "birth_date": to_translate("Date of birth"),
    "age": to_translate("Age in years"),
    "age_months": to_translate("Age in months"),
    "age_weeks": to_translate("Age in weeks"),
    "age_days": to_translate("Age in days"),
    "sex": to_translate("Sex"),
    "phone": to_translate("Phone"),
    "village": to_translate("Village"),
    "site": to_translate("Site"),
    "date": to_translate("Date of the visit"),
    "symptoms": to_translate("Any TB symptom"),
    "cough": to_translate("Cough"),
    "fever": to_translate("Fever"),
    "night_sweats": to_translate("Night sweats"),
    "weight_loss": to_translate("Weight loss"),
    "hiv": to_translate("HIV"),
    "previous_tb": to_translate("Previous TB"),
    "contact": to_translate("TB contact"),
    "clinical_risk_factor": to_translate("Clinical risk factor"),
    "specimen": to_translate("Specimen number"),
    "specimen_date": to_translate("Date of the specimen"),
    "lab_test": to_translate("Kind of test"),
    "lab_result": to_translate("Laboratory result"),
    "grade": to_translate("Grade of the result"),
    "lab_date": to_translate("Date of the result"),
    "resistance": to_translate("Rifampicin resistance"),
    "path": to_translate("Image file"),
    "study_id": to_translate("Study ID"),
    "label": to_translate("Label"),
    "annotator": to_translate("Annotator"),
    "other_labels": to_translate("Other annotators' labels"),
    "mask": to_translate("Lung mask"),
    "note": to_translate("Note"),
}
PRIVATE_FIELDS = ("hiv", "previous_tb", "contact", "clinical_risk_factor")
"""Outside the window these share one phrase, so that HIV cannot be inferred."""
_BRACKETS = re.compile(r"[(\[\uff08]([^()\[\]\uff08\uff09]*)[)\]\uff09]")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LONGEST_HEADER = 200
# Alone, these say nothing: "Result" under "HIV" is not the laboratory's.
_NEEDS_ITS_GROUP = frozenset(
    {"result", "date", "test", "number", "id", "name", "grade", "years", "months", "weeks", "days", "type", "positive"}
)


@dataclass(frozen=True)
class Choices:
    """What the user has said of a sheet."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The field for each `header_key`. An empty one leaves the column out."""
    day_first: bool | None = None
    allow_moves: bool = False
    """Whether a row may move a study to another person."""


class Column(NamedTuple):
    position: int
    title: str
    field: str = ""
    """Empty for a column that is left out."""
    rank: int = 0
    """Of two columns for one field, the lower rank is used."""
    form: str = ""
    is_unsure: bool = False
    """The header may mean something else, so its cells must bear it out."""
    is_assigned: bool = False

    @property
    def test(self) -> tuple[str, str]:
        """The kind of test that the header names, and its number, as in "Smear 2"."""
        meanings = _meanings(self.title).known
        digits = [word for word in split_words(self.title) if word.isdecimal()]
        return next((name for name in TEST_NAMES if name in meanings), ""), "".join(digits[:1])

    @property
    def is_private(self) -> bool:
        return self.field in PRIVATE_FIELDS or mentions_hiv(self.title)

    @property
    def public_name(self) -> str:
        """What a message calls it."""
        if self.title and not self.is_private:
            return " ".join(self.title.split())
        return Message("column {letter}", letter=column_letter(self.position))

    def is_about(self, *meanings: str) -> bool:
        return not _meanings(self.title).known.isdisjoint(meanings)

    def left_out(self) -> "Column":
        return Column(self.position, self.title)


class _Meanings(NamedTuple):
    known: frozenset[str]
    has_unknown: bool


def header_key(title: str) -> str:
    return " ".join(split_words(title))


def column_for(position: int, title: str, fields: Collection[str], choices: Choices) -> Column:
    if choices.columns and (chosen := choices.columns.get(header_key(title))) is not None and chosen in ("", *fields):
        return Column(position, title, chosen, rank=-2, is_assigned=True)
    if len(title) > _LONGEST_HEADER:
        return Column(position, title)
    joined = "".join(split_words(title))
    if own := next((name for name in fields if name.replace("_", "") == joined), None):
        return Column(position, title, own, rank=-1)
    if (found := _by_rules(title)).field in fields:
        return found._replace(position=position)
    # The columns that have no rule, such as x0, may still have a unit in brackets.
    bare = "".join(split_words(_BRACKETS.sub(" ", title)))
    return Column(position, title, next((name for name in fields if name == bare and name not in FIELD_TITLES), ""))


def grouped_column(position: int, group: str, title: str, fields: Collection[str], choices: Choices) -> Column:
    """Reads a header that has another above it, as "Result" under "Xpert"."""
    alone = column_for(position, title or group, fields, choices)
    if not group or not title or group == title:
        return alone
    together = column_for(position, f"{group} {title}", fields, choices)
    own, above = _meanings(title), _meanings(group)
    if together.is_assigned or (together.field and not together.is_unsure):
        return together
    is_vague = own.known <= _NEEDS_ITS_GROUP and not own.has_unknown and alone.rank >= 0
    is_vague |= own.known == {"date"}
    if is_vague and (above.known - {"patient", "tb"} or (above.has_unknown and "result" in own.known)):
        return together
    return alone


def is_header_word(text: str) -> bool:
    """Returns whether the text could head a column under another header, as "Result" or "Months" could."""
    meanings = _meanings(text[:_LONGEST_HEADER])
    return bool(meanings.known - {"positive", "negative", "number"}) and not any(map(str.isdigit, text[:1]))


@functools.lru_cache(maxsize=1024)
def _by_rules(title: str) -> Column:
    known, has_unknown = _meanings(title)
    for rank, rule in enumerate(section("columns") if known else ()):
        if has_unknown and not rule.get("open"):
            continue
        for needs in rule["needs"]:
            if set(needs.split()) <= known <= {*needs.split(), *rule.get("may", "").split()}:
                return Column(0, title, rule["field"], rank, rule.get("form", ""), has_unknown or "unsure" in rule)
    return Column(0, title)


@functools.lru_cache(maxsize=1024)
def _meanings(title: str) -> _Meanings:
    def read(text: str) -> list[str | None]:
        words = [word for word in split_words(text) if word.isalpha() or word in "+-#"]
        return vocabulary("headers").meanings(words)

    outside = read(_BRACKETS.sub(" ", title))
    if None in outside:
        outside = read(_CAMEL_CASE.sub(" ", _BRACKETS.sub(" ", title)))
    # Brackets may hold a unit, which counts, or a list of the answers, which does not.
    inside = [meaning for text in _BRACKETS.findall(title) if not re.search("[/,;=]", text) for meaning in read(text)]
    return _Meanings(frozenset(filter(None, [*outside, *inside])), None in outside)
