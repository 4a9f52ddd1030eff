"""Fits one fold's member of a folded model."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tbdesk.models.bundle import MANIFEST, MEMBERS, WEIGHTS, Bundle, packed, write_bundle
from tbdesk.models.classifiers import kernel
from tbdesk.models.folded import VolumeNetwork
from tbdesk.training import building
from tbdesk.training.bench import Bench
from tbdesk.training.recipes import Recipe
from tbdesk.training.splitting import pupil_folds
from tbdesk.training.subjects import Pupil

_TREE_PARTS = 5  # The paper gave 40 of its 220 scans to the tree.


def papers_tree() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(
        criterion="gini", min_weight_fraction_leaf=0.1, min_impurity_decrease=0.01, random_state=0
    )


def fit_member(recipe: Recipe, pupils: Sequence[Pupil], labels: Sequence[str], folder: Path, bench: Bench) -> Bundle:
    """What an earlier, interrupted run finished is not built again."""
    if (folder / MANIFEST).exists():
        return Bundle.open(folder)
    if recipe.method == "volume-network":
        return building.load_deep().train_volume_network(recipe, pupils, labels, folder, bench)
    members = []
    if recipe.method == "tree":
        # A network is too sure of the scans that it learned from, so the tree learns from others.
        pupils, *others = pupil_folds(pupils, _TREE_PARTS)
        taught = [pupil for part in others for pupil in part]
        network = fit_member(replace(recipe, method="volume-network"), taught, labels, folder / MEMBERS / "cnn", bench)
        members, arrays = [network], _tree(network, pupils, labels)
    else:
        arrays = (_svm if recipe.method == "vector-svm" else _perceptron)(recipe, pupils, labels)
    return write_bundle(folder, bench.task, recipe.method, asdict(recipe), {WEIGHTS: packed(arrays)}, members)


def _svm(recipe: Recipe, pupils: Sequence[Pupil], labels: Sequence[str]) -> dict[str, np.ndarray]:
    """Each label against the rest."""
    vectors = np.stack([np.concatenate(pupil.subject) for pupil in pupils]).astype(np.float32)
    mean, scale = _standardising(vectors)
    scale *= np.sqrt(np.square((vectors - mean) / scale).sum(axis=1).mean()) or 1
    vectors = (vectors - mean) / scale
    products = vectors @ vectors.T
    similarities = kernel(asdict(recipe), products, np.add.outer(products.diagonal(), products.diagonal()))
    weights, bias = np.zeros((len(pupils), len(labels)), np.float32), np.full(len(labels), -1, np.float32)
    for place, label in enumerate(labels):
        if len(set(is_label := [pupil.label == label for pupil in pupils])) == 2:
            machine = SVC(C=recipe.cost, kernel="precomputed", class_weight="balanced").fit(similarities, is_label)
            weights[machine.support_, place], bias[place] = machine.dual_coef_[0], machine.intercept_[0]
    if recipe.kernel == "linear":  # One vector for each label does the same, and holds no patient's measurements.
        vectors, weights = weights.T @ vectors, np.eye(len(labels), dtype=np.float32)
    is_used = weights.any(axis=1)
    return {"mean": mean, "scale": scale, "support": vectors[is_used], "weights": weights[is_used], "bias": bias}


def _perceptron(recipe: Recipe, pupils: Sequence[Pupil], labels: Sequence[str]) -> dict[str, np.ndarray]:
    vectors = np.stack([pupil.subject.values for pupil in pupils])
    mean, scale = _standardising(vectors)
    network = MLPClassifier((10,), "tanh", solver="lbfgs", alpha=recipe.weight_decay, max_iter=1000, tol=1e-6)
    with warnings.catch_warnings(action="ignore"):  # The paper also stops at 1,000 rounds.
        network.set_params(random_state=recipe.seed).fit((vectors - mean) / scale, truth_of(pupils, labels))
    weights, bias = by_label(network.coefs_[1], network.intercepts_[1], network.classes_, len(labels))
    hidden = {"hidden": network.coefs_[0], "hidden_bias": network.intercepts_[0]}
    return {"mean": mean, "scale": scale, **hidden, "weights": weights, "bias": bias}


def _tree(network: Bundle, pupils: Sequence[Pupil], labels: Sequence[str]) -> dict[str, np.ndarray]:
    judge, truth = VolumeNetwork(network), truth_of(pupils, labels)
    given = np.array([(judge.margins(pupil.subject).argmax(), *pupil.person) for pupil in pupils])
    fitted = papers_tree().fit(given, truth)
    tree, counts = fitted.tree_, fitted.decision_path(given).T @ np.eye(len(labels))[truth]
    splits = {"feature": tree.feature, "threshold": tree.threshold}
    return {"left": tree.children_left, "right": tree.children_right, **splits, "counts": counts}


def truth_of(pupils: Sequence[Pupil], labels: Sequence[str]) -> np.ndarray:
    return np.array([labels.index(pupil.label) for pupil in pupils])


def by_label(weights: np.ndarray, bias: np.ndarray, known: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A column for every label. scikit-learn has one for two labels, and none for a label that it did not see."""
    all_weights, all_bias = np.zeros((len(weights), count)), np.full(count, -20.0)
    halves = np.array([-0.5, 0.5]) if len(known) == 2 else 1
    all_weights[:, known], all_bias[known] = weights * halves, bias * halves
    return all_weights, all_bias


def _standardising(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What never varied in training, such as an age that nobody recorded, is given no weight."""
    spread = vectors.std(axis=0)
    return vectors.mean(axis=0), np.where(spread > 1e-6, spread + 0.05 * np.median(spread), 1e9).astype(np.float32)
