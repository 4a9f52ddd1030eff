"""What the window and the commands share: a workspace, the folders that are open, and their screening."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from tbdesk.desk.labelling.editor import Editor
from tbdesk.desk.settings import Settings, change_settings, read_settings
from tbdesk.desk.worklist.listing import LONGEST_COPY_S, Listing
from tbdesk.desk.worklist.records import Records, Row, Study
from tbdesk.desk.worklist.screening import Screening, worker_count
from tbdesk.domain.errors import UserError
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.triage import Outcome
from tbdesk.models.catalogue import DEFAULTS, ModelSet
from tbdesk.workspace import backups
from tbdesk.workspace.choices import Choices
from tbdesk.workspace.database import INBOX, Database, explained

T = TypeVar("T")
_QUIET_S = 2.0


class Desk:
    """Its state changes only on the event loop's thread."""

    def __init__(self, workspace: Path, tb_model: str = "") -> None:
        """`tb_model` takes the active one's place, for this desk alone."""
        self.database = Database(workspace)
        with contextlib.suppress(UserError):  # It is tried again before each automatic backup, which says what failed.
            backups.finish_erasures(self.database)
        self.choices = Choices(self.database)
        self._tb_model = tb_model
        self.notice = ""
        """What the user should hear about the models in use."""
        self.records = Records(self.database, self._choose_models)
        self.editor = Editor(self.records, self.catch_up)
        self._threads = ThreadPoolExecutor(worker_count() + 7)
        self.screening = Screening(self.records, self._threads, self.catch_up, lambda: self.on_change(()))
        self.on_change: Callable[[Collection[Study]], None] = lambda studies: None
        """Called with the studies that changed; with none when only the rows or the progress did."""
        self._erased: set[Source] = set()
        self.opened = Listing(self.records, self.run, self._erased, self.screening.add, lambda: self.on_change(()))
        self.fed = Listing(self.records, self.run, self._erased, self._screen_new, lambda: self.on_change(()))
        """What the X-ray machine has sent, or saved in the watched folder."""

    @property
    def models(self) -> ModelSet:
        return self.records.models

    @property
    def rows(self) -> list[Row]:
        """Of the open folders."""
        return self.opened.rows

    @property
    def paths(self) -> list[Path]:
        return self.opened.paths

    def open(self, paths: Sequence[Path]) -> None:
        """Shows what the workspace remembers of `paths` at once. A scan then looks at the disk."""
        if missing := [path for path in paths if not os.path.lexists(path)]:
            raise UserError(f"There is no file or folder {missing[0]}")
        self.screening.restart()
        self.opened.open(paths)

    async def screen_all(self) -> None:
        """Returns when every file has a result. A file that is still being copied is waited for."""
        deadline = None
        while await self.opened.scan() or deadline is None:
            await self.screening.finish()
            deadline = deadline or time.monotonic() + LONGEST_COPY_S
            if time.monotonic() > deadline:
                return
            failed = [row.source for row in self.rows if row.outcome is Outcome.NOT_SCREENED]
            await asyncio.sleep(await self.run(_time_until_quiet, failed))
        await self.screening.finish()

    def catch_up(self) -> None:
        """Takes in what was stored, by this process or another."""
        if (settings := read_settings(self.database)) != self.records.settings:
            self.records.settings = settings
            self.on_change(())
        if self.records.is_outdated:
            self.records.load()
            self.editor.forget_steps()
            self.screening.restart()
            self.screening.add(self.rows)
            self.on_change(self.records.studies.values())
        elif touched := self.records.catch_up():
            self.screening.add(study.row for study in touched if self.records.has_stale_result(study))
            self.on_change(touched)

    @property
    def settings(self) -> Settings:
        return self.records.settings

    def change_settings(self, texts: Mapping[str, str]) -> None:
        change_settings(self.database, texts)
        if "reader" in texts:
            self.editor.sign_as(texts["reader"])
        self.catch_up()

    def study_of(self, row: Row) -> Study:
        """For an edit to a row that screening has not reached yet."""
        if row.study is None:
            self.screening.identify(row)
            self.catch_up()
        if row.study is None:
            raise UserError("Not saved: the file has just changed. Look at it again")
        return row.study

    def erase_patient(self, study: Study) -> None:
        """Everything that tbdesk holds of the patient. Image files stay, but for the copies that it received."""
        studies = set(self.records.same_patient(study))
        sources = {row.source for row in self.records.rows.values() if row.study in studies}
        self._erased.update(sources)
        try:
            for file in (Path(file) for source in sources for file in source.files):
                if file.is_relative_to(self.database.folder / INBOX):
                    with explained(file):
                        file.unlink(missing_ok=True)
            backups.erase(self.database, [study.id for study in studies])
        finally:
            self.catch_up()

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def close(self) -> None:
        self.opened.stop()
        self.fed.stop()
        self.screening.close()
        self._threads.shutdown(cancel_futures=True)
        self.database.close()

    def _choose_models(self) -> ModelSet:
        names, self.notice = {task: name for task in TASKS if (name := self.choices.active(task))}, ""
        for task, name in list(names.items()):
            # A backup holds no models, so one restored on another computer may name one that is not there.
            try:
                list(self.choices.catalogue.open(name, task).parts())
            except UserError:
                del names[task]
                self.notice += f"The model {name} is missing or damaged, so {DEFAULTS.get(task, 'none')} is used. "
        models = self.choices.catalogue.model_set(**names | ({"tb": self._tb_model} if self._tb_model else {}))
        self.notice += self.choices.notice(models.tb)
        return models

    def _screen_new(self, rows: Sequence[Row]) -> None:
        """A new model does not send the machine's whole past through screening again."""
        self.screening.add(row for row in rows if not (row.study and row.study.summary) or row.study.summary.may_pass)


def _time_until_quiet(sources: Sequence[Source]) -> float:
    ages = [_QUIET_S]
    for source in sources:
        with contextlib.suppress(OSError):
            ages.append(abs(time.time() - os.path.getmtime(source.path)))
    return _QUIET_S - min(ages)
