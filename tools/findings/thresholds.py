"""Fits each kind of finding's threshold, on films that did not train its map."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from tbdesk.models.bundle import FindingThresholds
from tbdesk.models.graph import sigmoid
from tools.findings.films import DescribedFilm

DESCRIBED = ("shenzhen", "nih")
"""The sets that say which kinds each film shows."""
_LEAST_AUC = 0.85
_NEVER = 2.0  # No score reaches it, so the kind is scored and never named.
_HEALTHY_ALARMS = 0.02
# The share of films without a kind on which it may be named. Shadowing is true of almost any lung disease, and a
# cavity is so rare that few of those named would be real at 5%. Pneumothorax is left out, whatever its AUC: on the
# held-out films that were looked at, its outline lay in the wrong place.
_WRONG_NAMES = {"shadowing": 1.0, "effusion": 0.05, "nodule": 0.05, "cavity": 0.02}
_OUTLINE_LEVEL = 0.5


def fit_findings(films: Sequence[DescribedFilm], logits: Sequence[Mapping[str, float]]) -> dict[str, FindingThresholds]:
    """A kind is named on 2% of healthy films at most, and seldom on films with another disease."""
    # NIH's "no finding" is mined from reports by a program, and is too often wrong to set 98% specificity by.
    is_healthy = np.array([film.label == "normal" and film.source != "nih" for film in films])
    is_described = np.array([film.source in DESCRIBED for film in films])
    findings = {}
    for kind, wrong_names in _WRONG_NAMES.items():
        scores, has = sigmoid(np.array([each[kind] for each in logits])), np.array([film.has(kind) for film in films])
        area = roc_auc_score(has[is_described], scores[is_described])
        threshold = max(
            np.quantile(scores[is_healthy], 1 - _HEALTHY_ALARMS),
            np.quantile(scores[is_described & ~has], 1 - wrong_names),
        )
        print(f"{kind}: AUC {area:.3f}, threshold {threshold:.3f}")
        findings[kind] = FindingThresholds(round(float(threshold), 4) if area >= _LEAST_AUC else _NEVER, _OUTLINE_LEVEL)
    return findings
