"""Says what a proposed threshold rests on and what it would change, for the window and the command alike."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from tbdesk.desk.models.evidence import FEWEST_CASES, Evidence, Proposal, Scored
from tbdesk.domain.language import to_translate, tr
from tbdesk.domain.thresholds import Setting
from tbdesk.evaluation.calibration import TUNED_CONFIDENCE, SpotChecks
from tbdesk.evaluation.descriptions import Table, number
from tbdesk.evaluation.public_sites import kept_at_public_sites
from tbdesk.workspace.choices import Calibration

METHODS = {
    "cases": to_translate("From known cases"),
    "healthy": to_translate("From healthy films"),
    "matched": to_translate("As strict as the present model"),
    "renewed": to_translate("Carried over to new weights"),
    "chosen": to_translate("Your own choice"),
}
_ORIGINS = {"test": to_translate("Laboratory"), "label": to_translate("Label only"), "reader": to_translate("Reader")}


def machine_title(machine: str | None) -> str:
    if machine is None:
        return tr("All machines")
    return machine or tr("Films that name no machine")


def describe_evidence(evidence: Evidence, machine: str | None) -> list[str]:
    cases, healthy = (
        Counter(film.origin for film in films) for films in (evidence.cases(machine), evidence.healthy(machine))
    )
    lines = [
        tr(
            "TB cases: {tested} confirmed by a test, and {labelled} only labelled.",
            tested=cases["test"],
            labelled=cases["label"],
        ),
        tr(
            "Healthy: {tested} with a negative test, {labelled} labelled normal, and {cleared} cleared by a reader.",
            tested=healthy["test"],
            labelled=healthy["label"],
            cleared=healthy["reader"],
        ),
        tr(
            "Tested: {normal_checked} of {normal_screened} whom the model called normal, "
            "and {flagged_checked} of {flagged_screened} whom it flagged.",
            **evidence.coverage(machine, ["test"])._asdict(),
        ),
    ]
    if cases["label"] or healthy["label"]:
        lines.append(
            tr(
                "Labelled without a test: {normal_checked} whom it called normal, "
                "and {flagged_checked} whom it flagged.",
                **evidence.coverage(machine, ["label"])._asdict(),
            )
        )
    return [*lines, *map(tr, evidence.notes)]


def describe_spot_checks(checks: SpotChecks) -> list[str]:
    if not checks.drawn:
        return []
    lines = [
        tr(
            "Of {called_normal} people whose film looked normal, {drawn} were drawn at random for a test. "
            "{tested} have a result, and {positive} have TB.",
            **checks._asdict(),
        )
    ]
    if checks.tested:
        likely, low, high = checks.missed()
        lines.append(
            tr(
                "That suggests about {likely:.0f} cases among them all (95% interval {low:.0f} to {high:.0f}).",
                likely=likely,
                low=low,
                high=high,
            )
        )
    return lines


def describe_limits(evidence: Evidence, proposal: Proposal) -> list[str]:
    """Says what the proposal does not promise."""
    lines, labelled = [], any(film.origin == "label" for film in evidence.cases(proposal.machine))
    if (proposal.rule_out or 0) > (evidence.in_force(proposal.machine) or 1):
        lines.append(tr("This is looser than the present threshold, so it can miss more TB."))
    if proposal.method == "healthy" and proposal.target:
        kept = kept_at_public_sites(proposal.target)
        lines.append(
            tr(
                "Clearing {share:.0%} with the shipped model kept this much of the TB at public sites: {sites}. "
                "That is no guarantee for this clinic.",
                share=proposal.target,
                sites=", ".join(f"{site} {share:.0%}" for site, share in kept.items()),
            )
        )
    if proposal.method == "cases" and labelled:
        if evidence.counts_labels:
            lines.append(tr("Labels miss TB that does not show on the film, so the true sensitivity may be lower."))
        else:
            lines.append(tr("Films that are only labelled TB were not counted towards the sensitivity."))
    if proposal.method == "cases" and proposal.rule_out is not None and evidence.bundle.out_of_fold():
        lines.append(
            tr(
                "For a tuned model the confidence is not exact: in simulations it was {confidence:.0%} or more.",
                confidence=TUNED_CONFIDENCE,
            )
        )
    return lines


def change_table(evidence: Evidence, proposal: Proposal, setting: Setting, people_a_day: int, scale: int = 1) -> Table:
    """The window shows scores on a `scale` of 100."""
    cases = evidence.cases(proposal.machine)
    columns, are_enough = [], len(cases) >= FEWEST_CASES
    for rule_out in [None] if proposal.rule_out is None else [None, proposal.rule_out]:
        found, shown = (
            evidence.consequences(proposal.machine, rule_out, setting),
            rule_out or evidence.in_force(proposal.machine),
        )
        columns.append(
            (
                number(shown and scale * shown, ".3g"),
                number(found.tests_needed * people_a_day / 1000, ".0f"),
                tr("{count} of {total}", count=sum(not film.is_kept(rule_out) for film in cases), total=len(cases)),
                number(found.cases_missed, ".1f") if are_enough else tr("Too few cases"),
                number(found.specificity, ".0%"),
                number(found.cost_per_case_found if are_enough else None, ",.0f"),
            )
        )
    titles = (
        tr("Threshold"),
        tr("Tests a day, of {count} people", count=people_a_day),
        tr("Known cases ruled out"),
        tr("Cases missed in 1,000 people, at {prevalence:.1%}", prevalence=setting.prevalence),
        tr("Healthy films cleared"),
        tr("Cost for each case found"),
    )
    return [("", tr("Now"), tr("Proposed"))[: len(columns) + 1], *zip(titles, *columns, strict=True)]


def describe_change(evidence: Evidence, proposal: Proposal, setting: Setting, people_a_day: int) -> str:
    _, *rows = change_table(evidence, proposal, setting, people_a_day, scale=100)
    rows = rows[:4] if len(evidence.cases(proposal.machine)) >= FEWEST_CASES else rows[:3]
    lines = [
        tr("{what}: from {now} to {then}", what=what, now=now, then=then) for what, now, then in rows if now != "-"
    ]
    question = tr("Apply this threshold? {machine}.", machine=machine_title(proposal.machine))
    return "\n\n".join([question, "\n".join(lines), *describe_limits(evidence, proposal)])


def deciding_table(films: Sequence[Scored], rule_out: float | None) -> Table:
    rows = [
        (
            film.name,
            f"{100 * film.score:.1f}",
            tr(_ORIGINS[film.origin]),
            tr("Kept") if film.is_kept(rule_out) else tr("Ruled out"),
        )
        for film in films
    ]
    return [(tr("Case"), tr("Score, of 100"), tr("Known by"), tr("Now") if rule_out is None else tr("Proposed")), *rows]


def history_table(history: Sequence[Calibration], model_hash: str, scale: int = 1) -> Table:
    """The window shows scores on a `scale` of 100."""
    table: Table = [
        (
            tr("When"),
            tr("Who"),
            tr("Machine"),
            tr("How"),
            tr("Rule-out"),
            tr("Cases ruled out"),
            tr("Tests in 1,000"),
            tr("Note"),
        )
    ]
    for each in reversed(history):
        note = "" if each.model_hash == model_hash else tr("For earlier weights")
        if each.undone:
            note = tr("Undone by {reader}, {when}", reader=each.undone_by, when=_local(each.undone))
        missed = tr("{count} of {total}", count=each.bands.tb[0], total=sum(each.bands.tb))
        how = (machine_title(each.machine), tr(METHODS.get(each.basis.method, "")))
        figures = (
            number(scale * (each.thresholds.rule_out or 0), ".3g"),
            missed,
            number(each.basis.tests_in_1000, ".0f"),
        )
        table.append((_local(each.made), each.reader, *how, *figures, note))
    return table


def _local(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M")
