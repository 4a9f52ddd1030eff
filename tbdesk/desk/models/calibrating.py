"""Gathers the evidence for a clinic's own threshold, applies one, and takes it back."""

import math
import os
import random
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from tbdesk.desk.models.evidence import Evidence, Proposal, Scored
from tbdesk.desk.models.modelling import Modelling, OnProgress
from tbdesk.desk.models.sampling import Purpose, example_of, with_files
from tbdesk.desk.models.threshold_text import describe_spot_checks
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.annotations import label_field
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.tasks import NORMAL, TASKS, TB, laboratory_truth
from tbdesk.domain.thresholds import Bands, Setting, Thresholds
from tbdesk.evaluation.calibration import FEWEST_HEALTHY, SpotChecks
from tbdesk.models.bundle import Bundle
from tbdesk.models.graph import sigmoid
from tbdesk.training.data.example import Example
from tbdesk.training.predicting import measurable
from tbdesk.workspace.choices import Basis, Calibration
from tbdesk.workspace.studies import now

T = TypeVar("T")
_MOST_SCORED_AGAIN = 300
"""Of each machine's unchecked films and of its reader-cleared ones, a sample of this many stands for all."""
_USUAL_PEOPLE_A_DAY = 100


class Calibrating:
    def __init__(self, modelling: Modelling) -> None:
        self._modelling, self._desk, self._choices = modelling, modelling.desk, modelling.desk.choices

    def evidence(self, bundle: Bundle, sheets: Sequence[Path], on_progress: OnProgress) -> Evidence:
        """Takes the films of `sheets`, or else the workspace's. It is slow if they must be scored."""
        if not TASKS[bundle.task].is_triage or bundle.thresholds is None:
            raise UserError(Message("Only a TB model can be calibrated"))
        history, stranded = self._choices.history(bundle.hash), self._choices.stranded(bundle)
        # The films that set a stranded threshold may be in a sheet that was never imported.
        earlier = [Path(sheet) for each in stranded for sheet in each.basis.sheets if os.path.exists(sheet)]
        sheets = sheets or list(dict.fromkeys(earlier))
        checked, remarks = self._modelling.gather(TB, Purpose.CALIBRATION, sheets)
        ids = {example.study_id for example in checked}
        others = [study for study in self._scored_studies() if study.id not in ids]
        # Cases that a sheet leaves out still guard a threshold from healthy films.
        cases = self._modelling.gather(TB, Purpose.CALIBRATION).examples if sheets else []
        unchecked = [example for example in cases if example.is_abnormal and example.study_id not in ids]
        known = {example.study_id for example in unchecked}
        unknown = _sample([study for study in others if study.id not in known], _machine_of)
        unchecked += [example_of(self._desk.records, study, NORMAL) for study in unknown]
        cleared = [example for example in checked if example.origin == "reader"]
        kept = {*(example for example in checked if example.origin != "reader"), *_sample(cleared, _machine)}
        examples = [example for example in checked if example in kept] + unchecked

        deciding = self._deciding_model(bundle)
        scores, patients, notes = self._scores(
            list({bundle.hash: bundle, deciding.hash: deciding}.values()), examples, on_progress
        )
        machines = {_machine(example) for example in examples} | {""}
        rule_outs = {machine: self._rule_out(bundle, machine) for machine in machines}
        deciding_rule_outs = {machine: self._deciding_rule_out(deciding, machine) for machine in machines}
        is_active, films = bundle.hash == self._desk.models.tb.hash, []
        for example in (example for example in examples if example.study_id in scores):
            machine, score, deciding_score = (
                _machine(example),
                scores[example.study_id][0],
                scores[example.study_id][-1],
            )
            was_flagged = deciding_score >= deciding_rule_outs[machine]
            rule_out = rule_outs[machine]
            is_flagged = (is_active or was_flagged) if rule_out is None else score >= rule_out
            origin = example.origin if example.study_id in ids else ""
            state = (origin, example.is_abnormal, is_flagged, was_flagged)
            films.append(
                Scored(example.study_id, patients[example.study_id], self._name(example), machine, score, *state)
            )
        others += [self._desk.records.studies[each.study_id] for each in cleared if each not in kept]
        return Evidence(
            bundle,
            films,
            rule_outs,
            bundle.thresholds.upper,
            _outcomes_by_machine(others),
            stranded,
            _mark(history),
            tuple(map(os.path.abspath, sheets)),
            remarks + notes,
            counts_labels=bool(sheets or bundle.out_of_fold()),
        )

    def apply(self, evidence: Evidence, proposals: Sequence[Proposal], setting: Setting | None = None) -> None:
        bundle = evidence.bundle
        with self._desk.database.transaction():
            if _mark(self._choices.history(bundle.hash)) != evidence.last_calibration:
                raise UserError(Message("The thresholds have changed since this was worked out. Calibrate again"))
            for proposal in proposals:
                self._choices.calibrate(self._record(evidence, proposal, setting or self._desk.settings.economy))
            self._follow(bundle)
        self._desk.catch_up()

    def undo(self, bundle: Bundle) -> None:
        with self._desk.database.transaction():
            self._choices.undo_calibration(bundle, self._desk.editor.reader, now())
            self._follow(bundle)
        self._desk.catch_up()

    def history(self, bundle: Bundle) -> list[Calibration]:
        return self._choices.history(bundle.hash)

    def is_stranded(self, bundle: Bundle) -> bool:
        return bool(self._choices.stranded(bundle))

    def is_due(self, bundle: Bundle) -> bool:
        """Says whether a threshold should be proposed unasked: for new weights, or once enough people are healthy."""
        if standing := self._choices.standing(bundle.hash):
            return any(each.model_hash != bundle.hash for each in standing)
        return sum(map(_looks_healthy, self._scored_studies())) >= FEWEST_HEALTHY

    def describe_state(self) -> list[str]:
        """Says which model and threshold are in use."""
        bundle = self._desk.models.tb
        lines = [tr("{name} is in use.", name=bundle.name)]
        if own := [each for each in self._choices.standing(bundle.hash) if each.model_hash == bundle.hash]:
            lines.append(tr("This clinic set its threshold on {date}.", date=own[-1].made[:10]))
        elif self._rule_out(bundle, "") is None:
            lines.append(tr("It has no threshold yet, so it rules nobody out."))
        else:
            lines.append(tr("It has the threshold that it came with."))
        return lines + describe_spot_checks(self.spot_checks())

    def spot_checks(self) -> SpotChecks:
        """Counts the people whom the model called normal, and those of them who were drawn at random for a test."""
        normal = {
            study.person_id: study for study in self._scored_studies() if study.person_id and not study.is_flagged
        }
        drawn = [study for study in normal.values() if study.is_spot_check]
        results = Counter(laboratory_truth(study.facts) for study in drawn)
        return SpotChecks(len(normal), len(drawn), len(drawn) - results[""], results[TB.classes[1]])

    def people_a_day(self) -> int:
        """Returns the clinic's usual day, from the dates of its films."""
        days = Counter(study.header.date for study in self._scored_studies() if study.header.date)
        busy = [count for count in days.values() if count >= 10]
        return round(statistics.median(busy)) if busy else _USUAL_PEOPLE_A_DAY

    def _scored_studies(self) -> list[Study]:
        return [
            study
            for study in list(self._desk.records.studies.values())
            if study.summary and study.summary.score is not None
        ]

    def _deciding_model(self, bundle: Bundle) -> Bundle:
        """Who was tested depended on the model that could call people normal at the time."""
        candidates = (bundle, self._desk.models.tb, self._modelling.open(TB.default_model))
        return next(each for each in candidates if self._deciding_rule_out(each, "") > 0)

    def _deciding_rule_out(self, bundle: Bundle, machine: str) -> float:
        return self._rule_out(bundle, machine) or (bundle.thresholds and bundle.thresholds.rule_out) or 0

    def _rule_out(self, bundle: Bundle, machine: str) -> float | None:
        thresholds = self._choices.thresholds(bundle, machine)
        return thresholds.rule_out if thresholds else None

    def _scores(
        self, bundles: Sequence[Bundle], examples: Sequence[Example], on_progress: OnProgress
    ) -> tuple[dict[str, list[float]], dict[str, str], list[Message]]:
        """Returns each study's score from each model, its patient, and the notes. Stored scores save reading films."""
        known = [self._known_scores(bundle) for bundle in bundles]
        usable = measurable(examples, bundles)
        # A copy of a film that trained the model is found only by its pixels.
        at_hand = [each for each in usable if all(each.study_id in scores for scores in known)]
        at_hand = at_hand if len(usable) == len(examples) else []
        scores = {each.study_id: [found[each.study_id] for found in known] for each in at_hand}
        patients = {each.study_id: each.patient for each in at_hand}
        rest, notes = with_files(example for example in examples if example.study_id not in scores)
        if rest:
            predicted, more = self._modelling.score(bundles, rest, on_progress)
            columns = np.column_stack([predictions.scores for predictions in predicted]).tolist()
            scores |= dict(zip(predicted[0].study_ids, columns, strict=True))
            patients |= dict(zip(predicted[0].study_ids, predicted[0].patients, strict=True))
            notes += more
        return scores, patients, notes

    def _known_scores(self, bundle: Bundle) -> dict[str, float]:
        records, scores = self._desk.records, {}
        if bundle.hash == records.models.tb.hash:
            for study in self._scored_studies():
                summary = study.summary
                if summary and records.is_current(study) and not records.has_stale_result(study):
                    scores[study.id] = summary.score or 0.0
        return scores | {study_id: float(sigmoid(np.array(logit))) for study_id, logit in bundle.out_of_fold().items()}

    def _name(self, example: Example) -> str:
        assert example.source
        study = self._desk.records.studies.get(example.study_id)
        header = study.header if study else example.source.header
        return " ".join(filter(None, (header.patient_id, header.name, os.path.basename(example.source.path))))

    def _record(self, evidence: Evidence, proposal: Proposal, setting: Setting) -> Calibration:
        thresholds, machine = Thresholds(proposal.rule_out, evidence.upper), proposal.machine
        scores = ([film.score for film in films] for films in (evidence.cases(machine), evidence.healthy(machine)))
        cost = evidence.consequences(machine, proposal.rule_out, setting)
        missed, tests = (None if math.isnan(each) else each for each in (cost.cases_missed, cost.tests_needed))
        basis = Basis(proposal.method, proposal.target, missed, tests, evidence.sheets)
        bands = Bands.counted(thresholds, *scores)
        return Calibration(evidence.bundle.hash, machine, thresholds, bands, basis, self._desk.editor.reader, now())

    def _follow(self, bundle: Bundle) -> None:
        """Makes every stored result of the model follow its thresholds."""
        if bundle.thresholds:
            self._desk.records.store.apply_thresholds(bundle.hash, bundle.thresholds)


def _looks_healthy(study: Study) -> bool:
    return (
        study.reading == "clear" or (laboratory_truth(study.facts) or study.fields.get(label_field(TB.name))) == NORMAL
    )


def _mark(history: Sequence[Calibration]) -> int:
    """Grows with each calibration, and with each that is undone."""
    return len(history) + sum(bool(each.undone) for each in history)


def _machine(example: Example) -> str:
    return example.source.header.machine if example.source else ""


def _machine_of(study: Study) -> str:
    return study.row.source.header.machine


def _sample(items: Sequence[T], machine_of: Callable[[T], str]) -> list[T]:
    taken: Counter[str] = Counter()
    sample = []
    for item in random.Random(0).sample(items, len(items)):
        taken[machine_of(item)] += 1
        if taken[machine_of(item)] <= _MOST_SCORED_AGAIN:
            sample.append(item)
    return sample


def _outcomes_by_machine(studies: Sequence[Study]) -> dict[str, tuple[int, int]]:
    """Counts each person once, by their last film."""
    last = {study.person_id or study.id: study for study in studies if study.summary}
    counts = Counter((_machine_of(study), study.is_flagged) for study in last.values())
    return {machine: (counts[machine, False], counts[machine, True]) for machine, _ in counts}
