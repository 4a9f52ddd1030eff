"""Gives each study its person and its visit, and moves or merges them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from tbdesk.desk.people.writer import Writer, match, sharing_an_id
from tbdesk.domain.people.identity import (
    Likeness,
    compare,
    compare_names,
    id_key,
    name_key,
    person_in,
    real_identifiers,
    share_an_id,
    with_blanks_filled,
)
from tbdesk.domain.people.next_step import EPISODE_DAYS
from tbdesk.domain.people.records import (
    SYMPTOMS,
    Decision,
    Ending,
    Filing,
    LabTest,
    Person,
    Visit,
    any_yes,
    days_between,
    today,
)
from tbdesk.domain.study import Header
from tbdesk.domain.triage import Outcome

Owned = TypeVar("Owned", Filing, LabTest, Decision)
VISIT_FACTS = (*SYMPTOMS, "contact")
_RETAKE_DAYS = 14


def file_study(writer: Writer, study_id: str, header: Header, first_seen: str = "") -> Filing:
    """Files a study under the person whom its header names, or else under a new one."""
    stated = person_in(header)
    person = _taken_from_worklist(writer, header, stated) or match(writer.store, stated).same
    visit = _visit_to_join(writer, person.id, header.date) if person else None
    person = with_blanks_filled(person, stated) if person else stated
    visit = visit or _new_visit(writer, person.id, header.date, first_seen)
    if person.age is not None and not person.age_date:
        person = replace(person, age_date=visit.date)
    writer.put(person)
    # While a visit has no date its facts apply to every study, and a new film must not take them from the others.
    has_others = not visit.is_dated and bool(writer.store.owned_by(Filing, person.id))
    writer.put(visit if has_others else _dated(visit, header.date))
    return writer.put(Filing(id=study_id, person_id=person.id, visit_id=visit.id))


def follow_header(writer: Writer, filing: Filing, header: Header) -> None:
    """Takes in the header of a filed study, which was read again or saved again corrected."""
    person, stated = writer.need(Person, filing.person_id), person_in(header)
    if filing.is_confirmed or filing.is_in_collection:
        return
    is_only_study = len(writer.store.owned_by(Filing, person.id)) == 1
    if is_only_study and not person.is_registered:
        _follow_only_header(writer, filing, person, header)
    elif compare(person, stated) is Likeness.SAME:
        writer.put(with_blanks_filled(person, stated))
    elif _has_another_issuer(person, stated) and not is_only_study:
        # Releases that read no issuer joined these studies, and nobody knows now whose the facts are.
        other = match(writer.store, stated).same or writer.put(stated)
        move_study(writer, filing, other.id)
        writer.pair(person.id, other.id)
    elif share_an_id(person, stated):
        if compare_names(person, stated) is Likeness.UNSURE:
            writer.put(replace(person, other_names=(*person.other_names, stated.name)))
        for other in sharing_an_id(writer.store, stated):
            if compare(other, stated) is not Likeness.DIFFERENT:
                writer.pair(person.id, other.id)
    else:
        if not real_identifiers(person):
            writer.put(with_blanks_filled(person, stated))
        _pair_with_holders(writer, person, stated)


def unfile(writer: Writer, filing: Filing) -> None:
    writer.delete(filing)
    _drop_if_empty(writer, filing.person_id, filing.visit_id)


def move_study(writer: Writer, filing: Filing, person_id: str) -> Filing:
    """Moves a study with the decisions on it. The facts and tests of the person whom it leaves stay with them."""
    header = writer.studies.header(filing.id) or Header()
    visit = _visit_to_join(writer, person_id, header.date)
    visit = visit or _new_visit(writer, person_id, header.date, writer.need(Visit, filing.visit_id).date)
    writer.put(_dated(visit, header.date))
    moved = writer.put(replace(filing, person_id=person_id, visit_id=visit.id, is_confirmed=True))
    for decision in writer.store.owned_by(Decision, filing.person_id):
        if decision.study_id == filing.id:
            writer.put(replace(decision, person_id=person_id, visit_id=visit.id))
    _drop_if_empty(writer, filing.person_id, filing.visit_id)
    return moved


def merge(writer: Writer, kept: Person, other: Person) -> Person:
    """Gives `kept` all the records, IDs and spellings of `other`, who is then no more."""
    store = writer.store
    for visit in store.owned_by(Visit, other.id):
        writer.put(replace(visit, person_id=kept.id))
    for test in store.owned_by(LabTest, other.id):
        writer.put(replace(test, person_id=kept.id))
    for ending in store.owned_by(Ending, other.id):
        writer.put(replace(ending, person_id=kept.id))
    for decision in store.owned_by(Decision, other.id):
        writer.put(replace(decision, person_id=kept.id))
    for filing in store.owned_by(Filing, other.id):
        writer.put(replace(filing, person_id=kept.id, is_confirmed=True))
    for pair in store.pairs_of(other.id):
        writer.pair(kept.id, pair.partner_of(other.id), pair.is_parted)
    writer.delete(other)
    merged = with_blanks_filled(kept, other)
    names = {name_key(name): name for name in (*kept.other_names, other.name, *other.other_names)}
    other_names = tuple(name for key, name in names.items() if key not in ("", name_key(merged.name)))
    former_ids = (*kept.former_ids, other.id, *other.former_ids)
    merged = writer.put(replace(merged, other_names=other_names, former_ids=former_ids))
    _join_visits(writer, kept.id)
    return merged


def has_facts(person: Person, visits: Sequence[Visit]) -> bool:
    answers = [person.hiv, person.previous_tb, person.other_risk]
    answers += [getattr(visit, name) for visit in visits for name in VISIT_FACTS]
    return any(answer is not None for answer in answers)


def _taken_from_worklist(writer: Writer, header: Header, stated: Person) -> Person | None:
    """Returns the person who was picked at the X-ray machine, unless someone else was then typed over them."""
    if (visit := writer.store.visit_offered_as(header.study_uid, header.date or today())) is None:
        return None
    person = writer.need(Person, visit.person_id)
    has_another_id = bool(real_identifiers(stated)) and not share_an_id(person, stated)
    return None if has_another_id or compare_names(person, stated) is Likeness.DIFFERENT else person


def _follow_only_header(writer: Writer, filing: Filing, person: Person, header: Header) -> None:
    """The person is known from this header alone, so they follow it. Their ID stays once anything is recorded."""
    chart, stated = writer.chart(person.id), person_in(header)
    is_bare = not (chart.tests or chart.decisions or chart.endings or has_facts(person, chart.visits))
    if is_bare and not share_an_id(person, stated) and real_identifiers(stated):
        unfile(writer, filing)
        file_study(writer, filing.id, header)
        return
    visit = writer.need(Visit, filing.visit_id)
    if header.date:
        visit = writer.put(replace(visit, date=header.date, is_dated=True))
    keeps_id = bool(real_identifiers(person)) and not share_an_id(person, stated)
    writer.put(
        replace(
            person,
            identifiers=person.identifiers if keeps_id else with_blanks_filled(person, stated).identifiers,
            name=stated.name or person.name,
            birth_date=stated.birth_date or person.birth_date,
            sex=stated.sex or person.sex,
            age=person.age if stated.age is None else stated.age,
            age_date=person.age_date if stated.age is None else visit.date,
        )
    )
    if keeps_id:
        _pair_with_holders(writer, person, stated)


def _pair_with_holders(writer: Writer, person: Person, stated: Person) -> None:
    """The study now bears another ID, so what is recorded of it may be about that ID's holder."""
    for other in sharing_an_id(writer.store, stated):
        writer.pair(person.id, other.id)


