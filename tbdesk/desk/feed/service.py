"""The work that goes on by itself, behind the window or in `tbdesk serve`: the feed, the PACS, backups, old results."""

import asyncio
from collections.abc import Callable, Sequence

from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.incoming import Feed
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.jobs.log import log_fault
from tbdesk.workspace import backups

_SETTLING_S = 3.0
"""Chores wait this long, so that they do not slow the start."""
_CHORES_S = 600.0


class BackgroundService:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._feed = Feed(desk)
        self._feed.on_result = lambda study: self.on_result(study)
        self._backup_problem = ""
        self.on_result: Callable[[Study], None] = lambda study: None
        """Is called with each study from the X-ray machine, once it is screened."""

    @property
    def status(self) -> str:
        """One line on what is running and what is wrong. It is empty when there is nothing to say."""
        return ". ".join([*self._feed.activities, *self.problems])

    @property
    def problems(self) -> list[str]:
        return [*self._feed.problems, self._backup_problem] if self._backup_problem else self._feed.problems

    def send(self, studies: Sequence[Study]) -> int:
        """Queues the studies' results for the PACS, and returns how many of them can be sent."""
        return self._feed.send(studies)

    async def run(self) -> None:
        """Runs until it is cancelled. It ends sooner only through a fault in tbdesk."""
        works = (self._feed.take_in(), self._feed.send_on(), self._back_up(), self._redo_outdated())
        tasks = [asyncio.ensure_future(work) for work in works]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        self._feed.close()

    async def _back_up(self) -> None:
        await asyncio.sleep(_SETTLING_S)
        while True:
            try:
                await self._desk.run(backups.back_up_if_due, self._desk.database)
                self._backup_problem = ""
            except UserError as error:
                log_fault(error)
                self._backup_problem = tr("No automatic backup was made. {problem}", problem=error)
            await asyncio.sleep(_CHORES_S)

    async def _redo_outdated(self) -> None:
        await asyncio.sleep(_SETTLING_S)
        while True:
            try:
                await self._desk.redo_outdated()
            except UserError as error:  # The results stay marked as old, and are tried again.
                log_fault(error)
            await asyncio.sleep(_CHORES_S)
