"""Analysers each add their findings to a screened film.

A new finding is a line in `domain.findings.KINDS`. If the shipped networks have a map for it, that is all.
If not, it also needs a module here, and that module's line in `ANALYSERS`.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

from tbdesk.domain.findings import Finding
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening.analysers.heart import HeartAnalyser
from tbdesk.screening.analysers.lesions import LesionAnalyser
from tbdesk.screening.analysers.pneumonia import PneumoniaAnalyser
from tbdesk.screening.examination import Examination


class Analyser(Protocol):
    def analyse(self, examination: Examination) -> Iterable[Finding]:
        """Yields a finding for each kind that it looked for, whether or not it is present."""


ANALYSERS: tuple[Callable[[ModelSet], Analyser], ...] = (LesionAnalyser, HeartAnalyser, PneumoniaAnalyser)
