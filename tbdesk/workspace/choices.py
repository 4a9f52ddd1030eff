"""Which model is active for each task, and the clinic's own thresholds. Both keep a history, to go back along."""

import functools
import json
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.thresholds import Bands, Thresholds
from tbdesk.models.bundle import Bundle
from tbdesk.models.catalogue import DEFAULTS, Catalogue
from tbdesk.workspace.database import Database, new_generation

MODELS = "models"
_FEWEST_CASES_FOR_BANDS = 10
# Up to 0.2.1 a calibration recorded only its model's hash. These are the shipped models then, with their rule-outs.
_RELEASED = {
    "b31dba19c43e8620": ("tb-default", 0.010960992039156514),
    "67be26aa2d922727": ("tb-cnn", 0.0031787797016022967),
    "32868a24863a125a": ("tb-transformer", 0.018627824141092986),
    "0d83c2cba0271a2a": ("tb-svm", 0.0003354115199337704),
    "492955439cce0091": ("tb-default", 0.029925159447410643),
    "c8513f8b6c9d1d68": ("tb-cnn", 0.024751084662728018),
    "10767358e16ea464": ("tb-transformer", 0.01375663233736274),
    "a4a11f1f3346b11a": ("tb-svm", 0.00041555820636918206),
}


@dataclass(frozen=True)
class Basis:
    """How a threshold was arrived at, and what it was then expected to cost."""

    method: str = "cases"
    target: float | None = None
    """The sensitivity or the share to clear that was asked for."""
    missed_in_1000: float | None = None
    tests_in_1000: float | None = None
    sheets: tuple[str, ...] = ()
    shipped_name: str = ""
    """Names the shipped model that had these weights, so that its next weights can take the calibration over."""
    shipped_rule_out: float = 0.0


@dataclass(frozen=True)
class Calibration:
    model_hash: str
    machine: str | None
    """None covers every film. An empty name covers the films whose header names no machine."""
    thresholds: Thresholds
    bands: Bands
    basis: Basis = field(default_factory=Basis)
    reader: str = ""
    made: str = ""
    undone_by: str = ""
    undone: str = ""
    id: int = 0

    @property
    def is_stricter_than_shipped(self) -> bool:
        return (self.thresholds.rule_out or 0) < self.basis.shipped_rule_out


