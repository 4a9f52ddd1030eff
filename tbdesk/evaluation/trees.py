"""Draws a decision tree in text."""

from collections.abc import Iterator, Sequence

import numpy as np

from tbdesk.models.bundle import Bundle
from tbdesk.models.protocol import AGE_SPREAD, USUAL_AGE

_SEXES = {-1: "female", 0: "not recorded", 1: "male"}


def drawn_trees(bundle: Bundle) -> list[str]:
    trees = [member for member in bundle.member_bundles() if member.kind == "tree"]
    return ["\n".join([tree.name, *_branches(tree.arrays(), 0, bundle.recipe["labels"], "")]) for tree in trees]


def _branches(tree: dict[str, np.ndarray], node: int, labels: Sequence[str], indent: str) -> Iterator[str]:
    if tree["left"][node] < 0:
        counts = ", ".join(f"{count:.0f} {label}" for label, count in zip(labels, tree["counts"][node], strict=True))
        yield f"{indent}└─ {labels[int(tree['counts'][node].argmax())]} ({counts})"
        return
    low, high = _sides(int(tree["feature"][node]), float(tree["threshold"][node]), labels)
    yield f"{indent}├─ {low}"
    yield from _branches(tree, tree["left"][node], labels, f"{indent}│  ")
    yield f"{indent}└─ {high}"
    yield from _branches(tree, tree["right"][node], labels, f"{indent}   ")


def _sides(feature: int, threshold: float, labels: Sequence[str]) -> tuple[str, str]:
    if feature == 1:
        age = USUAL_AGE + AGE_SPREAD * threshold
        return f"age up to {age:.1f}", f"age over {age:.1f}"
    lead, options = ("the CNN says", dict(enumerate(labels))) if feature == 0 else ("sex is", _SEXES)
    low, high = (
        " or ".join(name for value, name in options.items() if (value <= threshold) == is_low)
        for is_low in (True, False)
    )
    return f"{lead} {low}", f"{lead} {high}"
