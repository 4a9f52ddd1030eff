"""Which model is active for each task, and the clinic's own thresholds. Both keep a history, to go back along."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

from tbdesk.domain.errors import UserError
from tbdesk.domain.thresholds import Bands, Thresholds
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULTS, Catalogue
from tbdesk.workspace.database import Database, new_generation

MODELS = "models"


class Calibration(NamedTuple):
    thresholds: Thresholds
    bands: Bands
    reader: str
    made: str


class Choices:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.catalogue = Catalogue(database.folder / MODELS)

    def active(self, task: str) -> str:
        """Empty for a task that has no model."""
        return next(reversed(self._history(f"active:{task}")), DEFAULTS.get(task, ""))

    def activate(self, bundle: Bundle) -> None:
        if bundle.refusal:
            raise UserError(f"{bundle.name} cannot be activated: {bundle.refusal}")
        if bundle.name != self.active(bundle.task):
            self._keep(f"active:{bundle.task}", [*self._history(f"active:{bundle.task}"), bundle.name])

    def go_back(self, task: str) -> None:
        names = self.catalogue.names()
        if not (history := self._history(f"active:{task}")):
            raise UserError(f"No {task} model has been activated here, so there is none to go back from")
        self._keep(f"active:{task}", [name for name in history[:-1] if name in names])

    def calibration(self, model_hash: str) -> Calibration | None:
        for thresholds, bands, reader, made in self._history(f"thresholds:{model_hash}")[-1:]:
            return Calibration(Thresholds(**thresholds), Bands(**bands), reader, made)
        return None

    def thresholds_at(self, model_hash: str, machine: str, own: Thresholds) -> Thresholds:
        calibration = self.calibration(model_hash)
        return calibration.thresholds if calibration else own

    def notice(self, bundle: Bundle) -> str:
        return ""

    def thresholds(self, bundle: Bundle, machine: str = "") -> Thresholds | None:
        calibration = self.calibration(bundle.hash)
        return calibration.thresholds if calibration else bundle.thresholds

    def calibrate(self, bundle: Bundle, calibration: Calibration) -> None:
        entry = [asdict(calibration.thresholds), asdict(calibration.bands), calibration.reader, calibration.made]
        self._keep(f"thresholds:{bundle.hash}", [*self._history(f"thresholds:{bundle.hash}"), entry])

    def undo_calibration(self, bundle: Bundle) -> None:
        if not (history := self._history(f"thresholds:{bundle.hash}")):
            raise UserError(f"{bundle.name} has its own thresholds; there is no calibration to undo")
        self._keep(f"thresholds:{bundle.hash}", history[:-1])

    def forget_calibrations(self, model_hash: str) -> None:
        self._database.set_setting(f"thresholds:{model_hash}", "[]")

    def calibrated_hashes(self) -> set[str]:
        sql = "SELECT name FROM settings WHERE name LIKE 'thresholds:%' AND value != '[]'"
        return {name.partition(":")[2] for (name,) in self._database.query(sql)}

    def _history(self, name: str) -> list[Any]:
        return json.loads(self._database.setting(name) or "[]")

    def _keep(self, name: str, history: list[Any]) -> None:
        with self._database.transaction() as connection:
            self._database.set_setting(name, json.dumps(history))
            new_generation(connection)
