"""What a 3D network learns from."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.ct.inputs import volume_input
from tbdesk.training.fitting import Draw
from tbdesk.training.recipes import Recipe
from tbdesk.training.subjects import Pupil


def drawer(pupils: Sequence[Pupil], labels: Sequence[str], recipe: Recipe, input_count: int) -> Draw:
    """Draws the labels equally often, and reads each volume from disk as it is drawn."""
    classes = [found for label in labels if (found := [pupil for pupil in pupils if pupil.label == label])]

    def draw(rng: Generator) -> tuple[list[np.ndarray], np.ndarray]:
        chosen = classes[rng.integers(len(classes))]
        pupil = chosen[rng.integers(len(chosen))]
        levels = pupil.subject.values
        given = volume_input(levels if recipe.augmentation == "none" else _varied(rng, levels))
        return [given, pupil.person][:input_count], np.array(labels.index(pupil.label))

    return draw


def _varied(rng: Generator, levels: np.ndarray) -> np.ndarray:
    """Mirrored, turned and shifted. Size and density are left alone, since in a CT they are true measures."""
    depth, rows, columns = levels.shape
    move = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), rng.uniform(-12, 12), 1)
    move[:, 2] = move[:, 2] + rng.uniform(-0.05, 0.05, 2) * (columns, rows)
    shift, moved = round(rng.uniform(-0.06, 0.06) * depth), np.zeros(levels.shape, np.float32)
    for z in range(max(0, shift), depth + min(0, shift)):
        moved[z] = cv2.warpAffine(levels[z - shift], move, (columns, rows))
    return moved[..., :: rng.choice([-1, 1])]
