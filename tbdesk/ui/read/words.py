"""What the Read screen's panel says, in plain words."""

from collections.abc import Iterator

from tbdesk.desk.desk import Desk
from tbdesk.desk.worklist.context import Context
from tbdesk.desk.worklist.records import Study
from tbdesk.domain.findings import Effect
from tbdesk.domain.language import tr
from tbdesk.domain.people.records import SYMPTOMS
from tbdesk.domain.resistance import describe_mdr
from tbdesk.domain.results import LungMeasures, Measured, NotScreened, Result, Screened
from tbdesk.domain.scans import describe_zones
from tbdesk.domain.tasks import TB_TYPE
from tbdesk.domain.triage import ADULT_YEARS, Outcome, outcome_with, reason
from tbdesk.ui.people.wording import result_text, specimen_text
from tbdesk.ui.studies.lines import Mark
from tbdesk.ui.theme import ACCENT, DANGER, GOOD, HEART_COLOUR, OUTCOME_COLOURS, QUIET, WARNING, finding_colour
from tbdesk.ui.wording import percent

_MOST_TESTS = 3
_UNDECIDED = 1  # The band between the two thresholds.


def is_child(study: Study) -> bool:
    return study.facts.age is not None and study.facts.age < ADULT_YEARS


def found(study: Study, result: Result) -> Iterator[Mark]:
    if isinstance(result, NotScreened):
        yield Mark(tr(result.cause), OUTCOME_COLOURS[Outcome.NOT_SCREENED], "minus-circle-outline")
        return
    if isinstance(result, Measured):
        yield from _on_a_scan(result)
    else:
        yield from _on_a_film(study, result)
    for note in result.notes:
        yield Mark(tr(note), QUIET, "information-outline")


def _on_a_film(study: Study, result: Screened) -> Iterator[Mark]:
    present = result.present(study.facts.age)
    for finding in present:
        if finding.effect is Effect.ASSESS:
            yield Mark(finding.title, HEART_COLOUR, "heart-outline")
        elif finding.effect is Effect.NONE:
            yield Mark(tr("{finding} is likely", finding=finding.title), WARNING, "lungs")
        else:
            yield from (Mark(text, finding_colour(finding.kind), "selection-ellipse") for text in finding.describe())
    if not result.lung_findings:
        band, limit = result.thresholds.band(result.score), result.thresholds.rule_out
        if band == _UNDECIDED and limit is None:
            yield Mark(tr("This model has no threshold that rules out TB"), WARNING, "help-circle-outline")
        elif band == _UNDECIDED and limit is not None:
            text = tr("TB is not ruled out: that takes a score under {limit:.1f}.", limit=100 * limit)
            yield Mark(text, WARNING, "help-circle-outline")
        if band:
            text = tr("No single place stands out. The colour map (O) shows where the model looked.")
            yield Mark(text, ACCENT, "fire")
        elif any(member.score >= member.upper for member in result.members):
            yield Mark(tr("The score is low, but one of the models sees signs of TB."), WARNING, "alert-outline")
        elif not (result.doubts or result.retake or is_child(study)):
            yield Mark(tr("No TB signs on the film. Other diseases are not ruled out."), GOOD, "check")
    yield from (Mark(tr(advice), WARNING, "camera-retake-outline") for advice in result.retake)
    yield from (Mark(tr(doubt), WARNING, "alert-outline") for doubt in result.doubts)
    if is_child(study):
        yield Mark(tr("The TB score is not validated under 15 years. A clinician decides."), WARNING, "human-child")


def _on_a_scan(scan: Measured) -> Iterator[Mark]:
    yield Mark(tr("A CT is always read by a person"), ACCENT, "account-eye-outline")
    for side, lung in ((tr("Right lung"), scan.right), (tr("Left lung"), scan.left)):
        yield Mark(_lung_text(side, lung), ACCENT if lung.volume_ml else WARNING, "lungs")


def _lung_text(side: str, lung: LungMeasures) -> str:
    if not lung.volume_ml:
        return tr("{lung}: not found", lung=side)
    return tr(
        "{lung}: {ml:.0f} ml, {dense:.0%} dense, {low:.0%} low-density",
        lung=side,
        ml=lung.volume_ml,
        dense=lung.dense_share,
        low=lung.low_density_share,
    )


