"""The lists of people that are printed or saved: open cases, awaited specimens and referrals."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tbdesk.desk.desk import Desk
from tbdesk.desk.reports.reporting import state_of_study
from tbdesk.desk.worklist.lists import display_name, urgency
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import Message, in_english, tr, tr_n
from tbdesk.domain.people.records import VERDICTS, days_between, today
from tbdesk.domain.people.steps import Case, NextStep
from tbdesk.domain.results import Screened
from tbdesk.domain.triage import Outcome, outcome_title, reason
from tbdesk.reports import pages
from tbdesk.reports.person import age_and_sex, file_name, joined
from tbdesk.reports.tables import Table
from tbdesk.sheets.tables import write_for_excel, write_sheet

MOST_PRINTED = 2000
"""The lines of a list on paper: about 60 sheets."""
_OPEN_COLUMNS = ("patient_id", "name", "phone", "next_step", "since", "overdue", "age", "sex", "village", "reason")
_AWAITED_COLUMNS = ("specimen", "patient_id", "name", "phone", "lab_test", "taken", "days_waiting", "overdue")
_REFERRAL_COLUMNS = ("Name", "ID", "Age, sex", "Date", "Outcome", "Reason", "MDR", "Reading", "Follow-up")


def open_cases(desk: Desk, step: NextStep | None = None, only_overdue: bool = False) -> Table:
    """Lists everyone with a step due, the most urgent step first, and within it the longest waiting."""
    cases, day = desk.people.open_cases(step, overdue_only=only_overdue), today()
    with in_english():
        rows = [_open_case_row(case, day) for case in cases]
    overdue = sum(case.is_overdue for case in cases)
    note = tr("People with a step due: {count}. Overdue: {overdue}.", count=len(cases), overdue=overdue)

    def page() -> pages.Page:
        titles = (tr("Name"), tr("ID"), tr("Age, sex"), tr("Phone, village"), tr("Why"), tr("Since"))
        parts, counts = [pages.text(note), _cut_short(len(cases))], Counter(case.due.step for case in cases)
        for each in NextStep:
            if own := [case for case in cases[:MOST_PRINTED] if case.due.step is each]:
                late = [number for number, case in enumerate(own) if case.is_overdue]
                lines = (_open_case_line(case, day) for case in own)
                title = f"{each.title} ({counts[each]})"
                parts.append(pages.table(titles, lines, (21, 12, 12, 17, 26, 12), bold_rows=late, title=title))
        subtitle = joined(day, "" if step is None else step.title, tr("Only those overdue") if only_overdue else "")
        return pages.page(tr("Open cases"), file_name("open-cases", day), desk.settings.clinic, parts, subtitle)

    return Table(_OPEN_COLUMNS, rows, page, [note])


def awaited_specimens(desk: Desk) -> Table:
    """Lists the specimens that have no result yet, the oldest first."""
    day, allowed = today(), desk.settings.days_allowed(NextStep.AWAIT_RESULT)
    rows, lines, late = [], [], []
    for number, (test, person) in enumerate(desk.people.awaited()):
        case, taken = desk.people.case(person.id), test.lab.date
        days = days_between(taken, day) if taken else None
        is_overdue = days is not None and days > allowed
        if is_overdue:
            late.append(number)
        cells = (test.specimen, person.patient_id, name_of(case) if case else "", person.phone, test.kind, taken)
        rows.append((*cells, "" if days is None else days, yes_or_no(is_overdue)))
        lines.append((*cells, _waiting(days, is_overdue), ""))
    note = tr("Specimens awaited: {count}. Overdue: {overdue}.", count=len(rows), overdue=len(late))

    def page() -> pages.Page:
        titles = (tr("Specimen"), tr("ID"), tr("Name"), tr("Phone"), tr("Test"), tr("Taken"), tr("Waiting"))
        table = pages.table(
            (*titles, tr("Result")), lines[:MOST_PRINTED], (13, 11, 17, 17, 8, 12, 10, 12), bold_rows=late
        )
        parts = [pages.text(note), _cut_short(len(lines)), table]
        return pages.page(tr("Specimens awaited"), file_name("specimens", day), desk.settings.clinic, parts, day)

    return Table(_AWAITED_COLUMNS, rows, page, [note])


def referrals(desk: Desk, studies: Iterable[Study]) -> Table:
    """Lists the studies that a reader referred, that suggest TB or that led to a test, while their case is open."""
    still_open = [study for study in dict.fromkeys(studies) if study.next_step not in (None, NextStep.NONE)]
    referred = sorted(
        (study for study in still_open if _is_referred(study)), key=lambda study: (study.next_step, urgency(study.row))
    )
    with in_english():
        rows = [_referral_line(desk, study) for study in referred]
    notes = [tr("Studies to follow up: {count}, the most urgent first.", count=len(referred))]
    if others := desk.people.count_open().total() - len({study.person_id for study in referred}):
        notes.append(tr("Other people with a step due: {count}. They are on the list of open cases.", count=others))

    def page() -> pages.Page:
        titles = (tr("Name"), tr("ID"), tr("Age, sex"), tr("Date"), tr("Outcome"), tr("Reason"), tr("MDR"))
        lines = (_referral_line(desk, study) for study in referred[:MOST_PRINTED])
        table = pages.table((*titles, tr("Reading"), tr("Next step")), lines, (14, 9, 8, 12, 11, 18, 8, 9, 11))
        parts = [pages.text(notes[0]), *map(pages.notice, notes[1:]), _cut_short(len(referred)), table]
        return pages.page(tr("Referral list"), file_name("referrals", today()), desk.settings.clinic, parts, today())

    return Table(_REFERRAL_COLUMNS, rows, page, notes)


def save(table: Table, target: Path) -> None:
    """Writes a PDF or a CSV, as the file's name asks."""
    if target.suffix.lower() == ".csv":
        (write_for_excel if table.has_names else write_sheet)(target, table.columns, table.rows)
    elif target.suffix.lower() == ".pdf" and table.page:
        from tbdesk.reports.printing import write_pdf  # Qt is slow to load.

        write_pdf(table.page(), target)
    elif table.page:
        raise UserError(Message("The file's name must end in .pdf or .csv"))
    else:
        raise UserError(Message("The file's name must end in .csv"))


