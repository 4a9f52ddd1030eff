"""The programme as a whole: who is to be referred, what was found by day or month, and whether scores drift."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.reporting import local_day
from tbdesk.desk.worklist.lists import display_name, urgency
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.annotations import FOLLOW_UP, FOLLOW_UP_STAGES, READING, READINGS
from tbdesk.domain.language import tr
from tbdesk.domain.patients import is_cleared
from tbdesk.domain.triage import Outcome, reason
from tbdesk.evaluation import drift
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.reports import pages

_RECENT_FILMS = 200
_REFERENCE_FILMS = 1000


class Listed(NamedTuple):
    """A table, with its titles first, and what goes above it."""

    title: str
    table: list[Sequence[str]]
    notes: list[str]
    warning: str = ""

    def page(self, clinic: str) -> pages.Page:
        warning = [pages.banner(self.warning, "#ffe9b0")] if self.warning else []
        return pages.page(self.title, clinic, [*warning, *map(pages.paragraph, self.notes), pages.table(self.table)])


def referrals(desk: Desk, studies: Iterable[Study]) -> Listed:
    """Everyone whom a reader referred, and everyone who is TB likely, until a person has cleared them."""
    open_cases = [study for study in dict.fromkeys(studies) if not is_cleared(study.fields, study.facts)]
    referred = [study for study in open_cases if _is_referred(study) or study.outcome is Outcome.TB]
    table: list[Sequence[str]] = [
        (
            tr("Name"),
            tr("ID"),
            tr("Age, sex"),
            tr("Date"),
            tr("Outcome"),
            tr("Reason"),
            tr("MDR"),
            tr("Reading"),
            tr("Follow-up"),
        )
    ]
    for study in sorted(referred, key=lambda study: urgency(study.row)):
        header, result, mdr = study.header, desk.records.result(study), desk.records.mdr(study)
        table.append(
            (
                display_name(study.row),
                header.patient_id,
                f"{'' if header.age is None else f'{header.age:.3g}'} {header.sex}".strip(),
                header.date,
                "" if study.outcome is None else study.outcome.title,
                reason(result, study.facts) if result else "",
                f"{mdr.probability:.0%} ({mdr.basis})" if mdr else "",
                tr(READINGS.get(study.fields.get(READING, ""), "")) or tr("Not read yet"),
                tr(FOLLOW_UP_STAGES.get(study.fields.get(FOLLOW_UP, ""), "")),
            )
        )
    notes = [tr("Studies to follow up: {count}, the most urgent first.").format(count=len(referred))]
    listed = set(referred)
    undecided = sum(study.outcome is not Outcome.NORMAL and study not in listed for study in open_cases)
    warning = tr("Not on this list, and still to be read or retaken: {count}").format(count=undecided)
    return Listed(tr("Referral list"), table, notes, warning if undecided else "")


def summary(desk: Desk, by_day: bool) -> Listed:
    """A person counts once in each period, by their most urgent study."""
    first_screened = desk.records.store.first_screened()
    periods: defaultdict[str, defaultdict[str, list[Study]]] = defaultdict(lambda: defaultdict(list))
    person_of: dict[Study, str] = {}
    for study in list(desk.records.studies.values()):
        if study.summary and (made := first_screened.get(study.id)):
            if study not in person_of:
                person_of |= dict.fromkeys(desk.records.same_patient(study), study.id)
            day = study.header.date or local_day(made)
            periods[day if by_day else day[:7]][person_of.get(study, study.id)].append(study)
    counted = {period: Counter(mark for own in periods[period].values() for mark in _marks(own)) for period in periods}
    total = sum(counted.values(), Counter[str | tuple[str, str]]())
    titles = (
        *(tr("Day") if by_day else tr("Month"), tr("Screened"), tr("Not screened"), tr("Flagged"), tr("Referred")),
        *(tr("Confirmed TB"), tr("Reader agrees"), tr("Model-normal"), tr("Of those, tested"), tr("Of those, TB")),
    )
    rows = [(period, *_cells(counted[period])) for period in sorted(periods, reverse=True)]
    notes = [
        tr("Tested: {tested} of the {normal} people whom the model called normal. TB was found in {missed}.").format(
            tested=total["normal tested"], normal=total["normal"], missed=total["missed"]
        ),
        tr("A case that the model misses shows here only if that person was tested."),
    ]
    if (kappa := cohens_kappa([pair for pair in total.elements() if isinstance(pair, tuple)])) is not None:
        notes.append(tr("Agreement of reader and model: Cohen's kappa {kappa:.2f}.").format(kappa=kappa))
    found = _drift(desk, first_screened)
    notes += [] if found.is_alarming else [found.text]
    table: list[Sequence[str]] = [titles, (tr("All"), *_cells(total)), *rows]
    return Listed(tr("Programme summary"), table, notes, found.text if found.is_alarming else "")


def _is_referred(study: Study) -> bool:
    return study.fields.get(READING) == "refer" or FOLLOW_UP in study.fields


def _marks(studies: Sequence[Study]) -> list[str | tuple[str, str]]:
    """What one person counts towards. A pair is the reader's view and the model's."""
    outcomes = {study.summary.outcome for study in studies if study.summary}
    scored = [study for study in studies if study.summary and study.summary.score is not None]
    is_flagged = any(study.is_flagged for study in scored)
    is_normal, is_confirmed = bool(scored) and not is_flagged, any(study.facts.is_confirmed for study in studies)
    is_tested = is_confirmed or any(study.facts.has_result("negative", "trace") for study in studies)
    applies = {
        "not screened" if outcomes == {Outcome.NOT_SCREENED} else "screened": True,
        "flagged": is_flagged,
        "referred": any(map(_is_referred, studies)),
        "confirmed": is_confirmed,
        "normal": is_normal,
        "normal tested": is_normal and is_tested,
        "missed": is_normal and is_confirmed,
    }
    marks: list[str | tuple[str, str]] = [mark for mark, is_so in applies.items() if is_so]
    if readings := {study.fields.get(READING) for study in scored} & {"refer", "clear"}:
        marks.append(("refer" if "refer" in readings else "clear", "refer" if is_flagged else "clear"))
    return marks


def _cells(counts: Counter[str | tuple[str, str]]) -> list[str]:
    agreed = counts["refer", "refer"] + counts["clear", "clear"]
    read = agreed + counts["refer", "clear"] + counts["clear", "refer"]
    return [
        *(str(counts[mark]) for mark in ("screened", "not screened", "flagged", "referred", "confirmed")),
        tr("{agreed} of {read}").format(agreed=agreed, read=read) if read else "",
        *(str(counts[mark]) for mark in ("normal", "normal tested", "missed")),
    ]


def _drift(desk: Desk, first_screened: dict[str, str]) -> drift.Drift:
    bundle = desk.models.tb
    thresholds, calibration = desk.choices.thresholds(bundle), desk.choices.calibration(bundle.hash)
    assert thresholds
    scored = sorted(
        (first_screened[study.id], study.header.date, study.summary.score)
        for study in list(desk.records.studies.values())
        if study.summary
        and study.summary.score is not None
        and study.summary.models == desk.models.key
        and study.id in first_screened
    )
    since = calibration.made if calibration else ""
    before = [score for made, _, score in scored if made <= since][-_REFERENCE_FILMS:]
    recent = [score for made, _, score in scored if made > since][-_RECENT_FILMS:]
    bands = calibration.bands if calibration else bundle.bands
    return drift.check(recent, before, thresholds, bands, desk.settings.prevalence)
