"""What is known about the patient of one study."""

from datetime import date
from typing import NamedTuple

from tbdesk.domain.language import to_translate

LAB_DAYS = 90
"""A laboratory result applies to studies up to this many days before or after it."""
_RESISTANCES = ("resistant", "sensitive")
RISK_FACTORS = {
    "symptoms": to_translate("symptoms"),
    "hiv": to_translate("HIV"),
    "previous_tb": to_translate("previous TB"),
    "contact": to_translate("TB contact"),
}
OTHER_RISK = "other_risk"


class Lab(NamedTuple):
    test: str = ""
    date: str = ""
    result: str = ""
    resistance: str = ""
    grade: str = ""
    specimen: str = ""

    @property
    def confirms_tb(self) -> bool:
        # Resistance can only be tested in bacteria that were found.
        is_sensitive = self.resistance == "sensitive" and self.result in ("", "pending")
        return self.result == "positive" or self.resistance == "resistant" or is_sensitive


class Facts(NamedTuple):
    """None stands for "not recorded"."""

    age: float | None = None
    symptoms: bool | None = None
    hiv: bool | None = None
    previous_tb: bool | None = None
    contact: bool | None = None
    other_risk: bool | None = None
    """A risk factor that a sheet gave without saying which."""
    labs: tuple[Lab, ...] = ()
    """Those that apply to this study."""
    positive_at_another_time: bool = False
    was_diagnosed: bool = False
    """Whether a clinician here has diagnosed or treated TB, which counts as previous TB does."""
    may_be_someone_at_risk: bool = False
    """Whether an unsure pair joins them to someone whose facts would lift a film from `normal`."""

    def has_result(self, *results: str) -> bool:
        return any(lab.result in results for lab in self.labs)

    @property
    def resistance(self) -> str:
        """By a laboratory test. One finding of resistance outweighs any other."""
        return next((word for word in _RESISTANCES if any(lab.resistance == word for lab in self.labs)), "")

    @property
    def is_confirmed(self) -> bool:
        return any(lab.confirms_tb for lab in self.labs)


def are_close(first: str, second: str) -> bool:
    """Whether two ISO dates lie within LAB_DAYS. An unknown date does, so that no positive result is lost to it."""
    return not (first and second) or abs((date.fromisoformat(first) - date.fromisoformat(second)).days) <= LAB_DAYS
