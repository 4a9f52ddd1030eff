"""Answers an X-ray machine's query for the people who are waiting (DICOM PS3.4, annex K)."""

import fnmatch
import unicodedata
from collections.abc import Iterable, Iterator

from pydicom import Dataset

from tbdesk.domain.peers import text_value
from tbdesk.domain.people.records import Identifier, Person, Visit

_RADIOGRAPHY = ("DX", "CR", "DR", "RG", "XR")
_PROCEDURE = "Chest X-ray, TB screening"


Appointment = tuple[Person, Visit]


def answers(query: Dataset, appointments: Iterable[Appointment], caller: str) -> Iterator[Dataset]:
    """Yields, for each appointment that matches the query, the attributes that it asks for."""
    step = next(iter(query.get("ScheduledProcedureStepSequence") or ()), Dataset())
    # The film may be taken on any of the clinic's X-ray machines, so the step is scheduled for the one that asks.
    modality = str(step.get("Modality") or "*")
    modality = next((kind for kind in _RADIOGRAPHY if _fits(kind, modality)), _RADIOGRAPHY[0])
    station = str(step.get("ScheduledStationAETitle") or "*")
    station = caller if "*" in station or "?" in station else station
    for person, visit in appointments:
        item = _item(person, visit, modality, station)
        if _matches(item, query):
            answer = _requested(item, query)
            # Many X-ray machines know only Latin-1.
            text = f"{item.PatientName}{item.PatientID}{item.IssuerOfPatientID}"
            answer.SpecificCharacterSet = "ISO_IR 100" if max(text, default="") <= "\xff" else "ISO_IR 192"
            yield answer


def _item(person: Person, visit: Visit, modality: str, station: str) -> Dataset:
    number = visit.id[-12:].upper()
    identifier = person.identifiers[0] if person.identifiers else Identifier("")
    step = Dataset()
    step.Modality, step.ScheduledStationAETitle = modality, station
    step.ScheduledProcedureStepStartDate = visit.date.replace("-", "")
    step.ScheduledProcedureStepStartTime = "000000"
    step.ScheduledProcedureStepID, step.ScheduledProcedureStepDescription = number, _PROCEDURE
    step.ScheduledProcedureStepStatus = "SCHEDULED"
    item = Dataset()
    item.PatientName = text_value(person.name)
    item.PatientID, item.IssuerOfPatientID = text_value(identifier.value), text_value(identifier.issuer)
    item.PatientBirthDate = person.birth_date.replace("-", "")
    item.PatientSex, item.PatientAge = person.sex, _age(person.age_on(visit.date))
    item.StudyInstanceUID = visit.study_uid
    item.AccessionNumber = item.RequestedProcedureID = number
    item.RequestedProcedureDescription = _PROCEDURE
    item.ScheduledProcedureStepSequence = [step]
    return item


def _age(years: float | None) -> str:
    if years is None:
        return ""
    return f"{int(years):03}Y" if years >= 2 else f"{round(years * 12):03}M"


def _matches(item: Dataset, query: Dataset) -> bool:
    """A key that tbdesk does not hold is not matched on. Nor is the time: people are registered for the whole day."""
    for key in query:
        if key.is_empty or key.tag not in item or key.VR == "TM":
            continue
        held, wanted = item[key.tag].value, key.value
        if key.VR == "SQ":
            is_match = _matches(held[0], wanted[0])
        elif key.VR == "DA":
            first, dash, last = str(wanted).partition("-")
            is_match = wanted == "*" or (bool(held) and first <= held <= ((last or held) if dash else first))
        elif key.VR == "PN":
            is_match = _name_fits(str(held), str(wanted))
        else:
            is_match = any(_fits(str(held), str(one)) for one in (wanted if key.VM > 1 else [wanted]))
        if not is_match:
            return False
    return True


def _name_fits(name: str, pattern: str) -> bool:
    """A registered name does not say which word is the family's, so each word of the pattern may fit any of them."""
    words = name.replace("^", " ").split() or [""]
    return all(any(_fits(word, part) for word in words) for part in pattern.replace("^", " ").split())


def _fits(text: str, pattern: str) -> bool:
    """DICOM's wild cards are * and ? alone."""
    return fnmatch.fnmatchcase(_plain(text), _plain(pattern.strip()).replace("[", "[[]"))


def _plain(text: str) -> str:
    """Drops letter case and accents, which many consoles cannot type."""
    return "".join(each for each in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(each))


def _requested(item: Dataset, query: Dataset) -> Dataset:
    answer = Dataset()
    for key in query:
        if key.tag not in item:
            answer.add_new(key.tag, key.VR, None)
        elif key.VR == "SQ" and key.value and len(key.value[0]):
            answer.add_new(key.tag, "SQ", [_requested(item[key.tag].value[0], key.value[0])])
        else:
            answer.add(item[key.tag])
    return answer
