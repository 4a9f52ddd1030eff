"""The work that goes on by itself, behind the window or in `tbdesk serve`: the feed, the PACS and the backups."""

import asyncio
from collections.abc import Callable, Sequence

from tbdesk.desk.desk import Desk
from tbdesk.desk.feed.incoming import Feed
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.workspace import backups

_FIRST_BACKUP_S = 3.0
_BACKUP_CHECK_S = 600.0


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
        tasks = [asyncio.ensure_future(work) for work in (self._feed.take_in(), self._feed.send_on(), self._back_up())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        self._feed.close()

    async def _back_up(self) -> None:
        await asyncio.sleep(_FIRST_BACKUP_S)
        while True:
            try:
                await self._desk.run(backups.back_up_if_due, self._desk.database)
                self._backup_problem = ""
            except UserError as error:
                self._backup_problem = tr("No automatic backup was made. {problem}", problem=error)
            await asyncio.sleep(_BACKUP_CHECK_S)
