"""The models of this installation: those that ship, and those that the clinic has stored."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

from tbdesk.domain.errors import DamagedModel, UserError
from tbdesk.domain.language import Message
from tbdesk.domain.resources import RESOURCES
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.thresholds import Thresholds
from tbdesk.models.bundle import MANIFEST, NAME, Bundle, sha256

SHIPPED = RESOURCES / "models"
DEFAULTS = {task.name: task.default_model for task in TASKS.values() if task.default_model}
"""By task."""
INSPECTOR, FINDINGS, ANATOMY = "inspector", "findings", "anatomy"
_ALWAYS_USED = (INSPECTOR, FINDINGS, ANATOMY)
"""These ship, and serve whichever models are active."""
# Raise this when a change to reading, preparing or masking can change a result, so that stored ones are redone.
PIPELINE = 4


@dataclass(frozen=True)
class ModelSet:
    """Everything that decides a study's result."""

    inspector: Bundle
    lungs: Bundle
    tb: Bundle
    pneumonia: Bundle
    modality: Bundle
    findings: Bundle
    """Draws the maps of findings, whichever model gives the TB score."""
    anatomy: Bundle
    """Draws the right lung, the left lung and the heart."""
    scan_models: tuple[Bundle, ...] = ()

    def for_task(self, task: str) -> Bundle | None:
        active = (self.lungs, self.tb, self.pneumonia, self.modality, *self.scan_models)
        return next((bundle for bundle in active if bundle.task == task), None)

    @functools.cached_property
    def trained_on(self) -> frozenset[str]:
        return self.tb.trained_on()

    @functools.cached_property
    def key(self) -> str:
        """TB results stored under another key are out of date."""
        thresholds = [*(bundle.thresholds for bundle in self.tb.parts()), self.findings.findings]
        bundles = (self.inspector, self.lungs, self.modality, self.tb, self.findings, self.anatomy)
        hashes = [bundle.hash for bundle in bundles]
        return sha256(repr((PIPELINE, *hashes, self.tb.name, thresholds)).encode())[:16]

    @functools.cached_property
    def pneumonia_key(self) -> str:
        return sha256(repr((self.pneumonia.name, self.pneumonia.hash, self.pneumonia.thresholds)).encode())[:16]

    @functools.cached_property
    def scan_key(self) -> str:
        return sha256(repr([(bundle.name, bundle.hash) for bundle in self.scan_models]).encode())[:16]

    def __hash__(self) -> int:
        return hash((self.key, self.pneumonia_key))


class Catalogue:
    def __init__(self, stored: Path | None = None) -> None:
        self.stored = stored

    def names(self) -> list[str]:
        places = filter(None, (SHIPPED, self.stored))
        folders = (manifest.parent for place in places for manifest in sorted(place.glob(f"*/{MANIFEST}")))
        offered = (folder for folder in folders if folder.parent != SHIPPED or folder.name not in _ALWAYS_USED)
        return list(dict.fromkeys(folder.name for folder in offered if NAME.fullmatch(folder.name)))

    def open(self, name: str, task: str = "") -> Bundle:
        if name not in (names := self.names()):
            raise UserError(
                Message("There is no model named {name}. There are: {names}", name=name, names=", ".join(names))
            )
        # The clinic's own comes first, should a later release ship one of the same name.
        bundle = Bundle.open(self.stored / name if self.stored and self.is_stored(name) else SHIPPED / name)
        if task and bundle.task != task:
            raise UserError(
                Message(
                    "{name} is a model for the task {task}, not for {wanted}", name=name, task=bundle.task, wanted=task
                )
            )
        return bundle

    def bundles(self) -> list[Bundle]:
        """Those that can be opened."""
        bundles = []
        for name in self.names():
            with contextlib.suppress(DamagedModel):
                bundles.append(self.open(name))
        return bundles

    def is_stored(self, name: str) -> bool:
        return bool(self.stored and (self.stored / name / MANIFEST).exists())

    def model_set(self, **names: str) -> ModelSet:
        """The default for each task that is not named."""
        chosen = {task: self.open(name, task) for task, name in (DEFAULTS | names).items()}
        scan_models = tuple(chosen.pop(name) for name, task in TASKS.items() if task.reads_scans and name in chosen)
        inspector, findings, anatomy = (Bundle.open(SHIPPED / name) for name in _ALWAYS_USED)
        return ModelSet(inspector, **chosen, findings=findings, anatomy=anatomy, scan_models=scan_models)

    def place_for(self, name: str) -> Path:
        """Where a new model of this name goes."""
        assert self.stored
        if not NAME.fullmatch(name):
            raise UserError(
                Message("“{name}” cannot name a model: use up to 64 letters, digits, dots and dashes", name=name)
            )
        if name.casefold() in map(str.casefold, (*_ALWAYS_USED, *self.names())):
            raise UserError(Message("There is already a model named {name}", name=name))
        return self.stored / name


def is_shipped(bundle: Bundle) -> bool:
    return bundle.folder.parent == SHIPPED


def thresholds_of(bundle: Bundle) -> Thresholds:
    if bundle.thresholds is None:
        raise DamagedModel(Message("The model {name} has no thresholds", name=bundle.name))
    return bundle.thresholds
