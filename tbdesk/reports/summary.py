"""The programme summary, as a page and as a tidy table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from tbdesk.domain.language import in_english, to_translate, tr, tr_n
from tbdesk.reports import pages
from tbdesk.reports.cascade import (
    AGE_GROUPS,
    NOT_RECORDED,
    Cascade,
    Counts,
    Group,
    Selection,
    agreement_mark,
    screened_per_case,
)
from tbdesk.reports.person import file_name, joined
from tbdesk.reports.tables import Table

STEPS = {
    "registered": to_translate("Registered"),
    "screened": to_translate("Screened"),
    "presumptive": to_translate("Presumptive"),
    "tested": to_translate("Tested"),
    "confirmed": to_translate("Confirmed TB"),
    "resistant": to_translate("Resistant"),
    "diagnosed": to_translate("Clinically diagnosed"),
    "treated": to_translate("Started on treatment"),
}
"""The cascade's titles, by the keys of its counts."""
_PER_CASE = to_translate("Screened per case")
_RESISTANT_TREATED = to_translate("Treated for resistant TB")
_SOFTWARE = (
    to_translate("Not screened"),
    to_translate("Flagged"),
    to_translate("Referred"),
    to_translate("Reader agrees"),
    to_translate("Model-normal"),
    to_translate("Of those, tested"),
    to_translate("Of those, TB"),
)
_WIDTHS = (13, 10, 9, 11, 8, 10, 9, 10, 10, 10)
_VIEWS = ("refer", "clear")


def summary_table(
    cascade: Cascade, selection: Selection, by_day: bool, clinic: str, remarks: Sequence[str], warning: str
) -> Table:
    """The CSV has a row for each period, sex and age group, and no totals. `remarks` and `warning` are on the model."""
    period = to_translate("Day") if by_day else to_translate("Month")
    columns = (period, "Sex", "Age group", *STEPS.values(), _PER_CASE, *_SOFTWARE, _RESISTANT_TREATED)
    with in_english():
        rows = [
            (*group, *_steps(counts), *_software(counts), counts["resistant treated"])
            for group, counts in cascade.by_period.items()
        ]
    total = total_of(cascade)
    notes = [
        tr(
            "Tested: {tested} of the {normal} people whom the model called normal. TB was found in {missed}.",
            tested=total["normal tested"],
            normal=total["normal"],
            missed=total["missed"],
        ),
        tr("A case that the model misses shows here only if that person was tested."),
        *remarks,
    ]

    def page() -> pages.Page:
        return _page(cascade, selection, tr(period), clinic, notes, warning)

    periods = [(tr("All"), total), *_summed(cascade.by_period, lambda group: group.period).items()]
    overview = (
        [(tr(period), *map(tr, STEPS.values()), tr(_PER_CASE)), *((title, *_steps(each)) for title, each in periods)],
        [(tr(period), *map(tr, _SOFTWARE)), *((title, *_software(each)) for title, each in periods)],
    )
    return Table(columns, rows, page, [*notes, warning] if warning else notes, overview, has_names=False)


def total_of(cascade: Cascade) -> Counts:
    return sum(cascade.overall.values(), Counter())


def reader_and_model(counts: Counts) -> list[tuple[str, str]]:
    """Returns the reader's view and the model's, for each person who has both."""
    pairs = [(reader, model) for reader in _VIEWS for model in _VIEWS]
    return [pair for pair in pairs for _ in range(counts[agreement_mark(*pair)])]


def describe_selection(selection: Selection) -> str:
    start, end, site = selection
    if start and end:
        dates = start if start == end else tr("{start} to {end}", start=start, end=end)
    elif start or end:
        dates = tr("From {start}", start=start) if start else tr("Up to {end}", end=end)
    else:
        dates = tr("All dates")
    return joined(dates, site or tr("All sites"))


