"""The figures of a model of a scan or of a modality, in words, tables and drawn trees."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tbdesk.domain.annotations import FOLDED_TASKS
from tbdesk.models.bundle import Bundle
from tbdesk.models.folded import AGE_SPREAD, USUAL_AGE
from tbdesk.reports.model_text import RATE_TITLES, aligned, describe_comparison, with_interval

_RATES = ("auc", "accuracy", "sensitivity", "specificity", "kappa")


def describe_training(report: dict[str, Any]) -> str:
    """Of any task's job."""
    return _describe_validation(report) if report["task"] in FOLDED_TASKS else describe_comparison(report)


def _describe_validation(report: dict[str, Any]) -> str:
    lines = []
    if figure := report.get("figure"):
        gain, low, high = report["gain"]
        title, chance = RATE_TITLES[figure], "0.5" if figure == "auc" else "0"
        lines += [
            f"{report['name']} cannot be activated: {report['refusal']}."
            if report["refusal"]
            else f"{report['name']} passed its validation, and can be activated.",
            "",
            aligned(
                [
                    ("", title, "Its lower bound must be"),
                    ("The model", with_interval(report["alone"], figure), f"above {chance}"),
                    ("With age, sex and history", with_interval(report["combined"], figure), ""),
                    ("Those, without the scan", f"{report['without_scan']:.3f}", ""),
                    ("What the scan adds", f"{gain:+.3f} ({low:+.2f} to {high:+.2f})", "above 0"),
                ]
            ),
            "",
        ]
    lines += [
        f"{report['name']}, cross-validated over {report['folds']} folds and {report['patients']} patients:",
        describe_classes(report["combined"]),
    ]
    if report["variant"]:
        lines.append(
            f"Settings: {report['variant']}. The best run of a sweep looks better on these studies than it is."
        )
    return "\n".join([*lines, *report["notes"], *report["trees"]])


def describe_classes(figures: dict[str, Any]) -> str:
    labels = figures["labels"]
    confusion = [(label, *map(str, row)) for label, row in zip(labels, figures["confusion"], strict=True)]
    return "\n\n".join(
        [
            aligned([(RATE_TITLES[name], with_interval(figures, name)) for name in _RATES]),
            aligned([(f"{figures['n']} studies, called:", *labels), *confusion]),
            "\n".join(figures.get("notes", ())),
        ]
    ).rstrip()


def drawn_trees(bundle: Bundle) -> list[str]:
    trees = [member for member in bundle.member_bundles() if member.kind == "tree"]
    return [
        "\n".join([f"\nThe tree of {tree.name}", *_branches(tree.arrays(), 0, bundle.recipe["labels"], "")])
        for tree in trees
    ]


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


_SEXES = {-1: "female", 0: "not recorded", 1: "male"}