def yes_or_no(answer: bool | None) -> str:
    return {True: "yes", False: "no", None: ""}[answer]


def years(age: float | None) -> object:
    return "" if age is None else int(age) if age.is_integer() else age


def name_of(case: Case) -> str:
    """Someone who is known only from a nameless picture goes by its file's name, as in the worklist."""
    return case.person.name if case.person.name or case.person.patient_id else case.file_name


def _cut_short(count: int) -> str:
    if count <= MOST_PRINTED:
        return ""
    return pages.notice(
        tr(
            "Only the first {most} of {count} are printed. Save the list as CSV for all.",
            most=MOST_PRINTED,
            count=count,
        )
    )


def _open_case_row(case: Case, day: str) -> Sequence[object]:
    person, due = case.person, case.due
    return (
        *(person.patient_id, name_of(case), person.phone, due.step.code, due.since, yes_or_no(case.is_overdue)),
        *(years(person.age_on(day)), person.sex, person.village, ". ".join(due.why)),
    )


def _open_case_line(case: Case, day: str) -> Sequence[str]:
    person, due = case.person, case.due
    return (
        *(name_of(case), person.patient_id, age_and_sex(person.age_on(day), person.sex)),
        "\n".join(filter(None, (person.phone, person.village))),
        ". ".join(due.why),
        "\n".join((due.since, tr("Overdue"))) if case.is_overdue else due.since,
    )


def _waiting(days: int | None, is_overdue: bool) -> str:
    waited = "" if days is None else tr_n("{count} day", "{count} days", days)
    return "\n".join((waited, tr("Overdue"))) if is_overdue else waited


def _is_referred(study: Study) -> bool:
    if study.next_step in (NextStep.REFER_RESISTANT, NextStep.TREAT, NextStep.AWAIT_RESULT):
        return True
    is_unsettled = bool(study.facts.labs) and study.next_step in (NextStep.TEST, NextStep.ASSESS)
    return is_unsettled or study.reading == "refer" or study.outcome is Outcome.TB


def _referral_line(desk: Desk, study: Study) -> Sequence[str]:
    header, result, mdr = study.header, desk.records.result(study), desk.records.mdr(study)
    state, why = state_of_study(desk, study), [reason(result, study.facts)] if result else []
    if isinstance(result, Screened) and result.finding("pneumonia") in result.present(study.facts.age):
        why.append(tr("Pneumonia is likely"))
    if state and (state.tests or state.decision):
        outcome = state.headline(study.outcome).words
    else:
        outcome = "" if study.outcome is None else outcome_title(study.outcome, study.facts)
    return (
        *(
            display_name(study.row),
            header.patient_id,
            f"{years(header.age)} {header.sex}".strip(),
            header.date,
            outcome,
        ),
        ". ".join(why),
        f"{mdr.probability:.0%} ({mdr.basis})" if mdr else "",
        tr(VERDICTS[study.reading]) if study.reading else tr("Not read yet"),
        "" if study.next_step is None else study.next_step.title,
    )
