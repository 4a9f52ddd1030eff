"""Reads a laboratory's own words: Xpert's, smear grades and cultures."""

import contextlib
import functools
import itertools
from typing import NamedTuple

from tbdesk.domain.language import Message
from tbdesk.sheets.cells import is_unknown, yes_or_no
from tbdesk.sheets.words import Vocabulary, section, split_words, vocabulary

TEST_NAMES = {
    "xpert": "Xpert",
    "truenat": "Truenat",
    "smear": "Smear",
    "culture": "Culture",
    "lam": "LAM",
    "lamp": "TB-LAMP",
    "lpa": "LPA",
}
_GRADES = ("very_low", "low", "medium", "high", "scanty")
_ABOUT_RIFAMPICIN = ("rifampicin", "resistant", "sensitive")
_RESULTS = ("positive", "negative", "trace", "invalid", "indeterminate", "pending")


class Report(NamedTuple):
    """What one cell says of a test."""

    result: str = ""
    grade: str = ""
    rifampicin: str = ""
    test: str = ""
    """One of TEST_NAMES, if the words show which."""
    names_tb: bool = False
    """Whether the words themselves say that they are about TB, as "MTB detected" does."""

    @property
    def finds_tb(self) -> bool:
        return self.result in ("positive", "trace") or self.rifampicin == "resistant"


@functools.lru_cache(maxsize=4096)
def read_result(text: str, test: str = "") -> Report:
    """Reads a result. `test` is the kind that the column or the row names, which gives codes their meaning."""
    if text.replace(" ", "") == "(-)":  # As Spanish registers write it. A bare dash is an empty cell.
        return Report("negative")
    if is_unknown(text):
        return Report()
    word = "".join(split_words(text))
    codes = section("xpert_codes")
    if test in ("xpert", "truenat") and word in codes:
        return read_result(codes[word])._replace(names_tb=False)
    if test in ("smear", "culture") and word in ("0", "n"):
        return Report("negative")
    if test == "culture" and word in ("mtb", "mtbc"):  # The laboratory names what grew.
        return Report("positive", names_tb=True)
    try:
        return _report(_meanings(text))
    except ValueError:
        raise ValueError(
            Message(
                "“{text}” is not a result that tbdesk knows; write positive, negative, trace, invalid or pending",
                text=text,
            )
        ) from None


@functools.lru_cache(maxsize=4096)
def read_resistance(text: str) -> Report:
    """Reads a column about rifampicin, where "detected" and "yes" mean that resistance was found."""
    if is_unknown(text):
        return Report()
    if code := section("resistance_codes").get("".join(split_words(text))):
        return Report(rifampicin=code, names_tb=True)
    try:
        meanings = _meanings(text)
        if meanings[:1] == ["mtb"]:
            return _report(meanings)
        if None in meanings or text[0].isdecimal():
            meanings = ["positive" if yes_or_no(text) == "yes" else "negative"]
        # "Not detected" is also written where no bacteria were found, so only "sensitive" shows that some were.
        return Report(rifampicin=_rifampicin(meanings), names_tb="sensitive" in meanings)
    except ValueError:
        raise ValueError(Message("“{text}” is not one of: resistant, sensitive, indeterminate", text=text)) from None


@functools.lru_cache(maxsize=4096)
def read_test_name(text: str) -> Report:
    """Reads the name of a test, which may have its result typed after it."""
    meanings = _meanings(text)
    if is_other_test(text):
        return Report()
    if any(meaning in (*_RESULTS, *_GRADES, "resistant", "+") for meaning in meanings):
        return read_result(text)
    return Report(test=next((meaning for meaning in meanings if meaning in TEST_NAMES), ""))


@functools.lru_cache(maxsize=256)
def kind_of_test(name: str) -> str:
    """Returns one word for each kind of test, so that "GeneXpert" and "Xpert Ultra" compare equal."""
    return next((meaning for meaning in _meanings(name) if meaning in TEST_NAMES), name.casefold())


@functools.lru_cache(maxsize=256)
def is_other_test(name: str) -> bool:
    """Returns whether this names a test of something other than active TB, as "Xpert HIV-1" and "Mantoux" do."""
    words = split_words(name)
    is_screening = "screening" in vocabulary("other_tests").meanings(words)
    is_of_a_specimen = not {*TEST_NAMES, "sputum", "lab"}.isdisjoint(vocabulary("headers").meanings(words))
    return names_another_disease(name) or (is_screening and not is_of_a_specimen)


@functools.lru_cache(maxsize=256)
def is_tb_test(name: str) -> bool:
    """Returns whether the name shows a test for TB, as "Sputum" and "TB PCR" do. "Other" is the window's own kind."""
    words = split_words(name)
    meanings = {*_meanings(name), *vocabulary("headers").meanings(words)}
    shows_tb = not meanings.isdisjoint({*TEST_NAMES, "mtb", "tb", "sputum", "rifampicin"})
    return shows_tb or name.casefold() in ("other", "dst")


def names_another_disease(text: str) -> bool:
    words = split_words(text)
    others, own = vocabulary("other_tests").meanings(words), set(_meanings(text))
    # Xpert and Truenat machines also run tests of other diseases.
    names_tb = "mtb" in (*own, *words) or bool(own & TEST_NAMES.keys() - {"xpert", "truenat"})
    return "never_tb" in others or ("other_disease" in others and not names_tb)


