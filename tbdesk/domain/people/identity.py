"""Who is who: whether two records that share a patient ID are of one person."""

import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from enum import Enum

from tbdesk.domain.people.records import DAYS_PER_YEAR, Identifier, Person, any_yes, today
from tbdesk.domain.study import Header
from tbdesk.domain.triage import ADULT_YEARS

# What machines and anonymisers write where nobody typed anything, without case, accents or punctuation.
_PLACEHOLDER = re.compile(
    r"0*|x{2,}|9{4,}|anon|anonym(ous|ized|ised|e|ise)?(patient|id|name)?|anonim[oa]|аноним|deidentified|removed"
    r"|unknown(patient|id|name)?|unk|inconnue?|desconocid[oa]|desconhecid[oa]|неизвест(но|ен|ныи)|none|null|nil|na"
    r"|no(id|name)|default|patient(id|name)?|test|temp|emergency"
)
_ACCENTS = re.compile("[\u0300-\u036f'\u2019`]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_VOWELS = re.compile("[aeiouyhw]")
_ALIKE_CONSONANTS = str.maketrans("cqzvt", "kksfd")
# Many adults know their age only roughly.
_ADULT_TOLERANCE_YEARS = 2.5
_CHILD_TOLERANCE_YEARS = 1.5

_Spelling = dict[str, tuple[str, ...]]
"""A name's words in each script, sorted."""


class Likeness(Enum):
    SAME = "same"
    UNSURE = "unsure"
    DIFFERENT = "different"


def plain_words(text: str) -> list[str]:
    """Returns the words of a text, without case, accents or punctuation."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_PLAIN_LETTERS)
    # Many scripts write their vowels as marks, which are part of the word.
    return "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in plain).split()


@functools.lru_cache(4096)
def is_placeholder(text: str) -> bool:
    """Whether an ID or a name stands for nobody in particular."""
    words = plain_words(text)
    return all(_PLACEHOLDER.fullmatch(word) for word in words) or bool(_PLACEHOLDER.fullmatch("".join(words)))


def id_key(value: str) -> str:
    # DICOM cannot carry a backslash in an ID, so the modality worklist serves a slash for it.
    return " ".join(unicodedata.normalize("NFKC", value).casefold().replace("\\", "/").split())


def name_key(name: str) -> str:
    return "" if is_placeholder(name) else " ".join(sorted(plain_words(name)))


def real_identifiers(person: Person) -> list[Identifier]:
    return [each for each in person.identifiers if not is_placeholder(each.value)]


def is_same_id(first: Identifier, second: Identifier) -> bool:
    """A missing issuer matches any."""
    issuers = {id_key(first.issuer), id_key(second.issuer)} - {""}
    return id_key(first.value) == id_key(second.value) and len(issuers) < 2


def share_an_id(first: Person, second: Person) -> bool:
    return any(is_same_id(one, other) for one in real_identifiers(first) for other in second.identifiers)


def person_in(header: Header) -> Person:
    """Returns what a file says of its patient."""
    return Person(
        identifiers=(Identifier(header.patient_id, header.issuer),) if header.patient_id else (),
        name=header.name,
        birth_date=header.birth_date,
        age=header.age,
        age_date="" if header.age is None else header.date,
        sex=header.sex,
    )


def compare(first: Person, second: Person) -> Likeness:
    """Two records that share no ID are never one person, until someone merges them."""
    if not share_an_id(first, second):
        return Likeness.DIFFERENT
    names = compare_names(first, second)
    born = (first.birth_date, second.birth_date)
    if names in (None, Likeness.SAME) and not (
        _differ(first.sex, second.sex) or _differ(*born) or ages_disagree(first, second)
    ):
        return Likeness.SAME
    if names in (Likeness.SAME, Likeness.UNSURE) or (all(born) and _are_near_dates(*born)):
        return Likeness.UNSURE
    return Likeness.DIFFERENT


def compare_names(first: Person, second: Person) -> Likeness | None:
    """Returns UNSURE for names that are nearly the same, and None if either has no name."""
    found = {_compare_spellings(one, other) for one in _spellings(first) for other in _spellings(second)}
    return next((likeness for likeness in Likeness if likeness in found), None)


def ages_disagree(first: Person, second: Person) -> bool:
    one, other = _birth_year(first), _birth_year(second)
    if one is None or other is None:
        return False
    if first.birth_date and second.birth_date:
        return False  # The dates themselves are compared.
    # An age with no date may be that of any day from the other's record until today.
    gap = one - other
    for undated, dated, sign in ((first, second, 1), (second, first, -1)):
        if not (undated.birth_date or undated.age_date) and gap * sign > 0:
            gap = sign * max(abs(gap) - max(_year(today()) - _year(dated.age_date or today()), 0), 0)
    youngest = min(age for age in (first.age_on(_day(first)), second.age_on(_day(second))) if age is not None)
    return abs(gap) > (_CHILD_TOLERANCE_YEARS if youngest < ADULT_YEARS else _ADULT_TOLERANCE_YEARS)


def with_blanks_filled(person: Person, other: Person) -> Person:
    """Returns `person` with what only `other` knows. A "yes" to a risk outweighs a "no"."""
    aged = person if person.age is not None else other
    return replace(
        person,
        identifiers=_joined(real_identifiers(person), real_identifiers(other))
        or person.identifiers
        or other.identifiers,
        name=other.name if is_placeholder(person.name) and other.name else person.name,
        birth_date=person.birth_date or other.birth_date,
        age=aged.age,
        age_date=aged.age_date,
        sex=person.sex or other.sex,
        phone=person.phone or other.phone,
        village=person.village or other.village,
        hiv=any_yes((person.hiv, other.hiv)),
        previous_tb=any_yes((person.previous_tb, other.previous_tb)),
        other_risk=any_yes((person.other_risk, other.other_risk)),
        is_registered=person.is_registered or other.is_registered,
    )


def _joined(held: Iterable[Identifier], more: Iterable[Identifier]) -> tuple[Identifier, ...]:
    joined = list(held)
    for new in more:
        place = next((place for place, each in enumerate(joined) if is_same_id(each, new)), None)
        if place is None:
            joined.append(new)
        elif not joined[place].issuer:
            joined[place] = joined[place]._replace(issuer=new.issuer)
    return tuple(joined)


def _differ(first: str, second: str) -> bool:
    return bool(first and second and first != second)


def _spellings(person: Person) -> list[_Spelling]:
    return [_spelling(name) for name in (person.name, *person.other_names) if not is_placeholder(name)]


@functools.lru_cache(4096)
def _spelling(name: str) -> _Spelling:
    scripts = defaultdict(list)
    for word in sorted(plain_words(name)):
        # A letter's Unicode name starts with its script.
        scripts["LATIN" if word.isascii() else unicodedata.name(word[0], "?").split()[0]].append(word)
    return {script: tuple(words) for script, words in scripts.items()}


def _compare_spellings(first: _Spelling, second: _Spelling) -> Likeness:
    shared = first.keys() & second.keys()
    if any(first[script] == second[script] for script in shared):
        return Likeness.SAME
    # Names with no script in common may be one name, which only a person can tell.
    if not shared or any(_are_near_names(first[script], second[script]) for script in shared):
        return Likeness.UNSURE
    return Likeness.DIFFERENT


def _are_near_names(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Allows for another spelling, an initial, a name left out, and words run together."""
    from rapidfuzz import fuzz  # Slow to load, and most starts compare no names.

    fewer, more = sorted((first, second), key=len)
    if fuzz.ratio("".join(first), "".join(second)) >= 85:
        return True
    return all(any(_are_near_words(word, other) for other in more) for word in fewer) or all(
        word in "".join(fewer) for word in more
    )


def _are_near_words(first: str, second: str) -> bool:
    is_short_form = first.startswith(second) or second.startswith(first)
    # Spellings of one name differ most in their vowels, as Mohamed and Muhammad do.
    sounds_alike = len(sounds := _consonants(first)) > 1 and sounds == _consonants(second)
    return is_short_form or sounds_alike or _slips(first, second) <= max(len(first), len(second)) // 3


def _consonants(word: str) -> list[str]:
    letters = _VOWELS.sub("", word.replace("ph", "f").translate(_ALIKE_CONSONANTS))
    return [letter for letter, _ in itertools.groupby(letters)]


def _are_near_dates(first: str, second: str) -> bool:
    """Allows for one slip of a finger, day and month changed over, and 1 January for a day that is not known."""
    year, month, day = first.split("-")
    is_year_alone = second.startswith(year) and "-01-01" in (first[4:], second[4:])
    return _slips(first, second) <= 1 or second == f"{year}-{day}-{month}" or is_year_alone


def _slips(first: str, second: str) -> int:
    """Counts the characters that were added, left out, mistyped or changed over."""
    from rapidfuzz.distance import OSA  # As above.

    return OSA.distance(first, second)


def _birth_year(person: Person) -> float | None:
    if person.birth_date:
        return _year(person.birth_date)
    if person.age is None:
        return None
    # On average, someone's last birthday was half a year ago.
    return _year(_day(person)) - person.age - (0 if person.age % 1 else 0.5)


def _day(person: Person) -> str:
    return person.age_date or today()


def _year(day: str) -> float:
    return date.fromisoformat(day).toordinal() / DAYS_PER_YEAR
