"""Shipped networks, with their limits fitted to drawings: a healthy one is normal, and a sick one TB."""

import dataclasses

from tbdesk.domain.thresholds import Thresholds, logit
from tbdesk.imaging.film import Film
from tbdesk.imaging.phantoms import chest
from tbdesk.models.catalogue import Catalogue
from tbdesk.models.graph import sigmoid
from tbdesk.screening.screener import FilmScreener


def fitted_to_drawings():
    shipped = Catalogue().model_set(tb="tb-transformer")
    settings = shipped.inspector.settings | {
        "greatest_distance": 1.15 * shipped.inspector.settings["greatest_distance"]
    }
    inspector = dataclasses.replace(shipped.inspector, settings=settings)
    lenient = dataclasses.replace(shipped, inspector=inspector, findings=shipped.tb)
    screener = FilmScreener(lenient)
    healthy, sick = (
        [logit(screener.screen(Film(chest(seed, sick))).result.score) for seed in range(8)] for sick in (False, True)
    )
    gap = min(sick) - max(healthy)
    assert gap > 0
    thresholds = Thresholds(*(float(sigmoid(max(healthy) + share * gap)) for share in (0.45, 0.55)))
    tb = dataclasses.replace(shipped.tb, thresholds=thresholds)
    return dataclasses.replace(lenient, tb=tb, findings=tb)
