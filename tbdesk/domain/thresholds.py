"""The two cuts on a TB score, and the rule that fits them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

SENSITIVITY = 0.95
SPECIFICITY = 0.98


@dataclass(frozen=True, slots=True)
class Thresholds:
    rule_out: float | None
    """Scores under this may be called normal. With none, nobody is."""
    upper: float
    """Scores at or above this suggest TB."""

    def __post_init__(self) -> None:
        if not 0 <= (self.rule_out or 0) <= self.upper <= math.nextafter(1, 2):
            raise ValueError("The thresholds are out of order")

    def band(self, score: float) -> int:
        """Returns 0 under the rule-out threshold, 1 between the two, and 2 from the upper one."""
        return 2 if score >= self.upper else int(self.rule_out is None or score >= self.rule_out)


@dataclass(frozen=True, slots=True)
class Bands:
    """How many held-out films fell in each band."""

    tb: Sequence[int]
    normal: Sequence[int]

    @classmethod
    def counted(cls, thresholds: Thresholds, tb: Iterable[float], normal: Iterable[float]) -> "Bands":
        counts = (Counter(map(thresholds.band, scores)) for scores in (tb, normal))
        return cls(*([count[band] for band in range(3)] for count in counts))

    def chance_of_tb(self, band: int, prevalence: float) -> float:
        # Half a film is added to each band, so that an empty one does not claim certainty.
        if_tb, if_normal = ((counts[band] + 0.5) / (sum(counts) + 1.5) for counts in (self.tb, self.normal))
        return prevalence * if_tb / (prevalence * if_tb + (1 - prevalence) * if_normal)


def fit_thresholds(
    tb_by_source: Iterable[Sequence[float]], normal: Sequence[float], sensitivity: float = SENSITIVITY
) -> Thresholds:
    """Returns the highest rule-out that keeps `sensitivity` of each source's TB films, and the upper threshold."""
    rule_out = min(sorted(scores)[_share_of(len(scores), 1 - sensitivity)] for scores in tb_by_source)
    upper = upper_threshold(normal)
    # Where the classes lie so far apart that the cuts cross, the lower one is the safe choice for both.
    return Thresholds(min(rule_out, upper), upper)


def upper_threshold(normal: Sequence[float]) -> float:
    """Returns the threshold that has 98% specificity."""
    return math.nextafter(sorted(normal, reverse=True)[_share_of(len(normal), 1 - SPECIFICITY)], math.inf)


def _share_of(count: int, share: float) -> int:
    """Rounds to the nearest film; a tie goes to the stricter side."""
    return math.ceil(round(count * share, 9) - 0.5)


def logit(score: float) -> float:
    bounded = min(max(score, 1e-9), 1 - 1e-9)
    return math.log(bounded / (1 - bounded))


class Setting(NamedTuple):
    """What a threshold's consequences depend on. The costs are in any one currency."""

    prevalence: float
    test_cost: float
    film_cost: float
