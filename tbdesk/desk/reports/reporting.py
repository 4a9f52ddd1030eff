"""A study's report and a person's slips, out of the workspace."""

import contextlib
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.records import Study
from tbdesk.desk.worklist.screening import worker_count
from tbdesk.domain.errors import UnusableImage, UserError
from tbdesk.domain.language import Message
from tbdesk.domain.people.records import Chart, LabTest, Visit, today
from tbdesk.domain.people.steps import Due
from tbdesk.domain.triage import Outcome
from tbdesk.imaging.geometry import Overlay
from tbdesk.jobs.worker import Worker
from tbdesk.reports import slips
from tbdesk.reports.pages import Page
from tbdesk.reports.patient import PatientReport, patient_page
from tbdesk.reports.person import PersonState
from tbdesk.screening import calls, documents
from tbdesk.workspace.revisions import Revisions


def state_of(desk: Desk, chart: Chart, visit_id: str = "", study_id: str = "") -> PersonState:
    """Without a visit, it is as of the latest."""
    visit = chart.visit(visit_id) or (chart.visits[-1] if chart.visits else None)
    visit = visit or Visit(person_id=chart.person.id, date=today(), is_dated=False)
    others = (desk.people.chart(person_id) for person_id in chart.unsure_ids)
    unsure = tuple(other.person for other in others if other)
    case = desk.people.case(chart.person.id)
    return PersonState(chart, case.due if case else Due(), visit, study_id, unsure)


def state_of_study(desk: Desk, study: Study) -> PersonState | None:
    chart = desk.people.chart_of(study.id)
    return state_of(desk, chart, study.visit_id, study.id) if chart else None


def report_of(desk: Desk, study: Study) -> PatientReport:
    result, settings = desk.records.result(study), desk.settings
    if result is None or study.outcome is None:
        raise UserError(Message("This study has not been screened yet"))
    source, state = study.row.source._replace(header=study.header), state_of_study(desk, study)
    return PatientReport(
        study.id,
        source,
        settings.clinic,
        study.outcome,
        result,
        study.facts,
        settings.mdr_rates,
        state,
        study.has_wrong_id,
        desk.records.is_current(study),
    )


def with_revisions(desk: Desk, report: PatientReport) -> PatientReport:
    """Readies a report for DICOM. It becomes a new revision if it says anything new."""
    return report._replace(revisions=tuple(Revisions(desk.database).revise(report.study_id, report.digest())))


def heatmap_of(desk: Desk, study: Study) -> Overlay | None:
    overlays = desk.records.overlays(study)
    return overlays.heatmap if overlays else None


def patient_page_of(desk: Desk, study: Study) -> Page:
    report = report_of(desk, study)
    return patient_page(report, _picture(report, heatmap_of(desk, study)))


def referral_slip(desk: Desk, person_id: str, study_id: str = "") -> Page:
    """Without `study_id` it shows the study that was referred, or else the latest visit's most urgent one."""
    state = state_of(desk, _chart(desk, person_id))
    study = desk.records.studies.get(study_id or (state.decision.study_id if state.decision else ""))
    if study is None or study.summary is None:
        study = _most_urgent(desk, state)
    if study is None:
        return slips.referral_page(state, desk.settings.clinic, None, None)
    report = report_of(desk, study)
    picture = _picture(report, heatmap_of(desk, study))
    return slips.referral_page(report.state or state, desk.settings.clinic, report, picture)


def specimen_slip(desk: Desk, test: LabTest) -> Page:
    state = state_of(desk, _chart(desk, test.person_id), test.visit_id)
    study = _most_urgent(desk, state)
    return slips.specimen_page(state, desk.settings.clinic, test, report_of(desk, study).opinion if study else None)


def write_reports(
    desk: Desk, studies: Sequence[Study], pdfs: Path | None, dicoms: Path | None
) -> dict[Study, dict[str, str]]:
    """Uses a child process on each core. Returns each study's files, by column."""
    workers = [Worker() for _ in range(worker_count())]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def write(study: Study) -> dict[str, str]:
        report, heatmap = report_of(desk, study), heatmap_of(desk, study)
        if dicoms:
            report = with_revisions(desk, report)
        worker = idle.get()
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


def screened_studies(desk: Desk, chart: Chart, visit: Visit) -> list[Study]:
    """Returns the visit's screened studies, the most urgent first."""
    filed = [study for study in chart.studies_of(visit.id) if study.outcome is not None]
    filed.sort(key=lambda study: (study.outcome is Outcome.NOT_SCREENED, study.outcome, -(study.score or 0)))
    return [study for each in filed if (study := desk.records.studies.get(each.id))]


def _most_urgent(desk: Desk, state: PersonState) -> Study | None:
    return next(iter(screened_studies(desk, state.chart, state.visit)), None)


def _chart(desk: Desk, person_id: str) -> Chart:
    if (chart := desk.people.chart(person_id)) is None:
        raise UserError(Message("This person has been deleted, or merged with another"))
    return chart


def _picture(report: PatientReport, heatmap: Overlay | None) -> np.ndarray | None:
    with contextlib.closing(Worker()) as worker, contextlib.suppress(UnusableImage):
        return calls.about(worker, report.source, documents.picture_of, report, heatmap)
    return None
