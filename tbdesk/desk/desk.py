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
from tbdesk.desk.people.people import People
from tbdesk.desk.settings import Settings, change_settings, read_settings
from tbdesk.desk.worklist.listing import LONGEST_COPY_S, Listing, rows_under
from tbdesk.desk.worklist.records import Records, Row, Study
from tbdesk.desk.worklist.screening import Screening, worker_count
from tbdesk.domain.errors import UserError
from tbdesk.domain.files import fingerprint
from tbdesk.domain.language import Message, tr
from tbdesk.domain.people.steps import NextStep
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import TASKS
from tbdesk.domain.triage import Outcome
from tbdesk.models.catalogue import ModelSet
from tbdesk.workspace import backups
from tbdesk.workspace.choices import Choices
from tbdesk.workspace.database import Database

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
        self.people = People(self.records, self.editor)
        self._people_revision = self.people.revision
        self._threads = ThreadPoolExecutor(worker_count() + 7)
        self.screening = Screening(self.records, self._threads, self.catch_up, lambda: self.on_change(()))
        self.on_change: Callable[[Collection[Study]], None] = lambda studies: None
        """Called with the studies that changed; with none when only the rows or the progress did."""
        self._erased: set[tuple[tuple[str, str], str]] = set()
        """The key and fingerprint of each file that must not bring an erased person back while this desk is open."""
        self.opened = Listing(self.records, self.run, self._erased, self.screening.add, lambda: self.on_change(()))
        self.fed = Listing(self.records, self.run, self._erased, self._screen_new, lambda: self.on_change(()))
        """What the X-ray machine has sent, or saved in the watched folder."""
        self._outdated = Listing(self.records, self.run, self._erased, self.screening.add, lambda: None)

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

    def open(self, paths: Sequence[Path], as_collection: bool = False) -> None:
        """Shows what the workspace remembers of `paths` at once. A scan then looks at the disk.

        With `as_collection`, films that are new to the workspace are for labelling and training, and get no person.
        """
        if missing := [path for path in paths if not os.path.lexists(path)]:
            raise UserError(Message("There is no file or folder {path}", path=missing[0]))
        self.screening.restart()
        self.opened.open(paths, as_collection)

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

    def admit_opened(self) -> None:
        """Gives a person to each open film that has only been imported for labelling. One that was moved stays."""
        studies = [row.study for row in self.opened.found_rows if row.study]
        self.records.store.mark_arrived(study.id for study in studies if study.state.facts is None)
        self.catch_up()

    async def redo_outdated(self) -> int:
        """Queues the open cases' studies that an older model or release screened, and returns how many files."""
        studies = [study for study in self.records.studies.values() if not self.records.is_current(study)]
        sources = [study.row.source for study in studies if study.next_step not in (None, NextStep.NONE)]
        paths = {Path(source.files[0] if source.members else source.path) for source in sources}
        if present := await self.run(lambda: sorted(filter(os.path.exists, paths))):
            self._outdated.open(present)
            await self._outdated.scan()
        return len(present)

    def move_folder(self, paths: Sequence[Path], to_collection: bool) -> int:
        """Moves the studies under `paths` to a collection, or into the programme, and returns how many moved."""
        paths = [Path(os.path.abspath(path)) for path in paths]
        if all(any(map(opened.is_relative_to, paths)) for opened in self.paths):
            self.opened.is_for_training = to_collection  # For the films that are still to be listed.
        rows = rows_under(self.records, paths)
        for row in rows:
            row.is_for_training = to_collection
        moving = {row.study.id for row in rows if row.study and row.study.is_in_collection != to_collection}
        with self.people.edit() as edit:
            edit.set_collection(sorted(moving), to_collection)
        return len(moving)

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
            return
        if not self._tb_model:  # A model that was only tried out does not keep its say in the follow-up.
            self.records.follow_settings()
        touched, revision = self.records.catch_up(), self.people.revision
        self.screening.add(study.row for study in touched if self.records.has_stale_result(study))
        if touched or revision != self._people_revision:
            self._people_revision = revision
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
            raise UserError(Message("Not saved: the file has just changed. Look at it again"))
        return row.study

    def erase_patient(self, study: Study) -> None:
        """Erases the study's person, or the study alone if it has none."""
        if chart := self.people.chart_of(study.id, also_in_collection=True):
            self.erase_person(chart.person.id)
        else:
            self._erase([study], ())

    def erase_person(self, person_id: str) -> None:
        """Erases all that tbdesk holds of the person. Image files stay, but for the copies that it received."""
        if chart := self.people.chart(person_id):
            studies = [self.records.studies.get(study.id) for study in (*chart.studies, *chart.set_aside)]
            self._erase(list(filter(None, studies)), (person_id, *chart.person.former_ids))

    def _erase(self, studies: Collection[Study], person_ids: Collection[str]) -> None:
        from tbdesk.desk.feed.inbox import received_files  # pydicom is slow to load.

        sources = [row.source for row in self.records.rows.values() if row.study in studies]
        self._erased.update((source.key, fingerprint(source.files)) for source in sources)
        try:
            files = received_files(self.records, studies)
            backups.erase(self.database, [study.id for study in studies], person_ids, files)
        finally:
            self.catch_up()

    def back_up_if_due(self) -> None:
        backups.back_up_if_due(self.database)

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def close(self) -> None:
        self.opened.stop()
        self.fed.stop()
        self._outdated.stop()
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
                default = TASKS[task].default_model or tr("none")
                self.notice += tr(
                    "The model {name} is missing or damaged, so {default} is used. ", name=name, default=default
                )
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
            ages.append(abs(time.time() - os.path.getmtime(source.files[0])))
    return _QUIET_S - min(ages)
