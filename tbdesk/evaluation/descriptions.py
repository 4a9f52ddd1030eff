"""Reports about models as paragraphs and tables, for the window and the commands alike."""

import math
from collections.abc import Sequence

from tbdesk.domain.language import to_translate, tr
from tbdesk.domain.tasks import TASKS
from tbdesk.evaluation.calibration import Consequences
from tbdesk.evaluation.records import Comparison, Confusion, Evaluation, Figures, HeldOut, TrainingReport
from tbdesk.models.bundle import Bundle
from tbdesk.models.cross_validated import CROSS_VALIDATED

Table = list[Sequence[str]]
"""Its first row holds the titles."""
Description = list[str | Table]
"""Its first paragraph is the headline."""

RATE_TITLES = {
    "auc": to_translate("AUC"),
    "accuracy": to_translate("Accuracy"),
    "sensitivity": to_translate("Sensitivity"),
    "specificity": to_translate("Specificity"),
    "precision": to_translate("Precision"),
    "f1": to_translate("F1"),
    "kappa": to_translate("Kappa"),
}
_CONSEQUENCES = {
    to_translate("Sensitivity"): ".1%",
    to_translate("Specificity"): ".1%",
    to_translate("Cases missed"): ".2f",
    to_translate("Tests needed"): ".0f",
    to_translate("Tests saved"): ".0f",
    to_translate("PPV"): ".1%",
    to_translate("NPV"): ".2%",
    to_translate("Cost per case"): ",.0f",
}
_VERDICTS = {
    "better": to_translate("{name} is better than {current}: {gain}."),
    "no better": to_translate("{name} is no better than {current}: {gain}."),
    "worse": to_translate("{name} is worse than {current}: {gain}."),
}


def number(value: float | None, form: str) -> str:
    return "-" if value is None or not math.isfinite(value) else format(value, form)


def with_interval(figures: Figures, name: str) -> str:
    if (rate := figures.rate(name)) is None:
        return "-"
    return tr("{value:.3f} ({low:.2f} to {high:.2f})", value=rate[0], low=rate[1], high=rate[2])


def consequence_titles() -> list[str]:
    return [tr(title) for title in _CONSEQUENCES]


def consequence_cells(found: Consequences) -> list[str]:
    return list(map(number, found, _CONSEQUENCES.values()))


def describe_kind(bundle: Bundle) -> str:
    recipe, members = bundle.recipe, ", ".join(bundle.members)
    match bundle.kind:
        case "ensemble" if recipe["combine"] == "vote":
            return tr("Vote of {members}", members=members)
        case "ensemble":
            return tr("Mean of {members}", members=members)
        case "svm" if members:
            return tr("SVM ({kernel}) on the features of {members}", kernel=recipe["kernel"], members=members)
        case "svm":
            return tr("SVM ({kernel}) on pixels", kernel=recipe["kernel"])
        case "adjusted":
            return tr("{members}, adjusted", members=members)
    if bundle.kind == CROSS_VALIDATED:
        method = recipe["architecture"] if recipe["method"] == "volume-network" else recipe["method"]
        return tr("Cross-validated {method} on {input}", method=method, input=recipe["preparation"])
    return tr("Network ({architecture})", architecture=recipe.get("architecture", bundle.kind))


def describe_evaluation(report: Evaluation) -> Description:
    if report.threshold is None:
        headline = tr("{name} on {count} studies, with 95% intervals", name=report.model, count=report.n)
    else:
        headline = tr(
            "{name} on {count} studies, counting {threshold:.4g} or more as positive, with 95% intervals",
            name=report.model,
            count=report.n,
            threshold=report.threshold,
        )
    parts: Description = [headline, *describe_figures(report)]
    if report.groups:
        rates = ("auc", "sensitivity", "specificity")
        rows = [
            (tr(title), str(group.n), *(with_interval(group, name) for name in rates))
            for title, group in report.groups.items()
        ]
        parts.append([(tr("Group"), tr("Studies"), *(tr(RATE_TITLES[name]) for name in rates)), *rows])
    return [*parts, *map(tr, report.notes)]


