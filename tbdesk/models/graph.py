"""Runs a bundle's network with LiteRT, so that screening never loads TensorFlow."""

from typing import Any

import numpy as np

from tbdesk.domain.errors import UnusableImage
from tbdesk.domain.language import Message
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
        self._inputs = self._interpreter.get_input_details()
        self._output = self._interpreter.get_output_details()[0]["index"]

    def run(self, picture: np.ndarray, crop: Box) -> np.ndarray:
        return self.invoke(recipe_input(self._bundle.recipe, picture, crop))

    def invoke(self, *offered: np.ndarray) -> np.ndarray:
        """Each of the graph's inputs takes the array that has as many axes."""
        taken = [
            next(array[None] for array in offered if array.ndim + 1 == len(slot["shape"])) for slot in self._inputs
        ]
        for slot, array in zip(self._inputs, taken, strict=True):
            if -1 in slot["shape_signature"][1:]:
                self._interpreter.resize_tensor_input(slot["index"], array.shape)
                self._interpreter.allocate_tensors()
        for slot, array in zip(self._inputs, taken, strict=True):
            self._interpreter.set_tensor(slot["index"], array)
        self._interpreter.invoke()
        output: np.ndarray = self._interpreter.get_tensor(self._output)[0]
        # An 8-bit graph would round a NaN in its input to a number.
        if not all(np.isfinite(array).all() for array in (*taken, output)):
            raise UnusableImage(Message("The model {name} gave no number for this study", name=self._bundle.name))
        return output


def recipe_input(recipe: dict[str, Any], picture: np.ndarray, crop: Box) -> np.ndarray:
    return network_input(
        picture, Box() if recipe["crop"] == "film" else crop, recipe["input_px"], recipe["tone"], recipe["smoothing"]
    )


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
