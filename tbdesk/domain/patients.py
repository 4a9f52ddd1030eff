"""Joins what is known across the studies of one patient."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tbdesk.domain.annotations import AGE, FOLLOW_UP, LABS, PATIENT_ID, READING, SEX, unpack_labs
from tbdesk.domain.facts import RISK_FACTORS, Facts, are_close
from tbdesk.domain.study import Header

_ANSWERS = {"yes": True, "no": False}


class Visit(NamedTuple):
    header: Header
    """With corrections."""
    fields: Mapping[str, str]


def corrected(header: Header, fields: Mapping[str, str]) -> Header:
    if not (PATIENT_ID in fields or AGE in fields or SEX in fields):
        return header
    age = float(fields[AGE]) if AGE in fields else header.age
    return header._replace(
        patient_id=fields.get(PATIENT_ID, header.patient_id), sex=fields.get(SEX, header.sex), age=age
    )


def are_one_person(headers: Iterable[Header]) -> bool:
    """False if any two give different names, sexes or birth dates."""
    traits = ((" ".join(header.name.casefold().split()), header.sex, header.birth_date) for header in headers)
    return all(len(set(values) - {""}) <= 1 for values in zip(*traits, strict=True))


def facts_of(visit: Visit, others: Sequence[Visit]) -> Facts:
    """A "yes" carries over from the patient's other studies, unless this one says "no". Symptoms lapse."""
    when = visit.header.date
    answers = {}
    for field in RISK_FACTORS:
        heard = any(
            other.fields.get(field) == "yes" and (field != "symptoms" or are_close(when, other.header.date))
            for other in others
        )
        answers[field] = _ANSWERS.get(visit.fields.get(field, ""), heard or None)
    labs, was_positive = [], False
    for source in (visit, *others):
        for lab in unpack_labs(source.fields.get(LABS, "")):
            if are_close(when, lab.date or source.header.date):
                labs.append(lab)
            else:
                was_positive |= lab.result == "positive"
    return Facts(visit.header.age, labs=tuple(dict.fromkeys(labs)), positive_at_another_time=was_positive, **answers)


def is_cleared(fields: Mapping[str, str], facts: Facts) -> bool:
    """Only a person clears a patient: the model's "normal" does not."""
    stage = fields.get(FOLLOW_UP, "")
    if stage == "treated":
        return True
    if facts.is_confirmed or facts.has_result("pending", "trace"):
        return False
    return facts.has_result("negative") if stage == "result" else not stage and fields.get(READING) == "clear"
