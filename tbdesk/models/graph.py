"""Runs a bundle's network with LiteRT, so that screening never loads TensorFlow."""

from typing import Any

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import network_input
from tbdesk.models.bundle import GRAPH, Bundle


class Graph:
    def __init__(self, bundle: Bundle) -> None:
        from ai_edge_litert.interpreter import Interpreter  # Only child processes need it.

        self._bundle = bundle
        # One thread: a film to each core is faster than two cores to a film.
        self._interpreter = Interpreter(model_content=bundle.read(GRAPH), num_threads=1)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def run(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        given = recipe_input(self._bundle.recipe, picture, crop)
        self._interpreter.set_tensor(self._input, given[None])
        self._interpreter.invoke()
        output: np.ndarray = self._interpreter.get_tensor(self._output)[0]
        # An 8-bit graph would round a NaN in its input to a number.
        if not (np.isfinite(given).all() and np.isfinite(output).all()):
            raise UnusableImage(f"The model {self._bundle.name} gave no number for this film")
        return output


def recipe_input(recipe: dict[str, Any], picture: np.ndarray, crop: Box) -> np.ndarray:
    return network_input(
        picture, Box() if recipe["crop"] == "film" else crop, recipe["input_px"], recipe["tone"], recipe["smoothing"]
    )


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
