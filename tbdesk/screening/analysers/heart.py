"""Calls a heart large from its ratio to the chest."""

from collections.abc import Iterator

from tbdesk.domain.findings import Finding
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening.examination import Examination

# The textbook's limit is 0.5, which a shallow breath or a stout build passes on many a healthy film.
LARGE_RATIO = 0.55


class HeartAnalyser:
    def __init__(self, models: ModelSet) -> None:
        self._model = models.findings.name

    def analyse(self, examination: Examination) -> Iterator[Finding]:
        # A child's is stored too, and is not named: the age may be entered or corrected after screening.
        if (heart := examination.heart_ratio) and not heart.is_ap:
            yield Finding("large_heart", heart.ratio, LARGE_RATIO, model=self._model)
