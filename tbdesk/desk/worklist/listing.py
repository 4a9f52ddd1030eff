"""The rows of some files and folders, kept in step with the disk."""

import os
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from tbdesk.desk.worklist.records import Records, Row, Study
from tbdesk.domain.facts import Facts
from tbdesk.domain.files import fingerprint
from tbdesk.domain.people.identity import is_placeholder
from tbdesk.domain.study import Source
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.discovery import Finder

LONGEST_COPY_S = 120.0
_BATCH_S = 0.05


class Listing:
    def __init__(
        self,
        records: Records,
        run: Callable[..., Awaitable[Any]],
        erased: Collection[tuple[tuple[str, str], str]],
        screen: Callable[[Sequence[Row]], None],
        on_change: Callable[[], None],
    ) -> None:
        self._records, self._run, self._erased, self._screen, self._on_change = records, run, erased, screen, on_change
        self.paths: list[Path] = []
        self._folders: set[str] = set()
        self.leave_out: list[Path] = []
        self.is_for_training = False
        self.skipped = 0
        self._found: set[tuple[str, str]] = set()
        self._keys: dict[tuple[str, str], None] = {}
        self._admitted: dict[Row, tuple[Source, float]] = {}
        """How and when each new row was listed."""
        self._stopped = threading.Event()

    @property
    def rows(self) -> list[Row]:
        return list(filter(None, map(self._records.rows.get, self._keys)))

    @property
    def found_rows(self) -> list[Row]:
        """The rows whose files were there at some time since it was opened, though they may be gone by now."""
        return [row for row in self.rows if row.source.key in self._found]

    @property
    def count(self) -> int:
        return len(self._keys)

    def rows_under(self, paths: Sequence[Path]) -> list[Row]:
        return list(filter(None, map(self._records.rows.get, _under(paths, self._keys))))

    def open(self, paths: Sequence[Path], is_for_training: bool = False) -> None:
        self.stop()
        self.is_for_training = is_for_training
        self._found.clear()
        self._stopped = threading.Event()
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self._folders = {str(path) for path in self.paths if path.is_dir()}
        self._keys = dict.fromkeys(_under(self.paths, self._records.rows))
        self.skipped = 0
        self._admitted.clear()
        self._on_change()

    def stop(self) -> None:
        self._stopped.set()

    async def scan(self, only: Sequence[Path] = ()) -> bool:
        """Lists its folders, or `only` these, and queues what needs screening. True if a file was new or changed."""

        def listed() -> list[Row]:
            return self.rows_under(only) if only else self.rows

        stopped, known = self._stopped, [row.source for row in listed()]
        finder = await self._run(Finder, known, [self._records.database.folder, *self.leave_out])
        listing, is_changed = finder.find(only or self.paths, stopped.is_set), False
        found: set[tuple[str, str]] = set()
        while batch := await self._run(_next_batch, listing):
            if stopped.is_set():
                return False
            wanted = [source for source in batch if self._is_wanted(source)]
            news = [source for source in wanted if self._admit(source)]
            rows = [self._records.rows[source.key] for source in wanted]
            found.update(row.source.key for row in rows)
            self._found.update(row.source.key for row in rows)
            self._screen(rows)
            if news:
                is_changed = True
                self._on_change()
        if not stopped.is_set():
            gone = [row for row in listed() if row.source.key not in found]
            if sum(map(self._let_go, gone)) or self.skipped != finder.skipped:
                self.skipped = finder.skipped
                self._on_change()
        return is_changed

    def _is_wanted(self, source: Source) -> bool:
        # A folder that has gone, as with a stick that was pulled out, leaves its files' rows and needs none itself.
        is_lost_folder = source.path in self._folders and bool(self._found) and not os.path.lexists(source.path)
        return not is_lost_folder and (source.key, source.fingerprint) not in self._erased

    def _admit(self, source: Source) -> bool:
        """True unless the source's row was there already, and as it is."""
        row = self._records.rows.get(source.key)
        # Reading a file through can turn its row unreadable. That is no news for as long as it is listed the same.
        listed = self._admitted[row][0] if row in self._admitted else row.source if row else None
        is_same = listed and (listed.fingerprint, listed.kind) == (source.fingerprint, source.kind)
        if row and is_same:
            is_news = row.is_missing or source.key not in self._keys
            row.is_missing = False
            if row.study and row.study.row.is_missing:
                row.study.row = row
        else:
            if row:
                self._let_go(row, is_replaced=True)
            is_news = True
            row = self._records.rows[source.key] = Row(source)
            self._admitted[row] = source, time.monotonic()
        if source.key not in self._found or is_news:
            row.is_for_training = self.is_for_training
        self._keys[source.key] = None
        return is_news

    def _let_go(self, row: Row, is_replaced: bool = False) -> bool:
        """A row whose file is gone stays, marked, unless nothing is lost with it. True if that changed anything."""
        study, was_missing = row.study, row.is_missing
        # What a person recorded of a part stays in reach, beside the whole.
        row.is_missing = not (study and _has_entries(study) and _is_part_of_a_series(row))
        if not row.is_missing:
            return was_missing
        has_moved = study and study.row is not row and not study.row.is_missing and study.row.source.key in self._keys
        # A file that could not be read stood for a study only until it could.
        was_unread = row.source.kind == "unreadable" and (is_replaced or os.path.isdir(row.source.path))
        was_a_part = study and not _has_entries(study) and (was_unread or self._was_being_copied(row, study))
        if study and not (has_moved or was_a_part):
            return not was_missing
        if study:
            self._records.store.forget(study.id, row.source)
            if study.row is row:
                self._records.drop(study)
        del self._records.rows[row.source.key]
        self._keys.pop(row.source.key, None)
        self._admitted.pop(row, None)
        return True

    def _was_being_copied(self, row: Row, study: Study) -> bool:
        if _is_part_of_a_series(row):
            return True  # The rest of its series has come, however late.
        is_new = row in self._admitted and time.monotonic() - self._admitted[row][1] < LONGEST_COPY_S
        is_incomplete = bool(row.source.series) or study.outcome in (None, Outcome.NOT_SCREENED)
        return is_new and is_incomplete and all(map(os.path.exists, row.source.files))


def rows_under(records: Records, paths: Sequence[Path]) -> list[Row]:
    """Returns the rows that the workspace remembers of these files and folders."""
    return [records.rows[key] for key in _under(paths, records.rows)]


def _has_entries(study: Study) -> bool:
    """Whether anything is recorded that only this study leads to. An ID leads to its person without it."""
    has_facts = bool(study.state.corrections) or study.facts != Facts(study.facts.age)
    return bool(study.fields or study.reading) or (has_facts and is_placeholder(study.row.source.header.patient_id))


def _is_part_of_a_series(row: Row) -> bool:
    """Of a row that is no longer listed: its slices are all still there."""
    return row.source.kind == "slices" and fingerprint(row.source.files) == row.source.fingerprint


def _next_batch(listing: Iterator[Source]) -> list[Source]:
    batch, until = [], time.monotonic() + _BATCH_S
    for source in listing:
        batch.append(source)
        if time.monotonic() > until:
            break
    return batch


def _under(paths: Sequence[Path], keys: Collection[tuple[str, str]]) -> list[tuple[str, str]]:
    names = set(map(str, paths))
    folders = tuple(os.path.join(path, "") for path in paths if not path.is_file())
    return [key for key in keys if key[0].startswith(folders) or key[0] in names]
