"""The records that a programme keeps of a person. Dates are ISO text, and None stands for "not recorded"."""

import secrets
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from tbdesk.domain.facts import Lab
from tbdesk.domain.language import to_translate
from tbdesk.domain.study import Header
from tbdesk.domain.triage import Outcome

SYMPTOMS = {
    "cough": to_translate("Cough"),
    "fever": to_translate("Fever"),
    "night_sweats": to_translate("Night sweats"),
    "weight_loss": to_translate("Weight loss"),
    "symptoms": to_translate("Symptoms"),
}
"""The fields of a visit that record a symptom. The last is for a register that does not say which."""
TEST_RESULTS = {
    "pending": to_translate("Awaited"),
    "positive": to_translate("Positive"),
    "negative": to_translate("Negative"),
    "trace": to_translate("Trace"),
    "invalid": to_translate("Invalid"),
}
GRADES = {
    "very_low": to_translate("Very low"),
    "low": to_translate("Low"),
    "medium": to_translate("Medium"),
    "high": to_translate("High"),
    "scanty": to_translate("Scanty"),
    "1+": "1+",
    "2+": "2+",
    "3+": "3+",
}
"""Xpert's four grades of a positive result, then the smear's."""
RIFAMPICIN = {
    "resistant": to_translate("Resistant"),
    "sensitive": to_translate("Sensitive"),
    "indeterminate": to_translate("Indeterminate"),
}
VERDICTS = {
    "refer": to_translate("Refer"),
    "clear": to_translate("No referral"),
    "retake": to_translate("Retake"),
    "diagnose": to_translate("TB, by clinical diagnosis"),
}
URGENCIES = {"routine": to_translate("Routine"), "soon": to_translate("This week"), "urgent": to_translate("Today")}
ENDINGS = {
    "treatment": to_translate("Treatment started"),
    "not_tb": to_translate("Not TB"),
    "other_diagnosis": to_translate("Another diagnosis"),
    "transferred": to_translate("Transferred"),
    "refused": to_translate("Refused"),
    "lost": to_translate("Lost to follow-up"),
    "died": to_translate("Died"),
}
DAYS_PER_YEAR = 365.25


def new_id() -> str:
    return secrets.token_hex(8)


def today() -> str:
    return date.today().isoformat()


def days_between(first: str, second: str) -> int:
    """Returns a positive number if `second` is the later date."""
    return (date.fromisoformat(second) - date.fromisoformat(first)).days


def any_yes(answers: Iterable[bool | None]) -> bool | None:
    """Joins several answers to one question: a yes outweighs a no, and a no outweighs silence."""
    return max((answer for answer in answers if answer is not None), default=None)


class Identifier(NamedTuple):
    """A patient ID, with the hospital or programme that issued it."""

    value: str
    issuer: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    """Someone whom the programme follows, or what a header or a row of a sheet says of them."""

    id: str = field(default_factory=new_id)
    identifiers: tuple[Identifier, ...] = ()
    name: str = ""
    birth_date: str = ""
    age: float | None = None
    age_date: str = ""
    """The day on which they were `age` years old."""
    sex: str = ""
    phone: str = ""
    village: str = ""
    hiv: bool | None = None
    previous_tb: bool | None = None
    other_risk: bool | None = None
    """A risk factor that a sheet gave without saying which."""
    is_registered: bool = False
    """False for someone who is known only from their films."""
    other_names: tuple[str, ...] = ()
    """The spellings of the records that were merged into this one."""
    former_ids: tuple[str, ...] = ()
    """The `id` of each of those records."""

    @property
    def patient_id(self) -> str:
        return self.identifiers[0].value if self.identifiers else ""

    def age_on(self, day: str) -> float | None:
        """Returns the age in years. Where the birth date and a stated age differ, it is the lower."""
        ages = []
        if self.birth_date:
            born, then = date.fromisoformat(self.birth_date), date.fromisoformat(day)
            years = then.year - born.year - ((then.month, then.day) < (born.month, born.day))
            ages.append(float(years) if years > 0 else max((then - born).days / DAYS_PER_YEAR, 0))
        if self.age is not None:
            passed = days_between(self.age_date or day, day) / DAYS_PER_YEAR
            if self.age < 2 or self.age % 1:
                ages.append(max(self.age + passed, 0))
            else:
                # Someone who is 15 today was most likely 15 last month too.
                ages.append(float(max(int(self.age + passed + (0.5 if passed < 0 else 0)), 0)))
        return round(min(ages), 2) if ages else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Visit:
    """A person on a day at a site."""

    id: str = field(default_factory=new_id)
    person_id: str
    date: str
    is_dated: bool = True
    """False if its film has no date, so that `date` is only the day on which tbdesk first saw it."""
    site: str = ""
    cough: bool | None = None
    fever: bool | None = None
    night_sweats: bool | None = None
    weight_loss: bool | None = None
    symptoms: bool | None = None
    contact: bool | None = None
    is_registered: bool = False
    """False for a visit that is known only from its films."""

    @property
    def study_uid(self) -> str:
        """The Study Instance UID that the modality worklist offers for it."""
        return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, self.id).int}"

    @property
    def has_symptoms(self) -> bool | None:
        return any_yes(getattr(self, name) for name in SYMPTOMS)