def risks(study: Study, context: Context) -> Iterator[Mark]:
    facts, visit = study.facts, context.visit
    symptoms = {tr(title): getattr(visit, name, None) for name, title in SYMPTOMS.items() if name != "symptoms"}
    named = [title for title, answer in symptoms.items() if answer]
    answers = {
        tr("Symptoms"): facts.symptoms,
        tr("HIV"): facts.hiv,
        tr("Previous TB"): facts.previous_tb,
        tr("TB contact"): facts.contact,
    }
    present = [title for title, answer in answers.items() if answer]
    if facts.symptoms and named:
        present[0] = ", ".join(named)
    for holds, title in (
        (is_child(study), tr("A child under 15")),
        (facts.other_risk, tr("A risk factor is recorded")),
        (facts.positive_at_another_time, tr("A test was positive at another time")),
        (facts.was_diagnosed, tr("TB has been diagnosed")),
        (facts.may_be_someone_at_risk, tr("May be the same person as someone at risk")),
    ):
        if holds:
            present.append(title)
    yield from (Mark(title, WARNING, "alert") for title in present)
    if facts.symptoms is None and context.chart:
        yield Mark(tr("Ask about symptoms before the person leaves."), ACCENT, "account-voice")
    itemised = symptoms | answers if facts.symptoms else answers
    if absent := [title for title, answer in itemised.items() if answer is False]:
        yield Mark(tr("Answered no: {facts}", facts=", ".join(absent)), QUIET, "check")
    unknown = [title for title, answer in ({tr("Age"): facts.age} | answers).items() if answer is None]
    if unknown:
        yield Mark(tr("Not recorded: {facts}", facts=", ".join(unknown)), QUIET, "help-circle-outline")


def tests(context: Context) -> Iterator[Mark]:
    """Yields the newest first, with every positive one however old."""
    for number, test in enumerate(reversed(context.chart.tests if context.chart else ())):
        if number < _MOST_TESTS or test.confirms_tb:
            yield Mark(
                f"{result_text(test)}\n{specimen_text(test)}", DANGER if test.confirms_tb else ACCENT, "test-tube"
            )


def details(desk: Desk, study: Study, result: Result) -> Iterator[str]:
    """Yields the paragraphs that fold away."""
    yield f"{reason(result, study.facts, name_hiv=True)}."
    if isinstance(result, Screened):
        yield from _film_details(desk, study, result)
    scan = result if isinstance(result, Measured) else None
    if study.outcome in (Outcome.TB, Outcome.REVIEW):
        estimate = describe_mdr(study.facts, desk.settings.mdr_rates, scan.mdr if scan else None)
        yield tr("Drug resistance, if TB is confirmed: {estimate}", estimate=estimate)
    if scan and (zones := describe_zones(scan.zones)):
        yield "\n".join(zones)
    if scan and (kind := scan.tb_type):
        chances = [f"{tr(TB_TYPE.labels[name])} {percent(chance)}" for name, chance in kind.likeliest_first]
        yield tr(
            "TB type, if TB is confirmed, from the model {model}: {chances}.",
            model=kind.model,
            chances=", ".join(chances),
        )
        if unlearned := [tr(title) for name, title in TB_TYPE.labels.items() if name not in kind.chances]:
            yield tr("The model did not learn these types: {types}.", types=", ".join(unlearned))


def _film_details(desk: Desk, study: Study, result: Screened) -> Iterator[str]:
    rule_out, upper = result.thresholds.rule_out, result.thresholds.upper
    if rule_out is None:
        yield tr("A score of {upper:.1f} or more suggests TB. No score rules it out.", upper=100 * upper)
    else:
        yield tr(
            "A score under {rule_out:.1f} counts as no TB signs, and one of {upper:.1f} or more suggests TB.",
            rule_out=100 * rule_out,
            upper=100 * upper,
        )
    yield from _predictive_value(desk, study, result)
    scores = [(result.model, result.score), *((member.name, member.score) for member in result.members)]
    yield tr("Models' scores: {scores}.", scores=", ".join(f"{name} {100 * score:.2f}" for name, score in scores))
    if result.heart:
        yield tr("The heart's width is {ratio:.2f} of the chest's.", ratio=result.heart.ratio)
        if result.heart.is_ap or is_child(study):
            yield tr("The heart's size is not judged on an AP film or in a child.")
    if result.affected_share:
        yield tr("The outlines cover {share} of the lungs.", share=percent(result.affected_share))


def _predictive_value(desk: Desk, study: Study, result: Screened) -> Iterator[str]:
    """The figure comes from the score alone, on adults' good films. It would mislead where more is known."""
    is_at_risk = outcome_with(Outcome.NORMAL, study.facts) is not Outcome.NORMAL
    if is_at_risk or result.doubts or result.retake or result.lung_findings:
        return
    model, machine = desk.models.tb, study.row.source.header.machine
    if model.hash == result.model_hash and (bands := desk.choices.bands(model, machine)):
        own = desk.choices.calibration(model.hash, machine)
        rate = desk.settings.prevalence
        chance = bands.chance_of_tb(result.thresholds.band(result.score), rate)
        yield (
            tr(
                "If {rate} of those you screen have TB, "
                "so do {chance} of all those whose score is in this colour of the bar.",
                rate=percent(rate),
                chance=percent(chance),
            )
            + " "
            + (tr("This comes from your own films.") if own else tr("This comes from public films."))
        )
