"""The command that sets a clinic's own rule-out threshold."""

from argparse import Namespace

import numpy as np

from tbdesk.cli.models import open_modelling, print_description
from tbdesk.desk.models import threshold_text
from tbdesk.desk.models.calibrating import Calibrating
from tbdesk.desk.models.evidence import Evidence, Proposal
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.tasks import TB
from tbdesk.domain.thresholds import SENSITIVITY, Setting
from tbdesk.evaluation import calibration
from tbdesk.evaluation.descriptions import Description, Table, consequence_cells, consequence_titles


def calibrate(arguments: Namespace) -> None:
    if arguments.sensitivity is not None:
        calibration.check_sensitivity(arguments.sensitivity)
    if arguments.clear is not None:
        calibration.check_cleared_share(arguments.clear)
    with open_modelling() as (modelling, bars):
        calibrating, bundle = Calibrating(modelling), modelling.open(arguments.model or modelling.active_name(TB), TB)
        if arguments.undo:
            calibrating.undo(bundle)
            print(tr("The last calibration of {name} was undone.", name=bundle.name), end="\n\n")
        if arguments.undo or arguments.history:
            print_description([threshold_text.history_table(calibrating.history(bundle), bundle.hash)])
            return
        evidence = calibrating.evidence(bundle, arguments.labels, bars)
        evidence = evidence.counting_labels(evidence.counts_labels or arguments.count_labels)
        bars.close()
        given = {name: value for name in Setting._fields if (value := getattr(arguments, name)) is not None}
        setting, proposals = modelling.desk.settings.economy._replace(**given), _proposals(arguments, evidence)
        for proposal in proposals:
            print_description(
                _describe(evidence, proposal, setting, arguments.people_a_day or calibrating.people_a_day())
            )
        print_description(["\n".join(threshold_text.describe_spot_checks(calibrating.spot_checks()))])
        if not (usable := [proposal for proposal in proposals if proposal.rule_out is not None]):
            print(tr("Nothing changes."), *_other_ways(evidence, proposals[0]), sep="\n")
        elif arguments.apply:
            calibrating.apply(evidence, usable, setting)
            for proposal in usable:
                print(
                    tr(
                        "Applied: the rule-out threshold is now {threshold:.4g} ({machine}). --undo takes it back.",
                        threshold=proposal.rule_out,
                        machine=threshold_text.machine_title(proposal.machine),
                    )
                )
        else:
            print(tr("Nothing was changed. --apply applies it."))


def _proposals(arguments: Namespace, evidence: Evidence) -> list[Proposal]:
    machine = arguments.machine
    if machine is not None and machine not in evidence.machines:
        names = "; ".join(f"“{name}”" for name in evidence.machines)
        raise UserError(
            Message("No checked film is from the machine “{name}”. There are: {names}", name=machine, names=names)
        )
    if arguments.clear is not None:
        machines = (evidence.machines or [""]) if machine is None else [machine]
        return [evidence.from_healthy(arguments.clear, each) for each in machines]
    if arguments.threshold:
        return [evidence.chosen(arguments.threshold, machine)]
    if arguments.match:
        return [evidence.matched(machine)]
    if evidence.stranded and arguments.sensitivity is None:
        return [evidence.renewed(old) for old in evidence.stranded]
    return [evidence.from_cases(arguments.sensitivity or SENSITIVITY, machine)]


def _describe(evidence: Evidence, proposal: Proposal, setting: Setting, people_a_day: int) -> Description:
    machine = proposal.machine
    title = f"{tr(threshold_text.METHODS[proposal.method])}: {threshold_text.machine_title(machine)}"
    parts: Description = [title, "\n".join(threshold_text.describe_evidence(evidence, machine))]
    if evidence.checked(machine):
        costs = tr(
            "For 1,000 people screened, at a prevalence of {prevalence:.2%}, "
            "{test_cost:g} a test and {film_cost:g} a film:",
            **setting._asdict(),
        )
        parts += [costs, _thresholds_table(evidence, proposal, setting)]
        parts.append(threshold_text.change_table(evidence, proposal, setting, people_a_day))
    if films := evidence.deciding(proposal):
        parts += [
            tr("The lowest-scoring cases. Check that each is right:"),
            threshold_text.deciding_table(films, proposal.rule_out),
        ]
    return [*parts, "\n".join([tr(proposal.explanation), *threshold_text.describe_limits(evidence, proposal)])]


def _thresholds_table(evidence: Evidence, proposal: Proposal, setting: Setting) -> Table:
    scores = [film.score for film in evidence.checked(proposal.machine)]
    marks = dict.fromkeys(np.quantile(scores, np.linspace(0.1, 0.8, 8)).tolist(), "")
    for threshold, mark in (
        (evidence.rule_outs.get(proposal.machine or ""), tr("now")),
        (proposal.rule_out, tr("proposed")),
    ):
        if threshold is not None:
            marks[threshold] = mark
    rows = [
        (f"{threshold:.4g}", *consequence_cells(evidence.consequences(proposal.machine, threshold, setting)), mark)
        for threshold, mark in sorted(marks.items())
    ]
    return [(tr("Threshold"), *consequence_titles(), ""), *rows]


def _other_ways(evidence: Evidence, refused: Proposal) -> list[str]:
    ways = []
    if (
        refused.method == "cases"
        and any(film.origin == "label" for film in evidence.cases(None))
        and not evidence.counts_labels
    ):
        ways.append(tr("--count-labels also counts the films that are only labelled TB."))
    if refused.method != "healthy" and any(
        evidence.from_healthy(calibration.CLEARED_SHARE, machine).rule_out for machine in evidence.machines
    ):
        ways.append(tr("--clear 0.6 sets a threshold from your healthy films, and needs no case."))
    if evidence.stranded:
        ways.append(tr("--undo gives up the old calibration, and takes the shipped threshold."))
    elif evidence.rule_outs[""] is None and evidence.matched().rule_out:
        ways.append(tr("--match makes this model as strict as the present one."))
    return ways
