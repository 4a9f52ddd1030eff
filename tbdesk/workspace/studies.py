"""Where studies were seen, and what the models made of them."""

import contextlib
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
from tbdesk.imaging.masks import DamagedMask, ScanMasks, pack_mask, unpack_mask
from tbdesk.workspace.choices import Choices
from tbdesk.workspace.database import Database
from tbdesk.workspace.stored_results import pack_result, unpack_result

_OUTCOMES = tuple(Outcome)
_SCAN = "scan"
"""The geometry of a scan's masks, which lie on its own voxels."""
_SUMMARY = "models, inputs, outcome, score, may_pass, iif(score IS NULL, json_extract(result, '$.mdr'), NULL), findings"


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
    findings: tuple[str, ...] = ()
    """The kinds that are present, whatever the person's age."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class StudyStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._choices = Choices(database)

    def remember(self, sightings: Iterable[tuple[str, Source]], admit: bool = False) -> list[str]:
        """Stores where studies were seen, and returns their IDs, which a file saved again shares with its original.

        With `admit`, a study that is new to the workspace is given a person. Otherwise it belongs to a collection.
        """
        study_ids = []
        with self._database.transaction(durable=False) as connection:
            for file_id, source in sightings:
                study_ids.append(study_id := self._study_id(file_id, source.image_key))
                if self._is_filed(study_id) or (admit and self.header(study_id) is None):
                    self.mark_arrived([study_id])
                files = "" if source.files == (source.path,) else json.dumps(source.files)
                members = json.dumps(source.members) if source.members else ""
                place = (os.fsencode(source.path), source.series, source.kind, files, source.fingerprint)
                row = (study_id, *place, pack_message(source.problem), *source.header, members, source.image_key)
                connection.execute(f"REPLACE INTO sources VALUES (NULL{', ?' * len(row)})", row)
        return study_ids

    def forget(self, study_id: str, source: Source) -> None:
        """Drops one place where a study was seen."""
        with self._database.transaction(durable=False) as connection:
            place = (study_id, os.fsencode(source.path), source.series)
            connection.execute("DELETE FROM sources WHERE study_id = ? AND path = ? AND series = ?", place)
            if self._is_filed(study_id):
                self.mark_arrived([study_id])

    def header(self, study_id: str) -> Header | None:
        """Returns the header as it was last read from a file."""
        sql = f"SELECT {', '.join(Header._fields)} FROM sources WHERE study_id = ? ORDER BY id DESC LIMIT 1"
        return next((Header(*row) for row in self._database.query(sql, [study_id])), None)

    def mark_arrived(self, study_ids: Iterable[str]) -> None:
        """Has each study filed under a person, or its place looked at again."""
        with self._database.transaction(durable=False) as connection:
            for study_id in study_ids:
                connection.execute("INSERT OR IGNORE INTO arrivals (study_id) VALUES (?)", [study_id])
                connection.execute(
                    "INSERT OR IGNORE INTO stale_cases SELECT person_id FROM filings WHERE id = ?", [study_id]
                )

    def take_arrivals(self) -> list[tuple[str, bool]]:
        """Empties the queue. With each study comes whether it was carried over from an older schema."""
        arrivals = self._database.query("SELECT study_id, is_carried_over FROM arrivals ORDER BY rowid")
        self._database.query("DELETE FROM arrivals")
        return arrivals

    def _is_filed(self, study_id: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM filings WHERE id = ?", [study_id]))

    def _study_id(self, file_id: str, image_key: str) -> str:
        query, sql = self._database.query, "SELECT study_id FROM aliases WHERE key = ?"
        for (study_id,) in query(sql, [file_id]):
            return study_id
        if not image_key:
            return file_id
        query("INSERT OR IGNORE INTO aliases VALUES (?, ?)", (image_key, file_id))
        [(study_id,)] = query(sql, [image_key])
        # Older releases made a study of each version of a file, and each keeps what was recorded of it.
        if study_id == file_id or self.header(file_id):
            return file_id
        query("INSERT INTO aliases VALUES (?, ?)", (file_id, study_id))
        # The corrected tag may be one that screening reads, so the results are marked as made from other inputs.
        query(
            "REPLACE INTO results SELECT NULL, study_id, models, 'saved again', outcome, score, may_pass, result, "
            "made, findings, is_spoiled FROM results WHERE study_id = ? ORDER BY id",
            [study_id],
        )
        return study_id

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
        found = []
        for _, study_id, models, inputs, outcome, score, may_pass, mdr, findings in rows:
            kinds = tuple(findings.split()) if findings else ()
            summary = (models, inputs, _OUTCOMES[outcome], score, may_pass, mdr and _evidence(mdr), kinds)
            found.append((study_id, make(Summary, summary)))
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
            if isinstance(overlays, ScanMasks):
                connection.execute("INSERT INTO overlays VALUES (?, ?, ?, ?, ?)", (study_id, models, _SCAN, *overlays))
            elif overlays:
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
        return header.machine if (header := self.header(study_id)) else ""

    def _put(self, study_id: str, models: str, inputs: str, result: Result) -> None:
        score, findings, is_spoiled = None, "", False
        if isinstance(result, Screened):
            score, is_spoiled = result.score, bool(result.retake)
            findings = " ".join(finding.kind for finding in result.findings if finding.is_present)
        may_pass = isinstance(result, NotScreened) and result.may_pass
        row = (study_id, models, inputs, int(image_outcome(result)), score, may_pass, pack_result(result), now())
        self._database.query(f"REPLACE INTO results VALUES (NULL{', ?' * 10})", (*row, findings, is_spoiled))
        # Drawn once, so that a later change of the setting or the model opens and closes no case.
        is_spot_check = random.random() < float(self._database.setting("test_share") or 0)
        self._database.query("INSERT OR IGNORE INTO first_screened VALUES (?, ?, ?)", (study_id, now(), is_spot_check))

    def first_screened(self) -> dict[str, str]:
        """Returns when each study was first screened."""
        return dict(self._database.query("SELECT study_id, made FROM first_screened"))

    def first_screened_at(self, study_id: str) -> str:
        sql = "SELECT made FROM first_screened WHERE study_id = ?"
        return next((made for (made,) in self._database.query(sql, [study_id])), "")

    def result(self, study_id: str, models: str) -> Result | None:
        rows = self._database.query("SELECT result FROM results WHERE study_id = ? AND models = ?", (study_id, models))
        return unpack_result(rows[0][0]) if rows else None

    def scan_masks(self, study_id: str, models: str) -> ScanMasks | None:
        sql = "SELECT lungs, heatmap FROM overlays WHERE study_id = ? AND models = ? AND geometry = ?"
        return next((ScanMasks(*row) for row in self._database.query(sql, (study_id, models, _SCAN))), None)

    def overlays(self, study_id: str, models: str) -> Overlays | None:
        sql = "SELECT geometry, lungs, heatmap FROM overlays WHERE study_id = ? AND models = ? AND geometry != ?"
        for geometry, lungs, heatmap in self._database.query(sql, (study_id, models, _SCAN)):
            shape, lungs_box, heatmap_box = json.loads(geometry)
            with contextlib.suppress(DamagedMask):  # It is only the models' own drawing, and the score stands.
                return Overlays(
                    tuple(shape),
                    Overlay(unpack_mask(lungs), Box(*lungs_box)),
                    Overlay(unpack_mask(heatmap), Box(*heatmap_box)) if heatmap else None,
                )
        return None


def _evidence(text: str) -> MdrEvidence:
    return MdrEvidence(*json.loads(text))
