"""What a report says of one study, on paper and in DICOM alike."""

import hashlib
import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tbdesk.domain.facts import Facts
from tbdesk.domain.findings import KINDS, Finding
from tbdesk.domain.language import in_english, tr
from tbdesk.domain.resistance import MdrRates, describe_mdr
from tbdesk.domain.results import Cavity, Measured, Result, Screened
from tbdesk.domain.scans import describe_zones
from tbdesk.domain.study import Source
from tbdesk.domain.tasks import TB_TYPE
from tbdesk.domain.triage import ADULT_YEARS, Outcome, image_outcome, outcome_with, reason
from tbdesk.reports import pages
from tbdesk.reports.pages import Tone
from tbdesk.reports.person import Headline, PersonState, age_and_sex, file_name, joined, software_headline
from tbdesk.workspace.revisions import Revision

FILM = "film"
"""The name of the study's picture on a page."""


class PatientReport(NamedTuple):
    study_id: str
    source: Source
    """Its header has the corrections."""
    clinic: str
    outcome: Outcome
    result: Result
    facts: Facts
    rates: MdrRates
    state: PersonState | None
    """A film in a collection belongs to nobody."""
    has_wrong_id: bool = False
    """Whether the ID in the file's header, or in that of another of their studies, is not the person's."""
    is_current: bool = True
    revisions: tuple[Revision, ...] = ()
    """Of its DICOM objects: this one, then those that it replaces."""

    @property
    def cavity(self) -> Cavity | None:
        return next(iter(self.result.cavities), None) if isinstance(self.result, Measured) else None

    @property
    def screened(self) -> Screened | None:
        return self.result if isinstance(self.result, Screened) else None

    @property
    def is_child(self) -> bool:
        return self.facts.age is not None and self.facts.age < ADULT_YEARS

    @property
    def opinion(self) -> Outcome:
        """What the software makes of the study and the risks, leaving the laboratory aside."""
        return outcome_with(image_outcome(self.result), self._facts_without_tests)

    @property
    def headline(self) -> Headline:
        return self.state.headline(self.opinion) if self.state else software_headline(self.opinion)

    @property
    def present(self) -> list[Finding]:
        return self.screened.present(self.facts.age) if self.screened else []

    @property
    def file_name(self) -> str:
        """Has the patient ID and the date. The start of the study's ID keeps two studies of one day apart."""
        patient_id = self.state.person.patient_id if self.state else self.source.header.patient_id
        day = self.source.header.date or (self.state.visit.date if self.state else "")
        stem = os.path.basename(self.source.path).partition(".")[0]
        return file_name(patient_id or stem, day, self.study_id[:8])

    def child_warning(self) -> str:
        if self.is_child and self.screened:
            return tr("The TB score is not validated under 15 years. A clinician must assess this child.")
        return ""

    def software(self) -> list[tuple[str, str]]:
        """Returns the software's opinion and what it found, as titles and texts."""
        opinion = self.opinion.title
        if self.opinion is Outcome.NORMAL:
            opinion = tr("No TB signs. Other disease is not ruled out.")
        scan = self.result if isinstance(self.result, Measured) else None
        # A scan's zones have lines of their own.
        why = reason(replace(scan, zones=()) if scan else self.result, self._facts_without_tests)
        lines = [(tr("Opinion"), opinion), (tr("Reason"), f"{why}.")]
        if not self.is_current:
            lines.append((tr("Out of date"), tr("An older model or version gave this result. Screen the study again.")))
        if film := self.screened:
            lines += self._findings(film)
            lines.append((tr("TB score"), tr("{score:.0f} of 100. It is not a probability.", score=100 * film.score)))
        if scan and (zones := describe_zones(scan.zones)):
            lines.append((tr("Findings"), "\n".join(zones)))
        if scan and (kind := scan.tb_type):
            chances = ", ".join(f"{tr(TB_TYPE.labels[name])} {chance:.0%}" for name, chance in kind.likeliest_first)
            lines.append((tr("TB type, if TB is confirmed"), f"{chances} ({kind.model})"))
        if self.outcome in (Outcome.TB, Outcome.REVIEW) and not self.facts.resistance:
            estimate = describe_mdr(self.facts, self.rates, scan.mdr if scan else None)
            lines.append((tr("Drug resistance, if TB is confirmed"), estimate))
        return lines

    def provenance(self) -> list[tuple[str, str]]:
        if (film := self.screened) is None:
            return []
        rule_out, upper = film.thresholds.rule_out, film.thresholds.upper
        thresholds = tr(
            "Rule-out {rule_out}, upper {upper:.1f}",
            rule_out=tr("none") if rule_out is None else f"{100 * rule_out:.1f}",
            upper=100 * upper,
        )
        return [(tr("Model"), f"{film.model} ({film.model_hash[:12]})"), (tr("Thresholds"), thresholds)]

    def statements(self) -> list[tuple[str, str]]:
        """Returns all that the report says, weightiest first, as titles and texts."""
        lines = [(tr("Result"), self.headline.words)]
        if state := self.state:
            lines += [*state.follow_up(), (tr("Identity"), state.identity_warning()), *state.laboratory()]
            lines += state.reading()
        lines += [(tr("Child"), self.child_warning()), *self.software(), *self.provenance()]
        return [(title, words) for title, words in lines if words]

    def digest(self) -> str:
        """Changes whenever the report says something else, or says it of someone else."""
        with in_english():
            content = (
                self.statements(),
                self.outcome.code,
                self.result,
                self.clinic,
                self.has_wrong_id,
                *self.source.header,
            )
        return hashlib.sha256(ascii(content).encode()).hexdigest()

    @property
    def _facts_without_tests(self) -> Facts:
        # Treatment for this confirmed TB is no risk from the past.
        return self.facts._replace(labs=(), was_diagnosed=self.facts.was_diagnosed and not self.facts.is_confirmed)

    def _findings(self, film: Screened) -> list[tuple[str, str]]:
        # The picture's outlines carry these numbers.
        outlined = [
            f"{number}. {'; '.join(finding.describe())}" for number, finding in enumerate(film.lung_findings, start=1)
        ]
        pneumonia = film.finding("pneumonia")
        others = [each.title for each in self.present if each not in film.lung_findings and each is not pneumonia]
        lines = [(tr("Findings"), "\n".join(outlined + others))]
        if outlined and film.affected_share:
            lines.append((tr("Lung affected"), f"{max(film.affected_share, 0.01):.0%}"))
        if pneumonia and KINDS[pneumonia.kind].is_judged_at(self.facts.age):
            lines.append((tr("Pneumonia"), tr("Likely") if pneumonia.is_present else tr("Unlikely")))
        if heart := film.heart:
            ratio = f"{heart.ratio:.2f}"
            if heart.is_ap:
                ratio = tr("{ratio:.2f}. It is not judged on an AP film, which enlarges the heart.", ratio=heart.ratio)
            elif self.is_child:
                ratio = tr("{ratio:.2f}. It is not judged in a child.", ratio=heart.ratio)
            elif limit := film.finding("large_heart"):
                ratio = tr("{ratio:.2f} (large from {limit:.2f})", ratio=heart.ratio, limit=limit.threshold)
            lines.append((tr("Heart ratio"), ratio))
        return [(title, words) for title, words in lines if words]