def _page(
    cascade: Cascade, selection: Selection, period: str, clinic: str, notes: Sequence[str], warning: str
) -> pages.Page:
    total, titles = total_of(cascade), [*map(tr, STEPS.values()), tr(_PER_CASE)]
    by_sex, by_age = _summed(cascade.overall, lambda g: g.sex), _summed(cascade.overall, lambda g: g.age_group)
    groups: list[Sequence[object]] = [(tr("All"), *_steps(total))]
    bold = [0]
    for sex, counts in by_sex.items():
        bold.append(len(groups))
        groups.append((tr("Sex not recorded") if sex == NOT_RECORDED else tr(sex), *_steps(counts)))
        own = [(group.age_group, each) for group, each in cascade.overall.items() if group.sex == sex]
        groups += [(f"{pages.INDENT}{_age_title(age_group)}", *_steps(each)) for age_group, each in own]
    ages = [(tr(title), *_steps(by_age[title])) for title in (*AGE_GROUPS.values(), NOT_RECORDED) if title in by_age]
    periods = _summed(cascade.by_period, lambda group: group.period)
    dates = [(each, *_steps(own)) for each, own in periods.items()]
    parts = [
        pages.notice(warning),
        pages.heading(tr("Screening cascade")),
        pages.bars(
            [
                (tr(title), total[step], _share(total, step))
                for step, title in (STEPS | {"resistant treated": _RESISTANT_TREATED}).items()
            ]
        ),
        pages.text(_yield(total), size=13, bold=True),
        pages.table([tr("Group"), *titles], groups, _WIDTHS, 1, bold, tr("By sex and age in years")),
        pages.table([tr("Age"), *titles], ages, _WIDTHS, 1, title=tr("By age in years")),
        pages.table([period, *titles], dates, _WIDTHS, 1, title=tr("By date of visit")),
        pages.small(tr("Someone who came in two periods counts in each, but only once in the totals.")),
        pages.table(
            [period, *map(tr, _SOFTWARE)],
            [(tr("All"), *_software(total)), *((each, *_software(own)) for each, own in periods.items())],
            numbers_from=1,
            bold_rows=[0],
            title=tr("How the software did"),
        ),
        *(pages.text(note, size=11) for note in notes),
    ]
    name = file_name("summary", selection.site, selection.start, selection.end)
    return pages.page(tr("Programme summary"), name, clinic, parts, describe_selection(selection))


def _age_title(age_group: str) -> str:
    return tr("Age not recorded") if age_group == NOT_RECORDED else tr(age_group)


def _summed(counts: Mapping[Group, Counts], key: Callable[[Group], str]) -> dict[str, Counts]:
    sums: defaultdict[str, Counts] = defaultdict(Counter)
    for group, each in counts.items():
        sums[key(group)].update(each)
    return dict(sums)


def _steps(counts: Counts) -> list[object]:
    per_case = screened_per_case(counts)
    return [*(counts[step] for step in STEPS), "" if per_case is None else round(per_case, 1)]


def _software(counts: Counts) -> list[object]:
    read = sum(counts[agreement_mark(reader, model)] for reader in _VIEWS for model in _VIEWS)
    agreed = sum(counts[agreement_mark(view, view)] for view in _VIEWS)
    return [
        *(counts[mark] for mark in ("not screened", "flagged", "referred")),
        tr("{agreed} of {read}", agreed=agreed, read=read) if read else "",
        *(counts[mark] for mark in ("normal", "normal tested", "missed")),
    ]


def _share(total: Counts, step: str) -> str:
    cases = total["confirmed"] + total["diagnosed"]
    whole, words = {
        "screened": (total["registered"], tr("{share:.0%} of those registered")),
        "presumptive": (total["screened"], tr("{share:.0%} of those screened")),
        "tested": (total["presumptive"], tr("{share:.0%} of those with presumptive TB")),
        "confirmed": (total["tested"], tr("{share:.0%} of those tested")),
        "resistant": (total["confirmed"], tr("{share:.0%} of those confirmed")),
        "resistant treated": (total["resistant"], tr("{share:.0%} of those with resistant TB")),
        "diagnosed": (cases, tr("{share:.0%} of the cases found")),
        "treated": (cases, tr("{share:.0%} of the cases found")),
    }.get(step, (0, ""))
    return words.format(share=total[step] / whole) if whole else ""


def _yield(total: Counts) -> str:
    if (per_case := screened_per_case(total)) is None:
        return tr("No case was found.")
    return tr_n(
        "{count} person was screened for each case found.",
        "{count} people were screened for each case found.",
        round(per_case),
    )
