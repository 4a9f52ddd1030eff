"""Small pictures for the list: made in a child process, for the rows in sight only."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable

import cv2
import numpy as np

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.records import Row
from tbdesk.domain.errors import UserError
from tbdesk.domain.study import Source
from tbdesk.imaging import reading
from tbdesk.imaging.discovery import check_is_study
from tbdesk.imaging.film import Film
from tbdesk.imaging.rendering import greys
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls

SIDE_PX = 96
_KEPT = 1500
_MOST_WANTED = 24
_LINGER_S = 5.0
_PAUSE_WHILE_SCREENING_S = 0.7


class Thumbnails:
    def __init__(
        self, desk: Desk, on_made: Callable[[], None], side_px: int = SIDE_PX, most_wanted: int = _MOST_WANTED
    ) -> None:
        self._desk, self._on_made, self._side_px, self._most_wanted = desk, on_made, side_px, most_wanted
        self._kept = max(_KEPT * SIDE_PX**2 // side_px**2, 2 * most_wanted)
        self._worker = Worker()
        self._made: OrderedDict[Source, np.ndarray | None] = OrderedDict()
        self._wanted: OrderedDict[Row, None] = OrderedDict()
        self._has_work = asyncio.Event()

    def of(self, row: Row) -> np.ndarray | None:
        """Returns the row's picture in 8-bit grey if it is made, and otherwise asks for it. A scan has none."""
        if row.source in self._made:
            self._made.move_to_end(row.source)
            return self._made[row.source]
        if not (row.is_missing or calls.is_volume(row.source) or row.source.kind == "unreadable"):
            self._wanted[row] = None
            self._wanted.move_to_end(row)
            if len(self._wanted) > self._most_wanted:  # The oldest has been scrolled out of sight.
                self._wanted.popitem(last=False)
            self._has_work.set()
        return None

    async def run(self) -> None:
        try:
            while True:
                await self._wait_for_work()
                if self._desk.screening.left and not self._desk.screening.is_paused:
                    await asyncio.sleep(_PAUSE_WHILE_SCREENING_S)
                row, _ = self._wanted.popitem(last=False)
                if (source := row.source) not in self._made:
                    self._made[source] = await self._desk.run(self._make, source, row.study.id if row.study else "")
                    if len(self._made) > self._kept:
                        self._made.popitem(last=False)
                    self._on_made()
        finally:
            self.close()

    def close(self) -> None:
        self._worker.close()

    async def _wait_for_work(self) -> None:
        while not self._wanted:
            self._has_work.clear()
            resting = asyncio.get_running_loop().call_later(_LINGER_S, self._worker.stop)
            await self._has_work.wait()
            resting.cancel()

    def _make(self, source: Source, study_id: str) -> np.ndarray | None:
        try:
            return calls.about(self._worker, source, _thumbnail, check_is_study(source, study_id), self._side_px)
        except UserError:  # The viewer says what is wrong with the file.
            return None


def _thumbnail(source: Source, side_px: int) -> np.ndarray | None:
    film = reading.read(source)
    if not isinstance(film, Film):
        return None
    stride = max(1, max(film.pixels.shape) // (4 * side_px))
    shown = greys(film, np.ascontiguousarray(film.pixels[::stride, ::stride]), film.presets()[0])
    extent = np.multiply(film.pixels.shape, film.spacing_mm or 1)
    rows, columns = np.maximum(1, np.rint(extent * side_px / extent.max())).astype(int).tolist()
    return cv2.resize(shown, (columns, rows), interpolation=cv2.INTER_AREA)
