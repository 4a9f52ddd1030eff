"""What the Read screen can do with a study or a whole list: print, save, send, and move to a collection."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from tbdesk.desk.worklist.lists import Scope, display_name
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr, tr_n
from tbdesk.domain.people.records import Decision
from tbdesk.reports.pages import Page
from tbdesk.ui import dialogs, files
from tbdesk.ui.actions import Action, ActionSet, Menu
from tbdesk.ui.people.history import delete_person
from tbdesk.ui.reports.preview import show_page
from tbdesk.ui.session import Session


class ReadCommands:
    """The modules that make reports are slow to load, so each command imports its own."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        self._parent, self._session, self._desk = parent, session, session.desk

    def add_to(self, actions: ActionSet) -> None:
        session = self._session

        def has_report() -> bool:
            return bool(session.study and session.study.summary) and not session.query.is_blind

        def has_rows() -> bool:
            return bool(session.rows)

        def has_folder() -> bool:
            return bool(self._desk.paths) and session.query.scope is Scope.FOLDER

        actions.add(
            Menu.STUDY,
            Action(
                "print",
                tr("Print this study's report…"),
                self._print,
                "Ctrl+P",
                "printer-outline",
                is_enabled=has_report,
            ),
            Action("send_study", tr("Send this result to the PACS"), self._send_study, is_enabled=has_report),
        )
        actions.add(
            Menu.FILE,
            Action("export_results", tr("Export this list's results…"), self._export, "Ctrl+S", is_enabled=has_rows),
            Action("referral_list", tr("Print this list's referrals…"), self._referrals, is_enabled=has_rows),
            Action(
                "save_pdfs", tr("Save this list's reports as PDF…"), partial(self._save_all, False), is_enabled=has_rows
            ),
            Action(
                "save_dicoms",
                tr("Save this list's results as DICOM…"),
                partial(self._save_all, True),
                is_enabled=has_rows,
            ),
            Action("send_list", tr("Send this list's results to the PACS…"), self._send_list, is_enabled=has_rows),
        )
        actions.add(
            Menu.FILE,
            Action(
                "to_collection",
                tr("Use this folder for training only…"),
                partial(self._move, True),
                is_enabled=has_folder,
            ),
            Action(
                "from_collection",
                tr("Follow up this folder's people…"),
                partial(self._move, False),
                is_enabled=has_folder,
            ),
        )
        actions.add(
            Menu.STUDY,
            Action(
                "delete_film",
                tr("Delete this film from its collection…"),
                self._delete_film,
                is_enabled=lambda: session.study and session.study.is_in_collection,
            ),
        )

    def print_slip(self, decision: Decision) -> None:
        from tbdesk.desk.reports.reporting import referral_slip

        self._show(partial(referral_slip, self._desk, decision.person_id, decision.study_id))

    def _print(self) -> None:
        from tbdesk.desk.reports.reporting import patient_page_of

        if study := self._session.study:
            self._show(partial(patient_page_of, self._desk, study))

    def _referrals(self) -> None:
        from tbdesk.desk.reports.lists import referrals

        def make_page() -> Page:
            draw = referrals(self._desk, studies).page
            assert draw
            return draw()

        with self._session.attempt():
            studies = self._listed()
            self._show(make_page)

    def _show(self, make_page: Callable[[], Page]) -> None:
        show_page(self._parent, self._session, make_page)

    def _export(self) -> None:
        from tbdesk.desk.reports.results import write_results

        files.save_as(
            self._parent, self._session, "results.csv", partial(write_results, self._desk, list(self._session.rows))
        )

    def _save_all(self, as_dicom: bool) -> None:
        from tbdesk.desk.reports.reporting import write_reports

        async def run(studies: list[Study], folder: Path) -> None:
            targets = (None, folder) if as_dicom else (folder, None)
            written = await self._desk.run(write_reports, self._desk, studies, *targets)
            self._session.said.emit(
                tr_n(
                    "Saved {saved:,} of {count:,} study in {folder}",
                    "Saved {saved:,} of {count:,} studies in {folder}",
                    len(studies),
                    saved=sum(map(bool, written.values())),
                    folder=folder,
                )
            )

        with self._session.attempt():
            studies = self._listed()
            if folder := files.choose_folder(self._parent, tr("A folder for the reports")):
                self._session.said.emit(tr("Saving…"))
                self._session.spawn(run(studies, folder))

    def _send_study(self) -> None:
        if study := self._session.study:
            self._send([study])

    def _send_list(self) -> None:
        with self._session.attempt():
            studies = self._listed()
            question = tr_n(
                "Send the result of {count:,} study to the PACS?",
                "Send the results of {count:,} studies to the PACS?",
                len(studies),
            )
            dialogs.confirm(self._parent, question, tr("Send"), lambda: self._send(studies))

    def _send(self, studies: list[Study]) -> None:
        from tbdesk.desk.feed.sending import why_not_sent

        with self._session.attempt():
            count = self._session.feed.send(studies)
            text = tr_n(
                "{count:,} result is on its way to the PACS.", "{count:,} results are on their way to the PACS.", count
            )
            self._session.said.emit(text)
            if count < len(studies):
                self._session.noted.emit("\n\n".join([text, *dict.fromkeys(filter(None, map(why_not_sent, studies)))]))

    def _move(self, to_collection: bool) -> None:
        def move() -> None:
            with self._session.attempt():
                self._desk.move_folder(paths, to_collection)
                self._session.said.emit(tr("Moved. Ctrl+Z takes it back"))
                self._session.content_changed.emit()

        paths = list(self._desk.paths)
        with self._session.attempt():
            self._listed()
            name = ", ".join(path.name for path in paths[:3])
            if to_collection:
                question = tr(
                    "Move the films of {folder} to a collection? They stay for labelling and training, "
                    "but leave the follow-up and the programme's counts.",
                    folder=name,
                )
            else:
                question = tr(
                    "Treat the films of {folder} as patients' films? "
                    "They join the follow-up and the programme's counts.",
                    folder=name,
                )
            dialogs.confirm(self._parent, question, tr("Move"), move)

    def _delete_film(self) -> None:
        from tbdesk.desk.models.modelling import Modelling

        study, modelling = self._session.study, Modelling(self._desk)
        assert study
        if chart := self._desk.people.chart_of(study.id, also_in_collection=True):
            delete_person(self._parent, self._session, chart.person.id)  # It says all that goes with the film.
            return

        def erase() -> None:
            with self._session.attempt():
                modelling.erase_patient(study)
                self._session.said.emit(tr("Deleted"))

        studies = self._desk.records.same_patient(study)
        paragraphs = [
            tr_n(
                "Delete the results, labels and history of {name} ({count:,} study) from the workspace and its "
                "automatic backups? This cannot be undone. The image files stay.",
                "Delete the results, labels and history of {name} ({count:,} studies) from the workspace and its "
                "automatic backups? This cannot be undone. The image files stay.",
                len(studies),
                name=display_name(study.row),
            )
        ]
        for bundle in modelling.holding_pixels_of([each.id for each in studies]):
            paragraphs.append(tr("The model {name} holds this film, and will be deleted too.", name=bundle.name))
        dialogs.confirm(self._parent, "\n\n".join(paragraphs), tr("Delete"), erase)

    def _listed(self) -> list[Study]:
        if any(row.outcome is None and not row.is_missing for row in self._session.rows):
            raise UserError(Message("Let screening finish first, so that nobody is left out"))
        return list(dict.fromkeys(row.study for row in self._session.rows if row.study))
