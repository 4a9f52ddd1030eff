"""Puts a change to a person's records into words, for the history and for an import's preview."""

from dataclasses import fields

from tbdesk.domain.language import to_translate, tr
from tbdesk.domain.people.records import (
    ENDINGS,
    GRADES,
    RIFAMPICIN,
    SYMPTOMS,
    TEST_RESULTS,
    URGENCIES,
    VERDICTS,
    Decision,
    Ending,
    Filing,
    LabTest,
    Pair,
    Person,
    Record,
    RecordChange,
    Visit,
    any_yes,
)

_KINDS = {
    Person: to_translate("Person"),
    Visit: to_translate("Visit"),
    LabTest: to_translate("Test"),
    Decision: to_translate("Decision"),
    Ending: to_translate("Ending"),
}
_FIELDS = {
    "identifiers": to_translate("ID"),
    "name": to_translate("Name"),
    "other_names": to_translate("Also spelled"),
    "birth_date": to_translate("Birth date"),
    "age": to_translate("Age"),
    "sex": to_translate("Sex"),
    "phone": to_translate("Phone"),
    "village": to_translate("Village"),
    "hiv": to_translate("HIV"),
    "previous_tb": to_translate("Previous TB"),
    "other_risk": to_translate("Risk factor"),
    "contact": to_translate("TB contact"),
    "date": to_translate("Date"),
    "site": to_translate("Site"),
    **SYMPTOMS,
    "specimen": to_translate("Specimen"),
    "kind": to_translate("Kind"),
    "taken": to_translate("Taken"),
    "result": to_translate("Result"),
    "grade": to_translate("Grade"),
    "reported": to_translate("Result's date"),
    "rifampicin": to_translate("Rifampicin"),
    "verdict": to_translate("Reading"),
    "findings": to_translate("Findings"),
    "note": to_translate("Note"),
    "destination": to_translate("Where to"),
    "urgency": to_translate("How urgent"),
    "register_number": to_translate("Register number"),
    "for_resistant_tb": to_translate("For resistant TB"),
}
_CHOICES = {
    "result": TEST_RESULTS,
    "grade": GRADES,
    "rifampicin": RIFAMPICIN,
    "verdict": VERDICTS,
    "urgency": URGENCIES,
    "kind": ENDINGS,
}
_PRIVATE_RISKS = ("hiv", "previous_tb", "other_risk", "contact")


def describe_change(change: RecordChange, name_hiv: bool = False) -> str:
    """Returns one line, or nothing if the change is only book-keeping. Only the window names HIV."""
    old, new = change
    if isinstance(new, Pair):
        return tr("Parted from another record") if new.is_parted else tr("May be the same person as another record")
    if isinstance(change.record, Pair | Filing):
        return _describe_filing(old, new) if isinstance(new, Filing) else ""
    before, after = _values(old, name_hiv), _values(new, name_hiv)
    details = []
    for name in dict.fromkeys([*after, *before]):
        title, was, now = tr(_FIELDS[name]), before.get(name), after.get(name)
        if was is None or new is None:
            details.append(tr("{field}: {value}", field=title, value=now or was))
        elif was != now:
            details.append(tr("{field}: {old} → {new}", field=title, old=was, new=now or tr("not recorded")))
    kind, listed = tr(_KINDS[type(change.record)]), "; ".join(details)
    if new is None:
        return tr("{record} removed. {details}", record=kind, details=listed)
    if old is None:
        return tr("{record} added. {details}", record=kind, details=listed)
    return tr("{record} changed. {details}", record=kind, details=listed) if details else ""


def _describe_filing(old: Record | None, new: Filing) -> str:
    if not isinstance(old, Filing):
        return tr("A study was added")
    if old.is_in_collection != new.is_in_collection:
        return tr("A study was moved to a collection") if new.is_in_collection else tr("A study left its collection")
    return tr("A study was moved from one person to another") if old.person_id != new.person_id else ""


def _values(record: Record | None, name_hiv: bool) -> dict[str, str]:
    values = {field.name: getattr(record, field.name) for field in fields(record)} if record else {}
    if not name_hiv:
        values["other_risk"] = any_yes([values.pop(name, None) for name in _PRIVATE_RISKS])
    if not values.get("for_resistant_tb"):
        values.pop("for_resistant_tb", None)
    return {name: _words(name, value) for name, value in values.items() if name in _FIELDS and _is_given(value)}


def _is_given(value: object) -> bool:
    return value not in (None, "", ())


def _words(name: str, value: object) -> str:
    if isinstance(value, bool):
        return tr("yes") if value else tr("no")
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, tuple):
        return ", ".join(each if isinstance(each, str) else " ".join(filter(None, each)) for each in value)
    choices = _CHOICES.get(name, {})
    return tr(choices[str(value)]) if value in choices else str(value)
