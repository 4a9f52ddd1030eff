"""The rules that choose a clinic's rule-out threshold, and what each threshold would cost."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.thresholds import Setting
from tbdesk.evaluation.figures import exact_interval

CONFIDENCE = 0.95
TUNED_CONFIDENCE = 0.91
"""The lower limit of what the bound held with out-of-fold scores, in `python -m benchmarks.tuning bound`."""
CLEARED_SHARE = 0.6
FEWEST_HEALTHY = 50
FEWEST_NORMALS_CHECKED = 20
MOST_CASES_RULED_OUT = 0.1
ROUNDING_MARGIN = 0.97
"""The film that sets a threshold must stay above it, though another processor rounds its score differently."""


class Consequences(NamedTuple):
    """Counts are for 1,000 people screened. With no known case, whatever needs the sensitivity is NaN."""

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

    normal_checked: int
    normal_screened: int
    flagged_checked: int
    flagged_screened: int

    @property
    def balance(self) -> float:
        """A model-normal person's chance of being checked, as a share of a flagged person's."""
        if not self.normal_checked:
            return 0.0
        if not self.flagged_checked:
            return 1.0
        return min(1.0, (self.normal_checked / self.normal_screened) / (self.flagged_checked / self.flagged_screened))


class SpotChecks(NamedTuple):
    """People whom the model called normal. Those drawn at random stand for them all."""

    called_normal: int
    drawn: int
    tested: int
    positive: int

    def missed(self) -> tuple[float, float, float]:
        """Returns how many cases there are likely to be among all who were called normal, with a 95% interval."""
        low, high = exact_interval(self.positive, self.tested - self.positive)
        return self.called_normal * self.positive / self.tested, self.called_normal * low, self.called_normal * high


class Verdict(NamedTuple):
    rule_out: float | None
    """None if nothing should change."""
    explanation: Message


def consequences(is_positive: np.ndarray, is_flagged: np.ndarray, setting: Setting) -> Consequences:
    sensitivity, specificity = _share(is_flagged[is_positive]), _share(~is_flagged[~is_positive])
    sick = 1000 * setting.prevalence
    found, cleared = sick * sensitivity, (1000 - sick) * specificity
    saved = cleared + (0 if math.isnan(found) else sick - found)
    tests = 1000 - saved
    cost = (1000 * setting.film_cost + tests * setting.test_cost) / found if found else math.inf
    negative_value = math.nan if math.isnan(found) or not saved else cleared / saved
    return Consequences(
        sensitivity, specificity, sick - found, tests, saved, found / tests if tests else 0, negative_value, cost
    )


def check_sensitivity(sensitivity: float) -> None:
    if not 0.5 <= sensitivity < 1:
        raise UserError(Message("The sensitivity must be from 0.5 to under 1, such as 0.95"))


def check_cleared_share(share: float) -> None:
    if not 0.1 <= share <= 0.9:
        raise UserError(Message("The share to clear must be from 0.1 to 0.9, such as 0.6"))


def cases_needed(sensitivity: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(sensitivity))


def supported_sensitivity(case_count: int) -> float:
    """Returns the highest sensitivity, in whole per cent, that this many cases can hold with 95% confidence."""
    return math.floor(100 * (1 - CONFIDENCE) ** (1 / case_count)) / 100 if case_count else 0.0


def bounded_rule_out(case_scores: np.ndarray, sensitivity: float) -> float | None:
    """Returns the highest score under which, with 95% confidence, no more than 1 - `sensitivity` of cases lie."""
    count = len(case_scores)
    allowed = np.flatnonzero(bdtr(np.arange(count), count, 1 - sensitivity) <= 1 - CONFIDENCE)
    return float(np.sort(case_scores)[allowed[-1]]) * ROUNDING_MARGIN if len(allowed) else None


def clearing(scores: np.ndarray, share: float) -> float:
    """Returns the threshold that has `share` of the scores under it, or the nearest smaller share."""
    ordered, count = np.sort(scores), min(math.floor(share * len(scores) + 1e-9), len(scores) - 1)
    return float(ordered[count - 1] + ordered[count]) / 2 if count else float(ordered[0]) * ROUNDING_MARGIN


def from_cases(
    case_scores: np.ndarray, sensitivity: float, current: float | None, upper: float, coverage: Coverage
) -> Verdict:
    """Takes one score for each patient, since the bound needs independent cases."""
    count, asked = len(case_scores), 100 * sensitivity
    if (bound := bounded_rule_out(case_scores, sensitivity)) is None:
        return Verdict(None, _too_few_cases(count, sensitivity))
    if current is not None and bound < current:
        stricter = Message(
            "A stricter threshold is needed for {asked:g}% sensitivity with 95% confidence.", asked=asked
        )
        if coverage.balance < 1:
            stricter = Message(
                "{need} Model-normal people were checked less often, so even this may be too high.", need=stricter
            )
        return Verdict(bound, stricter)
    if coverage.normal_checked < FEWEST_NORMALS_CHECKED:
        return Verdict(
            None,
            Message(
                "The threshold is not loosened, since the model's misses lie among those whom it called normal: "
                "test at least {count} of them.",
                count=FEWEST_NORMALS_CHECKED,
            ),
        )
    # Where model-normal people are checked less often, the misses seen are fewer than the true ones by as much.
    corrected = sensitivity / (sensitivity + coverage.balance * (1 - sensitivity))
    if (bound := bounded_rule_out(case_scores, corrected)) is None:
        return Verdict(
            None,
            Message(
                "Model-normal people were checked less often than flagged ones, so a looser threshold needs more "
                "tests of them, or more cases: {count} more.",
                count=cases_needed(corrected) - count,
            ),
        )
    if current is not None and min(bound, upper) <= current:
        return Verdict(
            None, Message("These cases do not show that a looser threshold holds {asked:g}% sensitivity.", asked=asked)
        )
    return Verdict(
        min(bound, upper), Message("This threshold holds {asked:g}% sensitivity with 95% confidence.", asked=asked)
    )


def from_healthy(healthy: np.ndarray, unchecked: np.ndarray, cases: np.ndarray, share: float, upper: float) -> Verdict:
    """Takes the scores of healthy people, of those whom nobody has checked, and of known cases."""
    if len(healthy) < FEWEST_HEALTHY:
        return Verdict(
            None,
            Message(
                "A threshold from healthy films needs {fewest} people who are reader-cleared, test-negative or "
                "labelled normal, and there are {count}.",
                fewest=FEWEST_HEALTHY,
                count=len(healthy),
            ),
        )
    # If mostly flagged people are checked, the known healthy score higher than the healthy at large.
    rule_out = min(clearing(healthy, share), clearing(np.append(healthy, unchecked), share), upper)
    if (missed := int((cases < rule_out).sum())) > MOST_CASES_RULED_OUT * len(cases):
        return Verdict(
            None,
            Message(
                "Refused: clearing {share:.0%} of healthy films would rule out {missed} of the {count} known cases, "
                "which is more than 1 in 10. Choose a smaller share.",
                share=share,
                missed=missed,
                count=len(cases),
            ),
        )
    return Verdict(
        rule_out,
        Message(
            "This threshold clears {cleared:.0%} of the {count} healthy people's films.",
            cleared=_share(healthy < rule_out),
            count=len(healthy),
        ),
    )


def no_looser(healthy: np.ndarray, cleared_share: float, cases: np.ndarray, missed_share: float, upper: float) -> float:
    """Returns the highest threshold that clears no more of the healthy, and misses no more cases, than another did."""
    limits = [upper]
    if len(healthy) and not math.isnan(cleared_share):
        limits.append(clearing(healthy, cleared_share))
    if len(cases):
        missed = 0 if math.isnan(missed_share) else min(math.floor(missed_share * len(cases) + 1e-9), len(cases) - 1)
        limits.append(float(np.sort(cases)[missed]) * ROUNDING_MARGIN)
    return min(limits)


def _too_few_cases(count: int, sensitivity: float) -> Message:
    needed, supported = cases_needed(sensitivity), supported_sensitivity(count)
    lack = Message(
        "{asked:g}% sensitivity with 95% confidence needs {needed} TB cases: {more} more are needed.",
        asked=100 * sensitivity,
        needed=needed,
        more=needed - count,
    )
    if supported < 0.5:
        return lack
    return Message("{lack} These {count} cases support {supported:.0%}.", lack=lack, count=count, supported=supported)


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else math.nan
