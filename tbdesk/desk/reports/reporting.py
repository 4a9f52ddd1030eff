"""A study's report, out of the workspace."""

import contextlib
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from tbdesk.desk.worklist.records import Records, Study
from tbdesk.desk.worklist.screening import worker_count
from tbdesk.domain.annotations import READING
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.imaging.geometry import Overlay
from tbdesk.jobs.worker import Worker
from tbdesk.reports.pages import Page
from tbdesk.reports.patient import PatientReport, Reading, patient_page
from tbdesk.screening import calls, documents
from tbdesk.workspace.revisions import Revisions


def report_of(records: Records, study: Study) -> tuple[PatientReport, Overlay | None]:
    """With its heatmap."""
    result, overlays, reading = records.result(study), records.overlays(study), None
    if result is None or study.outcome is None:
        raise UserError("This study has not been screened yet")
    if decision := study.fields.get(READING):
        edit = next(edit for edit in records.edits.history(study.id) if edit.change.field == READING)
        reading = Reading(decision, edit.reader, local_day(edit.made))
    source, settings = study.row.source._replace(header=study.header), records.settings
    report = PatientReport(
        study.id, source, settings.clinic, study.outcome, result, study.facts, settings.mdr_rates, reading
    )
    return report, overlays.heatmap if overlays else None


def with_revisions(records: Records, report: PatientReport) -> PatientReport:
    """Readies a report for DICOM. It becomes a new revision if it says anything new."""
    return report._replace(revisions=tuple(Revisions(records.database).revise(report.study_id, report.digest())))


def local_day(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().date().isoformat()


def page_of(records: Records, study: Study) -> Page:
    (report, heatmap), picture = report_of(records, study), None
    with contextlib.closing(Worker()) as worker, contextlib.suppress(UnusableImage):
        picture = calls.about(worker, report.source, documents.picture_of, report, heatmap)
    return patient_page(report, picture)


def write_reports(
    records: Records, studies: Sequence[Study], pdfs: Path | None, dicoms: Path | None
) -> dict[Study, dict[str, str]]:
    """A child process to each core. Returns each study's files, by column."""
    workers = [Worker() for _ in range(worker_count())]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def write(study: Study) -> dict[str, str]:
        report, heatmap = report_of(records, study)
        report, worker = with_revisions(records, report) if dicoms else report, idle.get()
        arguments = (worker, report.source, documents.write_documents, report, heatmap, pdfs, dicoms)
        try:
            return calls.about(*arguments, True)
        except UnusableImage:  # Its file crashed the decoder.
            return calls.about(*arguments, False)
        finally:
            idle.put(worker)

    screened, threads = [study for study in studies if study.summary], ThreadPoolExecutor(len(workers))
    try:
        return dict(zip(screened, threads.map(write, screened), strict=True))
    finally:
        for worker in workers:
            worker.close()
        threads.shutdown(cancel_futures=True)
