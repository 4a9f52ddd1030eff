"""Gets results to the PACS. What could not be sent waits in the workspace, and is tried again."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.reporting import report_of
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.peers import Peer, parse_pacs
from tbdesk.jobs.worker import Worker
from tbdesk.screening import calls, documents
from tbdesk.workspace.deliveries import Deliveries


class Round(NamedTuple):
    sent: int = 0
    waiting: int = 0
    problem: str = ""


def can_be_sent(study: Study) -> bool:
    """A picture file has no study in the PACS, where its result would lie under nobody's name."""
    return study.row.source.kind in ("dicom", "slices")


def pacs_of(desk: Desk) -> Peer:
    if (pacs := parse_pacs(desk.settings.pacs)) is None:
        raise UserError("No PACS is set. Enter one in the settings")
    return pacs


class Courier:
    """`send_owed` is slow, and belongs in a thread."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self.deliveries = desk, Deliveries(desk.database)
        self._worker = Worker()

    def request(self, studies: Iterable[Study]) -> int:
        """Returns how many of them can be sent."""
        pacs_of(self._desk)
        wanted = {study.id for study in studies if can_be_sent(study)}
        self.deliveries.request(wanted)
        return len(wanted)

    def owed(self) -> list[Study]:
        """Also those whose outcome has changed, so that a PACS is not left saying "normal" of someone who is not."""
        studies, told = self._desk.records.studies, self.deliveries.told()
        found = ((studies.get(study_id), outcome) for study_id, outcome in told.items())
        return [study for study, outcome in found if study and study.outcome not in (None, outcome)]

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
                    sender.store(calls.about(self._worker, report.source, documents.dicom_objects, report, heatmap))
                    self.deliveries.record(study.id, report.outcome)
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
