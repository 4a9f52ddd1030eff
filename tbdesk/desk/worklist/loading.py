"""Gets pixels to the viewer: decoded in a child process, read ahead, and kept within a budget."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.annotations import MASK
from tbdesk.domain.errors import TransientError, UnusableImage
from tbdesk.domain.files import fingerprint
from tbdesk.domain.study import Source
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.discovery import STILL_WRITTEN, check_is_study
from tbdesk.imaging.film import Film
from tbdesk.imaging.geometry import Overlay
from tbdesk.imaging.masks import ct_mask, unpack_mask
from tbdesk.imaging.reading import Image
from tbdesk.imaging.volume import Volume
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls

KEPT_BYTES = 150 * 2**20
_PATIENCE_S = 0.4


class Loader:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._worker = Worker()
        self._films: OrderedDict[Source, Film] = OrderedDict()
        self._reading: tuple[Source, asyncio.Future[Image]] | None = None

    def ready(self, row: Row) -> Film | None:
        if row.source in self._films:
            self._films.move_to_end(row.source)
        return self._films.get(row.source)

    async def load(self, row: Row) -> Image:
        """A slow read of anything else is given up for this one. Cancel the last call before making the next."""
        if calls.is_long_scan(row.source):
            await self._desk.screening.wait_for(row)  # Or the scan would be in memory three times.
        while self._reading and self._reading[0] != row.source:
            _, pending = await asyncio.wait([self._reading[1]], timeout=_PATIENCE_S)
            if pending:
                self._worker.interrupt()
                await asyncio.wait(pending)
        if film := self.ready(row):
            return film
        if self._reading is None:
            reading = asyncio.ensure_future(self._desk.run(self._read, row.source, row.study.id if row.study else ""))
            self._reading = row.source, reading
            reading.add_done_callback(lambda done: self._keep(row.source, done))
        return await asyncio.shield(self._reading[1])

    async def read_ahead(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if not (calls.is_volume(row.source) or row.outcome is Outcome.NOT_SCREENED or row.is_missing):
                with contextlib.suppress(UnusableImage):
                    await self.load(row)

    def overlays(self, study: Study | None, image: Image) -> tuple[np.ndarray | None, Overlay | None]:
        """The lung mask, slices first, and the heatmap. For a CT this is slow, and belongs in a thread."""
        records = self._desk.records
        drawn = records.edits.masks(study.id, study.mask_values) if study else {}
        if isinstance(image, Volume):
            with contextlib.suppress(UnusableImage):
                return ct_mask(image, drawn, records.scan_masks(study) if study else None), None
        stored = records.overlays(study) if study else None
        if isinstance(image, Film) and MASK in drawn:
            return unpack_mask(drawn[MASK])[None], stored.heatmap if stored else None
        return (stored.lungs.mask_on_grid(stored.shape, 1)[None], stored.heatmap) if stored else (None, None)

    def scan_lesions(self, study: Study | None) -> np.ndarray | None:
        stored = self._desk.records.scan_masks(study) if study else None
        return stored.lesion_labels() if stored else None

    def close(self) -> None:
        self._worker.close()

    def _read(self, source: Source, study_id: str) -> Image:
        if source.kind == "unreadable":
            raise UnusableImage(source.problem)
        before = fingerprint(source.files)
        image = calls.read(self._worker, check_is_study(source, study_id))
        if fingerprint(source.files) != before:
            raise TransientError(STILL_WRITTEN)
        return image

    def _keep(self, source: Source, done: asyncio.Future[Image]) -> None:
        self._reading = None
        if not done.cancelled() and not done.exception() and isinstance(film := done.result(), Film):
            self._films[source] = film
            while len(self._films) > 1 and sum(film.pixels.nbytes for film in self._films.values()) > KEPT_BYTES:
                self._films.popitem(last=False)
