"""What every way of building or measuring a model works with."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.tasks import Task
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import Catalogue, ModelSet
from tbdesk.training.data.example import Example


@dataclass
class TrainingContext:
    task: Task
    catalogue: Catalogue = field(default_factory=Catalogue)
    reporter: Reporter = field(default_factory=Reporter)
    models: ModelSet | None = None
    """The active ones, which set films upright and find their lungs; the shipped ones if left out."""
    cache: Path = field(default_factory=lambda: Path(tempfile.gettempdir()))
    """Holds prepared scans, and while a job runs its prepared films."""
    weights_folder: Path | None = None
    precision: str = ""
    """A Keras dtype policy; chosen for the device if empty."""
    classes: Sequence[str] = ()
    """Those that the model learns; the task's if left out."""
    watched: Sequence[Example] = ()
    """Held-out studies, for the AUC that is shown during training."""
    may_restart: bool = False
    """The job's supervisor will start it again in a fresh process, if it asks."""
    known_logits: dict[str, dict[str, float]] = field(default_factory=dict)
    """What need not be computed again, by a model's hash and a study's ID."""

    def __post_init__(self) -> None:
        self.classes = self.classes or self.task.classes

    def __getstate__(self) -> dict[str, object]:
        """A reporter cannot go to a child process, which brings its own."""
        return vars(self) | {"reporter": None}

    @property
    def active(self) -> ModelSet:
        return self.models or self.catalogue.model_set()

    def base(self, name: str) -> Bundle:
        """Opens the model that a recipe starts from."""
        return self.catalogue.open(name or self.task.default_model, self.task.name)


class NeedsFreshProcess(UserError):
    """TensorFlow gives its memory back only at exit, so a job goes on from what it has saved in a new process."""


def networks_of(base: Bundle) -> list[Bundle]:
    networks = base.member_bundles() if base.kind == "ensemble" else [base]
    if any(network.kind != "network" for network in networks):
        raise UserError(
            Message(
                "{name} is neither a network nor an ensemble of networks, so it cannot be fine-tuned", name=base.name
            )
        )
    return networks
