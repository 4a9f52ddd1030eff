"""The commands that import and export labels."""

from argparse import Namespace

from tbdesk.cli.people import carry_out, sheet_choices
from tbdesk.cli.shared import check_target, open_desk, say
from tbdesk.desk.labelling.exporting import export_coco, export_labels
from tbdesk.desk.labelling.importing import plan_labels
from tbdesk.domain.language import tr_n


def import_labels(arguments: Namespace) -> None:
    with open_desk() as desk:
        choices, is_second = sheet_choices(desk, arguments), arguments.second_annotator or bool(arguments.annotator)
        carry_out(plan_labels(desk, arguments.file, arguments.task, choices, is_second, arguments.annotator), arguments)


def write_labels(arguments: Namespace) -> None:
    check_target(arguments.file, ".csv", ".json")
    with open_desk() as desk:
        if arguments.file.suffix.lower() == ".json":
            count = export_coco(desk.records, arguments.file, arguments.de_identified)
        else:
            count = export_labels(
                desk.records, arguments.file, arguments.task, arguments.de_identified, arguments.with_hiv
            )
    say(tr_n("{count} study written to {file}", "{count} studies written to {file}", count, file=arguments.file))
