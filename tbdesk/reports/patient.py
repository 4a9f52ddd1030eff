"""What a report says of one study, on paper and in DICOM alike. HIV is never named."""

import hashlib
import os
from typing import NamedTuple

import numpy as np

from tbdesk.domain.annotations import READINGS, TASKS
from tbdesk.domain.facts import Facts
from tbdesk.domain.language import in_english, tr
from tbdesk.domain.resistance import MdrRates, describe_mdr
from tbdesk.domain.results import Cavity, Measured, Result, Screened
from tbdesk.domain.study import Source
from tbdesk.domain.triage import Outcome, reason
from tbdesk.reports import pages
from tbdesk.workspace.revisions import Revision

_COLOURS = {
    Outcome.TB: "#ffc9c4",
    Outcome.REVIEW: "#ffe9b0",
    Outcome.NOT_SCREENED: "#e0d9fa",
    Outcome.NORMAL: "#cdeed9",
}


class Reading(NamedTuple):
    decision: str
    reader: str
    day: str


class PatientReport(NamedTuple):
    study_id: str
    source: Source
    """Its header has the corrections."""
    clinic: str
    outcome: Outcome
    result: Result
    facts: Facts
    rates: MdrRates
    reading: Reading | None
    revisions: tuple[Revision, ...] = ()
    """Of its DICOM objects: this one, then those that it replaces."""

    @property
    def cavity(self) -> Cavity | None:
        return next(iter(self.result.cavities), None) if isinstance(self.result, Measured) else None

    @property
    def verdict(self) -> str:
        is_normal = self.outcome is Outcome.NORMAL
        return tr("Normal (no TB signs; other disease not assessed)") if is_normal else self.outcome.title

    def digest(self) -> str:
        """Changes whenever the report says something else."""
        with in_english():
            return hashlib.sha256(ascii((self.verdict, self.findings(), self.clinic)).encode()).hexdigest()

    def findings(self) -> list[tuple[str, str]]:
        result = self.result
        scan = result if isinstance(result, Measured) else None
        found = [(tr("Reason"), f"{reason(result, self.facts)}."), (tr("Next step"), self.outcome.next_step)]
        if self.outcome in (Outcome.TB, Outcome.REVIEW):
            found.append(
                (
                    tr("Drug resistance, if TB is confirmed"),
                    describe_mdr(self.facts, self.rates, scan.mdr if scan else None),
                )
            )
        if scan and (kind := scan.tb_type):
            chances = ", ".join(f"{tr(TASKS['tb-type'][name])} {chance:.0%}" for name, chance in kind.likeliest_first)
            found.append((tr("TB type, if TB is confirmed"), f"{chances} ({kind.model})"))
        if isinstance(result, Screened):
            rule_out, upper = result.thresholds.rule_out, result.thresholds.upper
            thresholds = tr("Rule-out {rule_out}, upper {upper:.4f}").format(
                rule_out=tr("none") if rule_out is None else f"{rule_out:.4f}", upper=upper
            )
            found += [
                (tr("TB score"), tr("{score:.4f}, from 0 to 1. It is not a probability.").format(score=result.score)),
                (tr("Thresholds"), thresholds),
                (tr("Model"), f"{result.model} ({result.model_hash[:12]})"),
            ]
            if child := result.pneumonia:
                found.append((tr("Pneumonia, ages 1 to 5"), tr("Likely") if child.is_likely else tr("Unlikely")))
        reading = self.reading
        decision = (
            f"{tr(READINGS[reading.decision])} ({reading.reader}, {reading.day})" if reading else tr("Not read yet")
        )
        return [*found, (tr("Reader's decision"), decision)]


def patient_page(report: PatientReport, picture: np.ndarray | None) -> pages.Page:
    header, unknown = report.source.header, tr("Not recorded")
    person = [header.birth_date, "" if header.age is None else tr("{age:.3g} years").format(age=header.age), header.sex]
    study = [header.date, header.description, os.path.basename(report.source.path)]
    who = [
        (tr("Name"), header.name or unknown),
        (tr("Patient ID"), header.patient_id or unknown),
        (tr("Born, age, sex"), " · ".join(filter(None, person)) or unknown),
        (tr("Study"), " · ".join(filter(None, study))),
    ]
    parts = [pages.fields(who), pages.banner(report.verdict, _COLOURS[report.outcome])]
    if picture is None:
        parts.append(pages.paragraph(tr("The image cannot be shown: its file is missing or unreadable.")))
    else:
        caption = tr("Colour, if any, marks what the software found suspect. This picture is not for diagnosis.")
        parts += [
            pages.figure(picture),
            pages.paragraph(caption, "font-size: 10px; color: #444; text-align: center; margin-bottom: 12px"),
        ]
    parts.append(pages.fields([*report.findings(), (tr("Study ID in tbdesk"), report.study_id)]))
    return pages.page(tr("Tuberculosis screening report"), report.clinic, parts, picture, one=True)
