"""A small perceptron and a decision tree, stored as arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from tbdesk.models.bundle import WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.kinds import load_model
from tbdesk.training.context import TrainingContext
from tbdesk.training.data.example import Example, truth_of
from tbdesk.training.methods.svm import standardising
from tbdesk.training.recipes import PerceptronRecipe, TreeRecipe


def new_tree() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(min_weight_fraction_leaf=0.1, min_impurity_decrease=0.01, random_state=0)


def train_perceptron(
    recipe: PerceptronRecipe, examples: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    vectors = np.stack([example.values for example in examples])
    mean, scale = standardising(vectors)
    network = MLPClassifier((10,), "tanh", solver="lbfgs", alpha=recipe.weight_decay, max_iter=1000, tol=1e-6)
    with warnings.catch_warnings(action="ignore"):  # Its paper also stops at 1,000 rounds.
        network.set_params(random_state=recipe.seed).fit((vectors - mean) / scale, truth_of(examples, context.classes))
    weights, bias = by_class(network.coefs_[1], network.intercepts_[1], network.classes_, len(context.classes))
    hidden = {"hidden": network.coefs_[0], "hidden_bias": network.intercepts_[0]}
    arrays = {"mean": mean, "scale": scale, **hidden, "weights": weights, "bias": bias}
    return write_bundle(folder, context.task.name, "perceptron", asdict(recipe), {WEIGHTS: packed(arrays)})


def train_tree(
    network: Bundle, recipe: TreeRecipe, examples: Sequence[Example], folder: Path, context: TrainingContext
) -> Bundle:
    model, truth = load_model(network), truth_of(examples, context.classes)
    given = np.array([(model.margins(example.inputs).argmax(), *example.person) for example in examples])
    fitted = new_tree().fit(given, truth)
    tree, counts = fitted.tree_, fitted.decision_path(given).T @ np.eye(len(context.classes))[truth]
    splits = {"feature": tree.feature, "threshold": tree.threshold}
    arrays = {"left": tree.children_left, "right": tree.children_right, **splits, "counts": counts}
    return write_bundle(folder, context.task.name, "tree", asdict(recipe), {WEIGHTS: packed(arrays)}, [network])


def by_class(weights: np.ndarray, bias: np.ndarray, known: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gives every class a column. scikit-learn has one for two classes, and none for a class that it did not see."""
    all_weights, all_bias = np.zeros((len(weights), count)), np.full(count, -20.0)
    halves = np.array([-0.5, 0.5]) if len(known) == 2 else 1
    all_weights[:, known], all_bias[known] = weights * halves, bias * halves
    return all_weights, all_bias
