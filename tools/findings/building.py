"""Trains the network on the features, and writes its bundle."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import keras
import numpy as np
from numpy.random import Generator

from tbdesk.imaging.geometry import Box
from tbdesk.imaging.preparation import WORKING_PX
from tbdesk.jobs.progress import Reporter
from tbdesk.models.bundle import GRAPH, Bundle, write_bundle
from tbdesk.models.classifiers import Network
from tbdesk.training.deep.export import lite_graph
from tbdesk.training.deep.fitting import fit
from tbdesk.training.recipes import NetworkRecipe, Optimisation
from tools.findings import network
from tools.findings.features import Features
from tools.findings.films import MAPS

_OPTIMISATION = Optimisation(steps=3000, rate=2e-3, weight_decay=0.1)


def train(features: Features, networks: Sequence[Bundle], folder: Path, checkpoint: Path, reporter: Reporter) -> Bundle:
    def draw(rng: Generator) -> tuple[list[np.ndarray], np.ndarray]:
        at = int(rng.integers(len(features.planes)))
        return [grids[at] for grids in features.grids], network.target(features.planes[at], features.lessons[at])

    settings = asdict(_OPTIMISATION)
    keras.utils.set_random_seed(_OPTIMISATION.seed)
    model, recipe = network.build([grids.shape[1:] for grids in features.grids]), NetworkRecipe(**settings)
    fit(model, recipe, draw, network.loss, checkpoint, reporter)
    noise = np.random.default_rng(0).random((WORKING_PX, WORKING_PX), np.float32)
    shapes = [Network(bundle).cells(noise, Box()).shape for bundle in networks]
    files = {GRAPH: lite_graph(network.for_screening(model, shapes, features.scalings), recipe)}
    return write_bundle(folder, "findings", "maps", settings, files, networks, shared=networks).saved(maps=MAPS)