def reports_tb(text: str) -> Report | None:
    """Returns the report if the text is a result that finds TB, or a remark with one in it."""
    if len(text) >= 200:
        return None
    try:
        report = read_result(text)
    except ValueError:
        report = _report_in_remark(text)
    return report if report.finds_tb else None


def _report_in_remark(text: str) -> Report:
    """Reads "repeat: MTB detected", but not a remark about the past or about someone else."""
    if {"previous", "contact", "household", "other"}.isdisjoint(vocabulary("headers").meanings(split_words(text))):
        for is_known, meanings in itertools.groupby(_meanings(text), lambda meaning: meaning is not None):
            with contextlib.suppress(ValueError):
                if is_known and (report := _report(list(meanings))).names_tb and report.finds_tb:
                    return report
    return Report()


@functools.cache
def _vocabulary() -> Vocabulary:
    return Vocabulary(section("laboratory"), {"+": "+", "-": "-"})


def _meanings(text: str) -> list[str | None]:
    found: list[str | None] = []
    for meaning in _vocabulary().meanings(split_words(text)):
        if meaning == "negative" and found[-1:] == ["not"]:
            found.append(None)  # "Not negative" is for a person to read.
        found.append(meaning)
    return found


def _report(meanings: list[str | None]) -> Report:
    """Raises ValueError unless every word is known, and they agree."""
    about_tb: list[str | None] = []
    about_rifampicin: list[str | None] = []
    part = about_tb
    for meaning, following in zip(meanings, [*meanings[1:], None], strict=False):
        if meaning in _ABOUT_RIFAMPICIN or (meaning == "not" and following in _ABOUT_RIFAMPICIN):
            part = about_rifampicin
        elif meaning in ("mtb", "trace", *_GRADES, *TEST_NAMES):
            part = about_tb
        part.append(meaning)
    if None in meanings or not meanings:
        raise ValueError
    rifampicin = _rifampicin(about_rifampicin) if about_rifampicin else ""
    result, grade = _result([meaning for meaning in about_tb if meaning])
    if not result and (rifampicin == "resistant" or "sensitive" in meanings):
        result = "positive"
    if not result and "not_done" not in meanings:
        raise ValueError
    test = next((meaning for meaning in meanings if meaning in TEST_NAMES), "")
    return Report(result, grade, rifampicin, test, bool(test or "mtb" in meanings or "rifampicin" in meanings))


def _result(meanings: list[str]) -> tuple[str, str]:
    results = {meaning for meaning in meanings if meaning in _RESULTS}
    grades = {meaning for meaning in meanings if meaning in _GRADES}
    numbers = [int(meaning) for meaning in meanings if meaning.isdecimal()]
    if pluses := meanings.count("+"):
        results.add("positive")
        strength = numbers.pop() if numbers and pluses == 1 else pluses
        if not 1 <= strength <= 4:
            raise ValueError
        if meanings[0] != "mtb" or strength > 1:  # "MTB+" is no smear grade.
            grades.add(f"{min(strength, 3)}+")  # WHO's scale ends at 3+.
    elif numbers and "smear" in meanings and not grades and "invalid" not in results:
        count = numbers[0]  # Of bacilli, as in "3 AFB/100 fields".
        if meanings[0] == "smear" or count > 9:
            raise ValueError
        grades, results, numbers = ({"scanty"} if count else set()), results | {"positive" if count else "negative"}, []
    if "-" in meanings:
        results.add("negative")
    if "not" in meanings:
        if not _denies_tb(meanings) or grades or results - {"positive"}:
            raise ValueError
        results = {"negative"}
    if grades:
        results.add("positive")
    if "trace" in results:
        results -= {"positive", "indeterminate"}
    if "indeterminate" in results:
        results = results - {"indeterminate"} | {"invalid"}
    has_stray_number = numbers and results != {"invalid"} and grades != {"scanty"}
    if len(results) > 1 or len(grades) > 1 or has_stray_number or (results and "not_done" in meanings):
        raise ValueError
    return next(iter(results), ""), next(iter(grades), "")


def _denies_tb(meanings: list[str]) -> bool:
    """Is true of "not detected" and "no AFB seen", and not of "detected, no growth" or a bare "no"."""
    start = meanings.index("not")
    denied = meanings[start + 1 :]
    if "+" in meanings or "positive" in meanings[:start] or "not" in denied:
        return False
    if "positive" in denied:
        return denied.count("positive") == 1 and denied.index("positive") <= 1
    return denied in (["smear"], ["mtb"])


def _rifampicin(meanings: list[str | None]) -> str:
    said = set(meanings) - {"rifampicin"}
    answers = said - {"resistant"}
    if answers in ({"not_done"}, {"pending"}):
        return ""
    if answers in ({"indeterminate"}, {"invalid"}):
        return "indeterminate"
    if said and answers in (set(), {"positive"}, {"+"}):
        return "resistant"
    if answers in ({"sensitive"}, {"negative"}, {"-"}, {"not"}, {"not", "positive"}):
        return "sensitive"
    raise ValueError
