"""The programme as a whole: its cascade, how well the reader and the model agree, and whether scores drift."""

from collections import defaultdict
from datetime import date

from tbdesk.desk.desk import Desk
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, tr
from tbdesk.evaluation import drift
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.reports.cascade import Cascade, Selection, count_cascade, site_key
from tbdesk.reports.person import titled
from tbdesk.reports.summary import reader_and_model, summary_table, total_of
from tbdesk.reports.tables import Table

_FEWEST_READINGS = 20
_RECENT_FILMS = 200
_REFERENCE_FILMS = 1000


def select(desk: Desk, start: str = "", end: str = "", site: str = "") -> Selection:
    """Checks a range of dates and a site as the user typed them. A slip must not pass for a month with no cases."""
    start, end, sites = _iso_date(start), _iso_date(end), desk.people.sites()
    if end and start > end:
        raise UserError(Message("The first date, {start}, is after the last, {end}", start=start, end=end))
    if not site.strip():
        return Selection(start, end)
    for known in sites:
        if site_key(known) == site_key(site):
            return Selection(start, end, known)
    raise UserError(
        Message("No visit was at “{site}”. The sites are: {sites}", site=site, sites=", ".join(sites) or "–")
    )


def cascade_of(desk: Desk, selection: Selection, by_day: bool) -> Cascade:
    return count_cascade(desk.people.charts(selection.start, selection.end), selection, by_day, desk.settings.reading)


def summary(desk: Desk, selection: Selection, by_day: bool) -> Table:
    cascade, remarks = cascade_of(desk, selection, by_day), []
    views = reader_and_model(total_of(cascade))
    if len(views) >= _FEWEST_READINGS and (kappa := cohens_kappa(views)) is not None:
        remarks.append(tr("Agreement of reader and model: Cohen's kappa {kappa:.2f}.", kappa=kappa))
    warnings: list[str] = []
    for machine, found in _drift_by_machine(desk).items():
        (warnings if found.is_alarming else remarks).append(titled(machine, found.text) if machine else found.text)
    return summary_table(cascade, selection, by_day, desk.settings.clinic, remarks, "\n".join(warnings))


def _iso_date(text: str) -> str:
    if not text.strip():
        return ""
    try:
        return date.fromisoformat(text.strip().replace("/", "-").replace(".", "-")).isoformat()
    except ValueError as error:
        raise UserError(Message("“{text}” is not a date. Write the year first, as 2026-03-31", text=text)) from error


def _drift_by_machine(desk: Desk) -> dict[str, drift.Drift]:
    """Judges the programme's latest films, whatever dates the summary covers."""
    first_screened, films = desk.records.store.first_screened(), defaultdict(list)
    for study in list(desk.records.studies.values()):
        score, made = study.row.score, first_screened.get(study.id)
        if score is not None and made and desk.records.is_current(study) and not study.is_in_collection:
            films[study.row.source.header.machine].append((made, study.header.date, study.id, score))
    # Machines with few films would each add the same remark, that there are too few.
    machines = [machine for machine in sorted(films) if len(films[machine]) >= drift.FEWEST_FILMS]
    machines = machines or sorted(films, key=lambda machine: len(films[machine]))[-1:]
    return {machine: _drift(desk, machine, sorted(films[machine])) for machine in machines}


def _drift(desk: Desk, machine: str, films: list[tuple[str, str, str, float]]) -> drift.Drift:
    """Each film starts with the time of its screening, and ends with its score."""
    bundle = desk.models.tb
    thresholds, calibration = desk.choices.thresholds(bundle, machine), desk.choices.calibration(bundle.hash, machine)
    assert thresholds
    since = calibration.made if calibration else ""
    before = [score for made, *_, score in films if made <= since][-_REFERENCE_FILMS:]
    recent = [score for made, *_, score in films if made > since][-_RECENT_FILMS:]
    return drift.check(recent, before, thresholds, desk.choices.bands(bundle, machine), desk.settings.prevalence)
