"""The models of this installation: those that ship, and those that the clinic has stored."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

from tbdesk.domain.annotations import SCAN_TASKS
from tbdesk.domain.errors import DamagedModel, UserError
from tbdesk.domain.resources import RESOURCES
from tbdesk.models.bundle import MANIFEST, NAME, Bundle, sha256

SHIPPED = RESOURCES / "models"
DEFAULTS = {"tb": "tb-default", "pneumonia": "pneumonia-default", "lungs": "lungs", "modality": "modality-default"}
"""By task."""
INSPECTOR = "inspector"
# Raise this when a change to reading, preparing or masking can change a result, so that stored ones are redone.
PIPELINE = 3


@dataclass(frozen=True)
class ModelSet:
    """Everything that decides a study's result."""

    inspector: Bundle
    lungs: Bundle
    tb: Bundle
    pneumonia: Bundle
    modality: Bundle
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
        thresholds = [bundle.thresholds for bundle in self.tb.parts()]
        hashes = [bundle.hash for bundle in (self.inspector, self.lungs, self.modality, self.tb)]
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
        return list(
            dict.fromkeys(folder.name for folder in folders if folder.name != INSPECTOR and NAME.fullmatch(folder.name))
        )

    def open(self, name: str, task: str = "") -> Bundle:
        if name not in (names := self.names()):
            raise UserError(f"There is no model named {name}. There are: {', '.join(names)}")
        # The clinic's own comes first, should a later release ship one of the same name.
        bundle = Bundle.open(self.stored / name if self.stored and self.is_stored(name) else SHIPPED / name)
        if task and bundle.task != task:
            raise UserError(f"{name} is a model for the task {bundle.task}, not for {task}")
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
        scan_models = tuple(chosen.pop(task) for task in SCAN_TASKS if task in chosen)
        return ModelSet(Bundle.open(SHIPPED / INSPECTOR), **chosen, scan_models=scan_models)

    def place_for(self, name: str) -> Path:
        """Where a new model of this name goes."""
        assert self.stored
        if not NAME.fullmatch(name):
            raise UserError(f"“{name}” cannot name a model: use up to 64 letters, digits, dots and dashes")
        if name.casefold() in map(str.casefold, (INSPECTOR, *self.names())):
            raise UserError(f"There is already a model named {name}")
        return self.stored / name
