"""A second opinion on a young child's film, from a model of its own."""

from collections.abc import Iterator
from functools import cached_property

from tbdesk.domain.findings import KINDS, Finding
from tbdesk.models.catalogue import ModelSet, thresholds_of
from tbdesk.models.classifiers import Classifier, load_classifier
from tbdesk.screening.examination import Examination

KIND = "pneumonia"


class PneumoniaAnalyser:
    def __init__(self, models: ModelSet) -> None:
        self._bundle = models.pneumonia

    def analyse(self, examination: Examination) -> Iterator[Finding]:
        if KINDS[KIND].is_judged_at(examination.age):
            score = self._model.assess(examination.prepared.picture, examination.crop).score
            yield Finding(KIND, score, thresholds_of(self._bundle).upper, model=self._bundle.name)

    @cached_property
    def _model(self) -> Classifier:
        return load_classifier(self._bundle)
