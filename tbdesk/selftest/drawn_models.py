"""A shipped network with its limits fitted to drawings, for practice and for tests. It must never see a patient."""

from dataclasses import replace

import numpy as np

from tbdesk.domain.errors import DamagedModel
from tbdesk.domain.language import Message
from tbdesk.domain.results import Screened
from tbdesk.domain.thresholds import Thresholds, logit
from tbdesk.imaging.film import Film
from tbdesk.imaging.phantoms import chest
from tbdesk.models.bundle import FindingThresholds
from tbdesk.models.catalogue import Catalogue, ModelSet
from tbdesk.models.graph import sigmoid
from tbdesk.screening.screener import FilmScreener

_DRAWN_FINDING = "shadowing"
_FURTHER_FROM_CHESTS = 1.15
_OUT_OF_REACH = 3  # In logits.


def fitted_to_drawings(films: int = 8) -> ModelSet:
    """Returns models for which a healthy drawing is normal, and a sick one suggests TB and shows shadowing alone."""
    shipped = Catalogue().model_set(tb="tb-transformer")
    distance = _FURTHER_FROM_CHESTS * shipped.inspector.settings["greatest_distance"]
    inspector = replace(shipped.inspector, settings=shipped.inspector.settings | {"greatest_distance": distance})
    network = replace(shipped.tb, findings=shipped.findings.findings)
    screener = FilmScreener(replace(shipped, inspector=inspector, tb=network, findings=network))
    healthy, sick = ([_screen(screener, seed, is_sick) for seed in range(films)] for is_sick in (False, True))

    def between(low: list[float], high: list[float], share: float) -> float:
        if max(low) >= min(high):
            raise DamagedModel(Message("The model {name} does not run", name=network.name))
        return _score(logit(max(low)) + share * (logit(min(high)) - logit(max(low))))

    findings = {}
    for kind in network.findings:
        low, high = (_scores(results, kind) for results in (healthy, sick))
        score = between(low, high, 0.5) if kind == _DRAWN_FINDING else _score(logit(max(low + high)) + _OUT_OF_REACH)
        findings[kind] = FindingThresholds(score, outline=score)
    low, high = ([result.score for result in results] for results in (healthy, sick))
    thresholds = Thresholds(between(low, high, 0.45), between(low, high, 0.55))
    fitted = replace(network, thresholds=thresholds, findings=findings)
    return replace(shipped, inspector=inspector, tb=fitted, findings=fitted)


def _screen(screener: FilmScreener, seed: int, is_sick: bool) -> Screened:
    result = screener.screen(Film(chest(seed, is_sick))).result
    assert isinstance(result, Screened)
    return result


def _scores(results: list[Screened], kind: str) -> list[float]:
    return [finding.score for result in results for finding in result.findings if finding.kind == kind]


def _score(logits: float) -> float:
    return float(sigmoid(np.array(logits)))
