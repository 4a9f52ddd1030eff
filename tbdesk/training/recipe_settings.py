"""The settings of a recipe that a user can change, and sweeps over them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple, get_args

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, to_translate
from tbdesk.training.recipes import Recipe, SvmRecipe, TrainedEnsembleRecipe

MOST_RUNS = 100
_TITLES = {
    "base": to_translate("Starts from"),
    "members": to_translate("Members"),
    "combine": to_translate("Combined by"),
    "architecture": to_translate("Architecture"),
    "preparation": to_translate("Reads"),
    "epochs": to_translate("Epochs"),
    "steps": to_translate("Steps (0 follows the epochs)"),
    "batch": to_translate("Batch size"),
    "at_once": to_translate("In memory at once (0 for all)"),
    "rate": to_translate("Learning rate"),
    "backbone_rate": to_translate("Backbone's learning rate"),
    "frozen": to_translate("Frozen backbone"),
    "optimiser": to_translate("Optimiser"),
    "weight_decay": to_translate("Weight decay"),
    "kernel": to_translate("Kernel"),
    "degree": to_translate("Polynomial's degree"),
    "cost": to_translate("Cost of an error"),
    "head": to_translate("Head"),
    "activation": to_translate("Activation"),
    "input_px": to_translate("Size in pixels"),
    "slices": to_translate("Slices"),
    "crop": to_translate("Crop"),
    "tone": to_translate("Tone"),
    "smoothing": to_translate("Smoothing"),
    "augmentation": to_translate("Augmentation"),
    "noise_share": to_translate("Share with noise"),
    "seed": to_translate("Random seed"),
}
_RANGES = {
    "input_px": (32, 1024),
    "slices": (4, 512),
    "steps": (0, 10**6),
    "batch": (2, 256),
    "at_once": (0, 256),
    "degree": (2, 8),
    "noise_share": (0, 1),
    "smoothing": (0, 5),
    "epochs": (0.01, 1000),
    "rate": (1e-9, 1),
    "backbone_rate": (0, 1),
    "cost": (1e-6, 1e6),
}
_ONLY_SHIPPED = ("unet", "inspector")
_OF_PICTURES = ("base", "architecture", "input_px", "crop", "tone", "smoothing", "augmentation", "noise_share")


class Option(NamedTuple):
    """One setting of a recipe."""

    name: str
    title: str
    kind: type
    choices: Mapping[str, Any]
    """Maps each word that can be given to its value. A number or a name has none."""
    text: str
    """The recipe's own value, as a user would give it."""

    def value(self, text: str) -> Any:
        if self.choices:
            if text.lower() not in self.choices:
                words = ", ".join(filter(None, self.choices))
                raise UserError(Message("{name} can be: {choices}", name=self.name, choices=words))
            return self.choices[text.lower()]
        if self.kind is str:
            return text
        low, high = _RANGES.get(self.name, (0, 10**9))
        try:
            if low <= (number := self.kind(text)) <= high:
                return number
        except ValueError:
            pass
        limits = {"name": self.name, "low": low, "high": high}
        if self.kind is int:
            raise UserError(Message("{name} must be a whole number from {low:g} to {high:g}", **limits))
        raise UserError(Message("{name} must be a number from {low:g} to {high:g}", **limits))


def options(recipe: Recipe) -> dict[str, Option]:
    """Returns the recipe's settings, the most used first."""
    kinds: dict[str, Any] = {each.name: each.type for each in fields(recipe)}
    if isinstance(recipe, TrainedEnsembleRecipe):
        del kinds["architecture"]
    if isinstance(recipe, SvmRecipe) and recipe.preparation in ("regions", "texture"):
        kinds = {name: kind for name, kind in kinds.items() if name not in _OF_PICTURES}
    found = {}
    for name, title in _TITLES.items():
        if kind := kinds.get(name):
            words = {word: word for word in get_args(kind) if word not in _ONLY_SHIPPED}
            choices: Mapping[str, Any] = {"yes": True, "no": False} if kind is bool else words
            own = getattr(recipe, name)
            text = next((word for word, value in choices.items() if value == own), str(own))
            found[name] = Option(name, title, kind, choices, text)
    return found


def parse_settings(settings: Iterable[str]) -> dict[str, list[str]]:
    """Reads a command's settings, such as `rate=0.001,0.0001`."""
    return {name: values.split(",") if values else [] for name, _, values in (each.partition("=") for each in settings)}


def sweep(recipe: Recipe, settings: Mapping[str, Sequence[str]]) -> list[tuple[str, Recipe]]:
    """Returns one recipe for each mix of the settings' values, with what tells it apart."""
    known = options(recipe)
    for name, texts in settings.items():
        if name not in known or not texts:
            raise UserError(
                Message(
                    "“{name}” is not a setting of this recipe. Write name=value, with one of: {names}",
                    name=name,
                    names=", ".join(known),
                )
            )
    values = {name: list(dict.fromkeys(texts)) for name, texts in settings.items()}
    if math.prod(map(len, values.values())) > MOST_RUNS:
        raise UserError(Message("A sweep can have at most {count} runs", count=MOST_RUNS))
    runs = []
    for texts in itertools.product(*values.values()):
        mix = dict(zip(values, texts, strict=True))
        variant = " ".join(f"{name}={text}" for name, text in mix.items() if len(values[name]) > 1)
        runs.append((variant, replace(recipe, **{name: known[name].value(text) for name, text in mix.items()})))
    return runs
