"""What may be said of a person outside the window. It never tells HIV from previous TB or a contact."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tbdesk.domain.facts import LAB_DAYS
from tbdesk.domain.language import tr, tr_n
from tbdesk.domain.people.chart_facts import age_at
from tbdesk.domain.people.records import (
    ENDINGS,
    GRADES,
    SYMPTOMS,
    TEST_RESULTS,
    URGENCIES,
    VERDICTS,
    Chart,
    Decision,
    LabTest,
    Person,
    Visit,
    days_between,
)
from tbdesk.domain.people.steps import Due, NextStep
from tbdesk.domain.triage import Outcome
from tbdesk.reports import pages
from tbdesk.reports.pages import Tone

_TONES = {
    NextStep.REFER_RESISTANT: Tone.ALERT,
    NextStep.TREAT: Tone.ALERT,
    NextStep.AWAIT_RESULT: Tone.CAUTION,
    NextStep.TEST: Tone.CAUTION,
    NextStep.ASSESS: Tone.CAUTION,
}


class Headline(NamedTuple):
    """The weightiest thing that is known of a person."""

    code: str
    words: str


class PersonState(NamedTuple):
    """Where a person stands, as seen from one of their visits."""

    chart: Chart
    due: Due
    visit: Visit
    study_id: str = ""
    """The study that is reported on, if any."""
    unsure: tuple[Person, ...] = ()
    """Those who may be the same person."""

    @property
    def person(self) -> Person:
        return self.chart.person

    @property
    def age(self) -> float | None:
        return age_at(self.chart, self.visit, self.chart.studies_of(self.visit.id))

    @property
    def tests(self) -> list[LabTest]:
        """Leaves out the tests of long before the visit, unless they confirm TB that is still untreated."""
        is_untreated = self.due.step in (NextStep.REFER_RESISTANT, NextStep.TREAT)

        def is_current(test: LabTest) -> bool:
            if test.visit_id == self.visit.id or not self.visit.is_dated or (is_untreated and test.confirms_tb):
                return True
            return days_between(test.reported or self.chart.day_of(test), self.visit.date) <= LAB_DAYS

        return [test for test in self.chart.tests if is_current(test)]

    @property
    def decision(self) -> Decision | None:
        """A clinician's diagnosis, or else a referral that stands, or else the reading of the study."""
        own = [each for each in self.chart.decisions if each.visit_id == self.visit.id]
        diagnoses = [each for each in self.chart.decisions if each.verdict == "diagnose"]
        if self.due.step is not NextStep.TREAT:
            diagnoses = [each for each in diagnoses if each in own]
        if diagnoses:
            return diagnoses[-1]
        latest = {each.study_id: each for each in own}
        referrals = [each for each in own if each.verdict == "refer" and latest[each.study_id] is each]
        if referrals:
            return referrals[-1]
        if self.study_id:
            return self.chart.reading_of(self.study_id)
        return own[-1] if own else None

    def headline(self, outcome: Outcome | None) -> Headline:
        """The laboratory's result comes first, then the reader's decision, then the software's `outcome`."""
        # A negative result from before this visit says nothing of what is new at it.
        tests = [test for test in self.tests if test.result != "negative" or not self._is_earlier(test)]
        test, verdict = most_telling(tests), self.decision.verdict if self.decision else ""
        if test and test.rifampicin == "resistant":
            return Headline("resistant", tr("Confirmed TB, resistant to rifampicin"))
        if test and test.confirms_tb:
            return Headline("confirmed", tr("Confirmed TB"))
        if test and test.is_valid and verdict == "diagnose":
            return Headline("diagnosed", tr("Not confirmed by the laboratory; TB by clinical diagnosis"))
        if test and test.result == "trace":
            return Headline("trace", tr("Laboratory: a trace of TB"))
        if test and test.result == "negative":
            return Headline("negative", tr("Laboratory: TB not detected"))
        by_verdict = {
            "diagnose": Headline("diagnosed", tr("TB, by clinical diagnosis")),
            "refer": Headline("referred", tr("Referred by the reader")),
            "clear": Headline("cleared", tr("Not referred by the reader")),
            "retake": Headline("retake", tr("The reader asks for a retake")),
        }
        return by_verdict.get(verdict) or software_headline(outcome)

    def tone(self, outcome: Outcome | None) -> Tone:
        if any(test.confirms_tb for test in self.tests):
            return Tone.ALERT
        if self.due.step is NextStep.NONE and outcome is Outcome.NORMAL:
            return Tone.CLEAR
        is_unsettled = self.due.step is not NextStep.NONE and outcome in (Outcome.TB, Outcome.REVIEW)
        return _TONES.get(self.due.step, Tone.CAUTION if is_unsettled else Tone.NEUTRAL)

    def follow_up(self) -> list[tuple[str, str]]:
        """Returns the next step and how the case ended, as titles and texts."""
        lines = [(tr("Next step"), ". ".join([self.due.step.title, *self.due.why]) + ".")]
        if self.chart.endings and (ending := self.chart.endings[-1]).date >= self.visit.date:
            kind = tr("Treatment for resistant TB started") if ending.for_resistant_tb else tr(ENDINGS[ending.kind])
            is_resistant = any(test.rifampicin == "resistant" for test in self.tests)
            if ending.kind == "treatment" and is_resistant and not ending.for_resistant_tb:
                kind = tr("Treatment for ordinary TB started; none yet for resistant TB")
            number = tr("Register number {number}", number=ending.register_number) if ending.register_number else ""
            lines.append((tr("Recorded"), joined(kind, ending.date, number)))
        return lines

    def laboratory(self) -> list[tuple[str, str]]:
        """Returns each test as a title and a text, the most telling first."""
        tests = sorted(self.tests, key=_weight, reverse=True)
        return [(test.kind or tr("Test"), describe_test(test)) for test in tests]

    def reading(self) -> list[tuple[str, str]]:
        """Returns the reader's decision without its note, which is free text and goes only on a referral slip."""
        if (decision := self.decision) is None:
            return []
        lines = [
            (tr("Reader's decision"), joined(tr(VERDICTS[decision.verdict]), decision.reader, decision.date)),
            (tr("Reader's findings"), decision.findings),
            (tr("Referred to"), decision.destination),
            (tr("How urgent"), tr(URGENCIES.get(decision.urgency, ""))),
        ]
        return [(title, words) for title, words in lines if words]

    def symptoms(self) -> str:
        present = [name for name in SYMPTOMS if getattr(self.visit, name)]
        if named := [tr(SYMPTOMS[name]) for name in present if name != "symptoms"]:
            return ", ".join(named)
        return {True: tr("Yes"), False: tr("None reported"), None: tr("Not recorded")}[self.visit.has_symptoms]

    def identity_warning(self) -> str:
        if not self.unsure:
            return ""
        others = "; ".join(
            joined(
                other.name, other.patient_id, other.birth_date, age_and_sex(other.age_on(self.visit.date), other.sex)
            )
            for other in self.unsure
        )
        return tr("Check who this is. They may be the same person as: {others}.", others=others)

    def identity_grid(self) -> str:
        person, issued = self.person, self.person.identifiers
        ids = ", ".join(f"{value} ({issuer})" if issuer else value for value, issuer in issued)
        name = (tr("Name"), person.name)
        if not (person.name or ids) and self.chart.studies:
            name = (tr("File"), self.chart.studies[-1].file_name)
        rows = [
            [name, (tr("Patient ID"), ids), (tr("Age, sex"), age_and_sex(self.age, person.sex))],
            [
                (tr("Village, phone"), joined(person.village, person.phone)),
                (tr("Visit"), joined(self.visit.date if self.visit.is_dated else "", self.visit.site)),
                (tr("Born"), person.birth_date),
            ],
        ]
        return pages.grid(rows, (44, 34, 22))

    def banner(self, outcome: Outcome | None) -> str:
        lines = [titled(title, words) for title, words in self.follow_up()]
        state = pages.banner(self.headline(outcome).words, lines, self.tone(outcome))
        return state + pages.notice(self.identity_warning())

    def laboratory_section(self) -> str:
        return pages.heading(tr("Laboratory")) + (pages.fields(self.laboratory()) or pages.text(tr("No test yet")))

    def _is_earlier(self, test: LabTest) -> bool:
        return test.visit_id != self.visit.id and self.chart.day_of(test) < self.visit.date


