"""The workspace in memory: each study with its result, annotations and triage, and each place where one was seen."""

import contextlib
import functools
import gc
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

import xxhash

from tbdesk.desk.settings import read_settings
from tbdesk.domain.annotations import FACT_FIELDS, PATIENT_ID, is_mask_field
from tbdesk.domain.facts import Facts
from tbdesk.domain.patients import Visit, are_one_person, corrected, facts_of
from tbdesk.domain.resistance import Mdr, mdr_estimate
from tbdesk.domain.results import MdrEvidence, Measured, Result, is_pneumonia_age
from tbdesk.domain.study import Header, Source
from tbdesk.domain.triage import Outcome, outcome_with
from tbdesk.imaging.findings import Overlays
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening.calls import is_volume
from tbdesk.workspace.database import GENERATION, Database
from tbdesk.workspace.edits import EditStore
from tbdesk.workspace.studies import StudyStore, Summary

_TRIAGE_FIELDS = FACT_FIELDS - {PATIENT_ID, "age", "sex"}
# Most studies share their facts with many others, so a long list costs few of these.
_outcome_with = functools.lru_cache(4096)(outcome_with)
_NO_HEADER = Header()
_age_alone = functools.lru_cache(1024)(Facts)


class Study:
    __slots__ = ("facts", "fields", "header", "id", "outcome", "row", "summary")

    def __init__(self, study_id: str, row: "Row") -> None:
        self.id = study_id
        self.row = row
        """Where it was last seen."""
        self.header = _NO_HEADER
        """With corrections."""
        self.fields: dict[str, str] = {}
        self.summary: Summary | None = None
        self.facts = _age_alone(None)
        self.outcome: Outcome | None = None

    @property
    def is_flagged(self) -> bool:
        """Whether the model, on the film alone, did not call it normal."""
        return bool(self.summary and self.summary.score is not None and self.summary.outcome is not Outcome.NORMAL)

    @property
    def mask_values(self) -> dict[str, str]:
        return {field: value for field, value in self.fields.items() if is_mask_field(field)}

    @property
    def masks_key(self) -> str:
        values = self.mask_values if self.fields else None
        return xxhash.xxh3_64_hexdigest(repr(sorted(values.items())).encode()) if values else ""


class Row:
    """A line of the worklist. It has no study until its files have been read through."""

    __slots__ = ("is_missing", "search_text", "source", "study")

    def __init__(self, source: Source) -> None:
        self.source = source
        self.study: Study | None = None
        self.is_missing = False
        self.search_text = ""

    @property
    def header(self) -> Header:
        return self.study.header if self.study else self.source.header

    @property
    def outcome(self) -> Outcome | None:
        return self.study.outcome if self.study else None

    @property
    def score(self) -> float | None:
        return self.study.summary.score if self.study and self.study.summary else None

    def field(self, name: str) -> str:
        return self.study.fields.get(name, "") if self.study else ""


