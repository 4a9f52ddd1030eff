"""One TB model's scores of a clinic's films, and the thresholds that they support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message
from tbdesk.domain.thresholds import Setting
from tbdesk.evaluation import calibration
from tbdesk.evaluation.calibration import Consequences, Coverage, Verdict
from tbdesk.models.bundle import Bundle
from tbdesk.training.data.splitting import FEWEST_PATIENTS
from tbdesk.workspace.choices import Calibration

FEWEST_CASES = 10
"""Fewer say too little of how many cases a threshold misses."""
_FEWEST_HEALTHY_TO_LOOSEN = 20
_MOST_DECIDING_FILMS = 12


class Scored(NamedTuple):
    study_id: str
    patient: str
    name: str
    """Tells the film to a person."""
    machine: str
    score: float
    origin: str
    """Is "test", "label" or "reader", or empty for a film that is not among the checked ones."""
    is_case: bool
    is_flagged: bool
    """As the clinic's thresholds now have it."""
    was_flagged: bool
    """As the model had it that decided who was tested."""

    def is_kept(self, rule_out: float | None) -> bool:
        """With no `rule_out`, answers for the present thresholds."""
        return self.is_flagged if rule_out is None else self.score >= rule_out


class Proposal(NamedTuple):
    method: str
    machine: str | None
    rule_out: float | None
    """None if nothing should change."""
    explanation: Message
    target: float | None = None


