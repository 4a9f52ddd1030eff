"""Made-up examples and small recipes, for the tests of training."""

import dataclasses

import numpy as np

from tbdesk.domain.tasks import MDR, TASKS
from tbdesk.training.data.example import Example
from tbdesk.training.named_recipes import named
from tbdesk.training.recipe_settings import options, parse_settings, sweep


def recipe_of(words):
    """From a task, a recipe's name and its settings. A network is made small, short and untrained."""
    task, name, *settings = words.split()
    recipe = named(TASKS[task], name)
    small = {
        "steps": ["2"],
        "batch": ["2"],
        "input_px": ["64" if TASKS[task].classifies_films else "32"],
        "slices": ["8"],
    }
    small = {name: value for name, value in small.items() if name in options(recipe)}
    [(_, recipe)] = sweep(recipe, small | parse_settings(settings))
    return dataclasses.replace(recipe, pretrained=False) if hasattr(recipe, "pretrained") else recipe


def people(seed, count=80, scan_tells=0.0, age_tells=0.0, history_tells=0.0, labels=MDR.classes):
    rng, examples = np.random.default_rng(seed), []
    for number in range(count):
        side = 2 * (number % 2) - 1
        values = rng.normal(0, 1, 8) + np.eye(8)[0] * scan_tells * side
        facts = {"age": 40 + 20 * rng.normal(age_tells * side, 0.5), "sex": str(rng.choice(["F", "M"]))}
        history = bool(rng.random() < 0.5 + history_tells * side)
        examples.append(
            Example(str(number), str(number), labels[number % 2], previous_tb=history, stored=values, **facts)
        )
    return examples


def small_volumes(count, shapes=((8, 32, 32),)):
    rng = np.random.default_rng(0)
    return [
        dataclasses.replace(example, stored=rng.integers(0, 255, shapes[number % len(shapes)], np.uint8))
        for number, example in enumerate(people(0, count, age_tells=2))
    ]
