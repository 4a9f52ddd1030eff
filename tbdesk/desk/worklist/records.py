"""The studies in memory, for the worklist: each with its result, labels and triage, and where it was seen."""

import contextlib
import functools
import gc
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

import xxhash

from tbdesk.desk.people.assessing import settle
from tbdesk.desk.settings import read_settings
from tbdesk.domain.annotations import PERSON_FIELDS, corrected, facts_in, is_mask_field
from tbdesk.domain.facts import Facts
from tbdesk.domain.people.records import Filing
from tbdesk.domain.people.steps import NextStep
from tbdesk.domain.resistance import Mdr, mdr_estimate
from tbdesk.domain.results import MdrEvidence, Measured, Result, is_pneumonia_age
from tbdesk.domain.study import Header, Source
from tbdesk.domain.triage import Outcome, outcome_with
from tbdesk.imaging.findings import Overlays
from tbdesk.imaging.masks import ScanMasks
from tbdesk.models.catalogue import ModelSet
from tbdesk.screening.calls import is_volume
from tbdesk.workspace.cases import CaseStore, StudyState
from tbdesk.workspace.database import GENERATION, Database
from tbdesk.workspace.edits import EditStore
from tbdesk.workspace.people import PeopleStore
from tbdesk.workspace.studies import StudyStore, Summary

# Most studies share their facts with many others, so a long list costs few of these.
_outcome_with = functools.lru_cache(4096)(outcome_with)
_age_alone = functools.lru_cache(1024)(Facts)
_NO_HEADER = Header()
_NO_PERSON = StudyState()


class Study:
    __slots__ = ("facts", "fields", "header", "id", "outcome", "row", "state", "summary")

    def __init__(self, study_id: str, row: "Row") -> None:
        self.id = study_id
        self.row = row
        """Where it was last seen."""
        self.header = _NO_HEADER
        """With its person's name, ID, sex and age. The file's own is `row.source.header`."""
        self.fields: dict[str, str] = {}
        self.summary: Summary | None = None
        self.facts = _age_alone(None)
        self.outcome: Outcome | None = None
        self.state = _NO_PERSON

    @property
    def person_id(self) -> str:
        return self.state.person_id

    @property
    def visit_id(self) -> str:
        return self.state.visit_id

    @property
    def is_in_collection(self) -> bool:
        return not self.state.person_id

    @property
    def next_step(self) -> NextStep | None:
        """Its person's."""
        return self.state.step

    @property
    def reading(self) -> str:
        """The reader's latest verdict on it."""
        return self.state.reading

    @property
    def has_wrong_id(self) -> bool:
        """Whether any of its person's studies bears an ID that is not theirs."""
        return bool(self.state.has_wrong_id)

    @property
    def is_unsure(self) -> bool:
        return bool(self.state.is_unsure)

    @property
    def is_spot_check(self) -> bool:
        return bool(self.state.is_spot_check)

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

    __slots__ = ("is_for_training", "is_missing", "search_text", "source", "study")

    def __init__(self, source: Source) -> None:
        self.source = source
        self.study: Study | None = None
        self.is_missing = False
        self.is_for_training = False
        """It was listed in a folder that was opened as a collection."""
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
        self._people, self._cases = PeopleStore(database), CaseStore(database)
        self._choose_models = choose_models
        self.load()

    def load(self) -> None:
        self.studies: dict[str, Study] = {}
        self.rows: dict[tuple[str, str], Row] = {}
        self.generation = self.database.setting(GENERATION)
        self.models = self._choose_models()
        self.settings = read_settings(self.database)
        self._sighting_mark = self._result_mark = self._state_mark = 0
        self.follow_settings()
        settle(self.database)
        with _without_collection():
            values, self._edit_mark = self.edits.current()
            self._take_in(values)

    @property
    def is_outdated(self) -> bool:
        """True after a restore, an erasure or a change of model, when only `load` will do."""
        return self.generation != self.database.setting(GENERATION)

    def follow_settings(self) -> None:
        """Makes the follow-up go by this desk's models, and by the clinic's setting `reading`."""
        self._cases.assess_with(self.models.key, self.settings.reading)

    def catch_up(self) -> Collection[Study]:
        """Takes in what any thread or process has stored since, and returns the studies that it touched."""
        settle(self.database)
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

    def is_current(self, study: Study) -> bool:
        """False for a result from an older model or release."""
        return study.summary is None or study.summary.models == self.models.key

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

    def result(self, study: Study) -> Result | None:
        result = self.store.result(study.id, study.summary.models) if study.summary else None
        if isinstance(result, Measured) and self.has_stale_result(study):
            return replace(result, regions=(), mdr=None, tb_type=None)
        return result

    def scan_masks(self, study: Study) -> ScanMasks | None:
        return self.store.scan_masks(study.id, study.summary.models) if study.summary else None

    def overlays(self, study: Study) -> Overlays | None:
        return self.store.overlays(study.id, study.summary.models) if study.summary else None

    def same_patient(self, study: Study) -> list[Study]:
        """Returns the studies of its person, with `study` itself."""
        filing = self._people.get(Filing, study.id) if study.state.facts else None
        filings = self._people.owned_by(Filing, filing.person_id) if filing else []
        return [self.studies[each.id] for each in filings if each.id in self.studies] or [study]

    def earlier(self, study: Study) -> Study | None:
        before = [other for other in self.same_patient(study) if "" < other.header.date < study.header.date]
        return max(
            before, key=lambda other: (other.header.modality == study.header.modality, other.header.date), default=None
        )

    def _take_in(self, values: Iterable[tuple[str, str, str]]) -> Collection[Study]:
        # Each is read before what is stored before it, so that a result finds its facts, and both their study.
        summaries, self._result_mark = self.store.summaries(self._result_mark)
        states, self._state_mark = self._cases.states(self._state_mark)
        sightings, self._sighting_mark = self.store.sightings(self._sighting_mark)
        # Dicts and not sets: going through studies in the order they were made is far kinder to the cache.
        touched = {self._place(study_id, source): None for study_id, source in sightings}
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
        for study_id, state in states:
            if study := self.studies.get(study_id):
                study.state = state
                touched[study] = None
        for study in touched:
            _describe(study)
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


def _describe(study: Study) -> None:
    header, state, fields = study.row.source.header, study.state, study.fields
    if state.facts:
        if fields:  # Some became records when it was filed.
            study.fields = {field: value for field, value in fields.items() if field not in PERSON_FIELDS}
        study.header = header._replace(**dict(state.corrections)) if state.corrections else header  # type: ignore[arg-type]
        study.facts = state.facts
    elif PERSON_FIELDS.isdisjoint(fields):
        study.header, study.facts = header, _age_alone(header.age)
    else:
        study.header = corrected(header, fields)
        study.facts = facts_in(study.header, fields)
    study.outcome = _outcome_with(study.summary.outcome, study.facts) if study.summary else None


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
