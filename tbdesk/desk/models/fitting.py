"""“Fit to my clinic”: tunes the shipped model, compares it with the active one, and gathers the evidence for both."""

from datetime import date
from typing import NamedTuple

from tbdesk.desk.models.calibrating import Calibrating
from tbdesk.desk.models.evidence import Evidence, Proposal
from tbdesk.desk.models.modelling import Modelling, OnProgress
from tbdesk.desk.models.sampling import Purpose
from tbdesk.desk.models.training_queue import TrainingQueue
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.domain.tasks import TB
from tbdesk.evaluation.descriptions import Description, describe_training
from tbdesk.evaluation.records import TrainingReport


class Fit(NamedTuple):
    comparison: Description
    evidence: list[Evidence]
    """The tuned model's first, if it did better, and then the active one's."""


def fit_to_clinic(modelling: Modelling, queue: TrainingQueue, on_progress: OnProgress) -> Fit:
    """Is slow. It activates and applies nothing, and keeps the tuned model only if it did better."""
    calibrating, bundles = Calibrating(modelling), [modelling.desk.models.tb]
    examples, notes = modelling.gather(TB, Purpose.TRAINING)
    try:
        [job] = queue.plan(queue.free_name(f"clinic-{date.today()}"), TB, "", {}, examples)
        report = modelling.train_now(job, on_progress)
    except UserError as error:
        comparison: Description = [tr("The model was not tuned. {cause}.", cause=error)]
    else:
        comparison = _compared(report)
        if _is_gain(report):
            bundles.insert(0, modelling.open(report.name))
        else:
            modelling.delete(report.name)
    evidence = [calibrating.evidence(bundle, (), on_progress).counting_labels(True) for bundle in bundles]
    return Fit([*comparison, *map(tr, notes)], evidence)


def accept(modelling: Modelling, evidence: Evidence, proposal: Proposal) -> None:
    """Applies the thresholds before the model takes over, so that it never runs without them."""
    # A tuned model has no threshold of its own for the machines that the proposal leaves out.
    is_partial = len(evidence.machines) > 1 and proposal.machine is not None
    needs_floor = is_partial and not evidence.stranded and not any(evidence.rule_outs.values())
    proposals = [floor, proposal] if needs_floor and (floor := evidence.matched()).rule_out else [proposal]
    Calibrating(modelling).apply(evidence, proposals)
    modelling.activate(evidence.bundle)


def _is_gain(report: TrainingReport) -> bool:
    return bool(report.gain and report.gain.difference > 0 and not report.is_unchanged)


def _compared(report: TrainingReport) -> Description:
    names = {"name": report.name, "current": report.current}
    if _is_gain(report) and report.gain and report.gain.low > 0:
        return [
            tr("The tuned model, {name}, did better than {current} on your films.", **names),
            *describe_training(report),
        ]
    if _is_gain(report):
        headline = tr(
            "The tuned model, {name}, did a little better than {current}, though that may be chance.", **names
        )
        return [headline, *describe_training(report)]
    return [
        tr("Tuning did not improve on {name} here, so it stays as it is.", name=report.current),
        *map(tr, report.notes),
    ]
