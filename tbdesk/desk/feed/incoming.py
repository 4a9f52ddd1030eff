"""Screens what the X-ray machine sends, or saves in the watched folder, and passes the results on to the PACS."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.sending import Courier, Round, is_dicom
from tbdesk.desk.settings import Settings
from tbdesk.desk.worklist.records import Row, Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr, tr_n
from tbdesk.domain.peers import parse_senders
from tbdesk.domain.people.records import Person, Visit, today
from tbdesk.jobs.log import log_fault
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
        self._lookups = ThreadPoolExecutor(1)
        """Each query comes on a new thread, which would otherwise leave a connection to the database open."""
        self._following: Settings | None = None
        self._rows: object = None
        self._unfinished: set[Path] = set()
        """Folders that may hold something without a result."""
        self._awaited: set[Row] = set()
        self._offered: set[str] = set()
        self._watch_at = self._listen_at = self._send_at = 0.0
        self._problems: dict[str, str] = {}
        self._courier = Courier(desk)
        self._last_round = Round()
        self.on_result: Callable[[Study], None] = lambda study: None

    @property
    def activities(self) -> list[str]:
        settings, activities = self._desk.settings, []
        if settings.has_feed and not self._lock.is_locked:
            return [tr("Another tbdesk is running the feed")]
        if receiver := self._receiver:
            if settings.receive:
                activities.append(tr("Receiving on port {port}", port=settings.port))
            if settings.modality_worklist:
                activities.append(tr("Offering today's queue on port {port}", port=settings.port))
            if sys.platform == "win32" and not (receiver.is_local or receiver.was_called):
                activities.append(tr("No machine has called yet. If one cannot, allow tbdesk in Windows' firewall"))
        if settings.watched_folder:
            activities.append(tr("Watching {folder}", folder=Path(settings.watched_folder).name))
        if settings.pacs and (count := self._courier.held_back):
            activities.append(
                tr_n(
                    "{count} result is kept from the PACS, since a header has another patient ID",
                    "{count} results are kept from the PACS, since a header has another patient ID",
                    count,
                )
            )
        return activities

    @property
    def problems(self) -> list[str]:
        problems = [*self._problems.values(), tr(self._receiver.problem) if self._receiver else ""]
        _, waiting, why = self._last_round
        if waiting:
            problems.append(
                tr_n(
                    "{count} result waits for the PACS. {why}",
                    "{count} results wait for the PACS. {why}",
                    waiting,
                    why=why,
                )
            )
        return [problem for problem in (*problems, self._courier.refusal) if problem]

    def send(self, studies: Sequence[Study]) -> int:
        """Returns how many of them can be sent."""
        self._send_at = 0
        return self._courier.request(studies)

    async def take_in(self) -> None:
        """Screens what arrives, until it is cancelled."""
        while True:
            with self._noting("screening"):
                if self._is_in_charge():
                    await self._follow_settings()
                    await self._take_arrivals()
                    await self._watch()
                    self._follow_awaited()
            await asyncio.sleep(_TICK_S)

    async def send_on(self) -> None:
        """Sends the results that the PACS is owed, until it is cancelled."""
        busy_at = 0.0
        while True:
            if not self._desk.settings.pacs:
                self._last_round = Round()
            elif self._lock.is_locked and time.monotonic() >= self._send_at:
                self._send_at = time.monotonic() + RETRY_S
                with self._noting("sending"):
                    self._last_round = await self._desk.run(self._courier.send_owed)
                if self._last_round.sent:
                    busy_at = time.monotonic()
            if time.monotonic() - busy_at > _IDLE_S:
                self._courier.rest()
            await asyncio.sleep(_TICK_S)

    def close(self) -> None:
        self._stop_receiver()
        self._lookups.shutdown()
        self._courier.close()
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
            if work not in self._problems:
                log_fault(error)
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
        if (
            (settings.receive or settings.modality_worklist)
            and not self._receiver
            and time.monotonic() >= self._listen_at
        ):
            self._listen_at = time.monotonic() + RETRY_S
            with self._noting("listening"):
                await desk.run(self._start_receiver, settings)

    def _start_receiver(self, settings: Settings) -> None:
        from tbdesk.pacs.receiver import Receiver  # pynetdicom is slow to load.

        appointments = self._appointments if settings.modality_worklist else None
        senders = parse_senders(settings.senders)
        self._receiver = Receiver(
            self._inbox, settings.ae_title, settings.port, senders, settings.receive, appointments
        )

    def _appointments(self) -> list[tuple[Person, Visit]]:
        visits = self._lookups.submit(self._desk.people.visits_on, today()).result()
        return [(case.person, visit) for visit, case in visits if visit.is_registered]

    def _stop_receiver(self) -> None:
        receiver, self._receiver = self._receiver, None
        if receiver:
            receiver.close()

    async def _take_arrivals(self) -> None:
        self._unfinished.update(self._receiver.take_arrivals() if self._receiver else ())
        if folders := [folder for folder in self._unfinished if folder.is_dir()]:
            await self._look_in(folders)
        self._unfinished.clear()

    async def _watch(self) -> None:
        name, began = self._desk.settings.watched_folder, time.monotonic()
        if name and began >= self._watch_at:
            with self._noting("watching"):
                if not await self._desk.run(Path(name).is_dir):
                    raise UserError(Message("The watched folder cannot be found"))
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
        new = {study.id for study in studies if is_dicom(study)} - self._offered
        if new and self._desk.settings.send_results:
            self._courier.request_new(new)
            self._offered |= new
            if not self._last_round.waiting:
                self._send_at = 0


def _receiving(settings: Settings) -> tuple[object, ...]:
    return settings.receive, settings.modality_worklist, settings.ae_title, settings.port, settings.senders
