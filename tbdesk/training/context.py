"""What every way of building a model works with."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tbdesk.domain.errors import UserError
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULTS, Catalogue
from tbdesk.training.films import TrainingFilm
from tbdesk.training.recipes import Recipe

if TYPE_CHECKING:
    from tbdesk.training.subjects import Pupil


@dataclass
class Bench:
    task: str
    catalogue: Catalogue
    reporter: Reporter
    groups: dict[TrainingFilm, str] = field(default_factory=dict)
    watched: list[TrainingFilm] = field(default_factory=list)
    """Held-out films for the live AUC."""
    watched_pupils: list["Pupil"] = field(default_factory=list)
    weights_folder: Path | None = None
    precision: str = ""
    """A Keras dtype policy; chosen for the device if empty."""

    def base_of(self, recipe: Recipe) -> Bundle:
        return self.catalogue.open(recipe.base or DEFAULTS[self.task], self.task)

    def networks_of(self, recipe: Recipe) -> list[Bundle]:
        base = self.base_of(recipe)
        networks = base.member_bundles() if base.kind == "ensemble" else [base]
        if any(network.kind != "network" for network in networks):
            raise UserError(f"{base.name} is neither a network nor an ensemble of networks, so it cannot be fine-tuned")
        return networks


def checkpoint_for(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.checkpoint.npz")
