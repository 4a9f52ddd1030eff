"""The shipped networks with their limits fitted to drawings, for practice and tests, and never for a patient."""

from dataclasses import replace

import numpy as np

from tbdesk.domain.errors import DamagedModel
from tbdesk.domain.language import Message
from tbdesk.domain.results import Screened
from tbdesk.domain.thresholds import Thresholds, logit
from tbdesk.imaging.film import Film
from tbdesk.imaging.phantoms import chest
from tbdesk.models.bundle import Bundle, FindingThresholds
from tbdesk.models.catalogue import Catalogue, ModelSet, thresholds_of
from tbdesk.models.graph import sigmoid
from tbdesk.models.mappers import FOR_DRAWINGS
from tbdesk.screening.screener import FilmScreener

_DRAWN_FINDING = "shadowing"
_CLEAR_LOGITS = 1
_FURTHER_FROM_CHESTS = 1.15


def fitted_to_drawings(films: int = 8, rescale: bool = False) -> ModelSet:
    """Returns models for which a healthy drawing is normal, and a sick one suggests TB and shows shadowing alone.

    The thresholds move to the drawings' scores. With `rescale` the scores move instead, and look like real films'.
    """
    shipped = Catalogue().model_set(tb="tb-transformer")
    distance = _FURTHER_FROM_CHESTS * shipped.inspector.settings["greatest_distance"]
    inspector = replace(shipped.inspector, settings=shipped.inspector.settings | {"greatest_distance": distance})
    unfitted = shipped.findings.findings | {_DRAWN_FINDING: FindingThresholds(1, 1)}
    maps = replace(shipped.findings, kind=FOR_DRAWINGS, findings=unfitted)
    screener = FilmScreener(replace(shipped, inspector=inspector, findings=maps))
    healthy, sick = ([_screen(screener, seed, is_sick) for seed in range(films)] for is_sick in (False, True))

    def between(low: list[float], high: list[float], share: float) -> float:
        if max(low) >= min(high):
            raise DamagedModel(Message("The model {name} does not run", name=shipped.tb.name))
        return _score(logit(max(low)) + share * (logit(min(high)) - logit(max(low))))

    low, high = (_scores(results, _DRAWN_FINDING) for results in (healthy, sick))
    findings = unfitted | {_DRAWN_FINDING: FindingThresholds(between(low, high, 0.5), outline=between(low, high, 0.2))}
    low, high = ([result.score for result in results] for results in (healthy, sick))
    thresholds = Thresholds(between(low, high, 0.45), between(low, high, 0.55))
    tb = _rescaled(shipped.tb, max(low), min(high)) if rescale else replace(shipped.tb, thresholds=thresholds)
    return replace(shipped, inspector=inspector, tb=tb, findings=replace(maps, findings=findings))


def _rescaled(bundle: Bundle, highest_healthy: float, lowest_sick: float) -> Bundle:
    thresholds = thresholds_of(bundle)
    low, high = logit(thresholds.rule_out or 0) - _CLEAR_LOGITS, logit(thresholds.upper) + _CLEAR_LOGITS
    gain = (high - low) / (logit(lowest_sick) - logit(highest_healthy))
    return replace(bundle, kind="rescaled", settings={"gain": gain, "shift": low - gain * logit(highest_healthy)})


def _screen(screener: FilmScreener, seed: int, is_sick: bool) -> Screened:
    result = screener.screen(Film(chest(seed, is_sick))).result
    assert isinstance(result, Screened)
    return result


def _scores(results: list[Screened], kind: str) -> list[float]:
    return [finding.score for result in results for finding in result.findings if finding.kind == kind]


def _score(logits: float) -> float:
    return float(sigmoid(np.array(logits)))
