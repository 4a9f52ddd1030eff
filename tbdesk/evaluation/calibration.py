"""Chooses a clinic's rule-out threshold, and says what each threshold would cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from tbdesk.domain.errors import UserError
from tbdesk.domain.samples import Case
from tbdesk.domain.thresholds import Setting

CONFIDENCE = 0.95
# The film that sets a threshold must stay above it, though screening rounds its score a little differently.
_ROUNDING_MARGIN = 0.995
FEWEST_NORMALS_TESTED = 20


class Consequences(NamedTuple):
    """Counts are for 1,000 people screened."""

    threshold: float
    sensitivity: float
    specificity: float
    cases_missed: float
    tests_needed: float
    tests_saved: float
    """Only people who are ruled out save a test: a flagged film still needs one."""
    positive_predictive_value: float
    negative_predictive_value: float
    cost_per_case_found: float


class Coverage(NamedTuple):
    """How many of those whom the model called normal, and of those whom it flagged, have a known truth."""

    normal_tested: int
    normal_screened: int
    flagged_tested: int
    flagged_screened: int

    @property
    def balance(self) -> float:
        """A model-normal person's chance of being tested, as a share of a flagged person's."""
        if not (self.normal_tested and self.flagged_tested):
            return float(bool(self.normal_tested))
        return min(1.0, (self.normal_tested / self.normal_screened) / (self.flagged_tested / self.flagged_screened))


class Proposal(NamedTuple):
    rule_out: float | None
    """None if nothing should change."""
    explanation: str


def consequences(cases: Sequence[Case], threshold: float, setting: Setting) -> Consequences:
    sensitivity = float(np.mean([case.score >= threshold for case in cases if case.is_positive]))
    specificity = float(np.mean([case.score < threshold for case in cases if not case.is_positive]))
    sick = 1000 * setting.prevalence
    found, cleared = sick * sensitivity, (1000 - sick) * specificity
    saved = cleared + sick - found
    tests = 1000 - saved
    cost = (1000 * setting.film_cost + tests * setting.test_cost) / found if found else math.inf
    return Consequences(
        threshold,
        sensitivity,
        specificity,
        sick - found,
        tests,
        saved,
        found / tests if tests else 0,
        cleared / saved if saved else 1,
        cost,
    )


def check_sensitivity(sensitivity: float) -> None:
    if not 0.5 <= sensitivity < 1:
        raise UserError("The sensitivity must be from 0.5 to under 1, such as 0.95")


def cases_needed(sensitivity: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(sensitivity))


def bounded_rule_out(tb_scores: Sequence[float], sensitivity: float) -> float | None:
    """The highest score under which, with 95% confidence, no more than 1 - `sensitivity` of TB cases lie."""
    count = len(tb_scores)
    allowed = np.flatnonzero(bdtr(np.arange(count), count, 1 - sensitivity) <= 1 - CONFIDENCE)
    return sorted(tb_scores)[allowed[-1]] * _ROUNDING_MARGIN if len(allowed) else None


def propose(
    cases: Sequence[Case], sensitivity: float, current: float | None, upper: float, coverage: Coverage
) -> Proposal:
    # The bound needs independent cases, so each patient counts once, by their lowest score.
    lowest = {case.patient: case.score for case in sorted(cases, key=lambda case: -case.score) if case.is_positive}
    scores, asked = list(lowest.values()), f"{100 * sensitivity:g}% sensitivity with {CONFIDENCE:.0%} confidence"
    bound = bounded_rule_out(scores, sensitivity)
    if bound is None:
        return Proposal(
            None,
            f"{asked} needs {cases_needed(sensitivity)} confirmed TB cases: "
            f"{cases_needed(sensitivity) - len(scores)} more are needed. Nothing changes",
        )
    if current is not None and bound < current:
        caveat = (
            ""
            if coverage.balance == 1
            else ". Model-normal people were tested less often, so even this may be too high"
        )
        return Proposal(bound, f"A stricter threshold is needed for {asked}{caveat}")
    if coverage.normal_tested < FEWEST_NORMALS_TESTED:
        return Proposal(
            None,
            "The threshold is not loosened, since the model's misses lie among those whom it called "
            f"normal: test at least {FEWEST_NORMALS_TESTED} of them. Nothing changes",
        )
    # Where model-normal people are tested less often, the misses seen are fewer than the true ones by as much.
    stricter = sensitivity / (sensitivity + coverage.balance * (1 - sensitivity))
    bound = bounded_rule_out(scores, stricter)
    if bound is None or (current is not None and min(bound, upper) <= current):
        more = (
            f"; that needs {cases_needed(stricter) - len(scores)} more confirmed cases, "
            "or more tests of model-normal people"
            if bound is None
            else ""
        )
        return Proposal(None, f"These cases do not show that a looser threshold holds {asked}{more}. Nothing changes")
    return Proposal(min(bound, upper), f"This threshold holds {asked}")
