"""How well two readers, or a model and the truth, agree."""

from collections.abc import Sequence

import numpy as np


def kappa(confusions: np.ndarray) -> np.ndarray:
    """Returns Cohen's kappa of each confusion matrix in the last two axes, or NaN where it is not defined."""
    total, agreed = confusions.sum(axis=(-2, -1)), np.trace(confusions, axis1=-2, axis2=-1)
    by_chance = (confusions.sum(axis=-1) * confusions.sum(axis=-2)).sum(axis=-1)
    with np.errstate(all="ignore"):
        return np.divide(agreed * total - by_chance, total**2 - by_chance)


def cohens_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Returns None where it is not defined: with no pairs, or with one label throughout."""
    labels, places = np.unique(np.array(pairs, str), return_inverse=True)
    confusion = np.zeros((len(labels), len(labels)))
    np.add.at(confusion, tuple(places.reshape(-1, 2).T), 1)
    value = float(kappa(confusion))
    return value if np.isfinite(value) else None