class Choices:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.catalogue = Catalogue(database.folder / MODELS)

    def active(self, task: str) -> str:
        """Returns an empty name for a task that has no model."""
        return next(reversed(self._activated(task)), DEFAULTS.get(task, ""))

    def activate(self, bundle: Bundle) -> None:
        if bundle.refusal:
            raise UserError(Message("{name} cannot be activated. {cause}", name=bundle.name, cause=bundle.refusal))
        if bundle.name != self.active(bundle.task):
            self._keep_activated(bundle.task, [*self._activated(bundle.task), bundle.name])

    def go_back(self, task: str) -> None:
        names = self.catalogue.names()
        if not (history := self._activated(task)):
            raise UserError(
                Message("No {task} model has been activated here, so there is none to go back from", task=task)
            )
        self._keep_activated(task, [name for name in history[:-1] if name in names])

    def history(self, model_hash: str) -> list[Calibration]:
        """Returns the calibrations of these weights and of the shipped ones that they replace, oldest first."""
        every = map(_calibration, self._database.query("SELECT * FROM calibrations ORDER BY id"))
        return [each for each in every if each.model_hash == model_hash or self._is_handed_on(each, model_hash)]

    def standing(self, model_hash: str) -> list[Calibration]:
        """Returns those that are neither undone nor replaced by a later one, oldest first."""
        latest: dict[str | None, Calibration] = {}
        for each in self.history(model_hash):
            if not each.undone:
                if each.machine is None:
                    latest.clear()
                latest[each.machine] = each
        return sorted(latest.values(), key=lambda each: each.id)

    def stranded(self, bundle: Bundle) -> list[Calibration]:
        """Returns those made for weights that an upgrade has replaced, and that nobody has renewed yet."""
        return [each for each in self.standing(bundle.hash) if each.model_hash != bundle.hash]

    def calibration(self, model_hash: str, machine: str = "") -> Calibration | None:
        """Returns the one in force for a machine's films."""
        found = self._covering(model_hash, machine)
        return found if found and found.model_hash == model_hash else None

    def thresholds_at(self, model_hash: str, machine: str, own: Thresholds) -> Thresholds:
        found = self._covering(model_hash, machine)
        if found and found.model_hash == model_hash:
            return found.thresholds
        # Scores of other weights cannot be compared, so only ruling nobody out is sure to be no looser.
        return replace(own, rule_out=None) if found and found.is_stricter_than_shipped else own

    def thresholds(self, bundle: Bundle, machine: str = "") -> Thresholds | None:
        return bundle.thresholds and self.thresholds_at(bundle.hash, machine, bundle.thresholds)

    def bands(self, bundle: Bundle, machine: str = "") -> Bands | None:
        """Returns the counts behind predictive values. A threshold that was set with too few cases has none."""
        if found := self.calibration(bundle.hash, machine):
            return found.bands if sum(found.bands.tb) >= _FEWEST_CASES_FOR_BANDS else None
        return bundle.bands if self.thresholds(bundle, machine) == bundle.thresholds else None

    def notice(self, bundle: Bundle) -> str:
        """Says what the user should hear about the model's thresholds, if anything."""
        if not (stranded := self.stranded(bundle)):
            return ""
        if any(each.is_stricter_than_shipped for each in stranded):
            state = tr(
                "{name} has new weights, and this clinic had set a stricter threshold for the old ones. "
                "Until someone accepts a new threshold, it rules nobody out.",
                name=bundle.name,
            )
        else:
            state = tr(
                "{name} has new weights, and their shipped threshold in place of this clinic's.", name=bundle.name
            )
        advice = tr(
            "The Models screen proposes a new one, and so does: tbdesk calibrate --model {name}", name=bundle.name
        )
        return f"{state} {advice} "

    def calibrate(self, calibration: Calibration) -> None:
        basis = calibration.basis
        if shipped := self._shipped.get(calibration.model_hash):
            rule_out = shipped.thresholds and shipped.thresholds.rule_out
            basis = replace(basis, shipped_name=shipped.name, shipped_rule_out=rule_out or 0)
        texts = [json.dumps(msgspec.to_builtins(each)) for each in (calibration.thresholds, calibration.bands, basis)]
        values = (calibration.model_hash, calibration.machine, *texts, calibration.reader, calibration.made)
        with self._database.transaction() as connection:
            connection.execute("INSERT INTO calibrations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, '', '')", values)
            new_generation(connection)

    def undo_calibration(self, bundle: Bundle, reader: str, when: str) -> None:
        """Takes back the last one, and keeps its record. Those of replaced weights are all taken back together."""
        history = [each for each in self.history(bundle.hash) if not each.undone]
        if not history:
            raise UserError(Message("{name} has its own thresholds; there is no calibration to undo", name=bundle.name))
        undone = [each for each in history if each.model_hash == bundle.hash][-1:] or history
        with self._database.transaction() as connection:
            sql = "UPDATE calibrations SET undone_by = ?, undone = ? WHERE id = ?"
            connection.executemany(sql, [(reader, when, each.id) for each in undone])
            new_generation(connection)

    def _covering(self, model_hash: str, machine: str) -> Calibration | None:
        return next((each for each in reversed(self.standing(model_hash)) if each.machine in (None, machine)), None)

    def _is_handed_on(self, calibration: Calibration, model_hash: str) -> bool:
        shipped = self._shipped.get(model_hash)
        return shipped is not None and shipped.name == calibration.basis.shipped_name

    @functools.cached_property
    def _shipped(self) -> dict[str, Bundle]:
        return {bundle.hash: bundle for bundle in Catalogue().bundles()}

    def _activated(self, task: str) -> list[str]:
        return json.loads(self._database.setting(f"active:{task}") or "[]")

    def _keep_activated(self, task: str, names: list[str]) -> None:
        with self._database.transaction() as connection:
            self._database.set_setting(f"active:{task}", json.dumps(names))
            new_generation(connection)


def _calibration(row: tuple[Any, ...]) -> Calibration:
    number, model_hash, machine, thresholds, bands, text, *signatures = row
    basis = msgspec.convert(json.loads(text), Basis)
    if not basis.shipped_name and (released := _RELEASED.get(model_hash[:16])):
        basis = replace(basis, shipped_name=released[0], shipped_rule_out=released[1])
    reader, made, undone_by, undone = signatures
    counted = (Thresholds(**json.loads(thresholds)), Bands(**json.loads(bands)))
    return Calibration(model_hash, machine, *counted, basis, reader, made, undone_by, undone, number)
