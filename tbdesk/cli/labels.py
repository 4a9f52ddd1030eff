"""The commands that import and export labels."""

from argparse import Namespace

from tbdesk.cli.shared import check_target, indented, open_desk, say
from tbdesk.desk.labelling.exporting import export_coco, export_labels
from tbdesk.desk.labelling.importing import plan_labels
from tbdesk.domain.errors import UserError


def import_labels(arguments: Namespace) -> None:
    with open_desk() as desk:
        plan = plan_labels(desk.records, arguments.file, arguments.task, arguments.second_annotator)
        if plan.problems and not (arguments.skip_unusable or arguments.dry_run):
            raise UserError(
                indented(
                    "Nothing was imported. Mend these rows, or leave them out with --skip-unusable:", plan.problems
                )
            )
        if plan.problems:
            say(indented("These rows cannot be used:", plan.problems))
        if arguments.dry_run:
            print(*plan.details(), sep="\n")
        else:
            desk.editor.apply(plan.changes, plan.masks, plan.sightings)
        print(*plan.summary(), *plan.conflicts, sep="\n")


def write_labels(arguments: Namespace) -> None:
    check_target(arguments.file, ".csv", ".json")
    with open_desk() as desk:
        if arguments.file.suffix.lower() == ".json":
            count = export_coco(desk.records, arguments.file, arguments.de_identified)
        else:
            count = export_labels(desk.records, arguments.file, arguments.task, arguments.de_identified)
    say(f"{count} studies written to {arguments.file}")