@dataclass(frozen=True)
class Evidence:
    bundle: Bundle
    films: Sequence[Scored]
    """No score comes from a fit that learned from the same patient."""
    rule_outs: dict[str, float | None]
    """Those in force, by machine."""
    upper: float
    unchecked: dict[str, tuple[int, int]]
    """How many people whom nobody checked were called normal, and how many were flagged, by machine."""
    stranded: Sequence[Calibration] = ()
    last_calibration: int = 0
    sheets: tuple[str, ...] = ()
    notes: Sequence[Message] = ()
    counts_labels: bool = True
    """Films that are only labelled TB count as cases for the sensitivity."""

    @property
    def machines(self) -> list[str]:
        """Those with a checked film, the busiest first."""
        names = [film.machine for film in self.films if film.origin]
        return sorted(set(names), key=lambda name: (-names.count(name), name))

    @property
    def methods(self) -> list[str]:
        """The ways to set a threshold that make sense for this model, the best founded first."""
        if self.stranded:
            return ["renewed", "cases", "healthy", "chosen"]
        return (
            ["cases", "healthy", "matched", "chosen"] if self.rule_outs[""] is None else ["cases", "healthy", "chosen"]
        )

    def scopes(self, method: str) -> Sequence[str | None]:
        """Returns the machines that a method can set a threshold for. None stands for all."""
        if method == "renewed":
            return [old.machine for old in self.stranded]
        if method == "healthy":
            return self.machines or [""]
        return [None, *self.machines] if len(self.machines) > 1 else [None]

    def propose(self, method: str, machine: str | None, value: float) -> Proposal:
        """`value` is the sensitivity, the share to clear or the threshold, for the methods that take one."""
        match method:
            case "cases":
                return self.from_cases(value, machine)
            case "healthy":
                return self.from_healthy(value, machine or "")
            case "matched":
                return self.matched(machine)
            case "renewed":
                return self.renewed(next(old for old in self.stranded if old.machine == machine))
        return self.chosen(value, machine)

    def best_method(self, sensitivity: float, share: float) -> str:
        """Returns the first that has a threshold to propose, or else the one that says best what is lacking."""
        for method in self.methods[:-1]:
            if self.propose(method, self.scopes(method)[0], sensitivity if method == "cases" else share).rule_out:
                return method
        return "cases" if calibration.supported_sensitivity(len(self._counted_cases(None))) >= 0.85 else "healthy"

    def in_force(self, machine: str | None) -> float | None:
        """Returns a machine's present rule-out threshold, or the strictest of all."""
        found = [rule_out for name, rule_out in self.rule_outs.items() if machine in (None, name)]
        return None if None in found else min((rule_out or 0 for rule_out in found), default=None)

    def checked(self, machine: str | None) -> list[Scored]:
        return [film for film in self.films if film.origin and machine in (None, film.machine)]

    def cases(self, machine: str | None) -> list[Scored]:
        """Gives each patient once, by their lowest score, lowest first."""
        return _one_each(sorted((film for film in self.checked(machine) if film.is_case), key=lambda film: film.score))

    def healthy(self, machine: str | None) -> list[Scored]:
        return _one_each([film for film in self.checked(machine) if not film.is_case])

    def coverage(self, machine: str | None, origins: Sequence[str]) -> Coverage:
        films = [*self.cases(machine), *self.healthy(machine)]
        counts = []
        for side in (False, True):
            own = [film for film in films if film.was_flagged == side]
            unchecked = sum(pair[side] for name, pair in self.unchecked.items() if machine in (None, name))
            counts += [sum(film.origin in origins for film in own), len(own) + unchecked]
        return Coverage(*counts)

    def consequences(self, machine: str | None, rule_out: float | None, setting: Setting) -> Consequences:
        """With no `rule_out`, gives those of the present thresholds."""
        films = self.checked(machine)
        flags = [film.is_kept(rule_out) for film in films]
        return calibration.consequences(
            np.array([film.is_case for film in films], bool), np.array(flags, bool), setting
        )

    def from_cases(self, sensitivity: float, machine: str | None = None) -> Proposal:
        calibration.check_sensitivity(sensitivity)
        scores = _scores(self._counted_cases(machine))
        current = self.in_force(machine)
        verdict = calibration.from_cases(
            scores, sensitivity, current, self.upper, self.coverage(machine, self._origins)
        )
        return Proposal("cases", machine, *verdict, sensitivity)

    def from_healthy(self, share: float, machine: str) -> Proposal:
        calibration.check_cleared_share(share)
        unchecked = _scores(
            [film for film in self.films if not (film.origin or film.is_case) and film.machine == machine]
        )
        # A case whose file names no machine may well be from this one.
        known = [film for film in self.films if film.is_case and film.machine in (machine, "")]
        cases = _scores(_one_each(sorted(known, key=lambda film: film.score)))
        verdict = calibration.from_healthy(_scores(self.healthy(machine)), unchecked, cases, share, self.upper)
        return Proposal("healthy", machine, *verdict, share)

    def matched(self, machine: str | None = None) -> Proposal:
        """Proposes for a new model a threshold that is no looser than the present model's, on the same films."""
        cases, healthy = self.cases(machine), self.healthy(machine)
        cleared, missed = (_share([not film.was_flagged for film in films]) for films in (healthy, cases))
        return self._no_looser("matched", machine, cleared, missed, FEWEST_PATIENTS)

    def renewed(self, old: Calibration) -> Proposal:
        """Proposes for new shipped weights a threshold that is no looser than the clinic's was for the old ones."""
        cleared, missed = (
            counts[0] / sum(counts) if sum(counts) else np.nan for counts in (old.bands.normal, old.bands.tb)
        )
        fewest_cases = max(1, sum(old.bands.tb) * 3 // 4) if sum(old.bands.tb) else np.inf
        return self._no_looser("renewed", old.machine, cleared, missed, fewest_cases)._replace(target=old.basis.target)

    def chosen(self, rule_out: float, machine: str | None = None) -> Proposal:
        if not 0 < rule_out <= self.upper:
            raise UserError(
                Message("The threshold must be above 0 and at most the upper one, {upper:.4g}", upper=self.upper)
            )
        if not self.cases(machine) or not self.healthy(machine):
            lack = Message("A threshold can be chosen freely only where known cases and healthy people show its cost.")
            return Proposal("chosen", machine, None, lack)
        is_known = len(self.cases(machine)) >= FEWEST_CASES and len(self.healthy(machine)) >= _FEWEST_HEALTHY_TO_LOOSEN
        if not is_known and rule_out > (self.in_force(machine) or self.matched(machine).rule_out or 0):
            lack = Message(
                "A looser threshold needs at least {cases} known cases and {healthy} healthy people to show its cost.",
                cases=FEWEST_CASES,
                healthy=_FEWEST_HEALTHY_TO_LOOSEN,
            )
            return Proposal("chosen", machine, None, lack)
        return Proposal(
            "chosen", machine, rule_out, Message("This threshold is your own choice, and holds no stated sensitivity.")
        )

    def deciding(self, proposal: Proposal) -> list[Scored]:
        """Returns the cases that a threshold would rule out, and the nearest that it would keep."""
        cases = self.cases(proposal.machine)
        missed = sum(not film.is_kept(proposal.rule_out) for film in cases)
        return cases[: missed + 3][-_MOST_DECIDING_FILMS:]

    def counting_labels(self, counts_labels: bool) -> "Evidence":
        return replace(self, counts_labels=counts_labels)

    @property
    def _origins(self) -> Sequence[str]:
        return ("test", "label") if self.counts_labels else ("test",)

    def _counted_cases(self, machine: str | None) -> list[Scored]:
        return [film for film in self.cases(machine) if film.origin in self._origins]

    def _no_looser(
        self, method: str, machine: str | None, cleared: float, missed: float, fewest_cases: float
    ) -> Proposal:
        cases, healthy = _scores(self.cases(machine)), _scores(self.healthy(machine))
        rule_out = calibration.no_looser(healthy, cleared, cases, missed, self.upper)
        if len(cases) < fewest_cases:
            if len(healthy) < calibration.FEWEST_HEALTHY or np.isnan(cleared):
                lack = Message(
                    "Too few of the clinic's cases and healthy films are at hand to carry the threshold over."
                )
                return Proposal(method, machine, None, lack)
            everyone = _scores([film for film in self.films if not film.is_case and machine in (None, film.machine)])
            rule_out = min(rule_out, calibration.clearing(everyone, cleared))
        verdict = Verdict(
            rule_out,
            Message(
                "This threshold misses no more of the known cases, "
                "and clears no more of the healthy, than the last one."
            ),
        )
        return Proposal(method, machine, *verdict)


def _one_each(films: Sequence[Scored]) -> list[Scored]:
    first: dict[str, Scored] = {}
    return [film for film in films if first.setdefault(film.patient, film) is film]


def _scores(films: Sequence[Scored]) -> np.ndarray:
    return np.array([film.score for film in films], float)


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else np.nan
