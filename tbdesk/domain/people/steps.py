"""What can be due for a person, and how that is put into words."""

from enum import IntEnum
from typing import NamedTuple

from tbdesk.domain.language import to_translate, tr
from tbdesk.domain.people.records import Person, days_between

READING_POLICIES = {
    "all": to_translate("Every study"),
    "flagged": to_translate("Only those that are flagged"),
    "none": to_translate("None: there is no reader"),
}
"""Which studies wait for a reader."""


class NextStep(IntEnum):
    """In order of urgency."""

    REFER_RESISTANT = 0
    TREAT = 1
    AWAIT_RESULT = 2
    TEST = 3
    ASSESS = 4
    RETAKE = 5
    READ = 6
    FILM = 7
    NONE = 8

    @property
    def code(self) -> str:
        return self.name.lower()

    @property
    def title(self) -> str:
        return tr(_TITLES[self])


_TITLES = {
    NextStep.REFER_RESISTANT: to_translate("Refer for resistant TB"),
    NextStep.TREAT: to_translate("Start treatment"),
    NextStep.AWAIT_RESULT: to_translate("Await the result"),
    NextStep.TEST: to_translate("Take a specimen"),
    NextStep.ASSESS: to_translate("See a clinician"),
    NextStep.RETAKE: to_translate("Retake the film"),
    NextStep.READ: to_translate("Read the study"),
    NextStep.FILM: to_translate("Take a film"),
    NextStep.NONE: to_translate("Nothing is due"),
}
CAUSES = {
    "resistant": to_translate("A test shows resistance to rifampicin"),
    "positive": to_translate("A test is positive"),
    "positive_on_treatment": to_translate("A positive result came after treatment started"),
    "diagnosed": to_translate("A clinician diagnosed TB"),
    "awaited": to_translate("A specimen is at the laboratory"),
    "invalid": to_translate("The last result was invalid"),
    "trace": to_translate("A test shows a trace"),
    "referred": to_translate("The reader referred"),
    "suggests_tb": to_translate("The film suggests TB"),
    "symptoms": to_translate("There are symptoms"),
    "review": to_translate("The study needs review, and there is no reader"),
    "spot_check": to_translate("Chosen at random for a test"),
    "negative_after_film": to_translate("The test is negative, but the film suggests TB"),
    "negative_after_referral": to_translate("The test is negative, but the reader referred"),
    "child": to_translate("A child under 15"),
    "risk": to_translate("A risk factor is recorded"),
    "finding": to_translate("The film has another finding"),
    "unsure": to_translate("Another record may be the same person"),
    "spoiled": to_translate("There is no usable frontal film"),
    "unread": to_translate("Nobody has read the study"),
    "no_film": to_translate("No film has been taken"),
}
"""Why a step is due. None of them tells HIV from another risk, so all may be printed."""


class Due(NamedTuple):
    """A person's next step."""

    step: NextStep = NextStep.NONE
    since: str = ""
    """The date from which it has been due."""
    causes: tuple[str, ...] = ()
    """Keys of CAUSES."""

    @property
    def why(self) -> list[str]:
        return [tr(CAUSES[cause]) for cause in self.causes]

    def is_overdue(self, allowed_days: int, day: str) -> bool:
        return self.step is not NextStep.NONE and days_between(self.since, day) > allowed_days


class Case(NamedTuple):
    """A line of a list of people."""

    person: Person
    due: Due
    is_overdue: bool
    file_name: str = ""
    """Of their latest study, which is all that names someone with no name or ID."""

    @property
    def title(self) -> str:
        return self.person.name or self.person.patient_id or self.file_name