def _has_another_issuer(person: Person, stated: Person) -> bool:
    values = {id_key(each.value) for each in real_identifiers(person)}
    return not share_an_id(person, stated) and any(id_key(each.value) in values for each in stated.identifiers)


def _new_visit(writer: Writer, person_id: str, day: str, first_seen: str) -> Visit:
    return Visit(person_id=person_id, date=day or first_seen or today(), is_dated=bool(day), site=writer.site)


def _dated(visit: Visit, day: str) -> Visit:
    return replace(visit, date=day, is_dated=True) if day and not visit.is_dated else visit


def _visit_to_join(writer: Writer, person_id: str, day: str, leave_out: str = "") -> Visit | None:
    """Returns the visit of that day, or one that waits for its film, or one whose films are all spoiled."""
    visits = [visit for visit in writer.store.owned_by(Visit, person_id) if visit.id != leave_out]
    for visit in visits:
        if (visit.date, visit.is_dated) == (day or today(), bool(day)):
            return visit
    chart = writer.chart(person_id)
    filmed = {filing.visit_id for filing in writer.store.owned_by(Filing, person_id)}
    for visit in sorted(visits, key=lambda visit: abs(days_between(visit.date, day or today()))):
        apart = days_between(visit.date, day or today())
        if visit.id not in filmed:
            if not (day and visit.is_dated) or abs(apart) <= EPISODE_DAYS:
                return visit
        elif visit.is_dated and 0 <= apart <= _RETAKE_DAYS:
            readings = [(study, chart.reading_of(study.id)) for study in chart.studies_of(visit.id)]
            if apart == 0 or all(
                reading.verdict == "retake" if reading else study.outcome is Outcome.NOT_SCREENED or study.is_spoiled
                for study, reading in readings
            ):
                return visit
    return None


