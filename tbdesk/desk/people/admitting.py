"""Brings studies into the programme.

A film in a collection keeps its facts as fields of the study, as every film did before schema 3. When it gets a
person, those fields become that person's records. That is also how an older workspace is carried over.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from tbdesk.desk.people import entries
from tbdesk.desk.people.filing import file_study, follow_header, unfile
from tbdesk.desk.people.writer import Writer
from tbdesk.domain.annotations import (
    AGE,
    ANSWERS,
    FOLLOW_UP,
    IDENTITY_FIELDS,
    LABS,
    PERSON_FIELDS,
    READING,
    Change,
    corrected,
    unpack_labs,
)
from tbdesk.domain.facts import Lab
from tbdesk.domain.language import Message
from tbdesk.domain.people.identity import id_key, is_placeholder
from tbdesk.domain.people.records import Decision, Ending, Filing, LabTest, Person, Visit, any_yes
from tbdesk.domain.study import Header
from tbdesk.workspace.edits import HeldField
from tbdesk.workspace.people import MOST_HOLDERS
from tbdesk.workspace.unread_files import causes_among

VISIT_FIELDS = ("symptoms", "contact")
_DAMAGED_FILM = (
    Message("The file is empty"),
    Message("The DICOM file is cut short or damaged"),
    Message("The file is named as an image, but is not one"),
)


def take_arrivals(writer: Writer) -> None:
    """Files the studies that were seen since last time, and lets go of those that were forgotten."""
    new, carried_over = [], []
    for study_id, is_carried_over in writer.studies.take_arrivals():
        filing, header = writer.store.get(Filing, study_id), writer.studies.header(study_id)
        if filing and header:
            follow_header(writer, filing, header)
        elif filing:
            unfile(writer, filing)
        elif header:
            new.append(study_id)
            if is_carried_over:
                carried_over.append(study_id)
    fields = admit(writer, standing_for_people(writer, new))
    _pair_those_once_joined(writer, carried_over, fields)


def standing_for_people(writer: Writer, study_ids: Sequence[str]) -> list[str]:
    """Leaves out files that were out of reach or are no film, unless someone has recorded a fact about them.

    Another exposure would not help there, and the film gets its own person once it can be read.
    """
    causes = causes_among(writer.database, study_ids)
    no_films = {study_id for study_id, cause in causes.items() if cause not in _DAMAGED_FILM}
    no_films -= {each.study_id for each in writer.edits.held_fields(list(no_films), PERSON_FIELDS)}
    return [study_id for study_id in study_ids if study_id not in no_films]


def admit(writer: Writer, study_ids: Sequence[str]) -> Mapping[str, Mapping[str, str]]:
    """Files studies that have no person, and turns their fields into records. Returns those fields."""
    held = writer.edits.held_fields(study_ids, PERSON_FIELDS)
    fields: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in held:
        fields[each.study_id][each.field] = each.value
    for study_id in study_ids:
        own, header = fields.get(study_id, {}), writer.studies.header(study_id) or Header()
        first_screened = "" if header.date else writer.studies.first_screened_at(study_id)
        filing = file_study(writer, study_id, corrected(header, own), first_screened and _local_day(first_screened))
        if not IDENTITY_FIELDS.isdisjoint(own):
            writer.put(replace(filing, age=float(own[AGE]) if AGE in own else None, is_confirmed=True))
    reader, made = writer.reader, writer.made
    # In the order in which they were entered, so that a reading answers only what was known before it.
    for each in held:
        if not reader:
            writer.reader, writer.made = each.reader, each.made
        _absorb(writer, each, fields[each.study_id])
    writer.reader, writer.made = reader, made
    if reader:
        changes = [Change(each.study_id, each.field, each.value, "") for each in held]
        writer.edits.save(changes, reader, {})
        writer.changes += changes
    else:
        writer.edits.drop_fields(held)
    return fields


def test_of(lab: Lab, filing: Filing) -> LabTest:
    is_pending = lab.result == "pending" and not lab.resistance
    return LabTest(
        person_id=filing.person_id,
        visit_id=filing.visit_id,
        specimen=lab.specimen,
        kind=lab.test,
        taken=lab.date if is_pending else "",
        result=lab.result,
        grade=lab.grade,
        reported="" if is_pending else lab.date,
        rifampicin=lab.resistance,
    )


def _absorb(writer: Writer, held: HeldField, fields: Mapping[str, str]) -> None:
    filing, name = writer.need(Filing, held.study_id), held.field
    if name == LABS:
        for lab in unpack_labs(held.value):
            entries.add_test(writer, test_of(lab, filing))
    elif name == READING:
        _decide(writer, filing, held.value, held)
    elif name == FOLLOW_UP:
        _absorb_follow_up(writer, filing, held, fields)
    elif name not in IDENTITY_FIELDS:
        record = writer.need(Visit, filing.visit_id) if name in VISIT_FIELDS else writer.need(Person, filing.person_id)
        answer = any_yes((getattr(record, name), ANSWERS.get(held.value)))
        writer.put(replace(record, **{name: answer}))  # type: ignore[arg-type]


def _absorb_follow_up(writer: Writer, filing: Filing, held: HeldField, fields: Mapping[str, str]) -> None:
    """The stage was one of referred, sample_taken, result and treated."""
    stage, day, chart = held.value, _local_day(held.made), writer.chart(filing.person_id)
    labs = [*unpack_labs(fields.get(LABS, "")), *(test.lab for test in chart.tests)]
    results = {"positive" if lab.confirms_tb else lab.result for lab in labs}
    if stage == "treated":
        ending = entries.add_ending(writer, Ending(person_id=filing.person_id, kind="treatment", date=day))
    elif stage == "result" and "negative" in results and results.isdisjoint({"positive", "pending", "trace"}):
        for lab in unpack_labs(fields.get(LABS, "")):
            entries.add_test(writer, test_of(lab, filing))
        ending = entries.add_ending(writer, Ending(person_id=filing.person_id, kind="not_tb", date=day))
    else:
        if fields.get(READING) != "refer" and (stage == "referred" or READING not in fields):
            _decide(writer, filing, "refer", held)
        if stage != "referred" and not labs:
            entries.add_test(writer, LabTest(person_id=filing.person_id, visit_id=filing.visit_id, taken=day))
        return
    # The stage was one study's, and a film taken since then was not known.
    visit = writer.need(Visit, filing.visit_id)
    later = {each.id for each in chart.visits if each.date > max(day, visit.date)}
    later |= {study.id for study in chart.studies if study.visit_id in later}
    writer.put(replace(ending, known=tuple(key for key in ending.known if key.split(":")[1] not in later)))


def _decide(writer: Writer, filing: Filing, verdict: str, held: HeldField) -> None:
    decision = Decision(
        person_id=filing.person_id,
        visit_id=filing.visit_id,
        study_id=filing.id,
        verdict=verdict,
        reader=held.reader,
        date=_local_day(held.made),
    )
    entries.add_decision(writer, decision)


def _pair_those_once_joined(writer: Writer, study_ids: Sequence[str], fields: Mapping[str, Mapping[str, str]]) -> None:
    """Older releases shared facts among all studies with one ID, unless a name, sex or birth date differed."""
    if not fields:
        return
    groups = defaultdict(list)
    for study_id in study_ids:
        header = corrected(writer.studies.header(study_id) or Header(), fields.get(study_id, {}))
        if not is_placeholder(header.patient_id):
            groups[id_key(header.patient_id)].append((study_id, header))
    for group in groups.values():
        traits = zip(*((header.name.casefold(), header.sex, header.birth_date) for _, header in group), strict=True)
        if len(group) > 1 and all(len(set(values) - {""}) <= 1 for values in traits):
            owners = {study_id: writer.need(Filing, study_id).person_id for study_id, _ in group}
            told = {owners[each] for each in owners if fields.get(each, {}).keys() - IDENTITY_FIELDS - {READING}}
            if len(people := set(owners.values())) <= MOST_HOLDERS:  # More, and the ID was a placeholder.
                for person_id, other_id in itertools.product(told, people):
                    writer.pair(person_id, other_id)


def _local_day(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().date().isoformat()
