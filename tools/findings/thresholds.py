"""Fits the TB models' thresholds, and each finding's, on films that trained none of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from tbdesk.domain.thresholds import Bands, fit_thresholds, logit
from tbdesk.models.bundle import Bundle, FindingThresholds
from tbdesk.models.graph import sigmoid
from tools.findings.films import FINDINGS, PublicFilm

LEAST_AUC = 0.85
"""A kind that does not reach this is not named to users."""
DESCRIBED = ("shenzhen", "nih")
"""The sets that say which kinds each film shows."""
_ROUNDING_LOGITS = 0.07  # Or another processor's rounding could put the film that set the threshold under it.
_HEALTHY_ALARMS = 0.02
_WRONG_NAMES = 0.05
_OUTLINE_LEVEL = 0.5


def with_tb_thresholds(bundle: Bundle, films: Sequence[PublicFilm], scores: Sequence[float]) -> Bundle:
    tb: dict[str, list[float]] = {}
    for film, score in zip(films, scores, strict=True):
        if film.label == "tb":
            tb.setdefault(film.source, []).append(score)
    # NIH's "no finding" is mined from reports by a program, and too often wrong to set 98% specificity by.
    normal = [score for film, score in zip(films, scores, strict=True) if _is_healthy(film)]
    thresholds = fit_thresholds(tb.values(), normal)
    thresholds = replace(
        thresholds, rule_out=float(sigmoid(np.array(logit(thresholds.rule_out or 0) - _ROUNDING_LOGITS)))
    )
    return bundle.saved(thresholds=thresholds, bands=Bands.counted(thresholds, itertools.chain(*tb.values()), normal))


def with_findings(bundle: Bundle, films: Sequence[PublicFilm], logits: Sequence[Mapping[str, float]]) -> Bundle:
    """A finding is named on 2% of healthy films at most, and on 5% of all films that lack it."""
    is_healthy = np.array([_is_healthy(film) for film in films])
    is_described = np.array([film.source in DESCRIBED for film in films])
    findings = {}
    for kind in FINDINGS:
        scores, has = sigmoid(np.array([each[kind] for each in logits])), np.array([film.has(kind) for film in films])
        area = roc_auc_score(has[is_described], scores[is_described])
        threshold = max(
            np.quantile(scores[is_healthy], 1 - _HEALTHY_ALARMS),
            np.quantile(scores[is_described & ~has], 1 - _WRONG_NAMES),
        )
        print(f"{kind}: AUC {area:.3f}, threshold {threshold:.3f}")
        if area >= LEAST_AUC:
            findings[kind] = FindingThresholds(round(float(threshold), 4), _OUTLINE_LEVEL)
    return bundle.saved(findings=findings)


def _is_healthy(film: PublicFilm) -> bool:
    return film.label == "normal" and film.source != "nih"
