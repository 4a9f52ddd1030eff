"""Whether recent scores still fall as they did when the thresholds were set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tbdesk.domain.language import tr
from tbdesk.domain.thresholds import Bands, Thresholds

FEWEST_FILMS = 50
_LEAST_SHIFT = 0.1
_STANDARD_ERRORS = 3


class Drift(NamedTuple):
    is_alarming: bool
    text: str


def check(
    recent: Sequence[float], before: Sequence[float], thresholds: Thresholds, bands: Bands | None, prevalence: float
) -> Drift:
    """Against the films screened `before` the calibration. With too few, against those that it was fitted on."""
    if len(before) >= FEWEST_FILMS:
        then, count = _shares(before, thresholds), len(before)
    elif bands:
        if_tb, if_normal = (np.divide(counts, sum(counts)) for counts in (bands.tb, bands.normal))
        then, count = prevalence * if_tb + (1 - prevalence) * if_normal, sum(bands.normal)
    else:
        return Drift(False, tr("Drift cannot be judged until the model is calibrated."))
    if len(recent) < FEWEST_FILMS:
        return Drift(
            False,
            tr("Drift is judged once {count} films have been screened with these thresholds.").format(
                count=FEWEST_FILMS
            ),
        )
    now = _shares(recent, thresholds)
    pooled = (now * len(recent) + then * count) / (len(recent) + count)
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(recent) + 1 / count))
    is_alarming = bool((np.abs(now - then) > np.maximum(_LEAST_SHIFT, _STANDARD_ERRORS * error)).any())
    figures = tr(
        "Of the last {count} films, {low:.0%} scored under the rule-out threshold and {high:.0%} over the upper one, "
        "against {low_then:.0%} and {high_then:.0%} when the thresholds were set."
    ).format(count=len(recent), low=now[0], high=now[2], low_then=then[0], high_then=then[2])
    verdict = (
        tr("Scores have drifted: check the X-ray machine and the prevalence setting, and calibrate again.")
        if is_alarming
        else tr("No drift shows.")
    )
    return Drift(is_alarming, f"{verdict} {figures}")


def _shares(scores: Sequence[float], thresholds: Thresholds) -> np.ndarray:
    return np.bincount(list(map(thresholds.band, scores)), minlength=3) / len(scores)
