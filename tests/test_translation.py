"""Every text is marked for translation, and every catalogue translates it soundly."""

import ast
import contextlib
import string
import subprocess
from pathlib import Path

import polib
import pytest

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import (
    LANGUAGES,
    LOCALE,
    Message,
    available_languages,
    current_language,
    in_english,
    tr,
    tr_n,
    use_language,
)
from tbdesk.domain.resources import RESOURCES
from tbdesk.jobs.worker import Worker

ROOT = Path(__file__).parents[1]
SHIPPED = [code for code in LANGUAGES if code != "en"]


@pytest.fixture(autouse=True)
def back_to_english():
    yield
    use_language([])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "tbdesk.pot"
    subprocess.run([ROOT / "packaging" / "extract-text.sh", path], check=True)
    return polib.pofile(str(path))


def catalogue(code):
    return polib.pofile(str(RESOURCES / LOCALE / f"{code}.po"))


def placeholders(text):
    return {(name, form) for _, name, form, _ in string.Formatter().parse(text) if name is not None}


@pytest.mark.parametrize("code", SHIPPED)
def test_every_text_has_its_translation(template, code):
    translated = {(entry.msgid, entry.msgid_plural) for entry in catalogue(code).translated_entries()}
    assert len(template) > 500
    assert [entry.msgid for entry in template if (entry.msgid, entry.msgid_plural) not in translated] == []


@pytest.mark.parametrize("code", SHIPPED)
def test_a_translation_keeps_its_placeholders_in_every_form(code):
    entries, broken = catalogue(code), []
    for entry in entries.translated_entries():
        forms = list(entry.msgstr_plural.values()) or [entry.msgstr]
        has_all_forms = not entry.msgid_plural or f"nplurals={len(forms)};" in entries.metadata["Plural-Forms"]
        wanted = placeholders(entry.msgid_plural or entry.msgid)
        if not has_all_forms or any(placeholders(form) != wanted for form in forms):
            broken.append(entry.msgid)
    assert broken == []


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def test_no_error_or_message_escapes_translation():
    trees = {path: ast.parse(path.read_text("utf-8")) for path in (ROOT / "tbdesk").rglob("*.py")}
    classes = [node for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    errors = {"UserError"}
    while more := {each.name for each in classes if errors & set(map(name_of, each.bases))} - errors:
        errors |= more
    escaped = []
    for path, tree in trees.items():
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args):
            name, text = name_of(call.func), call.args[0]
            is_glued = isinstance(text, ast.JoinedStr | ast.BinOp)
            if (name in errors and (is_glued or isinstance(text, ast.Constant))) or (
                name in ("tr", "tr_n", "to_translate", "Message") and is_glued
            ):
                escaped.append(f"{path.relative_to(ROOT)}:{call.lineno}")
    assert escaped == []


@pytest.mark.parametrize(
    ("wanted", "code"),
    [(["pt-BR"], "pt"), (["", "sw", "fr_CD.UTF-8"], "fr"), (["en-US", "fr"], "en"), (["sw"], "")],
)
def test_the_first_language_that_there_is_is_chosen(wanted, code):
    assert use_language(wanted) == (code in SHIPPED)
    assert current_language() == code


def test_a_message_is_put_into_words_when_it_is_shown_even_by_a_child_process():
    message = Message("The model {name} has no thresholds", name="mine")
    use_language(["fr"])
    french = str(UnusableImage(message))
    assert "mine" in french
    assert french != message == "The model mine has no thresholds"
    with in_english():
        assert tr(message) == message
    with contextlib.closing(Worker()) as worker:
        assert worker.call(60, tr, message) == french


def test_a_clinics_own_catalogue_is_used_with_its_plurals(home):
    own = polib.POFile()
    own.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Plural-Forms": "nplurals=2; plural=(n > 2);"}
    own.append(polib.POEntry(msgid="a film", msgid_plural="{count} films", msgstr_plural={0: "few", 1: "{count}!"}))
    (folder := home / LOCALE / "sw" / "LC_MESSAGES").mkdir(parents=True)
    own.save_as_mofile(str(folder / "tbdesk.mo"))
    assert list(available_languages()) == [*LANGUAGES, "sw"]
    use_language(["sw_KE"])
    assert [tr_n("a film", "{count} films", count) for count in (2, 3)] == ["few", "3!"]
    assert str(Message.counted("a film", "{count} films", 5)) == "5!"