class Records:
    def __init__(self, database: Database, choose_models: Callable[[], ModelSet]) -> None:
        self.database = database
        self.store = StudyStore(database)
        self.edits = EditStore(database)
        self._choose_models = choose_models
        self.load()

    def load(self) -> None:
        self.studies: dict[str, Study] = {}
        self.rows: dict[tuple[str, str], Row] = {}
        self._patients: defaultdict[str, list[Study]] = defaultdict(list)
        self._generation = self.database.setting(GENERATION)
        self.models = self._choose_models()
        self.settings = read_settings(self.database)
        self._sighting_mark = self._result_mark = 0
        with _without_collection():
            values, self._edit_mark = self.edits.current()
            self._take_in(values)

    @property
    def is_outdated(self) -> bool:
        """True after a restore, an erasure or a change of model, when only `load` will do."""
        return self._generation != self.database.setting(GENERATION)

    def catch_up(self) -> Collection[Study]:
        """Takes in what any thread or process has stored since, and returns the studies that it touched."""
        values, self._edit_mark = self.edits.changes(self._edit_mark)
        return self._take_in(values)

    def inputs_key(self, study: Study) -> str:
        header = study.header
        key = study.masks_key + (self.models.pneumonia_key if is_pneumonia_age(header.age) else "")
        if self.models.scan_models and is_volume(study.row.source):
            return f"{key}{self.models.scan_key} {header.age} {header.sex}"
        return key

    def has_stale_result(self, study: Study) -> bool:
        """Whether a mask, a fact or a model that went into its result has changed since."""
        return bool(study.summary and study.summary.inputs != self.inputs_key(study))

    def scan_evidence(self, study: Study) -> MdrEvidence | None:
        """Only the active model's, on today's facts: a result from before a change must not speak for it."""
        summary = study.summary
        return summary.mdr if summary and summary.mdr and not self.has_stale_result(study) else None

    def mdr(self, study: Study) -> Mdr | None:
        facts = study.facts
        if facts.previous_tb is None and not (facts.labs or self.models.scan_models):  # Most rows of a long list.
            return None
        return mdr_estimate(study.outcome, study.facts, self.settings.mdr_rates, self.scan_evidence(study))

    def drop(self, study: Study) -> None:
        del self.studies[study.id]
        if study.header.patient_id:
            self._patients[study.header.patient_id.casefold()].remove(study)

    def result(self, study: Study) -> Result | None:
        result = self.store.result(study.id, study.summary.models) if study.summary else None
        if isinstance(result, Measured) and self.has_stale_result(study):
            return replace(result, regions=(), mdr=None, tb_type=None)
        return result

    def overlays(self, study: Study) -> Overlays | None:
        return self.store.overlays(study.id, study.summary.models) if study.summary else None

    def with_patient_id(self, patient_id: str) -> list[Study]:
        return self._patients.get(patient_id.casefold(), []) if patient_id else []

    def same_patient(self, study: Study) -> list[Study]:
        """With `study` itself. An ID that is blank, or that different people share, joins nothing."""
        group = self.with_patient_id(study.header.patient_id)
        return group if group and are_one_person(other.header for other in group) else [study]

    def earlier(self, study: Study) -> Study | None:
        before = [other for other in self.same_patient(study) if "" < other.header.date < study.header.date]
        return max(
            before, key=lambda other: (other.header.modality == study.header.modality, other.header.date), default=None
        )

    def _take_in(self, values: Iterable[tuple[str, str, str]]) -> Collection[Study]:
        # Results are read before sightings, which are stored before them, so that each finds its study.
        summaries, self._result_mark = self.store.summaries(self._result_mark)
        sightings, self._sighting_mark = self.store.sightings(self._sighting_mark)
        # Dicts and not sets: going through studies in the order they were made is far kinder to the cache.
        reheaded = {self._place(study_id, source): None for study_id, source in sightings}
        touched = dict(reheaded)
        for study_id, summary in summaries:
            study = self.studies.get(study_id)
            if study and (
                summary.models == self.models.key or not study.summary or study.summary.models != self.models.key
            ):
                study.summary = summary
                touched[study] = None
        for study_id, field, value in values:
            if study := self.studies.get(study_id):
                if value:
                    study.fields[field] = value
                else:
                    study.fields.pop(field, None)
                touched[study] = None
                if field in FACT_FIELDS:
                    reheaded[study] = None
        touched |= dict.fromkeys(self._rejoin(reheaded))
        for study in touched:
            study.outcome = _outcome_with(study.summary.outcome, study.facts) if study.summary else None
        return touched

    def _place(self, study_id: str, source: Source) -> Study:
        row = self.rows.get(key := source[:2])
        if row is None or (row.study.id != study_id if row.study else row.source.fingerprint != source.fingerprint):
            if row:
                row.is_missing = True
            row = self.rows[key] = Row(source)
        row.source = source
        study = row.study = self.studies.get(study_id) or self.studies.setdefault(study_id, Study(study_id, row))
        study.row = row
        return study

    def _rejoin(self, studies: Iterable[Study]) -> set[Study]:
        """Files each study under its patient, and works out the facts of everyone whom that concerns."""
        patient_ids, joined = set(), set()
        for study in studies:
            old, study.header = study.header.patient_id.casefold(), corrected(study.row.source.header, study.fields)
            new = study.header.patient_id.casefold()
            if old != new:
                if old:
                    self._patients[old].remove(study)
                    patient_ids.add(old)
                if new:
                    self._patients[new].append(study)
            if len(self._patients.get(new, ())) > 1:
                patient_ids.add(new)
            else:
                study.facts = _facts(study, [])
        for patient_id in patient_ids:
            group = self._patients[patient_id]
            telling = [study for study in group if not _TRIAGE_FIELDS.isdisjoint(study.fields)]
            if telling and not are_one_person(study.header for study in group):
                telling = []
            for study in group:
                facts = _facts(study, [Visit(other.header, other.fields) for other in telling if other is not study])
                if facts != study.facts:
                    study.facts = facts
                    joined.add(study)
        return joined


def _facts(study: Study, others: list[Visit]) -> Facts:
    if not others and _TRIAGE_FIELDS.isdisjoint(study.fields):
        return _age_alone(study.header.age)
    return facts_of(Visit(study.header, study.fields), others)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Collections that go through all these lasting objects would double the time, and later stall the window."""
    gc.unfreeze()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
