"""Gets results to the PACS. What could not be sent waits in the workspace, and is tried again."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import xxhash

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.domain.peers import Peer, checked_title, parse_pacs
from tbdesk.domain.people.steps import NextStep
from tbdesk.jobs.worker import Worker
from tbdesk.workspace.deliveries import Deliveries, Told


class Round(NamedTuple):
    """What came of one try at sending all that is owed."""

    sent: int = 0
    waiting: int = 0
    problem: str = ""
    """Why results still wait."""


def is_dicom(study: Study) -> bool:
    return study.row.source.kind in ("dicom", "slices")


def why_not_sent(study: Study) -> str:
    """Returns nothing if the study's result can go to a PACS."""
    if not is_dicom(study):
        return tr("Only DICOM studies can be sent: a picture file has no study in the PACS.")
    if study.has_wrong_id:
        return tr("Nothing about a person is sent while one of their studies has another ID in its header.")
    return ""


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
        self.held_back = 0
        """How many results the last round kept back for a wrong ID."""

    @property
    def refusal(self) -> str:
        """Says which part of each result the PACS would not take, when one was last sent."""
        return tr(self._refusals.get(self._desk.settings.pacs, ""))

    def request(self, studies: Iterable[Study]) -> int:
        """Returns how many of them can be sent now. One with the wrong ID goes when that is put right."""
        pacs_of(self._desk)
        wanted = {study for study in studies if is_dicom(study)}
        self._deliveries.request(study.id for study in wanted)
        return sum(not study.has_wrong_id for study in wanted)

    def request_new(self, study_ids: Iterable[str]) -> None:
        self._deliveries.request_new(study_ids)

    def send_owed(self) -> Round:
        changed = self._changed()
        owed = {study: told for study, told in changed.items() if not study.has_wrong_id}
        self.held_back = len(changed) - len(owed)
        if not owed:
            return Round()
        # These are slow to load, and would hold up the window's start.
        from tbdesk.desk.reports.reporting import heatmap_of, report_of, with_revisions
        from tbdesk.pacs.sender import Sender, Unreachable
        from tbdesk.screening import calls, documents

        desk, sent, problem = self._desk, 0, ""
        with contextlib.closing(Sender(desk.settings.ae_title, pacs_of(desk))) as sender:
            for study, told in owed.items():
                if self._worker.is_closed:
                    break
                try:
                    report = report_of(desk, study)
                    if report.has_wrong_id:  # It was moved while the others were being sent.
                        continue
                    arguments = (with_revisions(desk, report), heatmap_of(desk, study))
                    sender.store(calls.about(self._worker, report.source, documents.dicom_objects, *arguments))
                    self._deliveries.record(study.id, told)
                    self._refusals[desk.settings.pacs] = sender.refusal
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

    def _changed(self) -> dict[Study, Told]:
        """Returns the studies that wait, and those of which the PACS would be left saying what is no longer so."""
        changed = {}
        for study_id, told in self._deliveries.told().items():
            study = self._desk.records.studies.get(study_id)
            if study is None or study.outcome is None or (study.is_in_collection and told.outcome is not None):
                continue
            if (present := Told(study.outcome, self._state(study))) != told:
                changed[study] = present
        return changed

    def _state(self, study: Study) -> str:
        """Sums up the laboratory's answers and the reader's decision. It is empty until there is one."""
        answers = [lab for lab in study.facts.labs if lab.confirms_tb or lab.result in ("negative", "trace")]
        parts = sorted(f"{lab.result} {lab.resistance}" for lab in answers)
        if study.next_step in (NextStep.REFER_RESISTANT, NextStep.TREAT):
            parts.append(study.next_step.code)
        if study.reading:
            parts.append(study.reading)
        if study.reading == "refer" and (chart := self._desk.people.chart_of(study.id)):
            referral = chart.reading_of(study.id)
            parts += [referral.findings, referral.destination, referral.urgency] if referral else []
        return xxhash.xxh3_64_hexdigest(ascii(parts).encode()) if parts else ""