def _join_visits(writer: Writer, person_id: str) -> None:
    """After a merge, one day has one visit again, and a film joins the visit that waited for it."""
    for each in reversed(writer.store.owned_by(Visit, person_id)):
        if (visit := writer.store.get(Visit, each.id)) is None:
            continue
        visits = [other for other in writer.store.owned_by(Visit, person_id) if other.id != visit.id]
        kept = next((other for other in visits if (other.date, other.is_dated) == (visit.date, visit.is_dated)), None)
        if not (kept or visit.is_registered):
            kept = _visit_to_join(writer, person_id, visit.date if visit.is_dated else "", leave_out=visit.id)
        if kept:
            _fold_visit(writer, visit, _dated(kept, visit.date if visit.is_dated else ""))


def _fold_visit(writer: Writer, visit: Visit, kept: Visit) -> None:
    answers = {name: any_yes((getattr(kept, name), getattr(visit, name))) for name in VISIT_FACTS}
    is_registered = kept.is_registered or visit.is_registered
    writer.put(replace(kept, site=kept.site or visit.site, is_registered=is_registered, **answers))  # type: ignore[arg-type]
    _move_to_visit(writer, Filing, visit, kept)
    _move_to_visit(writer, LabTest, visit, kept)
    _move_to_visit(writer, Decision, visit, kept)
    writer.delete(visit)


def _move_to_visit(writer: Writer, kind: type[Owned], visit: Visit, kept: Visit) -> None:
    for record in writer.store.owned_by(kind, visit.person_id):
        if record.visit_id == visit.id:
            writer.put(replace(record, visit_id=kept.id))


def is_visit_in_use(writer: Writer, visit: Visit) -> bool:
    store, person_id = writer.store, visit.person_id
    records: list[Filing | LabTest | Decision] = [*store.owned_by(Filing, person_id)]
    records += [*store.owned_by(LabTest, person_id), *store.owned_by(Decision, person_id)]
    return any(record.visit_id == visit.id for record in records)


def _drop_if_empty(writer: Writer, person_id: str, visit_id: str) -> None:
    """A visit or a person that stood only for a study goes with it. Whoever has a fact recorded stays."""
    visit = writer.store.get(Visit, visit_id)
    if visit and not (visit.is_registered or has_facts(Person(), [visit]) or is_visit_in_use(writer, visit)):
        writer.delete(visit)
    if (person := writer.store.get(Person, person_id)) is None or person.is_registered:
        return
    if not writer.store.owned_by(Filing, person_id):
        chart = writer.chart(person_id)
        if chart.visits or chart.tests or chart.endings or has_facts(person, ()):
            writer.put(replace(person, is_registered=True))
        else:
            writer.delete(person)
