"""Runs any stored model on examples, so that no answer comes from a fit that learned from the same patient."""

from collections.abc import Iterator, Sequence

import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.evaluation.predictions import Predictions
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import Opinion, load_classifier
from tbdesk.models.graph import softmax
from tbdesk.models.kinds import classes_of, load_model
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example, predictions_of
from tbdesk.training.data.parallel import in_parallel
from tbdesk.training.data.splitting import new_to


def measurable(examples: Sequence[Example], bundles: Sequence[Bundle]) -> list[Example]:
    """Returns the examples that each model never learned from, or has an out-of-fold score of."""
    kept = set(examples)
    for bundle in bundles:
        out_of_fold = bundle.out_of_fold()
        kept &= {*new_to(examples, bundle.trained_on()), *(each for each in examples if each.study_id in out_of_fold)}
    return [example for example in examples if example in kept]


def predict(bundle: Bundle, examples: Sequence[Example], context: TrainingContext) -> Predictions:
    """Gives a column for each of the task's classes. One that the model never saw has no chance."""
    known = context.known_logits.get(bundle.hash, {}) | bundle.out_of_fold()
    margins = {example: np.array([0, known[example.study_id]]) for example in examples if example.study_id in known}
    rest = [example for example in examples if example not in margins]
    found = in_parallel(
        lambda: load_model(bundle),
        lambda model, example: model.margins(example.inputs),
        rest,
        context.reporter,
        _scoring(bundle),
        1 if context.task.reads_scans else 4,  # A graph for a large volume holds hundreds of megabytes.
    )
    margins |= dict(zip(rest, found, strict=True))
    if not all(np.isfinite(each).all() for each in margins.values()):
        raise UserError(Message("The model {name} gave no number for this study", name=bundle.name))
    own = classes_of(bundle)
    classes = list(dict.fromkeys([*context.task.classes, *own]))
    outputs = np.zeros((len(examples), len(classes)))
    for row, example in enumerate(examples):
        outputs[row, [classes.index(name) for name in own]] = softmax(margins[example].astype(float))
    return predictions_of(examples, classes, outputs)


def opinions(bundle: Bundle, films: Sequence[Example], reporter: Reporter) -> Iterator[Opinion]:
    return in_parallel(
        lambda: load_classifier(bundle),
        lambda model, film: model.assess(film.values, film.crop),
        films,
        reporter,
        _scoring(bundle),
    )


def _scoring(bundle: Bundle) -> Message:
    return Message("Scoring with {name}", name=bundle.name)
