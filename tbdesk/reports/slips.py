"""The slips that leave the van: a referral, and a request to the laboratory."""

import numpy as np

from tbdesk.domain.language import tr
from tbdesk.domain.people.records import URGENCIES, LabTest
from tbdesk.domain.triage import Outcome
from tbdesk.reports import pages
from tbdesk.reports.barcodes import bars_of, modules_in
from tbdesk.reports.patient import FILM, PatientReport, film_figure
from tbdesk.reports.person import PersonState, age_and_sex, file_name, joined

_BARCODE = "barcode"
_MODULE_PX, _LABEL_MODULE_PX = 2.0, 1.34  # 0.5 and 0.34 mm on A4: four dots of a 300 dpi printer.
_LABEL_PX = 320


def referral_page(
    state: PersonState, clinic: str, report: PatientReport | None, picture: np.ndarray | None
) -> pages.Page:
    """`report` is of the study behind the referral. Someone can be referred without one."""
    decision = state.decision
    where = [
        (tr("Referred to"), decision.destination if decision else ""),
        (tr("How urgent"), tr(URGENCIES.get(decision.urgency, "")) if decision else ""),
    ]
    parts = [state.identity_grid(), state.banner(report.opinion if report else None)]
    parts += [pages.notice(report.child_warning() if report else ""), pages.heading(tr("Referral"))]
    parts.append(pages.fields([*where, (tr("Symptoms"), state.symptoms()), _treated_before()], size=13))
    if missing := [title for title, words in where if not words]:
        parts.append(pages.blanks(*missing))
    reading = [line for line in state.reading() if line not in where]
    reading.append((tr("Note"), decision.note if decision else ""))
    parts += [state.laboratory_section(), pages.heading(tr("Reader"))]
    parts.append(pages.fields(reading) or pages.text(tr("Not read yet")))
    if report:
        software = pages.fields(report.software(), size=11)
        parts.append(pages.heading(tr("Software")))
        parts.append(pages.side_by_side(software, film_figure(report, picture, 250, 270), widths=(62, 38)))
    parts += [
        pages.blanks(tr("Referred by"), tr("Signature"), tr("Date")),
        pages.heading(tr("Reply from the receiving clinic")),
        pages.text(pages.choices(tr("Treatment started"), tr("Not TB"), tr("Another diagnosis"))),
        pages.blanks(tr("Date seen"), tr("Register number"), tr("Name and phone")),
    ]
    name = file_name("referral", state.person.patient_id, state.visit.date)
    made = pages.page(tr("Referral slip"), name, clinic, parts, tr("Tuberculosis screening"))
    return made._replace(pictures={} if picture is None else {FILM: picture}, fits_one_sheet=True)


def specimen_page(state: PersonState, clinic: str, test: LabTest, opinion: Outcome | None) -> pages.Page:
    """`opinion` is the software's, on the visit's most urgent study."""
    bars = bars_of(test.specimen)
    asked = [
        (tr("Test requested"), test.kind),
        (tr("Date taken"), test.taken),
        (tr("Symptoms"), state.symptoms()),
        _treated_before(),
    ]
    number = _barcode(bars, _MODULE_PX, pages.WIDTH_PX, 60) + pages.text(test.specimen, 20, True, align="center")
    if bars is None and test.specimen:
        number += pages.small(tr("This number has letters that a barcode cannot hold."), "center")
    # Each box has the window's word and the laboratory's.
    negative, positive = (tr("Negative"), tr("TB not detected")), (tr("Positive"), tr("TB detected"))
    results = ("{} ({})".format(*negative), "{} ({})".format(*positive), tr("Trace"), tr("Invalid or error"))
    reply = [
        (tr("Result"), pages.choices(*results)),
        (tr("Xpert grade"), pages.choices(tr("Very low"), tr("Low"), tr("Medium"), tr("High"))),
        (tr("Smear grade"), pages.choices(tr("Scanty"), "1+", "2+", "3+")),
        (tr("Rifampicin"), pages.choices(tr("Resistant"), tr("Sensitive"), tr("Indeterminate"))),
    ]
    person = state.person
    label = (
        _barcode(bars, _LABEL_MODULE_PX, _LABEL_PX, 40)
        + pages.text(test.specimen, 13, True, align="center")
        + pages.text(joined(person.name, person.patient_id), 10, align="center")
        + pages.text(joined(age_and_sex(state.age, person.sex), test.taken), 10, align="center")
    )
    parts = [
        state.identity_grid(),
        state.banner(opinion),
        pages.heading(tr("Specimen")),
        number,
        pages.fields(asked, size=13),
        pages.blanks(tr("Requested by"), tr("Phone for the result")),
        pages.heading(tr("For the laboratory")),
        pages.fields(reply, size=13),
        pages.blanks(tr("Laboratory number"), tr("Date of result"), tr("Examined by")),
        pages.heading(tr("Labels to cut out, for the pot and the register")),
        pages.side_by_side(label, label, widths=(50, 50), is_cut_out=True),
    ]
    name = file_name("specimen", person.patient_id, test.specimen)
    made = pages.page(tr("Specimen request"), name, clinic, parts, tr("Tuberculosis screening"))
    return made._replace(pictures={} if bars is None else {_BARCODE: bars}, fits_one_sheet=True)


def _treated_before() -> tuple[str, str]:
    """The boxes are ticked by hand: a printed "no" would narrow a risk factor down towards HIV."""
    return tr("Previous TB"), pages.choices(tr("Yes"), tr("No"))


def _barcode(bars: np.ndarray | None, module_px: float, widest_px: int, height_px: int) -> str:
    if bars is None:
        return ""
    width_px = min(round(modules_in(bars) * module_px), widest_px)
    return pages.picture(_BARCODE, (height_px, width_px), width_px, height_px, "center")
