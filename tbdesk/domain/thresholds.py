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

    def band(self, score: float) -> int:
        """0 under the rule-out threshold, 1 between the two, and 2 from the upper one."""
        return 2 if score >= self.upper else int(self.rule_out is None or score >= self.rule_out)


@dataclass(frozen=True, slots=True)
class Bands:
    """How many held-out films fell in each band."""

    tb: Sequence[int]
    normal: Sequence[int]

    def chance_of_tb(self, band: int, prevalence: float) -> float:
        # Half a film is added to each band, so that an empty one does not claim certainty.
        if_tb, if_normal = ((counts[band] + 0.5) / (sum(counts) + 1.5) for counts in (self.tb, self.normal))
        return prevalence * if_tb / (prevalence * if_tb + (1 - prevalence) * if_normal)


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
