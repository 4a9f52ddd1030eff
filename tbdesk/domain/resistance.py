"""The chance of multidrug or rifampicin resistance, if TB is confirmed."""

import math
from typing import NamedTuple

from tbdesk.domain.facts import Facts
from tbdesk.domain.language import tr
from tbdesk.domain.results import MdrEvidence
from tbdesk.domain.thresholds import logit
from tbdesk.domain.triage import Outcome


class MdrRates(NamedTuple):
    """Shares of TB patients. The first two are WHO's, worldwide, for 2019."""

    mdr_if_new: float = 0.033
    mdr_if_treated: float = 0.177
    treated_share: float = 0.15
    """A placeholder. It weighs the two rates for a scan of someone whose history is not known."""

    @property
    def source(self) -> str:
        return tr("WHO, worldwide, 2019") if self[:2] == MdrRates()[:2] else tr("this clinic's rates")

    def given(self, previous_tb: bool | None) -> float:
        treated = self.treated_share if previous_tb is None else float(previous_tb)
        return treated * self.mdr_if_treated + (1 - treated) * self.mdr_if_new


class Mdr(NamedTuple):
    probability: float
    basis: str
    """`lab`, `history`, or a model's name."""


def mdr_estimate(outcome: Outcome | None, facts: Facts, rates: MdrRates, scan: MdrEvidence | None = None) -> Mdr | None:
    if outcome not in (Outcome.TB, Outcome.REVIEW):
        return None
    if found := facts.resistance:
        return Mdr(float(found == "resistant"), "lab")
    if scan:
        return Mdr(_chance(facts.previous_tb, rates, scan), scan.model)
    return None if facts.previous_tb is None else Mdr(rates.given(facts.previous_tb), "history")


def describe_mdr(facts: Facts, rates: MdrRates, scan: MdrEvidence | None = None) -> str:
    """For a study that is TB likely or needs review."""
    if facts.resistance:
        is_resistant = facts.resistance == "resistant"
        return tr("Resistant, by a laboratory test.") if is_resistant else tr("Sensitive, by a laboratory test.")
    basis = tr("treatment history ({source})").format(source=rates.source)
    if scan:
        basis = tr("the scan (model {model}) and {history}").format(model=scan.model, history=basis)
    figure, new, treated = (f"{_chance(history, rates, scan):.1%}" for history in (facts.previous_tb, False, True))
    if facts.previous_tb is None:
        both = tr("{new} if never treated, {treated} if treated before").format(new=new, treated=treated)
        figure = f"{figure}: {both}" if scan else both
    return tr("{figure}, from {basis}. Only a drug-susceptibility test decides.").format(figure=figure, basis=basis)


def _chance(previous_tb: bool | None, rates: MdrRates, scan: MdrEvidence | None) -> float:
    rate = rates.given(previous_tb)
    return 0.5 + 0.5 * math.tanh((logit(rate) + scan.given(previous_tb)) / 2) if scan else rate