def software_headline(outcome: Outcome | None) -> Headline:
    if outcome is None:
        return Headline("none", tr("No film has been screened"))
    return Headline(outcome.code, tr("Software: {outcome}", outcome=outcome.title))


def most_telling(tests: Sequence[LabTest]) -> LabTest | None:
    """Resistance outweighs a positive result, and that a trace, a negative and no answer. Then the latest wins."""
    return max(reversed(tests), key=_weight, default=None)


def _weight(test: LabTest) -> tuple[bool, ...]:
    return test.rifampicin == "resistant", test.confirms_tb, test.result == "trace", test.is_valid, test.is_awaited


def describe_test(test: LabTest) -> str:
    resistance = {
        "resistant": tr("Resistant to rifampicin"),
        "sensitive": tr("Sensitive to rifampicin"),
        "indeterminate": tr("Rifampicin resistance indeterminate"),
    }
    result = tr("TB detected") if test.confirms_tb and test.result != "trace" else tr(TEST_RESULTS[test.result])
    return joined(
        f"{result} ({tr(GRADES[test.grade])})" if test.grade else result,
        resistance.get(test.rifampicin, ""),
        tr("Specimen {number}", number=test.specimen) if test.specimen else "",
        tr("Taken {date}", date=test.taken) if test.taken else "",
        tr("Reported {date}", date=test.reported) if test.reported else "",
    )


def age_and_sex(years: float | None, sex: str) -> str:
    age = ""
    if years is not None and years < 2:
        age = tr_n("{count} month", "{count} months", int(years * 12 + 0.1))
    elif years is not None:
        age = tr_n("{count} year", "{count} years", int(years))
    return ", ".join(filter(None, (age, sex)))


def titled(title: str, words: str) -> str:
    return tr("{title}: {text}", title=title, text=words)


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def file_name(*parts: str) -> str:
    """Joins the parts into a name that every file system takes, and that is neither hidden nor a path."""
    return "_".join(filter(None, (re.sub(r"\W", "-", part[:40]).strip("-_") for part in parts)))