def describe_figures(figures: Figures) -> Description:
    rates = [(tr(title), with_interval(figures, name)) for name, title in RATE_TITLES.items()]
    cells = figures.confusion
    matrix = [[cells.tn, cells.fp], [cells.fn, cells.tp]] if isinstance(cells, Confusion) else cells
    confusion = [(label, *map(str, row)) for label, row in zip(figures.labels, matrix, strict=True)]
    titles = (tr("Truth"), *(tr("Called {label}", label=label) for label in figures.labels))
    return [[(tr("Figure"), tr("Value")), *rates], [titles, *confusion]]


def describe_training(report: TrainingReport, refusal: str = "") -> Description:
    parts = _comparison(report, report.new, report.old) if report.new and report.old else _validation(report, refusal)
    if report.variant:
        parts.append(
            tr(
                "Settings: {variant}. The best run of a sweep looks better on these studies than it is.",
                variant=report.variant,
            )
        )
    return [*parts, *map(tr, report.notes), *report.trees]


def _comparison(report: TrainingReport, new: HeldOut, old: HeldOut) -> Description:
    assert report.gain
    if new.dice is not None:
        measure, rows = tr("Dice"), [(tr("Dice"), number(new.dice, ".3f"), number(old.dice, ".3f"))]
    else:
        measure, rows = tr("AUC"), [(tr("AUC"), with_interval(new, "auc"), with_interval(old, "auc"))]
        at_90 = (number(new.specificity_at_90, ".3f"), number(old.specificity_at_90, ".3f"))
        rows.append((tr("Specificity at 90% sensitivity"), *at_90))
        rows += [
            (tr("{rate} at 0.5", rate=tr(RATE_TITLES[name])), with_interval(new, name), with_interval(old, name))
            for name in ("accuracy", "sensitivity", "specificity")
        ]
    gain = f"{measure} {_gain(report.gain)}"
    parts: Description = [tr(_VERDICTS[report.gain.verdict], name=report.name, current=report.current, gain=gain)]
    if report.is_unchanged:
        parts.append(tr("No correction helped, so it is its base unchanged, and keeps its base's thresholds."))
    elif report.folds and not report.cross_validated:
        parts.append(
            tr(
                "Both were measured on the same {count} films of {films}. Each was scored by a fit that did not "
                "see it, in {folds} folds.",
                count=report.held_out,
                films=report.films,
                folds=report.folds,
            )
        )
    else:
        parts.append(
            tr(
                "Both were measured on the same {count} held-out films of {films}.",
                count=report.held_out,
                films=report.films,
            )
        )
    parts.append([("", report.name, report.current), *rows])
    if figures := report.cross_validated:
        parts.append(
            tr(
                "Cross-validated on {count} films: AUC {auc}, accuracy {accuracy}",
                count=figures.n,
                auc=with_interval(figures, "auc"),
                accuracy=with_interval(figures, "accuracy"),
            )
        )
    return parts


def _validation(report: TrainingReport, refusal: str) -> Description:
    assert report.combined
    parts: Description = []
    if report.alone and report.gain:
        figure, chance = report.figure, 0.5 if TASKS[report.task].is_binary else 0
        if refusal:
            parts.append(tr("{name} cannot be activated. {cause}.", name=report.name, cause=tr(refusal)))
        else:
            parts.append(tr("{name} passed its validation, and can be activated.", name=report.name))
        parts.append(
            [
                ("", tr(RATE_TITLES[figure]), tr("Its lower bound must be above")),
                (tr("The model"), with_interval(report.alone, figure), f"{chance:g}"),
                (tr("With age, sex and history"), with_interval(report.combined, figure), ""),
                (tr("Those, without the scan"), number(report.without_scan, ".3f"), ""),
                (tr("What the scan adds"), _gain(report.gain), "0"),
            ]
        )
    parts.append(
        tr(
            "{name}, cross-validated over {folds} folds and {patients} patients:",
            name=report.name,
            folds=report.folds,
            patients=report.patients,
        )
    )
    return parts + describe_figures(report.combined)


def _gain(gain: Comparison) -> str:
    if gain.low <= -1:
        return tr("{gain:+.3f} (too few patients to tell)", gain=gain.difference)
    return tr(
        "{gain:+.3f} (95% interval {low:+.3f} to {high:+.3f})", gain=gain.difference, low=gain.low, high=gain.high
    )
