"""Where studies were seen, and what the models made of them."""

import functools
import json
import os
import random
import sys
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from tbdesk.domain.language import pack_message, unpack_message
from tbdesk.domain.results import MdrEvidence, NotScreened, Result, Screened
from tbdesk.domain.study import Header, Source
from tbdesk.domain.thresholds import Thresholds
from tbdesk.domain.triage import Outcome, image_outcome
from tbdesk.imaging.findings import Findings, Overlays
from tbdesk.imaging.geometry import Box, Overlay
from tbdesk.imaging.masks import pack_mask, unpack_mask
from tbdesk.workspace.choices import Choices
from tbdesk.workspace.database import Database
from tbdesk.workspace.stored_results import pack_result, unpack_result

_OUTCOMES = tuple(Outcome)
_SUMMARY = "models, inputs, outcome, score, may_pass, iif(score IS NULL, json_extract(result, '$.mdr'), NULL)"


class Summary(NamedTuple):
    """Enough of a result to list it."""

    models: str
    inputs: str
    """Names what else went into it: corrected masks, a young child's pneumonia model, a scan's models."""
    outcome: Outcome
    """Of the image alone."""
    score: float | None
    may_pass: bool
    mdr: MdrEvidence | None = None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class StudyStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._choices = Choices(database)

    def remember(self, sightings: Iterable[tuple[str, Source]]) -> None:
        rows = [
            (
                study_id,
                os.fsencode(source.path),
                source.series,
                source.kind,
                "" if source.files == (source.path,) else json.dumps(source.files),
                source.fingerprint,
                pack_message(source.problem),
                *source.header,
                json.dumps(source.members) if source.members else "",
                source.image_key,
            )
            for study_id, source in sightings
        ]
        with self._database.transaction(durable=False) as connection:
            connection.executemany(f"REPLACE INTO sources VALUES (NULL{', ?' * 23})", rows)

    def forget(self, study_id: str, source: Source) -> None:
        """Drops one place where a study was seen."""
        with self._database.transaction(durable=False) as connection:
            place = (study_id, os.fsencode(source.path), source.series)
            connection.execute("DELETE FROM sources WHERE study_id = ? AND path = ? AND series = ?", place)

    def sightings(self, after: int) -> tuple[list[tuple[str, Source]], int]:
        """Oldest first, with the mark to ask from next time."""
        rows = self._database.query("SELECT * FROM sources WHERE id > ? ORDER BY id", [after])
        # This runs for every study at each start, so it goes around the named tuples' slow constructors.
        found, make, spelling = [], tuple.__new__, (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
        for row in rows:
            path = row[2].decode(*spelling)
            files = tuple(json.loads(row[5])) if row[5] else (path,)
            header, problem = make(Header, row[8:22]), row[7] and unpack_message(row[7])
            members = tuple(json.loads(row[22])) if row[22] else ()
            source = make(Source, (path, row[3], row[4], files, row[6], header, problem, members, row[23]))
            found.append((row[1], source))
        return found, rows[-1][0] if rows else after

    def summaries(self, after: int) -> tuple[list[tuple[str, Summary]], int]:
        rows = self._database.query(f"SELECT id, study_id, {_SUMMARY} FROM results WHERE id > ? ORDER BY id", [after])
        make = tuple.__new__  # As in `sightings`.
        found = [
            (study_id, make(Summary, (models, inputs, _OUTCOMES[outcome], score, may_pass, mdr and _evidence(mdr))))
            for _, study_id, models, inputs, outcome, score, may_pass, mdr in rows
        ]
        return found, rows[-1][0] if rows else after

    def store(self, study_id: str, models: str, inputs: str, findings: Findings) -> None:
        result, overlays = findings
        with self._database.transaction(durable=False) as connection:
            # Looked up here, so that a calibration made while this film was being screened is not missed.
            if isinstance(result, Screened):
                machine = self._machine(study_id)
                thresholds = self._choices.thresholds_at(result.model_hash, machine, result.thresholds)
                result = replace(result, thresholds=thresholds)
            self._put(study_id, models, inputs, result)
            connection.execute("DELETE FROM overlays WHERE study_id = ? AND models = ?", (study_id, models))
            if overlays:
                shape, lungs, heatmap = overlays
                geometry = json.dumps([shape, lungs.box, heatmap and heatmap.box])
                pictures = pack_mask(lungs.levels), pack_mask(heatmap.levels) if heatmap else b""
                connection.execute(
                    "INSERT INTO overlays VALUES (?, ?, ?, ?, ?)", (study_id, models, geometry, *pictures)
                )

    def apply_thresholds(self, model_hash: str, own: Thresholds) -> None:
        """Gives every stored score of the model its machine's thresholds, or else the model's `own`."""
        thresholds_at = functools.cache(lambda machine: self._choices.thresholds_at(model_hash, machine, own))
        sql = "SELECT study_id, models, inputs, result FROM results "
        sql += "WHERE json_extract(result, '$.model_hash') = ? ORDER BY id"
        with self._database.transaction():
            for study_id, models, inputs, text in self._database.query(sql, [model_hash]):
                result = unpack_result(text)
                assert isinstance(result, Screened)
                self._put(study_id, models, inputs, replace(result, thresholds=thresholds_at(self._machine(study_id))))

    def _machine(self, study_id: str) -> str:
        sql = "SELECT machine FROM sources WHERE study_id = ? ORDER BY id DESC LIMIT 1"
        return next((machine for (machine,) in self._database.query(sql, [study_id])), "")

    def _put(self, study_id: str, models: str, inputs: str, result: Result) -> None:
        score = result.score if isinstance(result, Screened) else None
        summary = Summary(
            models, inputs, image_outcome(result), score, isinstance(result, NotScreened) and result.may_pass
        )
        text = pack_result(result)
        self._database.query(
            "REPLACE INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (study_id, *summary[:5], text, now())
        )
        # Drawn once, so that a later change of the setting or the model opens and closes no case.
        is_spot_check = random.random() < float(self._database.setting("test_share") or 0)
        self._database.query("INSERT OR IGNORE INTO first_screened VALUES (?, ?, ?)", (study_id, now(), is_spot_check))

    def first_screened(self) -> dict[str, str]:
        return dict(self._database.query("SELECT study_id, made FROM first_screened"))

    def result(self, study_id: str, models: str) -> Result | None:
        rows = self._database.query("SELECT result FROM results WHERE study_id = ? AND models = ?", (study_id, models))
        return unpack_result(rows[0][0]) if rows else None

    def overlays(self, study_id: str, models: str) -> Overlays | None:
        sql = "SELECT geometry, lungs, heatmap FROM overlays WHERE study_id = ? AND models = ?"
        for geometry, lungs, heatmap in self._database.query(sql, (study_id, models)):
            shape, lungs_box, heatmap_box = json.loads(geometry)
            return Overlays(
                tuple(shape),
                Overlay(unpack_mask(lungs), Box(*lungs_box)),
                Overlay(unpack_mask(heatmap), Box(*heatmap_box)) if heatmap else None,
            )
        return None


def _evidence(text: str) -> MdrEvidence:
    return MdrEvidence(*json.loads(text))
