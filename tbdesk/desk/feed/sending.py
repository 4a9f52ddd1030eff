"""Gets results to the PACS. What could not be sent waits in the workspace, and is tried again."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.reporting import report_of, with_revisions
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.peers import Peer, checked_title, parse_pacs
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls, documents
from tbdesk.workspace.deliveries import Deliveries, Told


class Round(NamedTuple):
    """What came of one try at sending all that is owed."""

    sent: int = 0
    waiting: int = 0
    problem: str = ""
    """Why results still wait."""


def can_be_sent(study: Study) -> bool:
    """A picture file has no study in the PACS, where its result would lie under nobody's name."""
    return study.row.source.kind in ("dicom", "slices")


def pacs_of(desk: Desk) -> Peer:
    if (pacs := parse_pacs(desk.settings.pacs)) is None:
        raise UserError(Message("No PACS is set. Enter one in the settings"))
    return pacs


def check_pacs(ae_title: str, address: str) -> str:
    """Calls the PACS, and says whether it takes both parts of a result. Raises if it takes neither."""
    from tbdesk.pacs.sender import Sender  # pynetdicom is slow to load.

    if (pacs := parse_pacs(address)) is None:
        raise UserError(Message("No PACS is set. Enter one in the settings"))
    with contextlib.closing(Sender(checked_title(ae_title), pacs)) as sender:
        sender.check()
        return tr(sender.refusal) or tr("The PACS answers, and takes both pictures and reports")


class Courier:
    """`send_owed` is slow, and belongs in a thread."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._deliveries = desk, Deliveries(desk.database)
        self._refusals: dict[str, str] = {}
        self._worker = Worker()

    @property
    def refusal(self) -> str:
        """Says which part of each result the PACS would not take, when one was last sent."""
        return tr(self._refusals.get(self._desk.settings.pacs, ""))

    def request(self, studies: Iterable[Study]) -> int:
        """Returns how many of them can be sent."""
        pacs_of(self._desk)
        wanted = {study.id for study in studies if can_be_sent(study)}
        self._deliveries.request(wanted)
        return len(wanted)

    def request_new(self, study_ids: Iterable[str]) -> None:
        self._deliveries.request_new(study_ids)

    def owed(self) -> list[Study]:
        """Also those whose outcome has changed, so that a PACS is not left saying "normal" of someone who is not."""
        studies, told = self._desk.records.studies, self._deliveries.told()
        found = ((studies.get(study_id), held) for study_id, held in told.items())
        return [study for study, held in found if study and study.outcome not in (None, held.outcome)]

    def send_owed(self) -> Round:
        if not (owed := self.owed()):
            return Round()
        from tbdesk.pacs.sender import Sender, Unreachable  # pynetdicom is slow to load.

        sent, problem = 0, ""
        with contextlib.closing(Sender(self._desk.settings.ae_title, pacs_of(self._desk))) as sender:
            for study in owed:
                if self._worker.is_closed:
                    break
                try:
                    report, heatmap = report_of(self._desk.records, study)
                    arguments = (with_revisions(self._desk.records, report), heatmap)
                    sender.store(calls.about(self._worker, report.source, documents.dicom_objects, *arguments))
                    self._deliveries.record(study.id, Told(report.outcome, ""))
                    self._refusals[self._desk.settings.pacs] = sender.refusal
                    sent += 1
                except UserError as error:
                    problem = str(error)
                    if isinstance(error, Unreachable):
                        break
        return Round(sent, len(owed) - sent, problem)

    def rest(self) -> None:
        self._worker.stop()

    def close(self) -> None:
        self._worker.close()
