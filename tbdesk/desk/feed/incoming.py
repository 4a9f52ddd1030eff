"""Screens what the X-ray machine sends, or saves in the watched folder, and passes the results on to the PACS."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.sending import Courier, Round, can_be_sent
from tbdesk.desk.settings import SENDING_SINCE, Settings
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.domain.peers import parse_senders
from tbdesk.workspace.database import INBOX

if TYPE_CHECKING:
    from tbdesk.pacs.receiver import Receiver

RETRY_S = 30.0
_TICK_S = 0.25
_WATCH_S = 2.0
_IDLE_S = 20.0


class Feed:
    """One process at a time runs a workspace's feed. Another waits, and takes over when that one ends."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._inbox = desk, desk.database.folder / INBOX
        self._lock = FileLock(desk.database.folder / "feed.lock", mode=0o600, thread_local=False)
        self._receiver: Receiver | None = None
        self._following: Settings | None = None
        self._rows: object = None
        self._unfinished: set[Path] = set()
        """Folders that may hold something without a result."""
        self._awaited: set[Row] = set()
        self._offered: set[str] = set()
        self._watch_at = self._listen_at = self._send_at = 0.0
        self._problems: dict[str, str] = {}
        self.courier = Courier(desk)
        self.last_round = Round()
        self.on_result: Callable[[Study], None] = lambda study: None

    @property
    def status(self) -> str:
        """Empty when there is nothing to say."""
        settings = self._desk.settings
        if settings.has_feed and not self._lock.is_locked:
            return tr("Another tbdesk is running the feed")
        parts = [tr("Receiving on port {port}").format(port=settings.port)] * bool(self._receiver)
        parts += [tr("Watching {folder}").format(folder=Path(settings.watched_folder).name)] * bool(
            settings.watched_folder
        )
        return ". ".join([*parts, *self.problems])

    @property
    def problems(self) -> list[str]:
        _, waiting, why = self.last_round
        unsent = tr("Waiting for the PACS: {count}. {why}").format(count=waiting, why=why) if waiting else ""
        return list(filter(None, (*self._problems.values(), self._receiver.problem if self._receiver else "", unsent)))

    def send(self, studies: Sequence[Study]) -> int:
        """Returns how many of them can be sent."""
        self._send_at = 0
        return self.courier.request(studies)

    async def run(self) -> None:
        sending = asyncio.ensure_future(self._keep_sending())
        try:
            while not sending.done():
                with self._noting("screening"):
                    if self._is_in_charge():
                        await self._follow_settings()
                        await self._take_in()
                        await self._watch()
                        self._follow_awaited()
                await asyncio.sleep(_TICK_S)
            sending.result()
        finally:
            sending.cancel()

    def close(self) -> None:
        self._stop_receiver()
        self.courier.close()
        self._lock.release(force=True)

    def _is_in_charge(self) -> bool:
        settings = self._desk.settings
        if not self._lock.is_locked and (settings.has_feed or settings.pacs):
            with contextlib.suppress(Timeout):
                self._lock.acquire(blocking=False)
        return self._lock.is_locked

    @contextlib.contextmanager
    def _noting(self, work: str) -> Iterator[None]:
        """A failure shows in the status until the same work next succeeds."""
        try:
            yield
            self._problems.pop(work, None)
        except UserError as error:
            self._problems[work] = str(error)

    async def _follow_settings(self) -> None:
        desk, settings = self._desk, self._desk.settings
        if settings != self._following:
            if self._following is None or _receiving(settings) != _receiving(self._following):
                await desk.run(self._stop_receiver)
            self._following, self._rows = settings, None
            self._listen_at = self._send_at = 0
            self._problems.clear()
        if self._rows is not desk.records.rows:  # They are all new after a restore or a change of model.
            self._rows = desk.records.rows
            desk.fed.open([self._inbox, *map(Path, filter(None, [settings.watched_folder]))])
            self._unfinished = {self._inbox}
            self._watch_at = 0
        if settings.receive and not self._receiver and time.monotonic() >= self._listen_at:
            self._listen_at = time.monotonic() + RETRY_S
            with self._noting("listening"):
                await desk.run(self._start_receiver, settings)

    def _start_receiver(self, settings: Settings) -> None:
        from tbdesk.pacs.receiver import Receiver  # pynetdicom is slow to load.

        self._receiver = Receiver(self._inbox, settings.ae_title, settings.port, parse_senders(settings.senders))

    def _stop_receiver(self) -> None:
        receiver, self._receiver = self._receiver, None
        if receiver:
            receiver.close()

    async def _take_in(self) -> None:
        self._unfinished.update(self._receiver.take_arrivals() if self._receiver else ())
        if folders := [folder for folder in self._unfinished if folder.is_dir()]:
            await self._look_in(folders)
        self._unfinished.clear()

    async def _watch(self) -> None:
        name, began = self._desk.settings.watched_folder, time.monotonic()
        if name and began >= self._watch_at:
            with self._noting("watching"):
                if not await self._desk.run(Path(name).is_dir):
                    raise UserError(tr("The watched folder cannot be found"))
                await self._look_in([Path(name)])
            self._watch_at = time.monotonic() + max(_WATCH_S, 20 * (time.monotonic() - began))

    async def _look_in(self, folders: Sequence[Path]) -> None:
        await self._desk.fed.scan(folders)
        rows = self._desk.fed.rows_under(folders)
        self._awaited.update(row for row in rows if row.outcome is None)
        self._offer([row.study for row in rows if row.study and row.outcome is not None])

    def _follow_awaited(self) -> None:
        rows = self._desk.records.rows
        self._awaited = {row for row in self._awaited if rows.get(row.source.key) is row and not row.is_missing}
        done = [row.study for row in self._awaited if row.study and row.outcome is not None]
        self._awaited = {row for row in self._awaited if row.outcome is None}
        self._desk.screening.add(self._awaited)  # Opening a folder empties the queue.
        self._offer(done)
        for study in done:
            self.on_result(study)

    def _offer(self, studies: Sequence[Study]) -> None:
        new = {study.id for study in studies if can_be_sent(study)} - self._offered
        if new and self._desk.settings.send_results:
            self.courier.deliveries.request_new(new, self._desk.database.setting(SENDING_SINCE))
            self._offered |= new
            self._send_at = self._send_at if self.last_round.waiting else 0

    async def _keep_sending(self) -> None:
        busy_at = 0.0
        while True:
            if not self._desk.settings.pacs:
                self.last_round = Round()
            elif self._lock.is_locked and time.monotonic() >= self._send_at:
                self._send_at = time.monotonic() + RETRY_S
                with self._noting("sending"):
                    self.last_round = await self._desk.run(self.courier.send_owed)
                busy_at = time.monotonic() if self.last_round.sent else busy_at
            if time.monotonic() - busy_at > _IDLE_S:
                self.courier.rest()
            await asyncio.sleep(_TICK_S)


def _receiving(settings: Settings) -> tuple[object, ...]:
    return settings.receive, settings.ae_title, settings.port, settings.senders
