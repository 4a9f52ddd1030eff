"""The two cuts on a TB score, and the rule that fits them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SENSITIVITY = 0.95
SPECIFICITY = 0.98


@dataclass(frozen=True, slots=True)
class Thresholds:
    rule_out: float | None
    """Scores under this may be called normal. With none, nobody is."""
    upper: float
    """Scores at or above this are "TB likely"."""


def fit_thresholds(tb_by_source: Iterable[Sequence[float]], normal: Sequence[float]) -> Thresholds:
    """The highest rule-out that keeps 95% of each source's TB films, and the upper cut at 98% specificity."""
    rule_out = min(sorted(scores)[_share_of(len(scores), 1 - SENSITIVITY)] for scores in tb_by_source)
    highest_spared = sorted(normal, reverse=True)[_share_of(len(normal), 1 - SPECIFICITY)]
    upper = math.nextafter(highest_spared, math.inf)
    # Where the classes lie so far apart that the cuts cross, the lower one is the safe choice for both.
    return Thresholds(min(rule_out, upper), upper)


def _share_of(count: int, share: float) -> int:
    """To the nearest film; a tie goes to the stricter side."""
    return math.ceil(round(count * share, 9) - 0.5)


def logit(score: float) -> float:
    bounded = min(max(score, 1e-9), 1 - 1e-9)
    return math.log(bounded / (1 - bounded))