@dataclass(frozen=True, slots=True, kw_only=True)
class Filing:
    """Places the study whose ID is `id` in a visit."""

    id: str
    person_id: str
    visit_id: str
    age: float | None = None
    """Takes the place of an age in the header that someone has corrected."""
    is_confirmed: bool = False
    """Whether someone chose the person, and not the header alone."""
    is_in_collection: bool = False
    """The study is only for training now. Its place is kept, so that it can be moved back."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LabTest:
    """A specimen, and in time its result."""

    id: str = field(default_factory=new_id)
    person_id: str
    visit_id: str = ""
    specimen: str = ""
    kind: str = ""
    """Such as Xpert, smear or culture."""
    taken: str = ""
    result: str = "pending"
    grade: str = ""
    reported: str = ""
    rifampicin: str = ""

    @property
    def lab(self) -> Lab:
        return Lab(self.kind, self.taken or self.reported, self.result, self.rifampicin, self.grade, self.specimen)

    @property
    def confirms_tb(self) -> bool:
        return self.lab.confirms_tb

    @property
    def is_awaited(self) -> bool:
        return self.result == "pending" and not self.confirms_tb

    @property
    def is_valid(self) -> bool:
        """Whether the laboratory has given an answer."""
        return self.confirms_tb or self.result in ("negative", "trace")


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """What a reader decided of a study, or a clinician of a visit."""

    id: str = field(default_factory=new_id)
    person_id: str
    visit_id: str = ""
    study_id: str = ""
    verdict: str
    findings: str = ""
    note: str = ""
    destination: str = ""
    urgency: str = ""
    reader: str = ""
    date: str = ""
    order: int = 0
    """Counts the person's decisions, since a clock can be set back."""
    known: tuple[str, ...] = ()
    """The keys of what was known when it was made. It answers nothing else."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending:
    """How a case was closed."""

    id: str = field(default_factory=new_id)
    person_id: str
    kind: str
    date: str = ""
    register_number: str = ""
    for_resistant_tb: bool = False
    note: str = ""
    reader: str = ""
    known: tuple[str, ...] = ()
    """As for a decision."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair:
    """Two people who may be one. It stays unsure until someone merges or parts them."""

    id: str
    person_id: str
    other_id: str
    date: str
    is_parted: bool = False

    def partner_of(self, person_id: str) -> str:
        return self.other_id if self.person_id == person_id else self.person_id


Record = Person | Visit | Filing | LabTest | Decision | Ending | Pair


class RecordChange(NamedTuple):
    """A record before and after an edit. None is no record."""

    old: Record | None
    new: Record | None

    @property
    def record(self) -> Record:
        record = self.new or self.old
        assert record
        return record

    def reversed(self) -> "RecordChange":
        return RecordChange(self.new, self.old)


class FiledStudy(NamedTuple):
    """As much of a study as the follow-up needs."""

    filing: Filing
    header: Header
    """As the file has it."""
    file_name: str = ""
    outcome: Outcome | None = None
    """Of the image alone. It is None until the study is screened."""
    score: float | None = None
    findings: tuple[str, ...] = ()
    """The names of the findings other than TB that are present."""
    is_spoiled: bool = False
    """It was scored, but screening advises a retake."""
    is_spot_check: bool = False
    """It was drawn at random for a test."""

    @property
    def id(self) -> str:
        return self.filing.id

    @property
    def visit_id(self) -> str:
        return self.filing.visit_id


@dataclass(frozen=True, slots=True)
class Chart:
    """All the records of one person, oldest first."""

    person: Person
    visits: tuple[Visit, ...] = ()
    studies: tuple[FiledStudy, ...] = ()
    tests: tuple[LabTest, ...] = ()
    decisions: tuple[Decision, ...] = ()
    endings: tuple[Ending, ...] = ()
    unsure: tuple[Pair, ...] = ()
    set_aside: tuple[FiledStudy, ...] = ()
    """Their studies that were moved to a collection."""

    @property
    def is_in_programme(self) -> bool:
        """False for someone who is known only from films that are now for training."""
        return self.person.is_registered or bool(self.studies)

    @property
    def programme_visits(self) -> list[Visit]:
        """The visits, but for those that stood only for films that are now for training."""
        for_training = {each.visit_id for each in self.set_aside} - {each.visit_id for each in self.studies}
        return [visit for visit in self.visits if visit.is_registered or visit.id not in for_training]

    @property
    def unsure_ids(self) -> list[str]:
        """The people who may be this person."""
        return [pair.partner_of(self.person.id) for pair in self.unsure]

    def visit(self, visit_id: str) -> Visit | None:
        return next((visit for visit in self.visits if visit.id == visit_id), None)

    def day_of(self, test: LabTest) -> str:
        """Returns the date of the specimen, or else of its result, or else of its visit."""
        visit = self.visit(test.visit_id)
        return test.taken or test.reported or (visit.date if visit else today())

    def studies_of(self, visit_id: str) -> list[FiledStudy]:
        return [study for study in self.studies if study.visit_id == visit_id]

    def reading_of(self, study_id: str) -> Decision | None:
        """Returns the reader's latest decision on the study."""
        readings = [each for each in self.decisions if each.study_id == study_id and each.verdict != "diagnose"]
        return readings[-1] if readings else None


def owner_of(record: Record) -> str:
    """Returns the ID of the person whom the record is about."""
    return record.id if isinstance(record, Person) else record.person_id
