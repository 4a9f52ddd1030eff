"""The commands that bring a sheet into people's records, and what they share with the import of labels."""

from argparse import Namespace

from tbdesk.cli.shared import indented, open_desk, say
from tbdesk.desk.desk import Desk
from tbdesk.desk.importing.plan import Plan, choices_of
from tbdesk.desk.people.importing import plan_for_screening, plan_people, read_people
from tbdesk.domain.errors import UserError
from tbdesk.domain.language import tr
from tbdesk.sheets.headers import Choices


class PatientsSheet:
    """The sheet of `screen --patients`. It is read before screening, and applied after."""

    def __init__(self, desk: Desk, arguments: Namespace) -> None:
        self._desk, self._choices = desk, sheet_choices(desk, arguments)
        self._statements = read_people(arguments.patients, self._choices)
        self._plan = Plan()
        if problems := self._statements.problems:
            first = tr("Nothing was screened, because the patients sheet has values that cannot be read:")
            raise UserError(indented(first, map(str, problems)))

    def apply(self) -> None:
        studies = {row.study for row in self._desk.rows if row.study}
        self._plan, is_unsafe = plan_for_screening(self._desk, self._statements, studies, self._choices)
        if is_unsafe:
            first = tr("No results were written, since one could be wrongly normal. Mend these rows, and run it again:")
            raise UserError(indented(first, with_advice(self._plan)))
        self._plan.apply()

    def report(self) -> None:
        say("\n".join(self._plan.remarks()))
        if self._plan.problems:
            say(indented(tr("These rows of the patients sheet were not used:"), with_advice(self._plan)))


def import_people(arguments: Namespace) -> None:
    with open_desk() as desk:
        carry_out(plan_people(desk, arguments.file, (), sheet_choices(desk, arguments)), arguments)


def sheet_choices(desk: Desk, arguments: Namespace) -> Choices:
    day_first = {"day-first": True, "month-first": False}.get(arguments.dates)
    return choices_of(desk, day_first, arguments.move_studies)


def carry_out(plan: Plan, arguments: Namespace) -> None:
    if plan.problems and not (arguments.skip_unusable or arguments.dry_run):
        say("\n".join(plan.remarks()))
        first = tr("Nothing was imported. Mend these rows, or leave them out with --skip-unusable:")
        raise UserError(indented(first, with_advice(plan)))
    if plan.problems:
        say(indented(tr("These rows cannot be used:"), with_advice(plan)))
    if not arguments.dry_run:
        plan.apply()
    details = plan.details() if arguments.dry_run else []
    print(*details, *plan.summary(), *plan.remarks(), *plan.conflicts, sep="\n")


def with_advice(plan: Plan) -> list[str]:
    lines = [str(problem) for problem in plan.problems]
    if plan.moves:
        lines.append(tr("If those studies do belong to the people whom the sheet names, add --move-studies"))
    return lines
