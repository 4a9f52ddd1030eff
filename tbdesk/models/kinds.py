"""Every kind of model that tells classes apart, by the name that its manifest gives."""

from collections.abc import Callable

from tbdesk.domain.tasks import TASKS
from tbdesk.models.bundle import Bundle
from tbdesk.models.classifiers import FILM_KINDS
from tbdesk.models.cross_validated import CROSS_VALIDATED, MEMBER_KINDS, CrossValidated
from tbdesk.models.protocol import Model

KINDS: dict[str, Callable[[Bundle], Model]] = {**FILM_KINDS, **MEMBER_KINDS, CROSS_VALIDATED: CrossValidated}


def load_model(bundle: Bundle) -> Model:
    return bundle.load(KINDS)


def classes_of(bundle: Bundle) -> list[str]:
    """Returns the classes in the order of the model's margins."""
    return list(bundle.recipe.get("labels", TASKS[bundle.task].classes))
