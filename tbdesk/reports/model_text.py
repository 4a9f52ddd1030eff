"""Figures about models in words and tables, for the window and the commands alike."""

from collections.abc import Sequence
from typing import Any

from tbdesk.domain.language import to_translate
from tbdesk.models.bundle import Bundle

RATE_TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "kappa": "Kappa",
}
CONSEQUENCE_TITLES = (
    to_translate("Threshold"),
    to_translate("Sensitivity"),
    to_translate("Specificity"),
    to_translate("Cases missed"),
    to_translate("Tests needed"),
    to_translate("Tests saved"),
    to_translate("PPV"),
    to_translate("NPV"),
    to_translate("Cost per case"),
)
Table = list[Sequence[str]]


def with_interval(figures: dict[str, Any], name: str) -> str:
    return "-" if figures[name] is None else "{:.3f} ({:.2f} to {:.2f})".format(figures[name], *figures[f"{name}_ci"])


def aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def describe_model(bundle: Bundle) -> str:
    recipe, members = bundle.recipe, ", ".join(bundle.members)
    match bundle.kind:
        case "ensemble":
            return f"{'Vote' if recipe['combine'] == 'vote' else 'Mean'} of {members}"
        case "svm":
            return f"SVM ({recipe['kernel']}) on {f'the features of {members}' if members else 'pixels'}"
        case "adjusted":
            return f"{members}, adjusted"
        case "folded":
            what = {"vector-svm": f"SVM ({recipe['kernel']})", "perceptron": "6-10-3 network", "tree": "Decision tree"}
            return f"{what.get(recipe['method'], recipe['architecture'])} on {recipe['preparation']}, in folds"
    return f"Network ({recipe['architecture']})"


def describe_evaluation(report: dict[str, Any]) -> str:
    groups = [
        (title, str(group["n"]), *(with_interval(group, name) for name in ("auc", "sensitivity", "specificity")))
        for title, group in report["groups"].items()
    ]
    cells = "TP {tp}, FN {fn}, FP {fp}, TN {tn}".format(**report["confusion"])
    parts = [
        f"{report['model']} on {report['n']} films, counting {report['threshold']:.4g} or more as "
        "positive, with 95% intervals",
        aligned([(title, with_interval(report, name)) for name, title in RATE_TITLES.items()]) + f"\n{cells}",
        aligned([("Group", "Films", "AUC", "Sensitivity", "Specificity"), *groups]) if groups else "",
        "\n".join(report["notes"]),
    ]
    return "\n\n".join(filter(None, parts))


def describe_comparison(report: dict[str, Any]) -> str:
    new, old, (gain, low, high) = report["new"], report["old"], report["gain"]
    if "dice" in new:
        measure, rows = "Dice", [("Dice", f"{new['dice']:.3f}", f"{old['dice']:.3f}")]
    else:
        measure, rows = (
            "AUC",
            [
                (title + " at 0.5" * (name != "auc"), with_interval(new, name), with_interval(old, name))
                for name, title in list(RATE_TITLES.items())[:4]
            ],
        )
        rows.append(
            ("Specificity at 90% sensitivity", f"{new['specificity_at_90']:.3f}", f"{old['specificity_at_90']:.3f}")
        )
    interval = f"95% interval {low:+.3f} to {high:+.3f}" if low > -1 else "too few patients to tell"
    lines = [
        f"{report['name']} is {report['verdict']} than {report['current']}: {measure} {gain:+.3f} ({interval}).",
        f"Both were measured on the same {report['held_out']} held-out films of {report['films']}.\n",
        aligned([("", report["name"], report["current"]), *rows]) + "\n",
    ]
    if folded := report.get("cross_validated"):
        lines.append(
            f"Over {folded['folds']} folds and {folded['n']} films: AUC {with_interval(folded, 'auc')}, "
            f"accuracy {with_interval(folded, 'accuracy')}"
        )
    if report["variant"]:
        lines.append(f"Settings: {report['variant']}. The best run of a sweep looks better on these films than it is.")
    return "\n".join([*lines, *report["notes"]])


def consequence_cells(found: Sequence[float]) -> list[str]:
    return list(map(format, found, (".4g", ".1%", ".1%", ".2f", ".0f", ".0f", ".1%", ".2%", ",.0f")))