def patient_page(report: PatientReport, picture: np.ndarray | None) -> pages.Page:
    header, state = report.source.header, report.state
    if state:
        reading = pages.fields(state.reading()) or pages.text(tr("Not read yet"))
        parts = [state.identity_grid(), state.banner(report.opinion), pages.notice(report.child_warning())]
        parts += [state.laboratory_section(), pages.heading(tr("Reader")), reading]
    else:
        who = [(tr("Name"), header.name), (tr("Patient ID"), header.patient_id)]
        who.append((tr("Age, sex"), age_and_sex(header.age, header.sex)))
        note = tr("This study is in a collection for training, so nobody is followed up.")
        parts = [pages.grid([who], (44, 34, 22)), pages.banner(report.headline.words, [note], Tone.NEUTRAL)]
        parts.append(pages.notice(report.child_warning()))
    study = joined(header.date, header.description, os.path.basename(report.source.path))
    provenance = [(tr("Study"), study), (tr("Study ID in tbdesk"), report.study_id), *report.provenance()]
    parts += [pages.heading(tr("Software")), pages.fields(report.software())]
    parts += [
        film_figure(report, picture, pages.WIDTH_PX, 420),
        pages.small(pages.INDENT),
        pages.fields(provenance, size=10),
    ]
    made = pages.page(tr("Tuberculosis screening report"), report.file_name, report.clinic, parts)
    return made._replace(pictures={} if picture is None else {FILM: picture}, fits_one_sheet=True)


def film_figure(report: PatientReport, picture: np.ndarray | None, width_px: int, height_px: int) -> str:
    """Places the picture, with a caption that explains its marks."""
    if picture is None:
        return pages.notice(tr("The image cannot be shown: its file is missing or unreadable."))
    film, caption = report.screened, []
    if film and any(finding.regions for finding in film.lung_findings):
        names = [f"{number}. {finding.title}" for number, finding in enumerate(film.lung_findings, start=1)]
        caption.append(tr("Outlines: {names}.", names=", ".join(names)))
    elif film:
        caption.append(tr("Colour, if any, marks what the software found suspect."))
    elif report.cavity:
        caption.append(tr("The ring marks the widest possible cavity. Nothing else is marked."))
    elif isinstance(report.result, Measured):
        caption.append(tr("The middle of the scan, from the front. Findings are not marked."))
    if film and film.heart:
        caption.append(tr("The straight lines measure the heart and the chest."))
    caption.append(tr("This picture is not for diagnosis."))
    return pages.picture(FILM, picture.shape, width_px, height_px, "center") + pages.small(" ".join(caption), "center")
